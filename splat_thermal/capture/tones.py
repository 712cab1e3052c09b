"""Recognises frames whose levels have been bent for display."""

import numpy as np

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError

SAMPLED = 12
EQUALISED = 0.025  # No scene's own histogram stays this near to flat, view after view.
DOUBTFUL = 0.06  # Few do. Equalising that is local, or blended with a linear gain, mostly does.


def unevenness(pixels: np.ndarray) -> float:
    """How far a pixel's level lies from its rank, on average, with both from 0 to 1. Equalising makes them the same."""
    levels, counts = np.unique(pixels, return_counts=True)
    shares, ranks = counts / pixels.size, np.cumsum(counts) / pixels.size
    levels = (levels - float(levels[0])) / max(float(levels[-1]) - float(levels[0]), 1e-30)
    return float(shares @ np.maximum(ranks - shares - levels, levels - ranks).clip(min=0))


def check_tones(capture: Capture) -> Capture:
    mask, frames = capture.thermal.mask, capture.thermal.frames.sample(SAMPLED)
    views = [frame if mask is None else frame[mask] for frame in frames]
    if frames.dtype.kind != "u" or np.median([np.ptp(view) for view in views]) < 0.75 * np.iinfo(frames.dtype).max:
        return capture
    uneven = np.quantile([unevenness(view) for view in views], 0.75)
    advice = "Record raw counts, or set the camera's gain control to linear. If they are linear, add data.unit=counts."
    if uneven < EQUALISED:
        raise InputError(
            f"The frames of {capture.name} are histogram-equalised: their levels are not linear in radiance. {advice}"
        )
    if uneven < DOUBTFUL:
        return capture.noting(f"The frames seem partly histogram-equalised, which would bend the values. {advice}")
    return capture
