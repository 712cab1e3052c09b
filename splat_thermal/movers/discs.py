"""The plainest model of a small mover: a disc of one value on a curved path, seen through the sensor's kernel.

What a pixel's reading has beyond its background's is the sum, over the kernel's bins, of weight * mask * (value -
background), each at that bin's time. The lag is one-sided, so even one frame tells the disc's speed and direction.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob
from splat_thermal.movers.patches import Patch
from splat_thermal.movers.sightings import Sighting

PLACE, VELOCITY, ACCELERATION, RADIUS, GROWTH, VALUE = np.s_[0:2], np.s_[2:4], np.s_[4:6], 6, 7, 8
LEAST_RADIUS = 1.0
ROUNDS = 8
INDEPENDENT = 60  # The most pixels' worth of evidence that a fit is credited with, since errors are shared.
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)


@dataclass(frozen=True)
class Evidence:
    """`P` pixels, with `B` bins each."""

    places: np.ndarray  # [P, 1, 2]
    times: np.ndarray  # [P, B]
    weights: np.ndarray  # [P, B]
    backgrounds: np.ndarray  # [P, B]
    residuals: np.ndarray  # [P]
    noises: np.ndarray  # [P]

    def unexplained(self, explained: np.ndarray) -> float:
        """The share of the residuals' energy above the noise that is left."""
        left, whole = (np.square(x / self.noises).sum() for x in (self.residuals - explained, self.residuals))
        return float(max(left - 0.5 * len(self.noises), 0) / whole) if whole else 1.0


@dataclass(frozen=True, eq=False)
class Disc:
    time: float
    numbers: np.ndarray  # [9], in pixels and seconds

    @property
    def speed(self) -> float:
        return float(np.linalg.norm(self.numbers[VELOCITY]))

    def at(self, time: float) -> Disc:
        numbers, since = self.numbers.copy(), time - self.time
        numbers[PLACE] += since * (numbers[VELOCITY] + since * numbers[ACCELERATION] / 2)
        numbers[VELOCITY] += since * numbers[ACCELERATION]
        numbers[RADIUS] = max(numbers[RADIUS] + since * numbers[GROWTH], LEAST_RADIUS)
        return Disc(time, numbers)

    def having(self, which: slice | int, value: np.ndarray | float) -> Disc:
        numbers = self.numbers.copy()
        numbers[which] = value
        return Disc(self.time, numbers)

    def seen_in(self, seen: Sighting, later: float = 0.0) -> Disc:
        """At the mean moment of the row that it is in, or so much `later`."""
        disc = self.at(seen.time)
        for _ in range(3):
            disc = self.at(seen.time + float(seen.moment(disc.numbers[1].clip(0, seen.images.shape[1]))) + later)
        return disc

    def streak(self, seen: Sighting, margin: float, like: Blob) -> Blob:
        """The pixels that it passes over in a frame."""
        last = seen.age + seen.kernel.exposure / 2
        ends = [self.seen_in(seen, last - age).numbers for age in (0, seen.kernel.duration)]
        points = np.vstack([end[PLACE] + (end[RADIUS] + margin) * _CIRCLE for end in ends])
        outline = cv2.convexHull(points.round().astype(np.int32))
        centre, area = self.seen_in(seen).numbers[PLACE], int(cv2.contourArea(outline))
        return replace(like, frame=int(seen.request.frame), outline=outline, centre=centre, area=area)

    def masks(self, places: np.ndarray, times: np.ndarray, soft: float = 1.0) -> tuple[np.ndarray, ...]:
        """`[..., B]`: its mask at each sample, the sample's time from its own, and the direction from its centre."""
        x, y, dx, dy, ddx, ddy, radius, growth, _ = self.numbers.tolist()
        since, places = (times - self.time).astype(np.float32), places.astype(np.float32)
        across = places[..., 0] - x - since * (dx + since * (ddx / 2))
        down = places[..., 1] - y - since * (dy + since * (ddy / 2))
        distance = np.sqrt(across**2 + down**2 + 1e-6)
        return ((radius + since * growth - distance) / soft + 0.5).clip(0, 1), since, across / distance, down / distance

    def explained(self, evidence: Evidence) -> np.ndarray:
        masks = self.masks(evidence.places, evidence.times)[0]
        return (masks * evidence.weights * (self.numbers[VALUE] - evidence.backgrounds)).sum(1)

    def fitted(self, evidence: Evidence, spreads: np.ndarray) -> Disc:
        """By Gauss-Newton on Cauchy's loss. `spreads [9]` say how far each number is likely to be from its own."""
        disc, credit = self, min(INDEPENDENT / max(len(evidence.noises), 1), 0.5)
        for left in range(ROUNDS)[::-1]:
            soft = max(0.5 * disc.numbers[RADIUS] * (left - 2) / ROUNDS, 1)
            masks, since, across, down = disc.masks(evidence.places, evidence.times, soft)
            contrasts = evidence.weights * (float(disc.numbers[VALUE]) - evidence.backgrounds)
            errors = ((masks * contrasts).sum(1) - evidence.residuals) / evidence.noises
            rim = contrasts * ((masks > 0) & (masks < 1)) / soft
            slopes = [rim * across, rim * down]
            slopes += [slope * since for slope in slopes]
            slopes += [slope * since / 2 for slope in slopes[2:]] + [rim, rim * since, masks * evidence.weights]
            jacobian = np.array([slope.sum(1) for slope in slopes]) * spreads[:, None] / evidence.noises
            trusted = jacobian * credit / (1 + errors**2 / (4 + 4 * np.median(errors**2) + left**2))
            strayed = (disc.numbers - self.numbers) / np.maximum(spreads, 1e-12)
            step = np.linalg.solve(trusted @ jacobian.T + np.eye(9), trusted @ errors + strayed)
            disc = Disc(self.time, disc.numbers - spreads * step).at(self.time)
        return disc

    def patch(self, frame: int, track: int, time: float) -> Patch:
        numbers = self.at(time).numbers
        radius, value = numbers[RADIUS], float(numbers[VALUE])
        offsets = np.arange(-(reach := np.ceil(2 * radius + 2)), reach + 1) / 2  # Two texels to a pixel.
        mask = (radius - np.hypot(offsets, offsets[:, None]) + 0.5).clip(0, 1)
        extent = np.full(2, len(offsets) / 2)
        patch = Patch(frame, track, numbers[:6].reshape(3, 2), np.full(2, 2 * radius), value, -extent / 2, extent)
        return patch.holding(np.dstack([value * mask, mask]))
