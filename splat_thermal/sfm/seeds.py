"""Where a fit starts: the triangulated points with their values, a dense fill between them, and a far sky."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree, QhullError

from splat_thermal.errors import InputError
from splat_thermal.sfm.features import lie_on
from splat_thermal.sfm.posed import FEWEST_KEYFRAMES, Posed

FEWEST_POINTS = 20
STRIDE = 4.0  # Pixels between the seeds of the fill, unless that would make too many.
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

    def thinned(self, most: int) -> "Seeds":
        return Seeds(*(getattr(self, f.name)[:: -(-len(self) // most)] for f in fields(self)))

    def __add__(self, other: "Seeds") -> "Seeds":
        return Seeds(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))


def _unhidden(posed: Posed, frame: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `Posed.locate`, without the points that lie well behind their neighbours in the image."""
    which, pixels, depths = posed.locate(frame, points)
    if len(which) < 8:
        return which, pixels, depths
    neighbours = depths[KDTree(pixels).query(pixels, 8)[1]]
    front = depths < 1.2 * np.quantile(neighbours, 0.3, axis=1)
    return which[front], pixels[front], depths[front]


def typical_depth(posed: Posed, points: np.ndarray, frames: np.ndarray) -> float:
    """Of the points that some of those frames see, or infinity if they see too few."""
    seen = (_unhidden(posed, frame, points)[2] for frame in frames[:: len(frames) // FEWEST_KEYFRAMES + 1])
    return float(np.median([np.median(depths) for depths in seen if len(depths) >= FEWEST_POINTS] or np.inf))


def _medians(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """`[count]`: the median of each group's values, or NaN."""
    ordered, sizes = np.append(values[np.lexsort([values, groups])], np.nan), np.bincount(groups, minlength=count)
    middles = sizes.cumsum() - sizes + np.array([(sizes - 1) // 2, sizes // 2])
    return ordered[np.where(sizes, middles, -1)].mean(0)


def _observe(posed: Posed, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's median value and depth over the keyframes that see it, or NaN."""
    readings = []
    for number, frame in enumerate(posed.keyframes()):
        which, pixels, depths = _unhidden(posed, frame, points)
        readings.append((np.full(len(which), number), which, posed.sample(frame, pixels), depths))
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


def _facing(sparse: Seeds, thermal: Posed) -> Posed:
    return replace(thermal, depth=float(np.median(sparse.footprints)) * thermal.stream.lens.focal)


def fill(sparse: Seeds, thermal: Posed, most: int) -> Seeds:
    """Thermal pixels pushed out to the depth of the points around them, wherever there is no seed yet."""
    frames = _facing(sparse, thermal).keyframes()
    frames, stride = frames[thermal.turn_rates()[frames].argsort(kind="stable")], STRIDE
    while True:
        seeds = Seeds(np.empty((0, 3)), *np.empty((3, 0)))
        for frame in frames:
            seeds += _fill_frame(sparse, seeds, thermal, frame, stride)
        if len(seeds) <= most:
            return seeds
        stride *= 1.05 * np.sqrt(len(seeds) / most)


def _fill_frame(sparse: Seeds, seeds: Seeds, thermal: Posed, frame: int, stride: float) -> Seeds:
    lens, points = thermal.stream.lens, sparse.points
    across, down = np.meshgrid(
        *(np.arange(min(stride, side) / 2, side, stride) - 0.5 for side in (lens.width, lens.height))
    )
    grid = np.stack([across.ravel(), down.ravel()], 1)
    grid = grid if thermal.stream.mask is None else grid[lie_on(thermal.stream.mask, grid)]
    which, pixels, depths = _unhidden(thermal, frame, points)
    level = np.median(thermal.sample(frame, pixels) - sparse.counts[which]) if len(which) >= FEWEST_POINTS else 0
    if not len(pixels):
        pixels, depths = grid[:1], np.median(np.linalg.norm(points - thermal.poses(frame)[:3, 3], axis=1))[None]
    depths = 1 / _interpolate(pixels, 1 / depths, grid)

    _, pixels, seed_depths = thermal.locate(frame, seeds.points)
    distance, nearest = KDTree(pixels).query(grid, 3, distance_upper_bound=0.9 * stride)
    bare = ~(np.isfinite(distance) & (np.append(seed_depths, 0)[nearest] < 1.3 * depths[:, None])).any(1)
    grid, depths = grid[bare], depths[bare]
    return Seeds(
        thermal.lift(frame, grid, depths),
        thermal.sample(frame, grid) - level,
        depths / lens.focal,
        np.full(len(grid), stride),
    )


def _interpolate(pixels: np.ndarray, inverse_depths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Linear between the points, which is exact on a plane, and like the nearest ones outside them."""
    around = KDTree(pixels).query(wanted, list(range(1, min(len(pixels), 5) + 1)))[1]
    low, middle, high = np.quantile(inverse_depths[around], [0.25, 0.5, 0.75], axis=1)
    try:
        linear = LinearNDInterpolator(pixels, inverse_depths)(wanted)
    except QhullError:  # Too few points for a triangle.
        return middle
    return np.where((linear > 0.95 * low) & (linear < 1.05 * high), linear, middle)


def sky(sparse: Seeds, thermal: Posed) -> Seeds:
    """A dome of large seeds behind everything, where the camera looked and found no points."""
    height = np.linspace(-1, 1, SKY_POINTS + 2)[1:-1]
    around = np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(SKY_POINTS)) * np.sqrt(1 - height**2)
    radius = SKY_DISTANCE * np.quantile(np.linalg.norm(sparse.points, axis=1), 0.95)
    points = radius * np.stack([around.real, around.imag, height], 1)
    votes, thermal = np.zeros(SKY_POINTS), _facing(sparse, thermal)
    counts, focal = _observe(thermal, points)[0], thermal.stream.lens.focal
    seen = np.isfinite(counts)
    for frame in thermal.keyframes():
        which, pixels, _ = thermal.locate(frame, points)
        apart = KDTree(thermal.locate(frame, sparse.points)[1]).query(pixels)[0]
        votes[which] += np.where(apart > SKY_CLEARANCE * focal, 1, -1)
    seen &= votes >= 0
    spacing = np.sqrt(4 * np.pi / SKY_POINTS) * focal
    return Seeds(points[seen], counts[seen], np.full(seen.sum(), radius / focal), np.full(seen.sum(), spacing))
