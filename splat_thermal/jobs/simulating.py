"""The built-in scenes, written where the user asks or into the cache."""

from pathlib import Path

from splat_thermal.settings.simulate import SimulateSettings
from splat_thermal.simulation import dataset
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.storage import cached, digest, shipped


def simulate(settings: SimulateSettings) -> None:
    assert settings.data.scene and settings.out
    dataset.write_dataset(settings.data.scene, settings.simulation, Path(settings.out), settings.overwrite)
    print(f"Wrote the simulated {settings.data.scene} to {settings.out}")


def built_in(scene: str, settings: SimulationSettings) -> Path:
    """The root of a dataset that holds `scene`. It is simulated once for each version of the simulator."""
    sources = sorted(
        [*Path(dataset.__file__).parent.glob("*.py"), *shipped("assets/scenes").glob("*.yaml")],
        key=lambda path: path.name,
    )
    key = digest(scene, settings, *(source.read_bytes() for source in sources))
    return cached("scenes", key, lambda root: dataset.write_dataset(scene, settings, root))
