"""Reads samples out of key views. The torch version is the kernels' oracle, and serves a GPU that has no Triton.

    values, inverse_depths  [K, H, W]      the key views
    rays                    [2, R, C]
    motions                 [R, B, 3, 4]   from a sample's camera to its key's homogeneous pixels
    chosen                  [R, B]         which key
    weights                 [R, B]

Each ray is turned into its key view, takes the inverse depth that it finds there, and makes one step of parallax.
That depth steers the look-up and has no gradient.
"""

from collections.abc import Sequence
from importlib import import_module

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad

from splat_thermal.fields.interface import Samples
from splat_thermal.fields.key_views import Keys
from splat_thermal.raster.backends import has_triton


def read_keys(values: Tensor, inverse_depths: Tensor, batch: Sequence[Samples], plans: Sequence[Keys]) -> list[Tensor]:
    """What `Field.gather` returns, from the views of all the plans' keys in their order."""
    gathered, first = [], 0
    for samples, keys in zip(batch, plans, strict=True):
        matrices = np.zeros((len(keys.corners), 3, 3))
        matrices[:, [0, 1, 0, 1], [0, 1, 2, 2]], matrices[:, 2, 2] = keys.intrinsics, 1
        chosen = torch.from_numpy(keys.chosen.copy())
        turn, shift = torch.from_numpy(matrices @ keys.key_from_world).split(3, -1)
        # One large product for all keys and samples is far faster than a small one for each sample.
        linear = torch.einsum("kij,ab->jakib", turn, torch.eye(4, dtype=turn.dtype)).reshape(12, -1)
        motions = torch.addmm(pad(shift, (3, 0)).flatten(), samples.world_from_camera.reshape(-1, 12), linear).view(
            -1, 3, 4
        )
        motions = motions.index_select(0, torch.arange(0, len(motions), len(turn)) + chosen.flatten())
        small = motions.view(*chosen.shape, 3, 4).to(values.dtype), chosen + first, samples.weights.to(values.dtype)
        # A gradient would come back the same way, before it is complete.
        sent = (each.to(values.device, non_blocking=not each.requires_grad) for each in small)
        gathered.append(look_up(values, inverse_depths, samples.rays, *sent))
        first += len(matrices)
    return gathered


def look_up(
    values: Tensor, inverse_depths: Tensor, rays: Tensor, motions: Tensor, chosen: Tensor, weights: Tensor
) -> Tensor:
    if values.is_cuda and not has_triton(values.device):
        return look_up_twin(values, inverse_depths, rays, motions, chosen, weights)
    kernels = import_module(f"{__name__}_{'gpu' if values.is_cuda else 'cpu'}")
    return kernels.LookUp.apply(values, inverse_depths.detach(), rays, motions, chosen, weights)


def look_up_twin(
    values: Tensor, inverse_depths: Tensor, rays: Tensor, motions: Tensor, chosen: Tensor, weights: Tensor
) -> Tensor:
    count, height, width = values.shape
    above = chosen[..., None] * height  # The keys are stacked into one tall image.

    def pixels(points: Tensor) -> tuple[Tensor, Tensor]:
        x, y = (points[:, :, :2] / points[:, :, 2:].clamp(min=0.01)).unbind(2)
        return x.clamp(0, width - 1.001), y.clamp(0, height - 1.001)

    # Not a matrix product: on a GPU that may be done in TF32, which is too coarse for pixel positions.
    turned = motions[..., 2:3].addcmul(motions[..., 0:1], rays[0, :, None, None])
    turned = turned.addcmul(motions[..., 1:2], rays[1, :, None, None])  # [R, B, 3, C]
    x, y = pixels(turned.detach())
    inverse_depth = inverse_depths.detach().reshape(-1, width)[(y + 0.5).long() + above, (x + 0.5).long()]
    x, y = pixels(turned.addcmul((inverse_depth * turned[:, :, 2])[:, :, None], motions[..., 3:]))
    grid = torch.stack([x * (2 / (width - 1)), (y + above) * (2 / (count * height - 1))], -1) - 1
    seen = grid_sample(values.reshape(1, 1, -1, width), grid.flatten(0, 1)[None], align_corners=True)
    return (seen.view_as(x) * weights[..., None]).sum(1)
