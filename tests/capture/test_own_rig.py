"""A rig with a stereo pair and a slow pass gives the same capture, however it is saved."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings
from tests.capture import resaving

CAMCHAIN = "cam_calibration/camchain.yaml"


@pytest.fixture(scope="module")
def original(small_root):
    return open_capture(DataSettings("indoor_fast", str(small_root)))


@pytest.mark.parametrize("save", [resaving.as_ros1, resaving.as_mcap, resaving.as_utm])
def test_saved_again(original, small_root, tmp_path, save):
    data = DataSettings(**save(original, tmp_path, small_root / CAMCHAIN))
    data.check()
    resaving.assert_same(open_capture(data), original, resaving.UTM * (save is resaving.as_utm))


@pytest.fixture
def loose(small_root):
    """The dataset's files, named one by one."""
    files = {"frames": "adk_right", "mono_left": "mono_left", "mono_right": "mono_right"}
    files = {name: f"{small_root}/fast_indoor/{stem}.h5" for name, stem in files.items()}
    return files | {"calibration": str(small_root / CAMCHAIN), "slow": f"{small_root}/slow_indoor/adk_right.h5"}


def test_the_slow_pass_has_the_same_files_beside_it(original, loose, small_root):
    capture = open_capture(DataSettings(**loose, poses=f"{small_root}/fast_indoor/pseudo_ground_truth_poses.h5"))
    assert [len(stream) for stream in capture.slow.mono] == [len(stream) for stream in original.slow.mono]
    np.testing.assert_array_equal(capture.slow.poses.world_from_camera, original.slow.poses.world_from_camera)


def test_a_rig_that_cannot_be_used_is_refused_with_the_cause(loose, small_root, tmp_path):
    nameless = shutil.copy(loose["mono_left"], tmp_path / "a.h5")
    np.save(tmp_path / "untimed.npy", np.zeros((3, 32, 32), np.uint8))
    for changes, message in [
        ({"calibration": None}, "data.mono_left needs data.calibration"),
        ({"mono_left": None}, "data.mono_right needs data.mono_left"),
        ({"mono_right": None}, "data.slow needs poses"),
        ({"mono_left": f"{small_root}/slow_indoor/mono_left.h5"}, "data.mono_left runs from"),
        ({"mono_left": f"{tmp_path}/untimed.npy"}, "data.mono_left_timestamps"),
        ({"mono_left": loose["frames"]}, "no camera of its own for data.mono_left"),
        ({"frames": str(nameless)}, "several cameras. Name one with data.camera"),
        ({"slow_poses": f"{small_root}/fast_indoor/pseudo_ground_truth_poses.h5"}, "slow pass's poses run from"),
        ({"slow": None, "slow_poses": "a.tum"}, "ignored without data.slow"),
        ({"imu": "imu.csv", "fps": 60, "slow": None, "mono_left": None, "mono_right": None}, "own times"),
    ]:
        with pytest.raises(InputError, match=message):
            (data := DataSettings(**loose | changes)).check()
            open_capture(data)


def test_the_pair_knows_its_clock_from_kalibrs_shifts(loose, tmp_path):
    chain = yaml.safe_load(Path(loose["calibration"]).read_text())
    for entry in chain.values():
        entry |= {"T_cam_imu": np.eye(4).tolist(), "timeshift_cam_imu": 0.004 if "mono" in entry["rostopic"] else -0.03}
    (tmp_path / "chain.yaml").write_text(yaml.safe_dump(chain))
    capture = open_capture(DataSettings(**loose | {"calibration": str(tmp_path / "chain.yaml"), "slow": None}))
    assert [stream.ahead for stream in capture.mono] == pytest.approx([-0.034] * 2)
