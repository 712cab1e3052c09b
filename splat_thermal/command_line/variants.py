"""The settings of each method on each scene of a comparison."""

import shlex
from collections import Counter
from typing import NamedTuple, cast

from hydra import compose
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from splat_thermal.command_line.arguments import for_hydra
from splat_thermal.errors import InputError
from splat_thermal.settings.compare import BASELINES, USUAL_SECONDS, CompareSettings, Entry
from splat_thermal.settings.evaluate import ScoreSettings
from splat_thermal.settings.presets import options
from splat_thermal.settings.run import RunSettings

WHOLE = {"methods", "scenes", "marks", "method"}  # Settings of the comparison as a whole, which no item can have.
BUDGETS = {"train.steps", "train.seconds"}


class Item(NamedTuple):
    label: str
    name: str | None  # The method or the scene.
    overrides: dict[str, str]


def entries(settings: CompareSettings) -> list[Entry]:
    """A setting of the whole command goes to the entries that have a use for it, and one at least must."""
    shared = _by_name(HydraConfig.get().overrides.task)
    if "method" in shared:
        raise InputError("compare takes a list in place of method=, such as methods=[thermal,gsotm].")
    shared = {name: override for name, override in shared.items() if name not in {*WHOLE, "out"}}
    scenes = _items(settings.scenes, "scene", options("scene")) or [Item("", None, {})]
    methods = _items(settings.methods, "method", [*options("method"), *BASELINES])
    planned, unused = zip(*(_entry(scene, method, shared) for scene in scenes for method in methods), strict=True)
    if idle := set.intersection(*unused):
        raise InputError(f"None of these methods and scenes has a use for {min(idle)}. Leave it out.")
    return list(planned)


def _by_name(overrides: list[str]) -> dict[str, str]:
    return {override.partition("=")[0].lstrip("+"): override for override in overrides}


def _items(typed: list[str], group: str, choices: list[str]) -> list[Item]:
    items = []
    for text in typed:
        label, _, rest = text.rpartition(": ")
        try:
            words = shlex.split(rest)
        except ValueError as error:
            raise InputError(f"A quotation mark in the {group} {text!r} is not closed.") from error
        name = words.pop(0) if words and "=" not in words[0] else None
        if name not in choices and (name or group == "method"):
            hint = " A label's colon needs a space after it." * (":" in (name or ""))
            raise InputError(f"There is no {group} {name or text!r}. Choose from: {', '.join(choices)}.{hint}")
        if loose := [word for word in words if "=" not in word or word.partition("=")[0] in WHOLE]:
            raise InputError(f"{loose[0]!r} cannot stand in {text!r}. Write `LABEL: {group.upper()} NAME=VALUE ...`.")
        overrides = _by_name([for_hydra(word, CompareSettings, False) for word in words])
        items.append(Item(label or text, name, overrides))
    if twice := [label for label, count in Counter(item.label for item in items).items() if count > 1]:
        raise InputError(f"Two of the {group}s are called {twice[0]!r}.")
    return items


def _entry(scene: Item, method: Item, shared: dict[str, str]) -> tuple[Entry, set[str]]:
    """With the shared settings that it has no use for."""
    own = _by_name([f"+scene={scene.name}"] * bool(scene.name)) | scene.overrides | method.overrides
    presets = [] if method.name in BASELINES else [f"method={method.name}"]

    def composed(without: set[str]) -> CompareSettings:
        overrides = [override for name, override in (shared | own).items() if name not in without]
        return cast(CompareSettings, OmegaConf.to_object(compose("train", [*presets, *overrides])))

    displaced = BUDGETS - own.keys() if BUDGETS & own.keys() else set()
    first = composed(displaced)
    unused = {*first.ignored(), *([] if first.data.scene else ["data.root"])}
    unused |= {name for name in shared if name.startswith("simulation.") and not first.simulates}
    unused -= method.overrides.keys()
    settings = composed(displaced | unused) if unused else first
    if not BUDGETS & (shared | own).keys() and not settings.out:
        settings.train.seconds = USUAL_SECONDS
    entry = Entry(scene.label, method.label, str(method.name), *map(settings.part, (RunSettings, ScoreSettings)))
    try:
        entry.run.check()
        entry.scoring.check()
    except InputError as error:
        raise InputError(f"{' on '.join(filter(None, (method.label, scene.label)))}: {error}") from error
    return entry, unused & shared.keys()
