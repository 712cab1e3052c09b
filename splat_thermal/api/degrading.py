"""Sharp video, as an uncooled camera would have recorded it."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch

from splat_thermal.api.given import known_sensor
from splat_thermal.errors import InputError
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.model import BIN_PIXELS, MOST_BINS
from splat_thermal.settings.run import SensorSettings
from splat_thermal.settings.schema import within
from splat_thermal.simulation.readout import draw_pattern, quantise

MOST_KEPT = 128  # Pairs of frames whose flow is remembered.


def degrade(
    frames: Sequence[np.ndarray] | np.ndarray,
    fps: float,
    sensor: str | SensorSettings = "adk",
    *,
    every: int = 1,
    noise: float = 0.0,
    pattern: float = 0.0,
    seed: int = 0,
) -> Iterator[np.ndarray]:
    """Add lag, rolling readout, a fixed pattern and noise to grey `frames`, and give one at the time of `every` nth.

    `noise` and `pattern` are rms, in the frames' own unit. What passes between two frames follows their optical flow,
    so that a smear is smooth. Before the first frame and after the last, the picture stands still.
    """
    for name, value, low in (("fps", fps, 0.001), ("every", every, 1), ("noise", noise, 0), ("pattern", pattern, 0)):
        within(name, value, low)
    if len(frames) < 2 or np.ndim(frames[0]) != 2 or min(frames[0].shape) < 16:
        raise InputError("degrade needs two or more grey frames [H, W], of at least 16 pixels a side.")
    settings, rng = known_sensor(sensor), np.random.default_rng(seed)
    kernel = Kernel(torch.tensor(settings.tau, dtype=torch.float64), settings.exposure)
    (height, width), dtype = frames[0].shape, frames[0].dtype
    readings = settings.delay + (settings.readout or 0) * np.arange(height) / height
    video = _Video(frames, min(math.ceil((np.ptp(readings) + 2 * kernel.duration) * fps) + 2, MOST_KEPT))
    offset = draw_pattern((width, height), pattern, rng).offset

    def recorded(frame: int) -> np.ndarray:
        blur = video.flows(min(max(frame - 1, 0), len(frames) - 2))[2] * fps * kernel.duration
        ages, weights = kernel.bins(min(max(math.ceil(blur / BIN_PIXELS), 4), MOST_BINS))
        raw = offset + noise * rng.standard_normal(offset.shape)
        for age, weight in zip(ages.tolist(), weights.tolist(), strict=True):
            raw += weight * video.rows(frame + (readings - age) * fps)
        return quantise(raw, dtype.type) if dtype.kind == "u" else raw.astype(np.result_type(dtype, np.float32))

    return map(recorded, range(0, len(frames), every))


class _Video:
    """Frames, and all that lies between them."""

    def __init__(self, frames: Sequence[np.ndarray] | np.ndarray, kept: int) -> None:
        self.frames, self.flows = frames, lru_cache(kept)(self._flows)
        self.grid = np.indices(frames[0].shape, np.float32)[::-1].transpose(1, 2, 0).copy()

    def _flows(self, first: int) -> tuple[np.ndarray, np.ndarray, float]:
        """To the next frame and back, and about the greatest speed, in pixels a frame."""
        pair = np.array([self.frames[first], self.frames[first + 1]], np.float32)
        if not np.isfinite(pair).all():
            raise InputError(f"Frame {first} or the next holds values that are not finite.")
        low, high = np.percentile(pair[:, ::2, ::2], [0.1, 99.9])
        a, b = ((pair - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
        method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        onward, back = (method.calc(*images, None) for images in ((a, b), (b, a)))  # type: ignore[call-overload]
        return onward, back, float(np.percentile(np.linalg.norm(onward[::4, ::4], axis=-1), 99))

    def rows(self, moments: np.ndarray) -> np.ndarray:
        """`[H, W]`, with each row as it is at its own moment `[H]`, which is counted in frames."""
        moments = moments.clip(0, len(self.frames) - 1)
        firsts, image = moments.astype(int).clip(max=len(self.frames) - 2), np.zeros(self.grid.shape[:2], np.float32)
        for first in np.unique(firsts).tolist():
            rows = slice(*firsts.searchsorted([first, first + 1]))
            share = (moments[rows] - first).astype(np.float32)[:, None, None]
            onward, back, _ = self.flows(first)
            flow = (1 - share) * onward[rows] - share * back[rows]
            for frame, step in ((first, -share), (first + 1, 1 - share)):
                x, y = cv2.split(self.grid[rows] + step * flow)
                source = np.asarray(self.frames[frame], np.float32)
                seen = cv2.remap(source, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
                image[rows] += (1 - np.abs(step[..., 0])) * seen
        return image
