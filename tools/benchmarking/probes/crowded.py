"""The whole of `train`, begun from a run's scene with its Gaussians split until there are very many."""

import resource
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from splat_thermal.fitting.run_folder import load_model, stored_settings
from splat_thermal.jobs import training
from splat_thermal.raster.backends import choose_device
from splat_thermal.raster.interface import LOG_SCALE, MEAN

STEPS = 16  # Enough for every kind of step, with densification among them.


def probe(run: str, device: str, count: int) -> dict[str, float]:
    model, settings = load_model(Path(run), choose_device(device)), stored_settings(Path(run))
    gaussians, counts = model.gaussians, []
    parents = torch.arange(count) * len(gaussians) // count
    table, _ = gaussians.table.detach()[:, parents], torch.manual_seed(0)
    table[MEAN] += torch.randn_like(table[MEAN]) * table[LOG_SCALE].exp().median(0).values
    table[LOG_SCALE] -= torch.tensor(count / len(gaussians)).log() / 2  # Together they cover as much as before.
    gaussians.replace(table, gaussians.footprints[parents])
    with TemporaryDirectory(dir=Path(run).parent) as out, patch.object(training, "start_model", return_value=model):
        length = replace(settings.train, steps=STEPS, gaussians=count)
        settings = replace(settings, train=length, device=device, out=out)
        training.train(settings, lambda fit: counts.append(len(fit.model.gaussians)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"bytes": peak, "gaussians": max(counts)}
