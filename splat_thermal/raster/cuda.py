"""The rasteriser on gsplat."""

from pathlib import Path

import gsplat
import torch
from torch import Tensor

from splat_thermal.errors import InputError
from splat_thermal.raster.interface import DILATION, LOG_SCALE, LOGIT_OPACITY, MEAN, VALUE, WXYZ, Views
from splat_thermal.raster.toolkit import compilers, progress


def build() -> None:
    """Load gsplat's kernels, which compiles them at first use."""
    fix = (
        "It needs a C++ compiler and the nvcc that matches torch: on Linux, pip install '.[cuda]' in the checkout "
        "brings that. Or run with device=cpu."
    )
    sources = [path for path in Path(gsplat.__file__).parent.glob("cuda/csrc/*") if path.suffix in (".cu", ".cpp")]
    try:  # gsplat calls a private function of torch's, so versions that do not suit each other raise a TypeError.
        with compilers(), progress("gsplat_cuda", len(sources) + 1):  # The bindings are one more.
            from gsplat.cuda._backend import _C as kernels
    except (ImportError, OSError, RuntimeError, TypeError) as error:
        raise InputError(f"gsplat could not compile its CUDA kernels ({str(error)[-500:]}). {fix}") from error
    if kernels is None:
        raise InputError(f"There is a GPU, but gsplat needs nvcc to compile its kernels and found none. {fix}")


def rasterise(table: Tensor, views: Views) -> Tensor:
    # Gaussians that are not finite are made transparent: gsplat would draw a NaN opacity as solid.
    sound = table.detach().sum(0).isfinite()
    table = table.where(sound, 1)
    opacities = table[LOGIT_OPACITY].sigmoid() * sound
    cameras = torch.zeros(len(views.intrinsics), 7, 4)  # A 4x4 pose above a 3x3 matrix, to make one copy to the GPU.
    cameras[:, :3] = views.camera_from_world
    cameras[:, [3, 6], [3, 2]] = 1
    cameras[:, [4, 5], [0, 1]] = views.intrinsics[:, :2].float()
    cameras[:, [4, 5], 2] = views.intrinsics[:, 2:].float() + 0.5  # gsplat's first pixel has its centre at 0.5.
    cameras = cameras.to(table, non_blocking=True)
    depths = cameras[:, 2, :3] @ table.detach()[MEAN] + cameras[:, 2, 3:]  # [V, N]
    features = torch.stack([table[VALUE].expand_as(depths), 1 / depths.clamp(min=views.near)], -1)
    images, alphas, _ = gsplat.rasterization(
        means=table[MEAN].T,
        quats=table[WXYZ].T,
        scales=table[LOG_SCALE].T.exp(),
        opacities=opacities,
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
