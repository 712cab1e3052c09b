"""Refines the trajectory from what each frame says of its own pose.

A frame is visited only a few times in a fit, which is too few for gradient descent. So each visit makes one
Gauss-Newton step, and leaves a measurement of the frame's twist with its information matrix. From time to time all
the measurements are merged, under a prior whose size is learned from them: poses that prove good are barely moved.
Twists are handled in pixels here, that is, times the focal length.
"""

from typing import Any

import numpy as np
import torch
from scipy.linalg import solveh_banded
from torch import Tensor

from splat_thermal.fitting.probes import probed, probed_layers
from splat_thermal.sensor.model import Sensor

CORRELATED = 1800  # Pixels whose errors count as one, since the scene's own flaws make most of them.
MEMORY = 0.1  # Seconds over which the errors of the given poses are alike.
FIRST_DOUBT, LEAST_DOUBT = 1.0, 0.02  # Pixels.
CLOCK_DOUBT, MOUNTING_DOUBT = 0.01, 0.003  # Seconds and radians. Features have taken out any larger error.
FIRST_UNREST, LONGEST_STEP = 0.5, 4.0  # Pixels.


def twist_slopes(image: Tensor, rays: Tensor, near: Tensor) -> Tensor:
    """`[6, probes]`: how an image's layers follow a twist. `near` is each probe's inverse depth, in its unit."""
    gx, gy = (
        (probed_layers(image, down, right) - probed_layers(image, -down, -right))
        / (probed(ray, down, right) - probed(ray, -down, -right)).clamp(min=1e-5)
        for ray, down, right in ((rays[0], 0, 1), (rays[1], 1, 0))
    )
    x, y = probed(rays)
    outward = gx * x + gy * y
    slopes = [-gy - y * outward, gx + x * outward, gy * x - gx * y, near * gx, near * gy, -near * outward]
    return torch.stack(slopes).flatten(1)


def information(slopes: Tensor, weights: Tensor) -> np.ndarray:
    """`[6, 6]`: the curvature in the twist of the squared error with `weights [L, H, W]`."""
    return ((slopes * probed(weights).flatten()) @ slopes.T).double().cpu().numpy() * weights.numel() / slopes.shape[1]


