"""Where a fit starts: the triangulated points with their values, and a far sky."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.spatial import KDTree

from splat_thermal.errors import InputError
from splat_thermal.sfm.features import values_at
from splat_thermal.sfm.posed import FEWEST_KEYFRAMES, Posed
from splat_thermal.threads import threaded

FEWEST_POINTS = 20
LEVELLINGS = 3
SKY_POINTS = 3000
SKY_CLEARANCE = 0.08  # Radians from the nearest point.
SKY_DISTANCE = 30  # Times the scene's reach.


@dataclass(frozen=True)
class Seeds:
    points: np.ndarray  # [N, 3]
    counts: np.ndarray  # [N]
    footprints: np.ndarray  # [N]: the size of a pixel there, in the scene's units
    spacings: np.ndarray  # [N]: how far it is to the next seed, in those pixels

    def __len__(self) -> int:
        return len(self.points)

    def only(self, keep: np.ndarray | slice) -> Seeds:
        return Seeds(*(getattr(self, f.name)[keep] for f in fields(self)))

    def spaced(self, pixels: float) -> Seeds:
        return replace(self, spacings=np.full(len(self), pixels))

    def thinned(self, most: int) -> Seeds:
        return self.only(slice(None, None, -(-len(self) // most)))

    def __add__(self, other: Seeds) -> Seeds:
        return Seeds(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))


def nearest(pixels: np.ndarray, wanted: np.ndarray, count: int, reach: float = np.inf) -> np.ndarray:
    """`[M, count]`: the `pixels [N, 2]` nearest to each of `wanted [M, 2]`, and N for those that are out of reach."""
    tree = KDTree(pixels, balanced_tree=False, compact_nodes=False)  # It is built for one query.
    return tree.query(wanted, count, distance_upper_bound=reach)[1].reshape(len(wanted), count)


def unhidden(posed: Posed, frame: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `Posed.locate`, without the points that lie well behind their neighbours in the image."""
    which, pixels, depths = posed.locate(frame, points)
    if len(which) < 8:
        return which, pixels, depths
    front = depths < 1.2 * np.sort(depths[nearest(pixels, pixels, 8)])[:, 2]
    return which[front], pixels[front], depths[front]


def typical_depth(posed: Posed, points: np.ndarray, frames: np.ndarray) -> float:
    """Of the points that some of those frames see, or infinity if they see too few."""
    frames = frames[:: len(frames) // FEWEST_KEYFRAMES + 1]
    seen = threaded(lambda frame: unhidden(posed, frame, points)[2], frames)
    return float(np.median([np.median(depths) for depths in seen if len(depths) >= FEWEST_POINTS] or np.inf))


def _medians(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """`[count]`: the median of each group's values, or NaN."""
    order, sizes = np.empty(len(values), np.int64), np.bincount(groups, minlength=count)
    order[values.argsort()] = np.arange(len(values))  # One sort of whole numbers is far quicker than `lexsort`.
    ordered = np.append(values[(groups * len(values) + order).argsort()], np.nan)
    middles = sizes.cumsum() - sizes + np.array([(sizes - 1) // 2, sizes // 2])
    return ordered[np.where(sizes, middles, -1)].mean(0)


def _observe(posed: Posed, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's median value and depth over the keyframes that see it, or NaN."""

    def read(shot: tuple[int, int, np.ndarray]) -> tuple[np.ndarray, ...]:
        number, frame, image = shot
        which, pixels, depths = unhidden(posed, frame, points)
        return np.full(len(which), number), which, values_at(image, pixels), depths

    shots = ((number, frame, posed.stream.frames[frame]) for number, frame in enumerate(posed.keyframes()))
    readings = list(threaded(read, shots))
    frames, which, counts, depths = map(np.concatenate, zip(*readings, strict=True))
    for _ in range(LEVELLINGS):  # Each frame has a level of its own.
        counts = counts - _medians(counts - _medians(counts, which, len(points))[which], frames, len(readings))[frames]
    return _medians(counts, which, len(points)), _medians(depths, which, len(points))


def valued_points(points: np.ndarray, thermal: Posed, slow: Posed | None) -> Seeds:
    """The points that the thermal camera sees. Their values come from the slow pass wherever that saw them too."""
    depth = typical_depth(thermal, points, thermal.milestones())
    counts, depths = _observe(replace(thermal, depth=depth), points)
    seen = np.isfinite(counts)
    if seen.sum() < FEWEST_POINTS:
        raise InputError(
            f"Only {seen.sum()} of {len(points)} scene points lie in the thermal camera's view, and a fit needs "
            f"{FEWEST_POINTS}. The camera must travel as well as turn, the poses must be camera-to-world and on the "
            "frames' clock, and a model given as data.colmap must share the poses' world frame."
        )
    if slow is not None and np.isfinite(change := _observe(replace(slow, depth=depth), points)[0] - counts).any():
        counts = counts + np.nan_to_num(change - np.nanmedian(change))  # The camera's level drifts between passes.
    return Seeds(points[seen], counts[seen], depths[seen] / thermal.stream.lens.focal, np.full(seen.sum(), 2.0))


def facing(sparse: Seeds, thermal: Posed) -> Posed:
    return replace(thermal, depth=float(np.median(sparse.footprints)) * thermal.stream.lens.focal)


def sky(sparse: Seeds, thermal: Posed) -> Seeds:
    """A dome of large seeds behind everything, where the camera looked and found no points."""
    height = np.linspace(-1, 1, SKY_POINTS + 2)[1:-1]
    around = np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(SKY_POINTS)) * np.sqrt(1 - height**2)
    radius = SKY_DISTANCE * np.quantile(np.linalg.norm(sparse.points, axis=1), 0.95)
    points = radius * np.stack([around.real, around.imag, height], 1)
    votes, thermal = np.zeros(SKY_POINTS), facing(sparse, thermal)
    counts, focal = _observe(thermal, points)[0], thermal.stream.lens.focal
    seen = np.isfinite(counts)
    for frame in thermal.keyframes():
        which, pixels, _ = thermal.locate(frame, points)
        found = thermal.locate(frame, sparse.points)[1]
        votes[which] += np.where(nearest(found, pixels, 1, SKY_CLEARANCE * focal)[:, 0] == len(found), 1, -1)
    seen &= votes >= 0
    spacing = np.sqrt(4 * np.pi / SKY_POINTS) * focal
    return Seeds(points[seen], counts[seen], np.full(seen.sum(), radius / focal), np.full(seen.sum(), spacing))
