"""COLMAP's models and nerfstudio's transforms.json: poses and lenses for images that have names, and no times."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from natsort import index_natsorted

from splat_thermal.capture import colmap_files
from splat_thermal.capture.conventions import Convention, transforms
from splat_thermal.capture.documents import is_rigid, numbers, read_document
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.lenses import colmap_lens, shared_lens
from splat_thermal.capture.text import nanoseconds
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import Lens


@dataclass(frozen=True)
class Shot:
    name: PureWindowsPath  # That kind takes both slashes.
    transform: np.ndarray  # [4, 4], as written
    camera: str
    model: str  # By COLMAP's name.
    size: tuple[int, int]
    parameters: list[float]

    @property
    def stem(self) -> str:
        return _plain(re.sub(r"\.[a-zA-Z]\w*$", "", self.name.name))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).lower()


@dataclass(frozen=True)
class Reconstruction:
    path: Path
    shots: list[Shot]
    convention: Convention
    world_from_colmap: np.ndarray | None = None  # How nerfstudio turned the model that it began with.

    def lens(self, shots: list[Shot]) -> Lens:
        if not all(shot.parameters for shot in shots):
            raise InputError(f"{self.path} holds no lens: it lacks w, h, or fl_x. Give data.calibration.")
        lenses = [colmap_lens(shot.model, shot.size, shot.parameters, str(self.path)) for shot in shots]
        return shared_lens(lenses, str(self.path))

    def named_lenses(self) -> list[tuple[str, str, Lens]]:
        """Each camera's name, one of its images, and its lens."""
        cameras = {shot.camera: shot for shot in self.shots}
        if len(cameras) == len(self.shots) > 2:
            return [("cam0", "", self.lens(self.shots))]
        return [(name, shot.name.as_posix(), self.lens([shot])) for name, shot in cameras.items()]

    def timed(self, frames: Frames, stamps_ns: np.ndarray) -> tuple[list[Shot], np.ndarray, bool]:
        """The images that go with frames, in order; their times; and whether those are the frames' own.

        An image has the name of its frame, or its time for a name, or else there is one for each frame.
        """
        names = [frames.names[index] for index in frames.indices] if frames.names else []
        numbers = {_plain(name): number for number, name in enumerate(names)}
        if shots := self._one_each([shot for shot in self.shots if shot.stem in numbers], frames):
            shots.sort(key=lambda shot: numbers[shot.stem])
            return shots, stamps_ns[[numbers[shot.stem] for shot in shots]], True
        if all(re.fullmatch(r"\d{10,19}|\d+\.\d+", shot.stem) for shot in self.shots):
            shots = sorted(self._one_each(self.shots, frames), key=lambda shot: Decimal(shot.stem))
            return shots, nanoseconds([Decimal(shot.stem) for shot in shots], self.path), False
        if len(self.shots) == len(frames):
            return [self.shots[at] for at in index_natsorted([shot.stem for shot in self.shots])], stamps_ns, True
        return [], stamps_ns[:0], True

    def _one_each(self, shots: list[Shot], frames: Frames) -> list[Shot]:
        """Of several cameras' images with one name, those of the frames' size, or else in a folder of their name."""
        folder = frames.files[0].parent.name if frames.files else ""
        sized = [shot for shot in shots if shot.size == frames.size]
        for kept in (shots, sized, [shot for shot in shots if shot.name.parent.name == folder]):
            if not shots or max(Counter(shot.stem for shot in kept).values(), default=0) == 1:
                return kept
        twice = Counter(shot.stem for shot in shots).most_common(1)[0][0]
        listed = " and ".join([shot.name.as_posix() for shot in shots if shot.stem == twice][:2])
        raise InputError(f"{self.path} has both {listed}. Name the frames' folder as that of the thermal images.")


