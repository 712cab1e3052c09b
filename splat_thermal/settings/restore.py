"""The settings of `restore`."""

import re
from dataclasses import dataclass
from pathlib import Path

from splat_thermal.errors import InputError
from splat_thermal.settings.colours import check_colours, colours_setting, end_setting
from splat_thermal.settings.schema import one_of, required, setting, within

KINDS = {".mp4": "video", ".bag": "bag", ".mcap": "bag", ".h5": "HDF5 file", ".hdf5": "HDF5 file"}
NOT_WRITTEN = ".avi .db3 .gif .jpg .m4v .mkv .mov .npy .npz .ply .png .tif .tiff .webm"  # Nor meant as a folder's name.
ONLY_FOR = {
    "format": ["folder"],
    "topic": ["bag"],
    "stabilise": ["video", "folder"],
    **{name: ["video"] for name in ("side_by_side", "slow", "colours", "low", "high", "bar")},
}


@dataclass
class RestoreSettings:
    run: str | None = setting(None, "The folder that train wrote", path=True)
    out: str | None = setting(None, "A folder for images, or a .mp4, .bag, .mcap or .h5 file", path=True)
    lens: str = setting("original", "`original`, or `undistorted` for a pinhole")
    scale: float = setting(1.0, "Times the frames' width and height, such as 2")
    start: float | None = setting(None, "Seconds, on the frames' clock, before which frames are left out")
    end: float | None = setting(None, "Seconds, on the frames' clock, after which frames are left out")
    fps: float | None = setting(None, "Frames a second, such as 120. By default, one at each of the recording's times")
    stabilise: float = setting(0.0, "Take out shake that repeats within this many seconds, such as 1")
    depth: bool = setting(False, "Write depth beside each frame, in the poses' unit")
    levels: str = setting("own", "`own` keeps each frame's level and gain. `steady` gives all the average frame's")
    movers: str = setting("keep", "`keep` what moves through the scene, or `remove` it for the empty scene")
    format: str | None = setting(None, "In a folder: `png` for whole counts, or `tiff` for floats, °C if radiometric")
    topic: str | None = setting(None, "In a bag: the images' topic. By default the recording's, or /thermal/image_raw")
    side_by_side: bool = setting(False, "In a video: show the raw frames on the left")
    slow: float = setting(1.0, "In a video: how many times slower it plays, such as 8")
    colours: str = colours_setting("grey")
    low: float | None = end_setting("low")
    high: float | None = end_setting("high")
    bar: bool = setting(False, "In a video: add a colour bar")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    overwrite: bool = setting(False, "Replace that file, or the frames that were restored to that folder before")

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        required("out", self.out, "FOLDER for the restored frames, or a .mp4, .bag, .mcap or .h5 file")
        if self.suffix in NOT_WRITTEN.split() and not Path(str(self.out)).is_dir():
            raise InputError(
                f"restore writes no {self.suffix} file. Name a folder, or a .mp4, .bag, .mcap or .h5 file."
            )
        one_of("lens", self.lens, "original", "undistorted")
        one_of("levels", self.levels, "own", "steady")
        one_of("movers", self.movers, "keep", "remove")
        one_of("format", self.format, "png", "tiff")
        within("scale", self.scale, 0.1, 8)
        within("fps", self.fps, 0.01, 1000 if self.kind == "video" else 100_000)
        within("stabilise", self.stabilise, 0, 30, " seconds")
        within("slow", self.slow, 0.01, 1000)
        check_colours(self.colours, self.low, self.high)
        if self.topic is not None and not re.fullmatch(r"/?([A-Za-z]\w*/)*[A-Za-z]\w*", self.topic, re.ASCII):
            raise InputError(f"{self.topic!r} is not a ROS topic, such as /thermal/image_raw.")
        if (self.topic or "").rpartition("/")[2] in ("camera_info", "depth", "description"):
            raise InputError(f"{self.topic} is the name of a topic that goes beside the images. Choose another.")
        for name, kinds in ONLY_FOR.items():
            if self.kind not in kinds and getattr(self, name) != getattr(RestoreSettings, name):
                raise InputError(f"{name} is for a {' or a '.join(kinds)}, and would be ignored with out={self.out}.")

    @property
    def suffix(self) -> str:
        return Path(self.out or "").suffix.lower()

    @property
    def kind(self) -> str:
        return KINDS.get(self.suffix, "folder")
