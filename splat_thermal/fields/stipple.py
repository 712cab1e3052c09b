"""Keeps stipple out of the places where the frames contradict one another, as they do at a reflection.

There the loss can be lowered by specks that show from some sides only, and are too fine for a blurred frame to refute.
So faint steps between a view's pixels have a cost there. Elsewhere they have next to none, and fine texture stays.
"""

from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

CELL = 7  # Pixels over which the loss must pull one way. Noise pulls both ways.
FAINT = 0.03  # In the fit's units. A step of this size is resisted most, and an edge hardly at all.


def resist_stipple(slopes: Tensor, values: Tensor, cost: float) -> None:
    """Adds to the loss's `slopes` in the views' `values`, both `[V, H, W]`."""
    discord = avg_pool2d(slopes[None], CELL, ceil_mode=True).square_().mul_(cost * FAINT)
    discord = interpolate(discord, scale_factor=CELL)[0]
    for axis in (1, 2):
        steps = values.diff(dim=axis)
        (_, height, width), count = steps.shape, steps.shape[axis]
        steps.div_(steps.square().add_(FAINT**2)).mul_(discord[:, :height, :width])
        slopes.narrow(axis, 1, count).add_(steps)
        slopes.narrow(axis, 0, count).sub_(steps)
