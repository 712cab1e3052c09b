"""Settings as users type them."""

import os
import re
from dataclasses import Field, asdict
from pathlib import Path
from typing import Any, get_args

from splat_thermal.errors import InputError
from splat_thermal.settings.presets import check_option
from splat_thermal.settings.schema import check_name, declared, flatten, marked

HYDRAS_OWN = ("hydra.", "hydra/")
LIST_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^]]*]|[^,])+""")  # Quotes and brackets hide their commas.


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


def name_of(argument: str, schema: type) -> str:
    """Which setting `NAME=VALUE` sets."""
    name = argument.partition("=")[0].lstrip("+")
    if not name.startswith(HYDRAS_OWN):
        check_name(name, [*defaults(schema), *groups_of(schema)])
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
    if name in known and not sweeps:
        _check_kind(name, value, declared(schema)[name])
    if "," in value and not (sweeps or is_path):
        raise InputError(f"{argument} has a comma. Write decimals with a point; to sweep over values, add --multirun.")
    if name in groups:
        for choice in value.split(","):
            check_option(name, choice)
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
    items = filter(None, map(str.strip, LIST_ITEM.findall(inside)))
    return f"[{','.join(item if _is_quoted(item) else _path(item) if paths else quoted(item) for item in items)}]"


def _check_kind(name: str, value: str, entry: Field) -> None:
    """Says what a setting is for, where a word is given for a number. Hydra would take longer and say less."""
    if {int, float} & {entry.type, *get_args(entry.type)} and value.isalpha() and value not in ("null", "estimate"):
        raise InputError(f"{name} needs a number, not {value}. {entry.metadata.get('words', '').replace('`', '')}.")


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] and value[0] in "'\""


def _path(typed: str) -> str:
    return quoted(os.path.expanduser(typed))  # noqa: PTH111 (Path's raises on ~name)


def quoted(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
