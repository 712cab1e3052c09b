"""What `metrics.json` holds."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.capture.frames import open_h5
from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.fit import Fit
from splat_thermal.quality.scores import score_held_out, score_truth
from splat_thermal.settings.data import DataSettings


def gather_metrics(fit: Fit, capture: Capture, data: DataSettings) -> dict[str, Any]:
    model, sensor, start = fit.model, fit.model.sensor, fit.model.start
    given = asdict(sensor.settings)
    found: dict[str, Any] = dict(zip(("tau", "readout", "time_offset"), sensor.timing.tolist(), strict=True))
    found |= {name: None for name in start.untold if given.get(name, 0) is None}
    estimated = start.estimated
    if start.delays and "time_offset" in estimated:
        found |= {"delay": given["delay"] + found["time_offset"], "time_offset": 0.0}
        estimated = ["delay" if name == "time_offset" else name for name in estimated]
    found["mounting_degrees"] = np.degrees(fit.aligner.mounting + start.mounting).tolist()
    found["lens"] = asdict(sensor.refined_lens)
    turned, moved = sensor.motion.twists.detach().square().mean(1).view(2, 3).sum(1).sqrt().tolist()
    corrections = {"turned_degrees": np.degrees(turned), "moved": moved * sensor.motion.depth}
    metrics = {
        "recording": capture.name,
        "simulated": capture.simulated,
        "method": fit.settings.method.name,
        "device": sensor.rays.device.type,
        "frames": len(capture.thermal),
        "gaussians": len(model.gaussians),
        "steps": fit.steps,
        "seconds": round(fit.seconds, 2),
        "values": "relative" if fit.gains else "counts",
        "sensor": given | found,
        "given": given | {"lens": asdict(sensor.lens) if model.footage.calibrated else None},
        "estimated": estimated,
        "untold": start.untold,
        "poses": asdict(capture.placement) | corrections | {"gyroscope": start.gyroscope},
        "notes": [*capture.notes, *start.notes],
    }
    if fit.held_out.any():
        metrics["held_out"] = score_held_out(fit)
    if capture.simulated and data.scale == 1:
        place, pace = capture.name.split("_")
        truth = Path(str(data.root), f"{pace}_{place}", "pseudo_ground_truth_adk_right.h5")
        if truth.exists() and (score := score_truth(model, *open_h5(truth, "image_rendered"))):
            metrics["truth"] = score
    return metrics
