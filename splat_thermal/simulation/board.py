"""The Kalibr Aprilgrid that stands in every place: tag36h11 with a two-bit border, and tag 0 at the bottom left."""

import cv2
import numpy as np

from splat_thermal.simulation.textures import Paint

COLUMNS, ROWS, TAG_METRES = 5, 4, 0.24
_TAG_CELLS, _GAP_CELLS, _MARGIN_CELLS, _TEXELS_PER_CELL = 10, 3, 3, 8
_PITCH = _TAG_CELLS + _GAP_CELLS
_CELLS = tuple(tags * _PITCH + _GAP_CELLS + 2 * _MARGIN_CELLS for tags in (COLUMNS, ROWS))

# A texture's outermost texels are centred on the panel's edges, so the panel is one texel smaller than the drawing.
SIZE_METRES = tuple((cells - 1 / _TEXELS_PER_CELL) * TAG_METRES / _TAG_CELLS for cells in _CELLS)


def kalibr_target() -> dict[str, object]:
    """The board, as Kalibr's target file describes it."""
    return {
        "target_type": "aprilgrid",
        "tagCols": COLUMNS,
        "tagRows": ROWS,
        "tagSize": TAG_METRES,
        "tagSpacing": _GAP_CELLS / _TAG_CELLS,
    }


def paint_board(paper: float, ink: float) -> Paint:
    """The board with its `paper` and `ink` at these temperatures. Heated ink is dark to the eye and bright in heat."""
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    inked = np.zeros(_CELLS[::-1], np.float32)
    for row, column in np.ndindex(ROWS + 1, COLUMNS + 1):
        y, x = _MARGIN_CELLS + row * _PITCH, _MARGIN_CELLS + column * _PITCH
        inked[y : y + _GAP_CELLS, x : x + _GAP_CELLS] = 1
        if row < ROWS and column < COLUMNS:
            tag = cv2.aruco.generateImageMarker(dictionary, row * COLUMNS + column, _TAG_CELLS, borderBits=2)
            # Kalibr prints a tag half a turn from OpenCV's drawing. With rows running upwards, that is a mirror in x.
            inked[y + _GAP_CELLS : y + _PITCH, x + _GAP_CELLS : x + _PITCH] = tag[:, ::-1] == 0
    inked = inked.repeat(_TEXELS_PER_CELL, 0).repeat(_TEXELS_PER_CELL, 1)
    return Paint(paper + (ink - paper) * inked, 235 - 215 * inked)
