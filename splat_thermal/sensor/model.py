"""The sensor model: which rays each pixel looked along, when, and for how much of its reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.fields.interface import Field, Samples
from splat_thermal.geometry.lens import Lens
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.motion import Motion
from splat_thermal.sensor.response import Response
from splat_thermal.settings.run import SensorSettings

BIN_PIXELS = 1.5  # How far the image may move within one bin of the kernel.
MOST_BINS = 32
ROW_KNOTS = 5  # Poses are found at this many rows, and interpolated between them.
CARRY_WITHIN = 5  # Time constants. Beyond that the previous frame holds too little to be worth reading.


@dataclass(frozen=True)
class Request:
    """A frame to predict."""

    frame: int | Tensor  # Or one for each row of `pixels`, [R, 1]. Then nothing is carried.
    previous: Tensor | None = None  # [H, W]: the frame before, in the fit's units, if it may be carried.
    pixels: tuple[Tensor, Tensor] | None = None  # Rows [R, 1] and columns [R, C]. None is the whole frame.
    bins: int | None = None  # Of the kernel. By default they follow from the blur.
    calibrates: bool = True  # Whether gradients are to reach the poses, the timing and the lens.


class Sensor(nn.Module):
    """Times and poses stay on the CPU in float64, whatever the device of the frames: they are tiny, and steer loops."""

    def __init__(
        self, lens: Lens, motion: Motion, settings: SensorSettings, renders: int, device: torch.device
    ) -> None:
        super().__init__()
        self.lens, self.motion, self.settings, self.renders = lens, motion, settings, renders
        self.delay, self.exposure = settings.delay, settings.exposure
        self.given = torch.tensor([settings.tau or 0, settings.readout or 0, 0], dtype=torch.float64)
        self.retiming = nn.Parameter(torch.zeros(3, 1), requires_grad=False)
        self.relensing = nn.Parameter(torch.zeros(5, 1, device=device), requires_grad=False)  # See `Lens.nudged`.
        self.response = Response(lens.width, lens.height, len(motion.times)).to(device)
        self.rays = lens.rays.permute(2, 0, 1).contiguous().to(device, torch.float32)

    @property
    def timing(self) -> Tensor:
        """`[3]`: tau, the readout time and the time offset, as they stand."""
        return self.given + self.retiming[:, 0]

    @torch.no_grad()
    def set_timing(self, *timing: float) -> None:
        self.retiming[:, 0] = self.given.new_tensor(timing) - self.given

    @property
    def refined_lens(self) -> Lens:
        return self.lens.nudged(self.relensing.detach().cpu().numpy()[:, 0].astype(float))

    @cached_property
    def _ray_slopes(self) -> Tensor:
        """`[2, H, W, 5]`: how the rays follow `relensing`."""
        slopes = [(self.lens.nudged(0.1 * change).rays - self.lens.rays) / 0.1 for change in np.eye(5)]
        return torch.stack(slopes, -1).permute(2, 0, 1, 3).contiguous().to(self.rays)

    def pose(self, frame: int | Tensor, since: Tensor | float = 0.0) -> Tensor:
        """World from camera `[..., 3, 4]` at a frame's timestamp, or at the times `since` it."""
        return self.motion(frame, torch.as_tensor(since, dtype=torch.float64), self.timing[2])

    def can_carry(self, frame: int) -> bool:
        return not self.renders and frame > 0 and self._gap(frame) < CARRY_WITHIN * self.timing[0].item()

    def _gap(self, frame: int | Tensor) -> float:
        return float(self.motion.times[frame] - self.motion.times[frame - 1])

    def kernel(self, request: Request) -> Kernel:
        return Kernel(self.timing[0], self.exposure, None if request.previous is None else self._gap(request.frame))

    def forward(self, field: Field, requests: Sequence[Request]) -> list[Tensor]:
        """The frames, or the pixels of them, that this sensor would record of `field`, in the fit's units."""
        batch, carried = [], []
        for request in requests:
            with torch.set_grad_enabled(torch.is_grad_enabled() and request.calibrates):
                batch.append(self.samples(request, kernel := self.kernel(request)))
                carried.append(kernel.carried.float())
        return [
            self.response(power, share, each.previous, each.frame, each.pixels or ())
            for power, share, each in zip(field.gather(batch), carried, requests, strict=True)
        ]

    def samples(self, request: Request, kernel: Kernel) -> Samples:
        rows = request.pixels[0][:, 0].cpu() if request.pixels else slice(None)
        rays = self.rays + self._ray_slopes @ self.relensing[:, 0] if self.relensing.requires_grad else self.rays
        rays, readout = rays[:, *request.pixels] if request.pixels else rays, self.timing[1]
        shares, mix = (table[rows] for table in _row_tables(self.lens.height))
        if self.renders:
            since, weights = self._blend(kernel, self.delay + readout * shares)
            poses = self.pose(request.frame, since).expand(len(shares), -1, -1, -1)
            return Samples(rays, poses, since.detach().expand_as(weights), weights, self.lens.focal, exact=True)
        ages, weights = kernel.bins(request.bins or self.bin_count(request.frame, kernel))
        if isinstance(request.frame, Tensor):
            since = self.delay + readout * shares[:, None] - ages
            poses = self.pose(request.frame, since)
            return Samples(rays, poses, since.detach(), weights.expand_as(since), self.lens.focal)
        since = self.delay + readout * torch.linspace(0, 1, ROW_KNOTS, dtype=torch.float64)[:, None] - ages
        poses = (mix @ self.pose(request.frame, since).flatten(1)).view(len(mix), -1, 3, 4)
        return Samples(rays, poses, mix @ since.detach(), weights.expand(len(mix), -1), self.lens.focal)

    def _blend(self, kernel: Kernel, row_times: Tensor) -> tuple[Tensor, Tensor]:
        """Times `[B]` that all rows share, and weights `[R, B]`: the kernel's exact integral over a linear blend."""
        with torch.no_grad():
            if not kernel.duration + self.timing[1]:
                return row_times[:1], torch.ones_like(row_times)[:, None]
            # Renders are spread by the cube root of the weight that all rows together give to each moment.
            readings = self.delay + self.timing[1] * torch.linspace(0, 1, 64, dtype=torch.float64)
            first, last = self.delay - 7 * kernel.tau - self.exposure / 2, readings[-1] + self.exposure / 2
            grid = first + (last - first) * torch.linspace(0, 1, 257, dtype=torch.float64)
            density = (-kernel.share(readings[:, None] - grid)[0].mean(0).diff()).clamp(min=0) ** (1 / 3)
            # The oldest stands for all that came before it, so it is set in from the end of a tail, not of a box.
            wanted = torch.linspace(
                1 / self.renders if kernel.tau else 1e-9, 1 - 1e-9, self.renders, dtype=torch.float64
            )
            since = grid[1:][torch.searchsorted(density.cumsum(0), wanted.clamp(max=1 - 1e-9) * density.sum())].unique()
        integral = kernel.share(row_times[:, None] - since)[1]
        later = -integral.diff() / since.diff()  # The weight that falls on all renders after each one.
        return since, -torch.cat([torch.ones_like(integral[:, :1]), later, torch.zeros_like(integral[:, :1])], 1).diff()

    def speed(self, frames: Tensor | np.ndarray | int) -> Tensor:
        """About how fast the image moves at those frames, in pixels a second."""
        return self.motion.speeds(round(self.timing[2].item(), 2))[frames] * self.lens.focal

    def bin_count(self, frame: int | Tensor, kernel: Kernel, pixels: float = BIN_PIXELS) -> int:
        return min(max(math.ceil(self.speed(frame).mean().item() * kernel.duration / pixels), 1), MOST_BINS)


@cache
def _row_tables(height: int) -> tuple[Tensor, Tensor]:
    """How far through the readout each row is `[H]`, and its weights on the knots `[H, ROW_KNOTS]`."""
    shares = torch.arange(height, dtype=torch.float64) / height
    return shares, (1 - (shares[:, None] * (ROW_KNOTS - 1) - torch.arange(ROW_KNOTS)).abs()).clamp(min=0)
