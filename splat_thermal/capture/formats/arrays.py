"""NumPy's .npy and .npz files, and HDF5 files. None is ever loaded whole, and none can run code."""

import math
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from splat_thermal.capture.formats.source import Source, checked, stack_shape
from splat_thermal.capture.formats.spool import spooled
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.text import EPOCH_SECONDS, nanoseconds
from splat_thermal.capture.values import stated
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import digest, fingerprint

TIMES = "timestamps"  # The array beside the frames that holds their times.


def npy_stack(path: Path, thermal: bool) -> np.ndarray:
    """Mapped afresh for each frame, since the pages of a mapping that stays would fill the memory."""
    array = np.load(path, mmap_mode="r")
    return array.reshape(stack_shape(array.shape, path, thermal))


def open_npz(path: Path, name: str, thermal: bool, timed: bool) -> Source:
    with reading(path, "the frames"), zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                shapes[member.removesuffix(".npy")] = _header(file)[0]
        name = _choose(shapes, name, path)
        shape, stamps_ns = stack_shape(shapes[name], path, thermal), None
        if timed and TIMES in shapes:
            _check_times(shapes[TIMES], shape[0], path)
            with archive.open(f"{TIMES}.npy") as file:
                stamps_ns = _stamps(np.lib.format.read_array(file), path)

    def images() -> Iterator[np.ndarray]:
        with reading(path, "the frames"), zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as file:
            _, by_columns, dtype = _header(file)
            if by_columns:
                raise InputError(f"{path} is in Fortran order. Save np.ascontiguousarray(frames), or a .npy file.")
            for _ in range(shape[0]):
                yield np.frombuffer(file.read(math.prod(shape[1:]) * dtype.itemsize), dtype).reshape(shape[1:])
            if file.read(1):  # The archive's checksum is compared at its end.
                raise InputError(f"{path} is damaged: {name} is longer than its shape says.")

    return Source(spooled(images(), shape[0], path, digest(fingerprint(path), name), thermal), stamps_ns)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = np.lib.format.read_magic(file) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(file)


def open_hdf5(path: Path, name: str, thermal: bool, timed: bool) -> Source:
    with reading(path, "the frames"):
        file, name = h5py.File(path, locking=False), name.strip("/")
        if f"{name or 'image_raw'}/images" in file:
            name = f"{name or 'image_raw'}/images"
        elif name not in file or not isinstance(file[name], h5py.Dataset):
            shapes: dict[str, tuple[int, ...]] = {}
            file.visititems(
                lambda key, entry: shapes.update({key: entry.shape or ()} if hasattr(entry, "shape") else {})
            )
            name = _choose(shapes, name, path)
        images, stamps_ns = file[name], None
        shape = stack_shape(images.shape, path, thermal)
        if timed and TIMES in list(images.parent):
            _check_times(images.parent[TIMES].shape, shape[0], path)
            stamps_ns = _stamps(images.parent[TIMES][:], path)
        values = stated(images.attrs.get("unit", ""))

    def read(index: int) -> np.ndarray:
        with reading(path, f"frame {index + 1}"):
            return images[index if shape == images.shape else ()]

    return Source(checked(read, shape[0], path, digest(fingerprint(path), name), thermal), stamps_ns, values)


def open_h5(path: Path, group: str = "image_raw", thermal: bool = True) -> tuple[Frames, np.ndarray]:
    """The frames of one of the dataset's files, and their timestamps in nanoseconds."""
    source = open_hdf5(path, group, thermal, True)
    if source.stamps_ns is None:
        raise InputError(f"{path} has no {group}/{TIMES}.")
    return source.frames, source.stamps_ns


def _choose(shapes: dict[str, Any], name: str, path: Path) -> str:
    stacks = [key for key, shape in shapes.items() if len(shape) >= 3]
    found = [key for key in shapes if key == name] if name else [key for key in stacks if "depth" not in key]
    if len(found) != 1:
        listed = ", ".join(f"{key} {shapes[key]}" for key in (stacks or list(shapes))[:20]) or "nothing"
        problem = f"no frames called {name}" if name else f"{len(found)} arrays of frames"
        raise InputError(f"{path} has {problem}. Name one, as in {path.name}:NAME. It holds {listed}.")
    return found[0]


def _check_times(shape: tuple[int, ...], count: int, path: Path) -> None:
    if shape not in ((count,), (count, 1)):
        raise InputError(f"{path} has {count} frames, but there are {math.prod(shape)} timestamps.")


def _stamps(times: np.ndarray, path: Path) -> np.ndarray:
    """Integers are nanoseconds, unless they count from 1970 in a longer unit. Floats may be seconds too."""
    if times.dtype.kind != "f" and not (times.min() > EPOCH_SECONDS[0] and np.ptp(times) < 5e5 * (times.size - 1)):
        return times.ravel().astype(np.int64)
    if not np.isfinite(times).all():
        raise InputError(f"The times in {path} are not all finite.")
    return nanoseconds([Decimal(str(time)) for time in times.ravel().tolist()], path)
