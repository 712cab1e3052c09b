"""Where the camera was at any time about a frame: the given trajectory, and what the fit has corrected in it."""

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.geometry.rotations import matrix_from_turn
from splat_thermal.geometry.trajectory import Trajectory


class Motion(nn.Module):
    """Corrections are twists in the camera's own frame: a turn in radians, then a shift in units of `depth`."""

    def __init__(self, trajectory: Trajectory, stamps_ns: np.ndarray, depth: float) -> None:
        super().__init__()
        self.trajectory, self.depth = trajectory, depth
        self.times = torch.from_numpy(trajectory.seconds(stamps_ns))
        self.velocities = nn.Parameter(torch.zeros(6, len(stamps_ns)), requires_grad=False)

    def forward(self, frame: int, since: Tensor, time_offset: Tensor) -> Tensor:
        """World from camera `[..., 3, 4]`, at the times `since [...]` the frame's timestamp."""
        poses = self.trajectory.at(since + (self.times[frame] + time_offset))
        if not (self.velocities.requires_grad or self.velocities.any()):
            return poses
        turn, shift = (since[..., None] * self.velocities[:, frame]).split(3, -1)
        rotation, position = poses.split(3, -1)
        return torch.cat([rotation @ matrix_from_turn(turn), position + rotation @ (shift * self.depth)[..., None]], -1)
