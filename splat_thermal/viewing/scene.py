"""One checkpoint as the viewer shows it, in upright axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from splat_thermal.capture.frames import Frames
from splat_thermal.exports.framing import world_from_file
from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fitting.model import Model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import transform
from splat_thermal.sfm.world import Similarity


@dataclass(frozen=True, eq=False)
class Scene:
    """Poses are the viewer's from the camera, `[4, 4]`."""

    model: Model
    framing: Similarity  # From the user's world frame to the viewer's.
    progress: float
    raw: Frames | str  # Or why there are none.

    @cached_property
    def cameras(self) -> np.ndarray:
        return self.framing.poses(self.model.poses()).world_from_camera

    @cached_property
    def seconds(self) -> np.ndarray:
        stamps_ns = np.array(self.model.footage.stamps_ns)
        return (stamps_ns - stamps_ns[0]) * 1e-9

    @property
    def has_gaussians(self) -> bool:
        return isinstance(self.model.field, Gaussians)

    @property
    def depth(self) -> float:
        """A typical one."""
        return self.model.sensor.motion.depth * self.framing.scale

    def in_world(self, point: np.ndarray) -> np.ndarray:
        return transform(world_from_file(self.framing), point)

    def render(self, pose: np.ndarray, lens: Lens) -> np.ndarray:
        return self.model.render(self._own(pose), lens)

    def point(self, pose: np.ndarray, lens: Lens, x: int, y: int) -> np.ndarray | None:
        """What a pinhole's pixel looks at, if anything is there."""
        fx, fy, cx, cy = lens.intrinsics
        inverse = float(
            self.model.field.inverse_depths(self._own(pose), Lens(3, 3, (fx, fy, cx - x + 1, cy - y + 1)))[1, 1]
        )
        ray = np.array([(x - cx) / fx, (y - cy) / fy, 1])
        return transform(pose, ray * self.framing.scale / inverse) if inverse > 0 else None

    def _own(self, pose: np.ndarray) -> torch.Tensor:
        """As the model takes it."""
        position = self.in_world(pose[:3, 3]) - self.model.sensor.motion.trajectory.origin.numpy()
        return torch.from_numpy(np.c_[self.framing.move[:3, :3].T @ pose[:3, :3], position])
