"""Kalibr camchains."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from splat_thermal.capture.text import read_text
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import MODELS, Lens
from splat_thermal.geometry.poses import inverse


@dataclass(frozen=True)
class Camera:
    name: str
    topic: str
    lens: Lens
    camera_from_rig: np.ndarray | None  # [4, 4]; None if the file does not say how it is mounted.
    camera_from_imu: np.ndarray | None = None
    imu_ahead: float = 0.0  # Seconds by which the IMU's clock is ahead of this camera's.


@dataclass(frozen=True)
class Camchain:
    path: Path
    cameras: list[Camera]

    def find(self, name: str | None, setting: str = "data.camera") -> Camera:
        """The entry called `name`, or whose topic contains it once `/` is read as `_`. No name suits a lone camera."""
        wanted = (name or "").replace("/", "_")
        found = [camera for camera in self.cameras if camera.name == name]
        found = found or [camera for camera in self.cameras if wanted in camera.topic.replace("/", "_")]
        if len(found) != 1:
            listed = ", ".join(f"{camera.name} ({camera.topic})" for camera in self.cameras)
            problem = f"{len(found)} cameras that match {name!r}" if name else "several cameras"
            raise InputError(f"{self.path} has {problem}. Name one with {setting}: {listed}.")
        return found[0]

    def a_from_b(self, a: Camera, b: Camera) -> np.ndarray:
        if a is b:
            return np.eye(4)
        if a.camera_from_rig is None or b.camera_from_rig is None:
            raise InputError(
                f"{self.path} does not say how {a.name} is mounted against {b.name}: T_cn_cnm1 is missing."
            )
        return a.camera_from_rig @ inverse(b.camera_from_rig)


def read_camchain(path: Path) -> Camchain:
    with reading(path, "the calibration"):
        # OpenCV opens its files with a directive that is not valid YAML.
        document = yaml.safe_load(read_text(path).expandtabs(2).replace("%YAML:1.0", "#", 1))
        names = [key for key in document if re.fullmatch(r"cam\d+", str(key))] if isinstance(document, dict) else []
        if not names:
            raise InputError(f"{path} is not a Kalibr camchain: it has no cam0 entry.")
        cameras: list[Camera] = []
        for name in sorted(names, key=lambda name: int(name[3:])):
            entry, where = document[name], f"{name} in {path}"
            mount = None
            if "T_cn_cnm1" in entry and cameras and cameras[-1].camera_from_rig is not None:
                mount = _rigid(entry["T_cn_cnm1"], where) @ cameras[-1].camera_from_rig
            elif all("T_cam_imu" in document[other] for other in names):
                mount = _rigid(entry["T_cam_imu"], where)
            elif not cameras:
                mount = np.eye(4)
            imu = _rigid(entry["T_cam_imu"], where) if "T_cam_imu" in entry else None
            ahead = float(entry.get("timeshift_cam_imu", 0))
            cameras.append(Camera(name, str(entry.get("rostopic", "")), _lens(entry, where), mount, imu, ahead))
    return Camchain(path, cameras)


def read_mounting(path: Path) -> np.ndarray:
    """The 4x4 transform in a file that holds it under the file's own name."""
    with reading(path, "a mounting"):
        return _rigid(yaml.safe_load(path.read_text(encoding="utf-8-sig"))[path.stem], str(path))


def _rigid(rows: Any, where: str) -> np.ndarray:
    matrix = np.array(rows, np.float64)
    if not (
        matrix.shape == (4, 4)
        and np.allclose(inverse(matrix) @ matrix, np.eye(4), atol=0.01)
        and np.allclose(matrix[3], [0, 0, 0, 1])  # A transposed matrix has its translation here.
        and np.linalg.det(matrix) > 0
    ):
        raise InputError(f"The mounting of {where} is not a 4x4 rigid transform.")
    return matrix


def _lens(entry: dict[str, Any], where: str) -> Lens:
    model, projection = (
        str(entry["distortion_model"] or "?").lower(),
        str(entry.get("camera_model") or "pinhole").lower(),
    )
    model, coefficients = ("radtan", [0] * 4) if model == "none" else (model, entry["distortion_coeffs"])
    if projection != "pinhole" or model not in MODELS:
        raise InputError(f"{where} is {projection}-{model}. Calibrate it as pinhole-radtan or pinhole-equidistant.")
    intrinsics, coefficients = tuple(map(float, entry["intrinsics"])), tuple(map(float, coefficients))
    if len(intrinsics) != 4 or len(coefficients) != 4 or len(entry["resolution"]) != 2:
        raise InputError(f"{where} needs 4 intrinsics, 4 distortion_coeffs, and a resolution of [width, height].")
    if not np.isfinite(intrinsics + coefficients).all() or min(intrinsics[:2]) <= 0:
        raise InputError(f"{where} needs finite numbers, and focal lengths above zero.")
    width, height = map(int, entry["resolution"])
    return Lens(width, height, intrinsics, model, coefficients)


def format_camchain(lens: Lens) -> str:
    entry = {
        "camera_model": "pinhole",
        "intrinsics": list(lens.intrinsics),
        "distortion_model": lens.model,
        "distortion_coeffs": list(lens.coefficients),
        "resolution": [lens.width, lens.height],
    }
    return yaml.safe_dump({"cam0": entry}, default_flow_style=None, sort_keys=False)
