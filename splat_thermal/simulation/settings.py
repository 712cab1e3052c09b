"""What a user can choose about a simulated capture."""

import math
from dataclasses import dataclass

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import setting

LENSES = ("radtan", "equidistant")
MOVERS = ("figure", "ball", "target")
_RANGES = {
    "seconds": (0.05, math.inf, "seconds"),
    "width": (32, 4096, "pixels"),
    "tau": (0, 0.1, "seconds"),
    "readout": (0, 0.1, "seconds"),
    "delay": (-0.1, 0.1, "seconds"),
    "exposure": (0, 0.1, "seconds"),
    "noise": (0, 1000, "counts"),
    "pattern": (0, 1000, "counts"),
    "ball_speed": (3, 30, "metres a second"),
}


@dataclass
class SimulationSettings:
    """The clip's length and the thermal camera. Times are in seconds, and the defaults are the FLIR ADK's."""

    seconds: float = setting(3.0, "The clip's length in seconds")
    onward: bool = setting(False, "Walk on through a row of rooms, and not round one. Indoors only")
    width: int = setting(320, "Of a thermal frame, in pixels. Its height and the monochrome frames' size follow")
    tau: float = setting(0.008, "The pixels' time constant in seconds, or 0 for no lag")
    readout: float = setting(0.01423, "Seconds from the first row to the last, or 0 for a global shutter")
    delay: float = setting(0.0005, "Seconds from the trigger to the first row")
    exposure: float = setting(0.0, "Seconds of a box exposure centred on each row's time")
    noise: float = setting(3.0, "Counts rms, new in each frame")
    pattern: float = setting(9.0, "Counts rms of the fixed offset. The spread of the gain is in proportion")
    lens: str = setting("radtan", "The thermal camera's: radtan or equidistant")
    movers: list[str] = setting([], "What moves in the scene: any of [figure,ball,target]")
    ball_speed: float = setting(7.0, "Of the thrown ball, in metres a second")
    target_kelvin: float | None = setting(None, "The target's kelvin above the scene's level, if not the scene's own")
    seed: int = setting(0, "Of the textures, the fixed pattern, the noise and where movers start")

    def check(self) -> None:
        """Raise an `InputError` for the first value that cannot be simulated."""
        for name, (low, high, unit) in _RANGES.items():
            value = getattr(self, name)
            if not (math.isfinite(value) and low <= value <= high):
                allowed = f"at least {low}" if math.isinf(high) else f"from {low} to {high}"
                raise InputError(f"simulation.{name} is in {unit} and must be {allowed}, not {value}.")
        if not isinstance(self.width, int):
            raise InputError(f"simulation.width must be a whole number, not {self.width}.")
        if not isinstance(self.seed, int) or self.seed < 0:
            raise InputError(f"simulation.seed must be a whole number, 0 or more, not {self.seed}.")
        if not set(self.movers) <= set(MOVERS) or len(set(self.movers)) < len(self.movers):
            raise InputError(f"simulation.movers takes any of [{','.join(MOVERS)}], each once, not {self.movers}.")
        if "ball" not in self.movers and self.ball_speed != SimulationSettings.ball_speed:
            raise InputError("simulation.ball_speed would be ignored without simulation.movers=[ball].")
        if self.target_kelvin is not None and not ("target" in self.movers and abs(self.target_kelvin) <= 100):
            raise InputError("simulation.target_kelvin is from -100 to 100, and needs simulation.movers=[target].")
        if self.lens not in LENSES:
            raise InputError(f"simulation.lens must be {' or '.join(LENSES)}, not {self.lens!r}.")
