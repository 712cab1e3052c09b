"""A recording, named by the settings of train and evaluate."""

import shlex
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import torch
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from benchmarking.trees import Tree
from splat_thermal.capture.recording import Capture
from splat_thermal.command_line.arguments import for_hydra
from splat_thermal.errors import InputError
from splat_thermal.jobs.opening import located, opened_capture
from splat_thermal.jobs.scoring import Scorer
from splat_thermal.quality.references import References
from splat_thermal.quality.scores import Subject, score
from splat_thermal.settings.evaluate import ScoreSettings
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import assigned
from splat_thermal.storage import shipped

SCORING = tuple(f"{entry.name}=" for entry in fields(ScoreSettings))


class Scene:
    def __init__(self, typed: str) -> None:
        words = shlex.split(typed)
        self.scoring = [word for word in words if word.startswith(SCORING)]
        self.typed = [word for word in words if word not in self.scoring]
        ConfigStore.instance().store("schema", RunSettings)
        with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
            config = compose("train", [for_hydra(word, RunSettings, False) for word in self.typed])
        self.settings = cast(RunSettings, OmegaConf.to_object(config))
        self.settings.check()

    @cached_property
    def words(self) -> list[str]:
        """For train. A built-in scene is simulated now, and both trees then read the same files."""
        root = [f"data.root={located(self.settings).root}"] if self.settings.simulates else []
        return [word for word in self.typed if not word.startswith("simulation.")] + root

    @cached_property
    def capture(self) -> Capture:
        return opened_capture(self.settings)

    @cached_property
    def label(self) -> str:
        data, stream = self.settings.data, self.capture.thermal
        files = [Path(path).name for path in (data.root, data.poses) if path]
        name = ", ".join([self.capture.name, *files]) + " (simulated)" * self.capture.simulated
        return f"{name}, {len(stream):,} frames of {stream.lens.width}x{stream.lens.height}"

    @cached_property
    def references(self) -> References:
        values = {name: yaml.safe_load(value) for name, value in (word.split("=", 1) for word in self.scoring)}
        chosen = assigned(ScoreSettings(against="auto" if "references" in values else "dataset"), values)
        if chosen.against == "held_out":
            raise InputError("The benchmark scores restored frames, and so needs sharp references.")
        return Scorer(self.capture, located(self.settings), chosen, torch.device("cpu")).references

    def score(self, tree: Tree, run: Path, device: str) -> float:
        """The mean PSNR of the frames that `tree` restores from its `run`."""
        frames, lens = self.references.frames.tolist(), asdict(self.references.lens)
        with TemporaryDirectory() as scratch:
            stamps_ns, file = self.capture.thermal.stamps_ns[frames].tolist(), f"{scratch}/frames.npy"
            tree.probe("frames", run=str(run), device=device, stamps_ns=stamps_ns, lens=lens, file=file)
            images = dict(zip(frames, np.load(file).astype(np.float32), strict=True))
        return score(Subject(lambda frame, _: images[frame]), self.references)["psnr"]
