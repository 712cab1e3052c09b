"""The main job: from a recording to a run folder."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from splat_thermal.capture.pose_files import format_tum
from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.exports.ply import write_ply
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.kinds import fit_for
from splat_thermal.fitting.loop import run_fit
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import CHECKPOINT, METRICS, PLY, REPORT, TRACKS, TRAJECTORY, RunFolder
from splat_thermal.fitting.start import start_model
from splat_thermal.jobs.opening import located, opened_capture, placed
from splat_thermal.movers.table import format_tracks
from splat_thermal.quality.metrics import gather_metrics
from splat_thermal.quality.report import findings, format_report
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.run import RunSettings
from splat_thermal.storage import write_text


def train(settings: RunSettings, watch: Callable[[Fit], object] | None = None) -> Path:
    """Fit, or go on with the fit that is in `out`. Returns the run folder. `watch` is called after each step."""
    device, folder = choose_device(settings.device), RunFolder(settings)
    if settings.simulates:
        scene = settings.data.scene
        print(f"With no data.root, {scene} is a simulated stand-in for the sequence of that name.", flush=True)
    with folder.claimed():
        fit, capture = _begin(folder, device)
        try:
            if fit.progress < 1 or not fit.steps:
                run_fit(fit, lambda: folder.save(fit), watch)
            metrics = _write_results(folder, fit, capture)
        except InputError as error:
            if not (folder.path / CHECKPOINT).exists():
                raise
            raise InputError(f"{error} The last checkpoint in {folder.path} is whole.") from error
    scene = "a NeRF" if settings.method.nerf else f"{len(fit.model.gaussians):,} Gaussians"
    print(f"Fitted {fit.model.footage.label}: {scene}, {fit.steps:,} steps, {fit.seconds:.0f} s.")
    _sum_up(folder.path, metrics)
    return folder.path


def _begin(folder: RunFolder, device: torch.device) -> tuple[Fit, Capture]:
    settings = folder.settings
    capture, saved = folder.begin(opened_capture(settings), lambda opened: placed(opened, settings))
    for note in capture.notes:
        print(note, flush=True)
    model = Model.from_state(saved["model"], device) if saved else start_model(capture, settings, device)
    for note in model.start.notes:
        print(note, flush=True)
    fit = fit_for(model, capture.thermal, settings)
    if saved:
        fit.load(saved["fit"])
        print(f"Going on from step {fit.steps}." if fit.progress < 1 else "This fit has already finished.", flush=True)
    return fit, capture


def _write_results(folder: RunFolder, fit: Fit, capture: Capture) -> dict[str, Any]:
    """The metrics come last, and so mark a run as finished."""
    model, metrics = fit.model, gather_metrics(fit, capture, located(fit.settings))
    folder.write_config()
    if not fit.settings.method.nerf:
        write_ply(model, folder.path / PLY)
    write_text(folder.path / TRAJECTORY, "# Simulated.\n" * capture.simulated + format_tum(model.poses()))
    if model.movers.tracks:
        footage, response = model.footage, model.sensor.response
        write_text(
            folder.path / TRACKS, format_tracks(model.movers, footage.stamps_ns, response, model.units, footage.values)
        )
    write_text(folder.path / REPORT, format_report(fit, capture, metrics))
    write_text(folder.path / METRICS, json.dumps(metrics, indent=2) + "\n")
    return metrics


def _sum_up(path: Path, metrics: dict[str, Any]) -> None:
    if found := [
        f"{row.label.lower()} {row.found}"
        for row in findings(metrics)
        if row.estimated and not row.found.startswith("cannot")
    ]:
        print(f"Estimated: {'; '.join(found)}.")
    if metrics["untold"]:
        print(f"What cannot be told from this motion, which is too slow or too even: {', '.join(metrics['untold'])}.")
    if tracks := metrics.get("movers", {}).get("tracks"):
        print(f"Tracks of things that moved: {tracks}. Restored frames keep them, unless given movers=remove.")
    for score in (metrics[kind] for kind in ("truth", "dataset", "held_out") if kind in metrics):
        print(f"PSNR of {score['against']}: {score['psnr']:.2f} dB.")
    print(f"Wrote {', '.join(sorted(file.name for file in path.iterdir() if file.name[0] != '.'))} to {path}")
    print(f"Report: {(path / REPORT).absolute()}\nNext:")
    verbs = [("view", ""), ("restore", " out=restored.mp4 side_by_side=true"), ("restore", " out=restored")]
    for verb, rest in verbs + [("export", " out=scene.ply")] * (path / PLY).exists():
        print(f"  splat-thermal {verb} run={shlex.quote(str(path))}{rest}", flush=True)
