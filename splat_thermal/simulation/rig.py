"""The simulated rig: two monochrome cameras, a thermal camera and an IMU. The rig's frame is the left camera's."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.simulation.settings import SimulationSettings

_THERMAL_DISTORTION = {"radtan": (-0.24, 0.13, -0.0007, 0.0005), "equidistant": (0.06, -0.04, 0.02, -0.005)}
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-10)


@dataclass(frozen=True, eq=False)
class Camera:
    topic: str
    size: tuple[int, int]  # Width and height.
    matrix: np.ndarray  # [3, 3]
    lens: str
    distortion: tuple[float, ...]
    rig_from_camera: np.ndarray  # [4, 4]

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(x/z, y/z) [..., 2] of the rays through `pixels` [..., 2]."""
        points, distortion = pixels.reshape(-1, 1, 2).astype(float), np.array(self.distortion)
        if self.lens == "equidistant":
            rays = cv2.fisheye.undistortPoints(points, self.matrix, distortion, criteria=_CONVERGED)
        elif hasattr(cv2, "undistortPointsIter"):  # OpenCV 4's name for the form that takes criteria.
            rays = cv2.undistortPointsIter(points, self.matrix, distortion, np.eye(3), np.eye(3), _CONVERGED)
        else:
            rays = cv2.undistortPoints(points, self.matrix, distortion, criteria=_CONVERGED)
        return rays.reshape(pixels.shape)

    @cached_property
    def footprints(self) -> np.ndarray:
        """[H, W, 2, 3]: each pixel's ray, and how that changes across the pixel's width and its height."""
        columns, rows = np.meshgrid(np.arange(-1, self.size[0] + 1), np.arange(-1, self.size[1] + 1))
        rays = self.rays(np.stack([columns, rows], -1))
        across, down = (rays[1:-1, 2:] - rays[1:-1, :-2]) / 2, (rays[2:, 1:-1] - rays[:-2, 1:-1]) / 2
        return np.stack([rays[1:-1, 1:-1], across, down], -1).astype(np.float32)

    def undistorted(self) -> Camera:
        """The pinhole camera of the true views, of the same size, cropped by OpenCV to what the lens sees."""
        distortion = np.array(self.distortion)
        if self.lens == "equidistant":
            matrix = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(
                self.matrix, distortion, self.size, np.eye(3), balance=0
            )
        else:
            matrix, _ = cv2.getOptimalNewCameraMatrix(self.matrix, distortion, self.size, 0)
        return replace(self, matrix=matrix, lens="radtan", distortion=(0.0,) * 4)


@dataclass(frozen=True, eq=False)
class Rig:
    mono_left: Camera
    mono_right: Camera
    thermal: Camera
    rig_from_imu: np.ndarray  # [4, 4]


def build_rig(settings: SimulationSettings) -> Rig:
    """The rig at the settings' resolution. The fields of view (70 and 50 degrees) are the same at any."""
    mono_size = (round(1.5 * settings.width), round(1.125 * settings.width))
    thermal_size = (settings.width, round(0.8 * settings.width))
    return Rig(
        mono_left=Camera(
            "/mono/left/image_raw",
            mono_size,
            _matrix(mono_size, (0.776, 0.775), (0.004, -0.006)),
            "radtan",
            (-0.29, 0.09, 0.0003, -0.0002),
            np.eye(4),
        ),
        mono_right=Camera(
            "/mono/right/image_raw",
            mono_size,
            _matrix(mono_size, (0.779, 0.778), (-0.005, 0.003)),
            "radtan",
            (-0.28, 0.085, -0.0002, 0.0004),
            _mount((0.25, -0.6, 0.15), (0.28, 0.0, 0.0)),
        ),
        thermal=Camera(
            "/adk/right/image_raw",
            thermal_size,
            _matrix(thermal_size, (1.094, 1.092), (0.007, -0.005)),
            settings.lens,
            _THERMAL_DISTORTION[settings.lens],
            _mount((-0.9, 1.3, 0.7), (0.16, -0.04, 0.015)),
        ),
        rig_from_imu=_mount((68.0, -70.0, 69.5), (0.13, 0.045, -0.05)),
    )


def _matrix(size: tuple[int, int], focal: tuple[float, float], off_centre: tuple[float, float]) -> np.ndarray:
    """A camera matrix from lengths given in frame widths."""
    fx, fy = np.multiply(focal, size[0])
    cx, cy = np.subtract(size, 1) / 2 + np.multiply(off_centre, size[0])
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _mount(rotation_vector_degrees: tuple[float, ...], position: tuple[float, ...]) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(rotation_vector_degrees, degrees=True).as_matrix(), position
    return pose
