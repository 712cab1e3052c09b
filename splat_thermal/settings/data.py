"""Which recording to read, and how."""

from dataclasses import dataclass, field
from pathlib import Path

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import setting, within

SIDES = "mono_left", "mono_right"
UNITS = "celsius", "kelvin", "fahrenheit", "counts"
_LOOSE = "frames", "timestamps", "fps", *SIDES, "slow"


@dataclass
class PlanckSettings:
    """A camera's curve: counts = r / (exp(b / kelvin) - f) + o."""

    r: float | None = setting(None, "R of the camera's Planck constants, for counts that are linear in radiance")
    b: float | None = setting(None, "Their B, such as 1428")
    f: float = setting(1.0, "Their F")
    o: float = setting(0.0, "Their O, as in counts = R / (exp(B / kelvin) - F) + O")


@dataclass
class DatasetNames:
    """The stems of the dataset's files, which are also its cameras' names."""

    mono_left: str = setting(
        "mono_left",
        "The stereo pair's left camera in the calibration, such as cam0, and the stem of the dataset's file",
    )
    mono_right: str = setting("mono_right", "The same for the right one")
    poses: str = setting("pseudo_ground_truth_poses", "The same for its poses")


@dataclass
class DataSettings:
    scene: str | None = setting(None, "One of the six sequences", hidden=True)
    root: str | None = setting(None, "The folder of the TRNeRF dataset. With none, the scene is simulated", path=True)
    frames: str | None = setting(
        None,
        "A video, a folder or list of images, a TIFF, NumPy or HDF5 file, or a bag, as in run.bag:/ir/image_raw",
        path=True,
    )
    timestamps: str | None = setting(
        None, "A text file with one time for each frame, in seconds or nanoseconds", path=True
    )
    fps: float | None = setting(None, "Frames a second, such as 60, in place of timestamps")
    calibration: str | None = setting(
        None, "A Kalibr, ROS camera_info, OpenCV or COLMAP calibration. With none, the bag's or an estimate", path=True
    )
    poses: str | None = setting(
        None,
        "A TUM, EuRoC, COLMAP or transforms.json file, a topic, or `estimate` to ignore a recording's own",
        path=True,
    )
    poses_of: str | None = setting(None, "Whose poses they are: thermal, imu, or a camera of the calibration")
    poses_as: str | None = setting(
        None, "How the poses differ from their format's convention, as `check` names it, such as world_to_camera+opengl"
    )
    poses_ahead: float = setting(
        0.0, "Seconds by which the poses' clock is ahead of the frames', if it is by more than a few frames"
    )
    check_poses: bool = setting(True, "Refuse poses that do not follow the image's motion")
    board: str | None = setting(None, "A Kalibr Aprilgrid file, for the detection score", path=True)
    colmap: str | None = setting(
        None,
        "A COLMAP model's folder, whose points seed the fit. One of the frames gives poses and lens too",
        path=True,
    )
    imu: str | None = setting(
        None, "A topic, or a table of time, wx, wy, wz, ax, ay and az, in rad/s and m/s^2", path=True
    )
    mask: str | None = setting(None, "An image that is black on the rig's own parts and on overlays", path=True)
    mono_left: str | None = setting(None, "The frames of a stereo pair's left camera, or their topic", path=True)
    mono_right: str | None = setting(None, "The same for its right camera", path=True)
    mono_left_timestamps: str | None = setting(None, "The left camera's times, if its frames have none", path=True)
    mono_right_timestamps: str | None = setting(None, "The same for the right camera", path=True)
    slow: str | None = setting(None, "The thermal frames of a slow pass, which give the seeds their values", path=True)
    slow_timestamps: str | None = setting(None, "The slow pass's times, if its frames have none", path=True)
    slow_poses: str | None = setting(None, "The slow pass's poses, in the same world frame, or `estimate`", path=True)
    unit: str | None = setting(None, f"What the frames' numbers are, if the files do not say: {', '.join(UNITS)}")
    per_count: float | None = setting(None, "The degrees of data.unit in one count, such as 0.01")
    at_zero: float = setting(0.0, "The degrees of data.unit that a count of zero stands for, such as -100")
    planck: PlanckSettings = field(default_factory=PlanckSettings)
    hot: str | None = setting(None, "Frames of a hot plate, for a two-point correction", path=True)
    cold: str | None = setting(None, "Frames of a cold plate", path=True)
    distance: float | None = setting(
        None, "Metres to what the first frame shows at its centre. It scales estimated poses"
    )
    camera: str | None = setting(None, "Which camera of the calibration is the thermal one, such as cam1")
    start: float | None = setting(None, "Seconds, on the frames' clock, before which frames are left out")
    end: float | None = setting(None, "Seconds, on the frames' clock, after which frames are left out")
    holdout: int | None = setting(None, "Keep every nth frame out of the fit and score it, such as 8")
    scale: float = setting(1.0, "Fit and restore smaller frames, such as 0.5")
    names: DatasetNames = field(default_factory=DatasetNames)

    def check(self) -> None:
        within("data.fps", self.fps, 0.001, 1000)
        within("data.holdout", self.holdout, 2)
        within("data.scale", self.scale, 0.01, 1)
        within("data.distance", self.distance, 0.001, 1e6, " metres")
        within("data.poses_ahead", self.poses_ahead, -4e9, 4e9)
        if self.colmap and not Path(self.colmap).is_dir():
            raise InputError(f"data.colmap={self.colmap} is not a folder.")
        if bool(self.hot) != bool(self.cold):
            raise InputError("Give both data.hot and data.cold, or neither.")
        if self.distance and self.pose_file:
            raise InputError("data.distance scales estimated poses, and would be ignored with data.poses=FILE.")
        self._check_scale()
        for name in (*SIDES, "slow"):
            for part in ("timestamps", "poses"):
                if getattr(self, f"{name}_{part}", None) and not getattr(self, name):
                    raise InputError(f"data.{name}_{part} would be ignored without data.{name}.")
        if self.mono_right and not self.mono_left:
            raise InputError("data.mono_right needs data.mono_left. A lone camera is given as the left one.")
        if self.scene:
            if loose := [name for name in _LOOSE if getattr(self, name) is not None]:
                raise InputError(f"data.{loose[0]} is for loose files, and would be ignored with +scene={self.scene}.")
            return
        if self.root:
            raise InputError("data.root needs a scene, such as +scene=indoor_fast.")
        if not self.frames:
            raise InputError("Name a recording: +scene=indoor_fast for a built-in one, or data.frames=VIDEO_OR_FOLDER.")
        if self.timestamps and self.fps:
            raise InputError("data.frames needs either data.timestamps=FILE or data.fps=RATE, and not both.")

    def _check_scale(self) -> None:
        planck = self.planck
        if self.unit not in (None, *UNITS):
            raise InputError(f"There is no data.unit {self.unit!r}. Choose from: {', '.join(UNITS)}.")
        within("data.per_count", self.per_count, 1e-6, 1e4)
        within("data.at_zero", self.at_zero, -1e6, 1e6)
        if (self.per_count or self.at_zero) and self.unit in (None, "counts"):
            raise InputError(
                "data.per_count and data.at_zero need the unit that they are in, such as data.unit=kelvin."
            )
        if planck != PlanckSettings() and (planck.r is None or planck.b is None or self.unit):
            raise InputError("Planck constants need both data.planck.r and data.planck.b, and no data.unit.")
        for name, (low, high) in {"r": (1, 1e12), "b": (500, 10_000), "f": (0, 3), "o": (-1e6, 1e6)}.items():
            within(f"data.planck.{name}", getattr(planck, name), low, high)

    @property
    def pose_file(self) -> str | None:
        return None if self.poses == "estimate" else self.poses
