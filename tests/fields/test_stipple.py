import pytest
import torch

from splat_thermal.fields.stipple import CELL, FAINT, resist_stipple


def added(slopes, values):
    total = slopes.clone()
    resist_stipple(total, values, 2.0)
    return total - slopes


@pytest.mark.parametrize("shape", [(1, 5, 5), (2, 20, 31), (1, 2 * CELL, CELL + 1)])
def test_under_an_even_pull_it_is_the_gradient_of_a_cost_on_the_steps(shape):
    values = (0.1 * torch.randn(shape, generator=torch.Generator().manual_seed(0)).double()).requires_grad_()
    cost = sum((values.diff(dim=axis).square() + FAINT**2).log().sum() for axis in (1, 2)) * 0.5**2 * FAINT
    torch.testing.assert_close(
        added(torch.full_like(values, -0.5), values.detach()), torch.autograd.grad(cost, values)[0]
    )


def test_it_spares_edges_and_places_where_only_noise_pulls():
    speck, edge = torch.zeros(2, 1, 28, 28)
    speck[0, 10, 10], edge[0, :, 10:] = FAINT, 0.5
    noise = torch.randn(speck.shape, generator=torch.Generator().manual_seed(0)).sign()
    full = added(torch.ones_like(speck), speck)[0, 10, 10]
    assert full > 0
    assert added(noise, speck).abs().max() < 0.1 * full
    assert added(torch.ones_like(edge), edge).abs().max() < 0.05 * full
