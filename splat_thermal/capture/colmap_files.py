"""COLMAP's text and binary models. pycolmap trusts the counts in a file, so a damaged one can take all memory."""

import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from splat_thermal.capture.lenses import COLMAP_MODELS
from splat_thermal.capture.text import NUMBER, read_text
from splat_thermal.errors import InputError, reading

PARTS = "cameras", "images", "points3D"
LONGEST_NAME = 4096


def part(path: Path, name: str) -> Path:
    """One of a model's files. `path` is another of them, their folder, or the project's."""
    folders = [path / below for below in ("", "0", "sparse", "sparse/0")] if path.is_dir() else [path.parent]
    suffixes = [".bin", ".txt"] if path.is_dir() else [path.suffix]
    for file in (folder / f"{name}{suffix}" for folder in folders for suffix in suffixes):
        if file.is_file():
            return file
    raise InputError(f"{path} is not a whole COLMAP model: there is no {name}.bin or {name}.txt.")


def _records(path: Path) -> Iterator[tuple[Callable[[str], Any], Callable[[int], object]]]:
    """For each record of a binary file: a function that reads values, and one that skips bytes."""
    size, damaged = path.stat().st_size, InputError(f"{path} is cut short or damaged.")
    with path.open("rb") as file:

        def take(layout: str) -> Any:
            if len(chunk := file.read(length := struct.calcsize(f"<{layout}"))) < length:
                raise damaged
            return struct.unpack(f"<{layout}", chunk)

        for _ in range(take("Q")[0]):
            yield take, lambda count: file.seek(min(count, size), 1)
        if file.tell() != size:
            raise damaged


def _lines(path: Path, is_record: Callable[[list[str]], bool] = bool) -> Iterator[list[str]]:
    text, count = read_text(path, "the model"), 0
    for line in text.split("\n"):
        if (cells := line.split()) and cells[0][0] != "#" and is_record(cells):
            count += 1
            yield cells
    if (listed := re.search(r"# Number of \w+: (\d+)", text[:1000])) and int(listed[1]) > count:
        raise InputError(f"{path} is cut short: its header lists {listed[1]} entries, and it holds {count}.")


def read_cameras(path: Path) -> dict[int, tuple[str, tuple[int, int], list[float]]]:
    """Each camera's model, size and parameters."""
    with reading(file := part(path, "cameras"), "COLMAP's cameras"):
        if file.suffix == ".txt":
            return {int(n): (model, (int(w), int(h)), list(map(float, rest))) for n, model, w, h, *rest in _lines(file)}
        cameras, models = {}, dict(enumerate(COLMAP_MODELS))
        for take, _ in _records(file):
            number, kind, width, height = take("IiQQ")
            if kind not in models:
                raise InputError(f"{file} is damaged, or has a camera model (number {kind}) that is not supported.")
            focals, count, _ = COLMAP_MODELS[models[kind]]
            cameras[number] = models[kind], (width, height), list(take(f"{focals + 2 + count}d"))
        return cameras


def read_images(path: Path) -> list[tuple[str, int, list[float]]]:
    """Each image's name, its camera, and its pose: world to camera, as qw, qx, qy, qz, tx, ty, tz."""
    images = []
    with reading(file := part(path, "images"), "COLMAP's images"):
        if file.suffix == ".txt":  # Each image's line is followed by one of keypoints, three numbers to each.
            for cells in _lines(file, lambda cells: bool(len(cells) % 3) or not NUMBER.fullmatch(cells[-1])):
                if len(cells) < 10 or not (cells[0].isdigit() and re.search(r"\.[a-zA-Z]\w\w+$", cells[-1])):
                    raise InputError(f"{file} has a line that is no image and no keypoints: {' '.join(cells)[:120]!r}.")
                images.append((" ".join(cells[9:]), int(cells[8]), list(map(float, cells[1:8]))))
            return images
        for take, skip in _records(file):
            (_, *pose, camera), name = take("I7dI"), b""
            while (letter := take("c")[0]) != b"\0" and len(name) < LONGEST_NAME:
                name += letter
            skip(24 * take("Q")[0])
            images.append((name.decode(errors="replace"), camera, pose))
    return images


def read_points(path: Path) -> np.ndarray:
    """`[P, 3]`."""
    points = []
    with reading(file := part(path, "points3D"), "COLMAP's points"):
        if file.suffix == ".txt":
            for cells in _lines(file):
                if len(cells) < 8 or len(cells) % 2 or not "".join([cells[0], *cells[4:7]]).isdigit():
                    raise InputError(f"{file} has a line that is no point: {' '.join(cells)[:120]!r}.")
                points.append(tuple(map(float, cells[1:4])))
        else:
            for take, skip in _records(file):
                x, y, z, sightings = take("8x3d11xQ")
                points.append((x, y, z))
                skip(8 * sightings)
    if not (np.abs(found := np.array(points).reshape(-1, 3)) < 1e12).all():
        raise InputError(f"{file} has points that are not finite.")
    return found
