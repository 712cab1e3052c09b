"""The scene as a standard 3DGS PLY: grey over the display range, with each raw value in the property `counts`."""

from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from splat_thermal.fitting.model import Model
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, VALUE, WXYZ
from splat_thermal.storage import replacing

SH_0 = 0.28209479177387814
ROUNDING = 0.25  # Pixels by which float32 may move a Gaussian. Further from the origin, positions are doubles.


def write_ply(model: Model, path: Path) -> int:
    """Returns how many Gaussians were written. Positions are in the user's world frame."""
    table = model.gaussians.table.detach().cpu().clone()
    sound = table.isfinite().all(0) & (table[WXYZ].norm(dim=0) > 0)
    table[VALUE] = model.sensor.response.at_level(model.gaussians.table.detach()[VALUE], None).cpu()
    table, footprints = table[:, sound].double(), model.gaussians.footprints.cpu()[sound].numpy()
    means = (table[MEAN] + model.sensor.motion.trajectory.origin[:, None]).numpy()
    counts, (black, white) = model.units.to_counts(table[VALUE]).numpy(), model.footage.display
    grey = ((counts - black) / (white - black)).clip(0, 1)
    columns = {
        **dict(zip("xyz", means, strict=True)),
        **dict.fromkeys(("nx", "ny", "nz"), 0),
        **dict.fromkeys(("f_dc_0", "f_dc_1", "f_dc_2"), (grey - 0.5) / SH_0),
        "opacity": table[LOGIT_OPACITY],
        **{f"scale_{axis}": row for axis, row in enumerate(table[LOG_SCALE])},
        **{f"rot_{axis}": row for axis, row in enumerate(table[WXYZ] / table[WXYZ].norm(dim=0))},
        "counts": counts,
    }
    far = (np.abs(means.astype(np.float32) - means) > ROUNDING * footprints).any()
    vertices = np.empty(len(counts), [(name, "<f8" if far and name in "xyz" else "<f4") for name in columns])
    for name, column in columns.items():
        vertices[name] = np.asarray(column)
    comments = [f"black is {black:g} counts and white is {white:g}", *["simulated"] * model.footage.simulated]
    with replacing(path) as partial:
        PlyData([PlyElement.describe(vertices, "vertex")], comments=comments).write(str(partial))
    return len(vertices)
