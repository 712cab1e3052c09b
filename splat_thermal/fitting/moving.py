"""What a fit does about movers: it heeds them little in each step, and at its end finds them in every frame."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from splat_thermal.fitting.fit import Fit
from splat_thermal.movers.blobs import Blob, find_blobs, surprise
from splat_thermal.movers.heeding import CELLS, heed_cells
from splat_thermal.movers.keeping import keep
from splat_thermal.movers.linking import Chain, Linker
from splat_thermal.movers.sightings import Sighting

INSTANT = 0.002  # Seconds.
FEWEST_STEPS = 100  # With fewer, the scene is so rough that its flaws pass for movers.


def heed(error: Tensor, image: Tensor, usable: Tensor) -> Tensor | None:
    """`[H, W]`: how much each pixel of a prediction's error is to count, or None if the frame shows no mover."""
    pitch = max(error.shape[1] // CELLS, 1)
    coarse = avg_pool2d(torch.stack([-error, image, usable]), pitch, ceil_mode=True).cpu().numpy()
    if (cells := heed_cells(*coarse)) is None:
        return None
    return interpolate(torch.from_numpy(cells).to(error)[None, None], error.shape)[0, 0]


class Search:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.sensor, self.times = fit, fit.model.sensor, fit.model.sensor.motion.times.numpy()
        self.size = np.array([self.sensor.lens.width, self.sensor.lens.height])
        self.found: dict[int, tuple[list[Blob], np.ndarray]] = {}

    def look(self, frame: int, image: Tensor) -> None:
        """At a frame, given the prediction that has just been drawn."""
        usable, predicted = self.fit.usable.cpu().numpy(), image.cpu().numpy()
        residual = (self.fit.target(frame).cpu().numpy() - predicted) * usable
        blobs = find_blobs(frame, residual, surprise(residual, predicted, usable))
        self.found[frame] = blobs, self._drifts(frame, blobs) if blobs else np.empty((0, 2))

    def _drifts(self, frame: int, blobs: list[Blob]) -> np.ndarray:
        """`[N, 2]`: the pixels a second at which the scene behind each blob moves."""
        drawn = self.fit.model.gaussians.drawn
        assert drawn
        lens, centres = self.sensor.lens, np.array([blob.centre for blob in blobs])
        depths = drawn.first_inverse_depths.cpu().numpy()
        columns, rows = (centres / [lens.width, lens.height] * depths.shape[::-1]).astype(int).T
        rays = np.c_[lens.unproject(centres), np.ones(len(blobs))]
        now, later = (self.sensor.pose(frame, since).numpy() for since in (0.0, INSTANT))
        ends = (rays @ now[:, :3].T + depths[rows, columns, None] * (now - later)[:, 3]) @ later[:, :3]
        before, after = (lens.project(torch.from_numpy(x[:, :2] / x[:, 2:])).numpy() for x in (rays, ends))
        return (after - before) / INSTANT

    def _chains(self) -> list[Chain]:
        linker = Linker(self.times)
        for frame in sorted(self.found):
            linker.add(frame, *self.found[frame])
        return linker.chains

    def has_tracks(self) -> bool:
        return any(chain.verdict(self.times, self.size)[1] for chain in self._chains())

    def finish(self) -> None:
        model, sensor = self.fit.model, self.sensor
        delay = sensor.delay + sensor.timing[2].item() * model.delays

        def sight(frame: int) -> Sighting:
            return Sighting(sensor, model.gaussians, self.fit.request(frame, True), self.fit.target(frame), delay)

        keep(model.movers, self._chains(), sight, self.times, self.size)
