"""Poses for captures that come without them, against the simulator's exact ones."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD
from scipy.ndimage import gaussian_filter, shift
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.habits import without_habits
from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import inverse, rigid, transform
from splat_thermal.jobs.training import train
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RunSettings, Timing, TrainSettings
from splat_thermal.sfm import from_thermal
from splat_thermal.sfm.clearing import Cleared
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.place_thermal import _with_lens
from splat_thermal.sfm.placing import place
from splat_thermal.sfm.tracks import track
from splat_thermal.sfm.world import resampled
from splat_thermal.simulation.world import load_world

ADK = Timing(tau=0.008, readout=0.01423, delay=0.0005)
POSES = "pseudo_ground_truth_poses.h5"


@pytest.fixture(scope="module")
def exact(small_root):
    return open_capture(DataSettings(scene="indoor_fast", root=str(small_root)))


@pytest.fixture(scope="module")
def root(small_root, tmp_path_factory):
    return shutil.copytree(small_root, tmp_path_factory.mktemp("unposed") / "root")


def placed(data, sensor=ADK, **options):
    data.check()
    return place(open_capture(data), data, sensor, **options)


def without(root, *sequences, **settings):
    """The capture as it is placed while those sequences have no pose file."""
    files = [root / sequence / POSES for sequence in sequences]
    hidden = [file.rename(file.with_suffix(".hidden")) for file in files]
    try:
        return placed(DataSettings(scene="indoor_fast", root=str(root), **settings))
    finally:
        for file, away in zip(files, hidden, strict=True):
            away.rename(file)


def compare(ours, theirs):
    """After the best rigid alignment: the scale that is left, and the rms errors in metres and degrees."""
    a, b = (poses[:, :3, 3] - poses[:, :3, 3].mean(0) for poses in (ours, theirs))
    a, scale = Rotation.align_vectors(b, a)[0].apply(a), np.linalg.norm(b) / np.linalg.norm(a)
    turns = Rotation.from_matrix(theirs[:, :3, :3] @ ours[:, :3, :3].mT)
    degrees = np.degrees((turns * turns.mean().inv()).magnitude())
    return scale, np.sqrt(np.square(scale * a - b).sum(1).mean()), np.sqrt(np.square(degrees).mean())


def true_poses(exact, capture):
    return resampled(exact.poses, capture.poses.stamps_ns).world_from_camera


def save(folder, frames):
    folder.mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame.astype(np.uint16)).save(folder / f"{index}.png")
    return str(folder)


def test_a_capture_that_lacks_nothing_is_left_alone(exact):
    assert place(exact, DataSettings(), ADK) is exact


def test_the_rig_gives_metres_and_one_world_for_both_sequences(root, exact):
    capture = without(root, "fast_indoor", "slow_indoor")
    assert (capture.placement.source, capture.placement.scale, capture.placement.unplaced) == ("rig", "baseline", 0)
    ours = np.vstack([capture.poses.world_from_camera, capture.slow.poses.world_from_camera])
    truth = np.vstack([true_poses(exact, capture), true_poses(exact.slow, capture.slow)])
    scale, metres, degrees = compare(ours, truth)
    assert abs(scale - 1) < 0.01 and metres < 0.005 and degrees < 0.1
    assert capture.placement.upright and np.abs(ours[:, 2, :3] - truth[:, 2, :3]).max() < 0.02


def test_estimated_poses_land_in_the_slow_pass_s_world(root, exact):
    capture = without(root, poses="estimate")
    assert capture.placement.source == "rig"
    assert np.abs(capture.poses.world_from_camera - true_poses(exact, capture)).max() < 0.02
    centre = capture.poses.world_from_camera[:, :3, 3].mean(0)
    ranges = np.linalg.norm(capture.points - centre, axis=1)
    traced = load_world("indoor", 0).trace(
        np.tile(centre, (len(ranges), 1)), (capture.points - centre) / ranges[:, None]
    )
    assert np.median(np.abs(ranges / traced[0] - 1)) < 0.02


def test_a_slow_pass_lands_in_the_named_sequence_s_world(exact):
    slow = replace(exact.slow, poses=None, thermal=exact.slow.thermal.only(np.arange(8)))
    capture = place(replace(exact, slow=slow, thermal=exact.thermal.only(np.arange(16))), DataSettings(), ADK)
    assert capture.placement.source == "given" and len(capture.slow.thermal) >= 6
    assert np.abs(capture.slow.poses.world_from_camera - true_poses(exact.slow, capture.slow)).max() < 0.03


def test_a_dark_rig_falls_back_on_thermal_frames_and_the_imu(exact):
    def dark(mono):
        black = np.zeros(mono.frames.size[::-1], np.uint8)
        return replace(mono, frames=replace(mono.frames, read=lambda _: black, source="dark"))

    night = replace(exact, poses=None, mono=tuple(map(dark, exact.mono)), slow=None)
    capture = place(night, DataSettings(), ADK)
    assert (capture.placement.source, capture.placement.scale, capture.placement.unplaced) == ("thermal", "imu", 0)
    assert "monochrome pair placed too few" in capture.notes[0] and capture.placement.upright
    assert np.array_equal(capture.poses.stamps_ns, exact.thermal.stamps_ns)
    ours, truth = capture.poses.world_from_camera, true_poses(exact, capture)
    scale, metres, degrees = compare(ours, truth)
    assert abs(scale - 1) < 0.05 and metres < 0.015 and degrees < 0.4
    assert np.abs(ours[:, 2, :3] - truth[:, 2, :3]).max() < 0.05


def test_results_are_cached_and_the_same_on_every_run(exact, monkeypatch, tmp_path):
    alone = replace(exact, poses=None, mono=(), thermal=exact.thermal.only(np.arange(12)))
    first = place(alone, DataSettings(), ADK)
    with monkeypatch.context() as patch:
        patch.setattr(from_thermal, "_solve", None)
        assert np.array_equal(place(alone, DataSettings(), ADK).points, first.points)
    monkeypatch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path))
    assert np.array_equal(place(alone, DataSettings(), ADK).poses.world_from_camera, first.poses.world_from_camera)


def test_frames_and_a_rate_are_enough_for_a_fit(exact, tmp_path):
    data = DataSettings(frames=save(tmp_path / "frames", list(exact.thermal.frames)), fps=60.43, distance=3.0)
    capture = placed(data, Timing(tau=0.01, readout=0.008), free_readout=True)
    assert capture.placement.lens_estimated and abs(capture.thermal.lens.focal / exact.thermal.lens.focal - 1) < 0.05
    assert abs(capture.placement.readout - ADK.readout) < 0.003
    true_times = exact.thermal.stamps_ns - exact.thermal.stamps_ns[0]
    assert capture.placement.dropped == 2 and np.abs(capture.thermal.stamps_ns - true_times).max() < 1e6
    local = transform(inverse(capture.poses.world_from_camera[0]), capture.points)
    central = np.linalg.norm(local[:, :2], axis=1) < 0.06 * local[:, 2]
    assert capture.placement.scale == "distance" and np.median(local[central, 2]) == pytest.approx(3, rel=0.1)

    run = train(RunSettings(data=data, train=TrainSettings(steps=2), device="cpu", out=str(tmp_path / "run")))
    assert "Thermal features placed" in (run / "report.html").read_text()


def test_given_poses_are_kept_when_only_the_lens_is_missing(exact):
    guess = replace(exact.thermal.lens, intrinsics=(160, 160, 79.5, 63.5), coefficients=(0, 0, 0, 0))
    capture = place(
        replace(exact, thermal=replace(exact.thermal.only(np.arange(30)), lens=guess), calibrated=False),
        DataSettings(),
        replace(ADK, readout=0.008),
        free_readout=True,
    )
    assert abs(capture.placement.readout - ADK.readout) < 0.003
    assert capture.poses is exact.poses and capture.points is None and capture.placement.lens_estimated
    assert abs(capture.thermal.lens.focal / exact.thermal.lens.focal - 1) < 0.05


def test_stills_need_no_times_and_a_blank_one_is_counted(exact, tmp_path):
    frames = [*exact.slow.thermal.frames, np.full(exact.thermal.frames[0].shape, 23000)]
    (tmp_path / "lens.yaml").write_text(format_camchain(exact.thermal.lens))
    capture = placed(DataSettings(frames=save(tmp_path / "stills", frames), calibration=str(tmp_path / "lens.yaml")))
    assert capture.placement.unplaced == len(frames) - len(capture.thermal) and 1 <= capture.placement.unplaced <= 4
    assert capture.placement.scale == "arbitrary" and not capture.placement.upright and "arbitrary" in capture.notes[-1]
    truth = resampled(exact.slow.poses, exact.slow.thermal.stamps_ns[capture.thermal.frames.indices])
    assert compare(capture.poses.world_from_camera, truth.world_from_camera)[2] < 1


def test_stills_with_gps_are_placed_east_north_and_up(exact, tmp_path):
    stills = replace(exact.slow, poses=None, mono=(), thermal=exact.slow.thermal.only(np.arange(10)))
    metres = resampled(exact.slow.poses, stills.thermal.stamps_ns).world_from_camera[:, :3, 3]
    files = tuple(tmp_path / f"{index}.jpg" for index in range(len(metres)))
    for file, (east, north, up) in zip(files, metres + 100, strict=True):
        tags = Image.Exif()
        place_tags = {GPS.GPSLatitude: (0, 0, north / 30.715), GPS.GPSLongitude: (0, 0, east / 30.922)}
        tags[IFD.GPSInfo] = place_tags | {GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "E", GPS.GPSAltitude: up}
        Image.new("L", (16, 16)).save(file, exif=tags)
    stills = replace(stills, thermal=replace(stills.thermal, frames=replace(stills.thermal.frames, files=files)))
    capture = place(stills, DataSettings(), Timing())
    assert capture.placement.scale == "gps" and capture.placement.upright and "east, north" in capture.notes[-1]
    kept = metres[capture.thermal.frames.indices]
    assert np.abs(capture.poses.world_from_camera[:, :3, 3] - (kept - kept[0])).max() < 0.1


def test_dead_pixels_do_not_hold_the_features(exact):
    dead = np.random.default_rng(0).random(exact.thermal.frames[0].shape) < 0.003
    stream = exact.thermal.only(np.arange(20))
    stream = replace(stream, frames=stream.frames.mapped(lambda frame: frame * ~dead, "dead"))
    capture = place(without_habits(replace(exact, poses=None, mono=(), thermal=stream)), DataSettings(), ADK)
    assert compare(capture.poses.world_from_camera, true_poses(exact, capture))[2] < 0.4


def test_a_masked_overlay_does_not_hold_the_features(exact):
    stream, mask = exact.thermal.only(np.arange(20)), np.ones(exact.thermal.frames[0].shape, bool)
    mask[80:] = False
    rig = exact.thermal.frames[40]  # Its own parts, which stay in place and are as full of detail as the scene.
    stream = replace(stream, frames=stream.frames.mapped(lambda frame: np.where(mask, frame, rig), "rig"), mask=mask)
    seen = track(Cleared(stream, flow := Flow.of(stream)))[0]
    assert flow.joined.all() and seen.pixels[:, 1].max() < 73
    capture = place(replace(exact, poses=None, mono=(), thermal=stream), DataSettings(), ADK)
    assert len(capture.thermal) == 20 and compare(capture.poses.world_from_camera, true_poses(exact, capture))[2] < 0.8


@pytest.mark.parametrize(
    ("kind", "fps", "why"), [("noise", 60, "too little detail"), ("rest", 60, "must travel"), ("noise", None, "Stills")]
)
def test_too_few_placed_frames_are_explained(tmp_path, kind, fps, why):
    rng = np.random.default_rng(0)
    scene = gaussian_filter(rng.normal(0, 1000, (96, 128)), 2) * (kind == "rest")
    frames = [23000 + shift(scene, rng.normal(0, 0.05, 2)) + rng.normal(0, 3, scene.shape) for _ in range(5)]
    with pytest.raises(InputError, match=rf"Only \d of 5 frames.*{why}.*data\.poses"):
        placed(DataSettings(frames=save(tmp_path / "frames", frames), fps=fps))


@pytest.mark.parametrize(("degrees", "doubted"), [(5, True), (30, False)])
def test_a_lens_is_doubted_if_the_view_hardly_turns(exact, degrees, doubted):
    turns = Rotation.from_rotvec(np.outer(np.linspace(-degrees, degrees, 9), [0, 1, 0]), degrees=True).as_matrix()
    lens = np.array([*exact.thermal.lens.intrinsics, 0, 0, 0, 0])
    found = from_thermal.ThermalPath(None, 0, 0, rigid(turns, np.zeros(3)), None, lens, np.nan, 0.1)
    assert ("poorly told" in _with_lens(exact, found).notes[-1]) == doubted
