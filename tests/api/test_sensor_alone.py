"""The sensor model round a renderer of our own, and on sharp video, against a sum over many instants."""

import numpy as np
import pytest
import torch

import splat_thermal as st
from splat_thermal.geometry.poses import rigid

LENS = st.Lens(96, 64, (100.0, 100.0, 47.5, 31.5))
SENSOR = st.SensorSettings(tau=0.008, readout=0.014, delay=0.001)
TIMES, FAR, DISTANCE, SPEED = np.arange(12) / 60, np.array([5e5, 5e6, 0]), 2.0, 6.0  # 5 px a frame.
POSES = st.Poses(TIMES, rigid(np.tile(np.eye(3), (12, 1, 1)), FAR + np.outer(TIMES, [SPEED, 0, 0])))
WALL = FAR + np.c_[np.random.default_rng(0).uniform(-2, 2, (200, 2)), np.full(200, DISTANCE)]


def wall(shift, lens=LENS):
    """Seen from `shift` metres along it, which may differ by row."""
    x, y = (lens.rays.numpy() * DISTANCE).transpose(2, 0, 1)
    return 100 * np.sin(11 * (x + shift) + 2 * np.sin(7 * y)) + 50 * np.sin(17 * (x + shift) - 13 * y)


def recorded(frame):
    ages = -SENSOR.tau * np.log((np.arange(300) + 0.5) / 300)
    rows = TIMES[frame] + SENSOR.delay + SENSOR.readout * np.arange(64)[:, None] / 64
    return np.mean([wall(SPEED * (rows - age)) for age in ages], 0)


def renderer(contrast=1.0, calls=None):
    def render(pose, lens):
        if calls is not None:
            calls.append(pose)
        values = torch.from_numpy(wall(pose[0, 3] - FAR[0], lens)) * contrast
        return values, torch.full_like(values, DISTANCE)

    return render


@pytest.mark.parametrize(("points", "carry", "most"), [(None, False, 15), (WALL, False, 1), (WALL, True, 1)])
def test_the_module_predicts_what_the_sensor_records(points, carry, most):
    camera, calls, contrast = st.SensorModel(LENS, POSES, SENSOR, points=points), [], torch.ones((), requires_grad=True)
    predicted = camera(renderer(contrast, calls), 8, torch.from_numpy(recorded(7)).float() if carry else None)
    assert (
        np.abs(predicted.detach().numpy() - recorded(8)).mean()
        < 1
        < np.abs(wall(SPEED * TIMES[8]) - recorded(8)).mean() / 10
    )
    assert len(calls) <= most
    predicted.square().sum().backward()
    assert contrast.grad > 0 and camera.pattern.grad.any()


def test_the_module_learns_its_time_constant():
    camera = st.SensorModel(LENS, POSES, st.SensorSettings(0.012, 0.014, 0.001), points=WALL, learn=["timing"])
    adam, target = torch.optim.Adam(camera.parameters(), 4e-4, (0.8, 0.9)), torch.from_numpy(recorded(8))
    for _ in range(50):
        adam.zero_grad()
        (camera(renderer(), 8) - target).square().mean().backward()
        adam.step()
    assert camera.timing[0].item() == pytest.approx(0.008, abs=0.001)


def test_a_renderer_without_depth_serves_only_where_none_is_needed():
    def render(pose, lens):
        return renderer()(pose, lens)[0]

    assert np.abs(st.SensorModel(LENS, POSES, SENSOR)(render, 8).detach().numpy() - recorded(8)).mean() < 1
    with pytest.raises(st.InputError, match="depths"):
        st.SensorModel(LENS, POSES, SENSOR, points=WALL)(render, 8)


def test_degraded_video_is_what_the_sensor_records():
    sharp = np.array([wall(SPEED * time) for time in TIMES])
    degraded = list(st.degrade(sharp, 60, SENSOR, every=4))
    assert len(degraded) == 3
    assert np.abs(degraded[2] - recorded(8))[:, 16:-16].mean() < 1.5


def test_the_pattern_is_fixed_and_striped_and_the_noise_is_not():
    frames = np.array(list(st.degrade(np.full((2, 64, 96), 23000, np.uint16), 60, noise=3, pattern=9)))
    assert frames.dtype == np.uint16 and frames.mean() == pytest.approx(23000, abs=0.2)
    assert np.diff(frames.astype(float), axis=0).std() == pytest.approx(3 * 2**0.5, rel=0.05)
    assert frames.mean(0).std() == pytest.approx(9.2, rel=0.05)
    assert frames.mean((0, 1)).std() > 3
