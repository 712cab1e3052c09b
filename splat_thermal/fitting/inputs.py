"""What a checkpoint keeps of its recording: enough to know it again, and to have its frames as they were placed."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.habits import unmended
from splat_thermal.capture.recording import Capture, Placement
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.storage import digest


def contents(capture: Capture, frames: Frames | None = None) -> str:
    """Tells one recording from another, whatever the dates of its files and whichever of its pixels are found bad."""
    stream, frames = capture.thermal, frames or unmended(capture.thermal.frames)
    sample = [frames[frame] for frame in range(0, len(stream), len(stream) // 16 + 1)]
    arrays = capture.poses.world_from_camera.round(6) if capture.poses else None, *sample, stream.mask
    return digest(stream.stamps_ns.tobytes(), stream.lens, *(array.tobytes() for array in arrays if array is not None))


def placing(opened: Capture, placed: Capture) -> dict[str, Any]:
    """What became of a capture on its way to the fit, in tensors and plain values."""
    stream, poses = placed.thermal, None if placed.placement.source == "given" else placed.path
    return {
        "checksum": opened.checksum,
        "kept": torch.tensor(np.isin(opened.thermal.frames.indices, stream.frames.indices)),
        "stamps_ns": torch.tensor(stream.stamps_ns),
        "lens": asdict(stream.lens),
        "poses": poses and [torch.tensor(poses.stamps_ns), torch.tensor(poses.world_from_camera)],
        "placement": asdict(placed.placement),
        "notes": list(placed.notes),
    }


def placed_again(opened: Capture, record: dict[str, Any]) -> Capture:
    """From what `placing` gave. Nothing is estimated anew, which would take long and could come out differently."""
    stream = opened.thermal.only(record["kept"].numpy())
    return replace(
        opened,
        thermal=replace(stream, stamps_ns=record["stamps_ns"].numpy(), lens=Lens(**record["lens"])),
        poses=Poses(*(part.numpy() for part in record["poses"])) if record["poses"] else opened.poses,
        calibrated=True,
        placement=Placement(**record["placement"]),
        notes=tuple(record["notes"]),
    )
