"""Calibrations: Kalibr camchains, ROS camera_info, OpenCV's files, and the cameras of a reconstruction."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from splat_thermal.capture.documents import mounting, numbers, read_document
from splat_thermal.capture.lenses import camera_info_lens, checked_lens, unsupported
from splat_thermal.capture.reconstructions import is_reconstruction, read_reconstruction
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse

# The names that an entry goes by in ROS's and OpenCV's files, in small letters and without underscores.
_MATRIX = "cameramatrix", "intrinsicmatrix", "k", "mtx"
_DISTORTION = "distortioncoefficients", "distortioncoeffs", "distcoeffs", "distcoeff", "distortion", "dist", "d"


@dataclass(frozen=True)
class Camera:
    name: str
    topic: str
    lens: Lens
    camera_from_rig: np.ndarray | None  # [4, 4]; None if the file does not say how it is mounted.
    camera_from_imu: np.ndarray | None = None
    imu_ahead: float = 0.0  # Seconds by which the IMU's clock is ahead of this camera's.

    def ahead_of(self, other: Camera) -> float:
        """Seconds by which its clock is ahead of that camera's, if both were timed against the IMU."""
        timed = self.camera_from_imu is not None and other.camera_from_imu is not None
        return (other.imu_ahead - self.imu_ahead) * timed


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

    def imu(self, camera: Camera) -> tuple[np.ndarray, float]:
        """That camera from the IMU, and the seconds by which the IMU's clock is ahead of it."""
        for other in (camera, *self.cameras):
            if other.camera_from_imu is not None:
                return self.a_from_b(camera, other) @ other.camera_from_imu, other.imu_ahead
        raise InputError(f"{self.path} does not say how the IMU is mounted: T_cam_imu is missing.")


def read_camchain(path: Path) -> Camchain:
    """The cameras of a calibration in any format."""
    with reading(path, "the calibration"):
        if is_reconstruction(path):
            lenses = read_reconstruction(path).named_lenses()
            return Camchain(path, [Camera(name, image, lens, None) for name, image, lens in lenses])
        document = read_document(path, "the calibration")
        if names := [key for key in document if re.fullmatch(r"cam\d+", key)]:
            return Camchain(path, _kalibr(document, sorted(names, key=lambda name: int(name[3:])), path))
        entries = {re.sub(r"[\W_]", "", key.lower()): value for key, value in document.items()}
        if entries.keys() & _MATRIX:
            return Camchain(path, [Camera("cam0", entries.get("cameraname", ""), _opencv(entries, path), np.eye(4))])
    if "targettype" in entries:
        raise InputError(f"{path} describes a calibration board, and no camera. An Aprilgrid goes in data.board.")
    raise InputError(f"{path} is not a calibration: it has no cam0 entry (Kalibr) and no camera_matrix (ROS, OpenCV).")


def _kalibr(document: dict[str, Any], names: list[str], path: Path) -> list[Camera]:
    cameras: list[Camera] = []
    for name in names:
        entry, where, imu, mount = document[name], f"{name} in {path}", None, None
        if "T_cam_imu" in entry:
            imu = mounting(entry["T_cam_imu"], where)
        elif "T_imu_cam" in entry:  # As OpenVINS has it.
            imu = inverse(mounting(entry["T_imu_cam"], where))
        if not cameras:
            mount = np.eye(4) if imu is None else imu
        elif "T_cn_cnm1" in entry and cameras[-1].camera_from_rig is not None:
            mount = mounting(entry["T_cn_cnm1"], where) @ cameras[-1].camera_from_rig
        elif cameras[0].camera_from_imu is not None:
            mount = imu
        model, projection = entry["distortion_model"], entry.get("camera_model", "pinhole")
        if projection.lower() != "pinhole":
            raise unsupported(f"{projection}-{model}", where)
        d = [] if model.lower() == "none" else numbers(entry["distortion_coeffs"])
        lens = checked_lens(numbers(entry["resolution"]), numbers(entry["intrinsics"]), model, d, where)
        if not abs(ahead := float(entry.get("timeshift_cam_imu", 0))) < 4e9:
            raise InputError(f"The timeshift_cam_imu of {where} is no number of seconds.")
        cameras.append(Camera(name, entry.get("rostopic", ""), lens, mount, imu, ahead))
    return cameras


def _opencv(entries: dict[str, Any], path: Path) -> Lens:
    def entry(*names: str, lack: str) -> Any:
        if not (found := [entries[name] for name in names if name in entries]):
            raise InputError(f"{path} has a camera matrix, but no {lack}. Add that to it.")
        return found[0]

    lack = "image_width and image_height"
    if entries.keys() & {"imagewidth", "width"}:
        width, height = (entry(f"image{side}", side, lack=lack) for side in ("width", "height"))
    else:
        width, height = numbers(entry("imagesize", "resolution", lack=lack))
    fisheye = {"1": "equidistant", "0": "radtan"}.get(str(entries.get("fisheyemodel")), "")
    k, d = numbers(entry(*_MATRIX, lack="")), numbers(entry(*_DISTORTION, lack="distortion_coefficients"))
    return camera_info_lens(width, height, k, entries.get("distortionmodel", fisheye), d, str(path))


def read_mounting(path: Path) -> np.ndarray:
    """The 4x4 transform in a file that holds it under the file's own name."""
    with reading(path, "a mounting"):
        return mounting(read_document(path, "a mounting")[path.stem], str(path))


def format_camchain(lens: Lens) -> str:
    entry = {
        "camera_model": "pinhole",
        "intrinsics": list(lens.intrinsics),
        "distortion_model": lens.model,
        "distortion_coeffs": list(lens.coefficients),
        "resolution": [lens.width, lens.height],
    }
    return yaml.safe_dump({"cam0": entry}, default_flow_style=None, sort_keys=False)
