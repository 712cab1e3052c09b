from dataclasses import asdict, replace

import cv2
import h5py
import numpy as np
import pytest
import yaml
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, RotationSpline

from splat_thermal.errors import InputError
from splat_thermal.simulation import dataset
from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.readout import draw_pattern
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.simulation.world import load_world

TINY = SimulationSettings(width=96, seconds=0.5)
LEAST = SimulationSettings(width=32, seconds=0.05)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("dataset")
    write_dataset("indoor_fast", TINY, root)
    return root


def read(path):
    with h5py.File(path) as file:
        (group,) = file.values()
        return {name: values[:] for name, values in group.items()}


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def read_poses(folder):
    """Timestamps and world_from_mono_left."""
    poses = read(folder / "pseudo_ground_truth_poses.h5")
    matrices = np.tile(np.eye(4), (len(poses["timestamps"]), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_quat(poses["quaternions"]).as_matrix(), poses["positions"]
    return poses["timestamps"], np.linalg.inv(matrices)


def camera_matrix(camera):
    fx, fy, cx, cy = camera["intrinsics"]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def test_the_layout_and_the_marker(root):
    thermal, mono = read(root / "fast_indoor/adk_right.h5"), read(root / "fast_indoor/mono_left.h5")
    assert (thermal["images"].shape, thermal["images"].dtype) == ((28, 77, 96), np.uint16)
    assert (mono["images"].shape, mono["images"].dtype) == ((15, 108, 144), np.uint8)
    assert read_yaml(root / "simulated.yaml") == {"scenes": ["indoor_fast"], "settings": asdict(TINY)}
    assert read_yaml(root / "aprilgrid.yaml")["tagSpacing"] == 0.3
    right = read_yaml(root / "cam_calibration/camchain.yaml")["cam1"]
    assert right["T_cn_cnm1"][0][3] == pytest.approx(-0.28, abs=1e-3)
    assert not (root / "slow_indoor/pseudo_ground_truth_adk_right.h5").exists()
    assert not list(root.glob(".*"))


@pytest.mark.parametrize(("name", "window"), [("fast_indoor", (2398.75, 2498.75)), ("slow_indoor", (1237.73, 1467.73))])
def test_frames_lie_in_the_window_on_triggers_that_have_poses(root, name, window):
    poses, _ = read_poses(root / name)
    assert window[0] < poses[0] / 1e9 < poses[-1] / 1e9 < window[1]
    np.testing.assert_allclose(np.diff(poses), 1e9 / 60.43, atol=1)
    thermal, left, right = (
        read(root / name / f"{stem}.h5")["timestamps"] for stem in ("adk_right", "mono_left", "mono_right")
    )
    assert set(thermal) | set(left) <= set(poses[5:-5])
    assert set(right) <= set(left)
    gaps = np.rint(np.diff(thermal) * 60.43e-9)
    assert sorted(gaps) == [1] * 25 + [2] * 2 if name == "fast_indoor" else len(gaps) == 19 and gaps.min() > 60


@pytest.mark.parametrize("lens", ["radtan", "equidistant"])
def test_the_files_alone_lead_to_the_true_views(tmp_path, lens):
    write_dataset("outdoor_slow", replace(TINY, seconds=0.1, lens=lens), tmp_path)
    assert [folder.name for folder in tmp_path.glob("*door")] == ["slow_outdoor"]
    chain = read_yaml(tmp_path / "cam_calibration/camchain.yaml")
    assert chain["cam2"]["distortion_model"] == lens
    given = camera_matrix(chain["cam2"]), np.array(chain["cam2"]["distortion_coeffs"]), (96, 77)
    if lens == "radtan":
        matrix, _ = cv2.getOptimalNewCameraMatrix(*given, 0)
    else:
        matrix = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(*given, np.eye(3), balance=0)
    truth = read(tmp_path / "slow_outdoor/pseudo_ground_truth_adk_right.h5")
    timestamps, poses = read_poses(tmp_path / "slow_outdoor")
    (world_from_left,) = poses[timestamps == truth["timestamps"][-1]]
    pose = world_from_left @ np.linalg.inv(np.array(chain["cam2"]["T_cn_cnm1"]) @ chain["cam1"]["T_cn_cnm1"])

    columns, rows = np.meshgrid(*((np.arange(12 * side) + 0.5) / 12 - 0.5 for side in (96, 77)))
    pixels = np.column_stack([columns.ravel(), rows.ravel(), np.ones(rows.size)])
    _, counts = load_world("outdoor").trace(pose[:3, 3], pixels @ (pose[:3, :3] @ np.linalg.inv(matrix)).T)
    errors = truth["images"][-1] - counts.reshape(77, 12, 96, 12).mean((1, 3))
    assert np.sqrt(np.mean(errors**2)) < 0.02 * counts.std()


def test_the_imu_agrees_with_the_poses(root):
    imu, (timestamps, poses) = read(root / "fast_indoor/imu.h5"), read_poses(root / "fast_indoor")
    (left_from_imu,) = read_yaml(root / "imu_cam_calibration/transformation_imu_to_mono_left.yaml").values()
    poses = poses @ left_from_imu
    inner = (imu["timestamps"] > timestamps[5]) & (imu["timestamps"] < timestamps[-6])
    knots, times = (timestamps - timestamps[0]) / 1e9, (imu["timestamps"][inner] - timestamps[0]) / 1e9
    rotations = RotationSpline(knots, Rotation.from_matrix(poses[:, :3, :3]))
    force = (
        rotations(times).inv().apply(make_interp_spline(knots, poses[:, :3, 3], k=5)(times, 2) + np.array([0, 0, 9.81]))
    )
    noise = read_yaml(root / "imu_noise_calibration/imu.yaml")
    for name, sensor, expected in (
        ("angular_velocities", "gyroscope", rotations(times, 1)),
        ("linear_accelerations", "accelerometer", force),
    ):
        rms = np.sqrt(np.mean((imu[name][inner] - expected) ** 2))
        assert rms == pytest.approx(noise[f"{sensor}_noise_density"] * np.sqrt(400), rel=0.15)


def test_noise_and_the_saved_pattern_are_all_that_part_a_frame_from_a_clean_one(root, tmp_path):
    write_dataset("indoor_fast", replace(TINY, noise=0.0, pattern=0.0), tmp_path)
    assert not np.load(tmp_path / "fast_indoor/fixed_pattern_counts.npy").any()
    offset = np.load(root / "fast_indoor/fixed_pattern_counts.npy")
    assert (offset.mean(), offset.std()) == pytest.approx((0, 9), abs=1e-4)
    for name in ("fast_indoor", "slow_indoor"):
        noisy, clean = (read(folder / name / "adk_right.h5")["images"].astype(float) for folder in (root, tmp_path))
        assert np.sqrt(np.mean((noisy - clean - offset) ** 2)) == pytest.approx(3, rel=0.03)


def test_the_pattern_has_stripes_and_its_gain_vanishes_with_it():
    pattern = draw_pattern((320, 256), 9, np.random.default_rng(0))
    assert np.diff(pattern.offset.mean(0)).std() > 5 and np.diff(pattern.offset.mean(1)).std() > 3
    assert (pattern.gain.mean(), pattern.gain.std()) == pytest.approx((1, 0.002))
    assert (draw_pattern((320, 256), 0, np.random.default_rng(0)).gain == 1).all()


def test_the_seed_alone_decides_the_frames(tmp_path):
    frames = []
    for index, seed in enumerate([0, 0, 1]):
        write_dataset("indoor_slow", replace(LEAST, seed=seed, tau=0.0, readout=0.0), tmp_path / str(index))
        frames.append(read(tmp_path / str(index) / "slow_indoor/adk_right.h5")["images"])
    assert np.array_equal(frames[0], frames[1]) and not np.array_equal(frames[0], frames[2])


def test_scenes_share_a_root_only_with_the_same_settings(tmp_path):
    write_dataset("indoor_slow", LEAST, tmp_path)
    write_dataset("indoor_medium", LEAST, tmp_path)
    assert read_yaml(tmp_path / "simulated.yaml")["scenes"] == ["indoor_medium", "indoor_slow"]
    assert len(read(tmp_path / "slow_indoor/adk_right.h5")["images"]) == 3
    with pytest.raises(InputError, match=r"other settings \(tau\)"):
        write_dataset("indoor_fast", replace(LEAST, tau=0.004), tmp_path)


def test_real_data_is_never_overwritten(tmp_path):
    (tmp_path / "fast_outdoor").mkdir()
    with pytest.raises(InputError, match="not simulated"):
        write_dataset("indoor_fast", LEAST, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["fast_outdoor"]


def test_an_interrupted_run_leaves_no_half_sequence(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(dataset, "mono_image", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_dataset("indoor_fast", LEAST, tmp_path)
    assert read_yaml(tmp_path / "simulated.yaml")["scenes"] == []
    assert not list(tmp_path.rglob("*.h5"))


@pytest.mark.parametrize(
    "change",
    [
        {"seconds": 0},
        {"seconds": 500},
        {"seconds": float("inf")},
        {"width": 8},
        {"width": 64.5},
        {"tau": 8},
        {"tau": float("nan")},
        {"readout": -0.01},
        {"delay": 0.5},
        {"exposure": -1},
        {"noise": -1},
        {"pattern": -1},
        {"lens": "fisheye"},
        {"seed": -1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named_before_anything_is_written(tmp_path, change):
    with pytest.raises(InputError, match=f"simulation.{next(iter(change))} "):
        write_dataset("indoor_fast", replace(LEAST, **change), tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_unknown_scene_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match="indoor_fast"):
        write_dataset("fast_indoor", LEAST, tmp_path)
