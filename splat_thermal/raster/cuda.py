"""The rasteriser on gsplat."""

from pathlib import Path

import gsplat
import numpy as np
import torch
from torch import Tensor

from splat_thermal.errors import InputError
from splat_thermal.raster.interface import DILATION, LOG_SCALE, MEAN, WXYZ, Views
from splat_thermal.raster.toolkit import alone, compilers, progress

WIDTHS = [*(rows.stop - rows.start for rows in (MEAN, WXYZ, LOG_SCALE)), 1, 1]  # Of a table's parts, in their order.


def build() -> None:
    """Load gsplat's kernels, which compiles them at first use."""
    fix = (
        "It needs a C++ compiler and the nvcc that matches torch: on Linux, pip install '.[cuda]' in the checkout "
        "brings that. Or run with device=cpu."
    )
    sources = [path for path in Path(gsplat.__file__).parent.glob("cuda/csrc/*") if path.suffix in (".cu", ".cpp")]
    try:  # gsplat calls a private function of torch's, so versions that do not suit each other raise a TypeError.
        with compilers(), progress("gsplat_cuda", len(sources) + 1), alone("gsplat_cuda"):  # One is the bindings.
            from gsplat.cuda._backend import _C as kernels
    except (ImportError, OSError, RuntimeError, TypeError) as error:
        raise InputError(f"gsplat could not compile its CUDA kernels ({str(error)[-500:]}). {fix}") from error
    if kernels is None:
        raise InputError(f"There is a GPU, but gsplat needs nvcc to compile its kernels and found none. {fix}")


def rasterise(table: Tensor, views: Views) -> Tensor:
    # Gaussians that are not finite are made transparent: gsplat would draw a NaN opacity as solid.
    sound = table.detach().sum(0).abs() < torch.inf
    means, quats, log_scales, logits, values = table.where(sound, 1).split(WIDTHS)
    matrices = np.zeros((len(views.intrinsics), 7, 4), np.float32)  # A 4x4 pose above a 3x3 matrix, to make one copy.
    matrices[:, :3], matrices[:, [3, 6], [3, 2]] = views.camera_from_world.numpy(), 1
    # gsplat's first pixel has its centre at 0.5.
    matrices[:, [4, 5, 4, 5], [0, 1, 2, 2]] = np.add(views.intrinsics.numpy(), [0, 0, 0.5, 0.5])
    cameras = torch.from_numpy(matrices).to(table, non_blocking=True)
    depths = cameras[:, 2, 3:].addmm(cameras[:, 2, :3], means.detach())  # [V, N]
    features = torch.stack([values.expand_as(depths), depths.clamp_(min=views.near).reciprocal_()], -1)
    images, alphas, _ = gsplat.rasterization(
        means=means.T,
        quats=quats.T,
        scales=log_scales.T.exp(),
        opacities=logits.squeeze(0).sigmoid() * sound,
        colors=features,
        viewmats=cameras[:, :4],
        Ks=cameras[:, 4:, :3],
        width=views.width,
        height=views.height,
        near_plane=views.near,
        far_plane=float("inf"),
        eps2d=DILATION,
        packed=False,
    )
    return torch.stack([images[..., 0], images[..., 1].detach(), alphas[..., 0]], 1)
