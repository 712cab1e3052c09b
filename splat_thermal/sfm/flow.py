"""How the whole image moves from each frame to the next: a rough first look, which needs no lens and no poses."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from tqdm import tqdm

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.trajectory import STILLS_APART
from splat_thermal.sfm.features import legible, lie_on, unmasked
from splat_thermal.threads import threaded

SIDE = 200  # Frames are reduced to this.
WINDOW = 15  # Pixels of those.
PROBES = 10  # Along each side.
FEWEST_PROBES = 12
LEAST_LIKENESS = 0.5  # The correlation of two windows that show one thing. Noise alone also gives a best place.
# The guesses for a step, as multiples of the one before: a frame may have been dropped, or the camera may have stopped.
MULTIPLES = (1, 2, 0.5, 0)


def grid(size: tuple[int, int], count: int) -> np.ndarray:
    """The centres `[count * count, 2]` of a frame's cells, row by row."""
    across, down = np.meshgrid(*((np.arange(count) + 0.5) * side / count - 0.5 for side in size))
    return np.stack([across.ravel(), down.ravel()], 1)


def warp(homography: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    mapped = pixels @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def follow(
    before: np.ndarray, after: np.ndarray, pixels: np.ndarray, guess: np.ndarray, window: int, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where `pixels [N, 2]` went, by Lucas and Kanade's method, and how far the way back misses them (inf if lost)."""

    def step(a: np.ndarray, b: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, status, _ = cv2.calcOpticalFlowPyrLK(
            a,
            b,
            start.astype(np.float32),
            end.astype(np.float32),
            winSize=(window, window),
            maxLevel=levels,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.02),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        return found.astype(np.float64), status.ravel() > 0

    there, arrived = step(before, after, pixels, guess)
    back, returned = step(after, before, there, there + pixels - guess)
    alike = (_patches(before, pixels, window) * _patches(after, there, window)).sum(1) > LEAST_LIKENESS
    return there, np.where(arrived & returned & alike, np.linalg.norm(back - pixels, axis=1), np.inf)


def _patches(image: np.ndarray, pixels: np.ndarray, window: int) -> np.ndarray:
    """`[N, window * window]`, each with no mean and of unit length."""
    offsets = grid((window, window), window) - window // 2
    across, down = (np.add.outer(pixels[:, axis], offsets[:, axis]).astype(np.float32) for axis in (0, 1))
    patches = cv2.remap(image, across, down, cv2.INTER_LINEAR).astype(np.float32)
    patches -= patches.mean(1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)


@dataclass(frozen=True)
class Flow:
    """Step `i` leads from frame `i` to the next. NaN marks what could not be followed."""

    size: tuple[int, int]
    moves: np.ndarray  # [N - 1, PROBES ** 2, 2]: pixels, at a fixed grid
    steps: np.ndarray  # [N - 1, 3, 3]: homographies

    @staticmethod
    def of(stream: Stream) -> Flow:
        scale = min(SIDE / max(stream.frames.size), 1)
        small, probes = stream.scaled(scale).frames, grid(stream.frames.size, PROBES)
        start, enlarge = grid(small.size, PROBES), np.divide(stream.frames.size, small.size)
        moves, steps = np.full((len(stream) - 1, *probes.shape), np.nan), np.full((len(stream) - 1, 3, 3), np.nan)
        near = np.diff(stream.stamps_ns) < STILLS_APART * 1e9
        usable = lie_on(unmasked(stream.mask, small.size, WINDOW // 2), start)
        images = threaded(legible, (small[frame] for frame in range(len(small))))
        after, expected = next(images), np.zeros_like(probes)
        for step in tqdm(range(len(steps)), "Measuring motion", leave=False, disable=None):
            before, after, most = after, next(images), FEWEST_PROBES - 1
            for multiple in MULTIPLES if near[step] else ():
                end, miss = follow(before, after, start, start + multiple * expected / enlarge, WINDOW, levels=3)
                move = (end - start) * enlarge
                homography, good = _fit(probes, move, np.flatnonzero(usable & (miss < 0.5)), 3 * enlarge[0])
                if len(good) > most:
                    moves[step] = np.nan
                    steps[step], moves[step, good], most = homography, move[good], len(good)
                if most > usable.sum() / 2:
                    break
            expected = np.nan_to_num(warp(steps[step], probes) - probes)
        return Flow(stream.frames.size, moves, steps)

    @property
    def joined(self) -> np.ndarray:
        """`[N - 1]`: the steps that were followed."""
        return np.isfinite(self.steps[:, 0, 0])

    def travel(self) -> np.ndarray:
        """`[N]`: the pixels that the image has moved by each frame."""
        return np.append(0, np.cumsum(_typical(np.linalg.norm(self.moves, axis=-1))))

    def velocities(self, frame: int, pixels: np.ndarray, stamps_ns: np.ndarray) -> np.ndarray:
        """Pixels a second `[M, 2]`, at a frame's `pixels [M, 2]`."""
        found = []
        for step, power in ((frame - 1, -1), (frame, 1)):
            if 0 <= step < len(self.steps) and np.isfinite(self.steps[step, 0, 0]):
                seconds = (stamps_ns[frame + power] - stamps_ns[frame]) * 1e-9
                moved = warp(np.linalg.matrix_power(self.steps[step], power), pixels)
                moved += power * self._parallax(step, pixels if power > 0 else moved)
                found.append((moved - pixels) / seconds)
        return np.mean(found, axis=0) if found else np.zeros_like(pixels)

    def _parallax(self, step: int, pixels: np.ndarray) -> np.ndarray:
        """How much further `pixels [M, 2]` move in a step than its homography says."""
        probes = grid(self.size, PROBES)
        rest = np.nan_to_num(probes + self.moves[step] - warp(self.steps[step], probes)).reshape(PROBES, PROBES, 2)
        cells = ((pixels + 0.5) / self.size * PROBES - 0.5).T[::-1]
        return np.stack([map_coordinates(rest[..., axis], cells, order=1, mode="nearest") for axis in (0, 1)], 1)

    def dropped(self, periods: np.ndarray) -> np.ndarray:
        """`[N - 1]`: the frames missing in each step, which is then a whole multiple of the steps beside it.

        `periods [N - 1]` are the steps' lengths by their timestamps. Only single ones are judged.
        """
        missing = np.zeros(len(self.moves), int)
        before, move, after = self.moves[:-2], self.moves[1:-1], self.moves[2:]
        usual = (before + after) / 2
        multiple = np.round(_typical((move * usual).sum(-1) / (np.square(usual).sum(-1) + 1e-9)))
        speed, change, misfit = (
            _typical(np.linalg.norm(vectors, axis=-1))
            for vectors in (usual, after - before, move - multiple[:, None, None] * usual)
        )
        clear = (multiple > 1) & (speed > 0.25) & (change < 0.8 * multiple * speed) & (misfit < 0.2 * multiple * speed)
        clear &= np.convolve(periods.round() != 1, np.ones(3))[2:-2] == 0
        missing[1:-1] = np.where(clear, multiple - 1, 0)
        return missing


def _fit(probes: np.ndarray, move: np.ndarray, good: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The homography that most of the `good` probes agree on, and those probes. There are none if it fails."""
    if len(good) >= FEWEST_PROBES:
        homography, agree = cv2.findHomography(probes[good], (probes + move)[good], cv2.RANSAC, tolerance)
        if homography is not None and agree.mean() >= 0.5:
            return homography, good[agree.ravel() > 0]
    return np.eye(3), good[:0]


def _typical(values: np.ndarray) -> np.ndarray:
    """The median of each row's finite values, or 0."""
    return np.ma.median(np.ma.masked_invalid(values), axis=1).filled(0) if len(values) else np.empty(0)
