"""Steps of several methods on one run's Gaussians and frames. The methods take turns."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarking.profiling import shares
from splat_thermal.capture.recording import Stream
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import read_checkpoint, stored_settings
from splat_thermal.fitting.splatting import SplatFit
from splat_thermal.jobs.raw import raw_capture
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.presets import preset
from splat_thermal.settings.schema import assigned

WARMING = 3
LATE, PLANNED = 800_000, 1_000_000  # Steps. Late in a fit they cost most, and the scene no longer grows.


def late_fit(run: Path, method: str, stream: Stream, device: torch.device) -> SplatFit:
    saved, settings = read_checkpoint(run), assigned(stored_settings(run), preset("method", method))
    sensor = settings.sensor
    model = Model.from_state(saved["model"] | {"given": asdict(sensor), "renders": settings.method.renders}, device)
    tau, readout, offset = Model.from_state(saved["model"], device).sensor.timing.tolist()
    with torch.no_grad():
        model.sensor.set_timing(tau * (sensor.tau != 0), readout * (sensor.readout != 0), offset)
    free = asdict(settings.refine) | {"tau": sensor.tau is None}
    estimated = [name for name in model.start.estimated if free[name] is not False]
    fit = SplatFit(replace(model, start=replace(model.start, estimated=estimated)), stream, settings)
    fit.load(saved["fit"])
    fit.steps, fit.planned, fit.default_steps = LATE, PLANNED, PLANNED
    return fit


def probe(run: str, device: str, methods: list[str], repeats: int, profiled: bool = False) -> dict[str, Any]:
    stream, chosen = raw_capture(Path(run)).thermal, choose_device(device)
    fits = {method: late_fit(Path(run), method, stream, chosen) for method in methods}
    steps: dict[str, Callable[[], object]] = {method: fit.step for method, fit in fits.items()}
    first = fits[methods[0]]
    if chosen.type == "cuda":
        from benchmarking.probes.bare import bare_step

        steps["bare gsplat"] = bare_step(first)
    seconds, turn = dict.fromkeys(steps, 0.0), 20 if chosen.type == "cuda" else 1  # A GPU is waited for only so often.
    for lap in range(-WARMING, repeats):
        for name, step in steps.items():
            began = time.perf_counter()
            for _ in range(turn):
                step()
            if chosen.type == "cuda":
                torch.cuda.synchronize(chosen)
            seconds[name] += (time.perf_counter() - began) * (lap >= 0) / (turn * repeats)
    found = {"seconds": seconds, "gaussians": len(first.model.gaussians), "error": np.mean(first.errors[-repeats:])}
    return found | {"shares": shares(first.step, repeats) if profiled else {}}
