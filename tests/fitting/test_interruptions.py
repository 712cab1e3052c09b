"""Stops, full disks and second runs. `tools/kill_check.py` does the same with SIGKILL."""

import os
import resource
import shutil
import signal
import time
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from splat_thermal.capture.recording import Placement
from splat_thermal.errors import InputError
from splat_thermal.fitting import inputs, loop
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import read_checkpoint
from splat_thermal.fitting.start import start_model
from splat_thermal.forecast import forecast
from splat_thermal.jobs import training
from splat_thermal.jobs.opening import opened_capture
from splat_thermal.storage import cached

STEPS, CPU = 6, torch.device("cpu")


@pytest.fixture(scope="module")
def start(small_settings):
    settings = small_settings(STEPS, data={"scale": 0.25})
    capture = opened_capture(settings)
    return settings, capture, start_model(capture, settings, CPU).state()


@pytest.fixture
def run(start, tmp_path, monkeypatch):
    """Trains in `tmp_path/run`, from ready seeds and with a plain report. Returns the steps that it took."""
    settings, capture, state = start
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training, "opened_capture", lambda _: capture)
    monkeypatch.setattr(training, "placed", lambda capture, _: capture)
    monkeypatch.setattr(training, "start_model", lambda *_: Model.from_state(deepcopy(state), CPU))
    monkeypatch.setattr(training, "format_report", lambda *_: "report")

    def train(at=None, act=None, **changes):
        steps = []

        def watch(fit):
            steps.append(fit.steps)
            if fit.steps == at:
                act()

        training.train(replace(settings, **{"out": "run"} | changes), watch)
        return steps

    return train


def stopped(run, at=3, number=signal.SIGTERM, **changes):
    with pytest.raises(KeyboardInterrupt):
        run(at, lambda: os.kill(os.getpid(), number), **changes)


