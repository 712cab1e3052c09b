"""Two-point non-uniformity correction, from frames of a hot and a cold plate."""

from dataclasses import dataclass

import cv2
import numpy as np

from splat_thermal.capture.frames import Frames, like
from splat_thermal.storage import digest

MOST_FRAMES = 64  # Of each plate.
GAINS = 0.5, 1.5  # A pixel whose gain lies outside these is broken, and is left as it is.


@dataclass(frozen=True)
class Plates:
    hot: np.ndarray  # [H, W]: each pixel's reading
    cold: np.ndarray

    @staticmethod
    def of(hot: Frames, cold: Frames) -> Plates:
        return Plates(*(np.asarray(frames.sample(MOST_FRAMES).mean(0)) for frames in (hot, cold)))

    @property
    def gain(self) -> np.ndarray:
        return (self.hot - self.cold) / max(self.hot.mean() - self.cold.mean(), 1e-9)

    @property
    def plausible(self) -> bool:
        """Pixels' gains differ by a few percent. A scene in place of a plate makes them seem to differ far more."""
        low, high = np.percentile(self.gain, [1, 99])
        return bool(low > 0.75 and high < 1.25)

    def corrected(self, frames: Frames) -> Frames:
        sound = (self.gain > GAINS[0]) & (self.gain < GAINS[1])
        gain = np.where(sound, self.gain, 1).astype(np.float32)
        offset = np.where(sound, self.cold - gain * self.cold.mean(), 0).astype(np.float32)

        def correct(frame: np.ndarray) -> np.ndarray:
            return like(frame, (frame - offset) / gain)

        return frames.mapped(correct, digest(gain.tobytes(), offset.tobytes()))


def find_plates(frames: Frames) -> Plates | None:
    """The hottest and the coldest of the featureless frames, if those are plates."""
    frames = frames.thinned(4 * MOST_FRAMES)
    small = np.array(
        [cv2.resize(frames[i].astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA) for i in range(len(frames))]
    )
    levels = small.mean((1, 2))
    hottest = small[levels.argsort()[-1 - len(levels) // 20]]
    reach = hottest.mean() - levels.min()
    # A plate differs from the hot one by the same amount everywhere, but for the spread of the gains.
    unevenness = (small - hottest).std((1, 2))
    below = hottest.mean() - levels
    hot, cold = (
        (np.abs(below) < 0.03 * reach) & (unevenness < 0.01 * reach),
        (below > 0.2 * reach) & (unevenness < 0.05 * below),
    )
    if hot.sum() < 3 or cold.sum() < 3:
        return None
    cold &= unevenness / below.clip(min=1e-9) <= 1.5 * np.quantile(unevenness[cold] / below[cold], 0.25)
    plates = Plates.of(frames.only(hot), frames.only(cold))
    return plates if plates.plausible else None
