"""Every setting, in small typed groups. Times are in seconds. This module imports nothing heavy."""

import math
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from splat_thermal.errors import InputError
from splat_thermal.simulation.settings import SimulationSettings

# The settings that name a file or a folder.
_DATA_PATHS = ("root", "frames", "timestamps", "calibration", "poses", "colmap", "imu", "hot", "cold")
PATHS = ("out", "run", *(f"data.{name}" for name in _DATA_PATHS))


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _required(name: str, value: str | None, example: str) -> None:
    if not value:
        raise InputError(f"Give {name}={example}.")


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
    poses: str | None = None  # A file, or `estimate` to ignore the poses that a sequence comes with.
    colmap: str | None = None
    imu: str | None = None
    hot: str | None = None  # Frames of a hot plate and of a cold one.
    cold: str | None = None
    distance: float | None = None  # Metres to what the first frame shows at its centre. It scales estimated poses.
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
        _within("data.distance", self.distance, 0.001, 1e6, " metres")
        if self.colmap and not Path(self.colmap).is_dir():
            raise InputError(f"data.colmap={self.colmap} is not a folder.")
        if bool(self.hot) != bool(self.cold):
            raise InputError("Give both data.hot and data.cold, or neither.")
        if self.distance and self.pose_file:
            raise InputError("data.distance scales estimated poses, and would be ignored with data.poses=FILE.")
        if self.scene:
            if loose := [name for name in ("frames", "timestamps", "fps") if getattr(self, name) is not None]:
                raise InputError(f"data.{loose[0]} is for loose files, and would be ignored with +scene={self.scene}.")
            return
        if self.root:
            raise InputError("data.root needs a scene, such as +scene=indoor_fast.")
        if not self.frames:
            raise InputError("Name a recording: +scene=indoor_fast for a built-in one, or data.frames=VIDEO_OR_FOLDER.")
        if self.timestamps and self.fps:
            raise InputError("data.frames needs either data.timestamps=FILE or data.fps=RATE, and not both.")
        if self.pose_file and not (self.timestamps or self.fps):
            raise InputError("data.poses needs the frames' times: data.timestamps=FILE or data.fps=RATE.")
        if self.imu and not (self.calibration and self.timestamps):
            raise InputError("data.imu needs data.timestamps=FILE, and data.calibration=CAMCHAIN.yaml with T_cam_imu.")
        if self.camera and not self.calibration:
            raise InputError("data.camera names an entry of data.calibration, and would be ignored without it.")

    @property
    def pose_file(self) -> str | None:
        return None if self.poses == "estimate" else self.poses


@dataclass
class SensorSettings:
    tau: float | None = None  # None, which is typed `estimate`, has the fit find it.
    readout: float | None = None
    delay: float = 0.0
    exposure: float = 0.0
    offset: bool = True
    gain: bool = True

    def check(self) -> None:
        for name in ("tau", "readout", "exposure"):
            _within(f"sensor.{name}", getattr(self, name), 0, 0.25, " seconds")
        _within("sensor.delay", self.delay, -0.25, 0.25, " seconds")


@dataclass(frozen=True)
class Timing:
    """A sensor's timing, with nothing left unknown."""

    tau: float = 0.0
    readout: float = 0.0
    delay: float = 0.0

    @property
    def middle(self) -> float:
        """From a frame's timestamp to the mean moment that it shows."""
        return self.delay - self.tau + self.readout / 2


@dataclass
class RefineSettings:
    """Which given values the fit may correct."""

    poses: bool = True
    time_offset: bool = True
    mounting: bool = True
    readout: bool = True
    lens: bool | None = None  # By default, only one that was estimated.
    levels: bool = True
    gains: bool | None = None  # By default, only for 8-bit frames.


@dataclass
class MethodSettings:
    name: str = "thermal"
    renders: int = 0  # Full renders for each frame, blended by row. With 0, key views are sampled.
    velocities: bool = False  # Whether each frame's velocity is fitted.
    delays: bool = False  # Whether the time offset is taken for a delay of the rows, so that the clocks stay as given.
    lacks: list[str] = field(default_factory=list)  # The settings that it has no use for, which must stay off.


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
        _within("method.renders", self.method.renders or None, 2, 256)
        _within("seed", self.seed, 0, 2**32)
        for name in self.method.lacks:
            if attrgetter(name)(self) != 0:
                raise InputError(f"method={self.method.name} has no use for {name}, and would ignore it. Leave it out.")
        if self.refine.gains and not self.refine.levels:
            raise InputError("refine.gains needs refine.levels.")
        if not self.simulates and self.simulation != SimulationSettings():
            raise InputError("The simulation settings are for a built-in scene, and would be ignored with a recording.")

    @property
    def simulates(self) -> bool:
        return self.data.scene is not None and self.data.root is None


@dataclass
class RestoreSettings:
    run: str | None = None
    out: str | None = None
    lens: str = "original"
    device: str = "auto"
    overwrite: bool = False

    def check(self) -> None:
        _required("run", self.run, "FOLDER, the folder that train wrote")
        _required("out", self.out, "FOLDER for the restored frames")
        if self.lens not in ("original", "undistorted"):
            raise InputError(f"lens must be original or undistorted, not {self.lens!r}.")


@dataclass
class ExportSettings:
    run: str | None = None
    out: str | None = None
    overwrite: bool = False

    def check(self) -> None:
        _required("run", self.run, "FOLDER, the folder that train wrote")
        if not (self.out or "").lower().endswith(".ply"):
            raise InputError("Give out=FILE.ply.")


@dataclass
class SceneSettings:
    scene: str | None = None


@dataclass
class SimulateSettings:
    data: SceneSettings = field(default_factory=SceneSettings)
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    out: str | None = None
    overwrite: bool = False

    def check(self) -> None:
        _required("+scene", self.data.scene, "indoor_fast or another of the built-in scenes")
        _required("out", self.out, "FOLDER for the dataset")
        self.simulation.check()
