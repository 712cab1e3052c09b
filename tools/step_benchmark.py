"""The cost of one step of each method, side by side, on one scene and the same frames.

    python tools/step_benchmark.py [SETTING ...]

The settings are train's, and default to +scene=indoor_fast.
"""

import sys
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from splat_thermal.capture.loading import open_capture
from splat_thermal.fitting.schedule import ROUNDS
from splat_thermal.fitting.splatting import SplatFit
from splat_thermal.fitting.start import start_model
from splat_thermal.jobs.simulating import built_in
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.run import RunSettings
from splat_thermal.storage import shipped

METHODS = ("thermal", "splat", "gsotm", "blend")
GROWING, TIMED, WARMING = 600, 60, 3  # Steps.


def settings_for(method: str, steps: int) -> Any:
    ConfigStore.instance().store("schema", RunSettings)
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        given = sys.argv[1:] or ["+scene=indoor_fast"]
        return OmegaConf.to_object(compose("train", [*given, f"method={method}", f"train.steps={steps}"]))


def main() -> None:
    settings = settings_for("thermal", GROWING)
    data, device = settings.data, choose_device(settings.device)
    if settings.simulates:
        data = replace(data, root=str(built_in(data.scene, settings.simulation)))
    capture = open_capture(data)
    grown = SplatFit(start_model(capture, settings, device), capture.thermal, settings)
    while grown.progress < 1:
        grown.step()
    scene, fits = grown.model.gaussians, {}
    for method in METHODS:
        settings = settings_for(method, 10**6)
        model = start_model(capture, settings, device)
        model.gaussians.replace(scene.table.detach().clone(), scene.footprints)
        fits[method] = fit = SplatFit(model, capture.thermal, settings)
        fit.steps, fit.rounds = 600_000, ROUNDS  # Late in a fit, where steps cost most and the scene no longer grows.

    seconds: dict[str, list[float]] = {method: [] for method in METHODS}
    for _ in range(WARMING + TIMED):
        for method, fit in fits.items():
            began = time.perf_counter()
            fit.step()
            if device.type == "cuda":
                torch.cuda.synchronize()
            seconds[method].append(time.perf_counter() - began)
    means = {method: np.mean(times[WARMING:]) for method, times in seconds.items()}
    print(f"{grown.model.footage.label}, {len(scene):,} Gaussians, {device}, {torch.get_num_threads()} threads")
    for method, mean in means.items():
        print(f"{method:8} {mean * 1000:7.1f} ms a step    thermal / {method} = {means['thermal'] / mean:.2f}")


if __name__ == "__main__":
    main()
