"""Charbonnier's loss on a frame's error, and on that error's differences between neighbouring pixels.

Where a smooth error, such as a reflection, is larger than the detail's, the first part has the same slope at every
pixel, and says nothing of the detail. The second still does.
"""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

KNEE = 0.008  # In the fit's units. The loss is quadratic below it and linear above.
HOLE_COST = 0.03  # Keeps surfaces closed: a hole has the wrong depth, and is black in a viewer.
STIPPLE_COST = 2.5  # While the fit settles. Before that, all frames contradict the scene.
AREA_COST = 4e-4  # For each square pixel of a Gaussian's variance.


def weights(error: Tensor) -> Tensor:
    """The loss's slope is the error times this."""
    return error.square().add_(KNEE**2).rsqrt_()


def layers(image: Tensor) -> Tensor:
    """`[3, H, W]`: an image, and its steps to the right and downwards."""
    stack = image.repeat(3, 1, 1)
    stack[1, :, :-1], stack[2, :-1] = image[:, 1:], image[1:]
    stack[1:] -= image
    return stack


def counted(usable: Tensor) -> Tensor:
    """`[3, H, W]`: which entries of `layers` count, given which pixels do."""
    stack = usable * (layers(usable) == 0)
    stack[0] = usable
    return stack


def slope(error: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """The loss's gradient `[H, W]`, and the weights `[3, H, W]` of the squared error that has the same."""
    errors = layers(error)
    weighted = weights(errors).mul_(counted)
    gradient, across, down = errors.mul_(weighted)
    gradient.sub_(across).sub_(down)
    gradient[:, 1:] += across[:, :-1]
    gradient[1:] += down[:-1]
    return gradient, weighted


def pull(predicted: Tensor, slope: Tensor) -> None:
    """`predicted.backward(slope)`, which at its first call would spend half a second on importing SymPy."""
    with torch.autograd.set_multithreading_enabled(False):  # A GPU's own thread would only contend for the interpreter.
        (predicted.flatten() @ slope.flatten()).backward()


def softened(image: Tensor, pitch: float) -> Tensor:
    """Without the detail that pixels of that pitch could not hold."""
    if pitch < 1.5:
        return image
    size = [max(round(side / pitch), 2) for side in image.shape]
    small = interpolate(image[None, None], size, mode="bilinear", antialias=True)
    return interpolate(small, image.shape, mode="bilinear")[0, 0]
