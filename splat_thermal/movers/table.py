"""Tracks as a CSV file."""

import numpy as np

from splat_thermal.capture.values import Values
from splat_thermal.movers.patches import Movers
from splat_thermal.sensor.response import Response, Units


def format_tracks(movers: Movers, stamps_ns: list[int], response: Response, units: Units, values: Values) -> str:
    """A row for each track in each frame. A value is as that restored frame shows it."""
    lines = ["track,frame,stamp_ns,seconds,x,y,width,height,x_per_second,y_per_second,value,unit"]
    for track, patches in movers.tracks.items():
        for patch in patches:
            counts = units.to_counts(response.at_level(response.levels.new_tensor(patch.value), patch.frame))
            stamp_ns, value = stamps_ns[patch.frame], float(values.shown(counts.cpu().numpy()))
            numbers = ",".join(f"{x:.2f}" for x in np.r_[patch.path[0], patch.size, patch.path[1], value])
            seconds, unit = (stamp_ns - stamps_ns[0]) * 1e-9, "celsius" if values.planck else values.unit
            lines.append(f"{track},{patch.frame},{stamp_ns},{seconds:.6f},{numbers},{unit}")
    return "\n".join(lines) + "\n"
