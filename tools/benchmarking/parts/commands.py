"""Commands and API calls, each from a new process."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarking.bench import WARMING, Bench
from benchmarking.scenes import Scene
from splat_thermal.jobs.opening import located
from splat_thermal.quality.tables import Number, Row
from splat_thermal.settings.data import DataSettings

TURNS = 5
ANSWERS = {  # Python's arguments, and how the answer begins.
    "import torch": (["-c", "import torch; print('Done', flush=True)"], "Done"),
    "splat-thermal --help": (["-m", "splat_thermal", "--help"], "Usage"),
    "splat-thermal train --help": (["-m", "splat_thermal", "train", "--help"], "Usage"),
    "splat-thermal train train.stesp=5": (["-m", "splat_thermal", "train", "train.stesp=5"], "Error"),
}
PRELUDE = """import json, sys, splat_thermal as st
data, run, out, device, steps = json.loads(sys.argv[1])
opened, loaded = lambda: st.open_capture(**data), lambda: st.load_run(run, device)
"""
CALLS = {
    "import splat_thermal": "",
    "open_capture": "opened()[0]",
    "fit": "st.fit(opened(), out, steps=steps, device=device)",
    "load_run, restore, render and depth": "r = loaded(); r.restore(0); r.render(r.poses.world_from_camera[0]); "
    "r.depth(time=r.times[0])",
    "Run.write": "loaded().write(out + '.h5')",
    "SensorModel, one frame": "import torch; c = opened(); "
    "st.SensorModel(c.lens, c.poses, 'adk', timestamps=c.times, device=device)"
    "(lambda _, lens: torch.ones(lens.height, lens.width, device=device), 1).sum().backward()",
    "degrade, ten frames": "c = opened(); list(st.degrade([c[frame] for frame in range(10)], 60))",
}


def prepare(bench: Bench) -> Iterator[Row]:
    """Simulates, compiles and fits what is not timed."""
    assert all(len(scene.references) for scene in bench.scenes) and bench.large.words
    for tree, methods in ((bench.baseline, ["blend"]), (bench.today, bench.options.rivals)):
        for method in ("thermal", *methods):
            bench.warm(tree, method)
    for scene in bench.slow:
        bench.first_run(bench.today, scene)
    yield from ()


def answers(bench: Bench) -> Iterator[Row]:
    """Help and a mistyped setting."""

    def measure(_: Path) -> list[float]:
        laps = [[bench.today.python(*words, until=text)[0] for words, text in ANSWERS.values()] for _ in range(TURNS)]
        return list(map(statistics.median, zip(*laps, strict=True)))

    found = bench.once(bench.today, ["answers"], measure)
    for name, seconds in zip(ANSWERS, found, strict=True):
        share: Row = {"Share of that import": Number(seconds / found[0], 2), "Goal": "0.2"}
        yield {"Command": name, "Seconds": Number(seconds, 2), **({} if name == "import torch" else share)}


def _session(bench: Bench, scene: Scene, folder: Path) -> dict[str, float]:
    """`simulate`, `check` and `train` begin with an empty data cache, and the rest with what `train` left there."""
    device, steps = f"device={bench.device}", bench.options.repeats
    fitting, found = [f"train.steps={steps}", "data.holdout=8"], {}
    tree, apart = (bench.today.using(SPLAT_THERMAL_CACHE=folder / name) for name in ("cache", "apart"))
    if scene.settings.simulates:
        simulation = [word for word in scene.typed if word.lstrip("+").startswith(("scene=", "simulation."))]
        found["simulate"] = apart.command("simulate", *simulation, f"out={folder}/simulated")
    found["check"] = apart.command("check", *scene.words)
    trained = bench.train(bench.today, scene, folder, *fitting)
    found[f"train, {steps} steps"], run = trained["seconds"], f"run={trained['run']}"
    scoring = [*(scene.scoring or ["against=held_out"]), "lpips=off", device]
    for name, settings in {
        "restore, to images": [run, device, f"out={folder}/restored"],
        "restore, to a video": [run, device, f"out={folder}/restored.mp4"],
        "export": [run, f"out={folder}/scene.ply"],
        "evaluate": [run, *scoring],
        "compare, of thermal alone": [*scene.words, *fitting, *scoring, "methods=[thermal]", f"out={folder}/compared"],
    }.items():
        found[name] = tree.command(name.partition(",")[0], *settings)
    found["view, until it listens"] = tree.command("view", run, device, "port=0", until="Open ")
    usual = asdict(DataSettings())
    data = {name: value for name, value in asdict(located(scene.settings)).items() if value != usual[name]}
    given = json.dumps([data, trained["run"], f"{folder}/fitted", bench.device, steps])
    return found | {f"API: {name}": tree.python("-c", PRELUDE + code, given)[0] for name, code in CALLS.items()}


def cold_starts(bench: Bench) -> Iterator[Row]:
    """Every command and API call from a cold start, in seconds."""
    bench.warm(bench.today, "thermal")
    found = {
        scene.label: bench.once(bench.today, ["commands", *scene.words], partial(_session, bench, scene))
        for scene in (bench.small, bench.large)
    }
    for name in dict.fromkeys(name for own in found.values() for name in own):
        yield {"Command": name, **{label: Number(own[name], 1) for label, own in found.items() if name in own}}


def compiling(bench: Bench) -> Iterator[Row]:
    """Compiling at first use, in seconds."""

    def measure(folder: Path) -> list[float]:
        tree = bench.today.using(NUMBA_CACHE_DIR=folder / "numba", TORCH_EXTENSIONS_DIR=folder / "gsplat")
        return [bench.train(tree, bench.small, folder / turn, f"train.steps={WARMING}")["seconds"] for turn in "12"]

    first, second = bench.once(bench.today, ["compile", *bench.small.words], measure)
    yield {"The first train": Number(first, 1), "The second": Number(second, 1), "Compiling": Number(first - second, 1)}
