"""A run's report: one page that needs no other file."""

from typing import Any, NamedTuple

import numpy as np
import torch

from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.fit import Fit
from splat_thermal.quality.colours import Palette
from splat_thermal.quality.pages import TEMPLATES
from splat_thermal.quality.pictures import colour_bar, error_plot, level_plot, path_plot, pattern_plot, picture
from splat_thermal.quality.tracks import report_tracks

SHOWN = 4
PLOTTED = 1000  # Frames at most, so that a long recording's report costs no more than a short one's.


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
    model, sensor, palette = fit.model, fit.model.sensor, Palette.of(fit.model.footage)
    stamps_ns, values = capture.thermal.stamps_ns, model.footage.values
    plotted = np.linspace(0, len(stamps_ns) - 1, min(len(stamps_ns), PLOTTED)).round().astype(int)
    seconds, speeds = (stamps_ns[plotted] - stamps_ns[0]) * 1e-9, sensor.speed(plotted).numpy()
    stretches = np.array_split(np.arange(len(plotted)), min(SHOWN, len(plotted)))
    fastest = [stretch[speeds[stretch].argmax()] for stretch in stretches]

    def shown(counts: np.ndarray) -> str:
        return picture(values.shown(counts), palette.low, palette.high)

    frames = [
        {
            "name": model.footage.names[frame],
            "seconds": seconds[index],
            "speed": speeds[index],
            "raw": shown(capture.thermal.frames[frame]),
            "restored": shown(model.picture(frame, model.lens)),
        }
        for index, frame in zip(fastest, plotted[fastest].tolist(), strict=True)
    ]
    # Differences are given at the scene's usual level, since temperature is not linear in counts.
    per_count = float(np.diff(values.shown(model.units.level + np.array([-0.5, 0.5])))[0])
    unit, spread = values.unit.replace("°C", "K"), model.units.spread * per_count
    (offset, gain), levels = sensor.response.pattern.detach().cpu().numpy(), sensor.response.levels.cpu().numpy()
    parts = [("offset", offset * spread, unit), ("gain", gain * 100, "%")]
    positions = model.pose(torch.from_numpy(plotted))[..., 3] + sensor.motion.trajectory.origin
    return TEMPLATES.get_template("report.html").render(
        title=model.footage.label,
        metrics=metrics,
        footage=model.footage,
        lens=model.lens,
        palette=palette,
        bar=colour_bar(palette),
        per_count=per_count,
        difference_unit=unit,
        findings=findings(metrics),
        levels=level_plot(seconds, levels[:, plotted], spread, unit) if levels.any() else None,
        frames=frames,
        tracks=report_tracks(model, palette),
        patterns=[(name, part.std(), unit, pattern_plot(part, unit)) for name, part, unit in parts if part.any()],
        path=path_plot(positions.numpy(), seconds),
        errors=error_plot(np.array(fit.errors) * per_count, unit),
    )
