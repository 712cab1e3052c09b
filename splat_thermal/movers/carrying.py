"""A blob's own pixels, put where they were at the timestamp, deblurred along its motion and cut from the scene."""

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob, window
from splat_thermal.movers.patches import Patch
from splat_thermal.movers.sightings import Sighting

ROUNDS, MASK_ROUNDS = 10, 25  # Of Landweber's iteration. More would sharpen the noise.
BINS = 32
MARGIN = 1  # Pixels around a blob that are carried with it.
SURE = 0.15  # A mask within this of 0 or 1 is taken to be that.


def moved(blob: Blob, own: Sighting, other: Blob, theirs: Sighting) -> np.ndarray:
    """The pixels in x and y, and the seconds, from a blob to where it best matches another frame."""
    guess, reach = (other.centre - blob.centre).round().astype(int), 3 + np.ptp(blob.box, axis=0) // 5
    searched = window(theirs.images[0], blob.grown(reach) + guess)
    costs = cv2.matchTemplate(searched, window(own.images[0], blob.box), cv2.TM_SQDIFF, mask=blob.mask(blob.box))
    y, x = np.unravel_index(costs[1:-1, 1:-1].argmin(), np.subtract(costs.shape, 2))
    before, best, after = np.stack([costs[y + 1, x : x + 3], costs[y : y + 3, x + 1]], 1)
    between = np.clip((before - after) / np.maximum(2 * (before + after - 2 * best), 1e-9), -0.5, 0.5)
    shift = guess - reach + 1 + [x, y] + between
    row = blob.centre[1]
    return np.append(shift, theirs.time + theirs.moment(row + shift[1]) - own.time - own.moment(row))


def carried(blob: Blob, sighting: Sighting, velocity: np.ndarray, track: int) -> Patch:
    ages, weights = sighting.bins(BINS)
    reach = np.linalg.norm(velocity) * (ages.max() + sighting.row_seconds * sighting.noises.shape[0])
    velocity = velocity / max(reach / max(sighting.noises.shape), 1)  # No smear is longer than the frame.
    smear = velocity * (sighting.age - ages)[:, None]
    pad = np.ceil(np.abs(smear).max(0)).astype(int) + MARGIN + 2
    read = blob.grown(pad)
    inside = read.clip(0, sighting.noises.shape[::-1])  # What the rim cuts off is taken to go on beyond it.
    if not np.ptp(inside, axis=0).all():
        inside = read
    seen = np.dstack([*window(sighting.images, read), window(blob.mask(inside, MARGIN), read - inside[0])])

    # Each row shows the blob at a time of its own, which shears it and stretches it.
    shear = np.c_[np.eye(2), -velocity * sighting.moment(read[0, 1])]
    shear[:, 1] -= velocity * sighting.row_seconds
    shear[1, 1] = max(shear[1, 1], 0.2)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (read[1] - read[0]) @ shear[:, :2].T + shear[:, 2]
    first, size = corners.min(0), np.ceil(np.ptp(corners, axis=0)).astype(int)
    shear[:, 2] -= first
    seen = cv2.warpAffine(seen, shear, size.tolist(), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    layers = _matted(seen, _kernel(smear @ shear[:, :2].T, weights))

    centre, strength = blob.centre - velocity * sighting.moment(blob.centre[1]), np.abs(sighting.images[1])
    shares = np.square(window(strength, blob.box)) * blob.mask(blob.box) + 1e-12
    value = float(np.average(window(sighting.images[0], blob.box), weights=shares))
    own = np.maximum(np.ptp(blob.box, axis=0) - np.ptp(smear, axis=0) - 2, 1)
    patch = Patch(
        blob.frame, track, np.array([centre, velocity, (0, 0)]), own, value, read[0] + first - 0.5 - centre, size
    )
    return patch.holding(layers)


def _kernel(smear: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For an image that is the sum of its sharp self at the offsets `smear [B, 2]`, with those `weights`."""
    reach = np.ceil(np.abs(smear).max(0)).astype(int)
    across, down = (
        np.maximum(1 - np.abs(np.arange(-n, n + 1) - x[:, None]), 0) for n, x in zip(reach, smear.T, strict=True)
    )
    return (down.T * weights) @ across


def _matted(seen: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`[h, w, 2]`: a mover's sharp values times its mask, and its mask. The rest of its smear is the scene's."""

    def smeared(sharp: np.ndarray) -> np.ndarray:
        return cv2.filter2D(sharp, -1, cv2.flip(kernel, -1))

    def gathered(error: np.ndarray) -> np.ndarray:
        return cv2.filter2D(error, -1, kernel)

    image, residual, within = cv2.split(seen)
    # Its value about each pixel is that of the pixels nearby that differ most from the scene.
    scene, within, spread = image - residual, within.clip(0, 1), 1 + max(kernel.shape) / 4
    strength = np.abs(residual * within / (np.abs(residual).max() + 1e-9)) ** 3 + 1e-12
    values = cv2.GaussianBlur(strength * image, (0, 0), spread) / cv2.GaussianBlur(strength, (0, 0), spread)
    contrast = values - scene
    scale = cv2.dilate(contrast**2, np.ones(kernel.shape)) + 1e-6
    mask = ahead = (residual * contrast / (contrast**2 + 1e-6)).clip(0, within)
    for done in range(MASK_ROUNDS):  # Its bounds keep a mask from ringing, so it can be sharpened harder than values.
        last, mask = mask, (ahead + gathered(contrast * (residual - contrast * smeared(ahead))) / scale).clip(0, within)
        ahead = mask + done / (done + 3) * (mask - last)
    mask = ((mask - SURE) / (1 - 2 * SURE)).clip(0, 1)
    shown, own = values * mask, image - (1 - smeared(mask)) * scene
    for _ in range(ROUNDS):
        shown += 1.5 * mask * gathered(own - smeared(shown))
    return np.dstack([shown, mask])
