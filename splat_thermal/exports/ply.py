"""PLY files: standard 3DGS, and a plain point cloud."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from splat_thermal.exports.framing import needs_doubles, world_from_file
from splat_thermal.exports.splats import Splats
from splat_thermal.fitting.model import Model
from splat_thermal.quality.colours import Palette
from splat_thermal.sfm.world import Similarity
from splat_thermal.storage import replacing

SH_0 = 0.28209479177387814
UNITS = {"counts": "counts", "°C": "celsius"}  # A header is ASCII.


def write_ply(model: Model, path: Path) -> int:
    """The whole scene as it was fitted, grey and in the user's world frame. Returns how many Gaussians were written."""
    splats, palette = Splats.of(model, Similarity()), Palette.of(model.footage)
    write_splats(splats, palette, remarks(model, palette, Similarity()), path)
    return len(splats)


def remarks(model: Model, palette: Palette, framing: Similarity) -> list[str]:
    """What a file says of itself."""
    return [
        f"colours {palette.name} from {palette.low:.7g} to {palette.high:.7g} {UNITS[palette.values.unit]}",
        f"world_from_file {' '.join(map(repr, (world_from_file(framing).ravel() + 0).tolist()))}",
        *["simulated"] * model.footage.simulated,
    ]


def write_splats(splats: Splats, palette: Palette, comments: list[str], path: Path) -> None:
    means = splats.means.astype(np.float64 if needs_doubles(splats.means, splats.footprints) else np.float32)
    columns = {
        **dict.fromkeys(("nx", "ny", "nz"), np.zeros(len(splats))),
        **{f"f_dc_{axis}": row for axis, row in enumerate((palette(splats.counts).T / 255 - 0.5) / SH_0)},
        "opacity": splats.logits,
        **{f"scale_{axis}": row for axis, row in enumerate(splats.log_scales.T)},
        **{f"rot_{axis}": row for axis, row in enumerate(splats.wxyz.T)},
        "counts": splats.counts,
        UNITS[palette.values.unit]: palette.values.shown(splats.counts),
    }
    singles = {name: column.astype(np.float32) for name, column in columns.items()}
    write_elements({"vertex": dict(zip("xyz", means.T, strict=True)) | singles}, comments, path)


def write_points(points: np.ndarray, counts: np.ndarray, palette: Palette, comments: list[str], path: Path) -> None:
    """CloudCompare makes a scalar field of a property whose name begins with `scalar_`."""
    columns = {
        **dict(zip("xyz", points.T, strict=True)),
        **dict(zip(("red", "green", "blue"), palette(counts).T, strict=True)),
        f"scalar_{UNITS[palette.values.unit]}": palette.values.shown(counts).astype(np.float32),
    }
    write_elements({"vertex": columns}, comments, path)


def write_elements(elements: Mapping[str, Mapping[str, np.ndarray]], comments: list[str], path: Path) -> None:
    """Each element is its properties' columns, by name."""
    tables = [
        PlyElement.describe(
            np.rec.fromarrays(list(columns.values()), [(key, row.dtype) for key, row in columns.items()]), name
        )
        for name, columns in elements.items()
    ]
    with replacing(path) as partial:
        PlyData(tables, byte_order="<", comments=comments).write(str(partial))
