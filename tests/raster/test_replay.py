import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from splat_thermal.fitting import levels, loss, softness
from splat_thermal.fitting.adam import step_twin
from splat_thermal.fitting.alignment import twist_slopes
from splat_thermal.raster.replay import Replay


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_a_replay_does_what_plain_calls_do_as_its_arguments_change(device):
    def added(total, change, scale):
        return total.add_(change, alpha=scale).sum()

    replay = Replay(added, kept=1)
    for size, scale in [(3, 1), (3, 1), (5, 1), (5, 2)]:
        ours, theirs = torch.zeros(size, device=device), torch.zeros(size)
        for step in range(4):
            change = torch.arange(size) + step * 1.0
            assert replay(ours, change, scale).item() == added(theirs, change, scale)
        assert torch.equal(ours.cpu(), theirs)


class Recordable(TorchDispatchMode):
    """Meta tensors have no values to wait for. This also refuses the host's tensors, and cuBLAS."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.__name__.partition(".")[0] not in ("mm", "mv", "dot", "vdot", "bmm", "addmm")
        assert all(each.is_meta for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (loss.slope, [(20, 30), (3, 20, 30)]),
        (levels.match, [(20, 30), (20, 30), (20, 30), True]),
        (twist_slopes, [(20, 30), (2, 20, 30), (16, 26)]),
        (softness.observed, [(), (20, 30), (20, 30), (3, 20, 30)]),
        (step_twin, [(12, 9), (26, 9), (9,), (12, 9), (12,), 1e-3, 0.8, 0.99]),
    ],
)
def test_what_a_fit_replays_can_be_recorded(monkeypatch, function, arguments):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    given = [torch.empty(each, device="meta") if isinstance(each, tuple) else each for each in arguments]
    with Recordable():
        assert all(each is None or each.is_meta for each in tree_leaves(function(*given)))
