"""Rigs, clocks and paths that break other tools, as far as the start of a fit."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.jobs.opening import opened_capture, placed
from splat_thermal.sfm.posed import Posed
from tests.pitfalls.corner import RATE, Corner
from tests.raster.test_backends import pretend

CORNER = Corner()
END = (CORNER.frames - 1) / RATE


def posed_at(settings, times, ahead=0.0, mount=None):
    poses = CORNER.poses(times) @ (np.eye(4) if mount is None else mount)
    Path(settings.data.poses).write_text(format_tum(Poses(np.round((times + ahead) * 1e9).astype(np.int64), poses)))


@pytest.mark.parametrize(("owner", "ahead"), [("imu", 0.01), ("cam1", 0.01 - 0.004)])
def test_a_point_lands_on_its_pixel_through_a_turned_mount_a_lever_and_a_clock_shift(tmp_path, owner, ahead):
    settings, entry = CORNER.save(tmp_path), yaml.safe_load(format_camchain(CORNER.lens))["cam0"]
    thermal_from_imu = rigid(Rotation.from_euler("zx", [90, 90], degrees=True).as_matrix(), np.array([0.1, 0, 0]))
    other_from_thermal = rigid(Rotation.from_euler("z", 90, degrees=True).as_matrix(), np.array([0, 0.1, 0]))
    other = {"T_cn_cnm1": other_from_thermal.tolist(), "T_cam_imu": (other_from_thermal @ thermal_from_imu).tolist()}
    chain = {
        "cam0": entry | {"T_cam_imu": thermal_from_imu.tolist(), "timeshift_cam_imu": 0.01},
        "cam1": entry | other | {"timeshift_cam_imu": 0.004},
    }
    Path(settings.data.calibration).write_text(yaml.safe_dump(chain))
    mount = thermal_from_imu if owner == "imu" else np.linalg.inv(other_from_thermal)
    posed_at(settings, np.arange(-0.1, 0.5, 0.005), ahead, mount)
    capture = opened_capture(replace(settings, data=replace(settings.data, camera="cam0", poses_of=owner)))

    trajectory, point = Trajectory.through(capture.path, np.zeros(3)), np.array([[0.2, 0.1, 1.5]])
    local = point @ (true := np.linalg.inv(CORNER.poses(np.array([12 / RATE]))[0]))[:3, :3].T + true[:3, 3]
    expected = cv2.projectPoints(local, np.zeros(3), np.zeros(3), CORNER.lens.matrix, None)[0][0]
    np.testing.assert_allclose(Posed(capture.thermal, trajectory).locate(12, point)[1], expected, atol=0.01)


@pytest.mark.parametrize(("inside", "lost"), [(0, 0), (0.045, 0), (0.075, 2)])
def test_up_to_50_ms_is_extrapolated_and_frames_beyond_are_counted(tmp_path, inside, lost):
    settings = CORNER.save(tmp_path)
    posed_at(settings, np.linspace(inside, END - inside, 20))
    capture = placed(opened_capture(settings), settings)
    assert capture.thermal.frames.indices.tolist() == list(range(lost, CORNER.frames - lost))
    assert capture.notes == (f"{2 * lost} of 24 frames have no pose and are left out.",) * bool(lost)


def test_poses_that_cover_few_frames_are_refused_with_both_spans(tmp_path):
    settings = CORNER.save(tmp_path)
    posed_at(settings, np.linspace(0.35, 0.6, 20))
    with pytest.raises(InputError, match=r"only [56] of 24 frames.* 0.350 to 0.600 s.* 0.000 to 0.383 s"):
        placed(opened_capture(settings), settings)


def test_a_calibration_for_another_resolution_is_refused_with_both_sizes(tmp_path):
    settings = CORNER.save(tmp_path)
    Path(settings.data.calibration).write_text(format_camchain(CORNER.lens.scaled(2)))
    with pytest.raises(InputError, match="96x72, but the calibration is for 192x144"):
        opened_capture(settings)


@pytest.mark.parametrize("verb", ["train", "check"])
def test_a_gpu_with_no_nvcc_is_named_before_any_data_is_read(command, monkeypatch, verb):
    pretend(monkeypatch, gpus=1)
    message = command(verb, "data.frames=absent.mp4", "data.fps=60")
    assert "needs nvcc" in message and "device=cpu" in message


def test_paths_are_taken_as_typed(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    CORNER.save(tmp_path / "home")
    shutil.copy("home/times.txt", "Gebäude")
    shutil.copy("home/lens.yaml", "My Flight (2), [a=b]")
    typed = "data.frames=~/frames.npy", "data.timestamps=Gebäude", "data.calibration=My Flight (2), [a=b]"
    assert command("check", *typed, "out=2024_01_05", "device=cpu") is None
    assert "into 2024_01_05." in capsys.readouterr().out
