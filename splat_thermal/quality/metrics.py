"""What `metrics.json` holds."""

from dataclasses import asdict
from typing import Any

import numpy as np

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.fitting.fit import Fit
from splat_thermal.quality.references import dataset_references, raw_references
from splat_thermal.quality.scores import Subject, score
from splat_thermal.settings.data import DataSettings

MOST_SCORED = 200
LAST_STEPS = 100  # Over which the error is averaged.


def gather_metrics(fit: Fit, capture: Capture, data: DataSettings) -> dict[str, Any]:
    model, sensor, start = fit.model, fit.model.sensor, fit.model.start
    given = asdict(sensor.settings)
    found: dict[str, Any] = dict(zip(("tau", "readout", "time_offset"), sensor.timing.tolist(), strict=True))
    found |= {name: None for name in start.untold if given.get(name, 0) is None}
    estimated = start.estimated
    if model.delays and "time_offset" in estimated:
        found |= {"delay": given["delay"] + found["time_offset"], "time_offset": 0.0}
        estimated = ["delay" if name == "time_offset" else name for name in estimated]
    found["mounting_degrees"] = np.degrees(fit.aligner.mounting + start.mounting).tolist()
    found["lens"] = asdict(sensor.refined_lens)
    turned, moved = sensor.motion.twists.detach().square().mean(1).view(2, 3).sum(1).sqrt().tolist()
    corrections = {"turned_degrees": np.degrees(turned), "moved": moved * sensor.motion.depth}
    metrics: dict[str, Any] = {
        "recording": capture.name,
        "simulated": capture.simulated,
        "method": fit.settings.method.name,
        "device": sensor.rays.device.type,
        "frames": len(capture.thermal),
        "gaussians": None if fit.settings.method.nerf else len(model.gaussians),
        "steps": fit.steps,
        "seconds": round(fit.seconds, 2),
        "error": float(np.mean(fit.errors[-LAST_STEPS:])) if fit.errors else None,
        "values": "relative" if fit.gains else "counts",
        "sensor": given | found,
        "given": given | {"lens": asdict(sensor.lens) if model.footage.calibrated else None},
        "estimated": estimated,
        "untold": start.untold,
        "poses": asdict(capture.placement) | corrections | {"gyroscope": start.gyroscope},
        "notes": [*capture.notes, *start.notes],
    }
    if fit.settings.finds_movers:
        untracked = {patch.frame for patch in model.movers if not patch.track}
        metrics["movers"] = {"tracks": len(model.movers.tracks), "untracked_frames": len(untracked)}
    try:
        sources = dataset_references(capture, data), raw_references("held_out", capture, data, capture.thermal.lens)
        for references in filter(None, sources):
            scores = score(Subject.of(model), references.thinned(MOST_SCORED))
            metrics[references.kind] = {name: value for name, value in scores.items() if name != "each_frame"}
    except InputError as error:  # References that cannot be read must not cost a fit its results.
        metrics["notes"].append(f"The fit is not scored. {error}")
    return metrics
