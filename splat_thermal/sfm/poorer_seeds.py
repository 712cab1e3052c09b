"""The starts that other splatting tools make, against which the dense one is measured."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from splat_thermal.sfm.seeds import Seeds

WIDEST = 30.0  # Pixels. A stray point's spacing would cover the frame.


def spaced(seeds: Seeds) -> Seeds:
    """Each as wide as the distance to its three nearest neighbours."""
    distances = KDTree(seeds.points).query(seeds.points, [2, 3, 4])[0].mean(1)
    return replace(seeds, spacings=(distances / seeds.footprints).clip(1, WIDEST))


def scattered(sparse: Seeds, count: int, seed: int) -> Seeds:
    """Points anywhere in the box that holds the scene, all of its median value."""
    low, high = np.quantile(sparse.points, [0.01, 0.99], axis=0)
    points = np.random.default_rng(seed).uniform(low, high, (count, 3))
    return spaced(Seeds(points, *(np.full(count, np.median(row)) for row in (sparse.counts, sparse.footprints, 1))))
