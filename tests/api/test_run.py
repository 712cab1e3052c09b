"""Opening, fitting and rendering from Python."""

import gc
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

import splat_thermal as st
from splat_thermal.jobs import training
from splat_thermal.settings.presets import options

EPOCH, FAR = 1_700_000_000 * 10**9, [5e5, 5e6, 100]


@pytest.fixture(scope="module")
def capture(small_root):
    return st.open_capture(scene="indoor_fast", root=small_root)


@pytest.fixture(scope="module")
def run(small_run):
    return st.load_run(small_run, "cpu")


def test_importing_the_package_loads_nothing_and_the_api_needs_no_hydra():
    code = (
        "import sys, splat_thermal; assert 'numpy' not in sys.modules; from splat_thermal import *;"
        "import splat_thermal.jobs.training; assert not {'hydra', 'omegaconf'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_time_a_pose_and_a_frame_give_one_picture(run):
    restored, pose = run.restore(9, movers=False), run.poses.world_from_camera[9]
    assert run.pose_at(run.times[9]) == pytest.approx(pose)
    assert np.array_equal(run.render(time=run.times[9], movers=False), restored)
    assert run.render(pose, time=run.times[9]) == pytest.approx(restored, abs=0.05)
    assert np.std(run.render(pose) - restored) < 0.05  # Only the level differs.
    assert np.abs(run.render(time=run.times[9] + 0.005) - restored).mean() > 3
    assert run.depth(pose, lens=run.lens.scaled(0.5)).shape == (64, 80)


def test_a_lens_may_be_given_as_opencv_returns_it(run):
    plain = st.Lens(40, 32, (40.0, 40.0, 19.5, 15.5), "radtan", (-0.1, 0.0, 0.0, 0.0, 0.2, 0.0, 0.0, 0.0))
    given = st.Lens(40, 32, np.array(plain.intrinsics), "radtan", np.array([plain.coefficients[:5]]))
    assert np.array_equal(run.restore(3, lens=given), run.restore(3, lens=plain))


def test_sigterm_keeps_its_handler_once_pycolmap_is_imported():
    code = (
        "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(0));"
        "import splat_thermal.sfm.colmap; signal.raise_signal(signal.SIGTERM); sys.exit(1)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_arrays_are_fitted_in_the_users_frame_and_clock_and_kept_with_the_run(capture, tmp_path):
    frames = np.array(list(capture), np.uint16)[:20]
    poses = st.Poses(capture.poses.stamps_ns + EPOCH, capture.poses.world_from_camera.copy())
    poses.world_from_camera[:, :3, 3] += FAR
    given = {"timestamps": capture.stamps_ns[:20] + EPOCH, "calibration": capture.lens, "poses": poses}
    shares = []
    run = st.fit(st.open_capture(frames, **given), tmp_path, sensor="adk", steps=np.int64(4), progress=shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]
    assert np.array_equal(run.stamps_ns, given["timestamps"])
    pose = run.pose_at(run.times[9] + 0.004)
    assert np.abs(pose - poses.world_from_camera[poses.stamps_ns.searchsorted(run.stamps_ns[9])]).max() < 0.05
    assert np.corrcoef(run.render(pose).ravel(), frames[9].ravel())[0, 1] > 0.7
    gc.collect()
    run.write(tmp_path / "clip.mp4", side_by_side=True, end=run.times[1])
    with pytest.raises(st.InputError, match="other settings"):
        st.fit(st.open_capture(frames + 1, **given), tmp_path, sensor="adk", steps=4)
    assert len(list(tmp_path.glob("recording-*"))) == 1


@pytest.mark.parametrize("method", options("method"))
def test_presets_mean_what_they_do_on_the_command_line(command, scene, capture, monkeypatch, method):
    seen = []

    def train(settings, watch=None):
        seen.append(asdict(settings))
        raise st.InputError

    monkeypatch.setattr(training, "train", train)
    command("train", *scene, f"method={method}", "seed=3")
    with pytest.raises(st.InputError):
        st.fit(capture, method=method, device="cpu", settings={"seed": 3})
    assert repr(seen[0]) == repr(seen[1])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run, capture: run.render(), "pose or a time"),
        (lambda run, capture: run.render(time=0.5), "outside"),
        (lambda run, capture: run.render(time=np.nan), "outside"),
        (lambda run, capture: run.render(run.pose_at(run.times[0]).T), "rigid"),
        (lambda run, capture: run.restore(0, lens=st.Lens(40, 32, (40, 20, 16))), "4 intrinsics"),
        (lambda run, capture: st.open_capture("raw.mp4", calibration=np.eye(3)), "Lens"),
        (lambda run, capture: st.SensorModel(run.lens, run.poses.world_from_camera), "times"),
        (lambda run, capture: run.write("clip.mp4", colour="iron"), "colours"),
        (lambda run, capture: st.fit(capture, steps="many"), "train.steps"),
        (lambda run, capture: st.fit(capture, sensor="lepton"), "adk"),
        (lambda run, capture: st.fit(capture, settings={"data.scale": 0.5}), "open_capture"),
        (lambda run, capture: st.open_capture(np.zeros((32, 32)), fps=60), "N, H, W"),
        (lambda run, capture: st.open_capture(np.zeros((3, 32, 32)), timestamps=[0, 1, 2]), "nanoseconds"),
        (lambda run, capture: st.open_capture("raw.mp4", poses=np.tile(np.eye(4), (3, 1, 1))), "timestamps"),
    ],
)
def test_bad_input_is_named(run, capture, call, cause):
    with pytest.raises(st.InputError, match=cause):
        call(run, capture)
