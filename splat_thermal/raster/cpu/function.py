"""The CPU kernels as one differentiable torch function."""

from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from splat_thermal.raster.cpu.composite import draw, undraw
from splat_thermal.raster.cpu.project import CHUNKS, FIELDS, SUMS, TILE, fill_slots, project, unproject
from splat_thermal.raster.interface import Views
from splat_thermal.raster.lanes import WIDTH


@dataclass(frozen=True)
class _Drawing:
    """What one view's forward pass leaves for its backward pass."""

    camera: np.ndarray
    splats: np.ndarray
    seen: np.ndarray
    first_slots: np.ndarray
    lists: tuple[np.ndarray, ...]


def _forward(table: np.ndarray, camera: np.ndarray, image: np.ndarray, workers: int) -> _Drawing:
    splats, seen = np.empty((table.shape[1], FIELDS), np.float32), np.zeros(-(-table.shape[1] // WIDTH), np.uint16)
    counts = np.zeros((CHUNKS, -(-image.shape[1] // TILE), -(-image.shape[2] // TILE)), np.int64)
    project(table, camera, splats, seen, counts, workers)
    edges = np.concatenate([[0], counts.reshape(CHUNKS, -1).T.cumsum()])
    first_slots = np.ascontiguousarray(edges[:-1].reshape(-1, CHUNKS).T).reshape(counts.shape)
    owners, order = np.empty((2, edges[-1]), np.uint32)
    fill_slots(splats, seen, first_slots.copy(), owners, workers)
    lists = owners, edges[::CHUNKS].copy(), order, np.empty(counts[0].size, np.int64)
    draw(splats, *lists, image, workers)
    return _Drawing(camera, splats, seen, first_slots, lists)


class _Rasterise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, views: Views) -> Tensor:
        images = torch.empty(len(views.intrinsics), 3, views.height, views.width)
        limits = np.array([views.width, views.height, views.near, 0], np.float32)
        ctx.drawings = []
        for pose, intrinsics, image in zip(
            views.camera_from_world.float().numpy(), views.intrinsics.float().numpy(), images.numpy(), strict=True
        ):
            camera = np.vstack([pose, intrinsics, limits])
            ctx.drawings.append(_forward(table.detach().numpy(), camera, image, numba.get_num_threads()))
        ctx.save_for_backward(table, images)
        return images

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor, None]:
        table, images = (saved.detach().numpy() for saved in ctx.saved_tensors)
        # NumPy's zeros cost nothing until they are touched, and most of a large scene is out of view.
        gradient, workers = torch.from_numpy(np.zeros(table.shape, np.float32)), numba.get_num_threads()
        for drawn, image, pull in zip(ctx.drawings, images, pulls[0].contiguous().numpy(), strict=True):
            sums = np.zeros((len(drawn.lists[0]), SUMS), np.float32)
            undraw(drawn.splats, *drawn.lists, image, pull, sums, workers)
            cursors = drawn.first_slots.copy()
            unproject(table, drawn.camera, drawn.splats, drawn.seen, cursors, sums, gradient.numpy(), workers)
        return gradient, None


def rasterise(table: Tensor, views: Views) -> Tensor:
    return _Rasterise.apply(table.contiguous(), views)
