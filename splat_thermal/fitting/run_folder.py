"""A run's folder: its checkpoint, and the rules by which it is resumed or replaced."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from filelock import FileLock, Timeout

from splat_thermal.capture.coverage import coverage, only_covered
from splat_thermal.capture.habits import plainly_mended
from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError, reading, writing
from splat_thermal.fitting import inputs
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.model import Model
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import flatten, marked
from splat_thermal.storage import digest, replacing, scratch_for, write_text

FORMAT = 1
CHECKPOINT, CONFIG, LOCK = "checkpoint.pt", "config.yaml", ".lock"
RESULTS = PLY, TRAJECTORY, TRACKS, REPORT, METRICS = (
    "model.ply",
    "trajectory.tum",
    "tracks.csv",
    "report.html",
    "metrics.json",
)


def read_checkpoint(folder: Path) -> dict[str, Any]:
    path = folder / CHECKPOINT
    if folder.exists() and not path.exists():
        inner = sorted([*folder.glob(f"*/{CHECKPOINT}"), *folder.glob(f"runs/*/{CHECKPOINT}")])
        hint = f" Name one of the runs in it, such as {inner[0].parent}." if inner else ""
        raise InputError(f"{folder} is not a run folder: it has no {CHECKPOINT}.{hint}")
    with reading(path if folder.is_dir() else folder, "the run"):
        try:
            with path.open("rb") as file:
                if zipfile.ZipFile(file).testzip():  # torch does not look at its checksums.
                    raise zipfile.BadZipFile
                file.seek(0)
                state = torch.load(file, map_location="cpu", weights_only=True)
        except PermissionError:
            raise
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
    return {name: value for name, value in flat.items() if name not in ("out", "overwrite", "device", "method.lacks")}


def _differences(recipe: dict[str, Any], state: dict[str, Any]) -> list[str]:
    """A checkpoint's settings that are not the recipe's. Those that it does not know of were at their defaults."""
    theirs = _recipe(RunSettings()) | state["recipe"]
    return [f"{name}={theirs[name]}" for name, value in recipe.items() if theirs[name] != value]


def _own_folder(recipe: dict[str, Any]) -> Path:
    """With no `out`, each set of settings has its own. An earlier release may have given it another name."""
    stem = f"{recipe['data.scene'] or Path(recipe['data.frames']).stem}-{recipe['method.name']}-"
    own = Path("runs", stem + digest(recipe)[:6])
    for path in () if own.exists() else sorted(own.parent.glob(f"*-??????/{CHECKPOINT}")):
        with suppress(Exception):
            if path.parent.name[:-6] == stem and not _differences(recipe, torch.load(path, "meta", weights_only=True)):
                return path.parent
    return own


def fitted_capture(state: dict[str, Any], opened: Capture, place: Callable[[Capture], Capture]) -> Capture | None:
    """The frames that a checkpoint was fitted to, or None if the recording has changed since."""
    if "placing" in state:
        checksum = state["placing"].get("checksum", opened.checksum)
        same = state["contents"] == inputs.contents(opened) and checksum == opened.checksum
        return inputs.placed_again(opened, state["placing"]) if same else None
    if opened.poses is not None and opened.calibrated:  # Without a placing, the digest is of the fitted frames.
        placed = only_covered(opened, covered := coverage(opened, Trajectory.through(opened.poses)))
        frames = plainly_mended(opened.thermal.frames).only(covered)
        return placed if state["contents"] == inputs.contents(placed, frames) else None
    placed = place(opened)  # The digest is then of the estimates too, which differ between releases.
    return placed if np.array_equal(placed.thermal.stamps_ns, state["model"]["footage"]["stamps_ns"]) else None


class RunFolder:
    def __init__(self, settings: RunSettings) -> None:
        self.settings, self.recipe = settings, _recipe(settings)
        self.path = Path(settings.out) if settings.out else _own_folder(self.recipe)
        self._saved: dict[str, Any] | None = None
        self._inputs: dict[str, Any] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other processes out, and refuses a folder that holds something else. No empty folder is left."""
        folders = [self.path.absolute(), *self.path.absolute().parents]
        missing = [folder for folder in folders if not folder.exists()]
        if not ((nearest := folders[len(missing)]).is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write a run to {self.path}: {nearest} is not a folder that can be written to.")
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.path / LOCK).acquire(blocking=False)
            except Timeout:
                raise InputError(f"Another run is writing to {self.path}. Wait for it, or choose another.") from None
        with lock:
            try:
                for name in (CHECKPOINT, CONFIG, *RESULTS):  # What a killed run was writing.
                    scratch_for(self.path / name).unlink(missing_ok=True)
                self._saved = self._checkpoint()
                yield
            finally:
                with suppress(OSError):
                    if not (self.path / CHECKPOINT).exists():
                        (self.path / LOCK).unlink()
                        for folder in missing:
                            folder.rmdir()

    def _checkpoint(self) -> dict[str, Any] | None:
        """`overwrite` spares an unfinished run of these very settings, so that the same command always goes on."""
        if self.settings.overwrite:
            with suppress(InputError):
                if not (self.path / METRICS).exists():
                    state = read_checkpoint(self.path)
                    return None if _differences(self.recipe, state) else state
            return None
        if not (self.path / CHECKPOINT).exists():
            if taken := [name for name in (CONFIG, *RESULTS) if (self.path / name).exists()]:
                raise self._refusal(f"a {taken[0]} that belongs to no run")
            return None
        if changed := _differences(self.recipe, state := read_checkpoint(self.path)):
            raise self._refusal(f"a run with other settings ({', '.join(changed)})")
        return state

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self.path} holds {what}. Choose another folder with out=, or add overwrite=true.")

    def begin(self, opened: Capture, place: Callable[[Capture], Capture]) -> tuple[Capture, dict[str, Any] | None]:
        """The placed capture, and the checkpoint to go on from if there is one."""
        saved, self._saved = self._saved, None
        capture = fitted_capture(saved, opened, place) if saved else None
        if capture is None:
            if saved and not self.settings.overwrite:
                raise self._refusal("a run on frames, poses, a mask or a calibration that have since changed")
            capture, saved = place(opened), None
        self._inputs = {"contents": inputs.contents(opened), "placing": inputs.placing(opened, capture)}
        return capture, saved

    def save(self, fit: Fit) -> None:
        """What an earlier run left stays whole until this one has a checkpoint to put in its place."""
        state = {"format": FORMAT, "recipe": self.recipe, "progress": fit.progress} | self._inputs
        with replacing(self.path / CHECKPOINT, durable=True) as partial, partial.open("wb") as file:
            torch.save(state | {"model": fit.model.state(), "fit": fit.state()}, file)
            file.flush()
            for stale in (*(self.path / name for name in RESULTS[::-1]), *self.path.glob("evaluation*.json")):
                stale.unlink(missing_ok=True)  # Now, so that none is ever found beside another checkpoint.
        self.write_config()

    def write_config(self) -> None:
        write_text(self.path / CONFIG, yaml.safe_dump(asdict(self.settings), sort_keys=False, allow_unicode=True))
