"""Work on several images at once. OpenCV, SciPy and NumPy let go of the interpreter while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from threadpoolctl import threadpool_limits


def threaded[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """As `map`, by default on as many threads as torch has. Only a few items are ever held.

    The items are drawn on the caller's thread, so a generator of them may read files or render.
    """
    threads = threads or torch.get_num_threads()
    # Threads of its own for each of these would leave BLAS spinning on cores that are in use.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
