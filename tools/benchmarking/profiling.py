"""Where a call's time goes, by the package's modules."""

import sys
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

AUTOGRAD = "torch's own backward passes"


def owner(frame: FrameType | None) -> str:
    """The innermost module of the package on the stack, which is charged for the libraries that it calls."""
    while frame:
        path = frame.f_code.co_filename
        if path.endswith("/autograd/graph.py"):
            return AUTOGRAD
        if "/splat_thermal/" in path and "site-packages" not in (name := path.rpartition("/splat_thermal/")[2]):
            return name.removesuffix(".py")
        frame = frame.f_back
    return ""


def shares(call: Callable[[], object], repeats: int) -> dict[str, float]:
    """They sum to 1. The time that it takes to keep count is left out."""
    spent: dict[str, float] = defaultdict(float)
    current, since = "", perf_counter()

    def hook(frame: FrameType, event: str, _: Any) -> None:
        nonlocal current, since
        spent[current] += perf_counter() - since
        current = owner(frame.f_back if event == "return" else frame)
        since = perf_counter()

    sys.setprofile(hook)
    try:
        for _ in range(repeats):
            call()
    finally:
        sys.setprofile(None)
    spent.pop("", None)
    return {name: seconds / sum(spent.values()) for name, seconds in spent.items()}
