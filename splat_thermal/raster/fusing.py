"""On a GPU it is the number of launches that costs, so chains of small operations are compiled into one."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.utils._triton import has_triton


@cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """It is compiled at its first call, for tensors of any size. Triton, which does that, is not on every GPU."""
    return torch.compile(function, dynamic=True) if has_triton() else function
