"""From the power that each pixel has gathered to the number in the file."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from splat_thermal.raster.blur import blurred


@dataclass(frozen=True)
class Units:
    """The fit works on `(counts - level) / spread`, so that one set of rates suits every camera."""

    level: float
    spread: float

    def from_counts(self, counts: Tensor) -> Tensor:
        return (counts - self.level) / self.spread

    def to_counts(self, values: Tensor) -> Tensor:
        return values * self.spread + self.level


class Response(nn.Module):
    """An offset and a gain for each pixel, and a level and a gain for each frame. Gains are stored less one."""

    levels: Tensor
    softness: Tensor  # [F]: the variance, in square pixels, by which a frame is blurrier than the sharpest ones.

    def __init__(self, width: int, height: int, frames: int) -> None:
        super().__init__()
        self.pattern = nn.Parameter(torch.zeros(2, height, width))
        self.register_buffer("levels", torch.zeros(2, frames))
        self.register_buffer("softness", torch.zeros(frames))

    def forward(
        self, gathered: Tensor, carried: Tensor, previous: Tensor | None, frame: int | Tensor, pixels: tuple
    ) -> Tensor:
        """The sensor equation. `gathered` is the kernel's integral since the `previous` frame, or over all time."""
        offset, gain = self.pattern[:, *pixels]
        if not pixels:
            gathered = blurred(gathered, max(self.softness[frame].item(), 0))
        reading = gathered.addcmul(gain, gathered).addcmul(1 - carried, offset)
        if previous is not None:
            reading = reading.addcmul(carried, self.levelled(previous[pixels], frame - 1))
        return self.at_level(reading, frame)

    def at_level(self, values: Tensor, frame: int | Tensor | None) -> Tensor:
        """As that frame shows them, or as the average frame does."""
        level, gain = self.levels.mean(1) if frame is None else self.levels[:, frame]
        return (1 + gain) * values + level

    def levelled(self, values: Tensor, frame: int | Tensor) -> Tensor:
        """A frame with its own level and gain undone."""
        level, gain = self.levels[:, frame]
        return (values - level) / (1 + gain)

    def relevel(self, frame: int, level: Tensor, gain: Tensor) -> None:
        """Put a further level and gain on top of a frame's own."""
        self.levels[:, frame] = self.levels[:, frame] * (1 + gain) + torch.stack([level, gain])

    @torch.no_grad()
    def pin(self) -> None:
        """The mean offset and gain trade freely against the scene's level and contrast, so they are held at zero."""
        self.pattern.sub_(self.pattern.mean((1, 2), keepdim=True))
