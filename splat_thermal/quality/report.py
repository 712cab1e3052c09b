"""A run's report: one page that needs no other file."""

from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.fit import Fit
from splat_thermal.quality.pictures import error_plot, path_plot, pattern_plot, picture

SHOWN = 4


def format_report(fit: Fit, capture: Capture, metrics: dict[str, Any]) -> str:
    model, sensor = fit.model, fit.model.sensor
    seconds = (capture.thermal.stamps_ns - capture.thermal.stamps_ns[0]) * 1e-9
    speeds = sensor.speed(np.arange(len(seconds))).numpy()
    stretches = np.array_split(np.arange(len(seconds)), min(SHOWN, len(seconds)))
    frames = [
        {
            "name": model.footage.names[frame],
            "seconds": seconds[frame],
            "speed": speeds[frame],
            "raw": picture(capture.thermal.frames[frame], *model.footage.display),
            "restored": picture(model.restore(frame, sensor.lens), *model.footage.display),
        }
        for frame in (int(stretch[speeds[stretch].argmax()]) for stretch in stretches)
    ]
    offset, gain = sensor.response.pattern.detach().cpu().numpy()
    parts = [("offset", offset * model.units.spread, "counts"), ("gain", gain * 100, "%")]
    pages = Environment(loader=PackageLoader("splat_thermal.quality", "."), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("report.html").render(
        metrics=metrics,
        footage=model.footage,
        lens=sensor.lens,
        given=sensor.settings,
        frames=frames,
        patterns=[(name, part.std(), unit, pattern_plot(part, unit)) for name, part, unit in parts if part.any()],
        path=path_plot(model.poses().world_from_camera[:, :3, 3], seconds),
        errors=error_plot(fit.errors),
    )
