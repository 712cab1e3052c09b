"""The built-in scenes' names, and their descriptions in `assets/scenes`."""

from dataclasses import dataclass
from typing import Any

import yaml

from splat_thermal.errors import InputError, reading
from splat_thermal.storage import shipped

PLACES = ("indoor", "outdoor")
PACES = ("slow", "medium", "fast")
SCENES = tuple(f"{place}_{pace}" for place in PLACES for pace in PACES)


@dataclass(frozen=True)
class Scene:
    """One place at one pace, with the window and the mean speeds of the TRNeRF sequence that it stands in for."""

    place: str
    pace: str
    window: tuple[float, float]
    metres_per_second: float
    degrees_per_second: float

    @property
    def name(self) -> str:
        return f"{self.place}_{self.pace}"

    @property
    def folder(self) -> str:
        return f"{self.pace}_{self.place}"


def describe_place(place: str) -> dict[str, Any]:
    """A place's description, as its file has it."""
    if place not in PLACES:
        raise InputError(f"There is no built-in place {place!r}. Choose {' or '.join(PLACES)}.")
    path = shipped("assets/scenes") / f"{place}.yaml"
    with reading(path, "a built-in scene"):
        return yaml.safe_load(path.read_text())


def load_scene(name: str) -> Scene:
    """The scene with a name like `indoor_fast`."""
    if name not in SCENES:
        raise InputError(f"There is no built-in scene {name!r}. Choose one of {', '.join(SCENES)}.")
    place, pace = name.split("_")
    entry = describe_place(place)["sequences"][pace]
    return Scene(place, pace, tuple(entry["window"]), entry["metres_per_second"], entry["degrees_per_second"])
