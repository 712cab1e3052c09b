"""A hand-held path: laps of a loop, with a gaze that sweeps to and fro about a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from splat_thermal.simulation.scenes import Scene, describe_place

Motion = Callable[[np.ndarray], np.ndarray]  # From seconds [N] to world_from_rig [N, 4, 4].

# For each axis, waves as (amplitude, frequency, phase). The frequencies share no short period, so laps differ.
_LOOP = np.array(
    [
        [(0.93, 1.0, -0.25), (0.07, 2.37, 0.8)],  # x
        [(0.88, 1.0, 1.32), (0.12, 1.71, 2.1)],  # y
        [(0.75, 1.43, 0.3), (0.25, 3.19, 4.0)],  # z
    ]
)
_SWEEP = np.array(
    [
        [(0.80, 1.0, -0.35), (0.18, 2.29, 1.2), (0.02, 6.7, 0.0)],  # yaw
        [(0.72, 1.37, 2.6), (0.24, 2.83, 5.0), (0.04, 7.9, 1.0)],  # pitch
        [(0.70, 0.79, 4.1), (0.25, 1.93, 0.4), (0.05, 5.3, 2.0)],  # roll
    ]
)


@dataclass(frozen=True, eq=False)
class Walk:
    """A `Motion`. It stays within `reach` of `centre`, and turns from `target` by no more than `sweep_degrees`.

    Both of those points move along x by `advance` metres for each radian of the loop's phase.
    """

    centre: np.ndarray  # [3]
    reach: np.ndarray  # [3]
    target: np.ndarray  # [3]
    sweep_degrees: np.ndarray  # [3]: yaw, pitch and roll
    loop_rate: float = 1.0  # Radians of phase a second.
    sweep_rate: float = 0.0
    advance: float = 0.0

    def __call__(self, seconds: np.ndarray) -> np.ndarray:
        positions = self.centre + self.reach * _waves(_LOOP, self.loop_rate * seconds)
        x, y, z = (self.target - positions).T
        positions[:, 0] += self.advance * self.loop_rate * seconds
        gaze = np.stack([np.arctan2(-x, y), np.arctan2(z, np.hypot(x, y)) - np.pi / 2, np.zeros_like(x)], -1)
        angles = gaze + np.radians(self.sweep_degrees) * _waves(_SWEEP, self.sweep_rate * seconds)
        poses = np.tile(np.eye(4), (len(seconds), 1, 1))
        poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_euler("ZXZ", angles).as_matrix(), positions
        return poses


def plan_walk(scene: Scene, seconds: float, onward: bool = False) -> Walk:
    """The walk whose mean speeds from time 0 to `seconds` are the scene's."""
    walk = _place_walk(scene.place)
    if onward:
        walk = replace(walk, reach=walk.reach * [0, 1, 1], advance=walk.reach[0])
    loop_rate = brentq(
        lambda rate: _mean_speeds(replace(walk, loop_rate=rate), seconds)[0] - scene.metres_per_second, 0, 20, xtol=1e-6
    )
    walk = replace(walk, loop_rate=loop_rate)
    sweep_rate = brentq(
        lambda rate: _mean_speeds(replace(walk, sweep_rate=rate), seconds)[1] - scene.degrees_per_second,
        0,
        30,
        xtol=1e-6,
    )
    return replace(walk, sweep_rate=sweep_rate)


def rooms_passed(scene: Scene, walk: Walk, seconds: float) -> int:
    """How many rooms of a row the walk needs, with the middle of the last still ahead of it at the end."""
    metres = walk.advance * walk.loop_rate * seconds
    return 1 + int(np.ceil(metres / describe_place(scene.place)["row"]["pitch"])) if metres else 1


def lap_seconds(scene: Scene) -> float:
    """How long one lap of the loop takes at the scene's speed."""
    return 2 * np.pi * _mean_speeds(_place_walk(scene.place), 2 * np.pi)[0] / scene.metres_per_second


def _place_walk(place: str) -> Walk:
    entry = describe_place(place)["walk"]
    return Walk(
        np.array(entry["centre"]), np.array(entry["reach"]), np.array(entry["target"]), np.array(entry["sweep_degrees"])
    )


def _waves(table: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """[N, 3], within -1 and 1."""
    return (table[..., 0] * np.sin(table[..., 1] * phases[:, None, None] + table[..., 2])).sum(-1)


def _mean_speeds(walk: Walk, seconds: float) -> tuple[float, float]:
    """Metres and degrees a second."""
    poses = walk(np.linspace(0, seconds, 100 + round(60 * seconds)))
    metres = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1).sum()
    # Two rotations an angle apart differ by a matrix of norm sqrt(8) * sin(angle / 2).
    chords = np.linalg.norm(np.diff(poses[:, :3, :3], axis=0), axis=(1, 2)) / np.sqrt(8)
    return metres / seconds, np.degrees(2 * np.arcsin(np.minimum(chords, 1)).sum()) / seconds
