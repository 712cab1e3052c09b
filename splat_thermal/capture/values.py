"""What a recording's counts stand for. Everything inside works on counts, which are linear in radiance."""

import re
from dataclasses import dataclass

import numpy as np

ZERO_CELSIUS = 273.15
COLDEST = 100.0  # Kelvin. Counts below Planck's curve, as of a clear sky or a hole in the scene, are shown as this.
# Planck's law at 10 um, for sources that hold temperatures and no curve of their own: 100 counts a kelvin at 300 K.
LONG_WAVE = 7.5e5, 1438.8, 1.0, 0.0
DEGREES = {
    "celsius": (1.0, 0.0),
    "kelvin": (1.0, -ZERO_CELSIUS),
    "fahrenheit": (5 / 9, -160 / 9),
}  # Size and zero in °C.


@dataclass(frozen=True)
class Values:
    """Holds plain values only, since checkpoints store it. The defaults say that counts are all there is."""

    unit: str = "counts"  # Of `shown`: "°C" for a radiometric source.
    floating: bool = False  # Whether the source's numbers are not whole, so that outputs are floats.
    planck: tuple[float, float, float, float] | None = None  # counts = R / (exp(B / kelvin) - F) + O
    linear: tuple[float, float] | None = None  # °C = a * number + b, if the source's numbers are linear in temperature.
    step: float = 1.0  # What one count is in the source's numbers, if those are of no known unit.

    def shown(self, counts: np.ndarray) -> np.ndarray:
        """In `unit`."""
        if self.planck is None:
            return counts if self.step == 1 else counts * self.step
        r, b, f, o = self.planck
        signal = np.maximum(np.asarray(counts, np.float64) - o, r / (np.exp(b / COLDEST) - f))
        return b / np.log(np.maximum(r / signal + f, 1.01)) - ZERO_CELSIUS

    def counts(self, shown: np.ndarray) -> np.ndarray:
        """The inverse of `shown`."""
        if self.planck is None:
            return shown / self.step
        r, b, f, o = self.planck
        return r / (np.exp(b / np.maximum(np.asarray(shown, np.float64) + ZERO_CELSIUS, COLDEST)) - f) + o

    def stored(self, counts: np.ndarray) -> np.ndarray:
        """As the source's files hold them, before any rounding."""
        return counts * self.step if self.linear is None else (self.shown(counts) - self.linear[1]) / self.linear[0]


def stated(unit: str | bytes, per_count: float = 1.0, at_zero: float = 0.0) -> Values:
    """For numbers that are `at_zero + per_count * number` degrees. A unit that is not of temperature gives counts."""
    word = re.sub(r"deg(rees?)?|[^a-z]", "", (unit.decode() if isinstance(unit, bytes) else str(unit)).lower())
    for name, (size, zero) in DEGREES.items():
        if word in (name, name[0]):
            return Values("°C", planck=LONG_WAVE, linear=(size * per_count, size * at_zero + zero))
    return Values()
