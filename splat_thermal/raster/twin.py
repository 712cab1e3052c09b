"""The rasteriser in plain torch: short, slow, and the oracle for the other two."""

import torch
from torch import Tensor

from splat_thermal.geometry.rotations import matrix_from_wxyz
from splat_thermal.raster.interface import (
    DILATION,
    FRUSTUM_MARGIN,
    LOG_SCALE,
    LOGIT_OPACITY,
    MAX_ALPHA,
    MEAN,
    MIN_ALPHA,
    VALUE,
    WXYZ,
    Views,
)


def rasterise(table: Tensor, views: Views) -> Tensor:
    cameras = zip(views.camera_from_world.to(table), views.intrinsics.to(table), strict=True)
    return torch.stack([_one_view(table, pose, intrinsics, views) for pose, intrinsics in cameras])


def _one_view(table: Tensor, camera_from_world: Tensor, intrinsics: Tensor, views: Views) -> Tensor:
    rotation, focal, centre = camera_from_world[:, :3], intrinsics[:2], intrinsics[2:]
    points = table[MEAN].T @ rotation.T + camera_from_world[:, 3]
    order = points[:, 2].argsort(stable=True)
    order = order[points[order, 2] > views.near]
    table, points = table[:, order], points[order]
    inverse_depth = 1 / points[:, 2:]
    means = points[:, :2] * inverse_depth * focal + centre

    size = table.new_tensor([views.width, views.height])
    slope = means.clamp(-0.5 - FRUSTUM_MARGIN * size, (1 + FRUSTUM_MARGIN) * size - 0.5) - centre
    jacobian = torch.cat([focal.diag().expand(len(points), 2, 2), -slope[..., None]], -1) * inverse_depth[..., None]
    axes = jacobian @ rotation @ matrix_from_wxyz(table[WXYZ].T) * table[LOG_SCALE].T.exp()[:, None]
    conics = torch.linalg.inv(axes @ axes.mT + DILATION * torch.eye(2).to(table))

    rows, columns = torch.meshgrid(torch.arange(views.height), torch.arange(views.width), indexing="ij")
    offsets = torch.stack([columns, rows], -1).to(table)[:, :, None] - means  # [H, W, N, 2]
    power = -0.5 * torch.einsum("hwni,nij,hwnj->hwn", offsets, conics, offsets)
    alpha = (table[LOGIT_OPACITY].sigmoid() * power.exp()).clamp(max=MAX_ALPHA)
    alpha = alpha * (alpha > MIN_ALPHA)
    weights = alpha * (1 - alpha).cumprod(-1) / (1 - alpha)
    features = torch.stack([table[VALUE], inverse_depth[:, 0], torch.ones_like(table[VALUE])])
    image = torch.einsum("hwn,cn->chw", weights, features)
    return torch.stack([image[0], image[1].detach(), image[2]])
