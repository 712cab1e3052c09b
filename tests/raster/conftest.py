"""The back ends under test. One is our gsplat back end on the CPU, with all of gsplat's Python but not its kernels."""

import pytest
import torch
from gsplat.cuda import _torch_impl as reference
from gsplat.cuda import _wrapper as wrapper

from splat_thermal.raster import backends, cuda


def assert_kernel_takes(*tensors):
    assert all(tensor.is_contiguous() and tensor.dtype == torch.float32 for tensor in tensors)


def project(means, covars, quats, scales, viewmats, matrices, width, height, eps2d, near, far, *options):
    """gsplat's reference projection. Like the kernel, it does not touch a Gaussian that it has culled."""
    radius_clip, antialiased, model, opacities = options
    assert (covars, radius_clip, antialiased, model) == (None, 0, False, "pinhole")
    assert_kernel_takes(means, quats, scales, viewmats, matrices, opacities)

    def some(chosen, view):
        covariances, _ = reference._quat_scale_to_covar_preci(quats[chosen], scales[chosen], compute_preci=False)
        camera = viewmats[view : view + 1], matrices[view : view + 1], width, height
        return reference._fully_fused_projection(means[chosen], covariances, *camera, eps2d, near, far)[:4]

    views = []
    for view in range(len(viewmats)):
        kept = (some(slice(None), view)[0][0] > 0).all(-1) & ~(opacities < 1 / 255)
        views.append(
            [part.new_zeros(len(kept), *part.shape[2:]).index_put((kept,), part[0]) for part in some(kept, view)]
        )
    return *map(torch.stack, zip(*views, strict=True)), None


def composite(means, conics, colours, opacities, backgrounds, masks, width, height, tile, offsets, owners, _):
    """Stands in for the one kernel whose reference needs a GPU, with that kernel's constants and its early stop."""
    assert backgrounds is None
    assert masks is None
    assert_kernel_takes(means, conics, colours, opacities)
    splats = torch.cat([means, conics, opacities[..., None], colours, torch.ones_like(means[..., :1])], -1).flatten(
        0, 1
    )
    views, rows, columns = offsets.shape
    centres, tiles = torch.arange(tile) + 0.5, []
    for index, listed in enumerate(owners.long().tensor_split(offsets.flatten()[1:].tolist())):
        x, y, xx, xy, yy, opacity = splats[listed, :6].T
        dx = x - (index % columns * tile + centres)[:, None]
        dy = y - (index // columns % rows * tile + centres)[:, None, None]
        alpha = torch.fmin(opacity * torch.exp(-(xx * dx**2 + yy * dy**2) / 2 - xy * dx * dy), torch.tensor(0.999))
        alpha = alpha * (alpha >= 1 / 255)
        left = (1 - alpha).cumprod(-1)
        tiles.append((alpha * left / (1 - alpha) * (left > 1e-4)) @ splats[listed, 6:])
    images = (
        torch.stack(tiles).unflatten(0, offsets.shape).transpose(2, 3).reshape(views, rows * tile, columns * tile, -1)
    )
    return images[:, :height, :width, :-1], images[:, :height, :width, -1:]


def intersect(means, radii, depths, image_ids, gaussian_ids, views, tile, columns, rows, sort, segmented):
    return reference._isect_tiles(means, radii, depths, tile, columns, rows, sort)


@pytest.fixture(params=["numba", "gsplat_reference", "gsplat_cuda"])
def backend(request):
    return request.param


@pytest.fixture
def rasterise(backend, monkeypatch):
    """Takes and gives tensors on the CPU, wherever it works."""
    if backend == "gsplat_reference":
        kernels = {"intersect_tile": intersect, "intersect_offset": reference._isect_offset_encode}
        monkeypatch.setattr(wrapper, "_make_lazy_cuda_func", kernels.__getitem__)
        monkeypatch.setattr(wrapper._FullyFusedProjection, "apply", project)
        monkeypatch.setattr(wrapper._RasterizeToPixels, "apply", composite)
        return cuda.rasterise
    if backend == "gsplat_cuda" and not torch.cuda.is_available():
        pytest.skip("There is no GPU.")
    device = backends.choose_device("cpu" if backend == "numba" else "cuda")
    return lambda table, views: backends.rasterise(table.to(device), views).cpu()
