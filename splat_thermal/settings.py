"""Every setting, in small typed groups. Times are in seconds. This module imports nothing heavy."""

import math
from dataclasses import dataclass, field

from splat_thermal.errors import InputError
from splat_thermal.simulation.settings import SimulationSettings


def _within(name: str, value: float | None, low: float, high: float = math.inf, unit: str = "") -> None:
    if value is not None and not (low <= value <= high and math.isfinite(value)):
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {limits}{unit}, not {value}.")


@dataclass
class DatasetNames:
    """The stems of the dataset's files."""

    mono_left: str = "mono_left"
    mono_right: str = "mono_right"
    poses: str = "pseudo_ground_truth_poses"


@dataclass
class DataSettings:
    scene: str | None = None
    root: str | None = None
    frames: str | None = None
    timestamps: str | None = None
    fps: float | None = None
    calibration: str | None = None
    poses: str | None = None
    colmap: str | None = None
    camera: str | None = None
    start: float | None = None
    end: float | None = None
    holdout: int | None = None
    scale: float = 1.0
    names: DatasetNames = field(default_factory=DatasetNames)

    def check(self) -> None:
        _within("data.fps", self.fps, 0.001, 1000)
        _within("data.holdout", self.holdout, 2)
        _within("data.scale", self.scale, 0.01, 1)
        if self.scene:
            if loose := [name for name in ("frames", "timestamps", "fps") if getattr(self, name) is not None]:
                raise InputError(f"data.{loose[0]} is for loose files, and would be ignored with +scene={self.scene}.")
            return
        if self.root:
            raise InputError("data.root needs a scene, such as +scene=indoor_fast.")
        if not self.frames:
            raise InputError("Name a recording: +scene=indoor_fast for a built-in one, or data.frames=VIDEO_OR_FOLDER.")
        if (self.timestamps is None) == (self.fps is None):
            raise InputError("data.frames needs either data.timestamps=FILE or data.fps=RATE, and not both.")
        if not self.calibration:
            raise InputError("data.frames needs data.calibration=CAMCHAIN.yaml.")
        if not self.poses:
            raise InputError("data.frames needs data.poses=POSES.tum.")


@dataclass
class SensorSettings:
    tau: float = 0.0
    readout: float = 0.0
    delay: float = 0.0
    exposure: float = 0.0
    offset: bool = True
    gain: bool = True

    def check(self) -> None:
        for name in ("tau", "readout", "exposure"):
            _within(f"sensor.{name}", getattr(self, name), 0, 0.25, " seconds")
        _within("sensor.delay", self.delay, -0.25, 0.25, " seconds")


@dataclass
class RefineSettings:
    """Which given values the fit may correct."""

    time_offset: bool = True
    readout: bool = True


@dataclass
class MethodSettings:
    name: str = "thermal"
    renders: int = 0  # Full renders for each frame, blended by row. With 0, key views are sampled.
    velocities: bool = False  # Whether each frame's velocity is fitted.
    ignores: list[str] = field(default_factory=list)


@dataclass
class TrainSettings:
    steps: int | None = None
    seconds: float | None = None
    gaussians: int | None = None

    def check(self) -> None:
        _within("train.steps", self.steps, 0)
        _within("train.seconds", self.seconds, 0.1, unit=" seconds")
        _within("train.gaussians", self.gaussians, 1000, 20_000_000)
        if self.steps is not None and self.seconds is not None:
            raise InputError("Give train.steps or train.seconds, not both.")


@dataclass
class RunSettings:
    data: DataSettings = field(default_factory=DataSettings)
    sensor: SensorSettings = field(default_factory=SensorSettings)
    method: MethodSettings = field(default_factory=MethodSettings)
    refine: RefineSettings = field(default_factory=RefineSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    seed: int = 0
    device: str = "auto"
    out: str | None = None
    overwrite: bool = False

    def check(self) -> None:
        for group in (self.data, self.sensor, self.train, self.simulation):
            group.check()
        _within("method.renders", self.method.renders, 0, 256)
        _within("seed", self.seed, 0, 2**32)
