"""What every rasteriser takes, and the rules that they share.

A scene is a *table* `[12, N]` with a column for each Gaussian. Cameras look along +z with y down, and the centre of
the first pixel is (0, 0). A rasteriser returns `[V, 3, H, W]`: value and inverse depth, both weighted by alpha, and
alpha. Only the table has a gradient, and none comes from the inverse depth.
The tuned rasterisers leave out a Gaussian that holds a NaN.
"""

from dataclasses import dataclass

from torch import Tensor

MEAN = slice(0, 3)
WXYZ = slice(3, 7)  # Of any length: rasterisers normalise it.
LOG_SCALE = slice(7, 10)
LOGIT_OPACITY = 10
VALUE = 11
ROWS = 12

# These follow gsplat, whose kernels fix all but the first.
DILATION = 0.1  # px^2 added to each splat's variance: about that of a square pixel.
MIN_ALPHA = 1 / 255
MAX_ALPHA = 0.999
# gsplat ends a pixel *before* the splat that would take it below this, so up to MIN_TRANSMITTANCE / (1 - that splat's
# alpha) of the background shows through there. The CPU's kernels draw that splat.
MIN_TRANSMITTANCE = 1e-4
FRUSTUM_MARGIN = 0.15  # Beyond this share of the image's size outside it, the projection's slope stops growing.


@dataclass(frozen=True)
class Views:
    """Pinhole cameras of one size. Their tensors stay on the CPU."""

    camera_from_world: Tensor  # [V, 3, 4]
    intrinsics: Tensor  # [V, 4]: fx, fy, cx, cy
    width: int
    height: int
    near: float
