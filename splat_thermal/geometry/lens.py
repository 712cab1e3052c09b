"""Lenses as OpenCV defines them. The centre of the first pixel is (0, 0), and a ray is (x, y) on the plane z = 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from splat_thermal.errors import InputError

MODELS = ("radtan", "equidistant")
WIDEST_DEGREES = 72  # Off the axis. The pinhole views that hold a frame grow without bound towards 90.
MOST_UNUSABLE = 0.05  # The share of pixels, in the corners, that may lie beyond that or beyond the model's fold.


@dataclass(frozen=True)
class Lens:
    width: int
    height: int
    intrinsics: tuple[float, ...]  # fx, fy, cx, cy
    model: str = "radtan"
    coefficients: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)  # k1, k2, p1, p2 and perhaps k3 to k6; or k1 to k4

    @property
    def focal(self) -> float:
        return (self.intrinsics[0] + self.intrinsics[1]) / 2

    @property
    def matrix(self) -> np.ndarray:
        fx, fy, cx, cy = self.intrinsics
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)

    def project(self, rays: Tensor) -> Tensor:
        """Rays `[..., 2]` to pixels `[..., 2]`."""
        return project(rays, rays.new_tensor([*self.intrinsics, *self.coefficients]), self.model)

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels `[..., 2]` to rays `[..., 2]`."""
        if not pixels.size:
            return pixels
        points, coefficients = pixels.reshape(-1, 1, 2).astype(np.float64), np.array(self.coefficients, np.float64)
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-7)
        radtan = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # In OpenCV 4 only the first takes criteria.
        undistort = radtan if self.model == "radtan" else cv2.fisheye.undistortPoints
        return undistort(points, self.matrix, coefficients, R=np.eye(3), P=np.eye(3), criteria=stop).reshape(
            pixels.shape
        )

    @cached_property
    def _grid(self) -> tuple[Tensor, Tensor]:
        pixels = np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1)
        rays = self.unproject(pixels)
        returns = np.abs(self.project(torch.from_numpy(rays)).numpy() - pixels).max(-1) < 0.01
        usable = returns & (np.linalg.norm(rays, axis=-1) < np.tan(np.radians(WIDEST_DEGREES)))
        if usable.mean() < 1 - MOST_UNUSABLE:
            raise InputError(
                f"The lens gives no usable ray for {1 - usable.mean():.0%} of the pixels: they lie over "
                f"{WIDEST_DEGREES} degrees off its axis, or its {self.model} coefficients fold the image there."
            )
        if not usable.all():
            rays = rays[tuple(distance_transform_edt(~usable, return_distances=False, return_indices=True))]
        return torch.from_numpy(rays), torch.from_numpy(usable)

    @property
    def rays(self) -> Tensor:
        """`[H, W, 2]`: each pixel's ray. One that is not `usable` has its nearest neighbour's."""
        return self._grid[0]

    @property
    def usable(self) -> Tensor:
        return self._grid[1]

    def scaled(self, scale: float) -> Lens:
        width, height = max(round(self.width * scale), 1), max(round(self.height * scale), 1)
        (fx, fy, cx, cy), sx, sy = self.intrinsics, width / self.width, height / self.height
        intrinsics = fx * sx, fy * sy, (cx + 0.5) * sx - 0.5, (cy + 0.5) * sy - 0.5
        return replace(self, width=width, height=height, intrinsics=intrinsics)

    def nudged(self, changes: np.ndarray) -> Lens:
        """With the focal length, the centre, k1 and k2 changed, each by about `changes [5]` pixels at the corners."""
        (fx, fy, cx, cy), (k1, k2, *rest) = self.intrinsics, self.coefficients
        corner = np.hypot(self.width, self.height) / 2
        zoom, right, down, first, second = changes
        square, zoom = (corner / self.focal) ** 2, 1 + zoom / corner
        intrinsics = fx * zoom, fy * zoom, cx + right, cy + down
        coefficients = k1 + first / (corner * square), k2 + second / (corner * square**2), *rest
        return replace(self, intrinsics=tuple(map(float, intrinsics)), coefficients=tuple(map(float, coefficients)))

    def undistorted(self) -> Lens:
        """The widest pinhole of this size with no empty pixels, as OpenCV finds it."""
        size, coefficients = (self.width, self.height), np.array(self.coefficients, np.float64)
        if self.model == "equidistant":
            k = cv2.fisheye.estimateNewCameraMatrixForUndistortRectify(self.matrix, coefficients, size, np.eye(3))
        else:
            k = cv2.getOptimalNewCameraMatrix(self.matrix, coefficients, size, 0)[0]
        return Lens(*size, tuple(k[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()))


def project(rays: Tensor, parameters: Tensor, model: str) -> Tensor:
    """Rays `[..., 2]` to pixels, differentiable in the intrinsics and coefficients `parameters [8 or 12]`."""
    a, b, c, d = parameters[4:8]
    square = rays.square().sum(-1, keepdim=True)
    if model == "radtan":
        tangential = 2 * rays.prod(-1, keepdim=True) * torch.stack([c, d]) + (square + 2 * rays.square()) * torch.stack(
            [d, c]
        )
        radial = 1 + square * (a + square * b)
        if len(parameters) > 8:
            k3, k4, k5, k6 = parameters[8:]
            radial = (radial + k3 * square**3) / (1 + square * (k4 + square * (k5 + square * k6)))
        bent = rays * radial + tangential
    else:
        radius = (square + 1e-18).sqrt()  # The offset keeps the axis itself finite.
        angle = radius.atan()
        square = angle.square()
        bent = rays * angle / radius * (1 + square * (a + square * (b + square * (c + square * d))))
    return bent * parameters[:2] + parameters[2:4]
