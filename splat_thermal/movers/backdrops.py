"""What lies behind a small mover: the static scene, or a larger mover, its *host*, as the frames around show that."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob, contrast_about, window
from splat_thermal.movers.discs import RADIUS, VALUE, Disc, Evidence
from splat_thermal.movers.gaze import Gaze
from splat_thermal.movers.sightings import UNKNOWN, Sighting

NEIGHBOURS = -3, -2, -1, 1, 2, 3
HOST_SPEED = 4.0  # Over the scene, in frame widths a second.
HOST_EDGES = 0.2  # Of the contrast about a borrowed pixel, which is added to its noise.
SHAPE_ERROR = 0.02  # Of a disc's contrast, likewise.
MOST_BINS, MOST_SAMPLES = 24, 30_000  # In a frame.


@dataclass(frozen=True)
class Backdrop:
    seen: Sighting
    box: np.ndarray
    image: np.ndarray  # [h, w]: what the frame shows there
    values: np.ndarray  # What it would show without the disc,
    noises: np.ndarray  # how sure that is,
    hosted: np.ndarray  # and the share of it that is the host's.

    @property
    def places(self) -> np.ndarray:
        """`[h, w, 1, 2]`"""
        return np.dstack(np.meshgrid(*(np.arange(*ends) for ends in self.box.T)))[:, :, None]

    def cover(self, disc: Disc) -> np.ndarray:
        """`[h, w]`: the share of each pixel's reading that is the disc's."""
        times, weights = self.seen.times(self.places[:, :1, :, 1], bin_count(disc, self.seen))
        return disc.masks(self.places, times)[0] @ weights.astype(np.float32)

    def evidence(self, disc: Disc, own: np.ndarray, bins: int, pitch: int, exact: bool = False) -> Evidence:
        """From the pixels that are its `own`. If `exact`, the static scene behind them is looked up for each bin."""
        thin = np.s_[::pitch, ::pitch]
        own, places = ((own > 0) & (self.noises < UNKNOWN))[thin], self.places[thin]
        values, hosted = self.values[thin][own, None], self.hosted[thin][own, None]
        times, weights = self.seen.times(places[own][..., 1], bins)
        backgrounds = np.broadcast_to(values, times.shape)
        if exact:
            still = self.seen.backgrounds(places[:, 0, 0, 1], places[0, :, 0, 0], bins)[own]
            backgrounds = values + (1 - hosted) * (still - (still @ weights)[:, None])
        noises = self.noises[thin][own] + SHAPE_ERROR * np.abs(disc.numbers[VALUE] - values[:, 0])
        weights = np.broadcast_to(weights.astype(np.float32), times.shape)
        return Evidence(places[own], times, weights, backgrounds, (self.image - self.values)[thin][own], noises)

    def without(self, disc: Disc) -> np.ndarray:
        """The image less the disc. Where that hid little, the frame's own pixels serve."""
        clear = 1 - (cover := self.cover(disc))
        doubt = 2 * cover**2 + 1e-6
        return (clear * (self.image - cover * disc.numbers[VALUE]) + doubt * self.values) / (clear**2 + doubt)


def bin_count(disc: Disc, seen: Sighting) -> int:
    return min(math.ceil(disc.speed * seen.kernel.duration) + 1, MOST_BINS)


def pitch_for(blob: Blob, bins: int) -> int:
    return math.ceil(math.sqrt(max(blob.area, 1) * bins / MOST_SAMPLES))


@dataclass(frozen=True)
class Clip:
    """A recording, and the blobs of its frames."""

    sight: Callable[[int], Sighting]
    blobs: dict[int, list[Blob]]
    gaze: Gaze

    def hosts(self, streak: Blob) -> list[Blob]:
        return [
            blob
            for blob in self.blobs.get(streak.frame, ())
            if blob.stark and blob.strong and blob.area - blob.shared(streak) > max(streak.area, blob.area) / 2
        ]

    def backdrop(self, disc: Disc, streak: Blob, box: np.ndarray, alone: bool = False) -> Backdrop:
        seen = self.sight(streak.frame)
        (image, residual), noises = window(seen.images, box), window(seen.noises, box, UNKNOWN)
        plain = Backdrop(seen, box, image, image - residual, noises, np.zeros_like(image))
        hosts = [] if alone else [host for host in self.hosts(streak) if host.mask(box).any()]
        if not hosts:
            return plain
        within = np.max([host.mask(box, 1) for host in hosts], 0)
        frames = [streak.frame + step for step in NEIGHBOURS if self.gaze.joined(streak.frame, streak.frame + step)]
        borrowed = [self._borrowed(disc, streak, hosts[0], box, frame) for frame in frames]
        hosted, shown, weights = np.stack([*borrowed, np.zeros((3, *image.shape), np.float32)], 1)
        values, total = plain.values + within * (shown - hosted * plain.values), weights.sum(0) + 1e-12
        values[-1], weights[-1] = plain.values, 1e-12
        mean, hosted = (values * weights).sum(0) / total, within * (hosted * weights).sum(0) / total
        doubt = (
            np.sqrt((np.square(values - mean) * weights).sum(0) / total) + HOST_EDGES * contrast_about(mean) * hosted
        )
        blind = within * (total < 1e-9)
        return Backdrop(seen, box, image, mean, noises + doubt + UNKNOWN * blind, np.maximum(hosted, blind))

    def _borrowed(self, disc: Disc, streak: Blob, host: Blob, box: np.ndarray, frame: int) -> np.ndarray:
        """`[3, h, w]`: another frame's hosts, shifted to match around the streak. Their mask, values and weight."""
        own, theirs = self.sight(streak.frame), self.sight(frame)
        since, width = theirs.time - own.time, self.gaze.size[0]
        ring, reach = round(disc.numbers[RADIUS] + width / 20), math.ceil(HOST_SPEED * width * abs(since))
        wide = box + np.array([[-ring], [ring]])
        searched = wide + np.array([[-reach], [reach]]) + (self.gaze.drifts([host])[0] * since).round().astype(int)
        passing = disc.streak(theirs, 1.5 + 0.1 * disc.speed * abs(since), streak)
        known = (1 - passing.mask(searched)) * (window(theirs.noises, searched, UNKNOWN) < UNKNOWN)
        mask = known * np.max([0 * known, *(other.mask(searched) for other in self.hosts(passing))], 0)
        other, (image, residual) = window(theirs.images[0], searched), window(own.images, wide)
        around = (1 - streak.mask(wide, 2)) * (window(own.noises, wide, UNKNOWN) < UNKNOWN)
        # The squared error of the static scene with that mask of the other frame on it, less the scene's own.
        costs = cv2.matchTemplate(
            np.dstack([mask, mask * other, mask * other**2]),
            np.dstack([around * (image**2 - residual**2), -2 * around * image, around]),
            cv2.TM_CCORR,
        )
        y, x = np.add(np.unravel_index(costs.argmin(), costs.shape), ring)
        error = max(costs.min() + (around * residual**2).sum(), 0) / (around.sum() + 1) + 1e-5
        layers = np.array([mask, mask * other, known * 1e-8 / (error * since) ** 2], np.float32)
        return layers[:, y : y + box[1, 1] - box[0, 1], x : x + box[1, 0] - box[0, 0]]
