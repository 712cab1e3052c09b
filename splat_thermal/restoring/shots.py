"""The moments that are restored, and where the camera is at each."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.interpolate import BSpline, make_smoothing_spline
from scipy.spatial.transform import Rotation
from torch import Tensor

from splat_thermal.errors import InputError
from splat_thermal.fitting.model import Model
from splat_thermal.geometry.poses import rigid
from splat_thermal.geometry.trajectory import STILLS_APART

MOST_SHOTS = 1_000_000
FEWEST_SMOOTHED = 5  # Frames in a row.


@dataclass(frozen=True)
class Shot:
    stamp_ns: int
    frame: int  # The nearest one,
    since: float  # and the seconds from its timestamp.
    pose: Tensor  # [3, 4]: world from camera, about the trajectory's origin


class CameraPath:
    """The fitted camera at any time on the frames' clock. Shake with a period under `stabilise` seconds is removed."""

    def __init__(self, model: Model, stabilise: float = 0.0) -> None:
        self.model, self.stabilise, self.trajectory = model, stabilise, model.sensor.motion.trajectory
        self.stamps_ns = np.array(model.footage.stamps_ns)
        self.period = float(np.median(np.diff(self.stamps_ns))) * 1e-9
        self.stills = self.period > STILLS_APART
        # Each frame's unbroken run of poses. No motion is invented from one run to the next.
        runs = self.trajectory.runs.numpy()
        times = self.trajectory.seconds(self.stamps_ns) + model.sensor.timing[2].item()
        self.runs = np.searchsorted((runs[1:, 0] + runs[:-1, 1]) / 2, times)

    def covers(self, stamps_ns: np.ndarray) -> np.ndarray:
        """Whether each is a frame's own time, or lies between two frames of one run."""
        before, after = self.stamps_ns.searchsorted(stamps_ns, "right") - 1, self.stamps_ns.searchsorted(stamps_ns)
        inside = (before >= 0) & (after < len(self.runs))
        return inside & (self.runs[before] == self.runs[after * inside]) & ((before == after) | (not self.stills))

    def stamps(self, rate: float | None = None, start: float | None = None, end: float | None = None) -> np.ndarray:
        """The frames' own times from `start` to `end` seconds, or `rate` times a second over those frames."""
        seconds = self.stamps_ns / 1e9
        own = self.stamps_ns[
            (seconds >= (-math.inf if start is None else start)) & (seconds <= (math.inf if end is None else end))
        ]
        if not len(own):
            raise InputError(f"No frame lies between start and end. They run from {self.span}.")
        if rate is None:
            return own
        count = math.floor((own[-1] - own[0] + 1) * 1e-9 * rate) + 1
        if count > MOST_SHOTS:
            raise InputError(f"That makes {count:,} frames, and the limit is {MOST_SHOTS:,}. Give start and end.")
        stamps_ns = np.minimum(own[0] + np.round(np.arange(count) * 1e9 / rate).astype(np.int64), own[-1])
        return stamps_ns[self.covers(stamps_ns)]

    @property
    def span(self) -> str:
        return f"{self.stamps_ns[0] / 1e9:.3f} to {self.stamps_ns[-1] / 1e9:.3f} s"

    def at(self, stamp_ns: int) -> Shot:
        """At a time that the path `covers`."""
        after = int(self.stamps_ns.searchsorted(stamp_ns))
        early = (stamp_ns - int(self.stamps_ns[after])) * 1e-9
        frame, since, pose = after, early, self.model.pose(after, early)
        if early:
            # Each frame has a correction of its own. The two beside a moment are blended, so that the path has no jump.
            late = (stamp_ns - int(self.stamps_ns[after - 1])) * 1e-9
            pose = pose.lerp(self.model.pose(after - 1, late), early / (early - late))
            pose[:, :3] = torch.from_numpy(Rotation.from_matrix(pose[:, :3].numpy()).as_matrix())
            frame, since = (after - 1, late) if late < -early else (after, early)
        if self.stabilise and (splines := self._splines.get(self.runs[frame])):
            steady = np.array([spline((stamp_ns - self.stamps_ns[0]) * 1e-9) for spline in splines])
            pose = torch.from_numpy(rigid(Rotation.from_quat(steady[3:]).as_matrix(), steady[:3])[:3])
        return Shot(stamp_ns, frame, since, pose)

    def world_from_camera(self, shot: Shot) -> np.ndarray:
        """`[4, 4]`, in the user's world frame."""
        return rigid(shot.pose[:, :3].numpy(), (shot.pose[:, 3] + self.trajectory.origin).numpy())

    @cached_property
    def _splines(self) -> dict[int, list[BSpline]]:
        """For each run, its smoothed position and quaternion. A steady pan or walk passes all but unchanged."""
        poses = self.model.pose(torch.arange(len(self.runs))).numpy()
        values = np.hstack([poses[..., 3], unbroken(Rotation.from_matrix(poses[..., :3]).as_quat())])
        seconds = (self.stamps_ns - self.stamps_ns[0]) * 1e-9
        stiffness = (self.stabilise / (2 * math.pi)) ** 4 / self.period  # It halves shake of just that period.
        return {
            run: [make_smoothing_spline(seconds[own], column, lam=stiffness) for column in values[own].T]
            for run in np.unique(self.runs)
            if (own := self.runs == run).sum() >= FEWEST_SMOOTHED
        }


def unbroken(quaternions: np.ndarray) -> np.ndarray:
    """`[N, 4]`, each with the sign that is near the one before."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    return quaternions * np.cumprod([1, *flips])[:, None]
