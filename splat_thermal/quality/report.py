"""A run's report: one page that needs no other file."""

from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.fit import Fit
from splat_thermal.quality.pictures import error_plot, level_plot, path_plot, pattern_plot, picture

SHOWN = 4


class Finding(NamedTuple):
    label: str
    given: str
    found: str
    estimated: bool


def findings(metrics: dict[str, Any]) -> list[Finding]:
    """What was given of the sensor, beside what the fit made of it."""

    def time(seconds: float | None) -> str:
        return "not given" if seconds is None else f"{seconds * 1000:.2f} ms"

    def lens(entry: dict[str, Any]) -> str:
        (fx, _, cx, cy), (k1, k2, *_) = entry["intrinsics"], entry["coefficients"]
        return f"f {fx:.1f} px, centre ({cx:.1f}, {cy:.1f}), k1 {k1:.3f}, k2 {k2:.3f}"

    given, found = metrics["given"], metrics["sensor"]
    times = {"tau": "Time constant", "readout": "Readout", "delay": "Delay", "exposure": "Exposure"}
    rows = {name: (label, time(given[name]), time(found[name])) for name, label in times.items()} | {
        "time_offset": ("Clock shift", time(0), time(found["time_offset"])),
        "mounting": ("Mounting", "as calibrated", f"turned by {np.linalg.norm(found['mounting_degrees']):.2f} degrees"),
        "lens": ("Lens", lens(given["lens"]) if given["lens"] else "not given", lens(found["lens"])),
    }
    untold = "cannot be told from this motion, which is too slow or too even"
    return [
        Finding(
            label,
            before,
            untold if name in metrics["untold"] else after if name in metrics["estimated"] else "",
            name in metrics["estimated"] + metrics["untold"],
        )
        for name, (label, before, after) in rows.items()
    ]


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
            "restored": picture(model.restore(frame, model.lens), *model.footage.display),
        }
        for frame in (int(stretch[speeds[stretch].argmax()]) for stretch in stretches)
    ]
    offset, gain = sensor.response.pattern.detach().cpu().numpy()
    parts = [("offset", offset * model.units.spread, "counts"), ("gain", gain * 100, "%")]
    pages = Environment(loader=PackageLoader("splat_thermal.quality", "."), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("report.html").render(
        metrics=metrics,
        footage=model.footage,
        lens=model.lens,
        findings=findings(metrics),
        levels=level_plot(seconds, sensor.response.levels.cpu().numpy(), model.units)
        if sensor.response.levels.any()
        else None,
        frames=frames,
        patterns=[(name, part.std(), unit, pattern_plot(part, unit)) for name, part, unit in parts if part.any()],
        path=path_plot(model.poses().world_from_camera[:, :3, 3], seconds),
        errors=error_plot(fit.errors),
    )
