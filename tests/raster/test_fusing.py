"""What a GPU compiles is traced here on the CPU: it must be one graph, which serves for other sizes too."""

import torch

from splat_thermal.fitting import loss
from splat_thermal.fitting.adam import step_twin


def graphs(function, arguments, sizes):
    made = []
    traced = torch.compile(function, dynamic=True, fullgraph=True, backend=lambda graph, _: made.append(graph) or graph)
    for size in sizes:
        results = []
        for each in (traced, function):
            torch.manual_seed(size)
            given = arguments(size)
            results.append((each(*given), given))
        torch.testing.assert_close(*results)
    return len(made)


def test_the_loss_is_one_graph():
    assert graphs(loss.slope, lambda n: (torch.randn(n, 2 * n), torch.ones(3, n, 2 * n)), [5, 8]) == 1


def test_adam_is_one_graph():
    def arguments(n):
        return (
            torch.randn(12, n),
            torch.randn(12, n),
            torch.zeros(26, n),
            torch.rand(12),
            torch.ones(n),
            1e-3,
            0.8,
            0.99,
        )

    assert graphs(step_twin, arguments, [50, 70]) == 1
