"""A few thousand pixels of a frame are enough for a Gauss-Newton step in a few unknowns."""

import torch
from torch import Tensor

PROBES = 8000


def probed(images: Tensor, down: int = 0, right: int = 0) -> Tensor:
    """About `PROBES` pixels of `images [..., H, W]`, or their neighbours."""
    stride = max(round((images.shape[-2] * images.shape[-1] / PROBES) ** 0.5), 1)
    return images[..., 1 + down : -3 + down : stride, 1 + right : -3 + right : stride]


def like_probes(image: Tensor, frame: Tensor) -> Tensor:
    """An image of any size, at about the places of that frame's probes."""
    return torch.nn.functional.interpolate(image[None, None], probed(frame).shape)[0, 0]


def probed_layers(image: Tensor, down: int = 0, right: int = 0) -> Tensor:
    """`[3, rows, columns]`: the probes of `loss.layers(image)`."""
    here = probed(image, down, right)
    return torch.stack([here, probed(image, down, right + 1) - here, probed(image, down + 1, right) - here])
