from dataclasses import replace

import numpy as np
import pycolmap
import pytest

from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm import triangulation
from splat_thermal.sfm.features import extract
from splat_thermal.sfm.filling import fill
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeding import sparse_seeds, stereo_surfaces
from splat_thermal.sfm.seeds import _medians
from splat_thermal.simulation.world import load_world

COUNTS_PER_KELVIN = 60


@pytest.fixture(scope="module")
def capture(small_root):
    return open_capture(DataSettings("indoor_fast", str(small_root)))


def posed(capture):
    return Posed(capture.thermal, Trajectory.through(capture.poses), 0.0005 - 0.008, 0.01423)


def errors(capture):
    """The seeds' median errors in relative depth and in kelvin, against rays traced from the middle of the path."""
    thermal = posed(capture)
    seeds, origin = sparse_seeds(capture, thermal), thermal.trajectory.origin.numpy()
    depths = np.linalg.norm(seeds.points, axis=1)
    rays = seeds.points / depths[:, None]
    distances, counts = load_world("indoor", 0).trace(np.broadcast_to(origin, rays.shape).copy(), rays)
    return np.median(np.abs(depths / distances - 1)), np.median(np.abs(seeds.counts - counts)) / COUNTS_PER_KELVIN


def test_stereo_seeds_lie_on_the_surfaces_and_have_their_values(capture):
    depth, kelvin = errors(capture)
    assert depth < 0.01
    assert kelvin < 0.3


def test_thermal_frames_alone_give_seeds(capture):
    depth, kelvin = errors(replace(capture, mono=(), slow=None))
    assert depth < 0.05
    assert kelvin < 1.0


def colmap_model(points, folder):
    model = pycolmap.Reconstruction()
    for point in points:
        model.add_point3D(point, pycolmap.Track())
    (folder / "sparse/0").mkdir(parents=True)
    model.write(folder / "sparse/0")
    return folder


def test_a_users_own_model_gives_the_points(capture, tmp_path):
    thermal = posed(capture)
    points = sparse_seeds(capture, thermal).points[::2]
    seeds = sparse_seeds(capture, thermal, colmap_model(points + thermal.trajectory.origin.numpy(), tmp_path))
    assert len(seeds) > 0.8 * len(points)
    assert np.linalg.norm(seeds.points[:, None] - points, axis=-1).min(1).max() < 1e-6


def test_a_model_with_nothing_in_view_is_refused(capture, tmp_path):
    with pytest.raises(InputError, match="world frame"):
        sparse_seeds(capture, posed(capture), colmap_model(np.ones((5, 3)), tmp_path))


def test_triangulating_in_groups_finds_the_surfaces_too(capture, monkeypatch):
    monkeypatch.setattr(triangulation, "MANY_KEYFRAMES", 12)
    assert errors(replace(capture, slow=None))[0] < 0.015


def along(capture, metres, seconds_apart=0.02):
    """A camera that travels along x, 4 m from what it sees, and never turns."""
    stamps_ns = np.arange(len(metres)) * round(seconds_apart * 1e9)
    path = Trajectory.through(
        Poses(stamps_ns, rigid(np.tile(np.eye(3), (len(metres), 1, 1)), np.outer(metres, [1, 0, 0])))
    )
    return Posed(replace(capture.thermal, stamps_ns=stamps_ns), path, depth=4.0)


@pytest.mark.parametrize(("count", "seconds_apart"), [(10_000, 0.02), (300, 2)])
def test_keyframes_cover_a_long_walk_or_flight(capture, count, seconds_apart):
    metres = np.linspace(0, 300, count)
    chosen = metres[along(capture, metres, seconds_apart).keyframes()]
    assert np.diff([0, *chosen, 300]).max() < 1.3 and len(chosen) < 600


def test_more_passes_over_the_same_ground_add_no_keyframes(capture):
    few, many = (len(along(capture, 5 * np.sin(np.arange(count) / 97)).keyframes()) for count in (2000, 20_000))
    assert many < 1.2 * few < 100


def test_medians_by_group():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(size=40), rng.integers(1, 15, 40)
    expected = [np.median(values[groups == group]) if group in groups else np.nan for group in range(17)]
    assert np.allclose(_medians(values, groups, 17), expected, equal_nan=True)


def test_no_feature_and_no_seed_comes_from_masked_pixels(capture):
    mask = np.ones(capture.thermal.frames[0].shape, bool)
    mask[40:90, 50:110] = False
    frames = capture.thermal.frames.mapped(lambda frame: np.where(mask, frame, 60_000), "overlaid")
    overlaid = replace(capture, thermal=replace(capture.thermal, frames=frames, mask=mask), slow=None)
    x, y = extract(capture.thermal.frames[0], mask).pixels.T
    assert len(x) > 20 and not ((abs(x - 79.5) < 35) & (abs(y - 64.5) < 30)).any()
    sparse = sparse_seeds(overlaid, posed(overlaid))
    assert (sparse + fill(sparse, posed(overlaid), 10**5)[0]).counts.max() < 24_000


def test_stereo_seeds_heed_the_pairs_own_clock(capture):
    late = [replace(mono, stamps_ns=mono.stamps_ns + 30_000_000, ahead=0.03) for mono in capture.mono]
    assert errors(replace(capture, mono=tuple(late)))[0] < 0.01


def depth_errors(points, thermal):
    distances = load_world("indoor", 0).trace(thermal.trajectory.origin.numpy(), points)[0]
    return np.abs(np.linalg.norm(points, axis=1) / distances - 1)


def test_the_pairs_dense_depth_improves_the_fill(capture):
    thermal = posed(capture)
    sparse = sparse_seeds(capture, thermal)
    surfaces = stereo_surfaces(capture, thermal, sparse)
    assert np.median(depth_errors(np.vstack(surfaces.clouds), thermal)) < 0.02
    without, using = (fill(sparse, thermal, 10**5, *more)[0].points for more in ([], [surfaces]))
    assert np.mean(depth_errors(using, thermal) > 0.05) < np.mean(depth_errors(without, thermal) > 0.05)


def test_dense_depth_that_contradicts_the_points_is_not_used(capture):
    thermal = posed(capture)
    sparse = sparse_seeds(capture, thermal)
    assert not any(map(len, stereo_surfaces(capture, thermal, replace(sparse, points=sparse.points / 2)).clouds))


def test_the_fill_keeps_to_its_limit_and_covers_as_much(capture):
    thermal = posed(capture)
    sparse = sparse_seeds(capture, thermal)
    (_, views), (few, same) = fill(sparse, thermal, 10**5), fill(sparse, thermal, 1000)
    assert 500 < len(few) <= 1000 and same == pytest.approx(views, rel=0.25)
