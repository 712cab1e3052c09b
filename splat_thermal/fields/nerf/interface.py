"""What the back ends share.

Rays are given about a box that spans -1 to 1 on each axis. All space beyond it is contracted into a shell around it,
and a point is then named by its *place*: its coordinates in cells of the occupancy grid, which covers box and shell.
"""

from dataclasses import dataclass

from torch import Tensor

SHELL = 0.5  # Its thickness, as a share of the box's half-width.
LEVELS, FEATURES = 8, 4
WIDE = LEVELS * FEATURES  # Both the MLP's input and its hidden layer.
BIAS, DENSITY, VALUE, MLP_ROWS = range(WIDE, WIDE + 4)  # The MLP's rows, after the hidden layer's own.
FIRST_LOG_DENSITY, MOST_LOG_DENSITY = 2.0, 12.0  # Densities are per typical depth of the scene.
LEAST_LIGHT = 0.01  # The sample that leaves less than this takes all that is left,
MOST_SAMPLES = 128  # as do this one and the last step's, which is the sky.
MET = 128  # The bit of a cell that says that a training ray has met it.
EDGE = 0.01  # Cells by which places keep inside the grid.


@dataclass(frozen=True)
class Volume:
    """All but the learned numbers."""

    cells: Tensor  # [Z, Y, X] uint8: a cell of 0 is skipped.
    scales: Tensor  # [LEVELS]: each level's cells to one of the occupancy grid's
    hashes: Tensor  # [LEVELS, 4] int64: the multipliers of y and z, the modulus less one, and the first entry
    steps: Tensor  # [3, S]: where each starts along a ray, its length, and its length as densities feel it
