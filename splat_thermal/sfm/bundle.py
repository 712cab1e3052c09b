"""Bundle adjustment for a rolling shutter: a pose for each frame's middle row, points, and the lens and the readout.

The other rows' poses follow from the trajectory through the frames' poses. That motion is renewed at each step and held
during it, so a sighting depends on one pose only. Steps are solved by conjugate gradients, at a cost in step with the
number of sightings.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse, rigid, square, transform
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.normal import Normal
from splat_thermal.sfm.tracks import Sightings

# What a camera's jerk may be, in scene depths per cubed second. Sightings hardly tell a small shift from a small turn.
JERK = 30.0
# Of the shared unknowns: log focal length, log aspect, the centre as a share of the width (2), k1, k2, and the readout.
LENS_SPREADS, READOUT_SPREAD = (1.0, 0.01, 0.01, 0.01, 0.3, 0.1), 0.02
# Errors along a track are alike, so its sightings say less than their number suggests. The spreads above allow for it.
SPREAD_WEIGHT = 3.0


@dataclass(frozen=True)
class Bundle:
    poses: Poses  # At the middle rows.
    points: np.ndarray  # [P, 3]
    lens: Lens
    readout: float
    sightings: Sightings  # Their frames count within `poses`.

    def local(self) -> np.ndarray:
        """`[M, 3]`: each sighted point, from its frame's pose."""
        seen = self.sightings
        return transform(inverse(self.poses.world_from_camera)[seen.frames], self.points[seen.points])

    def motion(self) -> np.ndarray:
        """`[2, M, 3]`: the velocity and half the acceleration of each sighted point, as its camera sees them."""
        trajectory, step = Trajectory.through(self.poses), 0.005
        times = trajectory.seconds(self.poses.stamps_ns) + np.array([[-step], [0], [step]])
        before, now, after = square(trajectory.at(torch.from_numpy(times)).numpy())
        before, after = inverse(before) @ now, inverse(after) @ now
        terms = np.stack([(after - before) / (2 * step), (after + before - 2 * np.eye(4)) / (2 * step**2)])
        return transform(terms[:, self.sightings.frames], self.local())

    def misses(self, local: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """Pixels `[M, 2]`, from the sightings to where the points should appear."""
        late = self.readout * (self.sightings.pixels[:, 1:] / self.lens.height - 0.5)
        moved = local + late * (motion[0] + late * motion[1])
        rays = (moved[:, :2] / moved[:, 2:].clip(min=1e-9)).clip(-10, 10)
        return self.lens.project(torch.from_numpy(rays)).numpy() - self.sightings.pixels

    def errors(self) -> np.ndarray:
        return np.linalg.norm(self.misses(self.local(), self.motion()), axis=1)

    def sharing(self, change: np.ndarray) -> Bundle:
        """With the shared unknowns changed by `change [7]`."""
        zoom, aspect, across, down, k1, k2, readout = change.tolist()
        (fx, fy, cx, cy), width = self.lens.intrinsics, self.lens.width
        intrinsics = [fx * np.exp(zoom - aspect), fy * np.exp(zoom + aspect), cx + across * width, cy + down * width]
        coefficients = [*np.add(self.lens.coefficients[:2], [k1, k2]).tolist(), *self.lens.coefficients[2:]]
        lens = replace(self.lens, intrinsics=tuple(map(float, intrinsics)), coefficients=tuple(coefficients))
        return replace(self, lens=lens, readout=self.readout + readout)

    def moved(self, twists: np.ndarray, shifts: np.ndarray) -> Bundle:
        """With each camera turned about its own axes and shifted by `twists [N, 6]`, and the points by `shifts`."""
        old = self.poses.world_from_camera
        new = rigid(old[:, :3, :3] @ Rotation.from_rotvec(twists[:, :3]).as_matrix(), old[:, :3, 3] + twists[:, 3:])
        return replace(self, poses=Poses(self.poses.stamps_ns, new), points=self.points + shifts)


def adjust(bundle: Bundle, steps: int, lens: bool, readout: bool) -> Bundle:
    """Levenberg and Marquardt's method with Cauchy's loss. `lens` and `readout` say which of those may change."""
    free = np.eye(7)[np.array([lens] * 6 + [readout])]
    stiffness, changed = SPREAD_WEIGHT / (free @ [*LENS_SPREADS, READOUT_SPREAD]), np.zeros(len(free))
    jerk, damping = _jerk(bundle.poses.stamps_ns) / (JERK * np.median(bundle.local()[:, 2])), 1e-5
    for _ in tqdm(range(steps), "Adjusting", leave=False, disable=None):
        local, motion = bundle.local(), bundle.motion()
        misses = bundle.misses(local, motion)
        noise = max(float(np.median(np.linalg.norm(misses, axis=1))), 0.02)
        terms = _terms(bundle, misses / noise, jerk)
        seen, steady = (1 / np.sqrt(1 + np.square(term).sum(1) / 4) for term in terms)
        jacobians = _jacobians(bundle, local, motion, misses, free, seen / noise)
        of_priors = sparse.block_diag(
            [sparse.kron(sparse.diags_array(steady) @ jerk, np.eye(6)[3:]), sparse.diags_array(stiffness)], "csr"
        )
        priors = np.append(terms[1] * steady[:, None], stiffness * changed)
        normal = Normal(jacobians, (terms[0] * seen[:, None]).ravel(), of_priors, priors)
        cost = _cost(terms, stiffness * changed)
        while damping < 1e3:
            twists, shared, shifts = normal.solve(damping)
            trial = bundle.moved(twists, shifts).sharing(shared @ free)
            terms = _terms(trial, trial.misses(trial.local(), motion) / noise, jerk)
            if (gain := cost - _cost(terms, stiffness * (changed + shared))) > 0:
                bundle, changed, damping = trial, changed + shared, max(damping / 10, 1e-8)
                break
            damping *= 30
        if gain < 3e-4 * cost:
            break
    return bundle


def _terms(bundle: Bundle, misses: np.ndarray, jerk: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    return misses, jerk @ bundle.poses.world_from_camera[:, :3, 3]


def _cost(terms: tuple[np.ndarray, ...], plain: np.ndarray) -> float:
    return sum(4 * np.log1p(np.square(term).sum(1) / 4).sum() for term in terms) + np.square(plain).sum()


def _jerk(stamps_ns: np.ndarray) -> sparse.csr_array:
    """`[N - 3, N]`: the third derivative by divided differences. It all but vanishes across long gaps."""
    times, derivative = (stamps_ns - stamps_ns[0]) * 1e-9, sparse.eye_array(len(stamps_ns), format="csr")
    for order in (1, 2, 3):
        derivative = (derivative[1:] - derivative[:-1]).multiply(order / (times[order:] - times[:-order])[:, None])
        derivative = derivative.tocsr()
    return derivative


def _jacobians(
    bundle: Bundle, local: np.ndarray, motion: np.ndarray, misses: np.ndarray, free: np.ndarray, weights: np.ndarray
) -> tuple[sparse.bsr_array, np.ndarray, sparse.bsr_array]:
    """Of the weighted misses: by the poses, by the `free` shared unknowns and by the points."""
    seen, tiny, weights = bundle.sightings, 1e-6, (weights * (local[:, 2] > 0))[:, None]
    step = tiny * np.linalg.norm(local, axis=1, keepdims=True)
    by_local = np.stack([(bundle.misses(local + step * a, motion) - misses) * weights / step for a in np.eye(3)], -1)
    by_shared = [(bundle.sharing(tiny * one).misses(local, motion) - misses) * weights / tiny for one in free]
    by_point = by_local @ bundle.poses.world_from_camera[seen.frames, :3, :3].mT
    by_pose = np.concatenate([np.cross(by_local, local[:, None]), -by_point], -1)
    rows, height = np.arange(len(seen) + 1), 2 * len(seen)
    return (
        sparse.bsr_array((by_pose, seen.frames, rows), (height, 6 * len(bundle.poses.stamps_ns))),
        np.reshape(by_shared, (len(free), height)).T,
        sparse.bsr_array((by_point, seen.points, rows), (height, 3 * len(bundle.points))),
    )
