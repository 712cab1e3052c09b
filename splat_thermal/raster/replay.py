"""On a GPU it is the launches that cost, so a chain of small operations is recorded once and replayed as one."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor


@contextmanager
def _recording(device: torch.device) -> Iterator[torch.cuda.CUDAGraph]:
    """No garbage is collected meanwhile, since to free another graph would spoil this one."""
    graph, stream, collects = torch.cuda.CUDAGraph(), torch.cuda.Stream(device), gc.isenabled()
    gc.disable()
    try:
        with torch.cuda.device(device), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            yield graph
    finally:
        if collects:
            gc.enable()


class Replay:
    """Calls `function` without gradients. If its first argument is on a GPU, it does so as a CUDA graph.

    The first `kept` arguments are used where they lie, and may be changed. Other tensors are copied in, from any
    device. What comes back is overwritten by the next call. The function may not wait for the GPU, nor multiply
    matrices, since cuBLAS's scratch memory can be freed under a graph.
    """

    def __init__(self, function: Callable[..., Any], kept: int = 0) -> None:
        self.function, self.kept = function, kept
        self._signature: list[object] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    @torch.no_grad()
    def __call__(self, *arguments: Any) -> Any:
        if not arguments[0].is_cuda:
            return self.function(*arguments)
        kept, copied, device = arguments[: self.kept], arguments[self.kept :], arguments[0].device
        signature: list[object] = [(each.data_ptr(), each.shape, each.stride()) for each in kept]
        signature += [(each.shape, each.dtype) if isinstance(each, Tensor) else each for each in copied]
        if signature != self._signature:  # The first call of its kind is a plain one, which loads the kernels.
            self._signature, self._graph = signature, None
            self._rooms = [each.to(device, copy=True) if isinstance(each, Tensor) else each for each in copied]
            return self.function(*kept, *self._rooms)
        for room, given in zip(self._rooms, copied, strict=True):
            if isinstance(given, Tensor):
                room.copy_(given, non_blocking=True)
        if self._graph is None:
            with _recording(device) as graph:
                self._result = self.function(*kept, *self._rooms)
            self._graph = graph
        self._graph.replay()
        return self._result
