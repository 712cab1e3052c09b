"""Poses from the monochrome stereo pair, in metres, for a recording and its slow pass in one frame."""

from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.poses import inverse
from splat_thermal.sfm.clearing import Cleared, prepared
from splat_thermal.sfm.colmap import Stereo, reconstruct
from splat_thermal.sfm.features import describe, evened
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.mapping import Tracked, foretell
from splat_thermal.sfm.memory import identity, remembered
from splat_thermal.sfm.pairs import View, match_views
from splat_thermal.sfm.triangulation import partners

FEATURES = 1200
FEWEST_PAIRS, PAIR_TRAVEL = 12, 0.5  # A stereo pair is used each time the view has moved by this share of its width.


@dataclass(frozen=True)
class RigPath:
    """World from thermal camera, or NaN."""

    poses: np.ndarray  # [N, 4, 4]: at the left camera's frames
    others: np.ndarray  # [S, 4, 4]: at the other sequence's
    points: np.ndarray  # [P, 3]


def rig_path(left: Stream, right: Stream, other: Stream | None) -> RigPath:
    """`other` holds a few of the left camera's frames from another pass through the same place."""
    sources = [identity(stream) for stream in (left, right, other) if stream is not None]
    return RigPath(**remembered(lambda: vars(_solve(prepared(left), prepared(right), other)), "rig", sources))


def _solve(left: Stream, right: Stream, other: Stream | None) -> RigPath:
    foretell(left)
    flow, partner = Flow.of(left), partners(left.stamps_ns, right.stamps_ns)
    paired = _spread(np.flatnonzero(partner >= 0), flow, left.lens.width)
    tracked = Tracked.of(Cleared(left, flow, thermal=False), keys=set(paired.tolist()))
    own, others = tracked.views(), _views(prepared(other)) if other else []
    views = own + others + _views(right.only(partner[paired]))
    pairs = dict(enumerate(np.searchsorted(tracked.keyframes, paired).tolist(), len(own) + len(others)))
    stereo = Stereo(inverse(right.thermal_from_camera) @ left.thermal_from_camera, pairs)
    matches = match_views(views, left.lens.focal, True, pairs)
    measured = [pair for pair in matches if pairs.get(pair[1]) == pair[0]]
    found = reconstruct([view.rays for view in views], matches, left.lens.focal, True, stereo) if measured else None
    nowhere = np.full((4, 4), np.nan)
    if found is None or not any(a in found.poses for a, _ in measured):  # Without a stereo pair it has no scale.
        return RigPath(np.tile(nowhere, (len(left), 1, 1)), np.tile(nowhere, (len(others), 1, 1)), np.empty((0, 3)))
    poses = tracked.register(tracked.sightings(found), found.points)
    theirs = np.reshape([found.poses.get(len(own) + index, nowhere) for index in range(len(others))], (-1, 4, 4))
    left_from_thermal = inverse(left.thermal_from_camera)
    return RigPath(poses @ left_from_thermal, theirs @ left_from_thermal, found.points)


def _spread(frames: np.ndarray, flow: Flow, width: int) -> np.ndarray:
    """Enough of those frames to hold the scale all along the path."""
    progress = flow.travel() / (PAIR_TRAVEL * width) + np.append(0, np.cumsum(~flow.joined))
    progress += np.linspace(0, FEWEST_PAIRS, len(progress))
    return frames[np.unique(progress[frames].astype(int), return_index=True)[1]]


def _views(stream: Stream) -> list[View]:
    frames = tqdm(range(len(stream)), "Finding features", leave=False, disable=None)
    found = (describe(evened(stream.frames[frame].astype(np.float32)), FEATURES, stream.mask) for frame in frames)
    return [View(features, stream.lens.unproject(features.pixels), np.empty(0, int)) for features in found]
