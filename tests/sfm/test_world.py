"""Scale and the up direction, and the files that they are read from."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from scipy.spatial.transform import Rotation

from splat_thermal.capture import exif
from splat_thermal.capture.calibration import format_camchain, read_camchain
from splat_thermal.capture.imu import read_mounted_imu
from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm.world import Similarity, from_gps, from_imu

TURN = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix()
SHRUNK = Similarity(0.2, rigid(TURN, np.array([3.0, 1, -2])))


@pytest.fixture(scope="module")
def capture(small_root):
    return open_capture(DataSettings(scene="indoor_fast", root=str(small_root)))


def fixes_at(metres):
    """On the equator, where a degree north and a degree east have known lengths."""
    return metres[:, [1, 0, 2]] / [110574, 111319, 1] + [0, 10, 100]


def test_gps_gives_east_north_and_up_despite_a_wild_fix():
    rng = np.random.default_rng(0)
    metres = rng.uniform(0, [80, 60, 5], (20, 3))
    fixes = fixes_at(metres - metres[0] + rng.normal(0, 0.3, metres.shape))
    fixes[5, 0], fixes[9] = 0.01, np.nan
    scale, world = from_gps(SHRUNK.points(metres), fixes)
    assert scale == pytest.approx(5, rel=0.01)
    assert np.abs(world.points(SHRUNK.points(metres)) - (metres - metres[0])).max() < 1.5


def test_gps_tells_only_what_it_can():
    rng = np.random.default_rng(0)
    line = np.linspace([0, 0, 0], [80, 60, 0], 20)
    scale, world = from_gps(SHRUNK.points(line), fixes_at(line + rng.normal(0, 1, line.shape)))
    assert scale == pytest.approx(5, rel=0.05) and world is None
    room = rng.uniform(0, 1, (20, 3))
    for fixes in (fixes_at(room + rng.normal(0, 3, room.shape)), fixes_at(0 * room), np.empty((0, 3))):
        assert from_gps(room, fixes) == (None, None)


def test_an_imu_gives_the_scale_and_up(capture):
    biased = replace(capture.imu, forces=capture.imu.forces + np.array([0.05, -0.03, 0.04]))
    scale, up = from_imu(SHRUNK.poses(capture.poses), biased)
    assert scale == pytest.approx(5, rel=0.02) and up == pytest.approx(9.81 * TURN[:, 2], abs=0.15)


def test_an_imu_tells_only_what_it_can(capture):
    imu, stamps_ns = capture.imu, capture.poses.stamps_ns
    steady = Poses(
        stamps_ns, rigid(np.tile(np.eye(3), (len(stamps_ns), 1, 1)), np.linspace(0, [1, 0, 0], len(stamps_ns)))
    )
    scale, up = from_imu(steady, replace(imu, forces=0 * imu.forces + [0, 0, 9.81], thermal_from_imu=np.eye(4)))
    assert scale is None and up == pytest.approx([0, 0, 9.81], abs=0.01)
    assert from_imu(capture.poses, replace(imu, stamps_ns=imu.stamps_ns + 10**12)) == (None, None)
    assert from_imu(capture.poses, replace(imu, forces=imu.forces / 9.81)) == (None, None)


def test_the_gyroscope_turns_with_the_thermal_camera(capture):
    imu, poses = capture.imu, capture.poses
    turns = Rotation.from_matrix(poses.world_from_camera[:-1, :3, :3].mT @ poses.world_from_camera[1:, :3, :3])
    nearest = np.searchsorted(imu.stamps_ns, poses.stamps_ns[:-1] + np.diff(poses.stamps_ns) // 2)
    measured = imu.turn_rates[nearest] @ imu.thermal_from_imu[:3, :3].T
    assert np.abs(measured - turns.as_rotvec() / np.diff(poses.stamps_ns)[:, None] * 1e9).mean() < 0.05


def test_an_imu_table_takes_its_mounting_and_clock_from_the_camchain(capture, tmp_path):
    table, path = tmp_path / "imu.csv", tmp_path / "camchain.yaml"
    table.write_text("#timestamp [ns],w_x,w_y,w_z,a_x,a_y,a_z\n10000000,1,2,3,4,5,6\n15000000,1,2,3,4,5,7\n")
    path.write_text(format_camchain(capture.thermal.lens))
    with pytest.raises(InputError, match="T_cam_imu is missing"):
        read_mounted_imu(table, chain := read_camchain(path), chain.cameras[0])
    entry = yaml.safe_load(path.read_text())["cam0"] | {"T_cam_imu": SHRUNK.move.tolist(), "timeshift_cam_imu": 0.004}
    path.write_text(yaml.safe_dump({"cam0": entry}))
    imu = read_mounted_imu(table, chain := read_camchain(path), chain.cameras[0])
    assert imu.stamps_ns.tolist() == [6_000_000, 11_000_000] and imu.forces[1].tolist() == [4, 5, 7]
    assert np.allclose(imu.thermal_from_imu, SHRUNK.move)


def test_stills_give_their_times_lens_and_places(tmp_path):
    for index in range(3):
        tags = Image.Exif()
        tags[IFD.Exif] = {
            Base.DateTimeOriginal: f"2001:09:09 01:46:{40 + 5 * index}",
            Base.SubsecTimeOriginal: "25",
            Base.FocalLength: 13.0,
            Base.FocalPlaneXResolution: 50.0,
            Base.FocalPlaneResolutionUnit: 3,
        }
        place = {GPS.GPSLatitude: (33.0, 30.0, 36.0), GPS.GPSLongitude: (70.0, 15.0, 0.0), GPS.GPSAltitude: 512.5}
        tags[IFD.GPSInfo] = place | {GPS.GPSLatitudeRef: "S", GPS.GPSLongitudeRef: "W"} if index else {}
        Image.new("L", (64, 48), 50 * index).save(tmp_path / f"{index}.jpg", exif=tags)
    stills = open_capture(DataSettings(frames=str(tmp_path)))
    assert (stills.thermal.stamps_ns - 10**18).tolist() == [250_000_000, 5_250_000_000, 10_250_000_000]
    assert stills.thermal.lens.focal == pytest.approx(65) and not stills.calibrated and stills.poses is None
    fixes = exif.fixes(stills.thermal.frames.files)
    assert np.isnan(fixes[0]).all() and fixes[1] == pytest.approx([-33.51, -70.25, 512.5])

    Image.new("L", (64, 48)).save(tmp_path / "3.jpg")
    assert "separate stills" in open_capture(DataSettings(frames=str(tmp_path))).notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"poses": "a.tum", "fps": 9, "distance": 2}, "would be ignored"),
        ({"distance": -1}, "data.distance must be"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        DataSettings(frames="frames", **settings).check()
