"""Where the camera was looking when it saw a blob, and so whether the blob could be something that stands still."""

from collections.abc import Sequence

import numpy as np
import torch

from splat_thermal.geometry.trajectory import STILLS_APART
from splat_thermal.movers.blobs import Blob
from splat_thermal.sensor.model import Sensor

INSTANT = 0.002  # Seconds.
AGE = 0.7  # Time constants: about the mean age of what a reading adds to the one before.
NEAREST = 0.1  # Of the scene's typical depth.
BEHIND = 0.7  # Nothing shows from beyond the surface, whose inverse depth is surely more than this share of the fitted.
# A still thing's centre may stray by a share of its size, up to a share of the frame's width, and by some pixels more.
WANDER, FURTHEST, SLACK = 0.25, 0.015, 1.5
STRAYS = 0.2  # The share of its frames in which it may stray further.


class Gaze:
    def __init__(self, sensor: Sensor) -> None:
        self.sensor, self.times = sensor, sensor.motion.times.numpy()
        self.size = np.array([sensor.lens.width, sensor.lens.height])

    def joined(self, one: int, other: int) -> bool:
        """Whether both are frames of one stretch of video."""
        first, last = sorted((one, other))
        return first >= 0 and last < len(self.times) and np.diff(self.times[first : last + 1]).max() < STILLS_APART

    @torch.no_grad()
    def _sightlines(self, blobs: Sequence[Blob], later: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The rays `[N, 3]` of their centres, and the poses `[N, 3, 4]` of the moments that those rows show."""
        centres, (tau, readout, _) = np.array([blob.centre for blob in blobs]), self.sensor.timing.tolist()
        since = self.sensor.delay + readout * centres[:, 1] / self.size[1] - AGE * tau + later
        poses = self.sensor.pose(torch.tensor([blob.frame for blob in blobs]), torch.from_numpy(since)).numpy()
        return np.c_[self.sensor.lens.unproject(centres), np.ones(len(blobs))], poses

    def drifts(self, blobs: Sequence[Blob]) -> np.ndarray:
        """`[N, 2]`: the pixels a second at which the scene behind each moves."""
        (rays, now), later = self._sightlines(blobs), self._sightlines(blobs, INSTANT)[1]
        depths = np.array([[blob.inverse_depth] for blob in blobs])
        ends = np.einsum("nij,nj->ni", now[..., :3], rays) + depths * (now - later)[..., 3]
        ends = np.einsum("nji,nj->ni", later[..., :3], ends)
        before, after = (self.sensor.lens.project(torch.from_numpy(x[:, :2] / x[:, 2:])).numpy() for x in (rays, ends))
        return (after - before) / INSTANT

    def could_stand(self, blobs: Sequence[Blob]) -> bool:
        """Whether one fixed point that the scene does not hide stays amid all the blobs."""
        rays, poses = self._sightlines(blobs)
        own = poses[len(poses) // 2]
        # The point is (x, y, 1, inverse depth) in the middle camera, and its place in every other is linear in that.
        seen = poses[..., :3].swapaxes(1, 2) @ (own - poses * [0, 0, 0, 1])
        sizes, cut = np.array([(np.ptp(blob.box, axis=0), blob.cut(self.size)) for blob in blobs]).swapaxes(0, 1)
        room = np.where(cut, sizes / 2, np.minimum(WANDER * sizes, FURTHEST * self.size[0])) + SLACK
        room /= self.sensor.lens.focal
        rows = (seen[:, :2] - rays[:, :2, None] * seen[:, 2:]) / room[..., None]
        flat, nearest = rows.reshape(-1, 4), 1 / (NEAREST * self.sensor.motion.depth)
        furthest = BEHIND * np.quantile([blob.inverse_depth for blob in blobs], 0.25)
        inverse_depth = np.clip(np.linalg.lstsq(flat[:, [0, 1, 3]], -flat[:, 2], rcond=None)[0][2], furthest, nearest)
        across = np.linalg.lstsq(flat[:, :2], -flat[:, 2:] @ [1, inverse_depth], rcond=None)[0]
        point = np.r_[across, 1, inverse_depth]
        return bool((np.abs(rows @ point).max(1) > seen[:, 2] @ point).mean() <= STRAYS)
