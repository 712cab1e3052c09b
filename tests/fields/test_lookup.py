import numba
import pytest
import torch

from splat_thermal.fields.lookup import look_up, look_up_twin
from splat_thermal.geometry.rotations import matrix_from_turn

DEVICES = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
KEY = torch.tensor([[30.0, 0, 20], [0, 30, 15], [0, 0, 1]])  # Of views of 41x31.


def inputs(columns, reach, rows=7, bins=5):
    """With a `reach` over 0.5, some rays leave the key views."""
    torch.manual_seed(columns)
    motions = KEY @ torch.cat(
        [matrix_from_turn(0.05 * torch.randn(rows, bins, 3)), 0.1 * torch.randn(rows, bins, 3, 1)], -1
    )
    rays, chosen = reach * (2 * torch.rand(2, rows, columns) - 1), torch.randint(3, (rows, bins))
    return [torch.randn(3, 31, 41), torch.rand(3, 31, 41), rays, motions, chosen, torch.rand(rows, bins)]


def both_passes(function, tensors, device="cpu", dtype=torch.float32, free=(0, 2, 3, 5)):
    """The result, then the gradients of the `free` inputs."""
    tensors = [tensor.to(device, dtype if tensor.is_floating_point() else None, copy=True) for tensor in tensors]
    leaves = [tensors[index].requires_grad_() for index in free]
    result = function(*tensors)
    pull = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result)
    return [tensor.detach().cpu().double() for tensor in (result, *torch.autograd.grad(result, leaves, pull))]


@pytest.fixture(params=["numba", "triton"])
def kernels(request):
    """A look-up, and the device that it works on."""
    if request.param == "numba":
        return look_up, "cpu"
    device = request.getfixturevalue("triton_device")
    from splat_thermal.fields.lookup_gpu import LookUp

    return LookUp.apply, device


@pytest.mark.parametrize(("columns", "reach"), [(1, 0.3), (16, 0.3), (137, 0.3), (50, 1.0)])
def test_values_and_all_gradients_are_the_twins(kernels, columns, reach):
    (look_up, device), tensors = kernels, inputs(columns, reach)
    pairs = zip(
        both_passes(look_up, tensors, device), both_passes(look_up_twin, tensors, dtype=torch.float64), strict=True
    )
    errors = [((found - true).abs().max() / true.abs().max()).item() for found, true in pairs]
    print("result, values, rays, motions, weights:", *(f"{error:.1e}" for error in errors))
    assert max(errors) < 5e-5
    torch.testing.assert_close(
        both_passes(look_up, tensors, device, free=[0]), both_passes(look_up, tensors, device)[:2], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("threads", [1, 3, 64])
def test_the_views_gradient_depends_on_neither_the_threads_nor_the_other_gradients(monkeypatch, threads):
    tensors = inputs(37, 0.5)
    expected = both_passes(look_up, tensors)[:2]
    monkeypatch.setattr(numba, "get_num_threads", lambda: threads)
    torch.testing.assert_close(both_passes(look_up, tensors, free=[0]), expected, atol=1e-6, rtol=0)


@DEVICES
def test_a_sample_lands_where_its_ray_at_the_keys_depth_projects(device):
    rays, shift = inputs(20, 0.3, rows=1)[2], torch.tensor([0.2, -0.1, 0.3])
    rows, columns = torch.meshgrid(torch.arange(31.0), torch.arange(41.0), indexing="ij")
    values, inverse_depths = (columns + 3 * rows)[None], torch.full((1, 31, 41), 1 / 2)
    motions = (KEY @ torch.hstack([torch.eye(3), shift[:, None]]))[None, None]
    tensors = values, inverse_depths, rays, motions, torch.zeros(1, 1, dtype=torch.long), torch.ones(1, 1)
    x, y, z = KEY @ (2 * torch.vstack([rays[:, 0], torch.ones(20)]) + shift[:, None])
    found = look_up(*(tensor.to(device) for tensor in tensors))
    torch.testing.assert_close(found[0].cpu(), (x + 3 * y) / z)


@pytest.mark.parametrize("factor", [-1, 0, 1e30, torch.nan])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wild_motions_read_inside_the_views(kernels, factor):
    _, inverse_depths, rays, motions, chosen, weights = inputs(37, 0.5)
    values = torch.arange(3.0)[:, None, None].expand_as(inverse_depths)
    look_up, device = kernels
    found = look_up(*(x.to(device) for x in (values, inverse_depths, rays, motions * factor, chosen, weights))).cpu()
    torch.testing.assert_close(found, (chosen * weights).sum(1, keepdim=True).expand_as(found))
