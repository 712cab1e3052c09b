"""What stills say of themselves. Cameras fill these tags in loosely, so one that makes no sense counts as absent."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # In each unit of the sensor's resolution.
_SENSELESS = (AttributeError, KeyError, ValueError, TypeError, ZeroDivisionError)


def _tags(path: Path) -> tuple[dict[int, Any], dict[int, Any]]:
    """The general tags and the GPS receiver's."""
    # Damaged tags raise all kinds, and leave the frame usable.
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        tags = image.getexif()
        return {**tags, **tags.get_ifd(IFD.Exif), Base.ImageWidth: image.width}, tags.get_ifd(IFD.GPSInfo)
    return {}, {}


def times_ns(files: Sequence[Path]) -> np.ndarray | None:
    """When each was taken, if all say so and the times rise. The camera's clock is read as UTC."""
    with suppress(*_SENSELESS):
        stamps = []
        for tags, _ in map(_tags, files):
            taken = datetime.strptime(tags[Base.DateTimeOriginal].strip("\0 "), "%Y:%m:%d %H:%M:%S")
            digits = re.split(r"\D", str(tags.get(Base.SubsecTimeOriginal, "")))[0]
            stamps.append(int(taken.replace(tzinfo=UTC).timestamp()) * 10**9 + int(digits.ljust(9, "0")[:9]))
        if 0 <= stamps[0] <= stamps[-1] < 2**62 and (np.diff(stamps) > 0).all():
            return np.array(stamps, np.int64)
    return None


def focal_length(file: Path, width: int) -> float | None:
    """In pixels of a frame of that width, which in a radiometric JPEG is not the picture's."""
    tags = _tags(file)[0]
    with suppress(*_SENSELESS):
        unit = _MILLIMETRES[tags.get(Base.FocalPlaneResolutionUnit, 2)]
        focal = float(tags[Base.FocalLength]) * float(tags[Base.FocalPlaneXResolution]) / unit
        if 0.3 < focal / tags[Base.ImageWidth] < 20:
            return focal * (width / tags[Base.ImageWidth])
    return None


def fixes(files: Sequence[Path]) -> np.ndarray:
    """`[N, 3]`: degrees north, degrees east and metres of altitude, or NaN."""
    found = np.full((len(files), 3), np.nan)
    for row, (_, tags) in zip(found, map(_tags, files), strict=True):
        with suppress(*_SENSELESS):
            north, east = (
                np.array(tags[tag], float) @ [1, 1 / 60, 1 / 3600] for tag in (GPS.GPSLatitude, GPS.GPSLongitude)
            )
            south, west = tags[GPS.GPSLatitudeRef].startswith("S"), tags[GPS.GPSLongitudeRef].startswith("W")
            below = tags.get(GPS.GPSAltitudeRef) in (1, b"\1")
            if (north or east) and north <= 90:  # A receiver with no fix writes zeros.
                row[:] = np.where([south, west, below], -1, 1) * [north, east, float(tags[GPS.GPSAltitude])]
    return found
