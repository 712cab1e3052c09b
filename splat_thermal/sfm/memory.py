"""Results of this package's searches in the cache, as named arrays, so that they load without running code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.storage import cached, digest

RECIPE = 2  # Raise it when a change in this package makes cached poses or clocks wrong.


def identity(stream: Stream) -> str:
    return digest(stream.frames.identity, stream.stamps_ns.tobytes(), stream.lens, stream.thermal_from_camera.tobytes())


def remembered(solve: Callable[[], dict[str, Any]], *sources: object) -> dict[str, Any]:
    """The arrays and numbers that `solve` returns. It must depend on nothing but the `sources`."""

    def build(folder: Path) -> None:
        np.savez(folder / "result.npz", **solve())

    with np.load(cached("poses", digest(RECIPE, *sources), build) / "result.npz") as arrays:
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}
