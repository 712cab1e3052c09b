"""A NeRF's box, grids and first numbers, from the points that the scene is known to hold."""

import numpy as np
import torch

from splat_thermal.fields.nerf.field import Nerf
from splat_thermal.fields.nerf.interface import BIAS, FEATURES, LEVELS, MLP_ROWS, SHELL, WIDE

CELLS = 2**21  # Of the occupancy grid.
FLATTEST = 0.2  # The box's shortest side, as a share of its longest.
COARSEST = 0.12  # Typical depths: a cell of the coarsest level.
FINEST = 0.8  # Pixels at the typical depth: a cell of the finest.


def empty_nerf(low: np.ndarray, high: np.ndarray, depth: float, focal: float, bits: int, seed: int) -> Nerf:
    """With all of its cells closed. The box reaches from `low` to `high`, and a level has `2**bits` entries at most."""
    halves = np.maximum((high - low) / 2, max(FLATTEST * (high - low).max() / 2, depth / 4))
    cell = 2 * (1 + SHELL) * np.cbrt(halves.prod() / CELLS)
    size = np.round(2 * (1 + SHELL) * halves / cell).astype(int)
    # A thread takes four levels in a row, so each four have both coarse levels, which are cheap, and fine ones.
    ranks = np.arange(LEVELS).reshape(-1, 2).T.ravel()
    scales = (cell / depth / np.geomspace(COARSEST, FINEST / focal, LEVELS))[ranks].astype(np.float32)
    hashes, entries, random = [], 0, np.random.default_rng(seed)
    for scale in scales:
        x, y, z = ((size * scale).astype(int) + 2).tolist()
        fits = x * y * z <= 2**bits
        hashes.append([x, x * y, -1, entries] if fits else [*_multipliers(2**bits, random), 2**bits - 1, entries])
        entries += min(x * y * z, 2**bits) + 1
    mlp = random.uniform(-1, 1, (MLP_ROWS, WIDE)) * np.sqrt(6 / WIDE)
    mlp[BIAS] = 0
    return Nerf(
        torch.from_numpy(random.uniform(-1e-4, 1e-4, (1, entries * FEATURES))).float(),
        torch.from_numpy(mlp).float(),
        depth,
        1 / focal,
        box=torch.from_numpy(np.array([(low + high) / 2, halves])),
        cells=torch.zeros(*size[::-1], dtype=torch.uint8),
        scales=torch.from_numpy(scales),
        hashes=torch.tensor(hashes),
        admitted=torch.ones(LEVELS),
    )


def _multipliers(modulus: int, random: np.random.Generator) -> list[int]:
    """Under a linear hash, cells that share an entry form a lattice. This has the widest mesh of some tries."""
    tries, reach = random.integers(modulus, size=(64, 2)), round(1.2 * modulus ** (1 / 3))
    offsets = np.mgrid[: reach + 1, -reach : reach + 1].reshape(2, -1)
    offsets = offsets[:, offsets.any(0)]
    along = (tries @ offsets + modulus // 2) % modulus - modulus // 2
    return tries[(np.square(along) + np.square(offsets).sum(0)).min(1).argmax()].tolist()
