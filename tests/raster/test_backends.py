import sys
from types import ModuleType

import pytest
import torch

from splat_thermal.errors import InputError
from splat_thermal.raster.backends import choose_device


def pretend(monkeypatch, gpus, kernels=None):
    """`kernels` is what gsplat's loader ends with, or the error that it raises."""

    def load(name):
        if name != "_C":
            raise AttributeError(name)
        if isinstance(kernels, Exception):
            raise kernels
        return kernels

    loader = ModuleType("gsplat.cuda._backend")
    loader.__getattr__ = load
    monkeypatch.setitem(sys.modules, loader.__name__, loader)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)


@pytest.mark.parametrize(
    ("name", "gpus", "chosen"), [("auto", 0, "cpu"), ("auto", 1, "cuda"), ("cpu", 1, "cpu"), ("cuda:1", 2, "cuda:1")]
)
def test_the_best_device_at_hand_is_chosen(monkeypatch, name, gpus, chosen):
    pretend(monkeypatch, gpus, kernels=object())
    assert choose_device(name) == torch.device(chosen)


@pytest.mark.parametrize(
    ("name", "gpus", "kernels", "message"),
    [
        ("auto", 1, None, "needs nvcc.*device=cpu"),
        ("cuda", 1, RuntimeError("unsupported GNU version"), "unsupported GNU version.*device=cpu"),
        ("cuda", 0, None, "not available. This machine has: cpu[.]"),
        ("cuda:1", 1, None, "has: cpu, cuda:0[.]"),
        ("gpu", 1, None, "device=gpu is not available"),
    ],
)
def test_a_device_that_cannot_be_used_is_refused_with_the_fix(monkeypatch, name, gpus, kernels, message):
    pretend(monkeypatch, gpus, kernels)
    with pytest.raises(InputError, match=message):
        choose_device(name)
