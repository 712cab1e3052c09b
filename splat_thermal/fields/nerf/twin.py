"""The NeRF in plain torch: the oracle for the kernels. On a GPU, those stand in for two of its parts."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from splat_thermal.fields.nerf.interface import (
    BIAS,
    DENSITY,
    EDGE,
    FEATURES,
    FIRST_LOG_DENSITY,
    LEAST_LIGHT,
    MET,
    MOST_LOG_DENSITY,
    MOST_SAMPLES,
    SHELL,
    Volume,
)

ROUND = 16  # Samples that each ray takes before those that have ended are dropped.


def contracted(points: Tensor, cells: Tensor) -> Tensor:
    """The places `[..., 3]` of points about the box."""
    size, inward = points.new_tensor(cells.shape[::-1]), 1 / points.abs().amax(-1, keepdim=True).clamp(min=1)
    shares = points * inward * (1 + SHELL - SHELL * inward) / (2 + 2 * SHELL) + 0.5
    return (shares * size).nan_to_num().clamp(min=EDGE).minimum(size - EDGE)


def cell_numbers(places: Tensor, cells: Tensor) -> Tensor:
    x, y, z = places.int().unbind(-1)
    return (z * cells.shape[1] + y) * cells.shape[2] + x


def encode(table: Tensor, volume: Volume, places: Tensor) -> Tensor:
    """`[M, WIDE]`: each level's features."""
    spots = places[:, None] * volume.scales[:, None]  # [M, LEVELS, 3]
    ends = torch.arange(2, device=places.device)
    x, y, z = (spots.long()[..., None] + ends).unbind(2)
    a, b, mask, first = volume.hashes.T[..., None]
    edges = (x[..., :1] + ((z * b)[..., None] + (y * a)[..., None, :]).flatten(2) & mask) + first
    corners = table.view(-1, FEATURES).index_select(0, (edges[..., None] + ends).flatten())
    features = corners.view(*spots.shape[:2], 2, 2, 2, FEATURES)
    for axis in (2, 1, 0):
        share = spots[..., axis].frac().view(*spots.shape[:2], *[1] * (axis + 1))
        low, high = features.unbind(2)
        features = low.lerp(high, share)
    return features.flatten(1)


def _query(mlp: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The logarithm of the density, and the value."""
    log_density, value = (mlp[BIAS].addmm(features, mlp[:BIAS]).relu() @ mlp[DENSITY:].T).unbind(1)
    return log_density + FIRST_LOG_DENSITY, value


def log_densities(table: Tensor, mlp: Tensor, volume: Volume, places: Tensor, encode: Callable = encode) -> Tensor:
    return _query(mlp, encode(table, volume, places))[0]


def _thickness(log_density: Tensor, felt: Tensor) -> Tensor:
    return log_density.clamp(max=MOST_LOG_DENSITY).exp() * felt


def choose(table: Tensor, mlp: Tensor, volume: Volume, rays: Tensor, jitters: Tensor) -> tuple[Tensor, Tensor]:
    """`[N, T]` each: the steps at which rays are sampled, in their order, and which entries count."""
    starts, lengths, felt = volume.steps
    places = contracted(rays[:, :1] + (starts + jitters[:, None] * lengths)[..., None] * rays[:, 1:], volume.cells)
    solid = volume.cells.view(-1)[cell_numbers(places, volume.cells)] % MET > 0
    solid[:, -1] = True
    steps = solid.byte().argsort(dim=1, descending=True, stable=True)[:, :MOST_SAMPLES]
    taken = solid.gather(1, steps)
    thickness = torch.zeros_like(taken, dtype=rays.dtype)
    for first in range(0, taken.shape[1], ROUND):
        ray, rank = (taken[:, first : first + ROUND] & (thickness.sum(1, True).neg().exp() > LEAST_LIGHT)).nonzero().T
        if not len(ray):
            break
        step = steps[ray, first + rank]
        thickness[ray, first + rank] = _thickness(log_densities(table, mlp, volume, places[ray, step]), felt[step])
    return steps, taken & (_light(thickness) > LEAST_LIGHT)


def march(
    table: Tensor,
    mlp: Tensor,
    volume: Volume,
    rays: Tensor,
    jitters: Tensor,
    slight: float = 0.0,
    choose: Callable = choose,
    encode: Callable = encode,
) -> Tensor:
    """For `rays [N, 2, 3]`, each an origin and a direction, `[N, 3]`: the value, the inverse distance and the haze.

    Samples lie `jitters [N]` of the way through their steps. The haze is mip-NeRF 360's distortion: the mean number of
    steps between two points of a ray, drawn by weight. The inverse distance has no gradient. On the CPU, gradients
    below `slight` times a ray's mean one are followed only now and then, and scaled up to keep their expectation.
    """
    with torch.no_grad():
        steps, taken = choose(table, mlp, volume, rays, jitters)
    ray, rank = taken.nonzero().T
    starts, lengths, felt = volume.steps[:, steps[ray, rank]]
    distances, (origins, directions) = starts + jitters[ray] * lengths, rays.index_select(0, ray).unbind(1)
    places = contracted(origins + distances[:, None] * directions, volume.cells)
    if table.requires_grad and torch.is_grad_enabled():
        volume.cells.view(-1)[cell_numbers(places, volume.cells)] |= MET
    log_density, value = _query(mlp, encode(table, volume, places))
    thickness, values, nearness = (
        rays.new_zeros(taken.numel()).index_copy(0, ray * taken.shape[1] + rank, each).view_as(taken)
        for each in (_thickness(log_density, felt), value, 1 / distances)
    )
    light = _light(thickness) * taken
    weights = light - pad(light[:, 1:], (0, 1))
    haze = 2 * weights * (steps * weights.cumsum(1) - (weights * steps).cumsum(1))
    return torch.stack([each.sum(1) for each in (weights * values, weights.detach() * nearness, haze)], 1)


def _light(thickness: Tensor) -> Tensor:
    """How much reaches each sample."""
    return pad(thickness.cumsum(1)[:, :-1], (1, 0)).neg().exp()
