"""For a camera with given poses: its clock's shift, and first values of its readout and mounting, from feature tracks.

Two sightings of one point must lie in one plane with the two camera centres. The search is for the timing that makes
them do so. Features see the shift and the lag only as their difference, which is `Posed.shift`.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.poses import inverse, rigid
from splat_thermal.sfm.clearing import USUAL_TAU
from splat_thermal.sfm.memory import identity, remembered
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.sighted import BURST_FRAMES, Pairs, sighted_pairs
from splat_thermal.sfm.triangulation import epipolar_errors

FEWEST_PAIRS = 200
REACH_FRAMES, LEAST_REACH, GRID = 6, 0.1, 0.004  # How far either way the shift is sought, and how finely (seconds).
MOST_STEPS = 15
WORST_FIT = 1.5  # Pixels. With a larger median error, the poses do not explain the tracks at any shift.
# Of the middle row's time, the readout (seconds) and the mounting's turn (radians):
SPREADS = np.array([1.0, 0.03, *[np.radians(3)] * 3])  # what may be expected,
WORST_ERRORS = np.array([0.002, 0.002, *[np.radians(0.3)] * 3])  # and the standard errors that still give a value.
CLEAR_SHIFT = 10  # Standard errors. A shift so large may be twice as rough: it is a far better start than none.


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
        found = _search(posed, tau, free)
        return {name: value for name, value in vars(found).items() if value is not None}

    return Clock(**remembered(solve, "clock", identity(posed.stream), *sources, posed.shift, posed.readout, tau, free))


def clock_reach(stream: Stream) -> float:
    """Seconds, either way."""
    return float(np.clip(REACH_FRAMES * stream.period, LEAST_REACH, 5 * LEAST_REACH))


def _misses(pairs: Pairs, values: np.ndarray) -> np.ndarray:
    """Pixels `[M]`, given the middle row's time, the readout and the turn."""
    timed = replace(pairs.posed, shift=values[0] - values[1] / 2, readout=values[1])
    a, b = timed.poses(pairs.frames, pairs.rows) @ rigid(Rotation.from_rotvec(values[2:]).as_matrix(), np.zeros(3))
    return epipolar_errors(pairs.rays[0], pairs.rays[1], inverse(b) @ a) * pairs.posed.stream.lens.focal


def _search(posed: Posed, tau: float, free: np.ndarray) -> Clock:
    pairs = sighted_pairs(posed, tau)
    if len(pairs) < FEWEST_PAIRS:
        return Clock()
    given = np.array([posed.shift + posed.readout / 2, posed.readout, 0, 0, 0])
    reach = clock_reach(posed.stream)
    starts = given + np.arange(-reach, reach + GRID, GRID)[:, None] * np.eye(5)[0]
    values = min(starts, key=lambda start: np.log1p(np.square(_misses(pairs, start))).sum())
    values, errors = _refine(pairs, values, given, free)
    told = errors < WORST_ERRORS
    told[0] |= errors[0] < min(abs(values[0] - given[0]) / CLEAR_SHIFT, 2 * WORST_ERRORS[0])
    told[2:] = told[2:].all()
    if told[0] and (told != free).any():  # What cannot be told goes back to its given value.
        values = _refine(pairs, np.where(told, values, given), given, told)[0]
    miss = float(np.median(np.abs(_misses(pairs, values))))
    if not told[0] or miss > WORST_FIT:
        return Clock(errors=errors, miss=miss)
    shift, readout = float(values[0] - values[1] / 2), float(values[1])
    return Clock(shift, readout if told[1] else None, values[2:] if told[2] else None, errors, miss)


def _refine(pairs: Pairs, start: np.ndarray, given: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best values `[5]` near `start`, and their standard errors."""
    basis, values = np.diag(SPREADS)[free], start
    for _ in range(MOST_STEPS):
        misses = _misses(pairs, values)
        weights = 1 / np.hypot(misses, max(2 * np.median(np.abs(misses)), 0.02))  # Cauchy's loss, by reweighting.
        slopes = np.array([_misses(pairs, values + 1e-6 * one) - misses for one in basis]) * weights / 1e-6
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
