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
# A still thing's centre may stray by a share of its size, at most a share of the frame across it, and some pixels more.
WANDER, FURTHEST, SLACK = 0.25, 0.015, 1.5
EXACT = 0.005  # In place of the second, for a fitted centre.
ROUNDS = 4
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

    def could_stand(self, blobs: Sequence[Blob], exact: bool = False) -> bool:
        """Whether one fixed point that the scene does not hide stays amid all the blobs.

        `exact` centres are fitted ones, which neither a smear nor the rim has shifted.
        """
        rays, poses = self._sightlines(blobs)
        own = poses[len(poses) // 2]
        # The point is (x, y, 1, inverse depth) in the middle camera, and its place in every other is linear in that.
        seen = poses[..., :3].swapaxes(1, 2) @ (own - poses * [0, 0, 0, 1])
        sizes, cut = np.array([(np.ptp(blob.box, axis=0), blob.cut(self.size)) for blob in blobs]).swapaxes(0, 1)
        wander = np.minimum(WANDER, FURTHEST * self.size[0] / sizes.min(1, keepdims=True))
        room = sizes * np.where(cut, 0.5, wander)
        room = (SLACK + (np.minimum(room, EXACT * self.size[0]) if exact else room)) / self.sensor.lens.focal
        rows = (seen[:, :2] - rays[:, :2, None] * seen[:, 2:]) / room[..., None]
        strong = np.mean([blob.strong for blob in blobs]) > 0.5  # A faint mark may be on a surface of unknown depth.
        furthest = strong * BEHIND * np.quantile([blob.inverse_depth for blob in blobs], 0.25)
        nearest, misses = 1 / (NEAREST * self.sensor.motion.depth), np.zeros(len(blobs))
        for _ in range(ROUNDS):  # Strays count less each time.
            flat = (rows / np.hypot(1, misses)[:, None, None]).reshape(-1, 4)
            inverse_depth = np.linalg.lstsq(flat[:, [0, 1, 3]], -flat[:, 2], rcond=None)[0][2].clip(furthest, nearest)
            point = np.r_[
                np.linalg.lstsq(flat[:, :2], -flat[:, 2:] @ [1, inverse_depth], rcond=None)[0], 1, inverse_depth
            ]
            misses = np.abs(rows @ point).max(1) / np.maximum(seen[:, 2] @ point, 1e-3)
        return bool((misses > 1).mean() <= STRAYS)
