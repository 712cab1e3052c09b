"""The kinds of scene that a model can hold, and how each is stored."""

from typing import Any, TypeAlias

from splat_thermal.fields.gaussians import Gaussians

AnyField: TypeAlias = Gaussians


def field_state(field: AnyField) -> dict[str, Any]:
    """The model's entries for it: tensors and plain values only."""
    return {"gaussians": {**field.state_dict(), "near": field.near}}


def field_from_state(state: dict[str, Any]) -> AnyField:
    return Gaussians(**state["gaussians"])
