"""Fitting a recording, and rendering from what was fitted."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from splat_thermal.api.given import lens_from, matrices_from, sensor_entries
from splat_thermal.api.recording import File, Recording
from splat_thermal.errors import InputError, reading
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import METRICS, RunFolder, load_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.jobs.restoring import restore
from splat_thermal.raster.backends import choose_device
from splat_thermal.restoring.pictures import Restorer
from splat_thermal.restoring.shots import CameraPath, Shot
from splat_thermal.settings.presets import preset
from splat_thermal.settings.restore import RestoreSettings
from splat_thermal.settings.run import RunSettings, SensorSettings
from splat_thermal.settings.schema import assigned
from splat_thermal.storage import digest

SAME_MOMENT = 1e-6  # Seconds. A float holds an epoch time no better than this.


class Run:
    """A fitted scene. Times are seconds on the frames' clock, and poses are 4x4, from the camera to the user's world.

    Pictures are `[H, W]` float32, in `unit`. They are seen through `lens` unless another is given.
    """

    def __init__(self, folder: Path, model: Model) -> None:
        self.folder, self._model, self._path = folder, model, CameraPath(model)
        self.stamps_ns: np.ndarray = self._path.stamps_ns
        self.times: np.ndarray = self.stamps_ns / 1e9
        self.lens: Lens = model.lens
        self.unit: str = model.footage.values.unit

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def poses(self) -> Poses:
        """The camera at each frame."""
        return self._model.poses()

    @property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        with reading(self.folder / METRICS, "the metrics"):
            return json.loads((self.folder / METRICS).read_text())

    def pose_at(self, time: float) -> np.ndarray:
        return self._path.world_from_camera(self._shot(None, time))

    def restore(self, frame: int, *, lens: Lens | None = None, movers: bool = True) -> np.ndarray:
        """The sharp, global-shutter view at a frame's timestamp."""
        return self.render(time=self.times[frame], lens=lens, movers=movers)

    def render(
        self, pose: ArrayLike | None = None, *, time: float | None = None, lens: Lens | None = None, movers: bool = True
    ) -> np.ndarray:
        """From a `pose`, or from where the camera was at a `time`. A time also gives the nearest frame's level.

        `movers` are known only as the camera saw them, so a view from a `pose` has none.
        """
        restorer = Restorer(self._model, lens_from(lens or self.lens), time is None, movers and pose is None)
        counts = restorer.counts(self._shot(pose, time))
        return self._model.footage.values.shown(counts).astype(np.float32)

    def depth(
        self, pose: ArrayLike | None = None, *, time: float | None = None, lens: Lens | None = None
    ) -> np.ndarray:
        """Along the camera's axis, in the poses' unit, and NaN where there is nothing."""
        return Restorer(self._model, lens_from(lens or self.lens)).depth(self._shot(pose, time))

    def write(self, out: File, **settings: Any) -> None:
        """Write the restored frames as the `restore` command does, with its settings."""
        chosen = assigned(RestoreSettings(), {"run": self.folder, "out": out, **settings})
        chosen.check()
        restore(chosen, self._model)

    def _shot(self, pose: ArrayLike | None, time: float | None) -> Shot:
        if pose is None and time is None:
            raise InputError("Give a pose or a time.")
        shot = self._path.at(int(self.stamps_ns[0]) if time is None else self._stamp(time))
        if pose is None:
            return shot
        local = torch.from_numpy(matrices_from(pose, 2)[:3])
        local[:, 3] -= self._path.trajectory.origin
        return Shot(shot.stamp_ns, shot.frame, shot.since, local)

    def _stamp(self, time: float) -> int:
        nearest = np.abs(self.times - time).argmin()
        since = float(time - self.times[nearest])
        if abs(since) < SAME_MOMENT:
            return int(self.stamps_ns[nearest])
        if self.times[0] < time < self.times[-1]:
            stamp_ns = int(self.stamps_ns[nearest]) + round(since * 1e9)
            if self._path.covers(np.array([stamp_ns]))[0]:
                return stamp_ns
            raise InputError(f"The camera's path has a gap at {time:.3f} s. The nearest frame is {since:+.3f} s away.")
        raise InputError(f"{time} s is outside this run, whose frames run from {self._path.span}.")


def load_run(folder: File, device: str = "auto") -> Run:
    """What `fit` or the `train` command wrote."""
    path = Path(folder).expanduser().absolute()
    return Run(path, load_model(path, choose_device(device)))


def fit(
    capture: Recording,
    out: File | None = None,
    *,
    sensor: str | SensorSettings | None = None,
    method: str = "thermal",
    steps: int | None = None,
    seconds: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    settings: Mapping[str, Any] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Run:
    """Fit a scene and write its run folder, or go on with the same fit there, as the `train` command does.

    `settings` takes any other of its settings, such as `{"refine.poses": False}`. `progress` is called after each
    step, with the share that is done.
    """
    from splat_thermal.jobs.training import train  # Only now, since rendering needs far less.

    sensor = sensor or ("adk" if capture.settings().scene else SensorSettings())
    own = {"train.steps": steps, "train.seconds": seconds, "device": device, "overwrite": overwrite, "out": out}
    values = sensor_entries(sensor) | preset("method", method) | own | dict(settings or {})
    if misplaced := [name for name in values if name.startswith("data.")]:
        raise InputError(f"{misplaced[0]} is for open_capture, as {misplaced[0].removeprefix('data.')}=.")
    chosen = assigned(RunSettings(data=capture.settings()), values)
    chosen.check()
    if capture.contents:
        recipe = {name: value for name, value in values.items() if name not in ("device", "overwrite")}
        chosen.out = chosen.out or f"runs/arrays-{method}-{digest(capture.contents, recipe)[:6]}"
        chosen.data = capture.settings(Path(chosen.out))
        with (folder := RunFolder(chosen)).claimed():  # Which refuses a folder that holds something else.
            capture.keep(folder.path)
    return load_run(train(chosen, progress and (lambda state: progress(state.progress))), device)
