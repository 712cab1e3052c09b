"""Where and when something moved, for the report and the viewer."""

from typing import Any

import cv2
import numpy as np

from splat_thermal.fitting.model import Model
from splat_thermal.movers.patches import Patch
from splat_thermal.quality.colours import Palette
from splat_thermal.quality.pictures import new_axes, plot_url, rgb_url

TINT = 80, 220, 255
SHOWN = 6  # The longest tracks.
NARROWEST = 480  # Pixels. Smaller frames are enlarged, so that a mark hides little.


def mark_tracks(image: np.ndarray, patches: list[Patch], zoom: int) -> None:
    """A numbered box about each track, on an RGB frame that is enlarged by `zoom`."""
    for patch in patches:
        if patch.track:
            middle = patch.centre() + patch.corner + patch.extent / 2
            first, last = ((middle + 0.5 + side * (patch.size / 2 + 2)) * zoom for side in (-1, 1))
            cv2.rectangle(image, first.round().astype(int), last.round().astype(int), TINT)
            corner = np.maximum(first + np.array([2, -4]), (0, 14)).astype(int)
            cv2.putText(image, str(patch.track), corner, 0, 0.5, TINT, 1, cv2.LINE_AA)


def report_tracks(model: Model, palette: Palette) -> dict[str, Any] | None:
    if not (tracks := model.movers.tracks):
        return None
    lens, seconds = model.lens, (np.array(model.footage.stamps_ns) - model.footage.stamps_ns[0]) * 1e-9
    when, where = new_axes("seconds", "track"), new_axes("column", "row")
    when.set(xlim=(0, seconds[-1]), ylim=(len(tracks) + 0.5, 0.5))
    when.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    where.set(xlim=(0, lens.width), ylim=(lens.height, 0), aspect="equal")
    for track, patches in tracks.items():
        when.plot(seconds[[patches[0].frame, patches[-1].frame]], [track] * 2, linewidth=4, solid_capstyle="butt")
        where.plot(*np.array([patch.centre() for patch in patches]).T, ".-", markersize=3, linewidth=0.8)
    shown, zoom = [], -(-NARROWEST // lens.width)
    for track in sorted(sorted(tracks, key=lambda track: -len(tracks[track]))[:SHOWN]):
        patches = tracks[track]
        where.annotate(str(track), patches[len(patches) // 2].centre().tolist())
        frame = patches[len(patches) // 2].frame
        image = cv2.resize(palette(model.picture(frame, lens)), None, fx=zoom, fy=zoom)
        mark_tracks(image, model.movers.at(frame), zoom)
        first, last = seconds[[patches[0].frame, patches[-1].frame]]
        shown.append({"track": track, "first": first, "last": last, "at": seconds[frame], "picture": rgb_url(image)})
    return {"count": len(tracks), "when": plot_url(when), "where": plot_url(where), "shown": shown}
