"""How close a method's frames are to references. `train`, `evaluate` and `compare` all score through this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skimage.metrics import structural_similarity
from tqdm import tqdm

from splat_thermal.errors import InputError
from splat_thermal.fitting.model import Model
from splat_thermal.geometry.lens import Lens
from splat_thermal.quality.aprilgrid import Tags
from splat_thermal.quality.perceptual import SMALLEST_SIDE, Perceptual
from splat_thermal.quality.pictures import grey
from splat_thermal.quality.references import KINDS, References
from splat_thermal.sensor.model import Request

MEANS = "psnr", "psnr_levelled", "bias", "ssim", "lpips", "clipped"  # Over the frames. All else is summed.


@dataclass(frozen=True)
class Subject:
    """What is scored. It is told a frame's number, and never its reference."""

    restore: Callable[[int, Lens], np.ndarray]
    model: Model | None = None

    @staticmethod
    def of(model: Model) -> Subject:
        return Subject(model.picture, model)

    def image(self, frame: int, references: References, restored: bool = False) -> np.ndarray:
        """The counterpart of a reference, or else the `restored` frame, in counts as a file would hold them."""
        if references.kind == "held_out" and not restored:
            return self._predict(frame)
        counts, kind = self.restore(frame, references.lens), references.dtype
        return counts.round().clip(0, np.iinfo(kind).max) if kind.kind == "u" else counts

    @torch.no_grad()
    def _predict(self, frame: int) -> np.ndarray:
        """With nothing carried, and at the level that its fitted neighbours give."""
        if self.model is None:
            raise InputError("It has no scene to predict a held-out frame from, and can be scored only on references.")
        predicted = self.model.sensor(self.model.field, [Request(frame)])[0]
        return self.model.units.to_counts(predicted).cpu().numpy()


def psnr(errors: np.ndarray, peak: float) -> float:
    return float(10 * np.log10(peak**2 / max(np.square(errors, dtype=np.float64).mean(), 1e-9)))


def score(
    subject: Subject, references: References, perceptual: Perceptual | None = None, tags: Tags | None = None
) -> dict[str, Any]:
    peak = references.peak or (subject.model.units.spread if subject.model else 1.0)
    if perceptual and perceptual.metric and min(references.images.size) < SMALLEST_SIDE:
        perceptual = Perceptual(perceptual.network, missing=f"It needs frames of {SMALLEST_SIDE} pixels on a side.")
    rows: list[dict[str, float]] = []
    for index, frame in enumerate(tqdm(references.frames.tolist(), "Scoring", leave=False, disable=None)):
        image, reference = subject.image(frame, references), references.images[index].astype(np.float64)
        rows.append({} if references.kind == "none" else _closeness(image, reference, references, peak, perceptual))
        if tags:
            sharp = {"": subject.image(frame, references, True) if references.kind == "held_out" else image}
            sharp |= {} if references.kind in ("held_out", "none") else {"reference_": reference}
            rows[-1] |= _detection(tags, frame, sharp, references)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    result = {"kind": references.kind, "against": KINDS[references.kind], "frames": len(rows)}
    result |= {name: (np.mean if name in MEANS else np.sum)(values).item() for name, values in columns.items()}
    if "psnr" in columns:
        result |= {"peak": peak, "worst_psnr": min(columns["psnr"])}
        if perceptual:
            result |= {"lpips_network": perceptual.network, "lpips_missing": perceptual.missing}
    for whose in ("", "reference_"):
        if sum(columns.get("corners", [])) and f"{whose}detected" in columns:
            result[f"{whose}detection"] = sum(columns[f"{whose}detected"]) / sum(columns["corners"])
    return result | {"counts": list(references.counts), "notes": list(references.notes), "each_frame": columns}


def _closeness(
    image: np.ndarray, reference: np.ndarray, references: References, peak: float, perceptual: Perceptual | None
) -> dict[str, float]:
    usable = references.usable
    image, errors = np.where(usable, image, reference), (image - reference)[usable]
    if not np.isfinite(errors).all():  # On 8 bits they would pass for pixels.
        raise InputError("A frame or its reference has pixels that are not numbers. The fit may have diverged.")
    pair = grey(image, *references.counts), grey(reference, *references.counts)
    row = {
        "psnr": psnr(errors, peak),
        "psnr_levelled": psnr(errors - errors.mean(), peak),
        "bias": errors.mean().item(),
        "ssim": float(structural_similarity(*pair, data_range=255)),
        "clipped": np.mean(reference != reference.clip(*references.counts)).item(),
    }
    return row | ({"lpips": perceptual(*pair)} if perceptual and perceptual.metric else {})


def _detection(tags: Tags, frame: int, images: dict[str, np.ndarray], references: References) -> dict[str, float]:
    expected = tags.expected(frame, references.lens)
    row: dict[str, float] = {"corners": 4 * len(expected)}
    for whose, image in images.items():
        found = tags.found(grey(image, *references.counts))
        row |= {f"{whose}tags": len(found), f"{whose}detected": 4 * len(expected.keys() & set(found.tolist()))}
    return row
