"""From settings to a `Capture`: loose files, and the dataset's layout as the simulator writes it."""

import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.settings.data import DatasetNames, DataSettings
from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.motion import plan_walk
from splat_thermal.simulation.rig import build_rig
from splat_thermal.simulation.scenes import load_scene
from splat_thermal.simulation.schedule import clip, survey
from splat_thermal.simulation.settings import SimulationSettings

LENS = Lens(48, 32, (50.0, 50.0, 23.5, 15.5))
LOOSE = DataSettings(frames="frames", timestamps="times.txt", calibration="camchain.yaml", poses="poses.tum")
TINY = SimulationSettings(width=96, seconds=0.5)


def standing(times):
    return "".join(f"{time:.3f} 0 0 0 0 0 0 1\n" for time in times)


@pytest.fixture
def loose(tmp_path, monkeypatch):
    """Ten frames, 0.1 s apart from zero, each as bright as its number."""
    monkeypatch.chdir(tmp_path)
    Path("frames").mkdir()
    for index in range(10):
        Image.fromarray(np.full((32, 48), index, np.uint16)).save(f"frames/{index}.png")
    Path("times.txt").write_text("\n".join(str(index * 10**8) for index in range(10)))
    Path("camchain.yaml").write_text(format_camchain(LENS))
    Path("poses.tum").write_text(standing(np.arange(10) / 10))


def numbers(capture):
    return [capture.thermal.frames[index][0, 0] for index in range(len(capture.thermal))]


def test_a_folder_called_frames_is_titled_by_its_parent(loose, tmp_path):
    assert open_capture(LOOSE).name == tmp_path.name
    Path("frames").rename("flight")
    assert open_capture(replace(LOOSE, frames="flight")).name == "flight"


@pytest.mark.parametrize("clock", [{}, {"timestamps": None, "fps": 10}])
def test_a_window_and_a_scale_keep_frames_times_and_lens_together(loose, clock):
    capture = open_capture(replace(LOOSE, start=0.3, end=0.7, scale=0.5, **clock))
    assert numbers(capture) == [3, 4, 5, 6, 7]
    assert capture.thermal.stamps_ns.tolist() == [index * 10**8 for index in range(3, 8)]
    assert capture.thermal.frames[0].shape == (16, 24)
    assert capture.thermal.lens == Lens(24, 16, (25, 25, 11.5, 7.5))
    assert not capture.notes


@pytest.mark.parametrize(
    ("changes", "files", "message"),
    [
        *(({name: "absent"}, {}, "absent does not exist") for name in ("frames", "timestamps", "calibration", "poses")),
        ({"frames": "camchain.yaml"}, {}, "Cannot read the frames from camchain.yaml"),
        ({"poses": "frames/0.png"}, {}, "Cannot read the poses from frames/0.png"),
        ({}, {"times.txt": "0.1\n0.2"}, "10 frames, but there are 2 timestamps"),
        ({}, {"camchain.yaml": format_camchain(LENS.scaled(2))}, "48x32, but the calibration is for 96x64"),
        ({}, {"camchain.yaml": format_camchain(replace(LENS, coefficients=(-3, 0, 0, 0)))}, "no usable ray"),
        ({"start": 5}, {}, "0 frames between data.start and data.end.*0.000 to 0.900 s"),
        ({"scale": 0.1}, {}, "under 16 pixels"),
    ],
)
def test_bad_loose_files_are_refused_with_the_cause(loose, changes, files, message):
    for name, text in files.items():
        Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        open_capture(replace(LOOSE, **changes))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("dataset")
    write_dataset("indoor_fast", TINY, root)
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def read(root, **changes):
    return open_capture(DataSettings(**{"scene": "indoor_fast", "root": str(root), **changes}))


