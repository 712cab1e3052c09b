"""Each method fitted to each scene and scored."""

import json
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from io import StringIO
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.fitting.first_values import guessed_timing
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.run_folder import CHECKPOINT, METRICS, RunFolder, load_model
from splat_thermal.jobs.failures import told
from splat_thermal.jobs.opening import located, opened_capture, placed
from splat_thermal.jobs.scoring import Scorer
from splat_thermal.jobs.training import train
from splat_thermal.quality.baselines import Inversion, Raw
from splat_thermal.quality.comparison import Result, write_comparison
from splat_thermal.quality.references import References
from splat_thermal.quality.scores import Subject, score
from splat_thermal.quality.tables import reserve
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.compare import BASELINES, CompareSettings, Entry
from splat_thermal.storage import digest, fingerprint, write_text

HOLDOUT = 8  # Where there are no references.
CURVE_FRAMES, FIRST_MARK = 8, 1 / 50
CURVE, SCORES = "curve.json", "evaluation-compared.json"


def compare(settings: CompareSettings, entries: list[Entry]) -> None:
    device, out = choose_device(settings.device), Path(str(settings.out))
    # Every recording is opened before the first fit, so that a wrong file is told at once.
    scenes = [_prepared(list(group), device) for _, group in groupby(entries, lambda entry: entry.scene)]
    reserve(stem := out / "comparison", settings.overwrite)
    results = [result for scene in scenes for result in scene]
    for number, result in enumerate(results, 1):
        print(f"\n{number} of {len(results)}: {result.entry.label} on {result.scene}", flush=True)
        shown = next((list(other.views) for other in results if other.views and other.scene == result.scene), None)
        try:
            _measure(result, out / "runs", settings.marks, shown)
        except Exception as error:  # One method must not cost the others their rows.
            result.failure, result.scores, result.curve, result.views = told(error), {}, [], {}
    print(f"\n{write_comparison(results, stem).as_text()}\nPage: {stem.with_suffix('.html').absolute()}", flush=True)
    if all(result.failure for result in results):
        raise InputError("Every method failed.")


def _prepared(entries: list[Entry], device: torch.device) -> list[Result]:
    """Of one scene. With nothing else to score on, frames are held out."""
    first, capture = _first_opened(entries)
    data = located(first.run)
    holdout = data.holdout or min(HOLDOUT, len(capture.thermal))
    if Scorer(capture, replace(data, holdout=holdout), first.scoring, device).references.kind == "held_out":
        for entry in entries:
            entry.run.data.holdout = entry.run.data.holdout or holdout
    name = (first.scene or capture.name) + " (simulated)" * capture.simulated
    return [Result(entry, name) for entry in entries]


def _first_opened(entries: list[Entry]) -> tuple[Entry, Capture]:
    """An entry's own wrong file costs only its row. One that they all have ends the comparison."""
    for entry in entries[:-1]:
        with suppress(InputError):
            return entry, opened_capture(entry.run)
    return entries[-1], opened_capture(entries[-1].run)


def _measure(result: Result, runs: Path, marks: int, shown: list[int] | None) -> None:
    """`shown` are the timestamps of the page's pictures, once a method has set them."""
    entry, run = result.entry, result.entry.run
    capture, data, device = opened_capture(run), located(run), choose_device(run.device)
    if entry.method in BASELINES:
        with suppress(InputError):  # It is scored on the others' frames, but needs no sound poses.
            capture = capture if capture.poses is None else placed(capture, run)
        method = {"raw": Raw, "inversion": Inversion}[entry.method]
        subject = Subject(method(capture.thermal, guessed_timing(run.sensor, capture.thermal)).restore)
        scorer = Scorer(capture, data, entry.scoring, device)
        result.scores = scorer(subject)
    else:
        name = RunFolder(run).path.name + "-gpu" * (device.type == "cuda")  # Seconds are worth more there.
        folder = RunFolder(replace(run, out=run.out or str(runs / name)))
        with folder.claimed():
            capture, saved = folder.begin(capture, lambda opened: placed(opened, run))
        scorer = Scorer(capture, data, entry.scoring, device)
        result.curve = _fitted(folder, saved["progress"] if saved else None, scorer.references, marks)
        result.run, result.metrics = str(folder.path), json.loads((folder.path / METRICS).read_text())
        subject = Subject.of(model := load_model(folder.path, device))
        if model.lens != capture.thermal.lens:  # It was estimated, and the fit has refined it.
            scorer = Scorer(capture, data, entry.scoring, device, model.lens)
        result.scores = _remembered(folder.path, scorer, subject)
    references, stamps_ns = scorer.references, result.scores["each_frame"]["stamp_ns"]
    result.size = references.images.size
    if each := result.scores["each_frame"].get("psnr"):
        last = np.array(each)[np.isin(references.frames, references.thinned(CURVE_FRAMES).frames)].mean().item()
        result.curve.append((result.metrics.get("seconds", 0), last))
    for stamp in shown or [stamps_ns[len(stamps_ns) // 4], stamps_ns[3 * len(stamps_ns) // 4]]:
        if stamp in stamps_ns:
            index = stamps_ns.index(stamp)
            result.views[stamp] = subject.image(int(references.frames[index]), references), references.images[index]


def _fitted(folder: RunFolder, reached: float | None, references: References, marks: int) -> list[tuple[float, float]]:
    """Fits, or goes on from the progress that was `reached`. Returns the seconds and the PSNR at marks on the way."""
    file, few = folder.path / CURVE, references.thinned(CURVE_FRAMES)
    if reached is None:
        file.unlink(missing_ok=True)
    reached, earlier = reached or 0, json.loads(file.read_text()) if file.exists() else []
    points = [point for point in earlier if point["progress"] <= reached and point["references"] == few.identity]
    due = [mark for mark in np.geomspace(FIRST_MARK, 1, marks + 1)[:-1] if mark > reached]

    def watch(fit: Fit) -> None:
        """Between steps, where the fit's clock stands still."""
        if due and due[0] <= fit.progress < 1 and fit.seconds:
            due[:] = [mark for mark in due if mark > fit.progress]
            psnr = score(Subject.of(fit.model), few)["psnr"]
            points.append({"progress": fit.progress, "seconds": fit.seconds, "psnr": psnr, "references": few.identity})
            write_text(file, json.dumps(points))

    if reached >= 1 and (folder.path / METRICS).exists():
        print(f"Reusing the finished run in {folder.path}")
    else:
        with redirect_stdout(StringIO()):  # The run's own report holds what it has to say.
            train(folder.settings, watch)
    return [(point["seconds"], point["psnr"]) for point in points]


def _remembered(folder: Path, scorer: Scorer, subject: Subject) -> dict[str, Any]:
    file, weights = folder / SCORES, Path(scorer.settings.lpips_weights or folder / CHECKPOINT)
    sources = (fingerprint(path) for path in (folder / CHECKPOINT, weights) if path.exists())
    # Pseudo ground truth may have been fitted anew, and another release may render otherwise. One frame tells.
    references = scorer.references
    pair = subject.image(int(references.frames[0]), references).tobytes(), references.images[0].tobytes()
    key = digest(*sources, *pair, references.identity, scorer.settings, scorer.tags.board)
    scores = json.loads(file.read_text()) if file.exists() else {}
    if scores.get("key") != key or scores.get("lpips_missing"):
        scores = scorer(subject) | {"key": key}
        write_text(file, json.dumps(scores, indent=2) + "\n")
    return scores
