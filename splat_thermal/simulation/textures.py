"""Procedural textures. A paint is a pair of maps, with row 0 at the bottom, smooth at the scale of a texel."""

from typing import NamedTuple

import cv2
import numpy as np

_SUBPIXEL_BITS = 3


class Paint(NamedTuple):
    kelvin: np.ndarray  # [H, W], above the scene's level
    grey: np.ndarray  # [H, W], 0 to 255


def clouds(shape: tuple[int, int], texels: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit variance, which changes over `texels`."""
    coarse = rng.standard_normal([int(side / texels) + 2 for side in shape], dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def patchwork(shape: tuple[int, int], kelvin: float, contrast: float, rng: np.random.Generator) -> Paint:
    """Overlapping patches within about `contrast` of `kelvin`. The visible map has the same ones, and many more."""
    heat, light = np.full(shape, 128, np.uint8), np.full(shape, 128, np.uint8)
    for outline in _outlines(shape, 5, 60, 1.1, rng):
        _fill(heat, outline, rng.random())
        _fill(light, outline, rng.random())
    for outline in _outlines(shape, 2.5, 12, 0.35, rng):
        _fill(light, outline, rng.random())
    relief = _soften(heat) / 128 - 1 + 0.3 * clouds(shape, 110, rng) + 0.08 * clouds(shape, 14, rng)
    return Paint(kelvin + 0.75 * contrast * relief, 25 + 0.8 * _soften(light) + 7 * clouds(shape, 4, rng))


def sky(zenith: float, horizon: float, cloud: float, rng: np.random.Generator) -> Paint:
    """A stereographic map of the sky. `zenith` and `horizon` are in kelvin, and a cloud adds up to `cloud`."""
    shape = (1024, 1024)
    steps = np.linspace(-1, 1, shape[0], dtype=np.float32)
    radius_squared = np.minimum(steps[:, None] ** 2 + steps**2, 1)
    haze = np.exp(-3 * (1 - radius_squared) / (1 + radius_squared))
    billows = clouds(shape, 60, rng) + 0.45 * clouds(shape, 24, rng) + 0.2 * clouds(shape, 9, rng)
    cover = (0.5 + 0.5 * np.tanh(1.5 * (billows - 0.5))) * (1 - haze)
    return Paint(zenith + (horizon - zenith) * haze + cloud * cover, 170 + 50 * haze + 60 * cover)


def _outlines(
    shape: tuple[int, int], smallest: float, largest: float, cover: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """Rectangles, triangles and ellipses, largest first. Each octave of radius covers the same area."""
    mean_area = 2 * 2 * smallest**2 * np.log(largest / smallest)
    count = int(cover * shape[0] * shape[1] / mean_area) + 2
    radii = np.sort(rng.uniform(largest**-2, smallest**-2, count)) ** -0.5
    centres = rng.uniform(0, shape[1], count) + 1j * rng.uniform(0, shape[0], count)
    turns = np.exp(1j * rng.uniform(0, 2 * np.pi, count) * (rng.random(count) < 0.6))
    aspects = np.exp(rng.normal(0, 0.35, count))
    kinds = [np.exp(2j * np.pi * (np.arange(sides) + 0.5) / sides) for sides in (4, 4, 3, 20)]
    choices = rng.integers(len(kinds), size=count)
    outlines: dict[int, np.ndarray] = {}
    for choice, unit in enumerate(kinds):
        chosen = np.flatnonzero(choices == choice)[:, None]
        stretched = unit.real * aspects[chosen] + 1j * unit.imag / aspects[chosen]
        points = (centres[chosen] + turns[chosen] * radii[chosen] * stretched) * 2**_SUBPIXEL_BITS
        outlines.update(zip(chosen[:, 0], np.stack([points.real, points.imag], -1).astype(np.int32), strict=True))
    return [outlines[index] for index in range(count)]


def _fill(image: np.ndarray, outline: np.ndarray, tone: float) -> None:
    cv2.fillConvexPoly(image, outline, (255 * tone,), cv2.LINE_AA, _SUBPIXEL_BITS)


def _soften(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (5, 5), 0.6)
