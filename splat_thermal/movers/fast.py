"""Sharpens a small, fast thing, by the model of DeFMO (Rozumnyi et al., CVPR 2021) and through the sensor's kernel.

An appearance F and a mask M move along a path over the known background B. What a pixel's reading has beyond the
static scene's is then the sum, over the kernel's bins, of weight * M * (F - B), each taken at that bin's time.
A few frames share F and M, which is the prior that they change slowly. Nothing is learned in advance.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from splat_thermal.movers.blobs import Blob, covered, crop
from splat_thermal.movers.patches import Patch
from splat_thermal.movers.sightings import Sighting

SHARED = 4  # Frames, or about as many, that share an appearance.
LARGEST = 0.04  # Of the frame's area.
SLOWEST = 0.3  # Of its own width, in a frame's time.
MOST_BINS, MOST_SAMPLES = 24, 120_000
ROUNDS = 70
SOFTNESS_COST, OUTLINE_COST, TEXTURE_COST = 0.03, 0.01, 0.1
KNEE = 0.05  # Of the contrast.
UNEXPLAINED = 0.1  # A fit that leaves more than this share of the residual's energy is refused.


@dataclass(frozen=True)
class Evidence:
    """`P` pixels about the blobs, with `B` bins each."""

    places: Tensor  # [P, 1, 2]
    times: Tensor  # [P, B], in half spans from the middle of the frames
    weights: Tensor  # [P, B]
    backgrounds: Tensor  # [P, B]
    residuals: Tensor  # [P]


def sharpened(blobs: list[Blob], sightings: list[Sighting], others: list[list[Blob]], track: int) -> list[Patch] | None:
    """None if it is slow, or if no rigid thing on a smooth path explains the blobs. `others` are each frame's rest."""
    moments = np.array([seen.time + seen.moment(blob.centre[1]) for blob, seen in zip(blobs, sightings, strict=True)])
    middle, half = moments.mean(), np.ptp(moments) / 2
    times, centres = (moments - middle) / half, np.array([blob.centre for blob in blobs])
    path = np.zeros((min(len(blobs), 3), 2))
    path[:2] = np.polynomial.polynomial.polyfit(times, centres, 1)
    speed, duration = np.linalg.norm(path[1]) / half, min(seen.kernel.duration for seen in sightings)
    axes = np.array([path[1], path[1, ::-1] * [-1, 1]]) / max(speed * half, 1e-9)
    length, width = np.median([np.ptp(blob.outline[:, 0] @ axes.T, axis=0) for blob in blobs], 0)
    if speed * duration < max(SLOWEST * width, 2):
        return None

    bins = min(math.ceil(speed * duration) + 1, MOST_BINS)
    pitch = math.ceil(math.sqrt(sum(blob.area for blob in blobs) * 2 * bins / MOST_SAMPLES))
    parts = [_evidence(*each, bins, pitch, middle, half) for each in zip(blobs, sightings, others, strict=True)]
    evidence = Evidence(*(torch.from_numpy(np.concatenate(column)).float() for column in zip(*parts, strict=True)))
    side = math.ceil((max(width, length - 0.7 * speed * duration) + 4) / pitch)
    sprite = Sprite(side, pitch, max(width / 2 - 1, 1.5), path)
    if not len(evidence.residuals) or not sprite.fit(evidence) < UNEXPLAINED:
        return None
    return [
        sprite.patch(blob.frame, track, (seen.time - middle) / half, half)
        for blob, seen in zip(blobs, sightings, strict=True)
    ]


def _evidence(
    blob: Blob, seen: Sighting, others: list[Blob], bins: int, pitch: int, middle: float, half: float
) -> tuple[np.ndarray, ...]:
    residual, margin = seen.images[1], 2 + round(0.15 * math.sqrt(blob.area))
    box = np.clip(blob.grown(margin), 0, residual.shape[::-1])
    own = (blob.mask(box, margin) > crop(covered(others, residual.shape, 0), box))[::pitch, ::pitch]
    columns, rows = (np.arange(first, last, pitch) for first, last in box.T)
    places, (ages, weights) = np.stack(np.meshgrid(columns, rows), -1)[own][:, None], seen.bins(bins)
    times = (seen.time - middle + seen.moment(places[..., 1]) + seen.age - ages) / half
    backgrounds = seen.backgrounds(rows, columns, bins)[own]
    return places, times, np.broadcast_to(weights, times.shape), backgrounds, crop(residual, box)[::pitch, ::pitch][own]


