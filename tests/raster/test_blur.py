import numpy as np
import pytest
import torch

from splat_thermal.raster.blur import blurred, blurred_twin

DEVICES = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])


@DEVICES
@pytest.mark.parametrize("variance", [-0.2, 0.0, 0.7])
def test_a_blur_keeps_the_total_and_adds_its_variance(device, variance):
    point, offsets = torch.zeros(7, 7), torch.arange(-3.0, 4).square()
    point[3, 3] = 1
    spot = blurred(point.to(device), variance).cpu()
    assert [spot.sum(), spot.sum(0) @ offsets, spot.sum(1) @ offsets] == pytest.approx([1, variance, variance])


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 6), (3, 5, 4)])
def test_values_are_the_twins_and_the_gradient_is_the_numerical_one(shape):
    images = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(blurred(images.mT, 0.4), blurred_twin(images.mT, np.array([0.2, 0.6, 0.2])))
    assert torch.autograd.gradcheck(lambda images: blurred(images, -0.3), images.requires_grad_())
