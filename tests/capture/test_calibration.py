import cv2
import numpy as np
import pytest
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from splat_thermal.capture.calibration import format_camchain, read_camchain
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import MODELS, Lens
from splat_thermal.geometry.poses import rigid_from_xyzw

LENSES = st.builds(
    Lens,
    st.integers(16, 2048),
    st.integers(16, 2048),
    st.tuples(*[st.floats(1, 5000)] * 4),
    st.sampled_from(MODELS),
    st.tuples(*[st.floats(-1, 1)] * 4),
)
SAVINGS = {
    "clean": lambda text: text,
    "opencv": lambda text: "%YAML:1.0\n---\n" + text,
    "windows": lambda text: "\ufeff%YAML:1.0\r\n" + text.replace("\n", "\r\n"),
    "trailing_commas": lambda text: text.replace("]", ",]"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "pasted": lambda text: text.replace(": ", ":\u00a0").replace("-", "\N{MINUS SIGN}"),
    "capitals": lambda text: text.replace("pinhole", "Pinhole").replace("radtan", "RadTan"),
    "bare_exponents": lambda text: text.replace(".0e", "e"),
}
ENTRY = yaml.safe_load(format_camchain(Lens(64, 48, (50.0, 50.0, 31.5, 23.5))))["cam0"]
ROS = """image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [50, 0, 31, 0, 51, 23, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0.1, 0.001, 0.002, 0.3]}
"""
MOUNTS = rigid_from_xyzw(np.random.default_rng(0).normal(size=(3, 4)), np.random.default_rng(1).normal(size=(3, 3)))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "camchain.yaml"

    def read(content):
        if not isinstance(content, str):
            content = yaml.safe_dump({f"cam{index}": ENTRY | changes for index, changes in enumerate(content)})
        path.write_bytes(content.encode())
        return read_camchain(path)

    return read


@pytest.mark.parametrize("saving", SAVINGS)
@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(lens=LENSES)
def test_a_lens_comes_back_however_it_is_saved(read, saving, lens):
    assert read(SAVINGS[saving](format_camchain(lens))).find(None).lens == lens


def test_mountings_chain_from_the_previous_camera_or_from_the_imu(read):
    chained = read([{}, *({"T_cn_cnm1": (MOUNTS[n] @ np.linalg.inv(MOUNTS[n - 1])).tolist()} for n in (1, 2))])
    for chain in (chained, read([{"T_cam_imu": mount.tolist()} for mount in MOUNTS])):
        found = chain.a_from_b(chain.find("cam2"), chain.find("cam0"))
        np.testing.assert_allclose(found, MOUNTS[2] @ np.linalg.inv(MOUNTS[0]), atol=1e-12)


def test_a_camera_is_found_by_name_or_by_a_part_of_its_topic(read):
    chain = read([{"rostopic": "/adk/left/image_raw"}, {"rostopic": "/adk/right/image_raw"}])
    assert [chain.find(name).name for name in ("cam1", "adk_right", "/adk/left")] == ["cam1", "cam1", "cam0"]
    for name, message in [(None, "several cameras"), ("adk", "2 cameras that match"), ("mono", "0 cameras")]:
        with pytest.raises(InputError, match=f"{message}.*data.camera: cam0 .*adk/right"):
            chain.find(name)
    with pytest.raises(InputError, match="T_cn_cnm1 is missing"):
        chain.a_from_b(*chain.cameras)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no cam0 entry"),
        ("image_width: 640", "no cam0 entry"),
        ("cam0:\n  intrinsics: [1, 2", "Cannot read the calibration .* line 2"),
        ("cam0:\n  intrinsics: [1, 2, 3, 4]", r"missing \(distortion_model\)"),
        ([{"camera_model": "omni"}], "omni-radtan"),
        ([{"distortion_model": "fov"}], "pinhole-fov"),
        ([{"distortion_model": None}], "Calibrate it as"),
        ([{"distortion_coeffs": [0] * 3}], "4 distortion coefficients"),
        ([{"intrinsics": [0, 50, 32, 24]}], "above zero"),
        ([{"intrinsics": [50, 50, float("nan"), 24]}], "finite"),
        ("target_type: aprilgrid\ntagCols: 6", "goes in data.board"),
        ("cam0: {}\ncam0: {}", "stands twice"),
        (ROS.replace("plumb_bob", "fov"), "pinhole-fov"),
        (ROS.replace("distortion_model", "#").replace(", 0.3]", "]"), "could be of either model"),
        (ROS.replace("0.3]", "0.3, 0, 0, 0, 0.1, 0, 0, 0]"), "thin prism"),
        (ROS.replace("50, 0, 31", "50, 2, 31"), "skewed"),
        (ROS.replace("[50, 0, 31, 0, 51, 23, 0, 0, 1]", "[50, 0, 0, 0, 51, 0, 31, 23, 1]"), "must be .fx, 0, cx"),
        (ROS.replace("[50, 0, 31, 0, 51, 23, 0, 0, 1]", str([0] * 9)), "not calibrated"),
        (ROS.partition(" {rows: 1")[0], "Cannot read the calibration"),
        (ROS.replace("image_", "#"), "no image_width"),
        *(
            ([{}, {"T_cn_cnm1": wrong.tolist()}], "mounting of cam1")
            for wrong in (MOUNTS[0].T, MOUNTS[0, :3], np.diag([2, 0.5, 1, 1]), np.diag([1, 1, -1, 1]))
        ),
    ],
)
def test_a_bad_camchain_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_ros_camera_info_is_read_from_its_file_or_from_an_echo_of_its_topic(read):
    lens = Lens(64, 48, (50, 51, 31, 23), "radtan", (-0.2, 0.1, 0.001, 0.002, 0.3, 0, 0, 0))
    echo = "height: 48\nwidth: 64\nD: [-0.2, 0.1, 0.001, 0.002, 0.3]\nK: [50, 0, 31, 0, 51, 23, 0, 0, 1]\n---\n"
    assert [read(text).find(None).lens for text in (ROS, echo * 2, format_camchain(lens))] == [lens] * 3
    assert read(ROS.replace("plumb_bob", "equidistant").replace(", 0.3]", "]")).find(None).lens.model == "equidistant"


