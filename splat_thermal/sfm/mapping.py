"""From one camera's tracks to first poses: pycolmap places the keyframes, and its points then place the rest."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.lens import Lens
from splat_thermal.sfm.clearing import Cleared
from splat_thermal.sfm.colmap import Map, locate
from splat_thermal.sfm.features import MOST_FEATURES, describe
from splat_thermal.sfm.pairs import View
from splat_thermal.sfm.tracks import Sightings, track

FEATURES_BESIDE_TRACKS = 800
FEWEST_SIGHTINGS = 12  # To place a frame.
LONGEST_SIDE = 800


def reduced(stream: Stream) -> Stream:
    """The stream at the size at which features are found."""
    return stream.scaled(LONGEST_SIDE / max(stream.frames.size)) if max(stream.frames.size) > LONGEST_SIDE else stream


@dataclass(frozen=True)
class Tracked:
    cleared: Cleared
    readout: float
    corners: Sightings
    keyframes: np.ndarray

    @staticmethod
    def of(cleared: Cleared, readout: float = 0.0, keys: Container[int] = ()) -> "Tracked":
        return Tracked(cleared, readout, *track(cleared, keys))

    def _rays(self, frame: int, pixels: np.ndarray, lens: Lens) -> np.ndarray:
        """Each pixel is moved to where it was when the middle row was read."""
        late = self.readout * (pixels[:, 1:] / lens.height - 0.5)
        return lens.unproject(pixels - late * self.cleared.velocities(frame, pixels))

    def views(self) -> list[View]:
        views = []
        for frame in tqdm(self.keyframes, "Finding features", leave=False, disable=None):
            corners = self.corners.of(frame)
            features = describe(self.cleared.image(frame), FEATURES_BESIDE_TRACKS if len(corners) else MOST_FEATURES)
            pixels = np.vstack([self.cleared.in_frame(frame, features.pixels), corners.pixels])
            views.append(View(features, self._rays(frame, pixels, self.cleared.stream.lens), corners.points))
        return views

    def sightings(self, views: Sequence[View], found: Map) -> Sightings:
        """Every sighting of the map's points, in keyframes and between them. Our `views` come first in the map."""
        parts, point_of_track = [], np.full(self.corners.points.max(initial=0) + 1, -1)
        for index, (frame, view) in enumerate(zip(self.keyframes, views, strict=False)):
            if index in found.seen:
                described, tracked = np.split(found.seen[index], [len(view.features.pixels)])
                point_of_track[view.tracks[tracked >= 0]] = tracked[tracked >= 0]
                pixels = self.cleared.in_frame(frame, view.features.pixels)
                parts.append(Sightings(np.full(len(pixels), frame), described, pixels))
        corners = self.corners
        whole = Sightings.join([*parts, Sightings(corners.frames, point_of_track[corners.points], corners.pixels)])
        return whole.only(whole.points >= 0)

    def register(self, sightings: Sightings, points: np.ndarray, lens: Lens) -> np.ndarray:
        """World from camera `[N, 4, 4]` at each frame's middle row, or NaN."""
        poses = np.full((len(self.cleared.stream), 4, 4), np.nan)
        for frame in tqdm(range(len(poses)), "Placing frames", leave=False, disable=None):
            seen = sightings.of(frame)
            pose = locate(self._rays(frame, seen.pixels, lens), points[seen.points], lens.focal, FEWEST_SIGHTINGS)
            if pose is not None:
                poses[frame] = pose
        return poses
