import numpy as np
import pytest
import torch

from splat_thermal.fields.nerf import cpu, twin
from splat_thermal.fields.nerf.interface import DENSITY, MET
from splat_thermal.fields.nerf.layout import empty_nerf


def rough_nerf(density):
    """Random all over, with levels that are dense and levels that are hashed, and a third of its cells open."""
    nerf = empty_nerf(np.array([-2, -1, -1.0]), np.array([1, 2, 0.5]), 2.0, 40.0, 17, 0)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        nerf.table.normal_(generator=generator)
        nerf.mlp[DENSITY] = nerf.mlp[DENSITY] * 0.5 + density
        nerf.cells.bernoulli_(0.3, generator=generator)
    assert {-1, 2**17 - 1} == set(nerf.hashes[:, 2].tolist())
    return nerf


def marched(backend, nerf, slight=0.0, seed=1, count=300):
    """What the rays see, and the gradients of the table, the MLP and the rays."""
    generator = torch.Generator().manual_seed(seed)
    rays = (torch.rand(count, 2, 3, generator=generator) - 0.5).mul(2).to(nerf.mlp).requires_grad_()
    jitters = torch.rand(count, generator=generator).to(rays)
    seen = backend.march(nerf.table, nerf.mlp, nerf.volume, rays, jitters, slight)
    pulls = torch.randn(count, 3, generator=generator) * torch.tensor([1, 0, 0.05])
    return seen.detach(), *torch.autograd.grad(seen, [nerf.table, nerf.mlp, rays], pulls.to(rays))


@pytest.mark.parametrize("density", [-0.4, 0.0, 0.3])
def test_the_kernels_agree_with_the_twin(density):
    one, other = rough_nerf(density), rough_nerf(density)
    for ours, theirs in zip(marched(cpu, one), marched(twin, other), strict=True):
        assert (ours - theirs).norm() < 2e-3 * theirs.norm()
    assert (one.cells >= MET).any()
    assert (one.cells != other.cells).sum() < 5
    places = torch.rand(500, 3, generator=torch.Generator().manual_seed(2)) * torch.tensor(one.cells.shape[::-1])
    ours, theirs = (backend.log_densities(one.table, one.mlp, one.volume, places) for backend in (cpu, twin))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("density", [-0.4, 0.3])
def test_the_gpus_kernels_agree_with_the_twin(triton_device, density):
    from splat_thermal.fields.nerf import gpu

    one, other = (rough_nerf(density).to(triton_device) for _ in range(2))
    one.stride = other.stride = 0.1  # The interpreter is slow.
    for ours, theirs in zip(marched(gpu, one, count=21), marched(twin, other, count=21), strict=True):
        assert (ours - theirs).norm() < 1e-3 * theirs.norm()
    assert (one.cells >= MET).any()
    assert torch.equal(one.cells, other.cells)


def test_following_slight_gradients_now_and_then_keeps_their_expectation():
    nerf = rough_nerf(0.0)
    with torch.no_grad():
        nerf.table.mul_(0.2)
    rays = torch.tensor([[0, 0, 0], [0.3, 0.5, 0.4]]).expand(8000, 2, 3)
    jitters = torch.rand(len(rays), generator=torch.Generator().manual_seed(0))
    exact, thinned = (
        torch.autograd.grad(cpu.march(nerf.table, nerf.mlp, nerf.volume, rays, jitters, slight)[:, 0].sum(), nerf.mlp)[
            0
        ]
        for slight in (0.0, 1.0)
    )
    assert 0 < (exact - thinned).norm() < 0.05 * exact.norm()


def test_rays_that_are_not_finite_stay_inside_the_grids():
    nerf = rough_nerf(0.0)
    rays = torch.tensor([torch.nan, torch.inf, -1e30, 0])[:, None, None].expand(4, 2, 3)
    assert cpu.march(nerf.table, nerf.mlp, nerf.volume, rays, torch.zeros(4)).isfinite().all()
