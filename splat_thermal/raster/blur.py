"""Slight blurs of images `[..., H, W]`, by their variance in square pixels. A negative one sharpens."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad


class _Blur(torch.autograd.Function):
    """It is its own adjoint."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, variance: float) -> Tensor:
        ctx.variance, taps = variance, np.array([variance / 2, 1 - variance, variance / 2])
        planes = images.detach().reshape(-1, *images.shape[-2:])
        if images.is_cuda:
            return blurred_twin(planes, taps).view(images.shape)
        results = torch.empty(planes.shape, dtype=planes.dtype)
        for plane, result in zip(planes.numpy(), results.numpy(), strict=True):
            cv2.sepFilter2D(plane, -1, taps, taps, result, borderType=cv2.BORDER_REPLICATE)
        return results.view(images.shape)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        return blurred(slopes[0], ctx.variance), None


def blurred(images: Tensor, variance: float) -> Tensor:
    return _Blur.apply(images, variance) if variance else images


def blurred_twin(planes: Tensor, taps: np.ndarray) -> Tensor:
    """Not a convolution: on a GPU that may be done in TF32, which is too coarse for counts."""
    side, middle, _ = taps.tolist()
    planes = pad(planes, (1, 1, 1, 1), "replicate")
    planes = (planes[:, :-2] + planes[:, 2:]).mul_(side).add_(planes[:, 1:-1], alpha=middle)
    return (planes[..., :-2] + planes[..., 2:]).mul_(side).add_(planes[..., 1:-1], alpha=middle)
