"""Writes docs/settings.md from the settings' own declarations."""

from importlib import import_module
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from splat_thermal.__main__ import VERBS
from splat_thermal.command_line.usage import Entry, entries

PAGE = Path(__file__).parents[1] / "docs/settings.md"
OPENING = """\
# Settings

`splat-thermal VERB NAME=VALUE ...` and `python -m splat_thermal.VERB NAME=VALUE ...` are the same command. `--help`
prints a verb's part of this page, which `python tools/settings_page.py` writes.

| Kind | How it is typed |
|---|---|
| A number | With a decimal point. Times are in seconds |
| A switch | `true` or `false` |
| A path | As it is, quoted for the shell if it has spaces. `~` is the home folder |
| A list | `[a,b]`, or `a,b` where the shell takes brackets for a pattern |
| A sweep | `--multirun` and `NAME=A,B,C`. Its jobs write to `out/0`, `out/1` and so on |

A setting that does not exist, or that would be ignored, is refused before any work is done. `--cfg job` shows what the
settings come to, and runs nothing."""


def table(rows: list[Entry]) -> str:
    lines = [
        f"| `{name}` | {default and f'`{default}`'} | {words.replace('|', '&#124;')} |" for name, default, words in rows
    ]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *lines])


def page() -> str:
    modules = {verb: import_module(f"splat_thermal.{verb}") for verb in VERBS}
    schemas = {verb: module.job.__annotations__["settings"] for verb, module in modules.items()}
    parts = [OPENING]
    for verb, schema in schemas.items():
        parts += [f"## {verb}", str(modules[verb].__doc__).strip()]
        rows = entries(schema)
        if verb != "train" and issubclass(schema, schemas["train"]):
            rows = [row for row in rows if row not in entries(schemas["train"])]
            parts += ["Beside the settings of [train](#train), it has these."] * bool(rows)
        for group, members in groupby(rows, attrgetter("group")) if verb == "train" else [("", rows)] * bool(rows):
            parts += [f"### {group}"] * bool(group) + [table(list(members))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
