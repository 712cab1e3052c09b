"""Restorations that need no poses and fit no scene."""

import math
from functools import cached_property, lru_cache

import cv2
import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.lens import Lens
from splat_thermal.sensor.inversion import unlagged
from splat_thermal.settings.run import Timing
from splat_thermal.sfm.features import blurred, evened

STEP_PIXELS = 1.8  # How far the image moves between the two readings from which the lag is inverted.
SMOOTHING = 0.8  # The denoiser's strength, in units of the noise.
NEIGHBOURS_WITHIN = 0.2  # Seconds. Flow to a frame further off says little of the motion now.
FINE_FLOW_WIDTH = 256  # Wider frames have their flow found at half their size.
PATTERN_FRAMES, PATTERN_WIDTH, LEAST_TRAVEL = 64, 4, 40  # The last two are in pixels.


def _looked_up(image: np.ndarray, pixels: np.ndarray, order: int = cv2.INTER_CUBIC) -> np.ndarray:
    return cv2.remap(image.astype(np.float32), pixels.astype(np.float32), None, order, borderMode=cv2.BORDER_REPLICATE)


class Raw:
    """The frames as they were recorded."""

    def __init__(self, stream: Stream, timing: Timing) -> None:
        self.stream, self.timing = stream, timing

    def restore(self, frame: int, lens: Lens) -> np.ndarray:
        own = self.stream.lens
        return self._at(frame, own.project(lens.rays).numpy() if lens != own else self._pixels)

    @cached_property
    def _pixels(self) -> np.ndarray:
        return np.dstack(np.meshgrid(*map(np.arange, self.stream.frames.size))).astype(np.float32)

    def _at(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        return _looked_up(self.stream.frames[frame], pixels)


class Inversion(Raw):
    """Each pixel's lag inverted in time, and denoised.

    From one frame to the next a pixel may cross many edges, so the earlier reading that the inversion needs is
    interpolated along the optical flow. The same flow moves each row to the frame's timestamp.
    """

    def __init__(self, stream: Stream, timing: Timing) -> None:
        super().__init__(stream, timing)
        self.times, self.row_time = (stream.stamps_ns - stream.stamps_ns[0]) * 1e-9, timing.readout / stream.lens.height
        self._sharp = lru_cache(3)(self._sharpened)

    def _neighbours(self, frame: int) -> list[int]:
        others = (other for other in (frame - 1, frame + 1) if 0 <= other < len(self.times))
        return [other for other in others if abs(self.times[other] - self.times[frame]) < NEIGHBOURS_WITHIN]

    @cached_property
    def _pattern(self) -> np.ndarray:
        """The fine detail that stays in place. Under a camera that hardly moves, that would be the scene's."""
        frames = self.stream.frames.sample(PATTERN_FRAMES).astype(np.float32)
        spread = np.unique(np.linspace(0, len(frames) - 1, 9).astype(int))
        small = [evened(cv2.blur(frames[index], (5, 5))) for index in spread]
        travel = sum(np.median(np.linalg.norm(_flow(*small[at : at + 2]), axis=-1)) for at in range(len(small) - 1))
        if len(frames) < PATTERN_FRAMES / 4 or travel < LEAST_TRAVEL:
            return np.zeros_like(frames[0])
        return np.median([frame - blurred(frame, PATTERN_WIDTH) for frame in frames], axis=0)

    def _clean(self, frame: int) -> np.ndarray:
        return self.stream.frames[frame].astype(np.float32) - self._pattern

    def _sharpened(self, frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The frame without its lag, each pixel's velocity `[H, W, 2]`, and each row's time since the timestamp."""
        image, tau = self._clean(frame), self.timing.tau
        velocities = []
        for other in self._neighbours(frame):
            flow, gap = _flow(evened(image), evened(self._clean(other))), self.times[other] - self.times[frame]
            velocities.append(flow / (gap * (1 + self.row_time * flow[..., 1:] / gap).clip(0.5, 2)))
        velocity = np.mean(velocities, axis=0) if velocities else np.zeros_like(self._pixels)
        speed = float(np.median(np.linalg.norm(velocity, axis=-1)))
        gap = min(STEP_PIXELS / max(speed, 1e-9), self.stream.period)
        step = velocity * gap / (1 - velocity[..., 1:] * self.row_time).clip(0.5, 2)
        sharp, age = unlagged(image, _looked_up(image, self._pixels + step), gap, tau)
        return _denoised(sharp), velocity, self.timing.delay + self.row_time * self._pixels[..., 1:] - age

    def _at(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        """A blend of this frame and the one before, whose last rows were read nearer to the timestamp."""
        images, weights = [], []
        for source in [frame, *(other for other in self._neighbours(frame) if other < frame)]:
            image, velocity, since = self._sharp(source)
            since, found = since + (self.times[source] - self.times[frame]), pixels
            for _ in range(3):
                found = pixels + _looked_up(velocity * since, found, cv2.INTER_LINEAR)
            outside = np.abs(found - found.clip(0, self._pixels[-1, -1])).sum(-1)
            images.append(_looked_up(image, found))
            weights.append(1 / (_looked_up(since, found, cv2.INTER_LINEAR) ** 2 + 0.005**2) / (1 + outside) ** 2)
        return np.average(images, 0, weights)


def _flow(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(int(image.shape[1] > FINE_FLOW_WIDTH))
    return finder.calc(image, other, None)  # type: ignore[call-overload]


def _denoised(image: np.ndarray) -> np.ndarray:
    """Non-local means, as strong as the image's own noise asks for."""
    steps = np.abs(np.stack([np.diff(image, axis=0)[:, 1:], np.diff(image, axis=1)[1:]]))
    noise = float(np.median(steps, axis=(1, 2)).max()) / (0.6745 * math.sqrt(2))
    low, unit = image.min(), max(noise / 16, np.ptp(image) / 60000, 1e-9)
    whole = ((image - low) / unit).round().astype(np.uint16)
    return cv2.fastNlMeansDenoising(whole, [SMOOTHING * noise / unit], None, 5, 11, cv2.NORM_L1) * unit + low
