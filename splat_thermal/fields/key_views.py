"""Chooses the few pinhole views from which all of a frame's samples can be looked up."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch import Tensor

from splat_thermal.fields.interface import Samples
from splat_thermal.geometry.poses import inverse

TURN_PER_KEY = 0.2  # Radians.
MOST_KEYS = 6
MARGIN = 2.0  # Pixels.
OVERHANG = 0.5  # A key reaches at most this share of the frame's size beyond it.


@dataclass(frozen=True)
class Grain:
    """How finely key views are made. At a zoom of √2, a bilinear look-up blurs as a square pixel does."""

    zoom: float = 2**0.5
    parallax: float = 4.0  # Pixels by which near things may slide over far ones among one key's samples.
    sharpening: float = 0.0  # Square pixels of variance that are taken from a view before the look-up adds its own.
    shift: tuple[float, float] = (0.0, 0.0)  # Of the views' pixels, by up to one.


@dataclass(frozen=True)
class Keys:
    key_from_world: np.ndarray  # [K, 3, 4]
    corners: np.ndarray  # [K, 2, 2]: the least and the greatest ray that each must hold
    chosen: np.ndarray  # [R, B]: the key that serves each sample
    focal: float

    @property
    def intrinsics(self) -> np.ndarray:
        return np.hstack([np.full((len(self.corners), 2), self.focal), MARGIN - self.corners[:, 0] * self.focal])

    @property
    def size(self) -> np.ndarray:
        return np.ceil((self.corners[:, 1] - self.corners[:, 0]).max(0) * self.focal + 2 * MARGIN + 1).astype(int)


def plan_keys(samples: Samples, landmarks: np.ndarray, grain: Grain) -> Keys:
    """`landmarks [3, M]` are a thin sample of the scene, which tell how near it is."""
    poses, times = samples.world_from_camera.detach().numpy(), samples.times.numpy()
    rows, rays = _probed(samples.rays)
    low, high = rays.min((1, 2)), rays.max((1, 2))
    far, near = _inverse_depths(poses[len(poses) // 2, 0], low, high, landmarks)

    if samples.exact:
        world_from_key, chosen = poses[0], np.broadcast_to(np.arange(times.shape[1]), times.shape)
    else:
        weights = samples.weights.detach().numpy()[rows].ravel()
        thinned, thinned_times, weights = poses[rows].reshape(-1, 3, 4), times[rows].ravel(), weights / weights.sum()
        variance = weights @ np.square(thinned - thinned.T.dot(weights).T).sum(1)  # [4]: axes, then position
        parallax, turn = math.sqrt(12 * variance[3]) * (near - far) * samples.focal, math.sqrt(6 * variance[:3].sum())
        count = min(math.ceil(max(parallax / grain.parallax, turn / TURN_PER_KEY, 1)), MOST_KEYS)
        order = thinned_times.argsort(kind="stable")
        picks = order[np.searchsorted(weights[order].cumsum(), (np.arange(count) + 0.5) / count)]
        world_from_key = thinned[picks]
        chosen = np.searchsorted((thinned_times[picks][1:] + thinned_times[picks][:-1]) / 2, times)

    # A key also makes room for the probed rows next to its own, since its samples end somewhere between the two.
    key_from_world = inverse(world_from_key)[:, :3]
    serves = chosen[rows] == np.arange(len(key_from_world))[:, None, None]  # [K, 9, B]
    serves[:, 1:], serves[:, :-1] = serves[:, 1:] | serves[:, :-1], serves[:, :-1] | serves[:, 1:]
    corners = np.empty((len(key_from_world), 2, 2))
    directions = np.concatenate([rays, np.ones_like(rays[:1])]).transpose(1, 0, 2)  # [9, 3, 9]
    for key, pose in enumerate(key_from_world):
        row, moment = np.nonzero(serves[key])
        moved = pose[:, :3] @ poses[rows[row], moment]
        turned = moved[..., :3] @ directions[row]
        ends = np.concatenate([turned, turned + near * (moved[..., 3:] + pose[:, 3:])])
        ends = ends[:, :2] / np.maximum(ends[:, 2:], 0.1)
        corners[key] = ends.min((0, 2), initial=np.inf), ends.max((0, 2), initial=-np.inf)
    corners = corners.clip(low - OVERHANG * (high - low), high + OVERHANG * (high - low))
    corners[:, 0] -= np.array(grain.shift) / (samples.focal * grain.zoom)
    return Keys(key_from_world, corners, chosen, samples.focal * grain.zoom)


@lru_cache(1)  # A sensor gives the same tensor for each whole frame, and to fetch from a GPU is to wait for it.
def _probed(rays: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Nine rows, and nine rays of each `[2, 9, 9]`."""
    rows, columns = ((np.arange(9) * (count - 1) + 4) // 8 for count in rays.shape[1:])
    return rows, rays.detach()[:, rows[:, None], columns].cpu().double().numpy()


def _inverse_depths(pose: np.ndarray, low: np.ndarray, high: np.ndarray, landmarks: np.ndarray) -> tuple[float, float]:
    """Of the far and the near things in view."""
    x, y, z = pose[:, :3].T @ (landmarks - pose[:, 3:])
    depths = np.sort(z[(x > low[0] * z) & (x < high[0] * z) & (y > low[1] * z) & (y < high[1] * z) & (z > 0)])
    return (1 / depths[-1 - len(depths) // 20], 1 / depths[len(depths) // 20]) if len(depths) else (0.0, 0.0)
