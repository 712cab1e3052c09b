"""What every kind of output is given: a reel of pictures, which are rendered while the ones before are written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.fitting.model import Footage
from splat_thermal.geometry.lens import Lens
from splat_thermal.restoring.pictures import Restorer
from splat_thermal.restoring.shots import CameraPath, Shot
from splat_thermal.settings.restore import RestoreSettings
from splat_thermal.threads import threaded


@dataclass(frozen=True)
class Picture:
    index: int  # In the reel.
    shot: Shot
    counts: np.ndarray
    depth: np.ndarray | None


@dataclass(frozen=True)
class Reel:
    restorer: Restorer
    path: CameraPath
    stamps_ns: np.ndarray
    settings: RestoreSettings

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def footage(self) -> Footage:
        return self.restorer.model.footage

    @property
    def lens(self) -> Lens:
        return self.restorer.lens

    @property
    def description(self) -> str:
        return f"Restored by splat_thermal from {self.footage.label}"

    @property
    def camchain(self) -> str:
        origin = ", from a simulated recording" if self.footage.simulated else ""
        return f"# The lens of the restored frames{origin}.\n{format_camchain(self.lens)}"

    @property
    def unit(self) -> str | None:
        """What files call the unit of `stored`, if it gives floats."""
        if not (self.footage.values.floating or self.settings.format == "tiff"):
            return None
        return "celsius" if self.footage.values.planck else "counts"

    def stored(self, counts: np.ndarray) -> np.ndarray:
        """The recording's own whole numbers in its bit depth, or floats in `unit`."""
        return self.footage.values.shown(counts).astype(np.float32) if self.unit else self.footage.whole(counts)

    def play(self, write: Callable[[Picture], object], writers: int | None = 1) -> None:
        """One writer gets the pictures in order; None is one for each core. Only a few are ever held."""
        for _ in threaded(write, self._pictures(), writers):
            pass

    def _pictures(self) -> Iterator[Picture]:
        for index, stamp_ns in enumerate(tqdm(self.stamps_ns.tolist(), "Restoring", unit="frame", disable=None)):
            shot = self.path.at(stamp_ns)
            depth = self.restorer.depth(shot) if self.settings.depth else None
            yield Picture(index, shot, self.restorer.counts(shot), depth)
