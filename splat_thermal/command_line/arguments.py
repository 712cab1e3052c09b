"""Settings as users type them."""

import os
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import declared, flatten, marked
from splat_thermal.storage import shipped

HYDRAS_OWN = ("hydra.", "hydra/")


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


def name_of(argument: str, schema: type) -> str:
    """Which setting `NAME=VALUE` sets."""
    name, known = argument.partition("=")[0].lstrip("+"), [*defaults(schema), *groups_of(schema)]
    if name not in known and not name.startswith(HYDRAS_OWN):
        close = [other for other in known if other.endswith(f".{name}")] or get_close_matches(name, known)
        advice = f"Did you mean {' or '.join(close)}?" if close else "--help lists them."
        raise InputError(f"There is no setting {name}. {advice}")
    return name


def for_hydra(argument: str, schema: type, sweeps: bool) -> str:
    """A setting as Hydra must be given it to mean what the user typed."""
    name, value = name_of(argument, schema), argument.partition("=")[2]
    if name.startswith(HYDRAS_OWN):
        return argument
    groups, known = groups_of(schema), defaults(schema)
    is_path = name in marked(schema, "path")
    if isinstance(known.get(name), list):
        return f"{name}={_listed(value, is_path)}"
    if "," in value and not (sweeps or is_path):
        raise InputError(f"{argument} has a comma. Write decimals with a point; to sweep over values, add --multirun.")
    if name in groups:
        if unknown := [choice for choice in value.split(",") if choice not in options(name)]:
            raise InputError(f"There is no {name} {unknown[0]!r}. Choose from: {', '.join(options(name))}.")
        name = name if name != "scene" else "+scene" if "sensor" in groups else "data.scene"
    elif name in ("sensor.tau", "sensor.readout"):
        value = value.replace("estimate", "null")
    elif is_path and not value:
        raise InputError(f"{name}= names no path.")
    elif is_path and value != "null":
        paths = value.split(",") if sweeps and name != "out" and not Path(value).exists() else [value]
        value = value if _is_quoted(value) else ",".join(map(_path, paths))
    return f"{name}={value}"


def _listed(value: str, paths: bool) -> str:
    """The brackets may be left out, since some shells take them for a pattern."""
    inside = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    items = [item.strip() for item in inside.split(",") if item.strip()]
    return f"[{','.join(_path(item) if paths and not _is_quoted(item) else item for item in items)}]"


def _is_quoted(value: str) -> bool:
    return value[0] == value[-1] and value[0] in "'\""


def _path(typed: str) -> str:
    return quoted(os.path.expanduser(typed))  # noqa: PTH111 (Path's raises on ~name)


def quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
