"""Charbonnier's loss on a frame's error, optionally at a coarser resolution."""

from torch import Tensor
from torch.nn.functional import interpolate

from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.raster.interface import LOG_SCALE, VALUE

KNEE = 0.02  # In the fit's units. The loss is quadratic below it and linear above.
HOLE_COST = 0.02  # Keeps surfaces closed: a hole has the wrong depth, and is black in a viewer.
AREA_COST = 1e-4  # For each square pixel of a Gaussian's variance.


def weights(error: Tensor) -> Tensor:
    """The loss's slope is the error times this."""
    return error.square().add_(KNEE**2).rsqrt_()


def add_area_cost(gaussians: Gaussians) -> None:
    """A slight pull to be smaller, on those in view. What the frames do not need then costs no time."""
    table, gradient = gaussians.table.detach(), gaussians.table.grad
    assert gradient is not None
    seen = gradient[VALUE] != 0
    gradient[LOG_SCALE].addcmul_((2 * table[LOG_SCALE]).exp_(), seen / gaussians.footprints.square(), value=AREA_COST)


def softened(image: Tensor, pitch: float) -> Tensor:
    """Without the detail that pixels of that pitch could not hold."""
    if pitch < 1.5:
        return image
    size = [max(round(side / pitch), 2) for side in image.shape]
    small = interpolate(image[None, None], size, mode="bilinear", antialias=True)
    return interpolate(small, image.shape, mode="bilinear")[0, 0]
