"""From the `data` settings to a `Capture` in counts."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.coverage import FEWEST_FRAMES, span
from splat_thermal.capture.dataset import read_dataset
from splat_thermal.capture.habits import read_plates, without_habits
from splat_thermal.capture.loose import read_loose
from splat_thermal.capture.masks import masked, read_mask
from splat_thermal.capture.plates import Plates
from splat_thermal.capture.radiometry import counts_of, in_counts, values_of
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.capture.sources import open_frames
from splat_thermal.capture.tones import check_tones
from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings


def open_capture(data: DataSettings) -> Capture:
    capture = read_dataset(Path(data.root), data.scene, data) if data.root and data.scene else read_loose(data)
    if capture.poses is None and data.colmap:
        raise InputError(
            "The images in data.colmap are not the frames, so it gives points only, and needs poses in the same "
            "world frame: data.poses=FILE."
        )
    if capture.poses is None and (idle := [name for name in ("of", "as", "ahead") if getattr(data, f"poses_{name}")]):
        raise InputError(f"data.poses_{idle[0]} would be ignored, since there are no poses. Give data.poses=FILE.")
    if capture.poses is not None and data.distance:
        raise InputError("data.distance scales estimated poses, and would be ignored. Add data.poses=estimate.")
    capture = _in_counts(replace(capture, thermal=_window(capture.thermal, data)), data)
    if data.hot and data.cold:
        plates = open_frames(Path(data.hot), "data.hot"), open_frames(Path(data.cold), "data.cold")
        hot, cold = (in_counts(frames, capture.values) for frames in plates)
        capture = replace(capture, plates=read_plates(hot, cold, capture.thermal.frames.size))
    capture = without_habits(capture)
    thermal = capture.thermal
    if len(thermal) < FEWEST_FRAMES:
        raise InputError(f"All but {len(thermal)} of the frames repeat the one before: the camera was frozen.")
    if data.scale != 1:
        thermal = thermal.scaled(data.scale)
        if min(thermal.frames.size) < 16:
            raise InputError(f"data.scale={data.scale} leaves frames under 16 pixels on a side.")
    _ = thermal.lens.rays  # An unusable lens is refused now.
    return replace(capture, thermal=thermal)


def _in_counts(capture: Capture, data: DataSettings) -> Capture:
    """Masked, and linear in radiance. The slow pass gets the same counts for the same temperature."""
    thermal, slow = capture.thermal, capture.slow
    if data.mask:
        mask = read_mask(Path(data.mask), thermal.frames.size)
        thermal, slow = masked(thermal, mask), slow and replace(slow, thermal=masked(slow.thermal, mask))
    values = values_of(thermal.frames, capture.values, data)
    if not (values.planck or data.unit):
        capture = check_tones(replace(capture, thermal=thermal))
        if values.floating:
            capture = capture.noting(
                "The frames state no unit, and are called counts. For temperatures, give data.unit."
            )
    if plates := capture.plates:
        capture = replace(capture, plates=Plates(counts_of(plates.hot, values), counts_of(plates.cold, values)))
    if slow:
        theirs = values_of(slow.thermal.frames, slow.values, data)
        alike = not (values.linear or theirs.linear) and slow.thermal.frames[0].dtype == thermal.frames[0].dtype
        if not (alike or (values.linear and theirs.linear)):
            raise InputError("The slow pass's frames must be saved as the others are, in the same type and unit.")
        frames = in_counts(slow.thermal.frames, replace(values, linear=theirs.linear))
        slow = replace(slow, thermal=replace(slow.thermal, frames=frames), values=values)
    return replace(
        capture, thermal=replace(thermal, frames=in_counts(thermal.frames, values)), slow=slow, values=values
    )


def _window(stream: Stream, data: DataSettings) -> Stream:
    seconds = stream.stamps_ns / 1e9
    keep = (seconds >= (-np.inf if data.start is None else data.start)) & (
        seconds <= (np.inf if data.end is None else data.end)
    )
    if keep.sum() < FEWEST_FRAMES:
        window = "" if keep.all() else " between data.start and data.end"
        found = "is 1 frame" if keep.sum() == 1 else f"are {keep.sum()} frames"
        raise InputError(
            f"There {found}{window}, and a fit needs {FEWEST_FRAMES}. The frames run from {span(stream.stamps_ns)}."
        )
    return stream.only(keep)
