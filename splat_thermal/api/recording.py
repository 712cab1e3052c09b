"""Opening a recording, from files or from arrays."""

import shutil
from dataclasses import replace
from decimal import Decimal
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from splat_thermal.api.given import lens_from, matrices_from, poses_from, stamps_from
from splat_thermal.capture import loading
from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.errors import InputError, writing
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.jobs.opening import located
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.presets import check_option
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import assigned
from splat_thermal.storage import digest

File = str | PathLike[str]
FILES = {"frames": "frames.npy", "timestamps": "timestamps.txt", "calibration": "camchain.yaml", "poses": "poses.tum"}


class Recording:
    """Frames that are ready to be fitted. `open_capture` makes one."""

    def __init__(self, data: DataSettings, scratch: TemporaryDirectory[str], contents: str) -> None:
        self._data, self._scratch, self.contents = data, scratch, contents
        capture = loading.open_capture(located(RunSettings(data=data)))
        self._stream, self._values = capture.thermal, capture.values
        self.stamps_ns: np.ndarray = capture.thermal.stamps_ns
        self.times: np.ndarray = self.stamps_ns / 1e9
        self.lens: Lens | None = capture.thermal.lens if capture.calibrated else None
        self.poses: Poses | None = capture.poses
        self.unit: str = capture.values.unit
        self.notes: tuple[str, ...] = capture.notes

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def __getitem__(self, frame: int) -> np.ndarray:
        """A raw frame, `[H, W]` float32 in `unit`."""
        return self._values.shown(self._stream.frames[frame]).astype(np.float32)

    def settings(self, run: Path | None = None) -> DataSettings:
        """What came as arrays is named where it will lie in the `run` folder, so that a run can always find it."""
        own = [name for name, file in FILES.items() if Path(self._scratch.name, file).exists()] if run else []
        paths: dict[str, Any] = {name: str(self._kept(run) / FILES[name]) for name in own if run}
        return replace(self._data, names=replace(self._data.names), **paths)

    def keep(self, run: Path) -> None:
        if self.contents and not (kept := self._kept(run)).exists():
            with writing(kept):
                shutil.copytree(self._scratch.name, partial := run / f".partial.{kept.name}", dirs_exist_ok=True)
                partial.rename(kept)

    def _kept(self, run: Path) -> Path:
        return run / f"recording-{self.contents}"


def open_capture(
    frames: File | ArrayLike | None = None,
    *,
    timestamps: File | ArrayLike | None = None,
    fps: float | None = None,
    calibration: File | Lens | None = None,
    poses: File | Poses | ArrayLike | None = None,
    **data: Any,
) -> Recording:
    """Read and check a recording. The arguments are `train`'s `data` settings, and four may also be in memory.

    `frames` is `[N, H, W]`. `timestamps` are floats in seconds or integers in nanoseconds. `poses` are `[N, 4, 4]`,
    camera to world, one for each frame, or else `Poses` with times of their own.
    """
    given: dict[str, Any] = {"frames": frames, "timestamps": timestamps, "calibration": calibration, "poses": poses}
    held = {name: value for name, value in given.items() if not isinstance(value, str | PathLike | None)}
    scratch = TemporaryDirectory(prefix="splat_thermal.")
    files = {name: Path(scratch.name, FILES[name]) for name in held}
    settings = assigned(RunSettings(), {f"data.{k}": v for k, v in (given | files | {"fps": fps} | data).items()}).data
    if settings.scene:
        check_option("scene", settings.scene)
    settings.check()
    texts, parts = _texts(held, fps), list[object]()
    for name, text in texts.items():
        files[name].write_text(text)
    if "frames" in held:
        stack = np.ascontiguousarray(held["frames"])
        if stack.ndim != 3 or stack.dtype.kind not in "iuf":
            raise InputError(f"Frames in memory must be numbers [N, H, W], not {stack.dtype} {list(stack.shape)}.")
        with writing(files["frames"]):
            np.save(files["frames"], stack)
        parts = [stack.shape, stack.dtype, *(digest(frame.tobytes()) for frame in stack)]
    return Recording(settings, scratch, digest(texts, *parts)[:8] if held else "")


def _texts(held: dict[str, Any], fps: float | None) -> dict[str, str]:
    """The timestamps, the lens and the poses that are `held` in memory, as their files would have them."""
    texts, stamps_ns = {}, stamps_from(held["timestamps"]) if "timestamps" in held else None
    if stamps_ns is not None:
        texts["timestamps"] = "".join(f"{Decimal(stamp).scaleb(-9):.9f}\n" for stamp in stamps_ns.tolist())
    if "calibration" in held:
        texts["calibration"] = format_camchain(lens_from(held["calibration"]))
    if (poses := held.get("poses")) is not None:
        if not isinstance(poses, Poses):
            poses = matrices_from(poses, 3)
            if stamps_ns is None and not fps:
                raise InputError(
                    "An array of poses needs timestamps as an array, or fps. Else give Poses(times, poses)."
                )
            poses = Poses(np.arange(len(poses)) / float(fps or 1) if stamps_ns is None else stamps_ns, poses)
        texts["poses"] = format_tum(poses_from(poses))
    return texts
