"""From a capture to its seeds, by the best means that it offers."""

from pathlib import Path

import numpy as np

from splat_thermal.capture.colmap_files import read_points
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.features import LONGEST_SIDE
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeds import FEWEST_POINTS, Seeds, facing, valued_points
from splat_thermal.sfm.stereo import Surfaces, surfaces
from splat_thermal.sfm.triangulation import triangulate_cameras

SAME_CLOCK = 0.002  # Seconds.
# Features are found at this share of the thermal frames' size, but at no less than these pixels on the longer side.
SHARE, LEAST_MONO_SIDE, LEAST_THERMAL_SIDE = 0.75, 240, 480


def _covered(stream: Stream, trajectory: Trajectory) -> Stream:
    return stream.only(trajectory.covers(trajectory.seconds(stream.stamps_ns)))


def _side(thermal: Stream, least: int) -> float:
    """Stills are few and far apart, and need every feature."""
    return LONGEST_SIDE if thermal.stills else float(np.clip(SHARE * max(thermal.frames.size), least, LONGEST_SIDE))


def _pair(capture: Capture, thermal: Posed, time_offset: float) -> tuple[list[Posed], list[float]]:
    """The monochrome cameras, and the shifts that their clock may have. The thermal camera's may be theirs too."""
    first, last = thermal.stream.stamps_ns[[0, -1]]
    during = (mono.only((mono.stamps_ns >= first) & (mono.stamps_ns <= last)) for mono in capture.mono)
    covered = (_covered(mono, thermal.trajectory) for mono in during)
    pitch = len(capture.mono)  # A pair gives two views for each keyframe.
    cameras = [Posed(mono, thermal.trajectory, -mono.ahead, pitch=pitch) for mono in covered if len(mono) > 1]
    return cameras, [0.0, time_offset] if abs(time_offset) > SAME_CLOCK else [0.0]


def stereo_surfaces(capture: Capture, thermal: Posed, sparse: Seeds, time_offset: float = 0.0) -> Surfaces:
    return surfaces(*_pair(capture, thermal, time_offset), facing(sparse, thermal), sparse.points)


def sparse_seeds(capture: Capture, thermal: Posed, colmap: Path | None = None, time_offset: float = 0.0) -> Seeds:
    """The triangulated points, or those of the user's own model, with their values."""
    origin = thermal.trajectory.origin.numpy()
    if colmap:
        points = read_points(colmap) - origin
    elif capture.points is not None:
        points = capture.points - origin
    else:
        cameras, shifts = _pair(capture, thermal, time_offset)
        side = _side(thermal.stream, LEAST_MONO_SIDE)
        points = triangulate_cameras(cameras, side, shifts) if cameras else np.empty((0, 3))
        if len(points) < FEWEST_POINTS:  # No monochrome cameras, or a night too dark for them.
            points = triangulate_cameras([thermal], _side(thermal.stream, LEAST_THERMAL_SIDE))
    slow = None
    if capture.slow and capture.slow.poses:
        path = Trajectory.through(capture.slow.path, origin)
        stream = _covered(capture.slow.thermal, path)
        slow = Posed(stream, path, thermal.shift, thermal.readout) if len(stream) else None
    return valued_points(points, thermal, slow)
