import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve

from splat_thermal.sensor.kernel import Kernel

SECONDS = st.just(0.0) | st.floats(1e-5, 0.25)
KERNELS = [(0.008, 0, None), (0.008, 0, 0.0166), (0.008, 0.01, None), (0.004, 0.02, 0.0166), (0, 0.01, None)]


def tensor(tau):
    return torch.tensor(tau, dtype=torch.float64, requires_grad=True)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(SECONDS, SECONDS, st.none() | SECONDS, st.integers(1, 64))
@example(1e-5, 0.0, 0.25, 8)
@example(0.0, 0.01, 0.0166, 8)
def test_the_weights_and_the_carried_share_sum_to_one(tau, exposure, span, count):
    kernel = Kernel(tensor(tau), exposure, span)
    ages, weights = kernel.bins(count)
    assert (weights.sum() + kernel.carried).item() == pytest.approx(1, abs=1e-9)
    assert (weights > 0).all()
    assert (ages.diff() > 0).all()
    assert ages[0] >= -exposure / 2
    if (moment := ages @ weights + kernel.carried).requires_grad:
        assert torch.autograd.grad(moment, kernel.tau)[0].isfinite()


@pytest.mark.parametrize(("tau", "exposure", "span"), KERNELS)
@pytest.mark.parametrize("count", [1, 5, 16])
def test_each_bin_sits_at_the_centroid_of_its_share_of_the_kernel(tau, exposure, span, count):
    step = 1e-6
    decay = np.exp(-np.arange(step / 2, span or 20 * tau, step) / tau) * step / tau if tau else np.ones(1)
    boxed = max(round(exposure / step), 1)
    density = fftconvolve(decay, np.ones(boxed) / boxed)
    fine_ages = (np.arange(len(density)) + 0.5) * step - exposure / 2
    ages, weights = (part.detach().numpy() for part in Kernel(tensor(tau), exposure, span).bins(count))
    assert weights.sum() == pytest.approx(density.sum(), abs=1e-7)
    moments = np.interp(weights.cumsum(), density.cumsum(), (density * fine_ages).cumsum())
    np.testing.assert_allclose(ages, np.diff(moments, prepend=0) / weights, atol=2e-6)


@pytest.mark.parametrize(("tau", "exposure", "span"), KERNELS[:-1])
def test_the_gradient_in_tau_is_that_of_the_true_integral(tau, exposure, span):
    rate, tau = 60, tensor(tau)  # The scene was exp(-rate * age), and the previous reading is one.
    kernel = Kernel(tau, exposure, span)
    ages, weights = kernel.bins(32)
    found = torch.exp(-rate * ages) @ weights + kernel.carried
    box = np.sinh(rate * exposure / 2) / (rate * exposure / 2) if exposure else 1
    tail = torch.exp(-(span or 1) / tau)
    true = box * (1 - tail * np.exp(-rate * (span or 1))) / (1 + rate * tau) + tail
    assert found.item() == pytest.approx(true.item(), rel=1e-3)
    assert torch.autograd.grad(found, tau)[0].item() == pytest.approx(
        torch.autograd.grad(true, tau)[0].item(), rel=0.01
    )
