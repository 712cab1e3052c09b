"""Some frames are blurrier than others, from compression, defocus or a shake that the poses miss.

Left alone, they would give the scene their average sharpness. So each frame has a blur of its own, and the sharpest
frames have none.
"""

import numpy as np
import torch
from torch import Tensor

from splat_thermal.fitting.probes import probed, probed_layers
from splat_thermal.raster.blur import blurred
from splat_thermal.sensor.response import Response

SHARPEST = 0.02  # The share of the frames that are taken to have no blur.
MOST = 1.0  # Square pixels.
PACE = 0.6  # The share of a Gauss-Newton step that is taken.


def observed(before: Tensor, image: Tensor, error: Tensor, weights: Tensor) -> Tensor:
    """A frame's next softness, from its prediction without the pattern, its error, and the loss's weights."""
    slope, errors = probed_layers((blurred(image, 0.5) - image) * 2), probed_layers(error)
    weighted = slope * probed(weights)
    step = -(weighted * errors).sum() / ((weighted * slope).sum() + 1e-9)
    return before.lerp(before.clamp(min=0) + step, PACE).clamp(-MOST, MOST)


@torch.no_grad()
def pin(response: Response, times: np.ndarray, visited: np.ndarray) -> None:
    """What all frames share is the scene's. Frames that have not been visited take their neighbours' values."""
    known = response.softness.cpu().numpy()[visited]
    response.softness.copy_(torch.from_numpy(np.interp(times, times[visited], known - np.quantile(known, SHARPEST))))
