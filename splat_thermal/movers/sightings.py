"""One frame, as it differs from what the sensor would have recorded of the static scene."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fields.gaussians import Drawn, Gaussians
from splat_thermal.fields.interface import Samples
from splat_thermal.movers.blobs import expected, noise_of
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.model import Request, Sensor

UNKNOWN = 1e3  # The noise of a pixel that says nothing.


@dataclass(frozen=True)
class Sighting:
    """With the frame before taken out, a frame shows only the time since then. That inverts each pixel's lag."""

    sensor: Sensor
    scene: Gaussians
    request: Request
    kernel: Kernel
    images: np.ndarray  # [2, H, W]: the mean of what fell on each pixel in that time, and what of it is not the scene's
    noises: np.ndarray  # [H, W]
    time: float
    delay: float  # From the frame's timestamp to its first row.
    age: float  # The kernel's mean.
    row_seconds: float

    @staticmethod
    @torch.no_grad()
    def of(
        sensor: Sensor,
        scene: Gaussians,
        request: Request,
        target: Tensor,
        residual: np.ndarray,
        usable: np.ndarray,
        delay: float,
    ) -> Sighting:
        """`residual` is the `target` less its prediction."""
        kernel, response, frame = sensor.kernel(request), sensor.response, request.frame
        carried = kernel.carried.float()
        dark = response(torch.zeros_like(target), carried, request.previous, frame, ())
        gain = (1 + response.levels[1, frame]) * (1 + response.pattern[1]) * (1 - carried)
        images = np.stack([(target - dark).cpu().numpy(), residual]) / gain.cpu().numpy()
        noises = np.where(usable > 0, expected(noise_of(images[1], usable), images[0] - images[1]), np.float32(UNKNOWN))
        time, row_seconds = sensor.motion.times[frame].item(), sensor.timing[1].item() / sensor.lens.height
        age = kernel.bins(1)[0].item()
        return Sighting(sensor, scene, request, kernel, images, noises, time, delay, age, row_seconds)

    def bins(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Ages, and weights that sum to one."""
        ages, weights = (part.detach().numpy() for part in self.kernel.bins(count))
        return ages, weights / weights.sum()

    def moment(self, row: float | np.ndarray) -> np.ndarray:
        """The mean time that a row shows, in seconds from the timestamp."""
        return np.asarray(self.delay + self.row_seconds * row - self.age)

    def times(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`[..., B]`: the moments that `rows [..., 1]` show, and their weights `[B]`."""
        ages, weights = self.bins(count)
        return self.time + self.moment(rows) + self.age - ages, weights

    @torch.no_grad()
    def backgrounds(self, rows: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
        """`[rows, columns, bins]`: the static scene that those pixels looked at, in each bin of the kernel."""
        down, across = (
            torch.from_numpy(part.clip(0, side - 1)).to(self.sensor.rays.device)
            for part, side in zip((rows, columns), self.noises.shape, strict=True)
        )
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
