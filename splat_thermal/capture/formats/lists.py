"""Lists of frames: a file's name on each line, with or without its time, as in TUM's rgb.txt and EuRoC's data.csv."""

import os
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from splat_thermal.capture.formats.images import SUFFIXES, open_images
from splat_thermal.capture.formats.source import Source, check_count
from splat_thermal.capture.text import read_frame_list, read_text
from splat_thermal.errors import InputError
from splat_thermal.storage import digest

LIST_SUFFIXES = ".txt", ".csv", ".tsv", ".lst", ".list"
_IMAGE = f"(?i:{'|'.join(map(re.escape, SUFFIXES))})\\b"
_TIMED = rf"^[-+]?\d[-+\d.:eETZ]*[\"']?[\s,;|]|{_IMAGE}[\"']?[\s,;|]"


def open_list(path: Path, thermal: bool, folder: Path | None = None) -> Source:
    """The files lie in `folder`, or else beside the list, in `data`, or in a folder of the list's own name."""
    homes = [folder] if folder else [path.parent, path.parent / "data", path.with_suffix("")]

    lines = (line.strip(" \t,;|\"'") for line in read_text(path, "the frames").splitlines())
    names, stamps_ns = [line for line in lines if re.search(_IMAGE, line) and line[0] != "#"], None
    if not names:
        raise InputError(f"{path} names no image files. A list of frames has `time name` or a name on each line.")
    check_count(len(names), path)
    # A name may begin as a time does, and then names a file as it stands.
    timed = [name for name in names if re.search(_TIMED, name)]
    if timed and not _find(timed, homes, moved=False):
        stamps_ns, names = read_frame_list(path)
        if not names:
            raise InputError(f"Every line of {path} must name an image file.")
    if not (found := _find(names, homes)):
        raise InputError(f"None of the {len(names)} files that {path} lists can be found. The first is {names[0]}.")
    source = open_images([file for file in found if file], path, thermal)
    if not source.frames.files:
        raise InputError(f"{path} must list files that hold one frame each.")
    source = spread(source, np.array([file is not None for file in found]), f"files that {path.name} lists")
    return source if stamps_ns is None else replace(source, stamps_ns=stamps_ns)


def _find(names: list[str], homes: list[Path], moved: bool = True) -> list[Path | None]:
    """In the first home that has any. A list that was `moved` from another computer names other folders."""
    paths = [name.replace("\\", "/") for name in names]
    for parts, home in product((paths, [path.rpartition("/")[2] for path in paths if moved]), homes):
        if any(found := [home / part if os.path.isfile(home / part) else None for part in parts]):  # noqa: PTH113
            return found
    return []


def spread(source: Source, present: np.ndarray, what: str) -> Source:
    """With its frames numbered by their places in a longer list, of which `present [N]` are there."""
    if present.all():
        return source
    frames, place = source.frames, (np.cumsum(present) - 1).clip(min=0).tolist()
    renumbered = replace(
        frames,
        read=lambda index: frames.read(place[index]),
        indices=np.flatnonzero(present),
        source=digest(frames.source, present.tobytes()),
        names=tuple(frames.names[index] if there else "" for index, there in zip(place, present, strict=True)),
        files=tuple(frames.files[index] for index in place),
    )
    stamps_ns, missing = None if source.stamps_ns is None else source.stamps_ns[place], int((~present).sum())
    note = f"{missing} of the {len(present)} {what} are missing, and the rest are used."
    return replace(source, frames=renumbered, stamps_ns=stamps_ns, missing=missing, notes=(*source.notes, note))
