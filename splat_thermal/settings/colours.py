"""The settings that turn values into colours, for every command that shows them."""

import math
from typing import Any

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import setting

COLOUR_MAPS = {  # With Matplotlib's name for each.
    "grey": "gray",
    "black_hot": "gray_r",
    "inferno": "inferno",
    "iron": "gnuplot2",
    "turbo": "turbo",
    "viridis": "viridis",
}


def colours_setting(default: str) -> Any:
    return setting(default, f"The colour map: {', '.join(COLOUR_MAPS)}")


def end_setting(end: str) -> Any:
    """For `low` and `high`."""
    return setting(
        None, f"The value at the colour map's {end} end, in °C if radiometric and else in counts, such as 20"
    )


def check_colours(colours: str, low: float | None, high: float | None) -> None:
    if colours not in COLOUR_MAPS:
        raise InputError(f"There is no colour map {colours!r}. Choose from: {', '.join(COLOUR_MAPS)}.")
    if not all(end is None or math.isfinite(end) for end in (low, high)):
        raise InputError("low and high must be finite numbers.")
    if low is not None and high is not None and low >= high:
        raise InputError(f"The colour map's range must rise, but low is {low:g} and high is {high:g}.")
