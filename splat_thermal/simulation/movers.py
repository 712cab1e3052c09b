"""Things that move through a place: a walking figure, a thrown ball and a small distant target.

Each is made of capsules, which are rows of two ends, a radius and kelvin above the scene's level.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from splat_thermal.simulation.scenes import describe_place
from splat_thermal.simulation.settings import SimulationSettings

GRAVITY = 9.81
_STRIDE = 1.4  # Metres for two steps.


@dataclass(frozen=True)
class Mover:
    name: str
    capsules: Callable[[np.ndarray], np.ndarray]  # From seconds [N] to [N, M, 8].

    def path(self, seconds: np.ndarray) -> np.ndarray:
        """[N, 3]: the middle of its first capsule, which is a figure's trunk."""
        first = self.capsules(seconds)[:, 0]
        return (first[:, :3] + first[:, 3:6]) / 2


def load_movers(place: str, settings: SimulationSettings) -> list[Mover]:
    """The seed sets how far along its path each one starts."""
    entries = describe_place(place)["movers"]
    entries["ball"]["speed"] = settings.ball_speed
    if settings.target_kelvin is not None:
        entries["target"]["kelvin"] = settings.target_kelvin
    shapes = {"figure": _figure, "ball": _ball, "target": _target}
    starts = dict(zip(shapes, np.random.default_rng(settings.seed).random(len(shapes)), strict=True))
    return [Mover(name, partial(shapes[name], entries[name], starts[name])) for name in settings.movers]


def _capsule(one: np.ndarray, other: np.ndarray, radius: float, kelvin: float) -> np.ndarray:
    return np.column_stack([one, other, np.broadcast_to([radius, kelvin], (len(one), 2))])


def _round(entry: dict[str, Any], start: float, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places and headings [N, 3] on an ellipse with two given half axes. The speed is that along the first."""
    long, short = np.array(entry["axes"])
    phase = (entry["speed"] / np.linalg.norm(long) * seconds + start - 0.5)[:, None] - 0.6
    heading = long * np.cos(phase) - short * np.sin(phase)
    return entry["centre"] + long * np.sin(phase) + short * np.cos(phase), heading / np.hypot(*heading.T[:2])[:, None]


def _figure(entry: dict[str, Any], start: float, seconds: np.ndarray) -> np.ndarray:
    feet, ahead = _round(entry, start, seconds)
    up, kelvin = np.array([0, 0, 1.0]), entry["kelvin"]
    aside, gait = np.cross(ahead, up), 2 * np.pi * entry["speed"] / _STRIDE * seconds[:, None]
    parts = [
        _capsule(feet + 1.0 * up, feet + 1.33 * up, 0.16, kelvin),
        _capsule(feet + 1.6 * up, feet + 1.65 * up, 0.1, kelvin + 3),
    ]
    for side in (-1, 1):
        swing = 0.45 * side * np.sin(gait)
        limbs = (0.92, 0.09, 0.44, 0.075, swing, -0.3), (1.4, 0.21, 0.3, 0.05, -swing, 0.5)
        for height, offset, length, radius, angle, bend in limbs:
            joint = feet + height * up + side * offset * aside
            for lower in (0, 1):
                end = joint + length * (ahead * np.sin(angle + lower * bend) - up * np.cos(angle + lower * bend))
                parts.append(_capsule(joint, end, radius * (1 - 0.2 * lower), kelvin + 2 * lower * bend + 0.5))
                joint = end
    return np.stack(parts, 1)


def _ball(entry: dict[str, Any], start: float, seconds: np.ndarray) -> np.ndarray:
    """Thrown to and fro between two places, at a steady speed over the ground."""
    one, other = np.array(entry["between"])
    flight = np.linalg.norm(other - one) / entry["speed"]
    along = np.abs((seconds / flight + 2 * start) % 2 - 1)[:, None]
    centre = one + along * (other - one) + along * (1 - along) * [0, 0, GRAVITY * flight**2 / 2]
    return _capsule(centre, centre, entry["diameter"] / 2, entry["kelvin"])[:, None]


def _target(entry: dict[str, Any], start: float, seconds: np.ndarray) -> np.ndarray:
    centre = _round(entry, start, seconds)[0]
    return _capsule(centre, centre, entry["diameter"] / 2, entry["kelvin"])[:, None]
