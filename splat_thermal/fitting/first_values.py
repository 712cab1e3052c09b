"""The sensor's timing and mounting as a fit starts with them, and which of them the recording can tell at all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.geometry.gyroscope import steadied
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sensor.motion import Motion
from splat_thermal.settings.run import RunSettings, SensorSettings, Timing
from splat_thermal.sfm.clearing import USUAL_TAU
from splat_thermal.sfm.clock import Clock, find_clock
from splat_thermal.sfm.posed import Posed

USUAL_READOUT = 0.8  # Of the time between frames,
LONGEST_PERIOD = 1 / 30  # which is no longer than this inside the camera, however few of its frames are kept.
LEAST_VARIETY = 80.0  # Pixels a second. With less, half a millisecond moves the image by under 0.04 px.
FEWEST_FRAMES = 20  # With fewer, the scene can take up any timing.
LEAST_TURN = np.radians(0.1)  # A smaller error of the mounting is left to the fit.


@dataclass(frozen=True)
class FirstValues:
    timing: Timing
    time_offset: float
    mounting: np.ndarray  # [3]: a rotation vector in the camera's frame
    retimed: bool  # Whether the clock's shift was found, or has no given value to keep to.
    notes: tuple[str, ...] = ()

    @property
    def turn(self) -> np.ndarray:
        return rigid(Rotation.from_rotvec(self.mounting).as_matrix(), np.zeros(3))

    def posed(self, stream: Stream, trajectory: Trajectory) -> Posed:
        return Posed(stream, trajectory, self.time_offset + self.timing.delay - self.timing.tau, self.timing.readout)

    def without(self, untold: list[str]) -> FirstValues:
        """With the values that cannot be told switched off, and each frame's mean moment where it was found."""
        timing = replace(self.timing, **{name: 0.0 for name in ("tau", "readout") if name in untold})
        return replace(
            self, timing=timing, time_offset=(self.time_offset + self.timing.middle - timing.middle) * self.retimed
        )


def guessed_timing(sensor: SensorSettings, stream: Stream) -> Timing:
    """What was given, and usual values for the rest. Stills have no lag and no readout."""
    tau, readout = (0, 0) if stream.stills else (USUAL_TAU, USUAL_READOUT * min(stream.period, LONGEST_PERIOD))
    return Timing(
        tau if sensor.tau is None else sensor.tau, readout if sensor.readout is None else sensor.readout, sensor.delay
    )


def first_values(capture: Capture, fitted: Stream, settings: RunSettings) -> FirstValues:
    timing, refine = guessed_timing(settings.sensor, capture.thermal), settings.refine
    if settings.sensor.readout is None and capture.placement.readout is not None:
        timing = replace(timing, readout=capture.placement.readout)
    if capture.placement.source == "thermal":  # Such poses are the camera's own, on its own clock.
        return FirstValues(timing, 0.0, np.zeros(3), True)
    first, clock = FirstValues(timing, 0.0, np.zeros(3), False), Clock()
    if refine.time_offset:
        posed = first.posed(fitted, Trajectory.through(capture.path))
        # Under slow motion, a turn of the mounting stands in for the lag and the readout.
        remounts = (
            refine.mounting and _variety(Motion(posed.trajectory, fitted.stamps_ns, np.inf), fitted) >= LEAST_VARIETY
        )
        clock = find_clock(posed, timing.tau, settings.sensor.readout is None, remounts)
    if clock.shift is None or clock.errors is None:
        return first
    timing = timing if clock.readout is None else replace(timing, readout=max(clock.readout, 0.0))
    clear = clock.turn is not None and np.linalg.norm(clock.turn) > max(
        LEAST_TURN, 3 * np.linalg.norm(clock.errors[2:])
    )
    turn = clock.turn if clear and clock.turn is not None else first.mounting
    return FirstValues(timing, clock.shift - (timing.delay - timing.tau), turn, True)


def steadied_poses(capture: Capture, time_offset: float) -> Poses | None:
    """The capture's poses with the gyroscope's help. Its readings are on the frames' clock."""
    if capture.imu is None:
        return None
    rates = capture.imu.turn_rates @ capture.imu.thermal_from_imu[:3, :3].T
    return steadied(capture.path, capture.imu.stamps_ns + round(time_offset * 1e9), rates)


def _variety(motion: Motion, stream: Stream) -> float:
    """How much the image's velocity varies, in pixels a second rms."""
    if stream.stills or len(stream) < FEWEST_FRAMES:
        return 0.0
    return float(np.sqrt(motion.given(0)[1].var(0).sum())) * stream.lens.focal


def unknowns(
    capture: Capture, motion: Motion, first: FirstValues, settings: RunSettings
) -> tuple[list[str], list[str]]:
    """The values that the fit is to estimate, and those that it was asked for but cannot tell.

    Timing shows only where the motion changes: under a steady one, lag and skew could as well be the scene's.
    """
    sensor, refine, own = settings.sensor, settings.refine, capture.placement.source == "thermal"
    wanted = {
        "tau": sensor.tau is None,
        "readout": sensor.readout is None or (refine.readout and sensor.readout > 0),
        "time_offset": refine.time_offset and not own,
        "mounting": refine.mounting and refine.poses and not own,
        "lens": capture.placement.lens_estimated if refine.lens is None else refine.lens,
    }
    told = ("lens", "time_offset") if first.retimed else ("lens",)  # Features can tell a shift under slower motion.
    slow = _variety(motion, capture.thermal) < LEAST_VARIETY
    untold = [name for name, asked in wanted.items() if asked and slow and name not in told]
    return [name for name, asked in wanted.items() if asked and name not in untold], untold
