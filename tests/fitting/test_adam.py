import pytest
import torch

from splat_thermal.fitting.adam import EPSILON, RUN, Adam, step_twin

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
RATES = [0.1, 0.02, 0.003]


def step(adam, table, gradient):
    table.grad = gradient.to(table.device)
    adam.step(table, RATES)


@pytest.mark.parametrize("device", DEVICES)
def test_each_column_follows_torchs_adam_over_the_steps_in_which_it_had_a_gradient(device):
    torch.manual_seed(0)
    start, gradients = torch.randn(3, 19), torch.randn(30, 3, 19) * (torch.rand(30, 1, 19) < 0.6)
    table = start.clone().to(device)
    adam = Adam(table)
    for gradient in gradients:
        step(adam, table, gradient)
    for column in range(19):
        cells = [cell.clone() for cell in start[:, column]]
        groups = [{"params": [cell], "lr": rate} for cell, rate in zip(cells, RATES, strict=True)]
        reference = torch.optim.Adam(groups, eps=EPSILON)
        for gradient in filter(torch.any, gradients[..., column]):
            for cell, slope in zip(cells, gradient, strict=True):
                cell.grad = slope
            reference.step()
        torch.testing.assert_close(table[:, column].cpu(), torch.stack(cells), atol=3e-6, rtol=0)


@pytest.mark.parametrize("count", [1, 16, 17, 2 * RUN + 5])
def test_the_kernel_agrees_with_its_twin(count):
    torch.manual_seed(count)
    table, footprints, rates = torch.randn(12, count), torch.rand(count) + 0.1, RATES * 4
    adam, twin = Adam(table, (0.8, 0.99)), table.clone()
    state = adam.state.clone()
    for _ in range(12):
        gradient = torch.randn(12, count) * (torch.rand(count) < 0.7) * 10.0 ** torch.randint(-8, 2, (count,))
        step_twin(twin, state, footprints, gradient, torch.tensor(rates), 1e-4, 0.8, 0.99)
        table.grad = gradient
        adam.step(table, rates, footprints, 1e-4)
    torch.testing.assert_close(table, twin, atol=1e-5, rtol=0)
    torch.testing.assert_close(adam.state, state, atol=1e-6, rtol=5e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_a_column_with_no_usable_gradient_does_not_coast(device):
    table = torch.zeros(3, 4, device=device)
    adam = Adam(table)
    step(adam, table, torch.full((3, 4), 2.0))
    step(adam, table, torch.tensor([[0, torch.nan, torch.inf, 2], [0, 1, 1, 2], [0, 1, 1, 2]]))
    adam.step(table, RATES)  # The gradient has been used up.
    torch.testing.assert_close(table.cpu(), -torch.outer(torch.tensor(RATES), torch.tensor([1.0, 1, 1, 2])))
    torch.testing.assert_close(adam.mean_square.cpu(), torch.full((3, 4), 4.0))
