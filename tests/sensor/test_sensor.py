"""Frames as `Sensor` predicts them, against closed forms and against a sum over many full renders."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.raster.interface import VALUE
from splat_thermal.sensor.model import Request, Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.settings.run import SensorSettings

ADK = SensorSettings(tau=0.008, readout=0.01423, delay=0.0005)
MIXES = [
    SensorSettings(tau=tau, readout=readout, exposure=exposure)
    for tau, readout, exposure in itertools.product([0, 0.008], [0, 0.014], [0, 0.01])
]
PINHOLE = Lens(120, 48, (300.0, 300.0, 59.5, 23.5))
BARREL = Lens(80, 64, (88.0, 88.0, 40.3, 30.9), "radtan", (-0.3, 0.1, 0.001, -0.001))
FRAME, RATE = 30, 60  # Motions are given in the time since this frame.
PAN = math.radians(140)
RANGE, NOISE = 600, 3  # Counts.


def pan(times):
    """To the right."""
    return rigid(Rotation.from_rotvec(np.outer(times, [0, PAN, 0])).as_matrix(), np.zeros(3))


def run(times):
    """140 degrees and 2 metres a second, mostly sideways, with a bob."""
    turn = np.outer(times, [0.3, 0.93, 0.2]) * PAN + np.outer(np.sin(15 * times) ** 2, [0.02, 0, 0])
    return rigid(Rotation.from_rotvec(turn).as_matrix(), np.outer(times, [1.6, 0.3, 1.16]))


def sensor_on(path, lens, settings, renders=0, device="cpu"):
    stamps_ns = np.round(np.arange(2 * FRAME + 1) / RATE * 1e9).astype(np.int64)
    trajectory = Trajectory.through(Poses(stamps_ns, path(stamps_ns / 1e9 - FRAME / RATE)), origin=np.zeros(3))
    return Sensor(lens, Motion(trajectory, stamps_ns, depth=3.0), settings, renders, torch.device(device))


@dataclass
class Sky:
    """A scene at infinity, whose value is a function of the angle to the right."""

    value: object

    def gather(self, batch):
        return [self._one(samples) for samples in batch]

    def _one(self, samples):
        rays = torch.cat([samples.rays, torch.ones_like(samples.rays[:1])]).double()
        x, _, z = torch.einsum("rbij,jrc->irbc", samples.world_from_camera[..., :3], rays)
        return (self.value(x.atan2(z)) * samples.weights[..., None]).sum(1).float()


def sheet(rng, corner, across, down, pitch, level):
    """A rectangle of Gaussians, with patches that are up to a quarter of the range warmer or colder."""
    lengths = np.linalg.norm([across, down], axis=1)
    u, v = (part.ravel() for part in np.meshgrid(*(np.arange(0, length, pitch) for length in lengths)))
    means = corner + np.outer(u / lengths[0], across) + np.outer(v / lengths[1], down)
    means += rng.normal(0, pitch / 20, means.shape)
    axes = np.array([across, down]) / lengths[:, None]
    wxyz = Rotation.from_matrix(np.vstack([axes, np.cross(*axes)]).T).as_quat(scalar_first=True)
    shape = np.tile([*wxyz, *np.log(pitch * np.array([0.6, 0.6, 0.05])), 3], (len(u), 1))
    patches = rng.uniform(-0.25, 0.25, (64, 64))[(u / pitch / 7).astype(int), (v / pitch / 7).astype(int)]
    return np.hstack([means, shape, level + patches[:, None]])


def room(coarseness=1):
    """A cold wall at 6 m, a floor, and warm panels at 2 and 3 m. Values span one."""
    rng = np.random.default_rng(0)
    sheets = [
        ([-6, -4, 6], [12, 0, 0], [0, 5.3, 0], 0.04, -0.25),
        ([-4, 1.2, 2], [8, 0, 0], [0, 0, 4], 0.04, 0),
        ([-0.6, -1.3, 2], [0.3, 0, 0], [0, 2.5, 0], 0.014, 0.25),
        ([0.3, -0.4, 3], [0.8, 0, 0.3], [0, 1.6, 0], 0.02, 0.25),
    ]
    table = np.vstack([sheet(rng, *shape, pitch * coarseness, level) for *shape, pitch, level in sheets])
    return Gaussians(torch.tensor(table.T, dtype=torch.float32), torch.ones(len(table)), torch.tensor(0.0), near=0.1)


def predict(sensor, field, previous=None, frame=FRAME):
    with torch.no_grad():
        return sensor(field, [Request(frame, previous)])[0]


@pytest.mark.parametrize("renders", [0, 1, 15])
@pytest.mark.parametrize("settings", MIXES)
def test_a_uniform_scene_stays_uniform(settings, renders):
    field, sensor = room(8), sensor_on(run, BARREL, settings, renders)
    with torch.no_grad():
        field.table[VALUE] = field.background.fill_(23_000)
    np.testing.assert_allclose(predict(sensor, field), 23_000, atol=0.1)
    if sensor.can_carry(FRAME):
        np.testing.assert_allclose(predict(sensor, field, torch.full((64, 80), 23_000.0)), 23_000, atol=0.1)


@pytest.mark.parametrize("renders", [0, 15])
@pytest.mark.parametrize("settings", MIXES)
def test_every_mix_of_effects_has_finite_gradients(settings, renders):
    field, sensor = room(8), sensor_on(run, BARREL, settings, renders).requires_grad_()
    previous = torch.zeros(64, 80) if sensor.can_carry(FRAME) else None
    sum(frame.square().sum() for frame in sensor(field, [Request(FRAME, previous), Request(FRAME + 1)])).backward()
    for parameter in (field.table, sensor.retiming, sensor.response.pattern):
        assert parameter.grad.isfinite().all()
        assert parameter.grad.any()


@pytest.mark.parametrize("renders", [0, 64])
def test_a_bar_leans_by_the_readout_and_its_smear_trails_it(renders):
    frame = predict(sensor_on(pan, PINHOLE, ADK, renders), Sky(lambda angle: torch.exp(-((angle / 0.01) ** 2))))
    # The camera turns right, so the bar goes left. Lower rows see it later, and the lag shows where it has been.
    angles, shares = np.arctan((np.arange(120) - 59.5) / 300), frame.double().numpy()
    shares = shares * np.gradient(angles) / (0.01 * math.sqrt(math.pi))
    row_times = ADK.delay + ADK.readout * np.arange(48) / 48
    centres = shares @ angles
    np.testing.assert_allclose(centres * 300, -PAN * (row_times - ADK.tau) * 300, atol=0.05)
    assert centres[-1] < centres[0]
    right = angles > -PAN * row_times[:, None]
    assert ((shares * right).sum(1) > 0.8).all()
    assert ((shares * (angles < -PAN * row_times[:, None] - 0.03)).sum(1) < 1e-4).all()


def test_a_pixels_time_is_that_of_its_row_on_the_sensor():
    angles = predict(sensor_on(pan, BARREL, replace(ADK, tau=0)), Sky(lambda angle: angle))
    times = (angles - BARREL.rays[..., 0].atan()) / PAN
    expected = ADK.delay + ADK.readout * torch.arange(64)[:, None].expand(64, 80) / 64
    np.testing.assert_allclose(times, expected, atol=1e-6)
    undistorted_rows = BARREL.rays[0, :, 1] * 88
    assert np.ptp(undistorted_rows.numpy()) > 2  # Timing by these would be 400 us off.


@pytest.mark.parametrize("exposure", [0, 0.01])
def test_carrying_the_previous_frame_equals_integrating_the_whole_tail(exposure):
    sensor, sky = sensor_on(pan, PINHOLE, replace(ADK, exposure=exposure)), Sky(lambda angle: torch.sin(20 * angle))
    with torch.no_grad():
        torch.manual_seed(0)
        sensor.response.pattern.normal_(0, 0.1)
        sensor.response.levels.normal_(0, 0.1)
    carried = predict(sensor, sky, predict(sensor, sky, frame=FRAME - 1))
    np.testing.assert_allclose(carried, predict(sensor, sky), atol=2e-3)


def test_some_pixels_are_those_of_the_whole_frame():
    sensor, sky = sensor_on(run, BARREL, ADK), Sky(lambda angle: torch.sin(20 * angle))
    previous = predict(sensor, sky, frame=FRAME - 1)
    pixels = torch.tensor([[63], [0], [17]]), torch.tensor([[5, 79], [0, 3], [40, 41]])
    (some,) = sensor(sky, [Request(FRAME, previous, pixels)])
    torch.testing.assert_close(some, predict(sensor, sky, previous)[pixels])


LENS = Lens(320, 256, (350.0, 350.0, 161.0, 126.5), "radtan", (-0.24, 0.13, 0.0, 0.0))


@cache
def brute_force():
    """The frame before `FRAME`, and `FRAME`: every pixel's equation is stepped through 150 full renders."""
    scene, (times, step) = room(), np.linspace(-0.074, 0.0155, 150, retstep=True)
    readings = ADK.delay + ADK.readout * np.arange(256)[:, None] / 256 + np.array([-1 / RATE, 0])[:, None, None]
    frames, state, last = np.zeros((2, 256, 320)), None, None
    for time, pose in zip(times, run(times), strict=True):
        power = scene.view(torch.tensor(pose[:3]), LENS).numpy()
        state = power if state is None else state + ((power + last) / 2 - state) * -math.expm1(-step / ADK.tau)
        frames += state * (1 - np.abs(readings - time) / step).clip(min=0)
        last = power
    return torch.tensor(frames, dtype=torch.float32)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
@pytest.mark.parametrize(
    ("renders", "carry", "limit"), [(0, True, NOISE), (0, False, NOISE), (15, False, NOISE), (64, False, NOISE / 3)]
)
def test_the_integration_agrees_with_brute_force_to_within_the_noise(device, renders, carry, limit):
    previous, truth = brute_force().to(device)
    frame = predict(sensor_on(run, LENS, ADK, renders, device), room().to(device), previous if carry else None)
    error = RANGE * (frame - truth).square().mean().sqrt().item()
    print(f"renders={renders}, carry={carry}: {error:.2f} counts rms")
    assert error < limit


def test_the_scene_is_one_in_which_the_sensor_and_depth_matter():
    truth, far = brute_force()[1], lambda times: rigid(run(times)[:, :3, :3], np.zeros(3))
    for sensor in (sensor_on(run, LENS, SensorSettings()), sensor_on(far, LENS, ADK)):
        error = RANGE * (predict(sensor, room()) - truth).square().mean().sqrt().item()
        print(f"{error:.2f} counts rms")
        assert error > 3 * NOISE
