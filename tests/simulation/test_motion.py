import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_thermal.simulation.motion import plan_walk, rooms_passed
from splat_thermal.simulation.rig import build_rig
from splat_thermal.simulation.scenes import PLACES, load_scene
from splat_thermal.simulation.schedule import RATE, survey
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.simulation.world import load_world

SPEEDS = {
    "indoor_slow": (0.16, 9),
    "indoor_medium": (0.85, 37),
    "indoor_fast": (2.84, 148),
    "outdoor_slow": (0.18, 8),
    "outdoor_medium": (0.91, 33),
    "outdoor_fast": (2.81, 120),
}


@pytest.mark.parametrize("seconds", [0.05, 0.5, 3, 20])
@pytest.mark.parametrize("name", SPEEDS)
def test_mean_speeds_are_the_real_sequences(name, seconds):
    poses = plan_walk(load_scene(name), seconds)(np.linspace(0, seconds, 2000))
    rotations = Rotation.from_matrix(poses[:, :3, :3])
    metres = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).sum()
    degrees = np.degrees((rotations[:-1].inv() * rotations[1:]).magnitude().sum())
    np.testing.assert_allclose([metres / seconds, degrees / seconds], SPEEDS[name], rtol=0.005)


@pytest.mark.parametrize("place", PLACES)
def test_the_rig_stays_upright_and_clear_of_objects(place):
    poses = plan_walk(load_scene(f"{place}_fast"), 3)(np.linspace(0, 100, 500))
    directions = np.random.default_rng(0).normal(size=(500 * 200, 3))
    distances, _ = load_world(place).trace(poses[:, :3, 3].repeat(200, 0), directions)
    assert distances.min() > 0.8
    assert poses[:, 2, 1].max() < -0.85


@pytest.mark.parametrize("place", PLACES)
def test_the_slow_frames_see_what_the_fast_clip_sees(place):
    camera, world = build_rig(SimulationSettings(width=40)).thermal.undistorted(), load_world(place)
    rays = np.insert(camera.footprints[::2, ::2, :, 0].reshape(-1, 2), 2, 1, axis=1)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    points = []
    for pose in plan_walk(load_scene(f"{place}_fast"), 3)(np.linspace(0, 3, 30)) @ camera.rig_from_camera:
        directions = rays @ pose[:3, :3].T
        distances, _ = world.trace(pose[:3, 3], directions)
        solid = np.isfinite(distances)
        points.extend(pose[:3, 3] + distances[solid, None] * directions[solid])

    schedule = survey(load_scene(f"{place}_slow"))
    seen = np.zeros(len(points), bool)
    for pose in plan_walk(schedule.scene, schedule.seconds)(schedule.thermal / RATE) @ camera.rig_from_camera:
        offsets = points - pose[:3, 3]
        pixels = offsets @ pose[:3, :3] @ camera.matrix.T
        inside = ((pixels[:, :2] > 0) & (pixels[:, :2] < pixels[:, 2:] * camera.size)).all(1)
        seen |= inside & (world.trace(pose[:3, 3], offsets)[0] > 0.99 * np.linalg.norm(offsets, axis=1))
    assert seen.mean() > 0.95


def test_a_walk_onward_covers_new_ground_and_passes_through_the_doorways():
    scene = load_scene("indoor_fast")
    walk = plan_walk(scene, 3, onward=True)
    positions = walk(np.linspace(0, 3, 200))[:, :3, 3]
    steps = np.diff(positions, axis=0)
    assert np.linalg.norm(steps, axis=1).sum() == pytest.approx(3 * scene.metres_per_second, rel=0.01)
    assert (steps[:, 0] > 0).all() and positions[-1, 0] > 7 and rooms_passed(scene, walk, 3) == 2
    row, around = load_world("indoor", 0, 2), np.random.default_rng(0).normal(size=(200, 3))
    distances = row.trace(positions.repeat(200, 0), np.tile(around, (200, 1)))[0]
    assert distances.min() > 0.3 and np.isfinite(distances).all()
    first, second = (row.trace(np.array([x, 0, 1.5]), around * [0.1, 0.1, 0] - [0, 0, 1])[1] for x in (0, 9))
    assert np.corrcoef(first, second)[0, 1] < 0.5
