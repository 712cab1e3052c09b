"""A run's scene, as a file for other tools."""

from pathlib import Path

import torch

from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.quality.ply import write_ply
from splat_thermal.settings.export import ExportSettings


def export(settings: ExportSettings) -> None:
    assert settings.run and settings.out
    out = Path(settings.out)
    if out.exists() and not settings.overwrite:
        raise InputError(f"{out} exists. Choose another name, or add overwrite=true.")
    model = load_model(Path(settings.run), torch.device("cpu"))
    out.parent.mkdir(parents=True, exist_ok=True)
    print(f"Wrote {write_ply(model, out):,} Gaussians of {model.footage.label} to {out}")
