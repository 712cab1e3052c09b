"""Traces again, with the movers in the scene, the pixels that see one. All other pixels stay as they are."""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.interpolate import make_interp_spline

from splat_thermal.simulation import tracer
from splat_thermal.simulation.motion import Motion
from splat_thermal.simulation.movers import Mover
from splat_thermal.simulation.rig import Camera
from splat_thermal.simulation.world import COUNTS_PER_KELVIN, World

_STEP = 0.0005  # Seconds between the poses and shapes that are blended.
_GREY, _GREYS_PER_KELVIN = 20.0, 8.0


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _meet(origins: np.ndarray, rays: np.ndarray, capsules: np.ndarray, distances: np.ndarray, hits: np.ndarray) -> None:
    """Of `origins` [S, 3], unit `rays` [S, 3, W] and `capsules` [S, M, 8]: the nearest's distance and number [S, W]."""
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-9)
    for sample in range(len(rays)):
        for index in range(capsules.shape[1]):
            capsule, origin = capsules[sample, index], origins[sample]
            ax, ay, az = capsule[0] - origin[0], capsule[1] - origin[1], capsule[2] - origin[2]
            sx, sy, sz, radius = capsule[3] - capsule[0], capsule[4] - capsule[1], capsule[5] - capsule[2], capsule[6]
            for column in range(rays.shape[2]):
                x, y, z = rays[sample, 0, column], rays[sample, 1, column], rays[sample, 2, column]
                to_end, to_side = ax * x + ay * y + az * z, sx * x + sy * y + sz * z
                across = max(sx * sx + sy * sy + sz * sz - to_side * to_side, tiny)
                along = min(max((to_end * to_side - ax * sx - ay * sy - az * sz) / across, zero), one)
                closest = to_end + along * to_side
                mx, my, mz = ax + along * sx - closest * x, ay + along * sy - closest * y, az + along * sz - closest * z
                inside = radius * radius - mx * mx - my * my - mz * mz
                distance = closest - np.sqrt(max(inside, zero))
                nearer = (inside > zero) & (distance > zero) & (distance < distances[sample, column])
                distances[sample, column] = distance if nearer else distances[sample, column]
                hits[sample, column] = index if nearer else hits[sample, column]


def overlay(
    image: np.ndarray,  # [H, W] of the world's `texels`, which is changed in place
    world: World,
    texels: np.ndarray,
    movers: Sequence[Mover],
    camera: Camera,
    motion: Motion,
    row_times: np.ndarray,  # [H]
    samples: np.ndarray,  # As from `pixel_samples`.
) -> np.ndarray:
    """[movers, H, W]: the share of each pixel's samples that see each."""
    knots = np.arange(row_times[0] + samples[0, 0] - _STEP, row_times[-1] + samples[-1, 0] + 2 * _STEP, _STEP)
    shapes = [mover.capsules(knots) for mover in movers]
    owners = np.repeat(np.arange(len(movers)), [shape.shape[1] for shape in shapes])
    capsules_at = make_interp_spline(knots, np.concatenate(shapes, 1), 1)
    poses_at = make_interp_spline(knots, motion(knots) @ camera.rig_from_camera, 1)
    kelvin = capsules_at(knots[0])[:, 7]
    values = _GREY + _GREYS_PER_KELVIN * np.abs(kelvin) if texels is world.greys else COUNTS_PER_KELVIN * kelvin
    places, weights = np.c_[np.ones(len(samples)), samples[:, 1:3]].astype(np.float32), samples[:, 3]
    covers = np.zeros((len(movers), *image.shape))
    for row, time in enumerate(row_times):
        poses, capsules = (spline(time + samples[:, 0]).astype(np.float32) for spline in (poses_at, capsules_at))
        flat = (places @ camera.footprints[row].transpose(2, 1, 0).reshape(3, -1)).reshape(len(places), 2, -1)
        rays, origins = poses[:, :3, :2] @ flat + poses[:, :3, 2:3], poses[:, :3, 3].copy()
        rays /= np.sqrt(np.square(rays).sum(1, keepdims=True))
        distances, hits = np.full_like(flat[:, 0], tracer.FAR), np.zeros(flat[:, 0].shape, np.int32)
        _meet(origins, rays, capsules, distances, hits)
        if len(columns := np.flatnonzero((distances < tracer.FAR).any(0))):
            packed = np.dstack(np.broadcast_arrays(*origins.T[:, None], *rays[..., columns].transpose(1, 2, 0)))
            still = np.empty((len(columns), len(samples), 2), np.float32)
            tracer.trace_rays(np.ascontiguousarray(packed.reshape(-1, 6)), world.surfaces, texels, still.reshape(-1, 2))
            seen, which = distances.T[columns] < still[..., 0], hits.T[columns]
            traced = np.where(seen, values[which], still[..., 1]) @ weights
            image[row, columns] = np.where(seen.any(1), traced, image[row, columns])
            covers[:, row, columns] = (seen & (owners[which] == np.arange(len(movers))[:, None, None])) @ weights
    return covers