def files(folder="run"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@contextmanager
def room_for(size):
    """Writes fail beyond that many bytes of a file, as they do on a disk that fills up."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(("at", "number"), [(3, signal.SIGINT), (3, signal.SIGTERM), (STEPS, signal.SIGTERM)])
def test_the_same_command_goes_on_to_the_same_result(run, at, number, overwrite):
    stopped(run, at, number, overwrite=overwrite)
    assert run(overwrite=overwrite) == list(range(at + 1, STEPS + 1))
    run(out="unbroken")
    assert files()["model.ply"] == files("unbroken")["model.ply"]
    assert len(run(overwrite=overwrite)) == STEPS * overwrite


def test_a_kill_loses_only_the_steps_since_the_last_checkpoint(run):
    run(4, lambda: shutil.copytree("run", "killed"))
    Path("killed/.partial.checkpoint.pt").write_text("half")
    Path("killed/config.yaml").unlink()
    assert run(out="killed")[0] == 2
    assert files("killed").keys() == files().keys() and files("killed")["model.ply"] == files()["model.ply"]


def test_a_second_ctrl_c_does_not_wait(run, monkeypatch):
    def twice():
        for _ in range(2):
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.01)

    for patience, saved in ((0, 1), (60, 3)):
        monkeypatch.setattr(loop, "PATIENCE", patience)
        with pytest.raises(KeyboardInterrupt):
            run(3, twice)
        assert read_checkpoint(Path("run"))["fit"]["steps"] == saved


@pytest.mark.parametrize("size", [0, 100, 20_000])
def test_a_full_disk_leaves_the_last_checkpoint_whole(run, size, capsys):
    stopped(run)
    before = files()
    with room_for(size), pytest.raises(InputError, match=r"Cannot write to run.checkpoint.pt: .* is whole"):
        run()
    assert files() == before
    assert run()[0] == 4


def test_results_that_found_no_room_are_written_by_the_same_command(run, capsys):
    stopped(run, STEPS)
    with room_for(5000), pytest.raises(InputError, match=r"Cannot write to run.model.ply: .* is whole"):
        run()
    assert files().keys() == {".lock", "checkpoint.pt", "config.yaml"}
    assert run() == [] and "metrics.json" in files()


def test_a_full_cache_is_named_and_a_missing_input_is_not_taken_for_one(tmp_path, monkeypatch):
    monkeypatch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path / "cache"))
    with room_for(1000), pytest.raises(InputError, match="SPLAT_THERMAL_CACHE"):
        cached("kind", "key", lambda folder: np.save(folder / "large.npy", np.zeros(10_000)))
    with pytest.raises(FileNotFoundError):
        cached("kind", "key", lambda _: (tmp_path / "input").read_text())
    assert [path.suffix for path in (tmp_path / "cache/kind").iterdir()] == [".lock"]


@pytest.mark.parametrize("size", [1500, 30_000])
def test_a_simulation_that_finds_no_room_ends_in_one_message(command, size, capsys):
    with room_for(size):
        message = command("simulate", "+scene=indoor_fast", "simulation.width=64", "simulation.seconds=0.3", "out=data")
    assert "Cannot write to data" in message and not capsys.readouterr().err


def test_a_second_run_is_refused_while_the_first_is_still_placing_its_frames(run, monkeypatch):
    def place(capture, _):
        with pytest.raises(InputError, match="Another run"):
            run(overwrite=True)
        return capture

    monkeypatch.setattr(training, "placed", place)
    assert len(run()) == STEPS


def test_a_stop_before_the_first_step_leaves_nothing_new_and_an_earlier_run_whole(run, monkeypatch):
    run()
    before = files()
    monkeypatch.setattr(training, "start_model", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    for changes in ({"out": "new/run"}, {"seed": 1, "overwrite": True}):
        with pytest.raises(KeyboardInterrupt):
            run(**changes)
    assert list(Path().iterdir()) == [Path("run")] and files() == before


def test_a_checkpoint_with_one_bit_changed_is_refused(run):
    stopped(run)
    data = bytearray(files()["checkpoint.pt"])
    data[data.index(read_checkpoint(Path("run"))["fit"]["errors"].numpy().tobytes())] ^= 1
    Path("run/checkpoint.pt").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        run()
    assert len(run(overwrite=True)) == STEPS


def test_a_resumed_run_estimates_no_poses_again(run, start, monkeypatch):
    capture = replace(start[1], placement=Placement("thermal", "arbitrary", error=0.2)).noting("Placed.")
    more = capture.thermal.only(np.arange(len(capture.thermal) + 1).clip(max=len(capture.thermal) - 1))
    frames = replace(more.frames, indices=np.append(more.frames.indices[:-1], -1))
    opened = replace(start[1], poses=None, thermal=replace(more, frames=frames, stamps_ns=np.arange(len(more))))
    monkeypatch.setattr(training, "opened_capture", lambda _: opened)
    monkeypatch.setattr(training, "placed", lambda *_: capture)
    stopped(run)
    monkeypatch.setattr(training, "placed", None)
    assert run()[0] == 4
    again = inputs.placed_again(opened, read_checkpoint(Path("run"))["placing"])
    assert (again.notes, again.placement) == (capture.notes, capture.placement)
    assert again.thermal.frames.identity == capture.thermal.frames.identity
    assert np.array_equal(again.thermal.stamps_ns, capture.thermal.stamps_ns)


@pytest.mark.parametrize("change", ["mask", "frame"])
def test_a_run_is_not_resumed_on_a_changed_mask_or_any_changed_frame(run, start, monkeypatch, change):
    stopped(run)
    masked = replace(start[1].thermal, mask=np.ones(start[1].thermal.frames[0].shape, bool))
    changed = replace(start[1], thermal=masked) if change == "mask" else replace(start[1], checksum="other")
    monkeypatch.setattr(training, "opened_capture", lambda _: changed)
    with pytest.raises(InputError, match="changed"):
        run()
    assert len(run(overwrite=True)) == STEPS


def test_an_earlier_releases_run_is_found_under_its_own_name_and_resumed(run):
    stopped(run, out=None)
    (folder,) = Path("runs").iterdir()
    state = read_checkpoint(folder)
    del state["placing"], state["recipe"]["simulation.onward"]
    torch.save(state, folder / "checkpoint.pt")
    folder.rename(folder.with_name(f"{folder.name[:-6]}abcdef"))
    assert run(out=None)[0] == 4
    assert run(out=None, seed=1)[0] == 1 and len(list(Path("runs").iterdir())) == 2


def test_only_a_long_fit_says_how_long_it_will_take(run, monkeypatch, capsys):
    monkeypatch.setattr(loop, "TIMED", 0)
    run()
    assert "should take" not in capsys.readouterr().out
    monkeypatch.setattr(loop, "LATE_COST", 1e9)
    run(overwrite=True)
    assert capsys.readouterr().out.count("The fit should take") == 1
    forecast("This", 600, 1200), forecast("That", 9000, 9000)
    assert capsys.readouterr().out == "This should take about 10 to 20 minutes.\nThat should take about 2.5 hours.\n"


def test_a_folder_of_runs_names_one_of_them(tmp_path):
    (tmp_path / "runs/one").mkdir(parents=True)
    (tmp_path / "runs/one/checkpoint.pt").touch()
    with pytest.raises(InputError, match=r"not a run folder.*such as .*one"):
        read_checkpoint(tmp_path)
