"""A raw frame and the restored one, side by side."""

from dataclasses import dataclass

import cv2
import numpy as np

from splat_thermal.errors import InputError
from splat_thermal.movers.patches import Patch
from splat_thermal.quality.colours import Palette
from splat_thermal.quality.tracks import mark_tracks
from splat_thermal.viewing.scene import Scene

SMALLEST = 512  # Pixels. Narrower frames are enlarged, so that the lettering is smooth.


@dataclass(frozen=True, eq=False)
class Pair:
    counts: dict[str, np.ndarray]  # `[H, W]` by their titles.
    movers: list[Patch]

    @staticmethod
    def of(scene: Scene, frame: int, scale: float) -> Pair:
        """The restored one is drawn at `scale`, and enlarged."""
        model, lens = scene.model, scene.model.lens
        restored = model.picture(frame, lens if scale == 1 else lens.scaled(scale))
        try:
            raw = {} if isinstance(scene.raw, str) else {"Raw": scene.raw[frame]}
        except InputError, OSError:  # The recording has gone since it was opened.
            raw = {}
        return Pair(raw | {"Restored": cv2.resize(restored, (lens.width, lens.height))}, model.movers.at(frame))

    def corners(self, aspect: float | None) -> tuple[np.ndarray, np.ndarray]:
        """The size of a sheet of that `aspect`, and where each frame begins on it `[2 or 1, 2]`, as x and y."""
        size, count = np.array(self.counts["Restored"].shape[::-1]), len(self.counts)
        step = size * ((0, 1) if aspect and aspect < 0.9 else (1, 0))
        filled = size + step * (count - 1)
        sheet = np.maximum(filled, (filled[::-1] * (aspect, 1 / aspect)).astype(int)) if aspect else filled
        return sheet, (sheet - filled) // 2 + np.arange(count)[:, None] * step

    def pixel(self, aspect: float, shares: tuple[float, float]) -> tuple[int, int] | None:
        """The frames' x and y at a place on the sheet, given as shares of its width and height."""
        (sheet, corners), size = self.corners(aspect), self.counts["Restored"].shape[::-1]
        inside = [at for at in np.floor(sheet * shares - corners).astype(int) if (at >= 0).all() and (at < size).all()]
        return tuple(inside[0].tolist()) if inside else None

    def sheet(self, palette: Palette, aspect: float | None = None, mark: tuple[int, int] | None = None) -> np.ndarray:
        size, corners = self.corners(aspect)
        zoom = -(-SMALLEST // self.counts["Restored"].shape[1])
        sheet = np.full((*size[::-1] * zoom, 3), 26, np.uint8)
        for (title, counts), (x, y) in zip(self.counts.items(), corners * zoom, strict=True):
            picture = cv2.resize(palette(counts), None, fx=zoom, fy=zoom)
            mark_tracks(picture, self.movers if title == "Restored" else [], zoom)
            letters = picture.shape[1] / (900 if aspect else 450)
            (width, height), _ = cv2.getTextSize(title, 0, letters, 2)
            picture[: height + 16, : width + 16] = 0
            cv2.putText(picture, title, (8, height + 6), 0, letters, (255, 255, 255), 2, cv2.LINE_AA)
            for grey, thickness in ((0, 4), (255, 2)) if mark else ():
                cv2.circle(picture, np.array(mark) * zoom + zoom // 2, 8, (grey,) * 3, thickness, cv2.LINE_AA)
            sheet[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
        return sheet
