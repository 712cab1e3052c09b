import pytest
import torch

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
