"""Image files, alone or in a folder. Each is known by its contents, whatever its suffix."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image

from splat_thermal.capture import exif
from splat_thermal.capture.formats import closed, flir, tiff
from splat_thermal.capture.formats.arrays import npy_stack
from splat_thermal.capture.formats.source import Source, check_bytes, check_count, check_size, checked
from splat_thermal.capture.text import nanoseconds
from splat_thermal.capture.values import Values
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import digest, fingerprint

PICTURES = ".png", ".tif", ".tiff", ".pgm", ".jpg", ".jpeg", ".bmp"
SUFFIXES = *PICTURES, ".npy"
MOST_PICTURE_BYTES = 500 * 10**6  # Of a file that holds one frame.
FLIR_KIND = "a FLIR radiometric JPEG"
# A name that is a time, or that has one since 1970 among its words.
_TIME = re.compile(r"([1-9]\d{9,18}|\d+\.\d{3,9})|\D*(1\d{9}(?:\.\d+|(?:\d{3}){1,3}))\D*")


def in_folder(folder: Path) -> list[Path]:
    """The pictures, in natural order. NumPy files count only where there are no pictures."""
    with reading(folder, "the frames"):
        shown = [file for file in folder.iterdir() if file.name[0] != "." and not file.is_dir()]
    files = [file for file in shown if file.suffix.lower() in PICTURES]
    files = files or [file for file in shown if file.suffix.lower() in SUFFIXES]
    for file in [] if files else shown:
        closed.refuse_by_name(file)
    return natsorted(sorted(files), key=lambda file: file.name.lower())


def open_folder(folder: Path, files: list[Path], thermal: bool) -> Source:
    """Among numbered files, the odd one that has no number is a mask or a preview."""
    strays = [file for file in files if not re.search(r"\d", file.stem)]
    strays = strays if len(strays) <= len(files) / 4 else []
    files = [file for file in files if not strays or re.search(r"\d", file.stem)]
    if all(re.fullmatch(r"\d+\.\d+", file.stem) for file in files):  # Times in seconds: 1.25 comes before 1.5.
        files.sort(key=lambda file: Decimal(file.stem))
    elif len({re.sub(r"[\d.]", "", file.stem) for file in files}) == 1 and all(map(_time, files)):
        files.sort(key=_time)
    source = open_images(files, folder, thermal)
    note = f"Pictures with no number in their names are left out: {', '.join(file.name for file in strays[:5])}."
    return replace(source, notes=(*source.notes, note)) if strays else source


def open_images(files: Sequence[Path], where: Path, thermal: bool) -> Source:
    """Only the headers are read now. No file stays open."""
    check_count(len(files), where)
    kinds: dict[tuple[str, Values], Path] = {}
    counts, readers, radiometric = [], [], []
    for file in files:
        with reading(file, "a frame"), warnings.catch_warnings(action="ignore"):
            kind, count, read, values = _survey(file, thermal)
        kinds.setdefault((kind, values), file)
        counts.append(count)
        readers.append(read)
        radiometric += [file] * (kind == FLIR_KIND)
    if where.is_dir() and 0 < len(radiometric) < len(files):  # The camera saves a photo beside each.
        note = f"{len(files) - len(radiometric)} pictures among the radiometric JPEGs are left out."
        source = open_images(radiometric, where, thermal)
        return replace(source, notes=(*source.notes, note))
    if len(kinds) > 1:
        found = ", ".join(f"{file.name} is {kind}{_scale(values)}" for (kind, values), file in list(kinds.items())[:4])
        raise InputError(f"The frames in {where} differ: {found}.")
    identity, starts = digest(*map(fingerprint, files)), np.cumsum([0, *counts])

    def read_frame(index: int) -> np.ndarray:
        which = int(np.searchsorted(starts, index, "right")) - 1
        with reading(files[which], "a frame"):
            return readers[which](int(index - starts[which]))

    if kind == FLIR_KIND:
        source = flir.open_flir(files, where, identity)
    else:
        source = Source(checked(read_frame, int(starts[-1]), where, identity, thermal), values=values)
    if starts[-1] > len(files):
        return source
    return replace(source, frames=replace(source.frames, names=tuple(file.stem for file in files), files=tuple(files)))


def own_times(files: Sequence[Path]) -> np.ndarray | None:
    """From names that are times, or else from EXIF."""
    if files and all(_TIME.fullmatch(file.stem) for file in files):
        with suppress(InputError):
            return nanoseconds(list(map(_time, files)), files[0].parent)
    return exif.times_ns(files) if files else None


def _time(file: Path) -> Decimal:
    return Decimal((found[1] or found[2]) if (found := _TIME.fullmatch(file.stem)) else 0)


def _scale(values: Values) -> str:
    return f" in steps of {values.linear[0]:g} K" if values.linear else ""


def _survey(file: Path, thermal: bool) -> tuple[str, int, Callable[[int], np.ndarray], Values]:
    """As `tiff.survey`, for any file."""
    check_bytes(file)
    with file.open("rb") as opened:
        magic = opened.read(6)
    if magic.startswith(tiff.MAGIC):
        return tiff.survey(file, thermal)
    if magic == np.lib.format.MAGIC_PREFIX:
        stack = npy_stack(file, thermal)
        kind = f"{stack.shape[2]}x{stack.shape[1]} {stack.dtype.name}"
        return kind, len(stack), lambda index: np.array(npy_stack(file, thermal)[index]), Values()
    check_bytes(file, MOST_PICTURE_BYTES)
    with Image.open(file) as image:
        kind = f"{image.width}x{image.height} uint{16 if image.mode[0] == 'I' else 8}"
        if thermal and flir.records(image):
            kind = FLIR_KIND
        elif thermal:
            closed.refuse_by_maker(image, file)
    return kind, 1, partial(_read, file, thermal), Values()


def _read(file: Path, thermal: bool, _: int) -> np.ndarray:
    return decode(file.read_bytes(), file, thermal)


def decode(data: bytes, where: object, thermal: bool) -> np.ndarray:
    """One picture, at its full depth."""
    with warnings.catch_warnings(action="ignore"), Image.open(BytesIO(data)) as image:
        check_size(image.width, image.height, where, thermal)
        if thermal and image.mode[0] != "I" and re.search(r";16[BLN]", str(image.tile)):  # Pillow would keep 8 bits.
            raise InputError(f"{where} has several 16-bit channels. Save the frames with one channel.")
        if image.tile and image.tile[0].codec_name == "ppm" and image.mode == "I":  # It would stretch 14 bits to 16.
            return np.frombuffer(data, ">u2", image.width * image.height, image.tile[0].offset).reshape(-1, image.width)
        if image.format == "PNG":  # Decoding does not compare the checksums.
            Image.open(BytesIO(data)).verify()
        pixels = np.asarray(image.convert("RGB") if image.mode in ("P", "CMYK", "YCbCr") else image)
        return pixels.astype(np.uint16) if image.mode == "I" and image.format != "TIFF" else pixels
