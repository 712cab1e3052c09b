"""The settings of `train`."""

from dataclasses import dataclass, field
from operator import attrgetter

from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.schema import setting, within
from splat_thermal.simulation.settings import SimulationSettings


@dataclass
class SensorSettings:
    tau: float | None = setting(None, "The time constant in seconds, such as 0.008, or `estimate`")
    readout: float | None = setting(None, "Seconds from the first row to the last, such as 0.0142, or `estimate`")
    delay: float = setting(0.0, "Seconds from a frame's timestamp to its first row")
    exposure: float = setting(0.0, "Seconds of a box exposure centred on each row's time")
    offset: bool = setting(True, "Fit an offset for each pixel")
    gain: bool = setting(True, "Fit a gain for each pixel")

    def check(self) -> None:
        for name in ("tau", "readout", "exposure"):
            within(f"sensor.{name}", getattr(self, name), 0, 0.25, " seconds")
        within("sensor.delay", self.delay, -0.25, 0.25, " seconds")


@dataclass(frozen=True)
class Timing:
    """A sensor's timing, with nothing left unknown."""

    tau: float = 0.0
    readout: float = 0.0
    delay: float = 0.0

    @property
    def middle(self) -> float:
        """From a frame's timestamp to the mean moment that it shows."""
        return self.delay - self.tau + self.readout / 2


@dataclass
class RefineSettings:
    """Which given values the fit may correct."""

    poses: bool = setting(True, "Correct the poses")
    time_offset: bool = setting(True, "Find the shift between the frames' clock and the poses'")
    mounting: bool = setting(True, "Correct the thermal camera's rotation on its rig")
    readout: bool = setting(True, "Correct a readout time that was given")
    lens: bool | None = setting(None, "Correct the lens. By default, only one that was estimated")
    levels: bool = setting(True, "Fit a level for each frame")
    gains: bool | None = setting(None, "Fit a gain for each frame. By default, only for 8-bit frames")


@dataclass
class MethodSettings:
    name: str = setting("thermal", "What outputs call it", hidden=True)
    renders: int = setting(0, "Full renders for each frame, blended by row. With 0, key views are sampled")
    velocities: bool = setting(False, "Fit each frame's velocity")
    delays: bool = setting(
        False, "Take the time offset for a delay of the rows, so that the clocks stay as given", hidden=True
    )
    lacks: list[str] = setting([], "The settings that it has no use for, which must stay off", hidden=True)


@dataclass
class TrainSettings:
    steps: int | None = setting(
        None, "The fit's length in steps, such as 3000. By default it follows from the recording"
    )
    seconds: float | None = setting(None, "The fit's length in seconds, such as 300")
    gaussians: int | None = setting(None, "The most Gaussians that the scene may have, such as 500000")

    def check(self) -> None:
        within("train.steps", self.steps, 0)
        within("train.seconds", self.seconds, 0.1, unit=" seconds")
        within("train.gaussians", self.gaussians, 1000, 20_000_000)
        if self.steps is not None and self.seconds is not None:
            raise InputError("Give train.steps or train.seconds, not both.")


@dataclass
class RunSettings:
    data: DataSettings = field(default_factory=DataSettings)
    sensor: SensorSettings = field(default_factory=SensorSettings)
    method: MethodSettings = field(default_factory=MethodSettings)
    refine: RefineSettings = field(default_factory=RefineSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    seed: int = setting(0, "Of the order in which frames are fitted")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    out: str | None = setting(None, "The run folder. The same settings resume what is there", path=True)
    overwrite: bool = setting(False, "Replace a run that has other settings")

    def check(self) -> None:
        for group in (self.data, self.sensor, self.train, self.simulation):
            group.check()
        within("method.renders", self.method.renders or None, 2, 256)
        within("seed", self.seed, 0, 2**32)
        for name in self.method.lacks:
            if attrgetter(name)(self) != 0:
                raise InputError(f"method={self.method.name} has no use for {name}, and would ignore it. Leave it out.")
        if self.refine.gains and not self.refine.levels:
            raise InputError("refine.gains needs refine.levels.")
        if not self.simulates and self.simulation != SimulationSettings():
            raise InputError("The simulation settings are for a built-in scene, and would be ignored with a recording.")

    @property
    def simulates(self) -> bool:
        return self.data.scene is not None and self.data.root is None
