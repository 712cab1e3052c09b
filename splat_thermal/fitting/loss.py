"""Charbonnier's loss on a frame's error, optionally at a coarser resolution."""

from torch import Tensor
from torch.nn.functional import interpolate

KNEE = 0.02  # In the fit's units. The loss is quadratic below it and linear above.


def weights(error: Tensor) -> Tensor:
    """The loss's slope is the error times this."""
    return error.square().add_(KNEE**2).rsqrt_()


def softened(image: Tensor, pitch: float) -> Tensor:
    """Without the detail that pixels of that pitch could not hold."""
    if pitch < 1.5:
        return image
    size = [max(round(side / pitch), 2) for side in image.shape]
    small = interpolate(image[None, None], size, mode="bilinear", antialias=True)
    return interpolate(small, image.shape, mode="bilinear")[0, 0]
