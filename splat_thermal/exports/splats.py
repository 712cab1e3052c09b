"""A model's Gaussians as plain arrays, in the axes of an export."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from scipy.special import expit

from splat_thermal.fitting.model import Model
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, VALUE, WXYZ
from splat_thermal.sfm.world import Similarity


@dataclass(frozen=True)
class Splats:
    means: np.ndarray  # [N, 3] float64
    wxyz: np.ndarray  # [N, 4], of unit length
    log_scales: np.ndarray  # [N, 3]
    logits: np.ndarray  # [N], of the opacities
    counts: np.ndarray  # [N], at the average frame's level
    footprints: np.ndarray  # [N]: the size of a pixel at each

    @staticmethod
    @torch.no_grad()
    def of(model: Model, framing: Similarity, keep: np.ndarray | bool = True) -> Splats:
        """Without those that hold a NaN."""
        gaussians = model.gaussians
        counts = model.units.to_counts(model.sensor.response.at_level(gaussians.table[VALUE], None)).cpu().numpy()
        table = gaussians.table.detach().cpu().double().numpy()
        keep = keep & np.isfinite(table).all(0) & table[WXYZ].any(0)
        rows = table.T[keep]
        turned = Rotation.from_matrix(framing.move[:3, :3]) * Rotation.from_quat(rows[:, WXYZ], scalar_first=True)
        return Splats(
            framing.points(rows[:, MEAN] + model.sensor.motion.trajectory.origin.numpy()),
            turned.as_quat(scalar_first=True),
            rows[:, LOG_SCALE] + np.log(framing.scale),
            rows[:, LOGIT_OPACITY],
            counts[keep],
            gaussians.footprints.cpu().numpy()[keep] * framing.scale,
        )

    def __len__(self) -> int:
        return len(self.means)

    @property
    def opacities(self) -> np.ndarray:
        return expit(self.logits)

    @property
    def covariances(self) -> np.ndarray:
        axes = Rotation.from_quat(self.wxyz, scalar_first=True).as_matrix() * np.exp(self.log_scales)[:, None]
        return axes @ axes.mT
