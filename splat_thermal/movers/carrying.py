"""A blob's own pixels, put where they were at the timestamp, deblurred along its motion and cut from the scene."""

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob, window
from splat_thermal.movers.flows import Match, strays, values_about, velocity_of
from splat_thermal.movers.patches import Patch
from splat_thermal.movers.sightings import Sighting

FIRST_ROUNDS, ROUNDS, MASK_ROUNDS = 4, 10, 20  # Of Landweber's iteration. More would sharpen the noise.
BINS = 32
MARGIN = 1  # Pixels around a blob that are carried with it.
SURE = 0.15  # A mask within this of 0 or 1 is taken to be that.


def carried(blob: Blob, sighting: Sighting, matches: list[Match], drift: np.ndarray, track: int) -> Patch:
    """With no `matches` it moves as the scene behind it does, at the velocity `drift`."""
    velocity = velocity_of(matches, drift)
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
    first = np.floor(corners.min(0))  # Texels that lie on the sensor's pixels are drawn without blur.
    size = np.ceil(corners.max(0) - first).astype(int)
    shear[:, 2] -= first
    places = cv2.transform(np.indices(size).T.astype(np.float32, order="C"), cv2.invertAffineTransform(shear))
    off = strays(matches, read, velocity, -sighting.moment(np.arange(*read[:, 1]))[:, None, None])
    seen = _sampled(seen, places - _sampled(off, places))
    layers = _matted(seen, _kernel(smear @ shear[:, :2].T, weights))

    centre, strength = blob.centre - velocity * sighting.moment(blob.centre[1]), np.abs(sighting.images[1])
    shares = np.square(window(strength, blob.box)) * blob.mask(blob.box) + 1e-12
    value = float(np.average(window(sighting.images[0], blob.box), weights=shares))
    own = np.maximum(np.ptp(blob.box, axis=0) - np.ptp(smear, axis=0) - 2, 1)
    patch = Patch(
        blob.frame, track, np.array([centre, velocity, (0, 0)]), own, value, read[0] + first - 0.5 - centre, size
    )
    return patch.holding(layers)


def _sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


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
    scene, within = image - residual, within.clip(0, 1)
    lift = np.zeros_like(image)  # A thin part's smear is paler than it is, which would widen its mask.
    for _ in range(FIRST_ROUNDS):
        lift += 1.5 * gathered(image - smeared(image + lift))
    values = values_about(image + lift, (residual + lift) * within, 1 + max(kernel.shape) / 4)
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
