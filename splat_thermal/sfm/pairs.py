"""Which views show the same things, with work that grows in step with their number."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2
from tqdm import tqdm

from splat_thermal.sfm.features import Features, match

FEWEST_MATCHES = 15
TOLERANCE = 3.0  # Pixels.
TRACK_STEPS = (1, 2, 3, 5, 8, 13)  # Tracks join keyframes this far apart.
LOOKALIKES = 3  # Each view is also matched with this many that resemble it: twice as many for one without tracks.
WORDS = 32
LONGEST_CHAIN = 30  # Views of one feature.


@dataclass(frozen=True)
class View:
    """An image's keypoints: first its SIFT features, then the corners that were tracked through it."""

    features: Features
    rays: np.ndarray  # [F + T, 2], as a global shutter would have seen them
    tracks: np.ndarray  # [T]


def match_views(
    views: Sequence[View], focal: float, calibrated: bool, partners: Mapping[int, int] | None = None
) -> dict[tuple[int, int], np.ndarray]:
    """The keypoints `[M, 2]` that agree, between neighbours in the list and between lookalikes.

    A second camera's views come last, and are matched only with their `partners` and the views before those.
    """
    tracked = {}
    for a, view in enumerate(views):
        for b in (a + step for step in TRACK_STEPS if a + step < len(views)):
            _, ours, theirs = np.intersect1d(view.tracks, views[b].tracks, return_indices=True)
            if len(ours) >= FEWEST_MATCHES:
                tracked[a, b] = np.stack([ours + len(view.features.pixels), theirs + len(views[b].features.pixels)], 1)
    own = len(views) - len(partners or ())
    described = {(a, a + 1) for a in range(own - 1)} | _lookalikes(views[:own])
    described |= {(max(a - back, 0), b) for b, a in (partners or {}).items() for back in (0, 1)}
    matches, chains = {}, _Chains([len(view.features.pixels) for view in views])
    nearest_first = sorted(described | set(tracked), key=lambda pair: (pair[1] < own, pair[1] - pair[0], pair))
    for a, b in tqdm(nearest_first, "Matching", leave=False, disable=None):
        found = [tracked[a, b]] if (a, b) in tracked else []
        pairs = np.vstack(found + ([match(views[a].features, views[b].features)] if (a, b) in described else []))
        pairs = pairs[agree(views[a].rays[pairs[:, 0]], views[b].rays[pairs[:, 1]], focal, calibrated)]
        if len(pairs) >= FEWEST_MATCHES:
            keep = pairs[:, 0] >= len(views[a].features.pixels)
            keep[~keep] = chains.join(a, b, pairs[~keep])
            matches[a, b] = pairs[keep].astype(np.uint32)
    return {pair: found for pair, found in sorted(matches.items()) if len(found)}


class _Chains:
    """The sets of features that matches have joined. Adjusting a point costs the square of its set's size."""

    def __init__(self, counts: list[int]) -> None:
        self.starts = np.append(0, np.cumsum(counts))
        self.parents, self.sizes = np.arange(self.starts[-1]), np.ones(self.starts[-1], int)

    def join(self, a: int, b: int, pairs: np.ndarray) -> np.ndarray:
        """Takes those of two views' matches `[M, 2]` that make no set too large, and says which they are."""
        roots = pairs + self.starts[[a, b]]
        while (self.parents[roots] != roots).any():
            roots = self.parents[roots]
        low, high = np.sort(roots, axis=1).T
        new = (low != high) & (self.sizes[low] + self.sizes[high] <= LONGEST_CHAIN)
        self.parents[high[new]] = low[new]
        self.sizes[low[new]] += self.sizes[high[new]]
        return new | (low == high)


def agree(a: np.ndarray, b: np.ndarray, focal: float, calibrated: bool) -> np.ndarray:
    """Which of the matched rays fit one motion of the camera."""
    inliers = None
    if len(a) >= FEWEST_MATCHES and calibrated:
        matrix = np.diag([focal, focal, 1])
        inliers = cv2.findEssentialMat(a * focal, b * focal, matrix, cv2.USAC_DEFAULT, 0.999, TOLERANCE, 300)[1]
    elif len(a) >= FEWEST_MATCHES:
        inliers = cv2.findFundamentalMat(a * focal, b * focal, cv2.USAC_DEFAULT, TOLERANCE, 0.999, 1000)[1]
    return np.zeros(len(a), bool) if inliers is None else inliers.ravel() > 0


def _lookalikes(views: Sequence[View]) -> set[tuple[int, int]]:
    """Pairs that resemble each other by their VLAD vectors, and that no tracks join. They close the path's loops."""
    rng = np.random.default_rng(0)
    sample = np.vstack([rng.permutation(view.features.descriptors)[: 5000 // len(views) + 1] for view in views])
    if len(sample) < 10 * WORDS:
        return set()
    with warnings.catch_warnings(action="ignore"):  # Of words that nothing is nearest to, which do no harm.
        words = kmeans2(sample, WORDS, minit="points", rng=rng)[0]
    vectors = np.zeros((len(views), *words.shape), np.float32)
    for vector, view in zip(vectors, views, strict=True):
        descriptors = view.features.descriptors
        nearest = np.eye(WORDS, dtype=np.float32)[(descriptors @ words.T - np.square(words).sum(1) / 2).argmax(1)]
        vector += nearest.T @ descriptors - nearest.sum(0)[:, None] * words
    vectors = (vectors / (np.linalg.norm(vectors, axis=2, keepdims=True) + 1e-9)).reshape(len(views), -1)
    vectors -= vectors.mean(0)
    pairs = set()
    for a, likeness in enumerate(vectors @ vectors.T):
        view = views[a]
        others = (
            b
            for b in (-likeness).argsort(kind="stable").tolist()
            if b != a and np.isin(view.tracks, views[b].tracks).sum() <= len(view.tracks) / 3
        )
        for _, b in zip(range(LOOKALIKES if len(view.tracks) else 2 * LOOKALIKES), others, strict=False):
            pairs.add((min(a, b), max(a, b)))
    return pairs
