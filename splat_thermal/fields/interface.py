"""What a sensor asks of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from splat_thermal.geometry.lens import Lens


@dataclass(frozen=True)
class Samples:
    """`R` rows of `C` pixels, each looking out at `B` moments. All but the rays are float64 on the CPU."""

    rays: Tensor  # [2, R, C]: x and y on the camera's plane z = 1
    world_from_camera: Tensor  # [R, B, 3, 4]
    times: Tensor  # [R, B], from any origin
    weights: Tensor  # [R, B]
    focal: float  # Pixels to a radian: how fine the detail is that the rays can tell.
    exact: bool = False  # Each moment has one pose for all rows, and is to be rendered on its own.

    @staticmethod
    def instant(world_from_camera: Tensor, lens: Lens, like: Tensor) -> Samples:
        """A whole view from one pose, with its rays on the device of `like`."""
        poses, ones = world_from_camera.expand(lens.height, 1, 3, 4), world_from_camera.new_ones(lens.height, 1)
        return Samples(lens.rays.permute(2, 0, 1).to(like), poses, ones, ones, lens.focal, exact=True)


class Field(Protocol):
    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        """For each entry, `[R, C]`: the weighted sum of what every pixel saw."""
        ...
