"""A camera's pose as a smooth function of time, about a local origin and epoch."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation
from torch import Tensor

from splat_thermal.geometry.poses import Poses
from splat_thermal.geometry.rotations import matrix_from_wxyz
from splat_thermal.geometry.smoothing import smooth

EXTRAPOLATION = 0.05  # Seconds beyond the poses that still count as covered.
STILLS_APART = 0.9  # Seconds. No motion is invented across a longer gap,
DROPOUT = 0.3  # nor across one this long if the poses otherwise come five times as often.


@dataclass(frozen=True)
class Trajectory:
    """Piecewise cubics in position and quaternion. Past the end of a run of poses it goes on at constant velocity."""

    epoch_ns: int
    origin: Tensor  # [3], in the user's world frame
    starts: Tensor  # [P]: when each piece takes over
    anchors: Tensor  # [P]: the time at which its polynomial's argument is zero
    coefficients: Tensor  # [P, 4, 7]: rising powers of x, y, z and w, x, y, z
    runs: Tensor  # [S, 2]: the first and last time of each unbroken run of poses

    @staticmethod
    def through(poses: Poses, origin: np.ndarray | None = None) -> Trajectory:
        epoch_ns = int(poses.stamps_ns[0])
        times = (poses.stamps_ns - epoch_ns) * 1e-9
        positions = poses.world_from_camera[:, :3, 3]
        origin = positions.mean(0) if origin is None else origin
        wxyz = Rotation.from_matrix(poses.world_from_camera[:, :3, :3]).as_quat(scalar_first=True)
        # q and -q are one rotation: keep to the sign that is near its neighbour.
        wxyz[1:] *= np.cumprod(np.where((wxyz[1:] * wxyz[:-1]).sum(1) < 0, -1, 1))[:, None]

        gaps = np.diff(times)
        longest = np.clip(5 * np.median(gaps), DROPOUT, STILLS_APART) if len(gaps) else 0
        runs = np.split(np.arange(len(times)), np.flatnonzero(gaps > longest) + 1)
        starts, anchors, coefficients = [], [], []
        for run in runs:
            t = times[run]
            values = np.hstack([smooth(t, positions[run] - origin), smooth(t, wxyz[run])])
            starts += [(t[0] + times[run[0] - 1]) / 2 if run[0] else -np.inf, *t]
            anchors += [t[0], *t]
            coefficients.append(_pieces(t, values))
        arrays = origin, starts, anchors, np.concatenate(coefficients), [times[run[[0, -1]]] for run in runs]
        return Trajectory(epoch_ns, *(torch.from_numpy(np.array(array, dtype=np.float64)) for array in arrays))

    def seconds(self, stamps_ns: np.ndarray) -> np.ndarray:
        return (stamps_ns - self.epoch_ns) * 1e-9

    def at(self, times: Tensor) -> Tensor:
        """World from camera `[..., 3, 4]` at float64 `times [...]`, differentiable in time."""
        piece = torch.searchsorted(self.starts, times.detach().contiguous(), right=True) - 1
        t = (times - self.anchors[piece])[..., None]
        constant, linear, square, cube = self.coefficients[piece].unbind(-2)
        position, wxyz = constant.addcmul(t, linear.addcmul(t, square.addcmul(t, cube))).split([3, 4], -1)
        return torch.cat([matrix_from_wxyz(wxyz), position[..., None]], -1)

    def covers(self, times: np.ndarray) -> np.ndarray:
        first, last = self.runs.numpy().T
        run = np.searchsorted(first - EXTRAPOLATION, times, side="right") - 1
        return (run >= 0) & (times <= last[run] + EXTRAPOLATION)


def _pieces(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`[N + 1, 4, 7]`: a straight lead-in, a cubic between each two poses, and a straight lead-out."""
    pieces = np.zeros((len(times) + 1, 4, 7))
    pieces[[0, -1], 0] = values[[0, -1]]
    if len(times) > 1:
        spline = CubicSpline(times, values)
        pieces[1:-1] = spline.c[::-1].transpose(1, 0, 2)
        pieces[[0, -1], 1] = spline(times[[0, -1]], 1)
    return pieces
