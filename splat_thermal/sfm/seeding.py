"""From a capture to its seeds, by the best means that it offers."""

from pathlib import Path

import numpy as np

from splat_thermal.capture.colmap_files import read_points
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeds import FEWEST_POINTS, Seeds, valued_points
from splat_thermal.sfm.triangulation import triangulate_cameras

SAME_CLOCK = 0.002  # Seconds.


def _covered(stream: Stream, trajectory: Trajectory) -> Stream:
    return stream.only(trajectory.covers(trajectory.seconds(stream.stamps_ns)))


def _stereo_points(capture: Capture, thermal: Posed, time_offset: float) -> np.ndarray:
    first, last = thermal.stream.stamps_ns[[0, -1]]
    during = (mono.only((mono.stamps_ns >= first) & (mono.stamps_ns <= last)) for mono in capture.mono)
    covered = (_covered(mono, thermal.trajectory) for mono in during)
    cameras = [Posed(mono, thermal.trajectory, -mono.ahead) for mono in covered if len(mono) > 1]
    # A shift of the thermal camera's clock may be these cameras' too, or not.
    shifts = [0.0, time_offset] if abs(time_offset) > SAME_CLOCK else [0.0]
    return triangulate_cameras(cameras, shifts) if cameras else np.empty((0, 3))


def sparse_seeds(capture: Capture, thermal: Posed, colmap: Path | None = None, time_offset: float = 0.0) -> Seeds:
    """The triangulated points, or those of the user's own model, with their values."""
    origin = thermal.trajectory.origin.numpy()
    if colmap:
        points = read_points(colmap) - origin
    elif capture.points is not None:
        points = capture.points - origin
    else:
        points = _stereo_points(capture, thermal, time_offset)
        if len(points) < FEWEST_POINTS:  # No monochrome cameras, or a night too dark for them.
            points = triangulate_cameras([thermal])
    slow = None
    if capture.slow and capture.slow.poses:
        path = Trajectory.through(capture.slow.path, origin)
        stream = _covered(capture.slow.thermal, path)
        slow = Posed(stream, path, thermal.shift, thermal.readout) if len(stream) else None
    return valued_points(points, thermal, slow)
