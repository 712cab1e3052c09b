"""One frame, as it differs from what the sensor would have recorded of the static scene."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fields.gaussians import Drawn, Gaussians
from splat_thermal.fields.interface import Samples
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.model import Request, Sensor


@dataclass(frozen=True)
class Sighting:
    """With the frame before taken out, a frame shows only the time since then. That inverts each pixel's lag."""

    sensor: Sensor
    scene: Gaussians
    request: Request
    target: Tensor
    delay: float  # From the frame's timestamp to its first row.

    @property
    def time(self) -> float:
        return float(self.sensor.motion.times[self.request.frame])

    @cached_property
    def kernel(self) -> Kernel:
        return self.sensor.kernel(self.request)

    @cached_property
    @torch.no_grad()
    def images(self) -> np.ndarray:
        """`[2, H, W]`: the mean of what fell on each pixel in that time, and the part of it that is not the scene's."""
        response, request, carried = self.sensor.response, self.request, self.kernel.carried.float()
        (power,) = self.scene.gather([self.sensor.samples(request, self.kernel)])
        predicted = response(power, carried, request.previous, request.frame, ())
        residual = (self.target - predicted) / (1 + response.levels[1, request.frame]) / (1 + response.pattern[1])
        return (torch.stack([power + residual, residual]) / (1 - carried)).cpu().numpy()

    def bins(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Ages, and weights that sum to one."""
        ages, weights = (part.detach().numpy() for part in self.kernel.bins(count))
        return ages, weights / weights.sum()

    @cached_property
    def age(self) -> float:
        return float(np.dot(*self.bins(1)))

    @cached_property
    def row_seconds(self) -> float:
        return self.sensor.timing[1].item() / self.sensor.lens.height

    def moment(self, row: float | np.ndarray) -> np.ndarray:
        """The mean time that a row shows, in seconds from the timestamp."""
        return np.asarray(self.delay + self.row_seconds * row - self.age)

    @torch.no_grad()
    def backgrounds(self, rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
        """`[rows, columns, bins]`: the static scene that those pixels looked at, in each bin of the kernel."""
        down, across = (torch.from_numpy(part).to(self.target.device) for part in (rows, columns))
        request = replace(self.request, pixels=(down[:, None], across.expand(len(rows), -1)), bins=count)
        self.scene.gather([whole := self.sensor.samples(request, self.kernel)])
        drawn = self.scene.drawn
        assert drawn
        (plan,), ones, layers = drawn.plans, torch.ones_like(whole.weights[:, :1]), []
        for index in range(whole.weights.shape[1]):
            own = np.s_[:, index : index + 1]
            samples = Samples(whole.rays, whole.world_from_camera[own], whole.times[own], ones, whole.focal)
            layers += Drawn(drawn.values, drawn.inverse_depths, [replace(plan, chosen=plan.chosen[own])]).gather(
                [samples]
            )
        return torch.stack(layers, -1).cpu().numpy()
