"""Which of the rig's triggers give an image or a pose. Triggers are counted from a sequence's first frame."""

from dataclasses import dataclass

import numpy as np

from splat_thermal.errors import InputError
from splat_thermal.simulation.motion import lap_seconds
from splat_thermal.simulation.scenes import Scene

RATE = 60.43
_TRUE_VIEWS, _STILLS = 16, 20
_LEFT_EVERY, _RIGHT_EVERY = 2, 6
_POSE_MARGIN = 15  # Triggers before the first frame and after the last.
_WINDOW_MARGIN = 1.0  # Seconds left free at each end of the window.


@dataclass(frozen=True, eq=False)
class Schedule:
    scene: Scene
    thermal: np.ndarray
    mono_left: np.ndarray
    mono_right: np.ndarray
    truth: np.ndarray

    @property
    def seconds(self) -> float:
        """From the first frame to the last."""
        return self.thermal[-1] / RATE

    @property
    def poses(self) -> np.ndarray:
        return np.arange(-_POSE_MARGIN, self.thermal[-1] + _POSE_MARGIN + 1)

    @property
    def image_count(self) -> int:
        return len(self.thermal) + len(self.mono_left) + len(self.mono_right) + len(self.truth)

    def timestamps(self, seconds: np.ndarray) -> np.ndarray:
        """Times since the first frame, as the files' nanoseconds."""
        epoch = round((self.scene.window[0] + _WINDOW_MARGIN) * 1e9)
        return (epoch + np.rint(seconds * 1e9).astype(np.int64)).astype(np.uint64)


def clip(scene: Scene, seconds: float) -> Schedule:
    """Video at the full rate, less two thermal frames."""
    longest = round(scene.window[1] - scene.window[0] - 2 * _WINDOW_MARGIN, 3)
    if seconds > longest:
        raise InputError(f"simulation.seconds can be at most {longest:g} for {scene.name}, not {seconds:g}.")
    count = int(seconds * RATE)
    triggers = np.arange(count)
    thermal = np.delete(triggers, [int(0.37 * count), int(0.74 * count)] if count >= 10 else [])
    views = min(_TRUE_VIEWS, len(thermal))
    truth = thermal[((np.arange(views) + 0.5) * len(thermal) / views).astype(int)]
    return Schedule(scene, thermal, triggers[::_LEFT_EVERY], triggers[::_RIGHT_EVERY], truth)


def survey(scene: Scene) -> Schedule:
    """Frames from all three cameras, spread over one lap."""
    triggers = np.arange(_STILLS) * round(lap_seconds(scene) * RATE / _STILLS)
    return Schedule(scene, triggers, triggers, triggers, triggers[:0])
