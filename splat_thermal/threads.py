"""Work on several images at once. OpenCV, SciPy and NumPy let go of the interpreter while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import RLock

import torch
from threadpoolctl import threadpool_limits


class _SerialBlas:
    """Its threads would spin on cores that a pool needs. The limit is the process's, and pools end in any order."""

    def __init__(self) -> None:
        self._lock, self._pools = RLock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._pools += 1
            if self._pools == 1:
                self._limits = threadpool_limits(1, "blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pools -= 1
            if not self._pools:
                self._limits.restore_original_limits()


_SERIAL_BLAS = _SerialBlas()


def threaded[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """As `map`, by default on as many threads as torch has. Only a few items are ever held.

    The items are drawn on the caller's thread, so a generator of them may read files or render.
    """
    threads = threads or torch.get_num_threads()
    with _SERIAL_BLAS, ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
