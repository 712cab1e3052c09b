"""A run's restored frames, to be scored. It runs on the baseline too."""

from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.fitting.run_folder import load_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.raster.backends import choose_device


def probe(run: str, device: str, stamps_ns: list[int], lens: dict[str, Any], file: str) -> None:
    model = load_model(Path(run), choose_device(device))
    through = Lens(lens["width"], lens["height"], tuple(lens["intrinsics"]), lens["model"], tuple(lens["coefficients"]))
    np.save(file, [model.restore(model.footage.stamps_ns.index(stamp), through) for stamp in stamps_ns])
