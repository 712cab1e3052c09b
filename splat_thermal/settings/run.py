"""The settings of `train`."""

from dataclasses import dataclass, field
from operator import attrgetter

from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.schema import declared, setting, within
from splat_thermal.simulation.settings import SimulationSettings

SEEDS = "dense", "sparse", "random"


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
    nerf: bool = setting(False, "Whether the scene is a NeRF", hidden=True)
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
    seeds: str = setting(
        "dense", "What the scene starts from: `dense`, `sparse` (the triangulated points alone) or `random` points"
    )
    movers: bool = setting(True, "Keep what moves out of the scene, and put it back in restored frames")

    def check(self) -> None:
        if self.seeds not in SEEDS:
            raise InputError(f"train.seeds must be one of {', '.join(SEEDS)}, not {self.seeds}.")
        within("train.steps", self.steps, 0)
        within("train.seconds", self.seconds, 0.1, unit=" seconds")
        within("train.gaussians", self.gaussians, 1000, 20_000_000)
        if self.steps is not None and self.seconds is not None:
            raise InputError("Give train.steps or train.seconds, not both.")


@dataclass
class NerfSettings:
    """For ngp, usb_nerf and trnerf."""

    coarse_to_fine: float = setting(
        0.1, "The share of a NeRF's fit over which its grid's levels are admitted (G2fR), such as 0.3, or 0 for at once"
    )
    rays: int | None = setting(None, "A NeRF's rays in each step, such as 8192. By default it follows from the device")
    nodes: int | None = setting(
        None, "A NeRF's rays for each pixel, over the sensor's kernel, such as 19. By default it follows from the blur"
    )
    table_bits: int | None = setting(
        None, "Each level of a NeRF's grid has 2 to this power entries, such as 19. By default it follows the scene"
    )

    def check(self) -> None:
        within("nerf.coarse_to_fine", self.coarse_to_fine, 0, 1)
        within("nerf.rays", self.rays, 256, 2**18)
        within("nerf.nodes", self.nodes, 1, 64)
        within("nerf.table_bits", self.table_bits, 10, 22)


@dataclass
class RunSettings:
    data: DataSettings = field(default_factory=DataSettings)
    sensor: SensorSettings = field(default_factory=SensorSettings)
    method: MethodSettings = field(default_factory=MethodSettings)
    refine: RefineSettings = field(default_factory=RefineSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    nerf: NerfSettings = field(default_factory=NerfSettings)
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    seed: int = setting(0, "Of the order in which frames are fitted")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    out: str | None = setting(None, "The run folder. The same settings resume what is there", path=True)
    overwrite: bool = setting(False, "Replace a run that has other settings")

    def check(self) -> None:
        for group in (self.data, self.sensor, self.train, self.nerf, self.simulation):
            group.check()
        within("method.renders", self.method.renders or None, 2, 256)
        within("seed", self.seed, 0, 2**32)
        if ignored := self.ignored():
            raise InputError(
                f"method={self.method.name} has no use for {ignored[0]}, and would ignore it. Leave it out."
            )
        if self.refine.gains and not self.refine.levels:
            raise InputError("refine.gains needs refine.levels.")
        if not self.simulates and self.simulation != SimulationSettings():
            raise InputError("The simulation settings are for a built-in scene, and would be ignored with a recording.")

    def ignored(self) -> list[str]:
        """The settings that are given, and that the method has no use for."""
        foreign = ["train.gaussians", "method.renders"] if self.method.nerf else list(declared(NerfSettings, "nerf."))
        if self.method.name != "thermal":
            foreign.append("train.movers")
        if self.sensor.tau == 0 and not self.sensor.exposure:
            foreign.append("nerf.nodes")
        changed = [name for name in foreign if attrgetter(name)(self) != attrgetter(name)(RunSettings())]
        return [name for name in self.method.lacks if attrgetter(name)(self) != 0] + changed

    @property
    def finds_movers(self) -> bool:
        """A rival never carries anything from a frame into its restoration."""
        return self.train.movers and self.method.name == "thermal"

    @property
    def simulates(self) -> bool:
        return self.data.scene is not None and self.data.root is None
