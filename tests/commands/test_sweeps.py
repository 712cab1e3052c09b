import csv
import json
import os
import sys
from pathlib import Path

import pytest
from hydra.core.global_hydra import GlobalHydra

from splat_thermal.command_line.entry import main
from splat_thermal.command_line.launching import THREADS

# A verb that is quick to import in another process. It builds one entry of the cache, and fails for x=3.
VERB = """
import json, os
from dataclasses import dataclass
from pathlib import Path
from splat_thermal.settings.schema import setting
from splat_thermal.storage import cached

@dataclass
class Settings:
    x: float = setting(0.0, "")
    out: str | None = setting(None, "", path=True)
    def check(self): pass

def job(settings):
    builder = cached("toy", settings.out[:-1], lambda folder: (folder / "by").write_text(str(os.getpid()))) / "by"
    if settings.x == 3:
        raise RuntimeError("three")
    if settings.x == 4:
        os._exit(1)
    scores = {"psnr": 30 - settings.x, "against": "", "frames": 1, "counts": [0, 1], "notes": []}
    facts = {"pid": os.getpid(), "builder": builder.read_text(), "threads": os.environ.get("NUMBA_NUM_THREADS")}
    file = Path(settings.out + ".json")
    file.write_text(json.dumps({"method": "thermal", "simulated": False, **scores, **facts}))
    return file
"""


def rows(folder):
    with Path(folder, "sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sweep(monkeypatch, tmp_path):
    (tmp_path / "toy_verb.py").write_text(VERB)
    monkeypatch.syspath_prepend(tmp_path)
    kept = {name: value for name, value in os.environ.items() if name not in THREADS}
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(kept, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)

    def run(*arguments):
        import toy_verb

        monkeypatch.setattr(sys, "argv", ["toy", "-m", f"out={tmp_path / 'out'}", *arguments])
        GlobalHydra.instance().clear()
        with pytest.raises(SystemExit) as stop:
            main(toy_verb.Settings, toy_verb.job)
        return stop.value.code, rows(tmp_path / "out")

    yield run
    os.environ.clear()
    os.environ.update(before)
    del sys.modules["toy_verb"]


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_jobs_share_the_cache_and_the_cores_and_report_their_failures(sweep, launcher):
    error, table = sweep("x=3,1,2", f"hydra/launcher={launcher}")
    assert error == "Error: Job 0: RuntimeError: three"
    assert [(row["x"], row["PSNR (dB)"], row["Note"][:6]) for row in table] == [
        ("3", "", "failed"),
        ("1", "29", ""),
        ("2", "28", ""),
    ]
    jobs = [json.loads(Path(row["Result"]).read_text()) for row in table[1:]]
    assert jobs[0]["builder"] == jobs[1]["builder"]
    if launcher != "basic":
        assert all(job["pid"] != os.getpid() and job["threads"] == "2" for job in jobs)


def test_a_job_that_is_killed_gets_a_row(sweep):
    error, table = sweep("x=1,4", "hydra/launcher=submitit_local")
    assert "Job 1: It did not report back" in error
    assert [row["PSNR (dB)"] for row in table] == ["29", ""]


def test_a_sweep_of_tau_peaks_at_the_true_value_and_is_plotted(command, scene):
    arguments = (
        "sensor.tau=0.002,0.008,0.016",
        "data.scale=0.5",
        "train.steps=40",
        "refine.time_offset=false",
        "out=out",
    )
    assert command("train", "-m", *scene, *arguments) is None
    best = max(rows("out"), key=lambda row: float(row["PSNR (dB)"]))
    assert (best["sensor.tau"], best["Note"]) == ("0.008", "simulated")
    assert Path("out/sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_to_a_file_gives_each_job_a_file_of_that_kind(command, small_run, tmp_path):
    assert command("export", "--multirun", f"run={small_run}", "axes=world,upright", "out=scene.ply") is None
    assert sorted(file.name for file in (tmp_path / "scene.ply").glob("*.ply")) == ["0.ply", "1.ply"]
