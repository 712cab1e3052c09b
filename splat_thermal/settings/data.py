"""Which recording to read, and how."""

from dataclasses import dataclass, field
from pathlib import Path

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import setting, within


@dataclass
class DatasetNames:
    """The stems of the dataset's files."""

    mono_left: str = setting("mono_left", "The stem of the dataset's left monochrome file")
    mono_right: str = setting("mono_right", "The same for the right one")
    poses: str = setting("pseudo_ground_truth_poses", "The same for its poses")


@dataclass
class DataSettings:
    scene: str | None = setting(None, "One of the six sequences", hidden=True)
    root: str | None = setting(None, "The folder of the TRNeRF dataset. With none, the scene is simulated", path=True)
    frames: str | None = setting(None, "A video or a folder of images, such as raw.mp4", path=True)
    timestamps: str | None = setting(
        None, "A text file with one time for each frame, in seconds or nanoseconds", path=True
    )
    fps: float | None = setting(None, "Frames a second, such as 60, in place of timestamps")
    calibration: str | None = setting(None, "A Kalibr camchain. With none, the lens is estimated", path=True)
    poses: str | None = setting(
        None, "A pose file, or `estimate` to ignore the poses that a sequence comes with", path=True
    )
    poses_of: str | None = setting(None, "Whose poses they are, if not the thermal camera's: another camera, or imu")
    poses_as: str | None = setting(
        None, "How the poses differ from their format's convention, as `check` names it, such as inverse+opengl"
    )
    poses_ahead: float = setting(
        0.0, "Seconds by which the poses' clock is ahead of the frames', if it is by more than a few frames"
    )
    board: str | None = setting(None, "A Kalibr Aprilgrid file, for the detection score", path=True)
    colmap: str | None = setting(None, "A COLMAP model's folder, whose points seed the fit", path=True)
    imu: str | None = setting(None, "A table of time, wx, wy, wz, ax, ay and az, in rad/s and m/s^2", path=True)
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
        if self.imu and not (self.calibration and self.timestamps):
            raise InputError("data.imu needs data.timestamps=FILE, and data.calibration=CAMCHAIN.yaml with T_cam_imu.")
        if self.camera and not self.calibration:
            raise InputError("data.camera names an entry of data.calibration, and would be ignored without it.")

    @property
    def pose_file(self) -> str | None:
        return None if self.poses == "estimate" else self.poses
