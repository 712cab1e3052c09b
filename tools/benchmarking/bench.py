"""What the parts share: the trees, the scenes, and fits that are made once and remembered."""

import json
import os
import platform
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarking.scenes import Scene
from benchmarking.search import Trial
from benchmarking.trees import Tree, archived
from splat_thermal.command_line.launching import THREADS
from splat_thermal.settings.presets import check_option
from splat_thermal.storage import digest, fingerprint, shipped, write_text

FIRST_GUESS, WARMING = 1000, 100  # Steps.


class Bench:
    def __init__(self, options: Namespace) -> None:
        self.options, self.out = options, options.out.absolute()
        self.scenes, self.slow = list(map(Scene, options.scenes)), list(map(Scene, options.slow))
        self.small, self.large, self.long = map(Scene, (options.small, options.large, options.long))
        for rival in options.rivals:
            check_option("method", rival)
        pairs = (guess.split("=") for guess in options.guess)
        self.guesses = {name: list(map(int, steps.split(","))) for name, steps in pairs}
        self.device = ("cuda" if torch.cuda.is_available() else "cpu") if options.device == "auto" else options.device
        self.out.mkdir(parents=True, exist_ok=True)
        os.environ.pop("OMP_WAIT_POLICY", None)
        shared = dict.fromkeys(THREADS, str(options.threads)) | {"SPLAT_THERMAL_CACHE": str(self.out / "cache")}
        self.today = Tree(shipped("conf").parent, shared)
        self.baseline = Tree(archived(options.baseline, self.out / f"commit-{options.baseline}"), shared)
        self._journal = self.out / "measured.json"
        self._known: dict[str, Any] = json.loads(self._journal.read_text()) if self._journal.exists() else {}

    @property
    def conditions(self) -> str:
        where = f"{platform.machine()} CPU" if self.device == "cpu" else torch.cuda.get_device_name(self.device)
        return f"{where}, {self.options.threads} threads, torch {torch.__version__}, baseline {self.options.baseline}."

    def goal(self, cpu: str, gpu: str) -> str:
        return cpu if self.device == "cpu" else gpu

    def guess(self, name: str, scene: Scene, otherwise: int = FIRST_GUESS) -> int:
        """The last number serves for all further scenes, and for the slow ones."""
        steps = self.guesses.get(name, [otherwise])
        return steps[min(self.scenes.index(scene), len(steps) - 1) if scene in self.scenes else -1]

    def once(self, tree: Tree, what: list[Any], measure: Callable[[Path], Any]) -> Any:
        """What `measure` gives, in an empty folder of its own. It is measured again only for other code or settings."""
        key = digest(tree.identity, tree.environment, self.device, what)
        if key not in self._known:
            folder = self.out / "runs" / key
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            self._known[key] = {"tree": tree.root.name, "what": what, "result": measure(folder)}
            write_text(self._journal, json.dumps(self._known, indent=1))
            print(f"  {tree.root.name} {what}: {self._known[key]['result']}"[:600], file=sys.stderr, flush=True)
        return self._known[key]["result"]

    def probe(self, tree: Tree, name: str, **keywords: object) -> Any:
        return self.once(tree, [name, keywords], lambda _: tree.probe(name, device=self.device, **keywords))

    def train(self, tree: Tree, scene: Scene, folder: Path, *settings: str) -> dict[str, Any]:
        """The command, with an empty data cache."""
        run, cold = folder / "run", tree.using(SPLAT_THERMAL_CACHE=folder / "cache")
        seconds = cold.command("train", *scene.words, *settings, f"device={self.device}", f"out={run}")
        metrics = json.loads((run / "metrics.json").read_text())
        return {"run": str(run), "seconds": seconds, "fitting": metrics["seconds"], "steps": metrics["steps"]}

    def warm(self, tree: Tree, method: str) -> None:
        """Has a method's kernels compiled, by a short fit. Numba knows a source by its date."""
        settings = f"method={method}", f"train.steps={WARMING}"
        what = ["warm", method, digest(*map(fingerprint, tree.files))]
        self.once(tree, what, lambda folder: self.train(tree, self.small, folder, *settings))

    def fit(self, tree: Tree, scene: Scene, method: str, steps: int | None) -> dict[str, Any]:
        """With no `steps`, it has its default length."""
        self.warm(tree, method)
        settings = [f"method={method}"] + [f"train.steps={steps}"] * bool(steps)
        return self.once(tree, [*scene.words, *settings], lambda folder: self.train(tree, scene, folder, *settings))

    def trial(self, tree: Tree, scene: Scene, method: str, steps: int | None) -> Trial:
        assert len(scene.references)  # A scene that cannot be scored is refused before it is fitted.
        fit = self.fit(tree, scene, method, steps)
        what = ["score", fit["run"], *scene.scoring]
        score = self.once(tree, what, lambda _: scene.score(tree, Path(fit["run"]), self.device))
        return Trial(fit["steps"], score, fit["seconds"], fit["fitting"])

    def first_run(self, tree: Tree, scene: Scene) -> str:
        """The folder of thermal's first trial, which serves whatever needs a fitted scene."""
        steps = self.guess("thermal" if tree is self.today else "baseline", scene)
        return self.fit(tree, scene, "thermal", steps)["run"]
