"""Scene points from keyframes whose poses are known."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from splat_thermal.geometry.poses import inverse, transform
from splat_thermal.sfm.features import extract, match
from splat_thermal.sfm.memory import identity
from splat_thermal.sfm.posed import FEWEST_KEYFRAMES, MANY_KEYFRAMES, Posed
from splat_thermal.sfm.seeds import typical_depth
from splat_thermal.storage import cached, digest
from splat_thermal.threads import threaded

SAME_TRIGGER_NS = 2_000_000
NEIGHBOURS = 5
TOLERANCE = 2.5  # Pixels.

Shot = tuple[Posed, int]


def partners(ours_ns: np.ndarray, theirs_ns: np.ndarray) -> np.ndarray:
    """For each of our frames, the other camera's at the same trigger, or -1."""
    nearest = np.searchsorted(theirs_ns, ours_ns - SAME_TRIGGER_NS).clip(max=len(theirs_ns) - 1)
    return np.where(np.abs(theirs_ns[nearest] - ours_ns) <= SAME_TRIGGER_NS, nearest, -1)


def triangulate_cameras(cameras: Sequence[Posed], side: float, shifts: Sequence[float] = (0.0,)) -> np.ndarray:
    """Points `[N, 3]` about the trajectory's origin, from one camera or a pair, reduced to `side` pixels.

    Of the `shifts` that the cameras' clock may have, the one is taken under which most matches fit the poses. A first
    look tells how far the scene is, and so how closely keyframes must follow. It is all that a short recording needs.
    """
    first, *others = cameras
    partner = partners(first.stream.stamps_ns, others[0].stream.stamps_ns) if others else np.full(len(first.stream), -1)
    costs = partner < 0 if others else None  # Keyframes are at triggers that both have, wherever there is one.

    def among(frames: np.ndarray) -> np.ndarray:
        second = [(others[0], frame) for frame in partner[frames] if frame >= 0]
        return _triangulate_shots([(first, frame) for frame in frames] + second, side, shifts)

    looked = first.milestones(costs)
    for frames in (looked if len(looked) <= MANY_KEYFRAMES else _middle(looked), _middle(np.arange(len(first.stream)))):
        if np.isfinite(depth := typical_depth(first, points := among(frames), frames)):
            break
    first = replace(first, depth=depth)
    if np.array_equal(keyframes := first.keyframes(costs), frames):
        return points
    return np.vstack([among(group) for group in _groups(first, keyframes)])


def _middle(frames: np.ndarray) -> np.ndarray:
    return frames[max(len(frames) - FEWEST_KEYFRAMES, 0) // 2 :][:FEWEST_KEYFRAMES]


def _groups(posed: Posed, frames: np.ndarray) -> list[np.ndarray]:
    """Neighbouring frames, few enough to hold their features in memory."""
    if len(frames) <= MANY_KEYFRAMES:
        return [np.sort(frames)]
    places = posed.places(frames)
    halves = np.array_split(frames[places[:, places.std(0).argmax()].argsort(kind="stable")], 2)
    return [group for half in halves for group in _groups(posed, half)]


def _triangulate_shots(shots: Sequence[Shot], side: float, shifts: Sequence[float]) -> np.ndarray:
    edges = np.array([posed.poses(frame, np.array([0, posed.stream.lens.height])) for posed, frame in shots])
    cameras = {id(posed): posed.stream for posed, _ in shots}.values()
    sources = [identity(stream) for stream in cameras], [int(frame) for _, frame in shots]

    def build(folder: Path) -> None:
        np.save(folder / "points.npy", _triangulate(shots, side, shifts))

    key = digest(sources, edges.tobytes(), side, shifts, shots[0][0].depth)
    return np.load(cached("points", key, build) / "points.npy")


def _triangulate(shots: Sequence[Shot], side: float, shifts: Sequence[float]) -> np.ndarray:
    from splat_thermal.sfm.colmap import triangulate

    poses = np.array([posed.poses(frame) for posed, frame in shots])
    focal = shots[0][0].stream.lens.focal
    images = ((posed.stream.frames[frame], posed.stream.mask) for posed, frame in shots)
    extracted = threaded(lambda image: extract(*image, side), images)
    features, rays = list(tqdm(extracted, "Finding features", len(shots), leave=False, disable=None)), []
    for (posed, frame), pose, found in zip(shots, poses, features, strict=True):
        # Each row is turned to the middle row's pose. Its shift, small beside the keyframes' spacing, is left.
        far = transform(inverse(pose), posed.lift(frame, found.pixels, np.full(len(found.pixels), 1e9)))
        rays.append(far[:, :2] / far[:, 2:])
    overlapping = _overlapping(poses, shots[0][0].depth)
    matched = threaded(lambda pair: match(features[pair[0]], features[pair[1]]), overlapping)
    candidates = dict(zip(tqdm(overlapping, "Matching", leave=False, disable=None), matched, strict=True))

    def attempt(shift: float) -> tuple[int, np.ndarray, dict[tuple[int, int], np.ndarray]]:
        poses, matches = (
            np.array([replace(posed, shift=posed.shift + shift).poses(frame) for posed, frame in shots]),
            {},
        )
        for (a, b), pairs in candidates.items():
            errors = epipolar_errors(rays[a][pairs[:, 0]], rays[b][pairs[:, 1]], inverse(poses[b]) @ poses[a])
            matches[a, b] = pairs[np.abs(errors) * focal < TOLERANCE]
        return sum(map(len, matches.values())), poses, matches

    _, poses, matches = max(map(attempt, shifts), key=lambda result: result[0])
    return triangulate(rays, poses, matches, focal, TOLERANCE)


def _overlapping(poses: np.ndarray, depth: float) -> list[tuple[int, int]]:
    """Pairs of views that look the same way from about the same place."""
    axes, centres = poses[:, :3, 2], poses[:, :3, 3]
    apart = np.linalg.norm(centres[:, None] - centres, axis=-1)
    unlike = np.arccos((axes @ axes.T).clip(-1, 1)) + apart * max(0.3 / (np.median(apart) + 1e-12), 1 / depth)
    nearest = unlike.argsort(1, kind="stable")[:, : NEIGHBOURS + 1].tolist()
    return sorted({(min(a, b), max(a, b)) for a, row in enumerate(nearest) for b in [*row, max(a - 1, 0)] if a != b})


def epipolar_errors(rays_a: np.ndarray, rays_b: np.ndarray, b_from_a: np.ndarray) -> np.ndarray:
    """Sampson's signed distance `[N]` for rays `[N, 2]`, under one relative pose or one each."""
    a, b = (np.hstack([rays, np.ones((len(rays), 1))]) for rays in (rays_a, rays_b))
    rotation, shift = b_from_a[..., :3, :3], b_from_a[..., :3, 3]
    line_b = np.cross(shift, np.einsum("...ij,...j->...i", rotation, a))
    line_a = np.einsum("...ji,...j->...i", rotation, np.cross(b, shift))
    return (line_b * b).sum(1) / np.sqrt(np.square(np.hstack([line_a[:, :2], line_b[:, :2]])).sum(1) + 1e-30)
