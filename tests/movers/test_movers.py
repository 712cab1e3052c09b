import csv
import shutil
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import cv2
import h5py
import numpy as np
import pytest
import torch

import splat_thermal as st
from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.jobs.training import train
from splat_thermal.movers import fast, patches
from splat_thermal.movers.blobs import find_blobs
from splat_thermal.movers.discs import Disc, Evidence
from splat_thermal.movers.flows import Match, strays, velocity_of
from splat_thermal.movers.gaze import Gaze
from splat_thermal.movers.heeding import heed_cells
from splat_thermal.movers.linking import Chain, link
from splat_thermal.movers.patches import Movers, Patch
from splat_thermal.movers.sightings import Sighting
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.settings.run import MethodSettings, SensorSettings
from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.settings import SimulationSettings

PLACES = np.dstack(np.meshgrid(np.arange(80), np.arange(64))).astype(np.float32)


@pytest.fixture(scope="module")
def walked(small_settings, tmp_path_factory):
    """A run whose recording is gone, and the true views' stamps, images and masks."""
    root = tmp_path_factory.mktemp("figure")
    write_dataset(
        "indoor_fast",
        SimulationSettings(width=112, seconds=0.6, movers=["figure", "ball"], ball_speed=10.0, seed=1),
        root,
    )
    run = train(small_settings(200, data={"root": str(root)}, out=str(tmp_path_factory.mktemp("run"))))
    with h5py.File(root / "fast_indoor/pseudo_ground_truth_adk_right.h5") as views:
        stamps, images = views["image_rendered/timestamps"][:], views["image_rendered/images"][:]
    with h5py.File(root / "fast_indoor/movers.h5") as movers:
        masks = {name: movers[f"{name}/masks"][:] for name in movers}
    shutil.rmtree(root)
    return run, stamps, images.astype(float), masks


def test_restore_keeps_the_figure_unless_told_to_remove_it(walked, command):
    run, stamps, images, masks = walked
    errors = {}
    for movers in ("keep", "remove"):
        assert command("restore", f"run={run}", f"out={movers}", "lens=undistorted", f"movers={movers}") is None
        frames = [cv2.imread(f"{movers}/{stamp}.png", cv2.IMREAD_UNCHANGED) for stamp in stamps]
        errors[movers] = np.array(
            [error[mask].mean() for error, mask in zip(abs(images - frames), masks["figure"] == 1, strict=True)]
        )
    assert errors["keep"].max() < 45
    assert np.median(errors["remove"]) > 150


def test_a_ball_stays_sharp_and_apart_as_it_crosses_the_figure(walked):
    run, stamps, images, masks = walked
    model, crossed = load_model(run, torch.device("cpu")), 0
    for stamp, image, ball, figure in zip(stamps.tolist(), images, masks["ball"], masks["figure"], strict=True):
        if (ball == 1).sum() > 20:
            frame, near = model.footage.stamps_ns.index(stamp), cv2.dilate(np.uint8(ball > 0), np.ones((7, 7))) > 0
            assert abs(model.picture(frame, model.lens.undistorted()) - image)[near].mean() < 30
            assert len({patch.track for patch in model.movers.at(frame)} - {0}) == 2
            crossed += figure[near].any()
    assert crossed


def test_the_track_is_in_the_table_and_the_report(walked):
    run = walked[0]
    with (run / "tracks.csv").open() as file:
        rows = max(([*rows] for _, rows in groupby(csv.DictReader(file), itemgetter("track"))), key=len)
    assert len(rows) > 25
    assert np.median([float(row["value"]) for row in rows]) == pytest.approx(23_400, abs=80)
    assert f"Track {rows[0]['track']} lasts" in (run / "report.html").read_text()


def test_the_api_and_the_scores_have_the_same_picture(walked):
    run, model = st.load_run(walked[0], "cpu"), load_model(walked[0], torch.device("cpu"))
    assert np.allclose(run.restore(9), model.picture(9, model.lens), atol=0.5)
    assert np.abs(run.restore(9) - run.restore(9, movers=False)).max() > 200


