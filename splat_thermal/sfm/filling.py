"""Seeds between the triangulated points: thermal pixels, pushed out to the depth of the surface behind them."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import QhullError

from splat_thermal.sfm.features import lie_on, values_at
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeds import FEWEST_POINTS, Seeds, facing, nearest, unhidden
from splat_thermal.sfm.stereo import NO_SURFACES, Surfaces
from splat_thermal.threads import threaded

STRIDE = 4.0  # Pixels between the seeds of the even layer, unless that would make too many.
# A second layer, at half that stride, covers the most detailed share of each frame, with at most so many seeds.
DETAILED, MOST_DETAILED = 0.15, 3000
CELLS = 160  # Along the longer side of a map of the stereo depths.
WELL_BEHIND = 1.3  # A ratio of depths.


@dataclass(frozen=True)
class _Layer:
    stride: float
    grid: np.ndarray  # [N, 2]: pixels
    most: int  # Of those, in one frame.

    @staticmethod
    def of(thermal: Posed, stride: float, share: float = 1.0, most: float = np.inf) -> _Layer:
        sides, mask = thermal.stream.frames.size, thermal.stream.mask
        axes = (np.arange(min(stride, side) / 2, side, stride) - 0.5 for side in sides)
        grid = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
        grid = grid if mask is None else grid[lie_on(mask, grid)]
        return _Layer(stride, grid, round(min(share * len(grid), most)))

    def pixels(self, detail: np.ndarray) -> np.ndarray:
        across, down = self.grid.T.astype(int)
        return self.grid[np.sort((-detail[down, across]).argsort()[: self.most])]


@dataclass(frozen=True)
class _Offer:
    """The seeds of one layer that a frame would give if there were none yet."""

    frame: int
    stride: float
    pixels: np.ndarray  # [N, 2]
    seeds: Seeds

    def beside(self, seeds: Seeds, thermal: Posed) -> Seeds:
        """Those where the frame sees none of the `seeds`, or only some that lie well behind."""
        there = _foremost(thermal, self.frame, seeds.points, self.pixels, self.stride / 3, cv2.MORPH_DILATE, 5)
        return self.seeds.only(WELL_BEHIND * self.seeds.footprints * thermal.stream.lens.focal * there < 1)


def fill(sparse: Seeds, thermal: Posed, most: int, surfaces: Surfaces = NO_SURFACES) -> tuple[Seeds, float]:
    """The seeds, and how many frames it would take to see all of them once. The sharpest frames come first."""
    frames = facing(sparse, thermal).keyframes()
    frames, stride = frames[thermal.turn_rates()[frames].argsort(kind="stable")], STRIDE
    while True:
        fine = _Layer.of(thermal, stride / 2, DETAILED, MOST_DETAILED * (STRIDE / stride) ** 2)
        even, detailed = _laid([_Layer.of(thermal, stride), fine], frames, sparse, surfaces, thermal)
        if len(seeds := even + detailed) <= most:
            return seeds, len(even) * stride**2 / (thermal.stream.lens.width * thermal.stream.lens.height)
        stride *= 1.05 * np.sqrt(len(seeds) / most)


def _detail(image: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1)
    return cv2.blur(np.abs(smooth - cv2.GaussianBlur(smooth, (0, 0), 2)), (3, 3))


def _laid(layers: list[_Layer], frames: np.ndarray, sparse: Seeds, surfaces: Surfaces, thermal: Posed) -> list[Seeds]:
    def offered(shot: tuple[int, np.ndarray]) -> list[_Offer]:
        detail = _detail(shot[1])
        grids = [layer.pixels(detail) for layer in layers]
        seeds, ends = _lifted(np.vstack(grids), *shot, sparse, surfaces, thermal), np.cumsum(list(map(len, grids)))
        return [
            _Offer(shot[0], layer.stride, grid, seeds.only(slice(end - len(grid), end)).spaced(layer.stride))
            for layer, grid, end in zip(layers, grids, ends, strict=True)
        ]

    laid = [Seeds(np.empty((0, 3)), *np.empty((3, 0)))] * len(layers)
    for offers in threaded(offered, ((frame, thermal.stream.frames[frame]) for frame in frames)):
        laid = [seeds + offer.beside(seeds, thermal) for seeds, offer in zip(laid, offers, strict=True)]
    return laid


def _lifted(
    grid: np.ndarray, frame: int, image: np.ndarray, sparse: Seeds, surfaces: Surfaces, thermal: Posed
) -> Seeds:
    """At the depth of the points around them, unless the stereo pair clearly saw another."""
    which, pixels, depths = unhidden(thermal, frame, sparse.points)
    level = np.median(values_at(image, pixels) - sparse.counts[which]) if len(which) >= FEWEST_POINTS else 0
    if not len(pixels):
        distances = np.linalg.norm(sparse.points - thermal.poses(frame)[:3, 3], axis=1)
        pixels, depths = np.zeros((1, 2)), np.median(distances)[None]
    guessed, cloud = _interpolate(pixels, 1 / depths, grid), surfaces.around(thermal.stream.stamps_ns[frame])
    measured = _foremost(thermal, frame, cloud, grid, max(image.shape) / CELLS, cv2.MORPH_CLOSE, 3)
    depths = 1 / np.where((measured > 0) & (np.abs(measured - guessed) > surfaces.doubt), measured, guessed)
    footprints = depths / thermal.stream.lens.focal
    return Seeds(thermal.lift(frame, grid, depths), values_at(image, grid) - level, footprints, np.ones(len(grid)))


def _foremost(
    thermal: Posed, frame: int, points: np.ndarray, wanted: np.ndarray, cell: float, spread: int, window: int
) -> np.ndarray:
    """`[M]`: the inverse depth of the nearest of the `points` at a frame's pixels `wanted [M, 2]`, or 0.

    They are drawn into cells of that many pixels, and OpenCV's operation `spread` fills the gaps between them.
    """
    if not len(points) or not len(wanted):
        return np.zeros(len(wanted))
    _, pixels, depths = thermal.locate(frame, points)
    cells = np.zeros([int(side / cell) + 1 for side in thermal.stream.frames.size[::-1]], np.float32)
    drawn, read = ((places / cell).astype(int) @ [1, cells.shape[1]] for places in (pixels, wanted))
    np.maximum.at(cells.ravel(), drawn, (1 / depths).astype(np.float32))
    return cv2.morphologyEx(cells, spread, np.ones((window, window))).ravel()[read]


def _interpolate(pixels: np.ndarray, inverse_depths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Linear between the points, which is exact on a plane, and like the nearest ones outside them."""
    around = np.sort(inverse_depths[nearest(pixels, wanted, count := min(len(pixels), 5))])
    low, middle, high = around[:, [count // 4, count // 2, 3 * count // 4]].T
    try:
        linear = LinearNDInterpolator(pixels, inverse_depths)(wanted)
    except QhullError:  # Too few points for a triangle.
        return middle
    return np.where((linear > 0.95 * low) & (linear < 1.05 * high), linear, middle)
