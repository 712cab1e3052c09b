"""Each frame's level and gain. They are linear in the data, so a visit solves for them outright."""

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fitting import loss
from splat_thermal.sensor.response import Response

STRIDE = 3
MEDIAN_OF = 1000  # Pixels.
GAIN_PRIOR = 1e-4  # A view of less variance than this, in the fit's units, says little of its gain.


@torch.no_grad()
def match(predicted: Tensor, target: Tensor, usable: Tensor, gains: bool) -> tuple[Tensor, Tensor]:
    """The level and the gain less one that take `predicted` closest to `target`, by the fit's robust loss."""
    x, y, usable = (image[::STRIDE, ::STRIDE].flatten() for image in (predicted, target, usable))
    few = slice(None, None, len(x) // MEDIAN_OF | 1)
    some = (y[few] - x[few]).where(usable[few] > 0.5 * usable.max(), torch.nan)
    level, gain = some.nanmedian(0).values.nan_to_num(), x.new_zeros(())
    for _ in range(3 if gains else 1):
        weights = usable * loss.weights(x + gain * x + level - y)
        weights = weights / weights.sum()
        mean_x, mean_y = (weights * x).sum(), (weights * y).sum()
        if gains:
            leverage = weights * (x - mean_x)
            gain = ((leverage * (y - x)).sum() / ((leverage * (x - mean_x)).sum() + GAIN_PRIOR)).clamp(-0.5, 1)
        level = mean_y - (1 + gain) * mean_x
    return level, gain


@torch.no_grad()
def spread_out(response: Response, times: np.ndarray, visited: np.ndarray) -> None:
    """Frames that have not been visited take their neighbours' values."""
    known = response.levels.cpu().numpy()[:, visited]
    response.levels.copy_(torch.from_numpy(np.array([np.interp(times, times[visited], row) for row in known])))
