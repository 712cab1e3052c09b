"""Masks for what is in every frame and is no part of the scene: the rig's own parts, and burnt-in overlays."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

from splat_thermal.capture.recording import Stream
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import digest

LEAST_KEPT, MOST_GREY = 0.1, 0.2


def read_mask(path: Path, size: tuple[int, int]) -> np.ndarray:
    """`[H, W]` bool. Dark or transparent pixels are left out, as in COLMAP and nerfstudio."""
    with reading(path, "the mask"):
        if path.suffix.lower() == ".npy":
            levels = np.load(path, mmap_mode="r")
            _check_size(levels.shape[::-1], size, path)
        else:
            with Image.open(path) as image:
                _check_size(image.size, size, path)
                if image.mode[0] in "IF":
                    levels = np.asarray(image)
                else:
                    levels = np.asarray(image.convert("RGBA"), np.float32)
                    levels = levels[..., :3].max(-1) * levels[..., 3]
        mask, grey = np.asarray(levels > levels.max() / 2), np.mean(np.abs(levels / (levels.max() or 1) - 0.5) < 0.4)
    if grey > MOST_GREY:  # As a frame that was painted on, whose cold parts cannot be told from the paint.
        raise InputError(f"{grey:.0%} of the mask {path} is grey. Make it white where the scene shows, and else black.")
    if mask.mean() < LEAST_KEPT:
        raise InputError(f"{path} leaves {mask.mean():.0%} of the frame. A mask is white where the scene shows.")
    return mask


def _check_size(found: tuple[int, ...], size: tuple[int, int], path: Path) -> None:
    if found != size:
        raise InputError(f"The mask {path} is {'x'.join(map(str, found))}, and the frames are {size[0]}x{size[1]}.")


def masked(stream: Stream, mask: np.ndarray) -> Stream:
    """What it covers is filled in smoothly, so that an overlay makes no feature, seed or range of values."""
    if mask.all():
        return stream
    covered = np.nonzero(~mask)
    nearest = tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True)[:, *covered])
    width = 2 * (max(mask.shape) // 40) + 1

    def fill(frame: np.ndarray) -> np.ndarray:
        frame = frame.copy()
        frame[covered] = frame[nearest]
        frame[covered] = cv2.blur(frame.astype(np.float32), (width, width))[covered]
        return frame

    return replace(stream, frames=stream.frames.mapped(fill, digest(mask.tobytes())), mask=mask)
