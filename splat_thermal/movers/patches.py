"""Movers as they are stored with a run, and put back into a picture."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import torch

MOST_BYTES = 256 * 2**20  # For a run's patches. Beyond that they are stored coarser.
SMALLEST_SIDE = 8
FEWEST_CELLS, LONGEST_PITCH = 32, 12  # Of the grid on which a patch is looked for in a picture.

type Places = Callable[[tuple[slice, slice]], np.ndarray]  # For a part of a picture, the sensor's pixels [h, w, 2].


@dataclass(frozen=True, eq=False)
class Patch:
    """A sharp mover at a frame's timestamp."""

    frame: int
    track: int  # From 1, or 0 for what makes no track.
    path: np.ndarray  # [3, 2]: its centre, and that centre's velocity and acceleration
    size: np.ndarray  # [2]
    value: float
    corner: np.ndarray  # [2]: the outer corner of the layers, from the centre
    extent: np.ndarray  # [2]: the layers' width and height in the sensor's pixels
    shape: tuple[int, ...] = ()
    packed: bytes = b""

    def holding(self, layers: np.ndarray) -> Patch:
        """`layers [h, w, 2]` are its values times its mask, and its mask."""
        planes = np.ascontiguousarray(layers, "<f2").view(np.uint8).reshape(-1, 4).T
        return replace(self, shape=layers.shape[:2], packed=zlib.compress(planes.tobytes(), 1))

    @property
    def layers(self) -> np.ndarray:
        planes = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(4, -1)
        return planes.T.copy().view("<f2").reshape(*self.shape, 2).astype(np.float32)

    def centre(self, since: float | np.ndarray = 0.0) -> np.ndarray:
        return self.path[0] + since * (self.path[1] + since * self.path[2] / 2)

    def draw(self, image: np.ndarray, places: np.ndarray, since: float) -> None:
        """Over an `image [H, W]` whose pixels look where the sensor's `places [H, W, 2]` do."""
        texels = cv2.transform(places, self._to_texels(since))
        inside = cv2.inRange(texels, np.array([-1.0, -1.0]), np.array(self.shape[::-1], float))
        x, y, width, height = cv2.boundingRect(inside)
        if width:
            part = np.s_[y : y + height, x : x + width]
            values, mask = cv2.split(cv2.remap(self.layers, texels[part], np.empty(0), cv2.INTER_LINEAR))
            image[part] += values - mask * image[part]

    def _to_texels(self, since: float) -> np.ndarray:
        scale = self.shape[::-1] / self.extent
        return np.c_[np.diag(scale), -(self.centre(since) + self.corner) * scale - 0.5]


def draw_patches(patches: list[Patch], image: np.ndarray, places: Places, since: float) -> None:
    """Places are found only near each patch: for a whole picture they would cost as much as the scene does."""
    pitch = min(min(image.shape) // FEWEST_CELLS + 1, LONGEST_PITCH)
    coarse = np.pad(places(np.s_[::pitch, ::pitch]), [(0, 1), (0, 1), (0, 0)], "reflect", reflect_type="odd")
    corners = coarse[:-1, :-1], coarse[:-1, 1:], coarse[1:, :-1], coarse[1:, 1:]
    low, high = np.min(corners, 0), np.max(corners, 0)
    low, high = 2 * low - high, 2 * high - low  # With room for a lens to bend or fold within a cell.
    for patch in patches:
        first, texel = patch.centre(since) + patch.corner, patch.extent / patch.shape[::-1]
        near = ((high > first - texel) & (low < first + patch.extent + texel)).all(-1)
        x, y, width, height = (pitch * cells for cells in cv2.boundingRect(near.view(np.uint8)))
        if width:
            part = np.s_[y : y + height, x : x + width]
            patch.draw(image[part], places(part), since)


class Movers:
    def __init__(self) -> None:
        self.frames: dict[int, list[Patch]] = defaultdict(list)
        self.bytes = 0

    def __iter__(self) -> Iterator[Patch]:
        for frame in sorted(self.frames):
            yield from self.frames[frame]

    def at(self, frame: int) -> list[Patch]:
        """The smallest come last, and are drawn on top."""
        return sorted(self.frames.get(frame, ()), key=lambda patch: -patch.extent.prod())

    def add(self, patch: Patch, share: float = 1.0) -> None:
        """It may take that `share` of the room that is left."""
        while len(patch.packed) > share * (MOST_BYTES - self.bytes) and max(patch.shape) > SMALLEST_SIDE:
            size = [max(round(side * 0.7), 1) for side in patch.shape[::-1]]
            patch = patch.holding(cv2.resize(patch.layers, size, interpolation=cv2.INTER_AREA))
        self.frames[patch.frame].append(patch)
        self.bytes += len(patch.packed)

    @property
    def tracks(self) -> dict[int, list[Patch]]:
        tracks = defaultdict(list)
        for patch in self:
            tracks[patch.track].append(patch)
        return {track: tracks[track] for track in sorted(tracks) if track}

    def state(self) -> dict[str, Any]:
        rows = [
            np.r_[p.frame, p.track, p.value, len(p.packed), p.shape, *p.path, p.size, p.corner, p.extent] for p in self
        ]
        packed = np.frombuffer(bytearray().join(patch.packed for patch in self), np.uint8)
        return {"table": torch.from_numpy(np.array(rows)), "packed": torch.from_numpy(packed)}

    @staticmethod
    def from_state(state: dict[str, Any] | None) -> Movers:
        movers = Movers()
        for row in state["table"].numpy() if state else ():
            assert state
            (frame, track, _, length, *shape), pairs = row[:6].astype(int).tolist(), row[6:].reshape(6, 2)
            packed = state["packed"][movers.bytes : movers.bytes + length].numpy().tobytes()
            movers.frames[frame].append(
                Patch(frame, track, pairs[:3], pairs[3], float(row[2]), pairs[4], pairs[5], tuple(shape), packed)
            )
            movers.bytes += length
        return movers
