from dataclasses import replace

import numpy as np
import pycolmap
import pytest

from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeding import sparse_seeds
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
