"""For a camera with given poses: its clock's shift, and first values of its readout and mounting, from feature tracks.

Two sightings of one point must lie in one plane with the two camera centres. The search is for the timing that makes
them do so. Features see the shift and the lag only as their difference, which is `Posed.shift`.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.poses import inverse, rigid
from splat_thermal.geometry.trajectory import STILLS_APART
from splat_thermal.sfm.clearing import USUAL_TAU, Cleared, prepared
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.memory import identity, remembered
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.tracks import track
from splat_thermal.sfm.triangulation import epipolar_errors

BURSTS, BURST_FRAMES = 8, 14  # The frames that are tracked, however long the recording is.
TURN_PER_STEP, LONGEST_STEP = np.radians(1), 0.1  # Slow stretches skip frames, up to this many seconds.
SPANS = (3, 6, 10)  # The steps between two sightings that are compared.
MOST_PAIRS, FEWEST_PAIRS = 4000, 200
REACH_FRAMES, LEAST_REACH, GRID = 6, 0.1, 0.004  # How far either way the shift is sought, and how finely (seconds).
MOST_STEPS = 15
WORST_FIT = 1.5  # Pixels. With a larger median error, the poses do not explain the tracks at any shift.
# Of the middle row's time, the readout (seconds) and the mounting's turn (radians):
SPREADS = np.array([1.0, 0.03, *[np.radians(3)] * 3])  # what may be expected,
WORST_ERRORS = np.array([0.002, 0.002, *[np.radians(0.3)] * 3])  # and the standard errors that still give a value.


@dataclass(frozen=True)
class Clock:
    """A value is None if the motion is too slow or too even to tell it, or if the poses do not fit the tracks."""

    shift: float | None = None  # In place of `Posed.shift`. It goes with this readout, or else with the given one.
    readout: float | None = None
    turn: np.ndarray | None = None  # [3]: the rotation vector of `given_from_true`, to go on the right of each pose.
    errors: np.ndarray | None = None  # [5]: the standard errors of the middle row's time, the readout and the turn.
    miss: float | None = None  # Pixels: the tracks' median distance from their epipolar lines.


def find_clock(posed: Posed, tau: float = USUAL_TAU, readout: bool = True, mounting: bool = True) -> Clock:
    """Searches about `posed.shift`. `readout` and `mounting` say whether those may change; a rough `tau` serves."""
    if posed.stream.stills:
        return Clock()
    path = posed.trajectory
    sources = path.epoch_ns, path.anchors.numpy().tobytes(), path.coefficients.numpy().tobytes()
    free = np.array([True, readout, *[mounting] * 3])

    def solve() -> dict[str, object]:
        found = _search(replace(posed, stream=prepared(posed.stream)), tau, free)
        return {name: value for name, value in vars(found).items() if value is not None}

    return Clock(**remembered(solve, "clock", identity(posed.stream), *sources, posed.shift, posed.readout, tau, free))


@dataclass(frozen=True)
class _Pairs:
    posed: Posed
    frames: np.ndarray  # [2, M]
    rows: np.ndarray  # [2, M]
    rays: np.ndarray  # [2, M, 2]

    def misses(self, values: np.ndarray) -> np.ndarray:
        """Pixels `[M]`, given the middle row's time, the readout and the turn."""
        timed = replace(self.posed, shift=values[0] - values[1] / 2, readout=values[1])
        a, b = timed.poses(self.frames, self.rows) @ rigid(Rotation.from_rotvec(values[2:]).as_matrix(), np.zeros(3))
        return epipolar_errors(self.rays[0], self.rays[1], inverse(b) @ a) * self.posed.stream.lens.focal


