"""What a recording's counts stand for. Everything inside works on counts, which are linear in radiance."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Values:
    """Holds plain values only, since checkpoints store it. The defaults say that counts are all there is."""

    unit: str = "counts"  # Of `shown`: "°C" for a radiometric source.
    floating: bool = False  # Whether whole counts would not give the source's values back, so that outputs are floats.

    def shown(self, counts: np.ndarray) -> np.ndarray:
        """In `unit`."""
        return counts
