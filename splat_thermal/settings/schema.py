"""How a setting is declared, listed and checked."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import Field, field, fields, is_dataclass
from difflib import get_close_matches
from functools import reduce
from typing import Any, get_args, get_origin

from splat_thermal.errors import InputError


def setting(default: Any, words: str, *, path: bool = False, hidden: bool = False) -> Any:
    """`words` are for `--help`, with the unit and an example. A `hidden` setting is set only by a group's file."""
    metadata = {"words": words, "path": path, "hidden": hidden}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def declared(schema: Any, prefix: str = "") -> dict[str, Field]:
    """A schema's settings by their dotted names."""
    found: dict[str, Field] = {}
    for entry in fields(schema):
        name = prefix + entry.name
        found |= declared(entry.type, f"{name}.") if is_dataclass(entry.type) else {name: entry}
    return found


def marked(schema: type, mark: str) -> list[str]:
    """The settings that are a `path`, or `hidden`."""
    return [name for name, entry in declared(schema).items() if entry.metadata.get(mark)]


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def check_name(name: str, known: Collection[str]) -> None:
    if name not in known:
        close = [other for other in known if other.endswith(f".{name}")] or get_close_matches(name, known)
        advice = f"Did you mean {' or '.join(close)}?" if close else "--help lists them."
        raise InputError(f"There is no setting {name}. {advice}")


def assigned[Settings](settings: Settings, values: Mapping[str, Any]) -> Settings:
    """`settings`, with Python's `values` put in by their dotted names. They become plain, as checkpoints need."""
    known = declared(settings)
    for name, value in values.items():
        check_name(name, known)
        entry, value = known[name], value.tolist() if hasattr(value, "tolist") else value
        kinds = (list,) if get_origin(entry.type) is list else get_args(entry.type) or (entry.type,)
        if entry.metadata.get("path") and isinstance(value, str | os.PathLike):
            value = os.path.expanduser(value)  # noqa: PTH111 (Path's raises on ~name)
        elif float in kinds and type(value) is int:
            value = float(value)
        if type(value) not in kinds:
            raise InputError(f"{name} cannot be {value!r}. {entry.metadata.get('words', '')}")
        *groups, last = name.split(".")
        setattr(reduce(getattr, groups, settings), last, value)
    return settings


def required(name: str, value: str | None, example: str) -> None:
    if not value:
        raise InputError(f"Give {name}={example}.")


def within(name: str, value: float | None, low: float, high: float = math.inf, unit: str = "") -> None:
    if value is not None and not (low <= value <= high and math.isfinite(value)):
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {limits}{unit}, not {value}.")


def one_of(name: str, value: str | None, *choices: str) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{name} must be {' or '.join(choices)}, not {value!r}.")