def is_reconstruction(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        with reading(path, "the model"):
            return "frames" in read_document(path, "the model")
    colmaps = path.stem in colmap_files.PARTS and path.suffix in (".bin", ".txt")
    return path.is_dir() or (colmaps and path.with_stem("cameras").exists())


def read_reconstruction(path: Path) -> Reconstruction:
    path = path / "transforms.json" if (path / "transforms.json").is_file() else path
    with reading(path, "the model"):
        found = _nerfstudio(path) if path.suffix.lower() == ".json" else read_colmap(path)
    if not found.shots:
        raise InputError(f"{path} holds no images.")
    return found


def read_colmap(path: Path) -> Reconstruction:
    cameras, images = colmap_files.read_cameras(path), colmap_files.read_images(path)
    if lost := {camera for _, camera, _ in images} - cameras.keys():
        raise InputError(f"{path} has images of camera {min(lost)}, and no such camera.")
    poses = np.array([pose for *_, pose in images]).reshape(-1, 7)
    written = transforms(poses[:, [1, 2, 3, 0]], poses[:, 4:], colmap_files.part(path, "images")) if images else poses
    shots = [
        Shot(PureWindowsPath(name), transform, f"cam{camera}", *cameras[camera])
        for (name, camera, _), transform in zip(images, written, strict=True)
    ]
    return Reconstruction(path, shots, Convention("world_to_camera", "wxyz"))


def _nerfstudio(path: Path) -> Reconstruction:
    document, shots, cameras = read_document(path, "the model"), [], dict[str, int]()
    for frame in document["frames"]:
        if not is_rigid(transform := _matrix(frame["transform_matrix"])):
            raise InputError(f"The transform_matrix of {frame['file_path']} in {path} is not a rigid transform.")
        lens = _nerfstudio_lens(document | frame)
        number = cameras.setdefault(str(lens), len(cameras))
        shots.append(Shot(PureWindowsPath(frame["file_path"]), transform, f"cam{number}", *lens))
    applied = _matrix(document["applied_transform"]) if "applied_transform" in document else None
    return Reconstruction(path, shots, Convention(order=None, axes="opengl"), applied)


def _matrix(rows: Any) -> np.ndarray:
    cells = numbers(rows)
    return np.reshape(cells + [0, 0, 0, 1] * (len(cells) == 12), (-1, 4))


def _nerfstudio_lens(entry: dict[str, Any]) -> tuple[str, tuple[int, int], list[float]]:
    """As a camera of COLMAP's, whose pixels have the same centres. It has no parameters if the file has no lens."""
    size = int(entry.get("w", 0)), int(entry.get("h", 0))
    if not (all(size) and entry.keys() & {"fl_x", "camera_angle_x"}):
        return "", size, []
    fx = float(entry["fl_x"] if "fl_x" in entry else size[0] / 2 / np.tan(float(entry["camera_angle_x"]) / 2))
    pinhole = numbers([fx, entry.get("fl_y", fx), entry.get("cx", size[0] / 2), entry.get("cy", size[1] / 2)])
    listed = entry.get("distortion_params") or [entry.get(name, 0) for name in ("k1", "k2", "k3", "k4", "p1", "p2")]
    k1, k2, k3, k4, p1, p2 = numbers(listed)
    model = str(entry.get("camera_model", "OPENCV_FISHEYE" if entry.get("is_fisheye") else "OPENCV")).upper()
    if model in ("OPENCV_FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE"):
        return f"OPENCV_FISHEYE{' with p1 or p2' * bool(p1 or p2)}", size, [*pinhole, k1, k2, k3, k4]
    if model in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"):
        model = "OPENCV with k4" if k4 else "FULL_OPENCV"  # Its k4 goes with r^8, and OpenCV's divides.
    elif model == "FULL_OPENCV":
        return model, size, [*pinhole, k1, k2, p1, p2, k3, k4, *numbers([entry.get("k5", 0), entry.get("k6", 0)])]
    return model, size, [*pinhole, k1, k2, p1, p2, k3, 0, 0, 0]
