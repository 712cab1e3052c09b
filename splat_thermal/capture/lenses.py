"""Other programs' camera models as a `Lens`. One that has no exact equal is refused by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens

_MODELS = {
    **dict.fromkeys(("radtan", "plumbbob", "rationalpolynomial", "radialtangential", "none"), "radtan"),
    **dict.fromkeys(("equidistant", "equi", "fisheye", "kannalabrandt"), "equidistant"),
}
# COLMAP's, in the order of their numbers: the focal lengths and coefficients that each has, and our model for it.
COLMAP_MODELS = {
    "SIMPLE_PINHOLE": (1, 0, "radtan"),
    "PINHOLE": (2, 0, "radtan"),
    "SIMPLE_RADIAL": (1, 1, "radtan"),
    "RADIAL": (1, 2, "radtan"),
    "OPENCV": (2, 4, "radtan"),
    "OPENCV_FISHEYE": (2, 4, "equidistant"),
    "FULL_OPENCV": (2, 8, "radtan"),
    "FOV": (2, 1, None),
    "SIMPLE_RADIAL_FISHEYE": (1, 1, "equidistant"),
    "RADIAL_FISHEYE": (1, 2, "equidistant"),
    "THIN_PRISM_FISHEYE": (2, 8, None),
    "RAD_TAN_THIN_PRISM_FISHEYE": (2, 12, None),
    "SIMPLE_DIVISION": (1, 1, None),
    "DIVISION": (2, 1, None),
    "SIMPLE_FISHEYE": (1, 0, "equidistant"),
    "FISHEYE": (2, 0, "equidistant"),
    "EUCM": (2, 2, None),
    "EQUIRECTANGULAR": (0, 0, None),
}
LARGEST_SKEW = 0.1  # Pixels, at the frame's edge.
LARGEST_SPREAD = 0.05  # Of the focal lengths that a model found for the images of one camera.


def unsupported(model: str, where: str) -> InputError:
    return InputError(
        f"The lens of {where} is {model}, which is not supported. "
        "Calibrate it as a pinhole with radtan (plumb_bob, OPENCV) or equidistant (fisheye) distortion."
    )


def checked_lens(size: Sequence[Any], intrinsics: Sequence[Any], model: str, d: Sequence[Any], where: str) -> Lens:
    """`d` is in OpenCV's order."""
    if (ours := _MODELS.get("".join(filter(str.isalpha, model.lower())))) is None:
        raise unsupported(f"pinhole-{model or '?'}", where)
    size, intrinsics, d = ([float(number) for number in numbers] for numbers in (size, intrinsics, d))
    d = d if d or model.lower() != "none" else [0.0] * 4
    if len(intrinsics) != 4 or len(size) != 2 or len(d) not in (4, 5, 8, 12, 14) or (ours != "radtan" and any(d[4:])):
        raise InputError(
            f"{where} needs 4 intrinsics, a resolution of [width, height], and 4 distortion coefficients "
            "(or 5 or 8 for radtan)."
        )
    if not np.isfinite([*size, *intrinsics, *d]).all() or min(*intrinsics[:2], *size) <= 0 or any(np.mod(size, 1)):
        raise InputError(f"{where} needs finite numbers, focal lengths above zero, and a size in whole pixels.")
    if any(d[8:]):
        raise unsupported("OpenCV's thin prism or tilted model", where)
    coefficients = (*d, 0.0, 0.0, 0.0)[: 8 if any(d[4:]) else 4]
    return Lens(int(size[0]), int(size[1]), tuple(intrinsics), ours, coefficients)


def camera_info_lens(width: Any, height: Any, k: Sequence[Any], model: str, d: Sequence[Any], where: str) -> Lens:
    """From the nine numbers of a camera matrix, as ROS and OpenCV give them."""
    matrix = np.array(k, np.float64).ravel()
    if not matrix.any():
        raise InputError(f"{where} is not calibrated: its camera matrix is all zeros.")
    if len(matrix) != 9 or matrix[[3, 6, 7, 8]].tolist() != [0, 0, 0, 1]:
        raise InputError(f"The camera matrix of {where} must be [fx, 0, cx, 0, fy, cy, 0, 0, 1].")
    if not abs(matrix[1]) * float(height) / 2 <= LARGEST_SKEW * abs(matrix[4]):
        raise unsupported("skewed", where)
    if not len(d) or not (model or any(map(float, d))):
        model, d = "none", []
    if not model and len(d) == 4:
        raise InputError(
            f"{where} has four distortion coefficients, which could be of either model. "
            "Add `distortion_model: plumb_bob`, or `distortion_model: equidistant` for a fisheye."
        )
    return checked_lens((width, height), matrix[[0, 4, 2, 5]].tolist(), model or "radtan", d, where)


def colmap_lens(model: str, size: Sequence[Any], parameters: Sequence[float], where: str) -> Lens:
    """COLMAP has the centre of the first pixel at (0.5, 0.5)."""
    focals, count, ours = COLMAP_MODELS.get(model, (0, 0, None))
    if ours is None:
        raise unsupported(model, where)
    if len(parameters) != focals + 2 + count:
        raise InputError(f"{where} has {len(parameters)} parameters, and {model} needs {focals + 2 + count}.")
    cx, cy, *d = parameters[focals:]
    intrinsics = parameters[0], parameters[focals - 1], cx - 0.5, cy - 0.5
    return checked_lens(size, intrinsics, ours, d + [0.0] * (4 - len(d)), where)


def shared_lens(lenses: list[Lens], where: str) -> Lens:
    """The median, for a model that gave each image of one camera a lens of its own."""
    kinds = {(lens.width, lens.height, lens.model, len(lens.coefficients)) for lens in lenses}
    low, high = np.quantile([lens.focal for lens in lenses], [0.25, 0.75])
    if len(kinds) > 1 or high > low * (1 + LARGEST_SPREAD):
        raise InputError(
            f"The images in {where} have different lenses. Give data.calibration, or make the model with one camera."
        )
    numbers = tuple(np.median([lens.intrinsics + lens.coefficients for lens in lenses], axis=0).tolist())
    return replace(lenses[0], intrinsics=numbers[:4], coefficients=numbers[4:])
