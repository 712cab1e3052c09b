"""A blob's own pixels, put where they were at the frame's timestamp, and deblurred along its motion."""

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob
from splat_thermal.movers.patches import Patch
from splat_thermal.movers.sightings import Sighting

ROUNDS = 10  # Of Landweber's iteration. More would sharpen the noise.
BINS = 32
MARGIN = 1  # Pixels around a blob that are carried with it.


def _window(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """A crop that may reach beyond the image, whose edge is then repeated."""
    columns, rows = (np.arange(*ends).clip(0, side - 1) for ends, side in zip(box.T, image.shape[::-1], strict=True))
    return image[rows[:, None], columns]


def moved(blob: Blob, own: Sighting, other: Blob, theirs: Sighting) -> np.ndarray:
    """The pixels in x and y, and the seconds, from a blob to where it best matches another frame."""
    guess, reach = (other.centre - blob.centre).round().astype(int), 3 + np.ptp(blob.box, axis=0) // 5
    searched = _window(theirs.images[0], blob.grown(reach) + guess)
    costs = cv2.matchTemplate(searched, _window(own.images[0], blob.box), cv2.TM_SQDIFF, mask=blob.mask(blob.box))
    y, x = np.unravel_index(costs[1:-1, 1:-1].argmin(), np.subtract(costs.shape, 2))
    before, best, after = np.stack([costs[y + 1, x : x + 3], costs[y : y + 3, x + 1]], 1)
    between = np.clip((before - after) / np.maximum(2 * (before + after - 2 * best), 1e-9), -0.5, 0.5)
    shift = guess - reach + 1 + [x, y] + between
    row = blob.centre[1]
    return np.append(shift, theirs.time + theirs.moment(row + shift[1]) - own.time - own.moment(row))


def carried(blob: Blob, sighting: Sighting, velocity: np.ndarray, track: int) -> Patch:
    ages, weights = sighting.bins(BINS)
    reach = np.linalg.norm(velocity) * (ages.max() + sighting.row_seconds * sighting.target.shape[0])
    velocity = velocity / max(reach / max(sighting.target.shape), 1)  # No smear is longer than the frame.
    smear = velocity * (sighting.age - ages)[:, None]
    pad = np.ceil(np.abs(smear).max(0)).astype(int) + MARGIN + 2
    read = blob.grown(pad)
    seen, mask = _window(sighting.images[0], read), cv2.blur(blob.mask(read, MARGIN), (2 * MARGIN + 1,) * 2)

    # Each row shows the blob at a time of its own, which shears it and stretches it.
    shear = np.c_[np.eye(2), -velocity * sighting.moment(read[0, 1])]
    shear[:, 1] -= velocity * sighting.row_seconds
    shear[1, 1] = max(shear[1, 1], 0.2)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (read[1] - read[0]) @ shear[:, :2].T + shear[:, 2]
    first, size = corners.min(0), np.ceil(np.ptp(corners, axis=0)).astype(int)
    shear[:, 2] -= first
    seen = cv2.warpAffine(seen, shear, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    mask = cv2.warpAffine(mask, shear, size.tolist())
    sharp = _deblurred(seen, smear @ shear[:, :2].T, weights)

    centre, strength = blob.centre - velocity * sighting.moment(blob.centre[1]), np.abs(sighting.images[1])
    shares = np.square(_window(strength, blob.box)) * blob.mask(blob.box) + 1e-12
    value = float(np.average(_window(sighting.images[0], blob.box), weights=shares))
    own = np.maximum(np.ptp(blob.box, axis=0) - np.ptp(smear, axis=0) - 2, 1)
    patch = Patch(
        blob.frame, track, np.array([centre, velocity, (0, 0)]), own, value, read[0] + first - 0.5 - centre, size
    )
    return patch.holding(np.dstack([sharp * mask, mask]))


def _deblurred(image: np.ndarray, smear: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of an image that is the sum of its sharp self at the offsets `smear [B, 2]`, with those `weights`."""
    reach = np.ceil(np.abs(smear).max(0)).astype(int)
    across, down = (
        np.maximum(1 - np.abs(np.arange(-n, n + 1) - x[:, None]), 0) for n, x in zip(reach, smear.T, strict=True)
    )
    kernel, sharp = (down.T * weights) @ across, image.copy()
    for _ in range(ROUNDS):
        sharp += 1.5 * cv2.filter2D(image - cv2.filter2D(sharp, -1, cv2.flip(kernel, -1)), -1, kernel)
    return sharp
