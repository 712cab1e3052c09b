"""Recognises frames whose levels have been bent for display."""

import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.errors import InputError

SAMPLED = 12
FLATTEST = 0.02  # No scene's own histogram stays this near to flat, view after view.


def unevenness(pixels: np.ndarray) -> float:
    """How far a pixel's level lies from its rank, on average, with both from 0 to 1. Equalising makes them the same."""
    levels, counts = np.unique(pixels, return_counts=True)
    shares, ranks = counts / pixels.size, np.cumsum(counts) / pixels.size
    levels = (levels - float(levels[0])) / max(float(levels[-1]) - float(levels[0]), 1e-30)
    return float(shares @ np.maximum(ranks - shares - levels, levels - ranks).clip(min=0))


def refuse_equalised(stream: Stream, where: object) -> None:
    frames = stream.frames.sample(SAMPLED)
    views = [frame if stream.mask is None else frame[stream.mask] for frame in frames]
    if frames.dtype.kind == "f" or np.median([np.ptp(view) for view in views]) < 0.75 * np.iinfo(frames.dtype).max:
        return
    if np.quantile([unevenness(view) for view in views], 0.75) < FLATTEST:
        raise InputError(
            f"The frames of {where} are histogram-equalised, so their levels are not linear in the camera's counts. "
            "Record raw counts, or set the camera's gain control to linear. If they are linear, add data.unit=counts."
        )
