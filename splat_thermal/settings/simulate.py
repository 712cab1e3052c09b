"""The settings of `simulate`."""

from dataclasses import dataclass, field

from splat_thermal.settings.schema import required, setting
from splat_thermal.simulation.settings import SimulationSettings


@dataclass
class SceneSettings:
    scene: str | None = setting(None, "One of the built-in scenes", hidden=True)


@dataclass
class SimulateSettings:
    data: SceneSettings = field(default_factory=SceneSettings)
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    out: str | None = setting(None, "The folder for the dataset", path=True)
    overwrite: bool = setting(False, "Replace a dataset that is there")

    def check(self) -> None:
        required("+scene", self.data.scene, "indoor_fast or another of the built-in scenes")
        required("out", self.out, "FOLDER for the dataset")
        self.simulation.check()
