"""How much of a Kalibr Aprilgrid can be detected in a frame."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch

from splat_thermal.capture.documents import read_document
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse, rigid, transform
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.posed import Posed

# In the order in which OpenCV finds them, on a board whose y is up. Kalibr prints a tag half a turn from OpenCV's.
CORNERS = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0], [1, 1, 0]])
FAMILY_SIZE = 587
SAME_TRIGGER, POSES_BRIDGE = 0.002, 0.04  # Seconds from a monochrome image to the frame, without and with poses.
FEWEST_TAGS, WORST_MISFIT = 2, 3.0  # For the board's pose. The second is in pixels rms.


@dataclass(frozen=True)
class Board:
    columns: int
    rows: int
    size: float  # Of a tag, in metres.
    spacing: float  # Between tags, as a share of that.

    def corners(self, tags: np.ndarray) -> np.ndarray:
        """`[N, 4, 3]`, in metres from the bottom left."""
        cells = np.stack([tags % self.columns, tags // self.columns, 0 * tags], -1)
        return (cells[:, None] * (1 + self.spacing) + CORNERS) * self.size


def read_board(path: Path) -> Board:
    with reading(path, "the Aprilgrid"):
        entry = read_document(path, "the Aprilgrid")
        if not entry or str(entry.get("target_type", "aprilgrid")).lower() != "aprilgrid":
            raise InputError(f"{path} is not a Kalibr target file with target_type: aprilgrid.")
        columns, rows, size, spacing = (float(entry[key]) for key in ("tagCols", "tagRows", "tagSize", "tagSpacing"))
    if not (columns.is_integer() and rows.is_integer() and min(columns, rows) >= 1 and columns * rows <= FAMILY_SIZE):
        raise InputError(f"tagCols and tagRows in {path} must be whole, and make from 1 to {FAMILY_SIZE} tags.")
    if not (0 < size < 5 and 0 < spacing < 5):
        raise InputError(f"tagSize in {path} must be in metres, and tagSpacing a share of it, such as 0.088 and 0.3.")
    return Board(int(columns), int(rows), size, spacing)


def detect(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers `[N]` and the corners `[N, 4, 2]` of the dark tags in an image of 8 bits."""
    settings = cv2.aruco.DetectorParameters()
    settings.markerBorderBits, settings.adaptiveThreshWinSizeStep = 2, 2
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    corners, tags, _ = cv2.aruco.ArucoDetector(family, settings).detectMarkers(grey)
    return np.array(tags if corners else [], int).ravel(), np.array(corners, float).reshape(-1, 4, 2)


def locate(board: Board, image: np.ndarray, lens: Lens) -> tuple[np.ndarray, np.ndarray] | None:
    """The tags that a monochrome image shows, and camera from board."""
    tags, pixels = detect(image if image.itemsize == 1 else (image * (255 / max(image.max(), 1))).astype(np.uint8))
    ours = tags < board.columns * board.rows
    if ours.sum() < min(FEWEST_TAGS, board.columns * board.rows):
        return None
    points, rays = board.corners(tags[ours]).reshape(-1, 3), lens.unproject(pixels[ours].reshape(-1, 2))
    _, turns, shifts, misfits = cv2.solvePnPGeneric(points, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
    if not turns or misfits[0].item() * lens.focal > WORST_MISFIT:
        return None
    return tags[ours], rigid(cv2.Rodrigues(turns[0])[0], shifts[0].ravel())


@dataclass(frozen=True)
class Tags:
    """Counts a frame's tags and, given a board and monochrome images, the corners that it should show."""

    capture: Capture
    board: Board | None
    skipped_rows: list[int]

    def __post_init__(self) -> None:
        if self.skipped_rows and not self.board:
            raise InputError("skip_rows needs the board's layout: data.board=APRILGRID.yaml.")
        if self.board and not set(self.skipped_rows) < set(range(self.board.rows)):
            raise InputError(f"skip_rows must lie from 0 to {self.board.rows - 1}, and leave a row to be scored.")

    def _wanted(self, tags: np.ndarray) -> np.ndarray:
        return ~np.isin(tags // self.board.columns, self.skipped_rows) if self.board else tags >= 0

    def found(self, grey: np.ndarray) -> np.ndarray:
        """The tags in a thermal frame, where they are bright."""
        tags = detect(255 - grey)[0]
        return tags[self._wanted(tags)]

    def expected(self, frame: int, lens: Lens) -> dict[int, np.ndarray]:
        """The corners `[4, 2]` of each tag that a monochrome camera finds and that lies wholly in a frame's view."""
        inside: dict[int, np.ndarray] = {}
        reach = lens.rays.abs().amax((0, 1)).numpy()  # Far outside, a lens model folds back.
        for mono in self.capture.mono if self.board else ():
            if self.board and (seen := self._seen(self.board, mono, frame)):
                tags, thermal_from_board = seen
                points = transform(thermal_from_board, self.board.corners(tags))
                rays = points[..., :2] / points[..., 2:].clip(1e-9)
                pixels = lens.project(torch.from_numpy(rays)).numpy()
                within = (np.abs(rays) <= reach) & (pixels >= 0) & (pixels <= [lens.width - 1, lens.height - 1])
                keep = within.all((1, 2)) & self._wanted(tags)
                inside = dict(zip(tags[keep].tolist(), pixels[keep], strict=True)) | inside
        return inside

    @cached_property
    def _path(self) -> Trajectory | None:
        """Estimated poses would differ from one method to the next."""
        given = self.capture.poses is not None and self.capture.placement.source == "given"
        return Trajectory.through(self.capture.path) if given else None

    def _seen(self, board: Board, mono: Stream, frame: int) -> tuple[np.ndarray, np.ndarray] | None:
        apart = np.abs(mono.stamps_ns - self.capture.thermal.stamps_ns[frame]) * 1e-9
        nearest = int(apart.argmin())
        if apart[nearest] > (POSES_BRIDGE if self._path else SAME_TRIGGER):
            return None
        if not (located := locate(board, mono.frames[nearest], mono.lens)):
            return None
        mount = mono.thermal_from_camera
        if self._path:
            mount = inverse(Posed(self.capture.thermal, self._path).poses(frame)) @ Posed(mono, self._path).poses(
                nearest
            )
        return located[0], mount @ located[1]
