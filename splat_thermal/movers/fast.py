"""Sharpens a small, fast thing, by the model of DeFMO (Rozumnyi et al., CVPR 2021) and through the sensor's kernel.

An appearance and a mask move along a path over the known background. A few frames share them, which is the prior that
they change slowly. They start as a disc, and stay one if that leaves nothing to explain. Nothing is learned in advance.
"""

import math
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from splat_thermal.movers.backdrops import Clip, bin_count, pitch_for
from splat_thermal.movers.blobs import Blob
from splat_thermal.movers.discs import GROWTH, LEAST_RADIUS, RADIUS, VALUE, Disc, Evidence
from splat_thermal.movers.patches import Patch

SHARED = 3  # Frames, or about as many, that share an appearance.
SLOWEST = 0.3  # Of its own width, in a frame's time.
ROUNDS = 70
SOFTNESS_COST, OUTLINE_COST, TEXTURE_COST = 0.03, 0.01, 0.1
KNEE = 0.05  # Of the contrast.
PLAIN, UNEXPLAINED = 0.03, 0.1  # A disc that leaves less than the first is enough. Leaving the second is a failure.
SHAPELESS = 3.0  # A radius in pixels, below which no shape can be told.


def sharpened(clip: Clip, blobs: list[Blob], others: list[list[Blob]], discs: dict[Blob, Disc]) -> list[Sharp] | None:
    """One for each blob, or None if they are slow or no rigid thing explains them. `others` are each frame's rest."""
    sightings, known = [clip.sight(blob.frame) for blob in blobs], [discs[blob] for blob in blobs if blob in discs]
    moments = np.array([seen.time + seen.moment(blob.centre[1]) for blob, seen in zip(blobs, sightings, strict=True)])
    middle, half, centres = moments.mean(), np.ptp(moments) / 2, np.array([blob.centre for blob in blobs])
    path = np.zeros((3, 2))
    path[: min(len(blobs), 3)] = np.polynomial.polynomial.polyfit(moments - middle, centres, min(len(blobs) - 1, 2))
    disc = Disc(middle, np.r_[path[0], path[1], 2 * path[2], 0, 0, 0])
    axes, duration = np.array([path[1], path[1, ::-1] * [-1, 1]]) / (disc.speed + 1e-9), sightings[-1].kernel.duration
    length, width = np.median([np.ptp(blob.outline[:, 0] @ axes.T, axis=0) for blob in blobs], 0)
    if not known and disc.speed * duration < max(SLOWEST * width, 2):
        return None
    radius = np.median([each.numbers[RADIUS] for each in known] or [max(width / 2 - 1, LEAST_RADIUS)])
    disc = disc.having(RADIUS, radius).having(VALUE, np.median([each.numbers[VALUE] for each in known] or 0))

    bins, margin, parts, crowded = bin_count(disc, sightings[-1]), 2 + round(0.25 * radius), [], False
    pitch = pitch_for(max(blobs, key=lambda blob: blob.area), bins)
    for blob, rest in zip(blobs, others, strict=True):
        backdrop = clip.backdrop(discs.get(blob, disc), blob, box := blob.grown(margin), alone=blob not in discs)
        apart = [other.mask(box) for other in rest if other in discs or not backdrop.hosted.any()]
        parts.append(backdrop.evidence(disc, blob.mask(box, margin) > sum(apart), bins, pitch, exact=blob.strong))
        crowded |= bool(backdrop.hosted.any())
    evidence = Evidence(*(np.concatenate(column) for column in zip(*map(astuple, parts), strict=True)))
    if not len(evidence.noises):
        return None
    contrast = np.abs(evidence.residuals).max()
    spreads = radius * np.r_[1, 1, np.full(2, 1 / half), np.full(2, 1 / half**2), 0.2, 0.1 / half, 0]
    spreads[VALUE] = 0.3 * contrast if known else 10
    disc = disc.fitted(evidence, spreads)
    rough = evidence.unexplained(disc.explained(evidence))
    if known and rough < PLAIN:
        return [disc] * len(blobs)
    if (
        known
        and np.mean([part.unexplained(own.explained(part)) for part, own in zip(parts, known, strict=True)]) < rough / 3
    ):
        return [*known]  # It has bounced.
    if known and (radius < SHAPELESS or not blobs[0].strong):
        return [disc] * len(blobs)
    sprite = Sprite(disc, math.ceil((max(width, length - 0.7 * disc.speed * duration) + 4) / pitch), pitch, half)
    fine = evidence.unexplained(sprite.fit(evidence))
    if known and (crowded or rough < UNEXPLAINED):  # Carrying would take the host's pixels too.
        return [sprite if fine < rough / 2 else disc] * len(blobs)
    return [sprite] * len(blobs) if fine < UNEXPLAINED else None


