import numpy as np
import pytest

from splat_thermal.errors import InputError
from splat_thermal.simulation import tracer
from splat_thermal.simulation.surfaces import Surface, build_surfaces, face_axes
from splat_thermal.simulation.textures import Paint
from splat_thermal.simulation.world import LEVEL, World, load_world

SKY = Paint(np.full((1, 1), -20.0), np.zeros((1, 1)))
FLAT = {"kelvin": 2, "contrast": 0, "texel": 0.1}


def world_of(*entries):
    rng = np.random.default_rng(0)
    return World([surface for entry in entries for surface in build_surfaces(entry | FLAT, rng)], SKY)


@pytest.mark.parametrize(
    ("entry", "distance"),
    [
        ({"kind": "box", "size": [1, 2, 3]}, 4),
        ({"kind": "box", "size": [1, 2, 3], "yaw": 90}, 4.5),
        ({"kind": "box", "size": [2, 2, 2], "yaw": 45}, 5 - np.sqrt(2)),
        ({"kind": "sphere", "diameter": 3}, 3.5),
        ({"kind": "cylinder", "diameter": 0.02, "height": 1}, 4.99),
        ({"kind": "panel", "face": "front", "size": [1, 1]}, 5),
    ],
)
def test_a_shape_is_hit_at_its_distance_and_missed_beside_it(entry, distance):
    world = world_of(entry | {"centre": [0, 5, 0]})
    distances, counts = world.trace(np.zeros(3), np.array([[0, 7, 0], [0, -1, 0], [1, 1, 0], [0, 1, 1]]))
    np.testing.assert_allclose(distances, [distance, np.inf, np.inf, np.inf], rtol=1e-5)
    np.testing.assert_allclose(counts, LEVEL + 60 * np.array([2, -20, -20, -20]))


def test_the_nearest_surface_wins_in_any_order():
    near, far = ({"kind": "sphere", "diameter": 1, "centre": [0, y, 0]} for y in (2, 4))
    for world in (world_of(near, far), world_of(far, near)):
        assert world.trace(np.zeros(3), np.array([[0, 1, 0]]))[0] == pytest.approx(1.5)


def test_a_texture_runs_right_and_up_and_is_bilinear():
    paint = Paint(np.array([[0.0, 1], [2, 3]]), np.zeros((2, 2)))
    world = World([Surface(tracer.PANEL, face_axes("front"), np.array([0, 1, 0]), (2, 2), paint)], SKY)
    x, z = np.random.default_rng(0).uniform(-1, 1, (2, 100))
    _, counts = world.trace(np.zeros(3), np.column_stack([x, np.ones(100), z]))
    np.testing.assert_allclose(counts, LEVEL + 60 * ((x + 1) / 2 + (z + 1)), atol=1e-3)


@pytest.mark.parametrize("place", ["indoor", "outdoor"])
def test_culling_changes_nothing(place):
    """Narrow bundles cull most surfaces. The same rays shuffled cull almost none."""
    rng = np.random.default_rng(0)
    origins = rng.normal([0, 0, 1.5], 0.4, (200, 1, 3)) + rng.normal(0, 0.01, (200, tracer.PACKET, 3))
    directions = rng.normal([0, 0.7, 0], [0.7, 0.7, 0.3], (200, 1, 3)) + rng.normal(0, 0.02, origins.shape)
    origins, directions = origins.reshape(-1, 3), directions.reshape(-1, 3)
    order, world = rng.permutation(len(origins)), load_world(place)
    bundled, shuffled = world.trace(origins, directions), world.trace(origins[order], directions[order])
    np.testing.assert_array_equal(np.array(bundled)[:, order], shuffled)


def test_the_room_is_closed_and_spans_about_ten_kelvin():
    distances, counts = load_world("indoor").trace(
        np.array([0, 0, 1.5]), np.random.default_rng(0).normal(size=(10**5, 3))
    )
    assert distances.max() < 7
    assert abs(counts.mean() - LEVEL) < 60
    assert 9 < np.ptp(counts) / 60 < 12


def test_the_sky_is_cold_and_at_infinity():
    world = load_world("outdoor")
    upwards = np.random.default_rng(0).normal([0, 0, 1], 0.1, (1000, 3))
    distances, counts = world.trace(np.array([0, 0, 1.5]), upwards)
    assert np.isinf(distances).all()
    assert counts.max() < LEVEL - 600
    np.testing.assert_array_equal(world.trace(np.array([1, -2, 1]), upwards)[1], counts)


def test_no_rays_give_no_results():
    assert [values.shape for values in world_of().trace(np.zeros((0, 3)), np.zeros((0, 3)))] == [(0,), (0,)]


def test_bad_queries_are_refused():
    with pytest.raises(InputError, match="indoor or outdoor"):
        load_world("cellar")
    with pytest.raises(ValueError, match="finite"):
        world_of().trace(np.full(3, np.nan), np.ones((1, 3)))
