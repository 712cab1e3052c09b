"""Finds the time constant, by Gauss-Newton steps.

Two things could pass for a change of it, and are solved for alongside and then dropped:
an error in the frame's own pose, and at first a scene that is too soft.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from splat_thermal.fields.gaussians import Drawn
from splat_thermal.fitting.probes import probed, probed_layers
from splat_thermal.sensor.model import Request, Sensor

NUDGE = 0.02  # Of tau, for the image's slope in it.
SOFTNESS = 3, 7  # The widths of the blurs, in pixels, by which a soft scene is told.
PACES = 0.2, 0.1  # The share of a step that is taken, while the scene is soft and afterwards.
LONGEST_STEP = 0.3  # Of tau.
MEMORY = 20  # Frames over which the curvature is averaged.
SHORTEST = 1e-4  # Seconds.


def _box_blurred(image: Tensor, width: int) -> Tensor:
    for size, margin in (((1, width), (0, width // 2)), ((width, 1), (width // 2, 0))):
        image = avg_pool2d(image[None], size, 1, margin, count_include_pad=False)[0]
    return image


class LagFinder:
    def __init__(self, sensor: Sensor, follows: bool) -> None:
        """With `follows`, the clock moves with tau, so that each frame's mean moment stays where it is."""
        self.sensor, self.follows = sensor, follows
        self.curvature = torch.zeros(2, 1 + len(SOFTNESS), 1 + len(SOFTNESS), dtype=torch.float64)  # Summed, and 1s.

    def stretch(self, factor: float) -> None:
        tau, readout, offset = self.sensor.timing.tolist()
        change = max(tau * factor, SHORTEST) - tau
        self.sensor.set_timing(tau + change, readout, offset + change * self.follows)

    @torch.no_grad()
    def slope(self, drawn: Drawn, request: Request, predicted: Tensor) -> Tensor:
        """In log tau, of the frame that has just been `predicted` from those key views."""
        retiming = self.sensor.retiming.clone()
        self.stretch(1 + NUDGE)
        (nudged,) = self.sensor(drawn, [replace(request, bins=drawn.plans[0].chosen.shape[1])])
        self.sensor.retiming.copy_(retiming)
        return (nudged - predicted) / NUDGE

    def observe(
        self, image: Tensor, slope: Tensor, error: Tensor, weights: Tensor, poses: Tensor, soft: bool, pace: float
    ) -> None:
        """`weights` are the loss's, and `poses` are `alignment.twist_slopes`."""
        blurs = [_box_blurred(image, width) - image for width in SOFTNESS if soft]
        images = [torch.ones_like(image), image, slope, *blurs, error]
        columns = torch.cat([poses, torch.stack([probed_layers(each).flatten() for each in images])])
        normal = ((columns * probed(weights).flatten()) @ columns.T).double().cpu()
        if not (normal.isfinite().all() and normal.diagonal().min() > 0):
            return
        own = len(poses) + 2  # The frame's pose, level and gain.
        block = normal[:own, :own] + 1e-4 * normal.diagonal()[:own].diag()
        shared = normal[own:, own:] - normal[own:, :own] @ torch.linalg.solve(block, normal[:own, own:])
        used = len(shared) - 1
        total, count = self.curvature[:, :used, :used]
        total.lerp_(shared[:used, :used], 1 / MEMORY)
        count.lerp_(torch.ones_like(count), 1 / MEMORY)
        step = -torch.linalg.solve((total + 1e-4 * total.diagonal().diag()) / count, shared[:used, -1])[0].item()
        self.stretch(1 + PACES[not soft] * pace * float(np.clip(step, -LONGEST_STEP, LONGEST_STEP)))
