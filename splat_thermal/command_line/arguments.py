"""Settings as users type them."""

import os
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import declared, flatten, marked
from splat_thermal.storage import shipped


def groups_of(schema: type) -> list[str]:
    """The folders of `conf/` that apply: each is known by a setting that its files set."""
    names = declared(schema)
    return [
        group
        for group, name in (("scene", "data.scene"), ("sensor", "sensor.tau"), ("method", "method.name"))
        if name in names
    ]


def defaults(schema: type) -> dict[str, Any]:
    hidden = marked(schema, "hidden")
    return {name: value for name, value in flatten(asdict(schema())).items() if name not in hidden}


def options(group: str) -> list[str]:
    return sorted(file.stem for file in (shipped("conf") / group).glob("*.yaml"))


def for_hydra(argument: str, schema: type, sweeps: bool) -> str:
    """A setting as Hydra must be given it to mean what the user typed."""
    key, _, value = argument.partition("=")
    name, groups, known = key.lstrip("+"), groups_of(schema), defaults(schema)
    if name.startswith(("hydra.", "hydra/")):
        return argument
    if name not in (*known, *groups):
        close = [other for other in known if other.endswith(f".{name}")] or get_close_matches(name, [*known, *groups])
        advice = f"Did you mean {' or '.join(close)}?" if close else "--help lists them."
        raise InputError(f"There is no setting {name}. {advice}")
    if "," in value and not (sweeps or name in marked(schema, "path")):
        raise InputError(f"{argument} has a comma. Write decimals with a point; to sweep over values, add --multirun.")
    if name in groups:
        if unknown := [choice for choice in value.split(",") if choice not in options(name)]:
            raise InputError(f"There is no {name} {unknown[0]!r}. Choose from: {', '.join(options(name))}.")
        name = name if name != "scene" else "+scene" if "sensor" in groups else "data.scene"
    elif name in ("sensor.tau", "sensor.readout"):
        value = value.replace("estimate", "null")
    elif name in marked(schema, "path") and not value:
        raise InputError(f"{name}= names no path.")
    elif name in marked(schema, "path") and value != "null" and not (value[0] == value[-1] and value[0] in "'\""):
        paths = value.split(",") if sweeps and name != "out" and not Path(value).exists() else [value]
        value = ",".join(quoted(os.path.expanduser(path)) for path in paths)  # noqa: PTH111 (Path's raises on ~name)
    return f"{name}={value}"


def quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
