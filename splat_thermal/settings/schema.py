"""How a setting is declared, listed and checked."""

import math
from dataclasses import Field, field, fields, is_dataclass
from typing import Any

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


def required(name: str, value: str | None, example: str) -> None:
    if not value:
        raise InputError(f"Give {name}={example}.")


def within(name: str, value: float | None, low: float, high: float = math.inf, unit: str = "") -> None:
    if value is not None and not (low <= value <= high and math.isfinite(value)):
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be {limits}{unit}, not {value}.")
