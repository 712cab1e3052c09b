"""On a GPU it is the number of launches that costs, so chains of small operations are compiled into one."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch


@cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """It is compiled at its first call, for tensors of any size."""
    return torch.compile(function, dynamic=True)
