"""Finds the time constant, by Gauss-Newton steps on frames that are predicted with nothing carried.

A carried frame would explain the scene's flaws, and so draw tau up. Two more things could pass for a change of tau, and
are solved for alongside and then dropped: an error in the frame's own pose, and at first a scene that is too soft.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from splat_thermal.fitting import loss
from splat_thermal.fitting.alignment import probed
from splat_thermal.sensor.model import Sensor

NUDGE = 0.02  # Of tau, for the image's slope in it.
SOFTNESS = 3, 7  # The widths of the blurs, in pixels, by which a soft scene is told.
PACE = 0.25  # The share of a step that is taken.
LONGEST_STEP = 0.3  # Of tau.
MEMORY = 20  # Frames over which the curvature is averaged.
SHORTEST = 1e-4  # Seconds.


class LagFinder:
    def __init__(self, sensor: Sensor, follows: bool) -> None:
        """With `follows`, the clock moves with tau, so that each frame's mean moment stays where it is."""
        self.sensor, self.follows = sensor, follows
        self.curvature = torch.zeros(2, 1 + len(SOFTNESS), 1 + len(SOFTNESS), dtype=torch.float64)  # Summed, and 1s.

    def stretch(self, factor: float) -> None:
        tau, readout, offset = self.sensor.timing.tolist()
        change = max(tau * factor, SHORTEST) - tau
        self.sensor.set_timing(tau + change, readout, offset + change * self.follows)

    def observe(
        self, image: Tensor, slope: Tensor, error: Tensor, weights: Tensor, poses: Tensor, soft: bool, pace: float
    ) -> None:
        """`slope` is the image's in log tau, `weights` are the loss's, and `poses` are `alignment.twist_slopes`."""
        blurs = [avg_pool2d(image[None], w, 1, w // 2, count_include_pad=False)[0] - image for w in SOFTNESS]
        columns = [torch.ones_like(image), image, slope, *blurs, error]
        columns = torch.cat([poses, probed(torch.stack([loss.layers(column) for column in columns])).flatten(1)])
        normal = ((columns * probed(weights).flatten()) @ columns.T).double().cpu()
        if not (normal.isfinite().all() and normal.diagonal().min() > 0):
            return
        own = len(poses) + 2  # The frame's pose, level and gain.
        block = normal[:own, :own] + 1e-4 * normal.diagonal()[:own].diag()
        shared = normal[own:, own:] - normal[own:, :own] @ torch.linalg.solve(block, normal[:own, own:])
        self.curvature.lerp_(torch.stack([shared[:-1, :-1], torch.ones_like(self.curvature[1])]), 1 / MEMORY)
        used = len(shared) - 1 if soft else 1
        mean = (self.curvature[0] / self.curvature[1])[:used, :used]
        step = -torch.linalg.solve(mean + 1e-4 * mean.diagonal().diag(), shared[:used, -1])[0].item()
        self.stretch(1 + PACE * pace * float(np.clip(step, -LONGEST_STEP, LONGEST_STEP)))
