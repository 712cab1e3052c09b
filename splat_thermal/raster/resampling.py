"""Bends a pinhole's picture into a lens's own.

It is bicubic, which keeps a picture sharp, but never goes beyond the four nearest pixels, or hot things would have
cold rims. The torch version serves the GPU, and is the kernel's oracle.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from splat_thermal.geometry.lens import Lens
from splat_thermal.raster.indexing import gather_squares
from splat_thermal.raster.lanes import WIDTH, Lanes, clamp, inline, load, maximum, minimum, spread, store, threaded

ZOOM = 1.1  # Of the pinhole. At this pitch the result is as good as a direct render.
MARGIN = 2  # Pixels.
SHARPNESS = -0.75  # The cubic's parameter, which is torch's.


@dataclass(frozen=True)
class Bending:
    pinhole: Lens  # It holds all that the lens sees.
    shape: tuple[int, int]
    corners: Tensor  # [N] int32: the pinhole's pixel above and to the left of each of the lens's, and some padding,
    fractions: Tensor  # [2, N]: and how far past it that lies.

    def __call__(self, image: Tensor) -> Tensor:
        if image.is_cuda:
            bent = bend_twin(image, self.corners, self.fractions)
        else:
            bent = torch.empty(len(self.corners))
            _bend(image.contiguous().numpy(), self.corners.numpy(), self.fractions.numpy(), bent.numpy())
        return bent[: self.shape[0] * self.shape[1]].view(self.shape)


@lru_cache(4)
def bending(lens: Lens, device: torch.device) -> Bending:
    focal = ZOOM * lens.focal
    places = lens.rays.flatten(0, 1).T * focal
    centre = MARGIN - places.amin(1).floor()
    places = pad(places + centre[:, None], (0, -places.shape[1] % WIDTH), value=MARGIN)
    width, height = (places.amax(1).long() + MARGIN + 1).tolist()
    corners = places[1].int() * width + places[0].int()
    pinhole, fractions = Lens(width, height, (focal, focal, *centre.tolist())), places.frac().float().contiguous()
    return Bending(pinhole, (lens.height, lens.width), corners.to(device), fractions.to(device))


def bend_twin(image: Tensor, corners: Tensor, fractions: Tensor) -> Tensor:
    height, width = image.shape
    x, y = corners % width + fractions[0], corners // width + fractions[1]
    grid = torch.stack([x / (width - 1), y / (height - 1)], -1).to(image) * 2 - 1
    bent = grid_sample(image[None, None], grid[None, None], "bicubic", align_corners=True).flatten()
    return bent.clamp(*image.flatten()[corners + corners.new_tensor([[0], [1], [width], [width + 1]])].aminmax(dim=0))


@inline
def _weights(t: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    s = 1.0 - t
    before, after = SHARPNESS * t * s * s, SHARPNESS * s * t * t
    second = t * t * (3.0 - 2.0 * t) - before
    return before, 1.0 - before - second - after, second, after


@threaded
def _bend(image: np.ndarray, corners: np.ndarray, fractions: np.ndarray, bent: np.ndarray) -> None:
    width = image.shape[1]
    for vector in prange(len(bent) // WIDTH):
        at = np.int64(vector) * WIDTH
        across, down = _weights(load(fractions, at)), _weights(load(fractions, len(bent) + at))
        value, least, most = spread(0.0), spread(np.inf), spread(-np.inf)
        for row in range(2):
            for column in range(2):
                a, b, c, d = four = gather_squares(image, (2 * row - 1) * width + 2 * column - 1, corners, at, width)
                left, right = across[2 * column], across[2 * column + 1]
                value = value + down[2 * row] * (left * a + right * b) + down[2 * row + 1] * (left * c + right * d)
                nearest = four[3 - 2 * row - column]
                least, most = minimum(least, nearest), maximum(most, nearest)
        store(bent, at, clamp(value, least, most))