class Sprite:
    """`side` texels of `pitch` pixels each way. It starts as a plain disc, and may grow or shrink at a steady rate."""

    def __init__(self, side: int, pitch: int, radius: float, path: np.ndarray) -> None:
        self.extent, self.pitch = side * pitch, pitch
        self.offsets = (torch.arange(side) - (side - 1) / 2) * pitch
        self.mask = ((radius - torch.hypot(self.offsets, self.offsets[:, None])) / (2 * pitch) + 0.5).clamp(0, 1)
        self.texture, self.value, self.growth = torch.zeros(side, side), torch.zeros(()), torch.zeros(())
        self.path = torch.from_numpy(path).float()  # A polynomial's coefficients.

    def _seen(self, evidence: Evidence, powers: Tensor, layers: list[Tensor]) -> Tensor:
        """`[layers, P, B]`: what each sample meets, times its weight."""
        scale = 2 / self.extent / (1 + self.growth * evidence.times)
        grid = (evidence.places - powers @ self.path) * scale[..., None]
        return grid_sample(torch.stack(layers)[None], grid[None], align_corners=False)[0] * evidence.weights

    @torch.enable_grad()
    def fit(self, evidence: Evidence) -> float:
        """Returns the share of the residuals' energy that is left."""
        powers = evidence.times[..., None] ** torch.arange(len(self.path))
        (hidden,) = self._seen(evidence, powers, [self.mask])
        cover, own = hidden.sum(1), evidence.residuals + (hidden * evidence.backgrounds).sum(1)
        self.value += cover @ own / (cover @ cover + 1e-6)
        contrast, area = evidence.residuals.abs().max().item() + 1e-6, cover.sum().item() + 1
        rates = {self.mask: 0.08, self.texture: 0.01 * contrast, self.value: 0.03 * contrast, self.growth: 0.005}
        rates[self.path] = 0.03 * self.extent**0.75
        groups = [{"params": [tensor.requires_grad_()], "lr": rate} for tensor, rate in rates.items()]
        adam = torch.optim.Adam(groups, betas=(0.8, 0.95))
        for done in np.arange(ROUNDS) / ROUNDS:
            shown, hidden = self._seen(evidence, powers, [self.mask * (self.value + self.texture), self.mask])
            errors = (shown - hidden * evidence.backgrounds).sum(1) - evidence.residuals
            priors = done * SOFTNESS_COST * (self.mask * (1 - self.mask)).sum()
            priors = priors + OUTLINE_COST * _variation(self.mask) + TEXTURE_COST * _variation(self.texture / contrast)
            misfit = ((errors / contrast).square() + KNEE**2).sqrt().sum() / area
            adam.zero_grad()
            (misfit + priors / (self.mask.sum().item() + 1)).backward()
            for group, rate in zip(adam.param_groups, rates.values(), strict=True):
                group["lr"] = rate * min(1, 2 * (1 - done))
            adam.step()
            self.mask.data.clamp_(0, 1)
            self.growth.data.clamp_(-0.2, 0.2)
        return (errors.square().sum() / evidence.residuals.square().sum()).item() if self.mask.sum() > 1 else 1.0

    @torch.no_grad()
    def patch(self, frame: int, track: int, time: float, half: float) -> Patch:
        mask, path, offsets = self.mask.numpy(), self.path.double().numpy(), self.offsets.numpy()
        shown, scale = mask * (self.value + self.texture).numpy(), 1 + self.growth.item() * np.clip(time, -2, 2)
        shares = np.array([mask.sum(0), mask.sum(1)]) / mask.sum()
        middle = shares @ offsets
        size = 4 * np.sqrt(np.maximum(shares @ offsets**2 - middle**2, 0.1))  # A disc's diameter.
        polynomial = np.polynomial.polynomial
        motion = np.array(
            [polynomial.polyval(time, polynomial.polyder(path, order)) / half**order for order in range(3)]
        )
        motion[0] += scale * middle
        value, extent = float(shown.sum() / mask.sum()), np.full(2, scale * self.extent)
        patch = Patch(frame, track, motion, scale * size, value, -extent / 2 - scale * middle, extent)
        return patch.holding(np.dstack([shown, mask]))


def _variation(image: Tensor) -> Tensor:
    return (image.diff(dim=0)[:, 1:].square() + image.diff(dim=1)[1:].square() + 1e-3).sqrt().sum()
