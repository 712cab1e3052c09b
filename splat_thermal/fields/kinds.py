"""The kinds of scene that a model can hold, and how each is stored."""

from typing import Any

from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fields.nerf.field import Nerf

type AnyField = Gaussians | Nerf


def field_state(field: AnyField) -> dict[str, Any]:
    """The model's entries for it: tensors and plain values only."""
    if isinstance(field, Nerf):
        return {"nerf": {**field.state_dict(), "depth": field.depth, "stride": field.stride}}
    return {"gaussians": {**field.state_dict(), "near": field.near, "fine": field.fine}}


def field_from_state(state: dict[str, Any]) -> AnyField:
    return Nerf(**state["nerf"]) if "nerf" in state else Gaussians(**{"fine": True} | state["gaussians"])