class Sprite:
    """`side` texels of `pitch` pixels each way. Its times are in units of `half` a span, from the disc's own."""

    def __init__(self, disc: Disc, side: int, pitch: int, half: float) -> None:
        self.extent, self.middle, self.half, radius = side * pitch, disc.time, half, disc.numbers[RADIUS]
        self.offsets = (torch.arange(side) - (side - 1) / 2) * pitch
        self.mask = ((radius - torch.hypot(self.offsets, self.offsets[:, None])) / (2 * pitch) + 0.5).clamp(0, 1)
        self.texture, self.value = torch.zeros(side, side), torch.tensor(disc.numbers[VALUE]).float()
        self.growth = torch.tensor(disc.numbers[GROWTH] * half / radius).float().clamp(-0.2, 0.2)
        self.path = torch.tensor(disc.numbers[:6].reshape(3, 2) * [[1], [half], [half**2 / 2]]).float()

    @torch.enable_grad()
    def fit(self, evidence: Evidence) -> np.ndarray:
        """Returns what it explains of the residuals."""
        places, times, weights, backgrounds, residuals, noises = (torch.tensor(part) for part in astuple(evidence))
        times, backgrounds = ((times - self.middle) / self.half).float(), backgrounds.float()
        powers, contrast = times[..., None] ** torch.arange(3), residuals.abs().max().item() + 1e-6
        area, trust = residuals.abs().sum().item() / contrast + 1, (2 * KNEE * contrast / noises).clamp(max=1)
        rates = {self.mask: 0.08, self.texture: 0.01 * contrast, self.value: 0.03 * contrast, self.growth: 0.005}
        rates[self.path] = 0.03 * self.extent**0.75
        groups = [{"params": [tensor.requires_grad_()], "lr": rate} for tensor, rate in rates.items()]
        adam = torch.optim.Adam(groups, betas=(0.8, 0.95))
        for done in np.arange(ROUNDS) / ROUNDS:
            grid = (places - powers @ self.path) * (2 / self.extent / (1 + self.growth * times))[..., None]
            layers = torch.stack([self.mask * (self.value + self.texture), self.mask])
            shown, hidden = grid_sample(layers[None], grid[None], align_corners=False)[0] * weights
            explained = (shown - hidden * backgrounds).sum(1)
            priors = done * SOFTNESS_COST * (self.mask * (1 - self.mask)).sum()
            priors = priors + OUTLINE_COST * _variation(self.mask) + TEXTURE_COST * _variation(self.texture / contrast)
            misfit = (trust * (((explained - residuals) / contrast).square() + KNEE**2).sqrt()).sum() / area
            adam.zero_grad()
            (misfit + priors / (self.mask.sum().item() + 1)).backward()
            for group, rate in zip(adam.param_groups, rates.values(), strict=True):
                group["lr"] = rate * min(1, 2 * (1 - done))
            adam.step()
            self.mask.data.clamp_(0, 1)
            self.growth.data.clamp_(-0.2, 0.2)
        return explained.detach().numpy() * (self.mask.sum().item() > 1)

    @torch.no_grad()
    def patch(self, frame: int, track: int, time: float) -> Patch:
        time, half = (time - self.middle) / self.half, self.half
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


Sharp = Disc | Sprite


def _variation(image: Tensor) -> Tensor:
    return (image.diff(dim=0)[:, 1:].square() + image.diff(dim=1)[1:].square() + 1e-3).sqrt().sum()
