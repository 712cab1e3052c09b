"""What the recording's views make of each Gaussian: whether it lies on a surface, and whether it is a floater."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from tqdm import tqdm

from splat_thermal.fitting.model import Model
from splat_thermal.geometry.poses import inverse
from splat_thermal.raster.backends import rasterise
from splat_thermal.raster.interface import LOG_SCALE, MEAN, VALUE, Views

STRIDE = 0.15  # Of the frame's width: how far the image moves between the views that are asked.
WIDEST = 640  # Pixels.
UNSEEN = 0.02  # Pixels' worth of a Gaussian in all views together.
OFF_SURFACE = 0.1  # Of its depth.
NEIGHBOURS, LONELY = 8, 6.0  # A Gaussian is alone if it has fewer than so many others within so many of its sizes.
NOTICED = 0.01  # Of the range that a frame spans.
BACKDROP = 20  # Typical depths. Further off, the frames do not tell how far.
GLIMPSED = 0.4  # As NOTICED, for the backdrop. From any other side, a part that only glimmers through is a huge blob.


@dataclass(frozen=True)
class Survey:
    """Each is `[N]`. Means over the views are weighted by how much of the Gaussian shows in each."""

    shown: np.ndarray  # Pixels' worth.
    counts: np.ndarray  # What the views show at its centre, where its own value is only a part of the blend.
    relative_depths: np.ndarray  # Its depth over that of the surface which the views show there.
    depths: np.ndarray


@torch.no_grad()
def survey(model: Model) -> Survey:
    table, background = model.gaussians.table.detach(), model.gaussians.background
    sums = table.new_zeros(4, table.shape[1])
    for views in _views(model, "Surveying"):
        (value, inverse_depth, alpha), weights = _weighed(table, views)
        which = weights.nonzero()[:, 0]
        pose, intrinsics = views.camera_from_world[0].to(table), views.intrinsics[0].to(table)
        points = table[MEAN, which].T @ pose[:, :3].T + pose[:, 3]
        pixels = (points[:, :2] / points[:, 2:] * intrinsics[:2] + intrinsics[2:]).round().long()
        at = pixels[:, 1].clamp(0, views.height - 1), pixels[:, 0].clamp(0, views.width - 1)
        seen, surface = (value + (1 - alpha) * background)[at], (inverse_depth / alpha.clamp(min=1e-3))[at]
        sums[:, which] += weights[which] * torch.stack(
            [torch.ones_like(seen), seen, surface * points[:, 2], points[:, 2]]
        )
    values, relative_depths, depths = sums[1:] / sums[0].clamp(min=1e-12)
    counts = model.units.to_counts(model.sensor.response.at_level(values, None))
    return Survey(*(part.cpu().numpy() for part in (sums[0], counts, relative_depths, depths)))


def surface_points(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The centres that lie on a surface `[P, 3]`, in the user's world frame, and the counts that are seen at them."""
    found = survey(model)
    keep = (found.shown > UNSEEN) & (np.abs(found.relative_depths - 1) < OFF_SURFACE)
    keep &= found.depths < BACKDROP * model.sensor.motion.depth
    means = model.gaussians.table.detach()[MEAN].T.cpu().numpy()
    return means[keep] + model.sensor.motion.trajectory.origin.numpy(), found.counts[keep]


@torch.no_grad()
def floaters(model: Model) -> np.ndarray:
    """`[N]` bool: those that no view sees, and those that hover, stand alone or lie far off and would not be missed."""
    table, found = model.gaussians.table.detach(), survey(model)
    unseen, far = found.shown < UNSEEN, found.depths > BACKDROP * model.sensor.motion.depth
    means, sizes = table[MEAN].T.cpu().numpy()[~unseen], table[LOG_SCALE].amax(0).exp().cpu().numpy()[~unseen]
    suspects = unseen | (found.relative_depths < 1 - OFF_SURFACE)
    suspects[~unseen] |= KDTree(means).query(means, [NEIGHBOURS + 1])[0][:, 0] > LONELY * sizes
    needless = suspects & (_missed(model, suspects) < NOTICED * found.shown)
    return unseen | needless | (far & (_missed(model, far) < GLIMPSED * found.shown))


def _missed(model: Model, gone: np.ndarray) -> np.ndarray:
    """`[N]`: how much the views change where each Gaussian shows, in value and in alpha, without those `gone [N]`."""
    table = model.gaussians.table.detach()
    rest, missed = table[:, torch.from_numpy(~gone)], table.new_zeros(table.shape[1])
    for views in _views(model, "Finding floaters") if gone.any() else ():
        missed += _weighed(table, views, rasterise(rest, views)[0])[1]
    return missed.cpu().numpy()


def _weighed(table: Tensor, views: Views, other: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """A view `[3, H, W]`, and each Gaussian's weight in it `[N]`, with pixels counted by how far `other` is from them.

    An image is linear in the Gaussians' values, so its gradient in those is their weight.
    """
    with torch.enable_grad():
        image = rasterise(table := table.detach().requires_grad_(), views)[0]
        worth = 1 if other is None else (image.detach() - other)[[0, 2]].abs().sum(0)
        return image.detach(), torch.autograd.grad((image[0] * worth).sum(), table)[0][VALUE].nan_to_num()


def _views(model: Model, doing: str) -> Iterator[Views]:
    """Pinholes that hold the whole frame, spaced by the camera's motion."""
    lens = model.lens.scaled(min(WIDEST / model.lens.width, 1))
    low, high = lens.rays.flatten(0, 1).aminmax(dim=0)
    intrinsics = torch.tensor([[lens.focal, lens.focal, *-low * lens.focal]])
    width, height = ((high - low) * lens.focal + 1).ceil().int().tolist()
    poses = model.pose(torch.arange(len(model.footage.stamps_ns))).numpy()
    change = np.diff(poses, axis=0, prepend=poses[:1]) / [2**0.5, 2**0.5, 2**0.5, model.sensor.motion.depth]
    strides = np.linalg.norm(change, axis=(1, 2)).cumsum() * lens.focal // (STRIDE * lens.width)
    frames = np.union1d(np.unique(strides, return_index=True)[1], [len(poses) - 1])
    for frame in tqdm(frames, doing, unit="view", leave=False, disable=None):
        yield Views(torch.from_numpy(inverse(poses[frame])[None, :3]), intrinsics, width, height, model.gaussians.near)