def _search(posed: Posed, tau: float, free: np.ndarray) -> Clock:
    pairs = _pairs(posed, tau)
    if pairs.frames.shape[1] < FEWEST_PAIRS:
        return Clock()
    given = np.array([posed.shift + posed.readout / 2, posed.readout, 0, 0, 0])
    reach = np.clip(REACH_FRAMES * posed.stream.period, LEAST_REACH, 5 * LEAST_REACH)
    starts = given + np.arange(-reach, reach + GRID, GRID)[:, None] * np.eye(5)[0]
    values = min(starts, key=lambda start: np.log1p(np.square(pairs.misses(start))).sum())
    values, errors = _refine(pairs, values, given, free)
    told = errors < WORST_ERRORS
    told[2:] = told[2:].all()
    if told[0] and (told != free).any():  # What cannot be told goes back to its given value.
        values = _refine(pairs, np.where(told, values, given), given, told)[0]
    miss = float(np.median(np.abs(pairs.misses(values))))
    if not told[0] or miss > WORST_FIT:
        return Clock(errors=errors, miss=miss)
    shift, readout = float(values[0] - values[1] / 2), float(values[1])
    return Clock(shift, readout if told[1] else None, values[2:] if told[2] else None, errors, miss)


def _refine(pairs: _Pairs, start: np.ndarray, given: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best values `[5]` near `start`, and their standard errors."""
    basis, values = np.diag(SPREADS)[free], start
    for _ in range(MOST_STEPS):
        misses = pairs.misses(values)
        weights = 1 / np.hypot(misses, max(2 * np.median(np.abs(misses)), 0.02))  # Cauchy's loss, by reweighting.
        slopes = np.array([pairs.misses(values + 1e-6 * one) - misses for one in basis]) * weights / 1e-6
        normal = slopes @ slopes.T + np.eye(len(basis))
        step = -np.linalg.solve(normal, slopes @ (weights * misses) + ((values - given) / SPREADS)[free]) @ basis
        values = values + step
        if (np.abs(step) < 0.01 * WORST_ERRORS).all():
            break
    # Errors are alike within a burst, so they are judged by how far the answer moves as each burst is left out.
    bursts, moves = pairs.frames[0] // BURST_FRAMES, []
    for burst in np.unique(bursts):
        part = slopes * (bursts == burst)
        moves.append(np.linalg.solve(normal - part @ part.T, part @ (weights * misses)))
    errors = np.full(5, np.inf)
    errors[free] = SPREADS[free] * np.sqrt(np.square(moves).sum(0) + np.diag(np.linalg.inv(normal)))
    return values, errors


def _bursts(posed: Posed) -> np.ndarray:
    """Runs of frames `[B * BURST_FRAMES]`: from each stretch of the recording, one where the turning changes most."""
    count, rates, period = len(posed.stream), posed.turn_rates(), posed.stream.period
    stride = int(min(TURN_PER_STEP / (np.median(rates) * period + 1e-12), LONGEST_STEP / period))
    stride = max(min(stride, count // (BURSTS * BURST_FRAMES // 2)), 1)
    if count < 2 * stride * BURST_FRAMES:
        return np.arange(count)
    chosen = []
    for stretch in np.array_split(np.arange(count), min(BURSTS, count // (stride * BURST_FRAMES))):
        runs = np.lib.stride_tricks.sliding_window_view(stretch, stride * BURST_FRAMES)[:, ::stride]
        chosen.append(runs[rates[runs].std(1).argmax()])
    return np.concatenate(chosen)


def _pairs(posed: Posed, tau: float) -> _Pairs:
    stream = posed.stream.only(_bursts(posed))
    gaps = np.arange(len(stream)) // BURST_FRAMES * round(2e9 * STILLS_APART)  # No track crosses to the next burst.
    apart = replace(stream, stamps_ns=stream.stamps_ns + gaps)
    seen = track(Cleared(apart, Flow.of(apart), tau))[0]
    order = np.lexsort([seen.frames, seen.points])
    both = np.hstack([np.stack([order[:-span], order[span:]]) for span in SPANS])
    both = both[:, seen.points[both[0]] == seen.points[both[1]]]
    both = np.random.default_rng(0).permutation(both, axis=1)[:, :MOST_PAIRS]
    pixels = seen.pixels[both]
    return _Pairs(replace(posed, stream=stream), seen.frames[both], pixels[..., 1], stream.lens.unproject(pixels))
