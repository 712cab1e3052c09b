"""A sweep's table and plot."""

import json
from base64 import b64decode
from pathlib import Path
from typing import Any

from splat_thermal.quality.pages import Section, format_page
from splat_thermal.quality.plots import line_plot
from splat_thermal.quality.tables import Number, Row, Table, unranked
from splat_thermal.quality.wording import cells, conditions
from splat_thermal.settings.compare import OURS
from splat_thermal.storage import write_text

ERROR = "Fit's error (counts)"
UNLIKE = "The jobs were not all scored alike, so none is marked best."
SIZES = {"data.scale", "simulation.width"}  # Scores of frames of different sizes cannot be ranked.


def _read(result: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """All that a run folder or an evaluation says, and its scores."""
    record = json.loads((result / "metrics.json" if result.is_dir() else result).read_text())
    kinds = (record[kind] for kind in ("truth", "dataset", "held_out") if kind in record)
    return record, record if "against" in record else next(kinds, {})


def _cell(value: object) -> Number | str:
    return Number(value) if isinstance(value, int | float) and not isinstance(value, bool) else str(value)


def write_sweep(points: list[dict[str, Any]], outcomes: list[dict[str, str]], stem: Path) -> Table:
    """Each job has its swept values in `points`, and a `result` or a `failure` in `outcomes`."""
    rows: list[Row] = []
    notes: list[str] = []
    simulated = False
    for number, (point, outcome) in enumerate(zip(points, outcomes, strict=True)):
        rows.append({"Job": Number(number)} | {name: _cell(value) for name, value in point.items()})
        if "failure" in outcome:
            rows[-1]["Note"] = f"failed: {outcome['failure']}"
            continue
        record, scores = _read(Path(outcome["result"]))
        rows[-1] |= cells(scores) or ({ERROR: Number(record["error"], 2, min)} if record.get("error") else {})
        if "steps" in record:
            rows[-1] |= {"Steps": Number(record["steps"], 0), "Seconds": Number(record["seconds"], 0)}
        marks = {"simulated": record["simulated"], "re-implementation": record["method"] not in OURS}
        rows[-1] |= {"Result": outcome["result"], "Note": "; ".join(mark for mark in marks if marks[mark])}
        simulated |= record["simulated"]
        unscored = "With no references, the error is that of the last steps. data.holdout=8 gives a true score."
        notes.append(" ".join(conditions(scores)) if scores else unscored)
    if len(notes := list(dict.fromkeys(notes))) > 1 or SIZES & set(points[0]):
        table = Table([list(map(unranked, rows))], [*notes, UNLIKE], ("Result",))
    else:
        table = Table([rows], notes, ("Result",))
    table.write(stem)
    sections = _plotted(rows, list(points[0]), " (simulated)" * simulated)
    for section in sections:
        stem.with_suffix(".png").write_bytes(b64decode(str(section.plot).partition(",")[2]))
    write_text(stem.with_suffix(".html"), format_page("Sweep", "The best score is in bold.", table, sections))
    return table


def _plotted(rows: list[Row], swept: list[str], origin: str) -> list[Section]:
    """The first score against a swept number, or else a swept name, with a line for each value of the others."""
    up = next((name for row in rows for name, cell in row.items() if isinstance(cell, Number) and cell.best), None)
    if up is None:
        return []
    rows = [row for row in rows if up in row]
    numbers = [name for name in swept if all(isinstance(row[name], Number) for row in rows)]
    across = max(numbers or swept or ["Job"], key=lambda name: len({row[name] for row in rows}))
    lines: dict[str, Any] = {}
    for row in rows:
        x, y = row[across], row[up]
        assert isinstance(y, Number)
        label = " ".join(f"{name}={row[name]}" for name in swept if name != across)
        lines.setdefault(label, []).append(
            (x.value if across in numbers and isinstance(x, Number) else str(x), y.value)
        )
    lines = {label: sorted(points) if across in numbers else points for label, points in lines.items()}
    return [Section(f"{up} against {across}{origin}", line_plot(lines, across + origin, up), "")]
