"""What the fit finds for itself, on a small simulated capture with one thing wrong at a time."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import read_poses
from splat_thermal.fitting.splatting import SplatFit
from splat_thermal.fitting.start import start_model
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.quality.metrics import gather_metrics
from splat_thermal.quality.report import findings
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RefineSettings
from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.settings import SimulationSettings


@pytest.fixture(scope="module")
def capture(small_root):
    return open_capture(DataSettings("indoor_fast", str(small_root)))


def fitted(capture, settings):
    fit = SplatFit(start_model(capture, settings, torch.device("cpu")), capture.thermal, settings)
    while fit.progress < 1:
        fit.step()
    return fit, gather_metrics(fit, capture, settings.data)


def errors(poses, capture):
    """Millimetres and degrees rms."""
    true = capture.poses.world_from_camera[capture.poses.stamps_ns.searchsorted(poses.stamps_ns - 1000)]
    wrong = np.linalg.inv(true) @ poses.world_from_camera
    parts = 1000 * wrong[:, :3, 3], Rotation.from_matrix(wrong[:, :3, :3]).as_rotvec(degrees=True)
    return [np.sqrt(np.square(part).sum(1).mean()) for part in parts]


def test_good_poses_stay_good(capture, small_run):
    millimetres, degrees = errors(read_poses(small_run / "trajectory.tum", None, None, DataSettings()), capture)
    assert millimetres < 1.5
    assert degrees < 0.06


def test_poses_that_wander_are_refined(capture, small_settings):
    times = (capture.poses.stamps_ns - capture.poses.stamps_ns[0]) * 1e-9
    turns = np.radians(0.4) * np.sin(times[:, None] * [19, 25, 31])
    wrong = capture.poses.of(rigid(Rotation.from_rotvec(turns).as_matrix(), np.zeros(3)))
    fit, _ = fitted(replace(capture, poses=wrong, imu=None), small_settings(400))
    assert errors(fit.model.poses(), capture)[1] < errors(wrong, capture)[1] / 2


def test_an_unknown_camera_with_late_poses_and_a_turned_mounting_is_calibrated(capture, small_settings):
    turn = np.array([0.3, -0.3, 0.3])
    wrong = capture.poses.of(rigid(Rotation.from_rotvec(turn, degrees=True).as_matrix(), np.zeros(3)))
    late = Poses(wrong.stamps_ns + 16_000_000, wrong.world_from_camera)
    settings = small_settings(500, sensor={"tau": None, "readout": None})
    sensor = fitted(replace(capture, poses=late, imu=None), settings)[1]["sensor"]
    assert [sensor[name] for name in ("tau", "readout", "time_offset")] == pytest.approx(
        [0.008, 0.01423, 0.016], abs=1e-3
    )
    assert sensor["mounting_degrees"] == pytest.approx(-turn, abs=0.15)


def test_a_drifting_gain_a_step_in_level_and_blurry_frames_are_absorbed(capture, small_settings):
    frames, count = capture.thermal.frames, len(capture.thermal)
    gains, levels = np.linspace(0.9, 1.1, count), 300.0 * (np.arange(count) > 35)
    blurry = np.arange(count) % 5 == 2

    def read(i):
        frame = cv2.GaussianBlur(frames.read(i), (3, 3), 0) if blurry[i] else frames.read(i)  # A variance of 0.5.
        return ((frame - 23000.0) * gains[i] + 23000 + levels[i]).astype(np.uint16)

    drifting = replace(frames, source="drifting", read=read)
    settings = small_settings(400, refine=RefineSettings(gains=True))
    fit, metrics = fitted(replace(capture, thermal=replace(capture.thermal, frames=drifting)), settings)
    level, gain = fit.model.sensor.response.levels.numpy()
    assert (1 + gain) / (1 + gain).mean() == pytest.approx(gains, abs=0.02)
    assert (level[36] - level[35]) * fit.model.units.spread == pytest.approx(300, abs=5)
    assert metrics["values"] == "relative"
    softness = fit.model.sensor.response.softness.numpy()
    assert np.median(softness[blurry]) - np.median(softness[~blurry]) == pytest.approx(0.5, abs=0.2)


def test_a_small_time_offset_is_an_unknown_cameras_delay_and_a_large_one_the_clocks(capture, small_settings):
    settings = small_settings(0, sensor={"tau": None, "readout": None, "delay": 0})
    fit, _ = fitted(capture, settings)
    fit.model.sensor.set_timing(0.008, 0.014, 0)
    given = fit.model.pose(30)
    for offset, delay in [(0.0006, 0.0006), (0.004, 0)]:
        fit.model.sensor.set_timing(0.008, 0.014, offset)
        sensor = gather_metrics(fit, capture, settings.data)["sensor"]
        assert [sensor["delay"], sensor["time_offset"]] == pytest.approx([delay, offset - delay])
        assert torch.allclose(fit.model.pose(30, delay - offset), given, atol=1e-9)


def test_levels_do_not_flicker_when_each_frame_is_visited_about_once(capture, small_settings):
    model = fitted(capture, small_settings(90))[0].model
    assert model.sensor.response.levels[0].diff().std() * model.units.spread < 1.5


def test_slow_motion_gives_no_number(small_settings, tmp_path):
    write_dataset("indoor_slow", SimulationSettings(width=128, seconds=0.6), tmp_path)
    settings = small_settings(2, data={"scene": "indoor_slow", "root": str(tmp_path)}, sensor={"tau": None})
    metrics = fitted(open_capture(settings.data), settings)[1]
    assert metrics["sensor"]["tau"] is None
    assert metrics["sensor"]["readout"] == pytest.approx(0.01423)
    assert "too slow" in findings(metrics)[0].found
