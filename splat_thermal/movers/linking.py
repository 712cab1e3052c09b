"""Follows blobs from frame to frame, and tells which of them travel over the scene."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from splat_thermal.movers.blobs import LOUD, Blob
from splat_thermal.movers.discs import Disc
from splat_thermal.movers.gaze import Gaze

MOST_MISSED = 2  # Frames in a row.
FEWEST_FRAMES = 4  # Of a track, with its centre clear of the frame's rim, where the scene is least well known.
FEWEST_FAINT = 6  # Frames, to keep what is not both strong and stark. It needs twice as many for a track.
BRIEF = 3  # Frames.
SMALL = 0.06  # Of the frame's width.
STREAK = 0.75  # Of its own size: how far the scene moves in a time constant, if a blob is a streak.
RIM = 0.05  # Of the frame's size.
LEAST_TRAVEL = 0.05  # Of the frame's width. A glint wanders less.
STRAIGHT = 0.6  # The least ratio of a stretch's net travel to the sum of its steps.
STEADY = 0.7  # The most by which a faint thing's steps change, over their size.
SMOOTH = 0.5  # The same for a disc, whose centres are more exact.
LEAP = 4.0  # Times a chain's usual step.
_NEVER = 1e6


@dataclass(eq=False)
class Chain:
    """Blobs of one thing. `drifts` are the velocities of the scene behind each, in pixels a second."""

    blobs: list[Blob] = field(default_factory=list)
    drifts: list[np.ndarray] = field(default_factory=list)
    discs: dict[Blob, Disc] = field(default_factory=dict)  # If it was followed as one.

    def steps(self, times: np.ndarray, last: int = 0) -> np.ndarray:
        """`[N - 1, 2]`: its moves over the scene, from each blob to the next."""
        blobs, drifts = self.blobs[-last:], np.array(self.drifts[-last:])
        gaps = np.diff(times[[blob.frame for blob in blobs]])[:, None]
        return np.diff([blob.centre for blob in blobs], axis=0) - gaps * (drifts[1:] + drifts[:-1]) / 2

    @property
    def plain(self) -> bool:
        """Whether some frame shows it beyond doubt."""
        return any(blob.stark and blob.strong for blob in self.blobs)

    def may_move(self, gaze: Gaze) -> bool:
        """Whether it is worth following: it is strong and brief, or it goes somewhere and is loud or lasting.

        The camera's turn spreads a small thing's contrast along a streak, and may hide it in all but two frames.
        """
        sides = np.sqrt([blob.area for blob in self.blobs])
        smears = np.linalg.norm(self.drifts, axis=1) * gaze.sensor.timing[0].item() / sides
        streaked = bool(np.median(sides) < SMALL * gaze.size[0] and np.median(smears) > STREAK)
        gains = 1 + streaked * smears
        if len(self.blobs) < BRIEF:
            return self.plain or (streaked and len(self.blobs) > 1 and self._loud(gains))
        lasts = len(self.blobs) >= 2 * FEWEST_FAINT and self.verdict(gaze)[0]
        return (lasts or self._loud(gains)) and self._roams(gaze, 0.5)

    def _loud(self, gains: np.ndarray | float = 1.0) -> bool:
        return bool(np.mean(gains * np.abs([blob.contrast / blob.noise for blob in self.blobs]) > LOUD) > 0.5)

    def _roams(self, gaze: Gaze, widths: float) -> bool:
        """Whether it goes so many of its widths. A flaw at an edge of the scene stays there."""
        return bool(self.reach(gaze) > widths * min(np.ptp(blob.box, axis=0).min() for blob in self.blobs))

    def reach(self, gaze: Gaze) -> float:
        """How far it gets from its first place on the scene."""
        return float(np.linalg.norm(self.steps(gaze.times).cumsum(0), axis=1).max(initial=0))

    def verdict(self, gaze: Gaze) -> tuple[bool, bool]:
        """Whether it is kept, and whether it makes a track."""
        if self.discs:
            return True, self._longest_stretch(gaze)._flies(gaze)
        strong, stark = np.array([(blob.strong, blob.stark) for blob in self.blobs]).T
        small = np.median([np.ptp(blob.box, axis=0).max() for blob in self.blobs]) < SMALL * gaze.size[0]
        kept = self.plain or bool(small and len(self.blobs) >= FEWEST_FAINT and self._loud() and self._roams(gaze, 1.5))
        if len(self.blobs) < FEWEST_FRAMES or not self.travels(gaze.times, gaze.size) or gaze.could_stand(self.blobs):
            return kept, False
        steps = self.steps(gaze.times)
        change, step = (np.median(np.linalg.norm(part, axis=1)) for part in (np.diff(steps, axis=0), steps))
        steady = bool(change < STEADY * step)
        track = bool(strong.mean() > 0.5 or (steady and stark.mean() > 0.5))
        return kept or steady or track, track

    def _longest_stretch(self, gaze: Gaze) -> Chain:
        """Between leaps. A disc that leaps from one still speck to another has not travelled."""
        steps = np.linalg.norm(self.steps(gaze.times), axis=1)
        leaps = 1 + np.flatnonzero(steps > LEAP * np.median(steps) + 1)
        own = max(np.split(np.arange(len(self.blobs)), leaps), key=len)
        return Chain([self.blobs[at] for at in own], [self.drifts[at] for at in own])

    def _flies(self, gaze: Gaze) -> bool:
        """Whether a disc's fitted centres make a track. A faint one that slides about a flaw does so by fits."""
        steps, far = self.steps(gaze.times), self.reach(gaze) > LEAST_TRAVEL * gaze.size[0]
        change, way = (np.linalg.norm(part, axis=1).sum() for part in (np.diff(steps, axis=0), steps))
        lasts = self.plain or (len(self.blobs) >= 2 * FEWEST_FAINT and change < SMOOTH * way)
        return bool(far and lasts and not gaze.could_stand(self.blobs, exact=True))

    def travels(self, times: np.ndarray, size: np.ndarray) -> bool:
        """Whether it goes far, and fairly straight, in some stretch of its frames."""
        clear = np.array([(np.abs(blob.centre / size - 0.5) < 0.5 - RIM).all() for blob in self.blobs])
        steps = self.steps(times)[clear[1:] & clear[:-1]]
        places, lengths = (np.cumsum(np.insert(x, 0, 0, 0), 0) for x in (steps, np.linalg.norm(steps, axis=1)))
        span = FEWEST_FRAMES - 1
        while span <= len(steps):
            net = np.linalg.norm(places[span:] - places[:-span], axis=1)
            if ((net > LEAST_TRAVEL * size[0]) & (net > STRAIGHT * (lengths[span:] - lengths[:-span]))).any():
                return True
            span += span // 3
        return False

    def filled(self, others: dict[int, list[Blob]]) -> list[Blob]:
        """With a blob for each frame in which it was too faint to find, unless it was within one of the `others`."""
        blobs = self.blobs[:1]
        for before, after in pairwise(self.blobs):
            for frame in range(before.frame + 1, after.frame):
                shift = (after.centre - before.centre) * (frame - before.frame) / (after.frame - before.frame)
                centre, outline = before.centre + shift, before.outline + shift.round().astype(np.int32)
                if all(cv2.pointPolygonTest(other.outline, centre, False) < 0 for other in others.get(frame, ())):
                    blobs.append(replace(before, frame=frame, centre=centre, outline=outline))
            blobs.append(after)
        return blobs


