"""A scene of 3D Gaussians with one value each, over a uniform background."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.fields.interface import Samples
from splat_thermal.fields.key_views import Grain, Keys, plan_keys
from splat_thermal.fields.lookup import read_keys
from splat_thermal.fields.stipple import resist_stipple
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse
from splat_thermal.raster.backends import rasterise
from splat_thermal.raster.blur import blurred
from splat_thermal.raster.interface import MEAN, Views
from splat_thermal.raster.resampling import bending

LANDMARKS = 2048
# Just over the sensor's own pitch, so that samples fall at all places between pixels even if the camera is still.
GRAIN = Grain(zoom=1.03, parallax=5.0, sharpening=0.2)
SLIGHT_HOLE = 0.05  # Below this the cost is quadratic, since more layers cost time and change nothing.


@dataclass(frozen=True)
class Drawn:
    """Key views as a field of their own, which serves for samples close to those that they were planned for."""

    values: Tensor
    inverse_depths: Tensor
    plans: list[Keys]

    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        return read_keys(self.values, self.inverse_depths, batch, self.plans)

    @property
    def first_inverse_depths(self) -> Tensor:
        """Roughly those of the first frame."""
        width, height = self.plans[0].size
        return self.inverse_depths[len(self.plans[0].corners) // 2, :height, :width]


class _OverBackground(torch.autograd.Function):
    """A rasteriser's images as values `[V, H, W]`. Autograd would take three times as many passes over them."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, background: Tensor, hole_cost: float, stipple_cost: float) -> Tensor:
        ctx.clear, ctx.background, ctx.costs = 1 - images[:, 2], background.detach(), (hole_cost, stipple_cost)
        ctx.save_for_backward(values := images[:, 0].addcmul(ctx.clear, background))
        return values

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, None, None]:
        pull = slopes[0].new_empty(len(ctx.clear), 3, *ctx.clear.shape[1:])  # No rasteriser reads the inverse depth's.
        by_value, (hole_cost, stipple_cost) = pull[:, 0].copy_(slopes[0]), ctx.costs
        if stipple_cost:
            resist_stipple(by_value, ctx.saved_tensors[0], stipple_cost)
        by_alpha = torch.clamp(ctx.clear, max=SLIGHT_HOLE, out=pull[:, 2])
        by_alpha.mul_(-hole_cost / SLIGHT_HOLE).addcmul_(by_value, -ctx.background)
        return pull, (by_value.flatten() @ ctx.clear.flatten()).view_as(ctx.background), None, None


class Gaussians(nn.Module):
    footprints: Tensor

    def __init__(self, table: Tensor, footprints: Tensor, background: Tensor, near: float, fine: bool = False) -> None:
        """`footprints [N]` are the size of a pixel at each Gaussian's distance, which sets how fast it may move.

        A `fine` scene was fitted through finer key views, as those of version 0.2 were, and looks right only in those.
        """
        super().__init__()
        self.near, self.fine, self.grain = near, fine, Grain() if fine else GRAIN
        self.hole_cost = 0.0  # Added to the loss for each pixel's worth of background that shows.
        self.stipple_cost = 0.0
        self.drawn: Drawn | None = None  # The key views of the last batch.
        self.background = nn.Parameter(background)
        self.replace(table, footprints)

    def __len__(self) -> int:
        return self.table.shape[1]

    def replace(self, table: Tensor, footprints: Tensor) -> None:
        self.table = nn.Parameter(table.contiguous())
        self.register_buffer("footprints", footprints)
        # On the CPU these follow the table. From a GPU they are fetched only here, and are near enough.
        self.landmarks = self.table.detach()[MEAN, :: len(self) // LANDMARKS + 1].cpu().numpy()

    def views(self, keys: Sequence[Keys]) -> Views:
        poses, intrinsics = np.concatenate([k.key_from_world for k in keys]), np.vstack([k.intrinsics for k in keys])
        width, height = np.max([k.size for k in keys], 0).tolist()
        return Views(torch.from_numpy(poses), torch.from_numpy(intrinsics), width, height, self.near)

    def plan(self, batch: Sequence[Samples]) -> list[Keys]:
        return [plan_keys(samples, self.landmarks, self.grain) for samples in batch]

    def _through(self, world_from_camera: Tensor, lens: Lens) -> Tensor:
        pose = torch.from_numpy(inverse(world_from_camera.detach().numpy())[None, :3])
        views = Views(pose, torch.tensor([lens.intrinsics]), lens.width, lens.height, self.near)
        return rasterise(self.table, views)[0]

    @torch.no_grad()
    def view(self, world_from_camera: Tensor, lens: Lens) -> Tensor:
        """`[H, W]`: the values that a lens sees at one instant."""
        if self.fine:
            return self.gather([Samples.instant(world_from_camera, lens, self.table)])[0]
        if lens.model == "radtan" and not any(lens.coefficients):
            value, _, alpha = self._through(world_from_camera, lens)
            return value.addcmul_(1 - alpha, self.background)
        bend = bending(lens, self.table.device)
        return bend(self.view(world_from_camera, bend.pinhole))

    @torch.no_grad()
    def inverse_depths(self, world_from_camera: Tensor, lens: Lens) -> Tensor:
        """`[H, W]`, through the lens without its distortion. It is 0 where there is nothing."""
        _, weighted, alpha = self._through(world_from_camera, lens)
        return torch.where(alpha > 0.5, weighted / alpha, 0)

    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        plans = self.plan(batch)
        images = rasterise(self.table, self.views(plans))
        per_pixel = self.hole_cost * sum(samples.rays[0].numel() for samples in batch) / images[:, 0].numel()
        values = _OverBackground.apply(images, self.background, per_pixel, self.stipple_cost)
        values = blurred(values, -self.grain.sharpening)
        self.drawn = Drawn(values.detach(), images.detach()[:, 1], plans)
        return read_keys(values, self.drawn.inverse_depths, batch, plans)
