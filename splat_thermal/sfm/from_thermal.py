"""Poses from thermal frames alone, in a frame and at a scale of their own."""

from dataclasses import dataclass, replace

import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.poses import Poses
from splat_thermal.sfm.bundle import Bundle, adjust
from splat_thermal.sfm.clearing import Cleared, prepared
from splat_thermal.sfm.colmap import reconstruct
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.mapping import FEWEST_SIGHTINGS, Tracked, foretell
from splat_thermal.sfm.memory import identity, remembered
from splat_thermal.sfm.pairs import match_views

STEPS = 8  # Of each bundle adjustment.
POOR_GUESS = 0.15  # If the focal length changes by more than this share, the search starts again from the new lens.
SLOWEST = 60  # Pixels a second. A slower image shows too little skew to tell the readout.
WORST_POINT = 3  # Times the median error.


@dataclass(frozen=True)
class Known:
    """What is known of the camera. The stream's lens and this readout are first guesses unless they are fixed."""

    tau: float
    readout: float
    fixed_readout: bool
    fixed_lens: bool
    fixed_stamps: bool


@dataclass(frozen=True)
class ThermalPath:
    stamps_ns: np.ndarray  # [N], with room made for dropped frames
    dropped: int
    lost: int  # The steps from frame to frame that could not be tracked.
    poses: np.ndarray  # [N, 4, 4]: world from camera at the middle rows, or NaN
    points: np.ndarray  # [P, 3]
    lens: np.ndarray  # [8]: the intrinsics and the coefficients
    readout: float  # NaN unless it was estimated.
    error: float

    @property
    def told_readout(self) -> float | None:
        return None if np.isnan(self.readout) else self.readout


def thermal_path(stream: Stream, known: Known) -> ThermalPath:
    return ThermalPath(**remembered(lambda: vars(_solve(stream, known)), "thermal", identity(stream), known))


def _solve(full: Stream, known: Known) -> ThermalPath:
    foretell(stream := prepared(full))
    flow = Flow.of(stream)
    steps, period = np.diff(stream.stamps_ns), round(stream.period * 1e9)
    dropped = flow.dropped(steps / period) * (not known.fixed_stamps)
    stream = replace(stream, stamps_ns=stream.stamps_ns + np.append(0, np.cumsum(dropped * period)))
    poses, points, lens, readout, error = (
        np.full((len(stream), 4, 4), np.nan),
        np.empty((0, 3)),
        stream.lens,
        np.nan,
        0.0,
    )
    seconds = (stream.stamps_ns[-1] - stream.stamps_ns[0]) * 1e-9
    known = replace(known, fixed_readout=known.fixed_readout or flow.travel()[-1] < SLOWEST * seconds)
    tracked = Tracked.of(Cleared(stream, flow, known.tau), known.readout)
    bundle = _bundle(tracked, known)
    if bundle and abs(np.log(bundle.lens.focal / lens.focal)) > POOR_GUESS:
        bundle = _bundle(replace(tracked, lens=bundle.lens, readout=bundle.readout), known) or bundle
    if bundle:
        poses[np.isin(stream.stamps_ns, bundle.poses.stamps_ns)] = bundle.poses.world_from_camera
        points, lens, error = bundle.points, bundle.lens, float(np.median(bundle.errors()))
        readout = np.nan if known.fixed_readout else float(np.clip(bundle.readout, 0, seconds / (len(stream) - 1)))
    enlarge = full.lens.width / lens.width
    numbers = np.array([*lens.scaled(enlarge).intrinsics, *lens.coefficients])
    lost = int((~flow.joined).sum())
    return ThermalPath(stream.stamps_ns, int(dropped.sum()), lost, poses, points, numbers, readout, error * enlarge)


def _bundle(tracked: Tracked, known: Known) -> Bundle | None:
    views, lens = tracked.views(), tracked.lens
    matches = match_views(views, lens.focal, known.fixed_lens)
    found = reconstruct([view.rays for view in views], matches, lens.focal, known.fixed_lens)
    if found is None:
        return None
    if not known.fixed_lens:
        (fx, fy, cx, cy), (k1, *rest) = lens.intrinsics, lens.coefficients
        lens = replace(lens, intrinsics=(fx * found.zoom, fy * found.zoom, cx, cy), coefficients=(k1 + found.k1, *rest))
    sightings = tracked.sightings(found)
    poses = Poses(tracked.cleared.stream.stamps_ns, replace(tracked, lens=lens).register(sightings, found.points))
    placed = np.isfinite(poses.world_from_camera[:, 0, 0])
    bundle = _keeping(Bundle(poses, found.points, lens, tracked.readout, sightings), placed[sightings.frames])
    for _ in range(2):
        if bundle is not None:
            bundle = adjust(bundle, STEPS, lens=not known.fixed_lens, readout=not known.fixed_readout)
            bundle = _keeping(bundle, _sound(bundle))
    return bundle


def _sound(bundle: Bundle) -> np.ndarray:
    """The sightings of the points that fit. The rest are mostly corners where one surface passes behind another."""
    errors, points = bundle.errors(), bundle.sightings.points
    worst = WORST_POINT * np.median(errors)
    return (np.bincount(points, errors)[points] < worst * np.bincount(points)[points]) & (errors < 3 * worst)


def _keeping(bundle: Bundle, keep: np.ndarray) -> Bundle | None:
    """With only those sightings, and the frames and points that they still fix. None if too little is left."""
    seen = bundle.sightings.only(keep)
    seen = seen.only(np.bincount(seen.frames)[seen.frames] >= FEWEST_SIGHTINGS)
    seen = seen.only(np.bincount(seen.points)[seen.points] >= 2)
    (frames, new_frames), (points, new_points) = (np.unique(a, return_inverse=True) for a in (seen.frames, seen.points))
    if len(frames) < 3:
        return None
    poses = Poses(bundle.poses.stamps_ns[frames], bundle.poses.world_from_camera[frames])
    seen = replace(seen, frames=new_frames, points=new_points)
    return replace(bundle, poses=poses, points=bundle.points[points], sightings=seen)
