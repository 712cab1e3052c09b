"""What every format hands over, and the limits that hold for all of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.values import Values
from splat_thermal.errors import InputError

SMALLEST_SIDE, LARGEST_THERMAL_SIDE, LARGEST_SIDE = 16, 2048, 8192
MOST_FRAMES = 500_000
MOST_BYTES = 2 * 10**12  # Of one file.


@dataclass(frozen=True)
class Source:
    frames: Frames
    stamps_ns: np.ndarray | None = None  # For each frame that the source lists, if it says when.
    values: Values = Values()  # As far as the files state them.
    missing: int = 0  # Frames that it lists and lacks. `frames.indices` passes over them.
    topic: str = ""
    notes: tuple[str, ...] = ()


def check_size(width: int, height: int, where: object, thermal: bool) -> None:
    largest = LARGEST_THERMAL_SIDE if thermal else LARGEST_SIDE
    if not SMALLEST_SIDE <= min(width, height) <= max(width, height) <= largest:
        raise InputError(
            f"{where} has frames of {width}x{height}. Each side must be from {SMALLEST_SIDE} to {largest} pixels."
        )


def check_count(count: int, where: object) -> None:
    if not count:
        raise InputError(f"{where} holds no frames.")
    if count > MOST_FRAMES:
        raise InputError(f"{where} holds over {MOST_FRAMES:,} frames, which is the limit. Cut it into parts.")


def check_bytes(path: Path, most: int = MOST_BYTES) -> None:
    if (size := path.stat().st_size) > most:
        raise InputError(f"{path} has {size / 1e6:,.0f} MB, and the limit for such a file is {most / 1e6:,.0f} MB.")


def stack_shape(shape: tuple[int, ...], where: object, thermal: bool) -> tuple[int, ...]:
    """An array's shape with the frames first. No side is as short as a list of channels, which tells them apart."""
    single = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
    stack = (1, *shape) if single else shape
    if not (len(stack) == 3 or (len(stack) == 4 and stack[3] <= 4)):
        raise InputError(f"{where} holds an array of shape {shape}. Frames must be [count, height, width].")
    check_count(stack[0], where)
    check_size(stack[2], stack[1], where, thermal)
    return stack


def grey(image: np.ndarray, where: object, thermal: bool) -> np.ndarray:
    """`[H, W]`, in this machine's byte order. Only a camera that is not thermal may be in colour."""
    if image.dtype.kind not in "uif":
        raise InputError(f"{where} holds {image.dtype} values. Frames must be integers or floats.")
    whole = (image.dtype.kind == "u" and image.itemsize <= 2) or (
        thermal and image.dtype.kind != "f" and image.ndim == 2
    )
    image = image.astype(image.dtype.newbyteorder("=") if whole else np.float32, copy=False)
    if image.ndim == 2:
        return image
    if image.shape[2] < 3:
        return np.ascontiguousarray(image[..., 0])
    level = 1 / 255 if image.dtype.kind == "f" and image.max() <= 1 else 1
    channels = np.ascontiguousarray(image[::8, ::8, :3].transpose(2, 0, 1))
    if thermal and np.ptp(channels, axis=0).mean() > 4 * level:  # Compression tints grey by a level or two.
        raise InputError(
            f"{where} is in colour: a false-colour palette, or a camera that is not thermal. "
            "A palette is not linear in the camera's counts: supply raw or grey frames."
        )
    return cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2GRAY)


def checked(read: Callable[[int], np.ndarray], count: int, where: object, identity: str, thermal: bool) -> Frames:
    """Frames that are grey, within the limits, and all like the first."""
    check_count(count, where)
    first = grey(read(0), where, thermal)
    shape, dtype = first.shape, first.dtype
    check_size(shape[1], shape[0], where, thermal)

    def alike(index: int) -> np.ndarray:
        frame = grey(read(index), where, thermal)
        if (frame.shape, frame.dtype) != (shape, dtype):
            raise InputError(
                f"The frames in {where} differ: the first is {shape[1]}x{shape[0]} {dtype}, "
                f"and number {index + 1} is {frame.shape[1]}x{frame.shape[0]} {frame.dtype}."
            )
        return frame

    return Frames(alike, np.arange(count), (shape[1], shape[0]), identity)