def link(blobs: list[Blob], gaze: Gaze) -> list[Chain]:
    linker, blobs = _Linker(gaze), sorted(blobs, key=lambda blob: blob.frame)
    for frame, own in groupby(zip(blobs, gaze.drifts(blobs) if blobs else (), strict=True), lambda pair: pair[0].frame):
        linker.add(frame, *zip(*own, strict=True))
    return linker.chains


class _Linker:
    def __init__(self, gaze: Gaze) -> None:
        self.gaze, self.times = gaze, gaze.times
        self.chains: list[Chain] = []
        self._open: list[Chain] = []

    def add(self, frame: int, blobs: Sequence[Blob], drifts: Sequence[np.ndarray]) -> None:
        self._open = [
            chain
            for chain in self._open
            if frame - (last := chain.blobs[-1].frame) <= MOST_MISSED + 1 and self.gaze.joined(last, frame)
        ]
        found = np.array([(*blob.centre, np.ptp(blob.box, axis=0).max(), blob.area) for blob in blobs])
        costs = np.array([self._costs(chain, frame, found) for chain in self._open]).reshape(-1, len(blobs))
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        owners = {new: self._open[old] for old, new in pairs if costs[old, new] < _NEVER}
        for index, (blob, drift) in enumerate(zip(blobs, drifts, strict=True)):
            if (chain := owners.get(index)) is None:
                self.chains.append(chain := Chain())
                self._open.append(chain)
            chain.blobs.append(blob)
            chain.drifts.append(drift)

    def _costs(self, chain: Chain, frame: int, found: np.ndarray) -> np.ndarray:
        """For blobs with the x, y, length and area `found [N, 4]`.

        A pixel gathers all the time, so even a fast thing's streaks lie end to end.
        """
        last, velocity, slack = chain.blobs[-1], chain.drifts[-1], 1.5
        if len(chain.blobs) > 1:
            gap = self.times[last.frame] - self.times[chain.blobs[-2].frame]
            velocity, slack = velocity + chain.steps(self.times, 2)[0] / gap, 0.75
        expected = last.centre + velocity * (self.times[frame] - self.times[last.frame])
        reach = slack * np.minimum(found[:, 2], np.ptp(last.box, axis=0).max()) + 3
        miss, change = np.linalg.norm(found[:, :2] - expected, axis=1) / reach, np.abs(np.log(found[:, 3] / last.area))
        return np.where((miss < 1) & (change < 2), miss + change + frame - last.frame, _NEVER)
