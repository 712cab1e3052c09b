"""The least that a step on gsplat can be: one pinhole view, an L1 loss and torch's fused Adam."""

from collections.abc import Callable
from itertools import cycle

import gsplat
import numpy as np
import torch

from splat_thermal.fitting.fit import Fit
from splat_thermal.geometry.poses import rigid
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, VALUE, WXYZ

FRAMES = 64


def bare_step(fit: Fit) -> Callable[[], None]:
    """On a copy of the fit's Gaussians, which a rate of 0 keeps as they are. Frames and cameras are on the device."""
    table, lens = fit.model.gaussians.table.detach(), fit.model.lens
    parts = table[MEAN].T, table[WXYZ].T, table[LOG_SCALE].T, table[LOGIT_OPACITY], table[VALUE, :, None]
    means, quats, scales, opacities, values = leaves = [part.contiguous().clone().requires_grad_() for part in parts]
    adam, matrix = torch.optim.Adam(leaves, 0, fused=True), table.new_tensor(lens.matrix[None])
    frames = fit.fitted[:: len(fit.fitted) // FRAMES + 1]
    poses = fit.model.pose(torch.from_numpy(frames)).numpy()
    views = table.new_tensor(np.linalg.inv(rigid(poses[..., :3], poses[..., 3])))
    turns = cycle(zip(views[:, None], map(fit.target, frames.tolist()), strict=True))

    def step() -> None:
        view, target = next(turns)
        scene = means, quats, scales.exp(), opacities.sigmoid(), values
        image = gsplat.rasterization(*scene, view, matrix, lens.width, lens.height, packed=False)[0]
        (image[0, ..., 0] - target).abs().mean().backward()
        adam.step()
        adam.zero_grad()

    return step
