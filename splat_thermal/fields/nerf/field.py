"""A scene as a density and a value at every point, the same from every side."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from types import ModuleType

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.fields.interface import Samples
from splat_thermal.fields.nerf import twin
from splat_thermal.fields.nerf.interface import FEATURES, MLP_ROWS, WIDE, Volume
from splat_thermal.geometry.lens import Lens
from splat_thermal.raster.backends import has_triton

NEAR, EVEN = 0.1, 0.5  # In typical depths: where rays begin, and up to where their steps are of one length.
RAYS_AT_ONCE = {"cpu": 2**14, "cuda": 2**16}  # When nothing is learned.


class Nerf(nn.Module):
    """Distances are in units of `depth`, the scene's typical one, so that its scale does not matter."""

    box: Tensor
    cells: Tensor
    scales: Tensor
    hashes: Tensor
    admitted: Tensor

    def __init__(self, table: Tensor, mlp: Tensor, depth: float, stride: float, **buffers: Tensor) -> None:
        """`stride` is a step's length as a share of its distance.

        The `buffers` are those of a `Volume`, the centre and the half-widths of the `box [2, 3]`, and how far each
        level is `admitted [LEVELS]`.
        """
        super().__init__()
        self.table, self.mlp, self.depth, self.stride = nn.Parameter(table), nn.Parameter(mlp), depth, stride
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)
        self.reach = max(self.box[1].max().item() / depth, 1)
        self._lesson: tuple[np.random.Generator, float, float] | None = None

    @contextmanager
    def learning(self, random: np.random.Generator, haze_cost: float, slight: float) -> Iterator[None]:
        """Meanwhile samples are jittered, and each ray's haze adds to the loss. `slight` is as in `twin.march`."""
        self._lesson = random, haze_cost, slight
        try:
            yield
        finally:
            self._lesson = None

    @property
    def volume(self) -> Volume:
        hashes = self.hashes * (self.admitted > 0)[:, None]  # A level that is held back then costs no memory traffic.
        return Volume(self.cells, self.scales, hashes, _steps(self.stride, self.reach).to(self.table.device))

    @property
    def _backend(self) -> ModuleType:
        name = "cpu" if self.table.is_cpu else "gpu" if has_triton(self.table.device) else "twin"
        return import_module(f"{__package__}.{name}")

    def _scene(self) -> tuple[Tensor, Tensor, Volume]:
        """As the back ends take it. A level is held back by scaling its rows of the MLP."""
        shares = nn.functional.pad(self.admitted.repeat_interleave(FEATURES), (0, MLP_ROWS - WIDE), value=1)
        return self.table, self.mlp * shares[:, None], self.volume

    def places(self, points: Tensor) -> Tensor:
        return twin.contracted(((points.to(self.box) - self.box[0]) / self.box[1]).float(), self.cells)

    @torch.no_grad()
    def log_densities(self, places: Tensor) -> Tensor:
        return torch.cat([self._backend.log_densities(*self._scene(), some) for some in places.split(2**18)])

    def _rays(self, rays: Tensor, world_from_camera: Tensor) -> Tensor:
        """`[R, C, B, 2, 3]` about the box, from `Samples`' own."""
        turn, position = world_from_camera.to(self.box).split(3, -1)
        turn, origins = turn * (self.depth / self.box[1, :, None]), (position[..., 0] - self.box[0]) / self.box[1]
        aims = torch.stack([*rays, torch.ones_like(rays[0])], -1) * (1 + rays.square().sum(0))[..., None].rsqrt()
        directions = (aims @ turn.to(rays).flatten(1, 2).mT).unflatten(2, (-1, 3))
        return torch.stack([origins.to(rays)[:, None].expand_as(directions), directions], 3)

    def _march(self, rays: Tensor) -> Tensor:
        """`[N, 3]`, as `twin.march` gives."""
        if self._lesson is None:
            return self._backend.march(*self._scene(), rays, rays.new_full([len(rays)], 0.5))
        random, haze_cost, slight = self._lesson
        jitters = torch.from_numpy(random.random(len(rays), np.float32)).to(rays)
        seen = self._backend.march(*self._scene(), rays, jitters, slight)
        seen.register_hook(lambda pull: pull + pull.new_tensor([0, 0, haze_cost * self.stride]))
        return seen

    def _look(self, rays: Tensor, world_from_camera: Tensor, weights: Tensor) -> Tensor:
        """`[R, C, 3]`: weighted sums of what `_march` gives, for the parts of a `Samples`."""
        most, sums = RAYS_AT_ONCE[rays.device.type], []
        rows = len(weights) if self._lesson else max(most // (rays.shape[2] * weights.shape[1]), 1)
        for aims, poses, shares in zip(
            rays.split(rows, 1), world_from_camera.split(rows), weights.split(rows), strict=True
        ):
            seen = self._march(self._rays(aims, poses).view(-1, 2, 3)).view(*aims.shape[1:], -1, 3)
            sums.append((seen * shares.to(seen)[:, None, :, None]).sum(2))
        return torch.cat(sums)

    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        return [self._look(samples.rays, samples.world_from_camera, samples.weights)[..., 0] for samples in batch]

    @torch.no_grad()
    def inverse_depths(self, world_from_camera: Tensor, lens: Lens) -> Tensor:
        """`[H, W]`, through the lens without its distortion."""
        rays = Lens(lens.width, lens.height, lens.intrinsics).rays.permute(2, 0, 1).to(self.mlp)
        seen = self._look(rays, world_from_camera[:3].expand(lens.height, 1, 3, 4), rays.new_ones(lens.height, 1))
        return seen[..., 1] * (1 + rays.square().sum(0)).sqrt() / self.depth


@lru_cache(4)
def _steps(stride: float, reach: float) -> Tensor:
    """They grow with the distance up to `reach`, and with its square beyond, as the contraction shrinks them."""
    starts = [NEAR]
    while (growth := stride * max(starts[-1] / reach, 1)) < 0.5:
        starts.append(starts[-1] + max(starts[-1], EVEN) * growth / (1 - growth))
    lengths = np.diff(starts, append=starts[-1])
    felt = lengths / np.maximum(np.divide(starts, reach), 1) ** 2
    return torch.tensor(np.array([starts, lengths, felt]), dtype=torch.float32)
