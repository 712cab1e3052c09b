"""PlayCanvas's compressed PLY: 16 bytes a Gaussian, as shares of the ranges of its chunk."""

from pathlib import Path

import numpy as np

from splat_thermal.exports.ply import write_elements
from splat_thermal.exports.splats import Splats
from splat_thermal.quality.colours import Palette

CHUNK = 256
RANGES = ("x", "y", "z"), ("scale_x", "scale_y", "scale_z"), ("r", "g", "b")


def write_compressed(splats: Splats, palette: Palette, comments: list[str], path: Path) -> None:
    order = _chunked(splats.means, np.arange(len(splats)))
    starts, chunk = np.arange(0, len(order), CHUNK), np.arange(len(order)) // CHUNK
    ranges, shares = dict[str, np.ndarray](), []
    for names, part in zip(RANGES, (splats.means, splats.log_scales, palette(splats.counts) / 255), strict=True):
        part = part[order].astype(np.float32)
        low, high = np.minimum.reduceat(part, starts), np.maximum.reduceat(part, starts)
        for end, bounds in (("min", low), ("max", high)):
            ranges |= {f"{end}_{name}": column for name, column in zip(names, bounds.T, strict=True)}
        shares.append((part - low[chunk]) / np.maximum(high - low, 1e-20)[chunk])

    # A rotation is which of its components is largest, and the other three, with the largest made positive.
    wxyz = splats.wxyz[order]
    largest = np.abs(wxyz).argmax(1)[:, None]
    others = (wxyz * np.sign(np.take_along_axis(wxyz, largest, 1)))[np.arange(4) != largest].reshape(-1, 3)
    vertices = {
        "packed_position": _packed(shares[0], 11, 10, 11),
        "packed_rotation": _packed(np.c_[largest / 3, others / 2**0.5 + 0.5], 2, 10, 10, 10),
        "packed_scale": _packed(shares[1], 11, 10, 11),
        "packed_color": _packed(np.c_[shares[2], splats.opacities[order]], 8, 8, 8, 8),
    }
    write_elements({"chunk": ranges, "vertex": vertices}, comments, path)


def _chunked(points: np.ndarray, which: np.ndarray) -> np.ndarray:
    """`which`, in an order that makes each chunk small: the precision of a position follows from that."""
    if len(which) <= CHUNK:
        return which
    which = which[points[which, np.ptp(points[which], axis=0).argmax()].argsort()]
    half = -(-len(which) // (2 * CHUNK)) * CHUNK
    return np.concatenate([_chunked(points, which[:half]), _chunked(points, which[half:])])


def _packed(shares: np.ndarray, *bits: int) -> np.ndarray:
    """`[N, K]` from 0 to 1 as `[N]` uint32, with the first in the highest bits."""
    levels = (shares.clip(0, 1) * (2 ** np.array(bits) - 1)).round().astype(np.int64)
    return (levels << (32 - np.cumsum(bits))).sum(1).astype(np.uint32)
