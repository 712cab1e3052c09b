"""Where the parts of a slow pass lie, given where the main recording's do."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from splat_thermal.capture.ros.bag import IMAGES, POSES, TRANSFORMS
from splat_thermal.capture.sources import Place
from splat_thermal.settings.data import SIDES, DataSettings


def slow_settings(data: DataSettings, ours: Place, mono: dict[str, Place]) -> DataSettings:
    """What is not given is looked for under the same topic in the slow pass's bag, or the same name beside it."""
    assert data.slow
    theirs = Place.of(data.slow)
    homes = [Path(os.path.abspath(place.path)).parent for place in (ours, theirs)]  # noqa: PTH100 (links stay)

    def beside(place: Place | None) -> str | None:
        if place is None:
            return None
        path = Path(os.path.abspath(place.path))  # noqa: PTH100
        if place.path == ours.path:
            kinds = IMAGES + POSES + TRANSFORMS
            has = theirs.is_bag and theirs.bag.matching(place.part.partition(":")[0], kinds)
            return str(Place(theirs.path, place.part)) if has else None
        if homes[0] != homes[1] and path.is_relative_to(homes[0]):
            there = Place(homes[1] / path.relative_to(homes[0]), place.part)
            return str(there) if there.path.exists() else None
        return None

    def same(name: str) -> str | None:
        return beside(Place.of(text, ours)) if (text := getattr(data, name)) else None

    sides: dict[str, Any] = {side: beside(mono.get(side)) for side in SIDES}
    sides |= {f"{side}_timestamps": sides[side] and same(f"{side}_timestamps") for side in SIDES}
    poses = data.slow_poses or (data.poses if data.poses == "estimate" else same("poses"))
    timestamps = data.slow_timestamps or same("timestamps")
    if theirs.is_bag and not theirs.part and theirs.bag.matching(ours.part or ":", IMAGES):
        theirs = replace(theirs, part=ours.part)
    fps = None if timestamps or theirs.is_bag else data.fps
    return replace(data, frames=str(theirs), timestamps=timestamps, fps=fps, poses=poses, colmap=None, **sides)
