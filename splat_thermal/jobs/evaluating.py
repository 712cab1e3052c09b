"""A run's scores, printed and as a file."""

import json
from dataclasses import asdict, fields
from pathlib import Path

from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import load_model, stored_settings
from splat_thermal.jobs.opening import located
from splat_thermal.jobs.raw import raw_capture
from splat_thermal.jobs.scoring import Scorer
from splat_thermal.quality.scores import Subject
from splat_thermal.quality.wording import cells, conditions
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.compare import OURS
from splat_thermal.settings.evaluate import EvaluateSettings, ScoreSettings
from splat_thermal.storage import digest, write_text


def evaluate(settings: EvaluateSettings) -> Path:
    """Returns the file. In the run's own folder each set of settings has its own, so that none replaces another."""
    folder, device = Path(str(settings.run)), choose_device(settings.device)
    chosen = {entry.name: getattr(settings, entry.name) for entry in fields(ScoreSettings)}
    usual = settings.out or (chosen == asdict(ScoreSettings()) and not settings.data.board)
    file = Path(settings.out or folder, f"evaluation{'' if usual else '-' + digest(chosen, settings.data)[:6]}.json")
    if settings.out and file.exists() and not settings.overwrite:
        raise InputError(f"{file} exists. Choose another folder, or add overwrite=true.")
    model, run = load_model(folder, device), stored_settings(folder)
    capture, data = raw_capture(folder), located(run)
    data.board = settings.data.board or data.board
    scores = Scorer(capture, data, settings, device, model.lens)(Subject.of(model))
    if not (found := cells(scores, references=True)):
        raise InputError(
            f"{folder} has nothing to be scored on: no references, no held-out frames and no Aprilgrid. "
            "Name sharp frames with references=, or train with data.holdout=8."
        )
    print(f"{model.footage.label}, by {run.method.name}{' (a re-implementation)' * (run.method.name not in OURS)}:")
    print(
        *(f"  {name:<{max(map(len, found))}}  {value}" for name, value in found.items()), *conditions(scores), sep="\n"
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    write_text(file, json.dumps({"method": run.method.name, "settings": chosen} | scores, indent=2) + "\n")
    print(f"Wrote {file}")
    return file
