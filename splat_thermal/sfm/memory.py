"""Results of this package's searches in the cache, as named arrays, so that they load without running code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.storage import cached, digest


def identity(stream: Stream) -> str:
    """The first frame's values are in it too, which tell if the files are now read in another way."""
    arrays = stream.stamps_ns, stream.thermal_from_camera, stream.frames[0], stream.mask
    return digest(stream.frames.identity, stream.lens, *(array.tobytes() for array in arrays if array is not None))


def remembered(solve: Callable[[], dict[str, Any]], *sources: object) -> dict[str, Any]:
    """The arrays and numbers that `solve` returns. It must depend on nothing but the `sources`."""

    def build(folder: Path) -> None:
        np.savez(folder / "result.npz", **solve())

    with np.load(cached("poses", digest(*sources), build) / "result.npz") as arrays:
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}
