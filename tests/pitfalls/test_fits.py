"""Recordings that break other tools, each from its files to restored frames."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from splat_thermal.errors import InputError
from splat_thermal.jobs.opening import opened_capture, placed
from splat_thermal.settings.run import RefineSettings, SensorSettings
from tests.pitfalls.corner import LEVEL, RATE, READOUT, TAU, Corner, fitted

CORNER, STEPS = Corner(), 80
PARTS = "tau readout offset gain", "poses time_offset mounting readout lens levels gains"
# Seven mixes, among which any two of the eleven parts are on and off in all four ways.
MIXES = np.array([[row in rows for rows in list(combinations(range(6), 4))[:11]] for row in range(7)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("corner")


@pytest.fixture(scope="module")
def plain(folder):
    return CORNER.save(folder / "plain")


@pytest.fixture(scope="module")
def usual_error(plain):
    error = CORNER.error(fitted(plain, STEPS)[0])
    assert error < 0.7 * (CORNER.raw()[12] - CORNER.sharp(12)).std()
    return error


def mixed(settings, mix):
    tau, readout, offset, gain, *rest = map(bool, mix)
    refine = RefineSettings(**dict(zip(PARTS[1].split(), rest, strict=True)))
    sensor = SensorSettings(TAU * tau, READOUT * readout, offset=offset, gain=gain)
    return replace(settings, sensor=sensor, refine=replace(refine, gains=refine.gains and refine.levels))


@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: "".join(map(str, mix.astype(int))))
def test_every_pair_of_parts_and_refinements_runs_on_and_off(plain, mix):
    model = fitted(mixed(plain, mix), 6)[0]
    assert all(parameter.isfinite().all() for parameter in (*model.field.parameters(), *model.sensor.parameters()))
    assert CORNER.error(model, [12]) < CORNER.span / 8


def test_a_huge_scene_in_map_coordinates_and_epoch_times_loses_nothing(folder, usual_error):
    origin, epoch_ns = np.array([5e5, 5e6, 100]), 1_700_000_000_123_456_789
    model = fitted(CORNER.save(folder / "far", scale=1000, origin=origin, epoch_ns=epoch_ns), STEPS)[0]
    assert CORNER.error(model) < 1.1 * usual_error
    assert (model.poses().stamps_ns - epoch_ns).tolist() == [frame * 10**9 // RATE for frame in range(CORNER.frames)]
    true = CORNER.poses(np.arange(CORNER.frames) / RATE)[:, :3, 3] * 1000 + origin
    np.testing.assert_allclose(model.poses().world_from_camera[:, :3, 3], true, atol=15, rtol=0)


def test_a_camera_that_never_turns_is_fitted_and_its_reverse_is_refused(folder):
    corner = Corner(turning=0)
    settings = corner.save(folder / "straight")
    assert corner.error(fitted(settings, STEPS)[0]) < 0.7 * (corner.raw()[12] - corner.sharp(12)).std()
    settings.data.poses_as = "world_to_camera"
    with pytest.raises(InputError, match="Read as camera to world"):
        placed(opened_capture(settings), settings)


def test_a_small_spot_fifty_times_hotter_than_the_scenes_range_is_restored(folder):
    corner = Corner(width=128, spot=50 * CORNER.span)
    model, capture = fitted(corner.save(folder / "hot"), 200)
    assert not capture.notes
    true, restored = (
        np.array([view(frame) for frame in (6, 12, 18)], float) - LEVEL
        for view in (corner.sharp, lambda frame: model.restore(frame, model.lens))
    )
    core = true > 0.97 * corner.spot
    assert restored[core].mean() == pytest.approx(true[core].mean(), rel=0.05)


def test_a_shutter_calibration_is_left_out_and_its_step_absorbed(folder, usual_error):
    corner = Corner(frames=48)
    frames, number = corner.raw().copy(), np.arange(48)
    frames[15:30] = frames[14]
    frames[30:] += 150
    model, capture = fitted(corner.save(folder / "shutter", frames, keep=(number < 30) | (number > 32)), STEPS)
    assert capture.notes == ("15 frozen frames, which repeat the one before, are left out.",)
    for index, frame, step in [(14, 14, 0), (15, 33, 150)]:
        error = (model.restore(index, model.lens) - corner.sharp(frame) - step)[8:-8, 8:-8]
        assert abs(error.mean()) < 3 and error.std() < 2 * usual_error


def test_eight_bits_under_automatic_gain_get_a_gain_and_a_level_for_each_frame(folder, usual_error):
    gains, levels = np.linspace(0.35, 0.55, 24)[:, None, None], 128 + 10 * np.sin(np.arange(24) / 3)[:, None, None]
    frames = ((CORNER.raw() - float(LEVEL)) * gains + levels).round().clip(0, 255).astype(np.uint8)
    model = fitted(CORNER.save(folder / "agc", frames), STEPS)[0]
    for frame in (2, 21):
        counts = (model.restore(frame, model.lens) - levels[frame]) / gains[frame] + LEVEL
        assert np.sqrt(np.square(counts - CORNER.sharp(frame))[8:-8, 8:-8].mean()) < 1.6 * usual_error


def test_faint_striped_frames_with_no_poses_register_or_are_explained(folder):
    corner = Corner(frames=16, span=200, stripes=10)
    settings = corner.save(folder / "faint")
    settings.data.poses = None
    path = placed(opened_capture(settings), settings).path.world_from_camera[:, :3, 3]
    true = corner.poses(np.arange(16) / RATE)[:, :3, 3]
    ours, theirs = (np.linalg.norm(points - points[0], axis=1) for points in (path, true))
    np.testing.assert_allclose(ours / ours[-1], theirs / theirs[-1], atol=0.06)

    settings = replace(corner, span=1).save(folder / "faint")
    settings.data.poses = None
    with pytest.raises(InputError, match=r"could be placed.*Supply poses with data\.poses"):
        placed(opened_capture(settings), settings)