def test_a_static_scene_has_no_tracks_and_a_rival_looks_for_none(small_run, small_settings):
    assert not load_model(small_run, torch.device("cpu")).movers.tracks
    assert not (small_run / "tracks.csv").exists()
    assert not small_settings(1, method=MethodSettings(name="blend")).finds_movers


@pytest.mark.parametrize(
    "change", [{"movers": ["dog"]}, {"movers": ["ball", "ball"]}, {"ball_speed": 5.0}, {"target_kelvin": 1.0}]
)
def test_bad_movers_are_refused(change):
    with pytest.raises(InputError, match="movers"):
        SimulationSettings(**change).check()


def disc(x, y, radius=5):
    return (np.linalg.norm(PLACES - (x, y), axis=-1) < radius).astype(np.float32)


@pytest.mark.parametrize("contrast", [0.5, -0.5])
def test_a_mover_is_not_heeded_and_a_ghost_is(contrast):
    mover, ghost = contrast * disc(25, 30), contrast * disc(55, 30)
    heed = heed_cells(mover - ghost, ghost, np.ones_like(ghost), True)
    assert heed[30, 25] < 0.01
    assert heed[30, 55] == 1
    assert heed_cells(-ghost, ghost, np.ones_like(ghost), True) is None


@pytest.mark.parametrize(("radius", "early", "late"), [(3, True, True), (7, True, False), (12, False, False)])
def test_only_what_may_be_a_static_thing_is_heeded_a_little(radius, early, late):
    thing, flat = 0.5 * disc(55, 30, radius), np.zeros((64, 80), np.float32)
    assert [heed_cells(thing, flat, flat + 1, when)[30, 55] > 0 for when in (True, False)] == [early, late]


@pytest.fixture(scope="module")
def gaze():
    """A camera that goes sideways past a wall 2 m away, which then moves by a pixel a frame."""
    stamps, poses = np.arange(12) * 20_000_000, np.tile(np.eye(4), (12, 1, 1))
    poses[:, 0, 3] = -0.02 * np.arange(12)
    motion = Motion(Trajectory.through(Poses(stamps, poses)), stamps, 2.0)
    return Gaze(Sensor(Lens(80, 64, (100, 100, 40, 32)), motion, SensorSettings(), 0, torch.device("cpu")))


@pytest.mark.parametrize(
    ("step", "contrast", "track"),
    [
        ((1, 0), 0.5, False),  # On the wall.
        ((4, 0), 0.5, False),  # A pole before it, which the scene lacks.
        ((4, 2), 0.5, True),
        ((-2, 0), 0.5, True),
        ((-0.1, 0), 0.5, True),  # Only what lay far behind the wall could stand still and go so slowly.
        ((4, 2), 0.012, False),
    ],
)
def test_only_a_clear_thing_that_no_fixed_point_explains_makes_a_track(gaze, step, contrast, track):
    flat, blobs = np.zeros((64, 80), np.float32), []
    for frame in range(12):
        residual = contrast * disc(*np.add((40, 32), np.multiply(step, frame - 6)), 2.5)
        blobs += find_blobs(frame, residual, flat, 0.002, flat + 0.5)
    (chain,) = link(blobs, gaze)
    assert chain.verdict(gaze)[1] == track


@pytest.mark.parametrize(("rows", "track"), [([20] * 7 + [45] * 5, False), (range(10, 46, 3), True)])
def test_a_disc_that_leaps_between_still_specks_makes_no_track(gaze, rows, track):
    flat = np.zeros((64, 80), np.float32)
    blobs = [find_blobs(at, disc(30 + at, row, 3), flat, 0.002, flat + 0.5)[0] for at, row in enumerate(rows)]
    assert Chain(blobs, list(gaze.drifts(blobs)), dict.fromkeys(blobs)).verdict(gaze) == (True, track)


