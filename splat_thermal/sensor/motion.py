"""Where the camera was at any time about a frame: the given trajectory, and what the fit has corrected in it."""

import numpy as np
import torch
from torch import Tensor, nn

from splat_thermal.geometry.rotations import matrix_from_turn
from splat_thermal.geometry.trajectory import Trajectory


class Motion(nn.Module):
    """Corrections are twists in the camera's own frame: a turn in radians, then a shift in units of `depth`.

    Each frame has the correction at its timestamp in `twists`, and that correction's rate of change in `velocities`.
    """

    def __init__(self, trajectory: Trajectory, stamps_ns: np.ndarray, depth: float) -> None:
        super().__init__()
        self.trajectory, self.depth = trajectory, depth
        self.times = torch.from_numpy(trajectory.seconds(stamps_ns))
        self.twists = nn.Parameter(torch.zeros(6, len(stamps_ns)), requires_grad=False)
        self.velocities = nn.Parameter(torch.zeros(6, len(stamps_ns)), requires_grad=False)
        self._speeds: dict[float, Tensor] = {}

    def forward(self, frame: int | Tensor, since: Tensor, time_offset: Tensor) -> Tensor:
        """World from camera `[..., 3, 4]`, at the times `since [...]` a frame's timestamp."""
        rotation, position = self.trajectory.at(since + (self.times[frame] + time_offset)).split(3, -1)
        turn, shift = (since[..., None] * self.velocities.T[frame] + self.twists.T[frame]).split(3, -1)
        return torch.cat([rotation @ matrix_from_turn(turn), position + rotation @ (shift * self.depth)[..., None]], -1)

    def speeds(self, time_offset: float) -> Tensor:
        """`[F]`: about how fast the view moves at each frame, in radians a second."""
        if time_offset not in self._speeds:
            self._speeds = {time_offset: torch.from_numpy(self.given(time_offset)[1]).norm(dim=1)}
        return self._speeds[time_offset]

    def given(self, time_offset: float) -> tuple[np.ndarray, np.ndarray]:
        """The uncorrected pose at each frame `[F, 3, 4]`, and its velocity as a twist a second `[F, 6]`."""
        instants = self.times + time_offset + self.times.new_tensor([[-0.002], [0], [0.002]])
        before, poses, after = self.trajectory.at(instants).numpy()
        change = poses[..., :3].swapaxes(1, 2) @ (after - before) / 0.004
        return poses, np.hstack([change[:, [2, 0, 1], [1, 2, 0]], change[..., 3] / self.depth])
