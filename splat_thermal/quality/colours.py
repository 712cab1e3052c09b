"""From counts to colours, and the bar that says what the colours stand for."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib import colormaps, font_manager, ticker
from PIL import Image, ImageDraw, ImageFont

from splat_thermal.capture.values import Values
from splat_thermal.fitting.model import Footage
from splat_thermal.settings.colours import COLOUR_MAPS, check_colours


@cache
def _table(name: str) -> np.ndarray:
    return (colormaps[COLOUR_MAPS[name]](np.arange(256))[:, :3] * 255).round().astype(np.uint8)


@dataclass(frozen=True)
class Palette:
    """A colour map, spread evenly from `low` to `high` in the unit that `values` are shown in."""

    name: str
    low: float
    high: float
    values: Values = Values()

    @staticmethod
    def of(footage: Footage, name: str = "grey", low: float | None = None, high: float | None = None) -> Palette:
        """An end that is not given is that of the recording's display range."""
        black, white = footage.values.shown(np.array(footage.display, np.float64)).tolist()
        low, high = black if low is None else low, white if high is None else high
        check_colours(name, low, high)
        return Palette(name, low, high, footage.values)

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """Counts `[...]` to uint8 RGB `[..., 3]`."""
        shown = self.values.shown(counts.astype(np.float32, copy=False))
        levels = (shown - self.low) * (255 / (self.high - self.low)) + 0.5
        return _table(self.name).take(np.fmin(np.fmax(levels, 0), 255).astype(np.uint8), 0)

    def bar(self, width: int, size: int = 14) -> np.ndarray:
        """uint8 RGB `[3 * size, width, 3]`: the colours from left to right over a scale in letters `size` px tall."""
        image = np.full((3 * size, width, 3), 255, np.uint8)
        image[:size] = _table(self.name)[np.linspace(0.5, 255.5, width).astype(int)]
        draw = ImageDraw.Draw(page := Image.fromarray(image))
        font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), size)
        room = width - draw.textlength(f" {self.values.unit} ", font)
        draw.text((width - 2, 1.5 * size), self.values.unit, "black", font, "ra")
        for value in ticker.MaxNLocator(max(width // (4 * size), 2), steps=[1, 2, 5, 10]).tick_values(
            self.low, self.high
        ):
            x, label = (value - self.low) / (self.high - self.low) * (width - 1), f"{value:g}"
            if (half := draw.textlength(label, font) / 2) <= x <= room - half:
                draw.line([(x, size), (x, 1.4 * size)], "black")
                draw.text((x, 1.5 * size), label, "black", font, "ma")
        return np.array(page)
