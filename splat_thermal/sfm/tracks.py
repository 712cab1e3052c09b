"""Corners followed through a video. Each is matched against the last keyframe, so it drifts only at keyframes."""

from collections.abc import Container
from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import tqdm

from splat_thermal.sfm.clearing import Cleared
from splat_thermal.sfm.features import lie_on, unmasked
from splat_thermal.sfm.flow import follow, warp

CORNERS = 250
WINDOW = 15  # Pixels.
LARGEST_MISS = 0.5  # Pixels, there and back.
FEWEST_CORNERS = 8
# A frame becomes a keyframe once the view has moved by this share of its size, or this share of the corners is lost,
KEY_TRAVEL, KEY_LOSS = 0.15, 0.35
# or after this long, or sooner in a clip that would otherwise have too few.
KEY_SECONDS, FEWEST_KEYFRAMES = 1.0, 24


@dataclass(frozen=True)
class Sightings:
    """Which point was seen where. They are in the order of their frames."""

    frames: np.ndarray  # [M]
    points: np.ndarray  # [M]
    pixels: np.ndarray  # [M, 2]

    def __len__(self) -> int:
        return len(self.frames)

    def only(self, keep: np.ndarray | slice) -> Sightings:
        return Sightings(self.frames[keep], self.points[keep], self.pixels[keep])

    def of(self, frame: int) -> Sightings:
        return self.only(slice(*np.searchsorted(self.frames, [frame, frame + 1])))

    @staticmethod
    def join(parts: list[Sightings]) -> Sightings:
        whole = Sightings(*map(np.concatenate, zip(*((p.frames, p.points, p.pixels) for p in parts), strict=True)))
        return whole.only(whole.frames.argsort(kind="stable"))


def track(cleared: Cleared, keys: Container[int] = ()) -> tuple[Sightings, np.ndarray]:
    """The corners' sightings, and the keyframes. Those include `keys`, and the frames on both sides of a break."""
    stream, steps = cleared.stream, cleared.flow.steps
    joined = np.pad(cleared.flow.joined, 1)  # With the frame before; one further on, with the frame after.
    size, seconds = np.array(stream.frames.size), (stream.stamps_ns - stream.stamps_ns[0]) * 1e-9
    longest = min(KEY_SECONDS, seconds[-1] / FEWEST_KEYFRAMES)
    parts, keyframes, count, usable = [], [0], 0, unmasked(stream.mask, stream.frames.size, WINDOW // 2 + 1)
    key, at_key, pixels, points, started = np.empty(0), np.empty((0, 2)), np.empty((0, 2)), np.empty(0, int), 0
    images = tqdm(cleared.images(range(len(stream))), "Tracking", len(stream), leave=False, disable=None)
    for frame, image in enumerate(images):
        kept = np.zeros(len(points), bool)
        if joined[frame] and len(points) >= FEWEST_CORNERS:
            pixels, kept = _find(key, at_key, image, warp(steps[frame - 1], pixels))
            kept &= lie_on(usable, pixels)
        at_key, pixels, points = at_key[kept], pixels[kept], points[kept]
        worn = len(points) <= max((1 - KEY_LOSS) * started, FEWEST_CORNERS)
        if worn or np.median(np.linalg.norm(pixels - at_key, axis=1)) > KEY_TRAVEL * size.max():
            fresh = _corners(image, usable, pixels) if joined[frame + 1] else np.empty((0, 2))
            pixels, points = np.vstack([pixels, fresh]), np.append(points, count + np.arange(len(fresh)))
            key, at_key, started, count = image, pixels, len(points), count + len(fresh)
            keyframes.append(frame)
        elif frame in keys or not joined[frame + 1] or seconds[frame] - seconds[keyframes[-1]] >= longest:
            keyframes.append(frame)
        parts.append(Sightings(np.full(len(points), frame), points, cleared.in_frame(frame, pixels)))
    return Sightings.join(parts), np.unique(keyframes)


def _find(key: np.ndarray, at_key: np.ndarray, image: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keyframe's corners in `image`, and which were found. The keyframe is first turned and scaled to fit."""
    homography = cv2.findHomography(at_key, guess)[0]
    if homography is None:
        return guess, np.zeros(len(guess), bool)
    size = image.shape[::-1]
    warped = cv2.warpPerspective(key, homography, size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    pixels, miss = follow(warped, image, warp(homography, at_key), guess, WINDOW, levels=1)
    inside = ((pixels >= WINDOW // 2) & (pixels < np.subtract(size, WINDOW // 2))).all(1)
    return pixels, inside & (miss < LARGEST_MISS)


def _corners(image: np.ndarray, usable: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """New corners `[N, 2]`, away from the edges and from those that are `taken`."""
    spacing, margin = round(0.55 * np.sqrt(image.size / CORNERS)), WINDOW // 2 + 1
    free = np.zeros_like(image)
    free[margin:-margin, margin:-margin] = usable[margin:-margin, margin:-margin]
    for x, y in taken.round().astype(int).tolist():
        cv2.circle(free, (x, y), spacing, 0, cv2.FILLED)
    wanted = max(CORNERS - len(taken), 1)
    found = cv2.goodFeaturesToTrack(image, wanted, 0.03, spacing, mask=free, blockSize=WINDOW // 2)
    return np.empty((0, 2)) if found is None else found.reshape(-1, 2).astype(np.float64)
