"""The CPU kernels behind the twin's two functions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fields.nerf import kernels
from splat_thermal.fields.nerf.interface import BIAS, FEATURES, MOST_SAMPLES, Volume
from splat_thermal.fields.nerf.kernels import CHUNK, GROUPS, RECORD
from splat_thermal.raster.lanes import WIDTH

_spare_tapes: list[Tensor] = []  # One is mostly unused room, which is dear to map anew at each step.


def _grid(table: Tensor, volume: Volume) -> tuple[np.ndarray, ...]:
    a, b, mask, first = volume.hashes.numpy().T.repeat(FEATURES, 1).reshape(4, GROUPS, WIDTH)
    edge = np.arange(WIDTH) % 2 * a + np.arange(WIDTH) // 2 % 2 * b
    hashings = np.stack([a, b, edge, mask, first], 1).astype(np.int32, order="C")
    return table.detach().numpy(), volume.scales.numpy().repeat(FEATURES), hashings


def _tapes(chunks: int) -> Tensor:
    spare = _spare_tapes.pop() if _spare_tapes else torch.empty(0)
    return spare if len(spare) >= chunks else torch.empty(chunks, CHUNK * MOST_SAMPLES, 7)


class _March(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, table: Tensor, mlp: Tensor, rays: Tensor, volume: Volume, jitters: Tensor, slight: float, learns: bool
    ) -> Tensor:
        chunks, grid, weights = -(-len(rays) // CHUNK), _grid(table, volume), mlp.detach().clone().numpy()
        steps = torch.nn.functional.pad(volume.steps, (0, WIDTH)).numpy()
        space = volume.cells.numpy(), steps, torch.cat([rays.flatten(1), jitters[:, None]], 1).numpy()
        seen, counts, tapes = torch.empty(len(rays), 3), np.empty(len(rays), np.int64), _tapes(chunks)
        kernels.march(grid, weights, *space, learns, seen.numpy(), counts, tapes.numpy()[:chunks])
        if learns:
            ctx.kept = grid, weights, space, slight, counts, tapes
        else:
            _spare_tapes[:] = [tapes]
        return seen

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        grid, weights, space, slight, counts, tapes = vars(ctx).pop("kept")
        pull, moves = pulls[0].contiguous().numpy(), ctx.needs_input_grad[2]
        starts = np.append(0, counts.cumsum())[:-1:CHUNK].copy()
        sums, on_table = torch.zeros(len(starts), *weights.shape), torch.zeros(grid[0].shape)
        on_rays, records = torch.zeros(len(counts) * moves, 6), torch.empty(counts.sum(), RECORD)
        kernels.unmarch(
            grid,
            (weights, weights[:BIAS].T.copy()),
            *space,
            pull,
            np.float32(slight * np.abs(pull[:, 0]).mean()),
            counts,
            tapes.numpy()[: len(starts)],
            starts,
            *(tensor.numpy() for tensor in (records, sums, on_table, on_rays)),
        )
        _spare_tapes[:] = [tapes]
        return on_table, sums.sum(0), on_rays.view(-1, 2, 3) if moves else None, None, None, None, None


def march(table: Tensor, mlp: Tensor, volume: Volume, rays: Tensor, jitters: Tensor, slight: float = 0.0) -> Tensor:
    return _March.apply(table, mlp, rays, volume, jitters, slight, table.requires_grad and torch.is_grad_enabled())


def log_densities(table: Tensor, mlp: Tensor, volume: Volume, places: Tensor) -> Tensor:
    out = torch.empty(len(places))
    kernels.probe(_grid(table, volume), mlp.detach().numpy(), places.contiguous().numpy(), out.numpy())
    return out
