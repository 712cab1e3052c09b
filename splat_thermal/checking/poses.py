"""Whether given poses follow the image's motion, and which frames they cover once the clock's shift is known."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from splat_thermal.capture.coverage import coverage, only_covered
from splat_thermal.capture.pose_files import GivenPoses
from splat_thermal.capture.recording import Capture
from splat_thermal.checking.misfit import misses, moves
from splat_thermal.checking.readings import Reading, other_clocks, other_readings
from splat_thermal.errors import InputError
from splat_thermal.fitting.first_values import FirstValues, first_values, guessed_timing
from splat_thermal.fitting.schedule import held_out
from splat_thermal.geometry.poses import Poses
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.clock import WORST_FIT, clock_reach
from splat_thermal.sfm.sighted import LEAST_TRAVEL, Pairs, sighted_pairs

MOST_PAIRS, FEWEST_PAIRS = 150, 60
SHIFTS = 25  # Tried over the clock's reach.
GOOD_FIT, HOPELESS_FIT = 0.5, 4.0  # Pixels.
EXPLAINED = 0.1  # Poses explain the image if they miss by less than this share of how far it moved.
CLEARLY_BETTER, AS_GOOD = 3.0, 1.3  # Ratios of two readings' misses.
JUMP = 10  # Times the speed of the steps around it.


@dataclass(frozen=True)
class Verdict:
    capture: Capture  # With just the frames that have a pose, and with notes on what is doubtful.
    time_offset: float | None = None  # None if the motion does not tell it.
    miss: float | None = None  # Pixels. None if too little was seen to move,
    travel: float | None = None  # and how far it moved.


def judged(capture: Capture, settings: RunSettings, retime: bool = True) -> Verdict:
    """Refuses poses that cannot be right. The tracks and the clock are cached, and the fit begins with the same."""
    trajectory = Trajectory.through(capture.path)
    covered = only_covered(capture, coverage(capture, trajectory))
    fitted = covered.thermal.only(~held_out(len(covered.thermal), settings.data.holdout))
    first = first_values(covered, fitted, settings)
    offset = first.time_offset if first.retimed else None
    notes, miss, travel = _jumps(capture.path), None, None
    if settings.data.check_poses:
        given = FirstValues(guessed_timing(settings.sensor, covered.thermal), 0.0, np.zeros(3), False)
        pairs = sighted_pairs(given.posed(fitted, trajectory), given.timing.tau)
        pairs = pairs.only(np.flatnonzero(pairs.travel > LEAST_TRAVEL)[:MOST_PAIRS])
        if len(pairs) >= FEWEST_PAIRS:
            shifts = np.zeros(1) if fitted.stills else np.linspace(-1, 1, SHIFTS) * clock_reach(fitted)
            found = replace(pairs, posed=first.posed(pairs.posed.stream, trajectory))
            miss = float(misses(found, moves(found, trajectory, shifts), first.turn).min())
            travel = float(np.median(pairs.travel))
            notes += _doubts(capture.path, pairs, shifts, miss, travel, settings.data.poses_ahead)
    capture = only_covered(capture, coverage(capture, trajectory, first.time_offset * retime))
    return Verdict(replace(capture, notes=(*capture.notes, *notes)), offset, miss, travel)


def _doubts(poses: Poses, pairs: Pairs, shifts: np.ndarray, miss: float, travel: float, ahead: float) -> list[str]:
    if miss < GOOD_FIT:
        return []
    problem = f"The poses miss the image's motion by {miss:.1f} px, where it moves {travel:.0f} px."
    stills, readings = pairs.posed.stream.stills, list[Reading]()
    if isinstance(poses, GivenPoses):
        readings = [*other_readings(poses, pairs, shifts), *([] if stills else other_clocks(pairs, shifts[-1], ahead))]
    if better := [one for one in readings if one.miss < min(miss / CLEARLY_BETTER, EXPLAINED * travel)]:
        least = min(one.miss for one in better)
        best, *others = sorted((one for one in better if one.miss <= AS_GOOD * least), key=lambda one: len(one.changes))
        problem += f" Read as {', '.join(best.changes)}, they miss by {best.miss:.1f} px: set {best.settings}."
        others = [one for one in others if not set(best.changes) < set(one.changes)]
        problem += f" This motion fits {others[0].settings} too." if others else ""
        refused = miss > WORST_FIT or miss > EXPLAINED * travel
    elif miss < WORST_FIT:
        return []
    elif miss < EXPLAINED * travel:
        return [f"{problem} They are noisy, or the calibration is a little off. Estimates from them may be too."]
    else:
        problem += (
            " No other convention fits."
            * bool(readings)
            + " They may be very noisy or another recording's, or the calibration may be wrong."
            " data.poses=estimate finds poses from the frames."
        )
        refused = miss > max(HOPELESS_FIT, travel / 2 * stills)  # Stills often have only a drone's own rough poses.
    if refused:
        raise InputError(f"{problem} To fit them as they are, add data.check_poses=false.")
    return [problem]


def _jumps(poses: Poses) -> list[str]:
    """As a tracker makes when it finds itself again, or a typing mistake."""
    seconds = np.diff(poses.stamps_ns) * 1e-9
    steps = np.linalg.norm(np.diff(poses.world_from_camera[:, :3, 3], axis=0), axis=1)
    if len(steps) < 20:
        return []
    speeds = steps / np.maximum(seconds, np.median(seconds))
    usual = np.maximum(median_filter(speeds, 9, mode="mirror"), np.quantile(speeds, 0.75))
    if not len(jumps := np.flatnonzero((speeds > JUMP * usual) & (steps > 0.02))):
        return []
    worst = jumps[steps[jumps].argmax()]
    return [
        f"The poses jump in {len(jumps)} of their steps, by up to {steps[worst]:.3g} at "
        f"{poses.stamps_ns[worst] * 1e-9:.3f} s. The fit cannot mend that: data.start and data.end can leave it out."
    ]
