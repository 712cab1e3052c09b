"""What a camera on the moving rig sees, before any noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splat_thermal.simulation import tracer
from splat_thermal.simulation.motion import Motion
from splat_thermal.simulation.movers import Mover
from splat_thermal.simulation.overlay import overlay
from splat_thermal.simulation.rig import Camera
from splat_thermal.simulation.sampling import pixel_samples
from splat_thermal.simulation.world import LEVEL, World

# Passes as (rays a pixel, the standard deviation of its earlier rays above which a pixel is traced again).
_THERMAL_PASSES = ((64, -1.0), (256, 60.0), (512, 250.0))
_MONO_PASSES = ((8, -1.0),)
_MOVER_RAYS = 128
_POSE_STEP = 0.0005  # Seconds. Blending poses this close is good to a few microradians.


@dataclass(frozen=True)
class Timing:
    """When and for how long a camera's rows gather, in seconds. The default is an instant global shutter."""

    tau: float = 0.0
    readout: float = 0.0
    delay: float = 0.0
    exposure: float = 0.0


def thermal_image(
    world: World, camera: Camera, motion: Motion, trigger: float, timing: Timing, movers: Sequence[Mover] = ()
) -> np.ndarray:
    """Counts [H, W]: the scene averaged over each pixel's area, and over the kernel at its row's time."""
    return LEVEL + _image(world, world.counts_above_level, camera, motion, trigger, timing, _THERMAL_PASSES, movers)


def mono_image(
    world: World, camera: Camera, motion: Motion, trigger: float, movers: Sequence[Mover] = ()
) -> np.ndarray:
    """Grey levels [H, W] at the instant of the trigger."""
    return _image(world, world.greys, camera, motion, trigger, Timing(), _MONO_PASSES, movers)


def mover_masks(world: World, camera: Camera, motion: Motion, time: float, movers: Sequence[Mover]) -> np.ndarray:
    """[movers, H, W]: the share of each pixel that sees each mover at an instant."""
    image, rows = np.zeros(camera.size[::-1]), np.full(camera.size[1], time)
    return overlay(image, world, world.greys, movers, camera, motion, rows, pixel_samples(16, 0.0, 0.0))


def _image(
    world: World,
    texels: np.ndarray,
    camera: Camera,
    motion: Motion,
    trigger: float,
    timing: Timing,
    passes: tuple[tuple[int, float], ...],
    movers: Sequence[Mover],
) -> np.ndarray:
    width, height = camera.size
    row_times = trigger + timing.delay + timing.readout * np.arange(height) / height

    # The last pass has the most samples, and so reaches furthest in time.
    earliest, latest = row_times[[0, -1]] + pixel_samples(passes[-1][0], timing.tau, timing.exposure)[[0, -1], 0]
    knots = earliest + _POSE_STEP * np.arange(int((latest - earliest) / _POSE_STEP) + 2)
    poses = motion(knots) @ camera.rig_from_camera
    row_knots = (row_times - earliest) / _POSE_STEP

    moments = np.zeros((height, width, 2), np.float32)
    for count, threshold in passes:
        samples = pixel_samples(count, timing.tau, timing.exposure) / (_POSE_STEP, 1, 1, 1)
        wanted = moments[..., 1] > threshold
        tracer.trace_pixels(camera.footprints, wanted, row_knots, samples, poses, world.surfaces, texels, moments)
    image = moments[..., 0].astype(float)
    if movers:
        samples = pixel_samples(min(passes[-1][0], _MOVER_RAYS), timing.tau, timing.exposure)
        overlay(image, world, texels, movers, camera, motion, row_times, samples)
    return image
