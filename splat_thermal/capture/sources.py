"""From a setting that names frames, in any format, to those frames and their times."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.formats import closed, images, lists
from splat_thermal.capture.formats.arrays import open_hdf5, open_npz
from splat_thermal.capture.formats.source import Source, check_bytes
from splat_thermal.capture.formats.video import open_video
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.ros.bag import Bag, bag_files, open_bag
from splat_thermal.capture.ros.images import open_topic
from splat_thermal.capture.text import read_frame_list
from splat_thermal.errors import InputError, reading

FEWEST_PRESENT = 0.75  # A folder with less than this share of its timestamps' frames is taken for another recording.


@dataclass(frozen=True)
class Place:
    """A file or folder, and a topic or an array in it."""

    path: Path
    part: str = ""

    @staticmethod
    def of(text: str, home: Place | None = None) -> Place:
        """From PATH or PATH:PART. What is no path, and begins as a topic does, is a topic of the bag at `home`."""
        for cut in [len(text), *(at for at, letter in enumerate(text) if letter == ":" and at > 1)]:
            if os.path.exists(text[:cut]):  # noqa: PTH110 (Path's raises on a long name)
                return Place(Path(text[:cut]), text[cut + 1 :])
        if home and home.is_bag and text.startswith("/") and not Path(text).suffix:
            return Place(home.path, text)
        return Place(Path(text))

    def __str__(self) -> str:
        return f"{self.path}:{self.part}" if self.part else str(self.path)

    @property
    def is_bag(self) -> bool:
        """A folder with images is one of frames, whatever lies beside them, unless ROS 2 made it."""
        loose = self.path.is_dir() and not (self.path / "metadata.yaml").exists()
        return bool(bag_files(self.path)) and not (loose and images.in_folder(self.path))

    @property
    def bag(self) -> Bag:
        return open_bag(self.path)


def open_source(place: Place, thermal: bool = True, setting: str = "data.frames", timed: bool = True) -> Source:
    """Unless it is to be `timed`, the times in a bag or an array are not looked at, and so may be faulty."""
    path, suffix = place.path, place.path.suffix.lower()
    with reading(path, "the frames"):
        check_bytes(path)
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is neither a file nor a folder.")
    if place.is_bag:
        return open_topic(place.bag, place.part, thermal, setting, timed)
    if suffix in (".h5", ".hdf5", ".npz") and path.is_file():
        return (open_npz if suffix == ".npz" else open_hdf5)(path, place.part, thermal, timed)
    if place.part:
        raise InputError(f"{path} is no bag, HDF5 or .npz file, and has no part called {place.part}.")
    if path.is_dir():
        if not (files := images.in_folder(path)) and (path / "data.csv").exists():  # As EuRoC lays a camera out.
            return lists.open_list(path / "data.csv", thermal)
        return images.open_folder(path, files, thermal)
    closed.refuse_by_name(path)
    if suffix in lists.LIST_SUFFIXES:
        return lists.open_list(path, thermal)
    return images.open_images([path], path, thermal) if suffix in images.SUFFIXES else open_video(path, thermal)


def open_frames(path: Path, setting: str = "data.frames") -> Frames:
    """In the numbers that the files hold."""
    return open_source(Place.of(str(path)), setting=setting, timed=False).frames


def timed_source(place: Place, timestamps: str | None, fps: float | None, thermal: bool, setting: str) -> Source:
    """With a time for each of its frames: those given, or else its own, or none."""
    stamps_ns, names = read_frame_list(Path(timestamps)) if timestamps else (None, [])
    listed = {name.replace("\\", "/").rpartition("/")[2] for name in names}
    if timestamps and listed and place.path.is_dir() and listed & {file.name for file in images.in_folder(place.path)}:
        source = lists.open_list(Path(timestamps), thermal, place.path)
    else:
        source = open_source(place, thermal, setting, not (timestamps or fps))
    if fps and place.path.is_dir() and source.frames.names and not source.missing:
        source = _as_numbered(source, place)
    if stamps_ns is not None and len(stamps_ns) != len(source.frames) + source.missing:
        source = _among(source, stamps_ns, place)
    frames = source.frames
    if fps:
        stamps_ns = np.round(np.arange(len(frames) + source.missing) * 1e9 / fps).astype(np.int64)
    elif stamps_ns is None and (stamps_ns := source.stamps_ns) is None:
        return replace(source, stamps_ns=images.own_times([frames.files[at] for at in frames.indices if frames.files]))
    return replace(source, stamps_ns=stamps_ns[frames.indices])


def _as_numbered(source: Source, place: Place) -> Source:
    """A folder's frames at a steady rate. Where the names count them, a number that is skipped is a missing frame."""
    frames, seen = source.frames, dict[tuple[str, ...], Path]()
    for file in frames.files:
        if (digits := tuple(re.findall(r"\d+", file.stem))) and seen.setdefault(digits, file) != file:
            raise InputError(
                f"{place} holds both {seen[digits].name} and {file.name}, so its frames are not one series. "
                "Give each series a folder, or name a list of the frames."
            )
    if len(frames) < 2 or len({digits[:-1] for digits in seen}) > 1 or (numbers := _numbers(frames)) is None:
        return source
    if len(frames) < FEWEST_PRESENT * (count := np.ptp(numbers) + 1):
        return source
    return lists.spread(source, np.isin(np.arange(count), numbers - numbers[0]), "frames that the names count")


def _numbers(frames: Frames) -> np.ndarray | None:
    """The last in each name, if they rise."""
    if not all(digits := [re.findall(r"\d{1,9}", name)[-1:] for name in frames.names]):
        return None
    numbers = np.array(digits, np.int64)[:, 0]
    return numbers if (np.diff(numbers) > 0).all() else None


def _among(source: Source, stamps_ns: np.ndarray, place: Place) -> Source:
    """For files that are fewer than their timestamps. Their names must tell their rows: as times, or as numbers."""
    frames, rows = source.frames, np.arange(len(stamps_ns))
    present = np.zeros(len(rows), bool)
    if frames.names and not source.missing and FEWEST_PRESENT * len(rows) <= len(frames) < len(rows):
        if (own := images.own_times(frames.files)) is not None:
            present = np.isin(stamps_ns, own)
        if not present.any() and (numbers := _numbers(frames)) is not None:
            first = numbers[0] if np.ptp(numbers) + 1 == len(rows) else min(numbers[0], 1)
            present = np.isin(rows, numbers - first)
    if present.sum() != len(frames):
        raise InputError(f"{place} has {len(frames)} frames, but there are {len(rows)} timestamps.")
    return lists.spread(source, present, "frames that have timestamps")