def test_poses_mountings_and_lenses_are_the_simulators(original):
    capture, rig = read(original), build_rig(TINY)
    assert capture.simulated
    assert [len(stream) for stream in (capture.thermal, *capture.mono, capture.slow.thermal)] == [28, 15, 5, 20]
    schedules = clip(load_scene("indoor_fast"), TINY.seconds), survey(load_scene("indoor_slow"))
    for part, schedule in zip((capture, capture.slow), schedules, strict=True):
        times = (part.poses.stamps_ns - part.thermal.stamps_ns[0]) / 1e9
        expected = plan_walk(schedule.scene, schedule.seconds)(times) @ rig.thermal.rig_from_camera
        np.testing.assert_allclose(part.poses.world_from_camera, expected, atol=1e-7)
    for stream, camera in zip(
        (capture.thermal, *capture.mono), (rig.thermal, rig.mono_left, rig.mono_right), strict=True
    ):
        mounted = rig.thermal.rig_from_camera @ stream.thermal_from_camera
        np.testing.assert_allclose(mounted, camera.rig_from_camera, atol=1e-12)
        np.testing.assert_allclose(stream.lens.rays, camera.footprints[..., 0], atol=1e-6)
    np.testing.assert_allclose(capture.thermal.lens.undistorted().matrix, rig.thermal.undistorted().matrix)
    with h5py.File(original / "fast_indoor/adk_right.h5", locking=False) as file:
        np.testing.assert_array_equal(capture.thermal.frames[27], file["image_raw/images"][27], strict=True)


def test_a_partial_download_with_other_names_and_own_poses_is_read(original, root):
    poses = read(original).poses
    (root / "own.tum").write_text(format_tum(poses))
    shutil.rmtree(root / "slow_indoor")
    for name in ("simulated.yaml", "fast_indoor/pseudo_ground_truth_poses.h5", "fast_indoor/mono_right.h5"):
        (root / name).unlink()
    (root / "fast_indoor/mono_left.h5").rename(root / "fast_indoor/cam0.h5")
    capture = read(root, poses=str(root / "own.tum"), names=DatasetNames(mono_left="cam0"))
    assert (len(capture.mono), capture.slow, capture.simulated) == (1, None, False)
    np.testing.assert_allclose(capture.poses.world_from_camera, poses.world_from_camera, atol=1e-8)


def test_the_plates_around_a_published_recording_are_left_out(root):
    with h5py.File(root / "fast_indoor/adk_right.h5", "r+") as file:
        stamps = file["image_raw/timestamps"]
        stamps[0], stamps[-1] = 2380 * 10**9, 2520 * 10**9
    capture = read(root)
    assert (len(capture.thermal), capture.notes) == (26, ())


@pytest.mark.parametrize(
    "name", ["fast_indoor/adk_right.h5", "fast_indoor/pseudo_ground_truth_poses.h5", "cam_calibration/camchain.yaml"]
)
def test_a_truncated_or_missing_file_is_named(root, name):
    (root / name).write_bytes((root / name).read_bytes()[:-200])
    with pytest.raises(InputError, match=name):
        read(root)
    (root / name).unlink()
    if "poses" in name:  # They are then estimated.
        assert read(root).poses is None
        return
    with pytest.raises(InputError, match=f"{name} does not exist"):
        read(root)


@pytest.mark.parametrize(
    ("stem", "entry", "change", "message"),
    [
        ("adk_right", "image_raw/timestamps", lambda stamps: stamps[1:], "28 frames, but there are 27 timestamps"),
        ("adk_right", "image_raw/timestamps", lambda stamps: stamps[::-1], "must rise"),
        ("adk_right", "image_raw/images", lambda images: images[:, :64], "96x64, but the calibration is for 96x77"),
        ("adk_right", "image_raw/images", lambda images: images[:0], "holds no frames"),
        ("mono_left", "image_raw/images", None, "mono_left.h5 has no frames called image_raw"),
        ("pseudo_ground_truth_poses", "poses_mono_left/positions", lambda rows: rows[1:], "60 times, 59 positions"),
    ],
)
def test_entries_that_disagree_are_refused_with_both_values(root, stem, entry, change, message):
    with h5py.File(root / f"fast_indoor/{stem}.h5", "r+") as file:
        values = file.pop(entry)[:]
        if change:
            file[entry] = change(values)
    with pytest.raises(InputError, match=message):
        read(root)


def test_a_wrong_root_or_scene_is_an_error(original):
    with pytest.raises(InputError, match="is not a folder"):
        read(original / "absent")
    with pytest.raises(InputError, match="has no folder medium_outdoor"):
        read(original, scene="outdoor_medium")