@pytest.mark.parametrize(("suffix", "count"), [("yml", 5), ("xml", 8), ("json", 14)])
def test_opencvs_own_files_project_as_opencv_does(tmp_path, suffix, count):
    k = np.array([[50.0, 0, 31], [0, 51, 23], [0, 0, 1]])
    d = np.array([[-0.2, 0.1, 0.001, 0.002, 0.03, 0.05, -0.02, 0.01, *[0] * 6][:count]])
    file = cv2.FileStorage(str(path := tmp_path / f"lens.{suffix}"), cv2.FILE_STORAGE_WRITE)
    for name, value in {"image_width": 64, "image_height": 48, "cameraMatrix": k, "distCoeffs": d}.items():
        file.write(name, value)
    file.release()
    lens, rays = read_camchain(path).find(None).lens, np.random.default_rng(0).uniform(-0.6, 0.6, (20, 2))
    expected = cv2.projectPoints(np.hstack([rays, np.ones((20, 1))]), np.zeros(3), np.zeros(3), k, d)[0][:, 0]
    np.testing.assert_allclose(lens.project(torch.from_numpy(rays)), expected, atol=1e-9)
    assert lens.usable.all()


def test_a_mounting_may_be_given_from_the_camera_to_the_imu(read):
    chain = read([{"T_imu_cam": MOUNTS[0].tolist(), "timeshift_cam_imu": 0.01}])
    mount, ahead = chain.imu(chain.cameras[0])
    np.testing.assert_allclose(mount @ MOUNTS[0], np.eye(4), atol=1e-12)
    assert ahead == 0.01
