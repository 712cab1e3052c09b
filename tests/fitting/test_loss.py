import pytest
import torch

from splat_thermal.fitting import loss
from splat_thermal.fitting.probes import probed, probed_layers


@pytest.mark.parametrize("seed", range(3))
def test_the_slope_is_the_gradient_of_the_loss_over_usable_pixels(seed):
    torch.manual_seed(seed)
    error, usable = (0.05 * torch.randn(9, 14)).requires_grad_(), (torch.rand(9, 14) > 0.2).float()
    parts = (
        (error, usable),
        (error.diff(dim=0), usable[1:] * usable[:-1]),
        (error.diff(dim=1), usable[:, 1:] * usable[:, :-1]),
    )
    sum(((part.square() + loss.KNEE**2).sqrt() * counts).sum() for part, counts in parts).backward()
    torch.testing.assert_close(loss.slope(error.detach(), loss.counted(usable))[0], error.grad)


@pytest.mark.parametrize("size", [(16, 16), (255, 333), (512, 640)])
def test_probes_of_layers_are_the_layers_at_the_probes(size):
    image = torch.randn(size, generator=torch.Generator().manual_seed(0))
    for down, right in [(0, 0), (1, 0), (0, -1)]:
        assert torch.equal(probed_layers(image, down, right), probed(loss.layers(image), down, right))
