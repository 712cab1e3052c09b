"""FLIR's radiometric JPEGs: the sensor's counts, its Planck constants and the time, behind a picture for show."""

import io
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from splat_thermal.capture.formats.source import Source, check_size
from splat_thermal.capture.formats.spool import spooled
from splat_thermal.capture.values import COLDEST, ZERO_CELSIUS, stated
from splat_thermal.errors import InputError, reading

MOST_RECORDS = 256
RAW_RECORD, CAMERA_RECORD = 1, 32
TIME_AT = 0x384  # In the camera's record: seconds since 1970, then milliseconds.


def records(image: Image.Image) -> bytes:
    """FLIR's part of a JPEG, or nothing."""
    return b"".join(data[8:] for name, data in getattr(image, "applist", []) if data.startswith(b"FLIR\0"))


def open_flir(files: Sequence[Path], where: Path, identity: str) -> Source:
    """In degrees Celsius, under the emissivity, air and window that each file holds."""
    from flyr.thermal import parse_camera_info

    stamps, curves, surroundings = [], [], set()
    for file in files:
        with reading(file, "FLIR's radiometric data"):
            data, camera = _located(file)
            seconds, milliseconds = struct.unpack_from("<IH", data, camera[2] + TIME_AT)
            given = parse_camera_info(io.BytesIO(data), camera)
        r1, r2, b, f, o = (float(given[f"planck_{name}"]) for name in ("r1", "r2", "b", "f", "o"))
        if not (0 < r1 < 1e12 * r2 and 500 < b < 10_000 and 0 <= f < 3 and abs(o) < 1e6):
            raise InputError(f"{file} is damaged, or is not radiometric: its Planck constants make no sense.")
        stamps.append(seconds * 10**9 + milliseconds * 10**6)
        curves.append((r1 / r2, b, f, -o))
        surroundings.add(tuple(value for name, value in given.items() if not name.startswith(("raw", "camera"))))
    timed = stamps[0] > 0 and (np.diff(stamps) > 0).all()
    note = "The JPEGs differ in their emissivity, surroundings or Planck constants. Each is read under its own."
    return Source(
        spooled(_celsius(files), len(files), where, identity, True),
        np.array(stamps, np.int64) if timed else None,
        replace(stated("celsius"), planck=curves[0]),
        notes=(note,) * (len(surroundings) > 1),
    )


def _located(file: Path) -> tuple[bytes, tuple[int, int, int, int]]:
    """The records, and the camera's among them. flyr believes any count and size, so those are checked first."""
    from flyr.records import parse_flir_records

    with Image.open(file) as image:
        data = records(image)
    if not data.startswith(b"FFF\0") or struct.unpack_from(">I", data, 0x1C)[0] > MOST_RECORDS:
        raise InputError(f"{file} is damaged: FLIR's records cannot be found in it.")
    found = parse_flir_records(io.BytesIO(data))
    if RAW_RECORD not in found or CAMERA_RECORD not in found:
        raise InputError(f"{file} holds no radiometric image. Set the camera to save radiometric JPEGs.")
    width, height = struct.unpack_from("<HH", data, found[RAW_RECORD][2] + 2)
    check_size(width, height, file, True)
    return data, found[CAMERA_RECORD]


def _celsius(files: Sequence[Path]) -> Iterator[np.ndarray]:
    import flyr

    for file in files:
        with (
            reading(file, "FLIR's radiometric data"),
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
        ):
            kelvin = flyr.unpack(str(file)).kelvin
        if not (kelvin > COLDEST).any():
            raise InputError(f"{file} is damaged: its constants give no temperatures.")
        yield np.fmax(kelvin, COLDEST) - ZERO_CELSIUS  # A clear sky may lie below the camera's curve.
