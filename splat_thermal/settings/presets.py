"""The presets in `conf/`, read without Hydra."""

from typing import Any

import yaml

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import flatten
from splat_thermal.storage import shipped


def options(group: str) -> list[str]:
    return sorted(file.stem for file in (shipped("conf") / group).glob("*.yaml"))


def check_option(group: str, name: str) -> None:
    if name not in options(group):
        raise InputError(f"There is no {group} {name!r}. Choose from: {', '.join(options(group))}.")


def preset(group: str, name: str) -> dict[str, Any]:
    """What a sensor or a method sets, by dotted names."""
    check_option(group, name)
    text = (shipped("conf") / group / f"{name}.yaml").read_text(encoding="utf-8")
    return flatten(yaml.safe_load(text), "" if text.startswith("# @package _global_") else f"{group}.")
