"""Takes a real camera's habits out of its frames, and notes each one that it finds."""

from dataclasses import replace

import numpy as np

from splat_thermal.capture.defects import bad_pixels, frame_changes, frozen_frames, mended
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.plates import Plates
from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.storage import digest

MOST_BAD = 0.02  # The share of pixels. More than this are no defects, but a scene that barely moves.


def read_plates(hot: Frames, cold: Frames, size: tuple[int, int]) -> Plates:
    for name, frames in (("data.hot", hot), ("data.cold", cold)):
        if frames.size != size:
            raise InputError(f"{name} has frames of {frames.size[0]}x{frames.size[1]}, not {size[0]}x{size[1]}.")
    plates = Plates.of(hot, cold)
    if not plates.plausible:
        raise InputError("data.hot and data.cold must each show a uniform plate that fills the view, the first warmer.")
    return plates


def without_habits(capture: Capture) -> Capture:
    stream = capture.thermal
    capture = replace(capture, checksum=digest(frame_changes(stream.frames).tobytes()))
    if (frozen := frozen_frames(stream.frames)).any():
        stream = stream.only(~frozen)
        capture = capture.noting(f"{frozen.sum()} frozen frames, which repeat the one before, are left out.")
    frames = stream.frames
    if capture.plates:
        frames = capture.plates.corrected(frames)
        capture = capture.noting("The frames are corrected by the hot and the cold plate. The pattern is what remains.")
    bad = bad_pixels(frames) & (True if stream.mask is None else stream.mask)
    if _are_defects(bad):
        frames = mended(frames, bad)
        capture = capture.noting(f"{bad.sum()} dead or flickering pixels take their neighbours' values.")
    return replace(capture, thermal=replace(stream, frames=frames))


def _are_defects(bad: np.ndarray) -> bool:
    return bool(0 < bad.mean() < MOST_BAD)


def unmended(frames: Frames) -> Frames:
    """With their bad pixels as they came, whichever a release finds."""
    return replace(frames, read=(frames.unmended or frames).read)


def plainly_mended(frames: Frames) -> Frames:
    """Those of a capture that was just opened, under the plain rule for bad pixels."""
    frames = unmended(frames)
    bad = bad_pixels(replace(frames, size=frames.read(frames.indices[0]).shape[::-1]), plain=True)
    return mended(frames, bad) if _are_defects(bad) else frames
