"""What a user can choose about a simulated capture."""

import math
from dataclasses import dataclass

from splat_thermal.errors import InputError

LENSES = ("radtan", "equidistant")
_RANGES = {
    "seconds": (0.05, math.inf, "seconds"),
    "width": (32, 4096, "pixels"),
    "tau": (0, 0.1, "seconds"),
    "readout": (0, 0.1, "seconds"),
    "delay": (-0.1, 0.1, "seconds"),
    "exposure": (0, 0.1, "seconds"),
    "noise": (0, 1000, "counts"),
    "pattern": (0, 1000, "counts"),
}


@dataclass
class SimulationSettings:
    """The clip's length and the thermal camera. Times are in seconds, and the defaults are the FLIR ADK's."""

    seconds: float = 3.0
    width: int = 320  # Of a thermal frame. Its height and the monochrome frames' size follow.
    tau: float = 0.008
    readout: float = 0.01423  # The whole frame's.
    delay: float = 0.0005  # From the trigger to the first row.
    exposure: float = 0.0  # A box centred on each row's time.
    noise: float = 3.0  # Counts rms, new in each frame.
    pattern: float = 9.0  # Counts rms of the fixed offset. The spread of the gain is in proportion.
    lens: str = "radtan"
    seed: int = 0  # Of the textures, the fixed pattern and the noise.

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
        if self.lens not in LENSES:
            raise InputError(f"simulation.lens must be {' or '.join(LENSES)}, not {self.lens!r}.")
