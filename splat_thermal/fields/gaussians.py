"""A scene of 3D Gaussians with one value each, over a uniform background."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.fields.interface import Samples
from splat_thermal.fields.key_views import Keys, plan_keys
from splat_thermal.fields.lookup import read_keys
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse
from splat_thermal.raster.backends import rasterise
from splat_thermal.raster.interface import MEAN, Views

LANDMARKS = 4096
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


class Gaussians(nn.Module):
    footprints: Tensor

    def __init__(self, table: Tensor, footprints: Tensor, background: Tensor, near: float) -> None:
        """`footprints [N]` are the size of a pixel at each Gaussian's distance, which sets how fast it may move."""
        super().__init__()
        self.near, self.rough = near, False
        self.hole_cost = 0.0  # Added to the loss for each pixel's worth of background that shows.
        self.drawn: Drawn | None = None  # The key views of the last batch.
        self.background = nn.Parameter(background)
        self.replace(table, footprints)

    def __len__(self) -> int:
        return self.table.shape[1]

    def replace(self, table: Tensor, footprints: Tensor) -> None:
        self.table = nn.Parameter(table.contiguous())
        self.register_buffer("footprints", footprints)

    def views(self, keys: Sequence[Keys]) -> Views:
        poses, intrinsics = np.concatenate([k.key_from_world for k in keys]), np.vstack([k.intrinsics for k in keys])
        width, height = np.max([k.size for k in keys], 0).tolist()
        return Views(torch.from_numpy(poses), torch.from_numpy(intrinsics), width, height, self.near)

    def plan(self, batch: Sequence[Samples]) -> list[Keys]:
        landmarks = self.table.detach()[MEAN, :: len(self) // LANDMARKS + 1].cpu().numpy()
        return [plan_keys(samples, landmarks, self.rough) for samples in batch]

    @torch.no_grad()
    def inverse_depths(self, world_from_camera: Tensor, lens: Lens) -> Tensor:
        """`[H, W]`, through the lens without its distortion. It is 0 where there is nothing."""
        pose = torch.from_numpy(inverse(world_from_camera.detach().numpy())[None, :3])
        views = Views(pose, torch.tensor([lens.intrinsics]), lens.width, lens.height, self.near)
        _, weighted, alpha = rasterise(self.table, views)[0]
        return torch.where(alpha > 0.5, weighted / alpha, 0)

    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        plans = self.plan(batch)
        value, inverse_depths, alpha = rasterise(self.table, self.views(plans)).unbind(1)
        if self.hole_cost and alpha.requires_grad:
            per_pixel = self.hole_cost * sum(samples.rays[0].numel() for samples in batch) / alpha.numel()
            pull = (1 - alpha.detach()).clamp_(max=SLIGHT_HOLE).mul_(per_pixel / SLIGHT_HOLE)
            alpha.register_hook(lambda slope: slope - pull)
        values = value.addcmul(1 - alpha, self.background)
        self.drawn = Drawn(values.detach(), inverse_depths.detach(), plans)
        return read_keys(values, inverse_depths, batch, plans)