@pytest.mark.parametrize(("steps", "track"), [([3, 3], True), ([1, 5], False)])
def test_a_faint_disc_that_goes_by_fits_makes_no_track(gaze, steps, track):
    flat, rows = np.zeros((64, 80), np.float32), 10 + np.cumsum(steps * 6)
    blobs = [find_blobs(at, 0.05 * disc(30 + at, row, 3), flat, 0.002, flat + 0.5)[0] for at, row in enumerate(rows)]
    assert Chain(blobs, list(gaze.drifts(blobs)), dict.fromkeys(blobs)).verdict(gaze) == (True, track)


def streaks(shape, starts):
    """Of a thing that goes further than its own size in a frame, over stripes. Times are in frames."""
    ages = np.linspace(0, 1, 12)
    weights = np.exp(-2 * ages) / np.exp(-2 * ages).sum()
    places = np.tile(PLACES[24:40, 10:70].reshape(-1, 1, 2), (len(starts), 1, 1))
    times = np.repeat(starts, len(places) // len(starts))[:, None] - ages
    inside, behind = shape(places - (40, 32) - times[..., None] * (12, 1)), 0.2 * np.sin(places[..., 0]) + 0 * times
    parts = places, times, weights + 0 * times, behind, (inside * (0.8 - behind)) @ weights, np.full(len(places), 0.01)
    return Evidence(*(part.astype(np.float32) for part in parts))


def test_one_streak_tells_a_disc_and_its_direction():
    evidence = streaks(lambda offsets: np.clip(4.5 - np.linalg.norm(offsets, axis=-1), 0, 1), [0.5])
    starts = (Disc(0.0, np.array([41, 31, speed, 0, 0, 0, 5, 0, 0.5])) for speed in (8, -8))
    right, wrong = (start.fitted(evidence, np.array([3, 3, 6, 6, 0, 0, 2, 0, 0.5])) for start in starts)
    assert right.numbers[[0, 1, 2, 3, 6, 8]] == pytest.approx([40, 32, 12, 1, 4, 0.8], abs=0.1)
    assert evidence.unexplained(wrong.explained(evidence)) > 0.02 > evidence.unexplained(right.explained(evidence))


def test_streaks_give_back_a_sharp_square_and_its_path():
    evidence = streaks(lambda offsets: np.clip(4.5 - np.abs(offsets), 0, 1).prod(-1), [-0.5, 0.5, 1.5])
    sprite = fast.Sprite(Disc(0.0, np.array([41, 31, 11, 0, 0, 0, 4, 0, 0.7])), 15, 1, 1.0)
    assert evidence.unexplained(sprite.fit(evidence)) < 0.02
    patch, image = sprite.patch(0, 1, 0.0), np.zeros((64, 80), np.float32)
    assert patch.path[:2] == pytest.approx(np.array([[40, 32], [12, 1]]), abs=0.4)
    patch.draw(image, PLACES, 1.0)
    square = 0.8 * np.clip(4.5 - np.abs(PLACES - (52, 33)), 0, 1).prod(-1)
    assert np.abs(image - square).sum() < 0.25 * square.sum()


@pytest.mark.parametrize("zoom", [0.3, 1, 4])
@pytest.mark.parametrize("size", [(6, 5), (64, 8), (77, 61), (403, 390)])
def test_patches_drawn_where_they_lie_give_what_the_whole_picture_would(zoom, size):
    random, places, touched = np.random.default_rng(0), cv2.resize(PLACES, size), 0
    places = (places + places[..., ::-1] ** 2 / 300) * np.float32(zoom)
    places[places.sum(-1) > 130 * zoom] = -1e6
    for _ in range(60):
        path, extent = np.outer([1, 0, 0], zoom * random.uniform(-5, 100, 2)), random.uniform(1, 15, 2) * zoom
        patch = Patch(0, 0, path, extent, 0.0, -extent / 2, extent).holding(random.random((3, 4, 2)))
        ours, whole = np.zeros((2, *size[::-1]), np.float32)
        patches.draw_patches([patch], ours, places.__getitem__, 0.0)
        patch.draw(whole, places, 0.0)
        np.testing.assert_allclose(ours, whole, atol=1e-5)
        touched += whole.any()
    assert touched > 5


def test_patches_stay_within_their_room_and_come_back_from_a_checkpoint(monkeypatch):
    monkeypatch.setattr(patches, "MOST_BYTES", 20_000)
    layers, movers = np.random.default_rng(0).random((60, 60, 2)), Movers()
    for frame in range(10):
        patch = Patch(frame, 1, np.ones((3, 2)), np.ones(2), 0.5, np.zeros(2), np.full(2, 60))
        movers.add(patch.holding(layers), 1 / (10 - frame))
    assert movers.bytes <= 20_000
    for before, after in zip(movers, Movers.from_state(movers.state()), strict=True):
        assert np.array_equal(before.layers, after.layers)
        assert after.layers.mean() == pytest.approx(layers.mean(), abs=0.01)


@pytest.mark.parametrize(("drift", "followed"), [(1500, True), (50, False)])
def test_a_faint_speck_is_followed_if_a_pan_smears_it(gaze, drift, followed):
    gaze = Gaze(Sensor(gaze.sensor.lens, gaze.sensor.motion, SensorSettings(tau=0.008), 0, torch.device("cpu")))
    flat = np.zeros((64, 80), np.float32)
    blobs = [find_blobs(at, 0.018 * disc(30, 20, 2.1), flat, 0.002, flat + 0.5)[0] for at in range(2)]
    small = [replace(blob, area=16) for blob in blobs]
    assert Chain(small, [np.array([drift, 0])] * 2).may_move(gaze) == followed


@pytest.mark.parametrize(("frames", "followed"), [(12, True), (8, False)])
def test_a_speck_that_is_not_loud_is_followed_if_it_lasts_and_goes_steadily(gaze, frames, followed):
    flat = np.zeros((64, 80), np.float32)
    images = (0.018 * disc(15 + 2 * at, 10 + 3 * at, 2.5) for at in range(frames))
    blobs = [find_blobs(at, image, flat, 0.002, flat + 0.5)[0] for at, image in enumerate(images)]
    (chain,) = link(blobs, gaze)
    assert not any(blob.loud for blob in blobs)
    assert chain.may_move(gaze) == followed


def test_each_limb_is_put_where_it_was_at_the_timestamp():
    def sighting(frame):  # A trunk that stands, and a hand that swings by 2 pixels a frame.
        image = 0.5 * (disc(22, 32, 12) + disc(55 + 2 * frame, 32, 6))
        image[31:34, 22:55] = 0.5
        image = cv2.GaussianBlur(image, (0, 0), 0.8)
        seen = Sighting(None, None, None, None, np.array([image, image]), 0 * image + 0.002, frame, 0, 0, 0)
        return find_blobs(frame, image, 0 * image, 0.002, 0 * image)[0], seen

    matches, whole = [Match.of(*sighting(0), *sighting(frame)) for frame in (-1, 1)], np.array([[0, 0], [80, 64]])
    velocity = velocity_of(matches, np.zeros(2))
    moves = 0.5 * velocity + strays(matches, whole, velocity, np.full((64, 1, 1), 0.5))
    assert moves[32, 10] == pytest.approx([0, 0], abs=0.2)
    assert moves[32, 61] == pytest.approx([1, 0], abs=0.25)


def test_a_crowd_keeps_a_chain_for_each_of_its_members(gaze):
    flat, places = np.zeros((64, 80), np.float32), [(x, y) for x in range(6, 66, 14) for y in range(6, 60, 14)]
    crowds = (sum(disc(x + frame, y, 2) for x, y in places) for frame in range(8))
    chains = link([b for at, crowd in enumerate(crowds) for b in find_blobs(at, crowd, flat, 0.002, flat + 0.5)], gaze)
    assert [len(chain.blobs) for chain in chains] == [8] * len(places)
