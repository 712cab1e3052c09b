"""What a frame of a video shows: the restored picture in colours, and whatever is asked for beside it."""

from functools import lru_cache

import cv2
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.values import Values
from splat_thermal.quality.colours import Palette
from splat_thermal.restoring.reel import Picture, Reel

DEPTH_PROBES = 8  # Frames from which the one range of the depth's colours is taken.


class Canvas:
    def __init__(self, reel: Reel, raw: Frames | None) -> None:
        settings, lens, own = reel.settings, reel.lens, reel.restorer.model.lens
        self.palette = Palette.of(reel.footage, settings.colours, settings.low, settings.high)
        self.nearness = _nearness(reel) if settings.depth else None
        restored = "Restored, simulated" if reel.footage.simulated else "Restored"
        titles, letters = [*["Raw"] * bool(raw), restored, *["Depth"] * settings.depth], max(lens.height // 28, 9)
        self.labels = [_label(title, letters)[: lens.height, : lens.width] for title in titles if len(titles) > 1]
        self.bar = self.palette.bar(lens.width * (1 + bool(raw)), letters) if settings.bar else None
        height = lens.height + (0 if self.bar is None else len(self.bar))
        self.size = tuple(side + side % 2 for side in (lens.width * len(titles), height))  # H.264 needs even sides.
        where = cv2.split(own.project(lens.rays).float().numpy()) if raw and lens != own else None

        @lru_cache(1)  # Slow motion shows each many times.
        def coloured(frame: int) -> np.ndarray:
            assert raw
            counts: np.ndarray = raw[frame].astype(np.float32)
            if where is not None:
                counts = cv2.remap(counts, where[0], where[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            return self.palette(counts)

        self.raw = coloured if raw else None

    def __call__(self, picture: Picture) -> np.ndarray:
        """uint8 RGB."""
        panels = [*([self.raw(picture.shot.frame)] if self.raw else []), self.palette(picture.counts)]
        if self.nearness and picture.depth is not None:
            panels.append(self.nearness(1 / picture.depth))
        (height, width), image = picture.counts.shape, np.zeros((*self.size[::-1], 3), np.uint8)
        for index, panel in enumerate(panels):
            image[:height, index * width : (index + 1) * width] = panel
        for index, label in enumerate(self.labels):
            image[: len(label), index * width : index * width + label.shape[1]] = label
        if self.bar is not None:
            image[height : height + len(self.bar), : self.bar.shape[1]] = self.bar
        return image


def _nearness(reel: Reel) -> Palette:
    """For inverse depths."""
    stamps_ns = reel.stamps_ns[:: len(reel) // DEPTH_PROBES + 1].tolist()
    depths = np.array([reel.restorer.depth(reel.path.at(stamp_ns))[::4, ::4] for stamp_ns in stamps_ns])
    return Palette("turbo", 0, float(np.percentile(np.nan_to_num(1 / depths), 99)) or 1, Values())


def _label(title: str, letters: int) -> np.ndarray:
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), letters)
    label = Image.new("RGB", (round(font.getlength(title)) + letters, letters * 3 // 2))
    ImageDraw.Draw(label).text((label.width / 2, label.height / 2), title, "white", font, "mm")
    return np.array(label)
