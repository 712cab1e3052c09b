"""How close a fit is to frames that it has not seen."""

import numpy as np
import torch

from splat_thermal.capture.frames import Frames
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.model import Model

TRUTH_PEAK = 600.0  # Counts: 10 K in the simulated scenes.
MOST_SCORED = 200


def psnr(errors: np.ndarray, peak: float) -> float:
    return float(10 * np.log10(peak**2 / max(np.square(errors, dtype=np.float64).mean(), 1e-12)))


def _summary(decibels: list[float], peak: float) -> dict[str, float]:
    return {"psnr": float(np.mean(decibels)), "peak": peak, "frames": len(decibels)} if decibels else {}


def score_truth(model: Model, truths: Frames, stamps_ns: np.ndarray) -> dict[str, float]:
    """Restored frames against a simulation's true views."""
    _, frames, views = np.intersect1d(model.footage.stamps_ns, stamps_ns, return_indices=True)
    lens = model.lens.undistorted()
    errors = (
        model.restore(frame, lens) - truths[view].astype(float) for frame, view in zip(frames, views, strict=True)
    )
    return _summary([psnr(error, TRUTH_PEAK) for error in errors], TRUTH_PEAK)


@torch.no_grad()
def score_held_out(fit: Fit) -> dict[str, float]:
    """Raw frames against their prediction through the sensor, level-matched and with nothing carried.

    The peak is the range of counts that a frame spans.
    """
    model, frames, decibels = fit.model, np.flatnonzero(fit.held_out), []
    for frame in frames[:: len(frames) // MOST_SCORED + 1].tolist():
        error = fit.matched(fit.predict(frame, may_carry=False), fit.target(frame))[0] - fit.target(frame)
        decibels.append(psnr(error.cpu()[model.sensor.lens.usable].numpy(), 1))
    return _summary(decibels, model.units.spread)
