"""The built-in scenes, written where the user asks or into the cache."""

import shlex
from functools import partial
from pathlib import Path

from splat_thermal.errors import writing
from splat_thermal.settings.simulate import SimulateSettings
from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.scenes import describe_place, load_scene
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.storage import cached, digest


def simulate(settings: SimulateSettings) -> None:
    assert settings.data.scene and settings.out
    with writing(Path(settings.out)):
        write_dataset(settings.data.scene, settings.simulation, Path(settings.out), settings.overwrite)
    print(f"Wrote the simulated {settings.data.scene} to {settings.out}")
    print(f"Next: splat-thermal train +scene={settings.data.scene} data.root={shlex.quote(settings.out)}")


def built_in(scene: str, settings: SimulationSettings) -> Path:
    """The root of a dataset in the cache that holds `scene`."""
    key = digest(scene, settings, describe_place(load_scene(scene).place))
    return cached("scenes", key, partial(write_dataset, scene, settings))
