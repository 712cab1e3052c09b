"""From what falls on a pixel to the number in the file: the fixed pattern, noise and rounding."""

from dataclasses import dataclass

import numpy as np

from splat_thermal.simulation.textures import clouds
from splat_thermal.simulation.world import LEVEL

_GAIN_RMS_PER_COUNT = 0.002 / 9  # A pattern of 9 counts comes with gains that spread by 0.2%.
_MONO_NOISE = 1.0


@dataclass(frozen=True, eq=False)
class FixedPattern:
    """The gain acts about the scene's level, so `offset` is the whole pattern of a scene at that level."""

    gain: np.ndarray  # [H, W], with a mean of one
    offset: np.ndarray  # [H, W] counts, with a mean of zero


def draw_pattern(size: tuple[int, int], rms_counts: float, rng: np.random.Generator) -> FixedPattern:
    """Column stripes, row stripes, a smooth part and a part for each pixel."""
    width, height = size
    offset = (
        0.55 * rng.standard_normal(width)
        + 0.35 * rng.standard_normal((height, 1))
        + 0.55 * _standardised(clouds((height, width), width / 3, rng))
        + 0.5 * rng.standard_normal((height, width))
    )
    gain = 1 + _GAIN_RMS_PER_COUNT * rms_counts * _standardised(rng.standard_normal((height, width)))
    return FixedPattern(gain, rms_counts * _standardised(offset))


def read_thermal(counts: np.ndarray, pattern: FixedPattern, noise: float, rng: np.random.Generator) -> np.ndarray:
    """A raw frame."""
    raw = LEVEL + pattern.gain * (counts - LEVEL) + pattern.offset + noise * rng.standard_normal(counts.shape)
    return quantise(raw, np.uint16)


def read_mono(greys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return quantise(greys + _MONO_NOISE * rng.standard_normal(greys.shape, np.float32), np.uint8)


def quantise(values: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
    return np.clip(np.rint(values), 0, np.iinfo(dtype).max).astype(dtype)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
