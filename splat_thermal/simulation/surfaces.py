"""From the objects in a place's description to painted surfaces."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.simulation import board, textures
from splat_thermal.simulation.tracer import CYLINDER, PANEL, SPHERE

# Each face's outward normal and its up, in the frame of its box.
_FACES = {
    "front": ((0, -1, 0), (0, 0, 1)),
    "back": ((0, 1, 0), (0, 0, 1)),
    "left": ((-1, 0, 0), (0, 0, 1)),
    "right": ((1, 0, 0), (0, 0, 1)),
    "top": ((0, 0, 1), (0, 1, 0)),
    "bottom": ((0, 0, -1), (0, 1, 0)),
}


class Surface(NamedTuple):
    shape: int  # One of the tracer's.
    axes: np.ndarray  # [3, 3]: the rows are its x, y and z in the world
    centre: np.ndarray  # [3]
    size: tuple[float, ...]  # Along its x and y.
    paint: textures.Paint


def face_axes(face: str, yaw_degrees: float = 0.0) -> np.ndarray:
    """The axes of a box's face: right, up and outwards. An unturned box's front faces -y."""
    normal, up = _FACES[face]
    return Rotation.from_euler("z", yaw_degrees, degrees=True).apply([np.cross(up, normal), up, normal])


def build_surfaces(entry: dict[str, Any], rng: np.random.Generator) -> Iterator[Surface]:
    """The surfaces of one entry of a description's `objects`."""
    kind, centre, yaw = entry["kind"], np.array(entry["centre"], float), entry.get("yaw", 0.0)

    def patchwork(width: float, height: float) -> textures.Paint:
        rows, columns = (max(round(side / entry["texel"]), 2) for side in (height, width))
        return textures.patchwork((rows, columns), entry["kelvin"], entry["contrast"], rng)

    if kind == "board":
        paint = board.paint_board(entry["paper"], entry["ink"])
        yield Surface(PANEL, face_axes("front", yaw), centre, board.SIZE_METRES, paint)
    elif kind == "panel":
        yield Surface(PANEL, face_axes(entry["face"], yaw), centre, tuple(entry["size"]), patchwork(*entry["size"]))
    elif kind == "box":
        for face in _FACES:
            width, height, depth = np.abs(face_axes(face)) @ entry["size"]
            axes = face_axes(face, yaw)
            yield Surface(PANEL, axes, centre + axes[2] * depth / 2, (width, height), patchwork(width, height))
    else:
        shape, width = {"cylinder": CYLINDER, "sphere": SPHERE}[kind], entry["diameter"]
        height = entry["height"] if shape == CYLINDER else width
        yield Surface(shape, face_axes("front", yaw), centre, (width, height), patchwork(np.pi * width, height))
