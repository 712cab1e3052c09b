"""A place, packed for the tracer, and the truth along any ray."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from splat_thermal.simulation import textures, tracer
from splat_thermal.simulation.scenes import PLACES, describe_place
from splat_thermal.simulation.surfaces import Surface, build_surfaces

LEVEL = 23_000.0
COUNTS_PER_KELVIN = 60.0


class World:
    """Surfaces under a sky. Values do not depend on the viewpoint."""

    def __init__(self, surfaces: Sequence[Surface], sky: textures.Paint) -> None:
        everything = [*surfaces, Surface(tracer.SKY, np.eye(3), np.zeros(3), (0, 0), sky)]
        self.surfaces = np.zeros(len(everything), tracer.SURFACE)
        first = 0
        for index, (shape, axes, centre, (width, height), paint) in enumerate(everything):
            rows, columns = np.add(paint.kelvin.shape, 1)
            radius = np.hypot(width, height) / 2
            self.surfaces[index] = (shape, axes, centre, width / 2, height / 2, radius, first, columns, rows)
            first += rows * columns
        # The tracer sums in float32, which stays precise only without the level.
        self.counts_above_level = _pack([COUNTS_PER_KELVIN * surface.paint.kelvin for surface in everything])
        self.greys = _pack([surface.paint.grey for surface in everything])

    def trace(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance [N] in metres (infinite for the sky) and the thermal counts [N] along rays.

        `origins` is [N, 3] or one point. `directions` is [N, 3], of any length.
        """
        units = directions / np.linalg.norm(directions, axis=-1, keepdims=True)
        rays = np.ascontiguousarray(np.hstack([np.broadcast_to(origins, units.shape), units]), np.float32)
        if not np.isfinite(rays).all():
            raise ValueError("Every ray needs a finite origin and a finite direction that is not zero.")
        out = np.empty((len(rays), 2), np.float32)
        tracer.trace_rays(rays, self.surfaces, self.counts_above_level, out)
        distances, counts = out.astype(float).T
        return np.where(distances < tracer.FAR, distances, np.inf), LEVEL + counts


@lru_cache(maxsize=2)
def load_world(place: str, seed: int = 0, rooms: int = 1) -> World:
    """The world `indoor` or `outdoor`, in the frame of the dataset's poses. The seed changes only its textures."""
    description = describe_place(place)
    rng = np.random.default_rng([seed, PLACES.index(place)])
    surfaces = [surface for entry in _objects(description, rooms) for surface in build_surfaces(entry, rng)]
    closed = textures.Paint(np.zeros((1, 1)), np.zeros((1, 1)))
    return World(surfaces, textures.sky(**description["sky"], rng=rng) if "sky" in description else closed)


def _objects(description: dict[str, Any], rooms: int) -> Iterator[dict[str, Any]]:
    """Those of a row of rooms, each of which draws textures of its own."""
    for room in range(rooms):
        inner = [end for end in (-1, 1) if 0 <= room + end < rooms]
        entries = [entry for entry in description["objects"] if entry.get("end") not in inner]
        shift = room and room * description["row"]["pitch"]
        for entry in entries + ([description["row"]["partition"]] if 1 in inner else []):
            yield entry | {"centre": np.add(entry["centre"], [shift, 0, 0])}


def _pack(maps: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.pad(values, (0, 1), "edge").ravel() for values in maps], dtype=np.float32)
