"""What a fit does about movers: it keeps them out of each step, and at its end finds them in every frame."""

from collections.abc import Iterable
from itertools import starmap

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from splat_thermal.fitting.fit import Fit
from splat_thermal.movers.blobs import Blob, find_blobs, noise_of
from splat_thermal.movers.gaze import Gaze
from splat_thermal.movers.heeding import CELLS, heed_cells, is_calm
from splat_thermal.movers.keeping import keep
from splat_thermal.movers.linking import link
from splat_thermal.movers.sightings import Sighting
from splat_thermal.threads import threaded

FEWEST_STEPS = 100  # With fewer, the scene is so rough that its flaws pass for movers.
SPARED_BYTES = 128 * 2**20  # Of residuals, which spare drawing their frames again.
DOUBT_UNTIL = 0.15  # Of the fit. By then a large static thing has been learned, however little it was heeded.


def heeded(fit: Fit, predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """As `Fit.matched` away from the movers, and the `target` with nearly that prediction in their place.

    The gradient that comes back to `predicted` is cut there too, since the loss reaches across a mover's outline.
    """
    image, level, gain = fit.matched(predicted.detach(), target)
    if not fit.settings.finds_movers or is_calm(residual := _coarse((target - image).mul_(fit.usable))):
        return image, level, gain, target
    if (cells := heed_cells(residual, _coarse(image), _coarse(fit.usable), fit.progress < DOUBT_UNTIL)) is None:
        return image, level, gain, target
    heed = interpolate(torch.from_numpy(cells).to(image)[None, None], image.shape)[0, 0]
    image, level, gain = fit.matched(predicted.detach(), target, heed)  # Or the level and the scene drift apart.
    if predicted.requires_grad:
        pull = heed * (target - image).sign()
        predicted.register_hook(lambda slope: slope.where(heed == 1, -pull))
    return image, level, gain, image.lerp(target, heed)


def _coarse(image: Tensor) -> np.ndarray:
    return avg_pool2d(image[None], max(image.shape[1] // CELLS, 1), ceil_mode=True)[0].cpu().numpy()


class Search:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.gaze = fit, Gaze(fit.model.sensor)
        self.blobs: list[Blob] = []
        self.residuals: dict[int, np.ndarray] = {}

    def look(self, predictions: Iterable[tuple[int, Tensor]], may_carry: bool) -> None:
        """At frames, each with the prediction that has just been drawn."""
        fit, usable = self.fit, self.fit.usable.cpu().numpy()

        def fetched(frame: int, image: Tensor) -> tuple:
            drawn = fit.model.gaussians.drawn
            assert drawn
            images = (fit.target(frame) - image) * fit.usable, image, drawn.first_inverse_depths
            return frame, *(each.cpu().numpy() for each in images)

        def searched(view: tuple) -> tuple[int, np.ndarray, list[Blob]]:
            frame, residual, predicted, depths = view
            return frame, residual, find_blobs(frame, residual, predicted, noise_of(residual, usable), depths)

        for frame, residual, blobs in threaded(searched, starmap(fetched, predictions)):
            self.blobs += blobs
            room = 2 * residual.size * len(self.residuals) < SPARED_BYTES
            if may_carry and room and any(blob.loud for blob in blobs) and not fit.held_out[frame]:
                self.residuals[frame] = residual.astype(np.float16)

    def has_tracks(self) -> bool:
        return any(chain.verdict(self.gaze)[1] for chain in link(self.blobs, self.gaze))

    def finish(self) -> None:
        fit, model, sensor, usable = self.fit, self.fit.model, self.fit.model.sensor, self.fit.usable.cpu().numpy()
        delay = sensor.delay + sensor.timing[2].item() * model.delays

        def sight(frame: int) -> Sighting:
            request, target, residual = fit.request(frame, True), fit.target(frame), self.residuals.get(frame)
            if residual is None:
                residual = (target - fit.predict(frame, True)).cpu().numpy()
            return Sighting.of(sensor, model.gaussians, request, target, residual, usable, delay)

        keep(model.movers, self.blobs, sight, self.gaze)
