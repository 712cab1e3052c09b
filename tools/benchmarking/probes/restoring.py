"""Frames restored in a second, before they are encoded. It runs on the baseline too."""

import time
from pathlib import Path

import numpy as np

from splat_thermal.fitting.run_folder import load_model
from splat_thermal.raster.backends import choose_device


def probe(run: str, device: str, width: int, repeats: int) -> dict[str, float]:
    model = load_model(Path(run), choose_device(device))
    lens = model.lens.scaled(width / model.lens.width)
    model.restore(0, lens)
    began = time.perf_counter()
    for frame in np.linspace(0, len(model.footage.stamps_ns) - 1, repeats).astype(int).tolist():
        model.restore(frame, lens)
    return {"rate": repeats / (time.perf_counter() - began), "height": lens.height, "gaussians": len(model.gaussians)}
