"""Frames that can only be decoded in order, or slowly, are decoded once into the cache."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from splat_thermal.capture.formats.source import check_count, checked, grey
from splat_thermal.capture.frames import Frames
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import cached, digest


def spooled(images: Iterator[np.ndarray], expected: int, where: object, identity: str, thermal: bool) -> Frames:
    """`images` is run only if the cache lacks them. They number `expected`, which is 0 if that is unknown."""
    folder = cached("decoded", digest(identity, thermal), lambda to: _write(images, expected, to, where, thermal))
    with reading(folder / "layout.json", "the cache"):
        count, shape, dtype = json.loads((folder / "layout.json").read_text())
    return checked(flat_reader(folder / "frames.raw", np.dtype(dtype), shape), count, where, identity, thermal)


def flat_reader(path: Path, dtype: np.dtype, shape: tuple[int, ...], start: int = 0) -> Callable[[int], np.ndarray]:
    """For frames that lie end to end in a file."""
    length = int(np.prod(shape))

    def read(index: int) -> np.ndarray:
        with reading(path, f"frame {index + 1}"):
            return np.fromfile(path, dtype, length, offset=start + index * length * dtype.itemsize).reshape(shape)

    return read


def _write(images: Iterator[np.ndarray], expected: int, folder: Path, where: object, thermal: bool) -> None:
    count, layouts = 0, set()
    with (folder / "frames.raw").open("wb") as raw:
        for count, image in enumerate(tqdm(images, "Decoding", expected or None, leave=False, disable=None), 1):
            frame = grey(image, where, thermal)
            layouts.add((frame.shape, frame.dtype.name))
            if len(layouts) > 1:
                raise InputError(f"The frames in {where} differ in size or bit depth, from number {count} on.")
            if count == 1 and expected * frame.nbytes > shutil.disk_usage(folder).free:
                raise InputError(
                    f"{where} needs {expected * frame.nbytes / 1e9:.1f} GB once decoded, and {folder.parent} has less "
                    "free. Set SPLAT_THERMAL_CACHE to a folder with room."
                )
            check_count(max(count, expected), where)
            raw.write(frame.tobytes())
    check_count(count, where)
    (folder / "layout.json").write_text(json.dumps([count, *layouts.pop()]))
