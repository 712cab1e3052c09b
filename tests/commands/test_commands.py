"""The commands, as users type them."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra

from splat_thermal.__main__ import VERBS
from splat_thermal.capture.calibration import format_camchain, read_camchain
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import format_tum, read_poses
from splat_thermal.command_line.entry import main
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.schema import setting

RUN_FILES = {"config.yaml", "checkpoint.pt", "model.ply", "trajectory.tum", "report.html", "metrics.json"}


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def listing(folder):
    return {path.name for path in Path(folder).iterdir() if not path.name.startswith(".")}


def test_the_module_simulates_fits_and_says_where_its_report_is(tmp_path):
    arguments = "+scene=indoor_medium", "simulation.width=128", "simulation.seconds=1", "train.steps=20"
    done = subprocess.run(
        [sys.executable, "-m", "splat_thermal.train", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert listing(tmp_path) == {"runs"}
    (run,) = (tmp_path / "runs").iterdir()
    assert listing(run) == RUN_FILES
    assert str(run / "report.html") in done.stdout
    assert all(b"simulated" in (run / name).read_bytes().lower() for name in RUN_FILES - {"config.yaml"})


def test_restored_frames_are_far_closer_to_the_truth_than_raw_ones(command, small_root, small_run):
    assert command("restore", f"run={small_run}", "out=frames", "lens=undistorted") is None
    with h5py.File(small_root / "fast_indoor/pseudo_ground_truth_adk_right.h5") as file:
        stamps, truths = file["image_rendered/timestamps"][:], file["image_rendered/images"][:].astype(float)
    thermal = open_capture(DataSettings("indoor_fast", str(small_root))).thermal
    assert listing("frames") == {f"{stamp}.png" for stamp in thermal.stamps_ns} | {"camchain.yaml"}
    pinhole = read_camchain(Path("frames/camchain.yaml")).cameras[0].lens
    assert pinhole == thermal.lens.undistorted()
    restored = np.array([cv2.imread(f"frames/{stamp}.png", cv2.IMREAD_UNCHANGED) for stamp in stamps])
    assert restored.dtype == np.uint16
    where = thermal.lens.project(pinhole.rays).float().numpy()
    raw = [cv2.remap(thermal.frames[i], where, None, cv2.INTER_LINEAR) for i in thermal.stamps_ns.searchsorted(stamps)]
    ours, theirs = (np.mean(10 * np.log10(600**2 / np.square(x - truths).mean((1, 2)))) for x in (restored, raw))
    assert ours > theirs + 6
    assert metrics(small_run)["truth"]["psnr"] == pytest.approx(ours)


def test_loose_files_give_a_trajectory_in_the_users_frame_and_clock(command, small_root, tmp_path, monkeypatch):
    capture = open_capture(DataSettings("indoor_fast", str(small_root)))
    monkeypatch.setenv("HOME", str(tmp_path))
    folder, epoch = tmp_path / "My Flight (2), Gebäude ${x}'s", 1_700_000_000 * 10**9
    (folder / "frames").mkdir(parents=True)
    for index in range(len(capture.thermal)):
        (folder / f"frames/f{index}.png").write_bytes(cv2.imencode(".png", capture.thermal.frames[index])[1])
    capture.poses.stamps_ns[:] += epoch
    capture.poses.world_from_camera[:, :3, 3] += [5e5, 5e6, 100]
    (folder / "poses.tum").write_text(format_tum(capture.poses))
    (folder / "camchain.yaml").write_text(format_camchain(capture.thermal.lens))
    np.savetxt(folder / "times.txt", capture.thermal.stamps_ns + epoch, "%d")
    files = {"frames": "frames", "timestamps": "times.txt", "calibration": "camchain.yaml", "poses": "poses.tum"}
    paths = [f"data.{key}=~/{folder.name}/{name}" for key, name in files.items()]
    assert command("train", *paths, "sensor=adk", "train.steps=200", "data.holdout=8", "out=2024_01_05") is None
    path = read_poses(Path("2024_01_05/trajectory.tum"), None, None, DataSettings())
    assert np.array_equal(path.stamps_ns, capture.thermal.stamps_ns + epoch)
    given = capture.poses.world_from_camera[capture.poses.stamps_ns.searchsorted(path.stamps_ns - 1000)]
    assert np.abs(path.world_from_camera - given).max() < 0.02
    assert metrics("2024_01_05")["held_out"]["psnr"] > 28
    assert not metrics("2024_01_05")["simulated"]


@pytest.mark.parametrize("method", ["thermal", "gsotm"])
def test_a_sweep_leaves_a_run_for_each_value(command, scene, method):
    sweep = "sensor.exposure=0,0.01"
    assert command("train", *scene, "--multirun", f"method={method}", sweep, "train.steps=3", "out=sweep") is None
    assert listing(".") == {"sweep"}
    assert [metrics(f"sweep/{job}")["sensor"]["exposure"] for job in (0, 1)] == [0, 0.01]


@pytest.mark.parametrize(
    ("method", "tau", "readout"), [("splat", 0, 0), ("gsotm", 0, 0.01423), ("blend", 0.008, 0.01423)]
)
def test_a_rival_has_its_own_sensor(command, scene, method, tau, readout):
    assert command("train", *scene, f"method={method}", "train.steps=3", "out=run") is None
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (config["sensor"]["tau"], config["sensor"]["readout"]) == (tau, readout)
    assert config["sensor"]["offset"] == (method == "blend")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train", "Name a recording"),
        ("train +scene=indoor", "indoor_fast"),
        ("train +scene=indoor_fast data.root=nowhere", "nowhere"),
        ("train +scene=indoor_fast data.root=", "names no path"),
        ("train +scene=indoor_fast sensor.tua=1", "sensor.tau"),
        ("train +scene=indoor_fast +extra=1", "no setting extra"),
        ("train +scene=indoor_fast sensor=lepton", "adk"),
        ("train +scene=indoor_fast sensor.tau=8", "seconds"),
        ("train +scene=indoor_fast train.steps=many", "train.steps"),
        ("train +scene=indoor_fast sensor.exposure=0,0.01", "--multirun"),
        ("train +scene=indoor_fast method=splat sensor.exposure=0.01", "no use for sensor.exposure"),
        ("train +scene=indoor_fast data.root=x simulation.noise=1", "ignored"),
        ("train +scene=indoor_fast device=tpu", "cpu"),
        ("train +scene=indoor_fast method.name=splat", "no setting"),
        ("train +scene=indoor_fast data.colmap=nowhere", "nowhere"),
        ("train +scene=indoor_fast out=/dev/null/run", "Cannot write"),
        ("train -m +scene=indoor_fast sensor.exposure=0.01,10", "Job 1: sensor.exposure"),
        ("train indoor_fast", "NAME=VALUE"),
        ("restore run=nowhere out=frames", "nowhere"),
        ("restore run=. out=frames", "not a run folder"),
        ("restore run=. out=frames lens=wide", "undistorted"),
        ("export run=. out=scene.obj", ".ply"),
        ("simulate out=data", "+scene"),
    ],
)
def test_bad_input_ends_in_one_line_and_leaves_nothing(command, arguments, cause):
    message = command(*arguments.split())
    assert cause in message
    assert "\n" not in message
    assert not listing(".")


def test_a_run_is_resumed_or_refused_but_replaced_only_on_request(command, scene, tmp_path):
    assert command("train", *scene, "train.steps=3", "out=run") is None
    first = Path("run/checkpoint.pt").read_bytes()
    Path("run/report.html").unlink()
    assert command("train", *scene, "train.steps=3", "out=run") is None
    assert "train.steps=3" in command("train", *scene, "train.steps=4", "out=run")
    assert "missing.tum" in command("train", *scene, "data.poses=missing.tum", "out=run", "overwrite=true")
    assert Path("run/checkpoint.pt").read_bytes() == first
    assert listing("run") == RUN_FILES
    assert command("train", *scene, "train.steps=4", "out=run", "overwrite=true") is None
    assert metrics("run")["steps"] == 4


def test_a_run_is_not_resumed_on_changed_frames(command, small_root):
    shutil.copytree(small_root, "data")
    arguments = "train", "+scene=indoor_fast", "data.root=data", "train.steps=1", "out=run"
    assert command(*arguments) is None
    with h5py.File("copy.h5", "w") as copy, h5py.File(small_root / "fast_indoor/adk_right.h5", locking=False) as file:
        file.copy("image_raw", copy)
        copy["image_raw/images"][0] += 1
    Path("copy.h5").replace("data/fast_indoor/adk_right.h5")
    assert "changed" in command(*arguments)


@pytest.mark.parametrize(("verb", "out"), [("restore", "frames"), ("export", "scene.ply")])
def test_results_are_replaced_only_on_request(command, small_run, verb, out):
    assert command(verb, f"run={small_run}", f"out={out}") is None
    assert "overwrite=true" in command(verb, f"run={small_run}", f"out={out}")
    assert command(verb, f"run={small_run}", f"out={out}", "overwrite=true") is None


def test_restore_never_replaces_a_recordings_own_frames(command, small_run):
    Path("raw").mkdir()
    own = Path(f"raw/{read_poses(small_run / 'trajectory.tum', None, None, DataSettings()).stamps_ns[3]}.png")
    own.write_text("raw")
    assert "did not write" in command("restore", f"run={small_run}", "out=raw", "overwrite=true")
    assert own.read_text() == "raw"


def test_restore_leaves_other_files_in_its_folder(command, small_run):
    assert command("restore", f"run={small_run}", "out=frames") is None
    Path("frames/2024.png").write_text("mine")
    assert command("restore", f"run={small_run}", "out=frames", "overwrite=true") is None
    assert Path("frames/2024.png").read_text() == "mine"


def test_help_and_hydras_own_flags_show_the_settings(command, capsys):
    assert command("restore", "--help") is None
    assert "lens=original" in capsys.readouterr().out
    assert command("train", "--cfg", "job", "+scene=indoor_fast", "data.root=Gebäude") is None
    assert "root: Gebäude" in capsys.readouterr().out


def test_a_truncated_checkpoint_is_named(command, small_run):
    Path("run").mkdir()
    Path("run/checkpoint.pt").write_bytes((small_run / "checkpoint.pt").read_bytes()[:5000])
    assert "damaged" in command("export", "run=run", "out=scene.ply")


def test_a_simulated_dataset_is_replaced_only_on_request(command):
    arguments = "simulate", "+scene=outdoor_slow", "simulation.width=32", "simulation.seconds=0.1", "out=data"
    assert command(*arguments) is None
    assert "overwrite=true" in command(*arguments)
    assert "overwrite=true" in command(*arguments, "simulation.tau=0")
    assert command(*arguments, "simulation.tau=0", "overwrite=true") is None
    assert yaml.safe_load(Path("data/simulated.yaml").read_text())["settings"]["tau"] == 0


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_words_for_every_setting(command, capsys, verb):
    assert command(verb, "--help") is None
    text = capsys.readouterr().out
    assert text.startswith(f"Usage: splat-thermal {verb} ")
    assert not re.findall(r"^  \S+=\S* *\n(?! {20})", text, re.MULTILINE)


def test_help_and_a_mistyped_setting_load_nothing_heavy():
    code = """if True:
        import contextlib, sys
        from splat_thermal.__main__ import VERBS, command
        for arguments in [[], *([verb, *rest] for verb in VERBS for rest in (["--help"], ["out=x", "nonsense=1"]))]:
            sys.argv[1:] = arguments
            with contextlib.suppress(SystemExit):
                command()
        sys.exit(" ".join({"numpy", "torch", "hydra", "omegaconf"} & set(sys.modules)) or None)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"\n  {verb} " in done.stdout for verb in VERBS)


def test_a_mistyped_verb_or_dashes_get_advice(command):
    assert "Did you mean restore?" in command("__main__", "restor")
    assert "out=VALUE" in command("__main__", "restore", "--out", "frames")


def test_lists_may_be_typed_with_or_without_brackets(monkeypatch):
    @dataclass
    class Lists:
        names: list[str] = setting([], "")
        counts: list[int] = setting([], "")

        def check(self):
            seen.append(self)

    seen = []
    monkeypatch.setattr(sys, "argv", ["verb", "names=[a, b: c d=1, 'e,f', g h=[1,2]]", "counts=1,2"])
    GlobalHydra.instance().clear()
    main(Lists, lambda settings: None)
    assert seen[-1] == Lists(["a", "b: c d=1", "e,f", "g h=[1,2]"], [1, 2])
