"""A run's folder: its checkpoint, and the rules by which it is resumed or replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError, reading
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.model import Model
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import flatten, marked
from splat_thermal.storage import digest, replacing, write_text

FORMAT = 1
CHECKPOINT, CONFIG = "checkpoint.pt", "config.yaml"
RESULTS = PLY, TRAJECTORY, REPORT, METRICS = "model.ply", "trajectory.tum", "report.html", "metrics.json"


def read_checkpoint(folder: Path) -> dict[str, Any]:
    path = folder / CHECKPOINT
    if folder.exists() and not path.exists():
        raise InputError(f"{folder} is not a run folder: it has no {CHECKPOINT}.")
    with reading(path if folder.is_dir() else folder, "the run"):
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except Exception as error:  # What torch says of it is long, and advises loading the file unsafely.
            raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
        if state["format"] > FORMAT:
            raise InputError(f"{path} has format {state['format']}, from a later release. Upgrade splat_thermal.")
    return state


def load_model(folder: Path, device: torch.device) -> Model:
    state = read_checkpoint(folder)
    if state["progress"] < 1:
        print(f"The fit in {folder} is {state['progress']:.0%} done. Its train command goes on with it.")
    return Model.from_state(state["model"], device)


def stored_settings(folder: Path) -> RunSettings:
    """Those that a run was fitted with. Its paths are absolute, so that they hold from any directory."""
    settings = RunSettings(out=str(folder))
    for name, value in read_checkpoint(folder)["recipe"].items():
        *groups, last = name.split(".")
        setattr(reduce(getattr, groups, settings), last, value)
    return settings


def _recipe(settings: RunSettings) -> dict[str, Any]:
    """The settings that decide a fit's result."""
    flat = flatten(asdict(settings))
    flat |= {
        name: str(Path(flat[name]).resolve())
        for name in marked(RunSettings, "path")
        if flat.get(name) not in (None, "estimate")
    }
    return {name: value for name, value in flat.items() if name not in ("out", "overwrite", "device")}


def _contents(capture: Capture) -> str:
    """Tells one recording from another, whatever the dates of its files."""
    stream = capture.thermal
    frames = (stream.frames[frame].tobytes() for frame in range(0, len(stream), len(stream) // 16 + 1))
    return digest(stream.stamps_ns.tobytes(), stream.lens, capture.path.world_from_camera.round(6).tobytes(), *frames)


class RunFolder:
    def __init__(self, settings: RunSettings) -> None:
        """Refuses at once a folder that holds something else. With no `out`, each set of settings has its own."""
        self.settings, self.recipe, self.contents = settings, _recipe(settings), ""
        name = settings.data.scene or Path(self.recipe["data.frames"]).stem
        self.path = Path(settings.out or f"runs/{name}-{settings.method.name}-{digest(self.recipe)[:6]}")
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write a run to {self.path}: {nearest} is not a folder that can be written to.")
        self._saved()

    def _saved(self) -> dict[str, Any] | None:
        if self.settings.overwrite:
            return None
        if not (self.path / CHECKPOINT).exists():
            if taken := [name for name in (CONFIG, *RESULTS) if (self.path / name).exists()]:
                raise self._refusal(f"a {taken[0]} that belongs to no run")
            return None
        state = read_checkpoint(self.path)
        theirs = _recipe(RunSettings()) | state["recipe"]
        if changed := [f"{name}={theirs[name]}" for name, value in self.recipe.items() if theirs[name] != value]:
            raise self._refusal(f"a run with other settings ({', '.join(changed)})")
        return state

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self.path} holds {what}. Choose another folder with out=, or add overwrite=true.")

    @contextmanager
    def claimed(self, capture: Capture) -> Iterator[dict[str, Any] | None]:
        """Keeps other processes out, and gives the checkpoint to go on from, if there is one."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}.") from None
        with lock:
            self.contents, saved = _contents(capture), self._saved()
            if saved and saved["contents"] != self.contents:
                raise self._refusal("a run on frames, poses or a calibration that have since changed")
            yield saved

    def save(self, fit: Fit) -> None:
        """What an earlier run left stays whole until this one has a checkpoint to put in its place."""
        state = {"format": FORMAT, "recipe": self.recipe, "contents": self.contents, "progress": fit.progress}
        with replacing(self.path / CHECKPOINT) as partial, partial.open("wb") as file:
            torch.save(state | {"model": fit.model.state(), "fit": fit.state()}, file)
        for name in RESULTS:
            (self.path / name).unlink(missing_ok=True)
        write_text(self.path / CONFIG, yaml.safe_dump(asdict(self.settings), sort_keys=False, allow_unicode=True))
