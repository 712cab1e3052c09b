import csv
import json
import re
from pathlib import Path

import pytest
import torch

from splat_thermal.fitting.run_folder import read_checkpoint

ODD = "=1+1 <script>|a_b"
FIT = "data.scale=0.5", "train.steps=12", "refine.time_offset=false"
QUICK = *FIT, "lpips=off", "every=8", "marks=3", "out=out"


def rows():
    with Path("out/comparison.csv").open(newline="") as file:
        return {row["Method"]: row for row in csv.DictReader(file)}


@pytest.fixture
def planned(command, monkeypatch):
    """Composes a comparison, and runs nothing."""

    def plan(*arguments):
        found = []
        monkeypatch.setattr("splat_thermal.jobs.comparing.compare", lambda _, entries: found.extend(entries))
        return command("compare", "out=out", *arguments) or {(entry.scene, entry.label): entry.run for entry in found}

    return plan


def test_a_comparison_outlives_a_failure_and_reuses_its_runs(command, scene, monkeypatch):
    methods = f"methods=[broken: splat data.mask=nowhere.png, raw, thermal, {ODD}: raw]"
    assert command("compare", *scene, methods, *QUICK) is None
    first = rows()
    assert list(first)[:4] == ["broken", "raw", "thermal", f"'{ODD}"]
    assert [row["Note"][:17] for row in first.values()][:4] == ["re-implementation", "", "", ""]
    assert re.search("failed: .*nowhere.png", first["broken"]["Note"])
    assert {row["Scene"] for row in first.values()} == {"indoor_fast (simulated)"}
    assert (first["thermal"]["Steps"], first["thermal"]["Frames"], first["thermal"]["Peak"]) == ("12", "2", "600")
    page = Path("out/comparison.html").read_text()
    assert "<script" not in page
    assert len(re.findall('src="data:image/png', page)) == 1 + 2 * (4 + 3)
    assert all("simulated" in Path(f"out/comparison.{suffix}").read_text() for suffix in ("md", "tex"))

    run = Path(first["thermal"]["Run"])
    assert len(json.loads((run / "curve.json").read_text())) >= 2
    assert command("train", *scene, *FIT, "out=alone") is None
    watched, alone = (read_checkpoint(folder)["fit"]["errors"] for folder in (run, Path("alone")))
    assert torch.equal(watched, alone)

    monkeypatch.setattr("splat_thermal.jobs.comparing.train", None)
    assert command("compare", *scene, "methods=[inversion,thermal]", *QUICK) is None
    assert rows()["thermal"] == first["thermal"]


def test_shared_settings_reach_only_the_entries_that_have_a_use_for_them(planned):
    runs = planned(
        "scenes=[outdoor_slow, mine: data.frames='My Flight.mp4' data.fps=60 sensor=adk]",
        "methods=[splat, thermal, free: usb_nerf refine.poses=true train.steps=7]",
        *("sensor.tau=0.01", "nerf.rays=512", "simulation.width=64"),
    )
    assert [run.sensor.tau for run in runs.values()] == [0, 0.01, 0] * 2
    assert [run.nerf.rays for run in runs.values()] == [None, None, 512] * 2
    assert [run.simulation.width for run in runs.values()] == [64] * 3 + [320] * 3
    assert [(run.train.steps, run.train.seconds) for run in runs.values()][:3] == [(None, 300), (None, 300), (7, None)]
    free = runs["mine", "free"]
    assert (free.data.frames, free.sensor.readout, free.refine.poses) == ("My Flight.mp4", 0.01423, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["methods=[thermal,nerf]"], "no method 'nerf'"),
        (["methods=[ours:thermal]"], "needs a space"),
        (["methods=[thermal,thermal]"], "Two of"),
        (["methods=[thermal sensor.tua=0]"], "sensor.tau"),
        (["methods=[a: splat sensor.tau=0.01]"], "a: method=splat has no use"),
        (["methods=[splat]", "sensor.tau=0.01"], "None of these"),
        (["methods=[splat]", "method=gsotm"], "methods=["),
        (["methods=[splat]", "scenes=[indoor_slow]"], "not both"),
        ([], "Give methods="),
    ],
)
def test_a_wrong_entry_is_refused_before_any_work(planned, arguments, cause):
    assert cause in planned("+scene=indoor_fast", *arguments)
    assert not Path("out").exists()
