"""Which device to work on, and the rasteriser that goes with it."""

from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from splat_thermal.errors import InputError
from splat_thermal.raster.interface import Views


def choose_device(name: str) -> torch.device:
    """`auto` is the best device at hand. A GPU that cannot be used is refused here, before any data is read."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name not in gpus and not (gpus and name == "cuda"):
        raise InputError(f"device={name} is not available. This machine has: {', '.join(['cpu', *gpus])}.")
    from splat_thermal.raster import cuda

    cuda.build()
    return torch.device(name)


@cache
def has_triton(device: torch.device) -> bool:
    """It comes with torch on Linux, and needs a recent GPU. Without it, the kernels' twins serve."""
    return find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= (8, 0)


def rasterise(table: Tensor, views: Views) -> Tensor:
    """`[12, N]` in, `[V, 3, H, W]` out, as `interface` describes. Each back end is imported only if it is used."""
    if table.is_cuda:
        from splat_thermal.raster.cuda import rasterise as backend
    else:
        from splat_thermal.raster.cpu.function import rasterise as backend
    return backend(table, views)
