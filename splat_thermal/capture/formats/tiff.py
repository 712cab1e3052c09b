"""TIFF files of one page or many, with the scale of temperature that they state."""

import logging
import re
import struct
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from splat_thermal.capture.formats.source import check_count, check_size, stack_shape
from splat_thermal.capture.formats.spool import flat_reader
from splat_thermal.capture.values import Values, stated
from splat_thermal.errors import InputError

MAGIC = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # It remarks on makers' tags. What matters is checked here.


def survey(path: Path, thermal: bool) -> tuple[str, int, Callable[[int], np.ndarray], Values]:
    """The frames' size and type in words, their number, how to read one, and what their numbers are."""
    with tifffile.TiffFile(path) as file:
        first, offsets, seen = None, [], set()
        for page in file.pages:
            assert isinstance(page, tifffile.TiffPage)
            if page.offset in seen:
                raise InputError(f"{path} is damaged: its pages form a loop.")
            seen.add(page.offset)
            check_count(len(seen), path)
            if not (page.is_reduced or page.is_mask):
                _check_page(page, path, thermal)
                first = page if first is None else first
                offsets.append(page.offset)
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if first is None or struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]:
            raise InputError(f"{path} is damaged or cut short after page {len(seen)}.")
        assert first.dtype is not None
        kind, values = f"{first.imagewidth}x{first.imagelength} {first.dtype.name}", _values(file, first)
        if len(seen) == 1 and (file.is_imagej or file.is_shaped) and file.series[0].is_truncated:
            # Beyond 4 GB, ImageJ lists only the first page, and the rest follow its pixels.
            count = stack_shape(file.series[0].shape, path, thermal)[0]
            dtype = first.dtype.newbyteorder(file.byteorder)
            return kind, count, flat_reader(path, dtype, first.shape, first.dataoffsets[0]), values
        if (listed := (file.imagej_metadata or {}).get("images", 0)) > len(seen):
            raise InputError(f"{path} is cut short: it lists {listed} frames.")
    return kind, len(offsets), lambda index: _read(path, offsets[index]), values


def _check_page(page: tifffile.TiffPage, path: Path, thermal: bool) -> None:
    check_size(page.imagewidth, page.imagelength, path, thermal)
    if page.samplesperpixel > 4 or page.imagedepth > 1:
        raise InputError(f"{path} holds its frames as {page.samplesperpixel} channels. Save one frame on each page.")
    ends = np.add(page.dataoffsets, page.databytecounts)
    whole = len(ends) == np.prod(page.chunked) and all(page.dataoffsets) and all(page.databytecounts)
    if not whole or ends.max() > page.parent.filehandle.size or max(page.chunks) > 2**14 or page.dtype is None:
        raise InputError(f"{path} is damaged or cut short: a page lacks some of its pixels.")


def _read(path: Path, offset: int) -> np.ndarray:
    """Straight from a page's place in the file, so that no file stays open and no page before it is read."""
    with tifffile.TiffFile(path) as file:
        file.filehandle.seek(offset)
        page = tifffile.TiffPage(file, 0)
        image = page.asarray(maxworkers=1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and image.itemsize == 1 and page.colormap is not None:
            return (page.colormap.T[image] >> 8).astype(np.uint8)
        return np.moveaxis(image, 0, -1) if page.axes == "SYX" else image


def _values(file: tifffile.TiffFile, page: tifffile.TiffPage) -> Values:
    """From FLIR's XMP, from GDAL's band, or from tifffile's own description."""
    gain = re.search(r'TlinearGain(?:>|=")(\d*\.\d+)', str(page.tags.valueof("XMP")))
    if gain and float(gain[1]):  # Zero on a camera that is not radiometric.
        return stated("kelvin", float(gain[1]))
    if gdal := page.tags.valueof("GDAL_METADATA"):
        band = {item.get("role"): item.text or "" for item in ElementTree.fromstring(gdal)}
        return stated(band.get("unittype", ""), float(band.get("scale", 1)), float(band.get("offset", 0)))
    unit = re.search(r'"unit": *"([^"]*)"', page.shaped_description or "")
    return stated(unit[1].replace("\\u00b0", "")) if unit else Values()
