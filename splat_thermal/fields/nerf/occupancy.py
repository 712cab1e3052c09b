"""Which cells rays need to look into. A cell's number is how many more times it may be found empty and stay open."""

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fields.nerf.field import Nerf
from splat_thermal.fields.nerf.interface import EDGE, MET
from splat_thermal.fields.nerf.twin import cell_numbers

CHANCES = 4
LEAST_LOG_DENSITY = 2.2


def _grown(cells: Tensor) -> Tensor:
    for axis in range(3):
        narrow, cells, count = cells, cells.clone(), cells.shape[axis] - 1
        cells.narrow(axis, 0, count).logical_or_(narrow.narrow(axis, 1, count))
        cells.narrow(axis, 1, count).logical_or_(narrow.narrow(axis, 0, count))
    return cells


def open_around(nerf: Nerf, points: Tensor) -> None:
    held = torch.zeros_like(nerf.cells, dtype=torch.bool)
    held.view(-1)[cell_numbers(nerf.places(points), nerf.cells)] = True
    nerf.cells.masked_fill_(_grown(held), CHANCES)


def refresh(nerf: Nerf, random: np.random.Generator, opens: bool) -> None:
    """Look once into each cell that rays have met since the last time, and if it `opens` any, their neighbours.

    So a surface can move, a cell at a time, and the cost follows what is in view, not the size of the scene.
    """
    cells, met = nerf.cells, nerf.cells >= MET
    corners = (_grown(met) if opens else met).nonzero().flip(1)
    cells &= MET - 1
    places = corners + torch.from_numpy(random.random(corners.shape, np.float32)).to(cells.device) * (1 - EDGE)
    numbers, dense = cell_numbers(corners, cells), nerf.log_densities(places) > LEAST_LOG_DENSITY
    old = cells.view(-1)[numbers]
    cells.view(-1)[numbers] = torch.where(dense & ((old > 0) | opens), CHANCES, old.clamp(min=1) - 1)
