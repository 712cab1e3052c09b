"""Dense depth from the monochrome pair, by semi-global matching. It finds the thin, near things that features miss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse, rigid
from splat_thermal.sfm.features import evened, values_at
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeds import FEWEST_POINTS
from splat_thermal.sfm.triangulation import partners
from splat_thermal.threads import threaded

LONGEST_SIDE = 400  # Of the rectified images.
WIDEST = 1.0  # The tangent of half their field of view.
NEAREST = 0.25  # Of the scene's typical depth.
MOST_DISPARITIES = 128
BLOCK = 5  # Pixels.
LEAST_TEXTURE = 2.0  # Grey levels a pixel, along the baseline.
DOUBT = 0.75  # Pixels of disparity.
AGREEMENT = 0.5  # The share of the triangulated points in view that a pair's depths must explain.
EVERY = 2  # Pixels between the points that are kept.


@dataclass(frozen=True)
class Surfaces:
    """What the pair saw at some of its triggers."""

    stamps_ns: np.ndarray  # [S], rising
    clouds: list[np.ndarray]  # Each [N, 3], about the trajectory's origin
    doubt: float  # Of their inverse depths.

    def around(self, stamp_ns: int) -> np.ndarray:
        """The points `[N, 3]` from just before and just after."""
        after = int(np.searchsorted(self.stamps_ns, stamp_ns))
        return np.vstack([np.empty((0, 3)), *self.clouds[max(after - 1, 0) : after + 1]])


NO_SURFACES = Surfaces(np.empty(0, int), [], np.inf)


def surfaces(cameras: Sequence[Posed], shifts: Sequence[float], thermal: Posed, points: np.ndarray) -> Surfaces:
    """At the triggers nearest to the thermal keyframes, but for those that contradict the triangulated `points`."""
    if len(cameras) != 2:
        return NO_SURFACES
    left, right = (camera.stream for camera in cameras)
    partner = partners(left.stamps_ns, right.stamps_ns)
    paired, (*across, along) = np.flatnonzero(partner >= 0), _lever(cameras)
    if not len(paired) or abs(along) >= np.hypot(*across):
        return NO_SURFACES
    wanted = thermal.stream.stamps_ns[thermal.keyframes()]
    frames = paired[np.unique(np.interp(wanted, left.stamps_ns[paired], np.arange(len(paired))).round().astype(int))]
    pair = _Rectified.of(cameras)

    def cloud(shot: tuple[int, np.ndarray, np.ndarray]) -> np.ndarray:
        frame, *images = shot
        disparities = pair.disparities(images, NEAREST * thermal.depth)
        poses = [
            replace(cameras[0], shift=cameras[0].shift + by).poses(frame) @ pair.left_from_rectified for by in shifts
        ]
        shares = [pair.agreement(disparities, pose, points) for pose in poses]
        return pair.points(disparities * (max(shares) > AGREEMENT), poses[np.argmax(shares)])

    clouds = threaded(cloud, ((frame, left.frames[frame], right.frames[partner[frame]]) for frame in frames))
    return Surfaces(left.stamps_ns[frames], list(clouds), DOUBT / pair.strength)


def _lever(cameras: Sequence[Posed]) -> np.ndarray:
    """Where the second camera is, as the first sees it."""
    return (inverse(cameras[0].stream.thermal_from_camera) @ cameras[1].stream.thermal_from_camera)[:3, 3]


@dataclass(frozen=True)
class _Rectified:
    """Both cameras as one pinhole, whose x axis leads from the first to the second."""

    lens: Lens
    left_from_rectified: np.ndarray
    strength: float  # A point's disparity times its depth.
    maps: list[tuple[tuple[int, int], np.ndarray]]  # For each camera: a size to reduce to, and pixels [H, W, 2] in that

    @staticmethod
    def of(cameras: Sequence[Posed]) -> _Rectified:
        lever, left = _lever(cameras), cameras[0].stream
        x, y = (axis / np.linalg.norm(axis) for axis in (lever, np.cross([0, 0, 1], lever)))
        turn = np.stack([x, y, np.cross(x, y)], 1)
        edges = left.lens.unproject(np.multiply([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]], left.frames.size))
        edges = np.hstack([edges, np.ones((4, 1))]) @ turn
        edges = (edges[:, :2] / edges[:, 2:].clip(min=1e-3)).clip(-WIDEST, WIDEST)
        focal = min(left.lens.focal, LONGEST_SIDE / np.ptp(edges, axis=0).max())
        width, height = (np.ptp(edges, axis=0) * focal).round().astype(int).tolist()
        lens = Lens(width, height, (focal, focal, *(-focal * edges.min(0))))
        pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height), [1.0], copy=False), -1)[:, :, 0]
        rays, maps = pixels @ np.linalg.inv(lens.matrix).T, []
        for stream in (camera.stream for camera in cameras):
            local = rays @ ((inverse(stream.thermal_from_camera) @ left.thermal_from_camera)[:3, :3] @ turn).T
            small = stream.lens.scaled(min(1.5 * focal / stream.lens.focal, 1))
            where = small.project(torch.from_numpy(local[..., :2] / local[..., 2:].clip(min=1e-3)).float()).numpy()
            maps.append(((small.width, small.height), where))
        return _Rectified(lens, rigid(turn, np.zeros(3)), focal * float(np.linalg.norm(lever)), maps)

    def disparities(self, images: Sequence[np.ndarray], nearest: float) -> np.ndarray:
        """`[H, W]` pixels, and 0 where they cannot be told."""
        count, views = int(np.clip(16 * np.ceil(self.strength / nearest / 16), 16, MOST_DISPARITIES)), []
        for image, (size, where) in zip(images, self.maps, strict=True):
            image = evened(cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32))
            view = cv2.remap(image, where[..., 0], where[..., 1], cv2.INTER_LINEAR, borderValue=[128])
            views.append(np.pad(view, ((0, 0), (count, 0)), constant_values=128))  # The matcher skips so many columns.
        smoothness = 8 * BLOCK**2, 32 * BLOCK**2
        matcher = cv2.StereoSGBM.create(0, count, BLOCK, *smoothness, 1, 31, 10, 60, 1, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
        found = matcher.compute(*views)[:, count:].astype(np.float32) / 16
        texture = cv2.blur(np.abs(cv2.Sobel(views[0][:, count:], cv2.CV_32F, 1, 0)) / 8, (2 * BLOCK + 1,) * 2)
        return found * ((found > DOUBT) & (found < count - 2) & (texture > LEAST_TEXTURE))

    def agreement(self, disparities: np.ndarray, world_from_rectified: np.ndarray, points: np.ndarray) -> float:
        """The share of the `points [N, 3]` in view that lie at those disparities."""
        local = (points - world_from_rectified[:3, 3]) @ world_from_rectified[:3, :3] @ self.lens.matrix.T
        local = local[((local[:, :2] > 0) & (local[:, :2] < local[:, 2:] * disparities.shape[::-1])).all(1)]
        found, theirs = values_at(disparities, local[:, :2] / local[:, 2:]), self.strength / local[:, 2]
        misses = (found - theirs)[found > 0]
        return float(np.mean(np.abs(misses) < 2 * DOUBT)) if len(misses) >= FEWEST_POINTS else 0.0

    def points(self, disparities: np.ndarray, world_from_rectified: np.ndarray) -> np.ndarray:
        rows, columns = EVERY * np.array(np.nonzero(disparities[::EVERY, ::EVERY]))
        rays = np.stack([columns, rows, np.ones(len(rows))], 1) @ np.linalg.inv(self.lens.matrix).T
        local = rays * (self.strength / disparities[rows, columns])[:, None]
        return (local @ world_from_rectified[:3, :3].T + world_from_rectified[:3, 3]).astype(np.float32)
