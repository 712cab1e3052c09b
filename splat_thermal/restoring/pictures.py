"""The one place where a restored picture is made."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from splat_thermal.fitting.model import Model
from splat_thermal.geometry.lens import Lens
from splat_thermal.restoring.shots import Shot


@dataclass(frozen=True)
class Restorer:
    model: Model
    lens: Lens
    steady: bool = False  # Whether every picture has the average frame's level and gain, in place of its own frame's.
    movers: bool = True

    def counts(self, shot: Shot) -> np.ndarray:
        """`[H, W]` float32: the sharp, global-shutter view."""
        moment = (shot.frame, shot.since) if self.movers else None
        return self.model.render(shot.pose, self.lens, None if self.steady else shot.frame, moment)

    def depth(self, shot: Shot) -> np.ndarray:
        """`[H, W]` float32: along the camera's axis, in the poses' unit, and NaN where there is nothing."""
        pinhole, where = self._pinhole
        inverse = self.model.field.inverse_depths(shot.pose, pinhole).cpu().numpy()
        inverse = cv2.remap(inverse, *where, cv2.INTER_NEAREST)
        return 1 / np.where(inverse > 0, inverse, np.nan)

    @cached_property
    def _pinhole(self) -> tuple[Lens, tuple[np.ndarray, np.ndarray]]:
        """One that holds all of the lens's rays, and the x and y at which each falls in it."""
        where = self.lens.rays.numpy() * self.lens.intrinsics[:2]
        centre = -where.min((0, 1))
        width, height = (np.ceil(where.max((0, 1)) + centre).astype(int) + 1).tolist()
        x, y = (where + centre).transpose(2, 0, 1).astype(np.float32, order="C")
        return Lens(width, height, (*self.lens.intrinsics[:2], *centre.tolist())), (x, y)
