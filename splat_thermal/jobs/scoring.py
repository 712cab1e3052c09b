"""What a recording is scored against and with, given the settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from splat_thermal.capture.recording import Capture
from splat_thermal.capture.sources import Place
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.jobs.pseudo_truth import pseudo_references
from splat_thermal.quality.aprilgrid import Tags, read_board
from splat_thermal.quality.perceptual import load_perceptual
from splat_thermal.quality.references import References, dataset_references, named_references, near_slow, raw_references
from splat_thermal.quality.scores import Subject, score
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.evaluate import ScoreSettings

LACKS = {
    "dataset": "The recording comes with no reference for any of its frames.",
    "pseudo": "Pseudo ground truth needs a slow sequence, poses for both, and a frame near a slow pose.",
    "held_out": "This run held out no frames. Train it with data.holdout=8.",
}


class Scorer:
    def __init__(
        self,
        capture: Capture,
        data: DataSettings,
        settings: ScoreSettings,
        device: torch.device,
        lens: Lens | None = None,
    ) -> None:
        """`data` has its root filled in. Frames are restored through `lens`, or else through the capture's."""
        self.capture, self.data, self.settings, self.device = capture, data, settings, device
        board = Path(data.board or Path(data.root or "", "aprilgrid.yaml"))
        known = data.board or (data.root and board.exists())
        self.tags = Tags(capture, read_board(board) if known else None, settings.skip_rows)
        found = self._references(lens or capture.thermal.lens)
        if settings.near and found.kind not in ("truth", "dataset", "pseudo"):
            found = near_slow(found, capture, data)
        chosen = found.only(np.arange(settings.margin, len(found) - settings.margin, settings.every))
        if not len(chosen):
            raise InputError(" ".join([f"No frame is left to score with margin={settings.margin}.", *found.notes]))
        counts = (settings.counts[0], settings.counts[1]) if settings.counts else found.counts
        self.references = replace(chosen, counts=counts, peak=settings.peak or found.peak)

    def _references(self, lens: Lens) -> References:
        capture, data, settings = self.capture, self.data, self.settings
        if settings.references:
            return named_references(Place.of(settings.references), capture, data, lens, settings.lens == "undistorted")
        sources = {
            "dataset": lambda: dataset_references(capture, data, settings.near),
            "pseudo": lambda: pseudo_references(capture, data, settings, self.device),
            "held_out": lambda: raw_references("held_out", capture, data, lens),
            "none": lambda: raw_references("none", capture, data, lens),
        }
        for kind, source in sources.items():
            if settings.against in (kind, "auto") and (references := source()) is not None:
                return references
        raise InputError(LACKS[settings.against])

    def __call__(self, subject: Subject) -> dict[str, Any]:
        settings, references, perceptual = self.settings, self.references, None
        if settings.lpips != "off" and references.kind != "none":
            perceptual = load_perceptual(settings.lpips, settings.lpips_weights, self.device)
        scores = score(subject, references, perceptual, self.tags)
        scores["each_frame"]["stamp_ns"] = self.capture.thermal.stamps_ns[references.frames].tolist()
        if "detection" not in scores and (self.tags.board or scores["tags"] or scores.get("reference_tags")):
            scores["notes"].append(f"Tags are counted in place of the detection share, {self._why_no_share()}.")
        elif "detection" not in scores:  # There is no sign of a board.
            scores = {name: value for name, value in scores.items() if not name.endswith("tags")}
        return {"recording": self.capture.name, "simulated": self.capture.simulated} | scores

    def _why_no_share(self) -> str:
        if not self.capture.mono:
            return "as there are no monochrome images"
        if not self.tags.board:
            return "which needs data.board=APRILGRID.yaml"
        return "as the monochrome images show no such board in the thermal view"