class Aligner:
    def __init__(self, sensor: Sensor, retimes: bool, remounts: bool, turned: float) -> None:
        """`turned` is the angle by which features have changed the mounting, which may be wrong by as much."""
        self.shared_doubt = CLOCK_DOUBT, *[MOUNTING_DOUBT + turned] * 3
        self.sensor, self.focal, count = sensor, sensor.lens.focal, len(sensor.motion.times)
        self.retimes, self.remounts = retimes, remounts
        self.measured, self.information = np.zeros((count, 6)), np.zeros((count, 6, 6))
        self.doubt = np.full(6, FIRST_DOUBT)  # The prior's standard deviation.
        self.mounting = np.zeros(3)  # The turn that all frames share.
        self.unrest = np.array(FIRST_UNREST)  # How far recent visits have moved the image.

    def state(self) -> dict[str, Any]:
        return {name: torch.tensor(value) for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def load(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value.numpy() for name, value in state.items()})

    def observe(self, frame: int, curvature: np.ndarray, error: float) -> None:
        """Takes the gradient that the backward pass has left. `error` is the frame's mean absolute one."""
        twists, focal = self.sensor.motion.twists, self.focal
        assert twists.grad is not None
        curvature, slope = curvature / focal**2, twists.grad[:, frame].double().numpy() / focal
        twists.grad, scale = None, np.trace(curvature[:2, :2]) / 2
        if not (scale > 0 and np.isfinite(slope).all()):
            return
        step = -np.linalg.solve(curvature + 1e-3 * scale * np.eye(6), slope)
        moved = np.sqrt(step @ curvature @ step / scale)
        self.measured[frame] = twists.detach()[:, frame].numpy() * focal + step * LONGEST_STEP / max(
            moved, LONGEST_STEP
        )
        self.information[frame] = curvature / (CORRELATED * max(error, 1e-4))
        self.unrest += 0.05 * (min(moved, LONGEST_STEP) - self.unrest)

    @torch.no_grad()
    def merge(self) -> None:
        motion, seen = self.sensor.motion, self.information[:, 0, 0] > 0
        if seen.sum() < 3:
            return
        poses, velocities = motion.given(self.sensor.timing[2].item())
        # What all frames share is not the prior's to shrink. A move of the whole world is dropped, so that the scene
        # stays in the user's frame; a shift along the path is the clock's; a steady turn is the mounting's.
        turn = np.broadcast_to(np.eye(6, 3), (len(seen), 6, 3))
        shared = np.dstack(
            [velocities[..., None] * self.retimes, turn * self.remounts, _world_moves(poses, motion.depth)]
        )
        rest, amounts = self._solve(shared)
        self.mounting = amounts[1:4] / self.focal
        self.sensor.retiming[2] += amounts[0] / self.focal
        self.measured -= amounts[0] * shared[..., 0]
        twists = (rest + turn @ amounts[1:4]) / self.focal
        motion.twists.copy_(torch.from_numpy(twists.T))
        motion.velocities.copy_(torch.from_numpy(_rates(motion.times.numpy(), twists).T))

        noise = np.linalg.inv(self.information[seen] + np.diag(self.doubt**-2)).diagonal(0, 1, 2)
        variance = (np.square(rest[seen]) + noise).reshape(-1, 2, 3).mean((0, 2)).repeat(3)
        self.doubt = np.maximum(self.doubt + 0.2 * (np.sqrt(variance) - self.doubt), LEAST_DOUBT)

    def _precision(self) -> np.ndarray:
        """Its lower band `[7, 6F]`. The prior is an Ornstein-Uhlenbeck process: across a gap, nothing is shared."""
        alike = np.exp(-np.diff(self.sensor.motion.times.numpy()) / MEMORY)
        news, band = 1 / (1 - alike**2), np.zeros((7, *self.measured.shape))
        for below in range(6):
            band[below, :, : 6 - below] = self.information.diagonal(-below, 1, 2)
        band[0] += np.outer(np.append(1, news) + np.append(news - 1, 0), self.doubt**-2)
        band[6, :-1] = np.outer(-alike * news, self.doubt**-2)
        return band.reshape(7, -1)

    def _solve(self, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames' own twists `[F, 6]`, and how much there is of each `shared [F, 6, S]` pattern."""
        columns = np.dstack([shared, self.measured[..., None]])
        weighted = (self.information @ columns).reshape(-1, columns.shape[2])
        smoothed = solveh_banded(self._precision(), weighted, lower=True)
        normal = weighted.T @ (columns.reshape(weighted.shape) - smoothed)
        # The clock and the mounting have priors of their own, for motion that cannot tell them from the rest.
        ridge = np.diag([*(np.array(self.shared_doubt) * self.focal) ** -2, *[1e-9] * 7])
        amounts = np.linalg.solve(normal[:-1, :-1] + ridge, normal[:-1, -1])
        return (smoothed[:, -1] - smoothed[:, :-1] @ amounts).reshape(-1, 6), amounts


def _world_moves(poses: np.ndarray, depth: float) -> np.ndarray:
    """`[F, 6, 7]`: each camera's twist under a turn, a shift and a scaling of the whole world."""
    back, position = poses[..., :3].swapaxes(1, 2), poses[..., 3] / depth
    moves = np.zeros((len(poses), 6, 7))
    moves[:, :3, :3] = moves[:, 3:, 3:6] = back
    moves[:, 3:, :3] = back @ np.cross(np.eye(3), position[:, None]).swapaxes(1, 2)
    moves[:, 3:, 6:] = back @ position[..., None]
    return moves


def _rates(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean slope towards those neighbours that are near in time."""
    gaps = np.diff(times)[:, None]
    near = np.pad(gaps < 2 * MEMORY, ((1, 1), (0, 0))).astype(float)
    slopes = np.pad(np.diff(values, axis=0) / gaps, ((1, 1), (0, 0))) * near
    return (slopes[1:] + slopes[:-1]) / np.maximum(near[1:] + near[:-1], 1)
