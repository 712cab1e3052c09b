"""What `--help` prints."""

import shutil
import textwrap
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from splat_thermal.command_line.arguments import defaults, groups_of
from splat_thermal.settings.presets import options
from splat_thermal.settings.schema import declared

COMMAND = "splat-thermal"
GROUPS = {
    "scene": ("+scene", "", "A sequence of the TRNeRF dataset, or its simulated stand-in"),
    "sensor": ("sensor", "", "A known camera, which sets sensor.tau, sensor.readout and sensor.delay"),
    "method": ("method", "thermal", "What is fitted"),
}
INDENT = 28


class Entry(NamedTuple):
    name: str
    default: str  # As it would be typed. It is empty for a setting that is unset.
    words: str

    @property
    def group(self) -> str:
        return self.name.partition(".")[0] if "." in self.name else ""


def entries(schema: type) -> list[Entry]:
    """All that can be typed: the presets, the settings that have no group, and then group after group."""
    presets = [
        Entry(name, default, f"{words}: {', '.join(options(group))}")
        for group, (name, default, words) in GROUPS.items()
        if group in groups_of(schema)
    ]
    fields = declared(schema)
    settings = [
        Entry(name, _typed(value), fields[name].metadata.get("words", "")) for name, value in defaults(schema).items()
    ]
    return presets + sorted(settings, key=lambda entry: bool(entry.group))


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]" if value else ""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def row(term: str, words: str, indent: int = INDENT) -> str:
    """A term, and its words wrapped in a column beside it."""
    width, margin = min(max(shutil.get_terminal_size().columns, 60), 120), " " * indent
    text = textwrap.fill(words.replace("`", ""), width, initial_indent=margin, subsequent_indent=margin)
    return f"  {term}".ljust(indent) + text[indent:] if len(term) < indent - 3 else f"  {term}\n{text}"


def usage(schema: type, verb: ModuleType) -> str:
    groups = [
        "\n".join(row(f"{entry.name}={entry.default}", entry.words) for entry in group)
        for _, group in groupby(entries(schema), lambda entry: entry.group)
    ]
    heading = f"Usage: {COMMAND} {Path(str(verb.__file__)).stem} NAME=VALUE ..."
    sweeps = ["With --multirun, NAME=A,B,C runs each value in turn."] * ("method" in groups_of(schema))
    return "\n\n".join([heading, str(verb.__doc__).strip(), "Settings, with their defaults:", *groups, *sweeps])
