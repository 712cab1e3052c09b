"""Takes a real camera's habits out of its frames, and notes each one that it finds."""

from dataclasses import replace
from pathlib import Path

from splat_thermal.capture.defects import bad_pixels, frozen_frames, mended
from splat_thermal.capture.frames import open_frames
from splat_thermal.capture.plates import Plates
from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError

MOST_BAD = 0.02  # The share of pixels. More than this are no defects, but a scene that barely moves.


def read_plates(hot: str, cold: str, size: tuple[int, int]) -> Plates:
    sources = open_frames(Path(hot)), open_frames(Path(cold))
    for name, frames in zip(("data.hot", "data.cold"), sources, strict=True):
        if frames.size != size:
            raise InputError(f"{name} has frames of {frames.size[0]}x{frames.size[1]}, not {size[0]}x{size[1]}.")
    plates = Plates.of(*sources)
    if not plates.plausible:
        raise InputError("data.hot and data.cold must each show a uniform plate that fills the view, the first warmer.")
    return plates


def without_habits(capture: Capture) -> Capture:
    stream = capture.thermal
    if (frozen := frozen_frames(stream.frames)).any():
        stream = stream.only(~frozen)
        capture = capture.noting(f"{frozen.sum()} frozen frames, which repeat the one before, are left out.")
    frames = stream.frames
    if capture.plates:
        frames = capture.plates.corrected(frames)
        capture = capture.noting("The frames are corrected by the hot and the cold plate. The pattern is what remains.")
    if 0 < (bad := bad_pixels(frames)).mean() < MOST_BAD:
        frames = mended(frames, bad)
        capture = capture.noting(f"{bad.sum()} dead or flickering pixels take their neighbours' values.")
    return replace(capture, thermal=replace(stream, frames=frames))
