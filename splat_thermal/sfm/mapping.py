"""From one camera's tracks to first poses: pycolmap places the keyframes, and its points then place the rest."""

from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from splat_thermal.capture.recording import Stream
from splat_thermal.forecast import forecast
from splat_thermal.geometry.lens import Lens
from splat_thermal.sfm.clearing import Cleared
from splat_thermal.sfm.colmap import Map, locate
from splat_thermal.sfm.features import MOST_FEATURES, Features, describe
from splat_thermal.sfm.pairs import View
from splat_thermal.sfm.tracks import Sightings, track
from splat_thermal.threads import threaded

FEATURES_BESIDE_TRACKS = 800
FEWEST_SIGHTINGS = 12  # To place a frame.
SECONDS_PER_FRAME, SECONDS_PER_STILL = 0.06, 0.5  # On one fast core.


def foretell(stream: Stream) -> None:
    seconds = len(stream) * (SECONDS_PER_STILL if stream.stills else SECONDS_PER_FRAME)
    forecast(f"Placing {len(stream):,} frames", seconds, 3 * seconds)


@dataclass(frozen=True)
class Tracked:
    cleared: Cleared
    corners: Sightings
    keyframes: np.ndarray
    features: list[Features]  # Of each keyframe.
    lens: Lens
    readout: float

    @staticmethod
    def of(cleared: Cleared, readout: float = 0.0, keys: Container[int] = ()) -> Tracked:
        corners, keyframes = track(cleared, keys)

        def found_in(shot: tuple[int, np.ndarray]) -> Features:
            frame, image = shot
            most = FEATURES_BESIDE_TRACKS if len(corners.of(frame)) else MOST_FEATURES
            found = describe(image, most, cleared.stream.mask)
            return replace(found, pixels=cleared.in_frame(frame, found.pixels))

        found = threaded(found_in, zip(keyframes, cleared.images(keyframes), strict=True))
        features = list(tqdm(found, "Finding features", len(keyframes), leave=False, disable=None))
        return Tracked(cleared, corners, keyframes, features, cleared.stream.lens, readout)

    def _rays(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        """Each pixel is moved to where it was when the middle row was read."""
        late = self.readout * (pixels[:, 1:] / self.lens.height - 0.5)
        return self.lens.unproject(pixels - late * self.cleared.velocities(frame, pixels))

    def views(self) -> list[View]:
        views = []
        for frame, features in zip(self.keyframes, self.features, strict=True):
            corners = self.corners.of(frame)
            views.append(
                View(features, self._rays(frame, np.vstack([features.pixels, corners.pixels])), corners.points)
            )
        return views

    def sightings(self, found: Map) -> Sightings:
        """Every sighting of the map's points, in keyframes and between them. Our views come first in the map."""
        parts, point_of_track = [], np.full(self.corners.points.max(initial=0) + 1, -1)
        for index, (frame, features) in enumerate(zip(self.keyframes, self.features, strict=True)):
            if index in found.seen:
                described, tracked = np.split(found.seen[index], [len(features.pixels)])
                point_of_track[self.corners.of(frame).points[tracked >= 0]] = tracked[tracked >= 0]
                parts.append(Sightings(np.full(len(described), frame), described, features.pixels))
        corners = self.corners
        whole = Sightings.join([*parts, Sightings(corners.frames, point_of_track[corners.points], corners.pixels)])
        return whole.only(whole.points >= 0)

    def register(self, sightings: Sightings, points: np.ndarray) -> np.ndarray:
        """World from camera `[N, 4, 4]` at each frame's middle row, or NaN."""
        poses = np.full((len(self.cleared.stream), 4, 4), np.nan)
        for frame in tqdm(range(len(poses)), "Placing frames", leave=False, disable=None):
            seen = sightings.of(frame)
            pose = locate(self._rays(frame, seen.pixels), points[seen.points], self.lens.focal, FEWEST_SIGHTINGS)
            if pose is not None:
                poses[frame] = pose
        return poses
