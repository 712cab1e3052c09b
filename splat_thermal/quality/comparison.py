"""A comparison's table and page."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.quality.pages import Section, format_page, galleries
from splat_thermal.quality.plots import line_plot
from splat_thermal.quality.tables import Number, Row, Table, unranked
from splat_thermal.quality.wording import cells, conditions
from splat_thermal.settings.compare import OURS, Entry
from splat_thermal.storage import write_text

REFERENCES = {"none": None, "held_out": "held-out frame"}


@dataclass
class Result:
    entry: Entry
    scene: str  # What outputs call it.
    failure: str | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)  # Of the fit, if there is one.
    curve: list[tuple[float, float]] = field(default_factory=list)  # Seconds and PSNR.
    views: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # Images and references, by stamp.
    run: str = ""
    size: tuple[int, int] | None = None  # Of the scored frames.


def _row(result: Result) -> Row:
    scores, metrics = result.scores, result.metrics
    row: Row = {"Scene": result.scene, "Method": result.entry.label, **cells(scores)}
    if scores:
        row |= {"Frames": Number(scores["frames"], 0), "Scored": scores["against"]}
        row |= {"Peak": Number(scores["peak"])} if "peak" in scores else {}
    if metrics:
        row |= {"Steps": Number(metrics["steps"], 0), "Seconds": Number(metrics["seconds"], 0)}
        row |= {"Device": metrics["device"], "Run": result.run}
    notes = ["re-implementation" * (result.entry.method not in OURS), result.failure and f"failed: {result.failure}"]
    return row | {"Note": "; ".join(filter(None, notes))}


def _alike(results: list[Result]) -> bool:
    """Whether all were scored by one measure, so that one can be called the best."""
    measures = [
        (result.size, scores["each_frame"]["stamp_ns"], *map(scores.get, ("kind", "peak", "counts", "corners")))
        for result in results
        if (scores := result.scores)
    ]
    return all(measure == measures[0] for measure in measures)


def _rows(results: list[Result]) -> list[Row]:
    """With the references' own detection, which is as much as a method can reach."""
    rows = [_row(result) if _alike(results) else unranked(_row(result)) for result in results]
    scores = next((result.scores for result in results if result.scores), {})
    own = {name.removeprefix("reference_"): value for name, value in scores.items() if name.startswith("reference_")}
    ceiling: Row = {name: Number(cell.value, cell.digits) for name, cell in cells(own).items()}
    return [*rows, *[{"Scene": results[0].scene, "Method": "(the references)"} | ceiling] * bool(ceiling)]


def _notes(results: list[Result]) -> list[str]:
    """One for each set of conditions."""
    labels: dict[str, list[str]] = {}
    for result in (result for result in results if result.scores):
        labels.setdefault(" ".join(conditions(result.scores, result.size)), []).append(result.entry.label)
    scene = results[0].scene
    notes = [f"{', '.join([scene, *names * (len(labels) > 1)])}: {words}" for words, names in labels.items()]
    return notes + [f"{scene}: The methods were not all scored alike, so none is marked best."] * (not _alike(results))


def _section(results: list[Result]) -> Section:
    lines = {result.entry.label: result.curve for result in results if result.curve}
    plot = line_plot(dict(lines), "seconds of fitting", "PSNR (dB)", log=True) if lines else None
    caption = "Quality against time, on a few of the scored frames. A dashed level is a method that fits nothing."
    shown = []
    for first in [result for result in results if result.views][:1]:
        for stamp in first.views:
            views = {result.entry.label: result.views[stamp] for result in results if stamp in result.views}
            reference = REFERENCES.get(first.scores["kind"], "reference")
            shown += galleries(f"Frame at {stamp * 1e-9:.3f} s", views, first.scores["counts"], reference)
    return Section(results[0].scene, plot, caption, shown)


def write_comparison(results: list[Result], stem: Path) -> Table:
    scenes = [list(group) for _, group in groupby(results, lambda result: result.entry.scene)]
    devices = {"GPU" if result.metrics["device"] == "cuda" else "CPU" for result in results if result.metrics}
    notes = [note for group in scenes for note in _notes(group)]
    if devices:
        where = " or ".join(sorted(devices))
        notes.append(f"Seconds are those of a fit's steps on the {where}, without seeding, a last pass or scoring.")
    details = "Scored", "Peak", "Run", *["Device"] * (len(devices) < 2)  # A reused run may be from another device.
    table = Table(list(map(_rows, scenes)), notes, details)
    table.write(stem)
    lead = "Every method has the same reader and scorer. The best score on each scene is in bold."
    write_text(stem.with_suffix(".html"), format_page("Comparison", lead, table, list(map(_section, scenes))))
    return table
