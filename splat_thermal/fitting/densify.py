"""Grows the scene where the fit pulls hardest, and drops the Gaussians that no frame needs."""

import torch
from torch import Tensor

from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fitting.adam import Adam
from splat_thermal.geometry.rotations import matrix_from_wxyz
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, WXYZ

FAINTEST = 0.02  # Opacity.
SMALLEST_SPLIT = 0.5  # Pixels.


@torch.no_grad()
def densify(gaussians: Gaussians, adam: Adam, count: int) -> None:
    """Prune, then split until there are `count` Gaussians, or half as many again as there were."""
    table, footprints = gaussians.table.detach(), gaussians.footprints
    longest, axis = table[LOG_SCALE].max(0)
    alive = (table[LOGIT_OPACITY].sigmoid() > FAINTEST) & table.isfinite().all(0)
    # How hard frames have been pulling each one to and fro, for a move of its own size.
    pull = adam.mean_square[MEAN].sum(0).sqrt() * footprints * (longest.exp() / footprints) ** 0.5
    pull = pull.nan_to_num() * alive * (longest.exp() > SMALLEST_SPLIT * footprints)
    wanted = min(count - int(alive.sum()), len(gaussians) // 2, int((pull > 0).sum()))
    parents = pull.topk(max(wanted, 0)).indices

    # Two halves along the longest axis, which together have about the parent's extent and density.
    halves, each = table[:, parents], torch.arange(len(parents), device=table.device)
    step = (matrix_from_wxyz(halves[WXYZ].T)[each, :, axis[parents]] * longest[parents, None].exp()).T * 0.7
    halves[LOG_SCALE.start + axis[parents], each] += torch.tensor(0.65).log()
    halves[LOGIT_OPACITY] = (halves[LOGIT_OPACITY].sigmoid() * 0.8).logit()
    halves, step = halves.repeat(1, 2), torch.cat([step, -step], 1)
    halves[MEAN] += step
    alive[parents] = False

    kept = alive.nonzero()[:, 0]
    sources, order = torch.cat([kept, parents, parents]).sort(stable=True)  # Halves take their parent's place in line.
    new = (order >= len(kept)).nonzero()[:, 0]
    table, adam.state = (each.gather(1, sources.expand(len(each), -1)) for each in (table, adam.state))
    table[:, new], adam.state[:, new] = halves[:, order[new] - len(kept)], 0
    gaussians.replace(table, footprints[sources])


def morton_order(points: Tensor) -> Tensor:
    """An order of `points [3, N]` that keeps neighbours together, so that kernels can skip whole runs out of view."""
    cells = points.argsort(dim=1, stable=True).argsort(1) * 1024 // max(points.shape[1], 1)
    code = torch.zeros_like(cells[0])
    for bit in range(10):
        for axis in range(3):
            code |= (cells[axis] >> bit & 1) << (3 * bit + axis)
    return code.argsort(stable=True)
