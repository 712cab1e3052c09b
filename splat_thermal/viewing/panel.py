"""The controls, and what is written beside them."""

import time
from dataclasses import replace
from html import escape

import numpy as np
import viser

from splat_thermal.quality.colours import Palette
from splat_thermal.settings.colours import COLOUR_MAPS
from splat_thermal.viewing.scene import Scene

SCENE, FRAMES = "The scene", "Raw and restored"


def text(name: str, *lines: str) -> str:
    """HTML in which whatever the lines hold stays text. The first is bold."""
    first, *rest = map(escape, lines)
    style = "padding: .2em .75em .5em; font-size: .85em; overflow-wrap: anywhere"
    return f'<div id="{name}" style="{style}">{"<br>".join([f"<b>{first}</b>", *rest])}</div>'


class Panel:
    def __init__(self, gui: viser.GuiApi, scene: Scene, palette: Palette) -> None:
        blank, unit, places = np.zeros((1, 1, 3), np.uint8), palette.values.unit, _places(palette)
        self.status, self.reading = gui.add_html(""), gui.add_html("")
        self.slider = gui.add_slider("Time (frame)", 0, len(scene.seconds) - 1, 1, 0)
        self.pair, self.caption = gui.add_image(blank, format="jpeg", jpeg_quality=92), gui.add_html("")
        self.shows = gui.add_dropdown("Show", (SCENE, FRAMES))
        self.plays = gui.add_checkbox("Play", False)
        self.follows = gui.add_checkbox("Follow", True, hint="Look from the recording's camera when the time changes")
        self.path = gui.add_checkbox("Camera's path", True)
        self.splats = gui.add_checkbox(
            "Browser draws",
            False,
            visible=scene.has_gaussians,
            hint="Draw the Gaussians in the browser while you move. That is smoother, if it has a GPU",
        )
        self.overview = gui.add_button("Step back to see the path")
        self.colours = gui.add_dropdown("Colours", tuple(COLOUR_MAPS), initial_value=palette.name)
        self.low = gui.add_number(f"Low ({unit})", round(float(palette.low), places), step=10.0**-places)
        self.high = gui.add_number(f"High ({unit})", round(float(palette.high), places), step=10.0**-places)
        self.bar = gui.add_image(blank, format="png")
        self._palette, self._played = palette, (-1, 0.0)

    @property
    def palette(self) -> Palette:
        """The last range that made sense, since one that is being typed passes through others."""
        low, high = self.low.value, self.high.value
        if isinstance(low, int | float) and isinstance(high, int | float) and 0 < high - low < np.inf:
            self._palette = replace(self._palette, low=low, high=high)
        return replace(self._palette, name=self.colours.value)

    def frame(self, scene: Scene) -> int:
        """The slider's. While playing, it moves on as the recording's clock did, and then starts again."""
        frame = min(max(int(self.slider.value), 0), len(scene.seconds) - 1)
        if not self.plays.value:
            self._played = -1, 0.0
            return frame
        last, start = self._played
        if frame != last:
            start = time.monotonic() - scene.seconds[frame]
        lap = scene.seconds[-1] * (1 + 1 / len(scene.seconds))
        frame = int(scene.seconds.searchsorted((time.monotonic() - start) % lap, "right")) - 1
        self.slider.value = frame  # type: ignore[misc]
        self._played = frame, start
        return frame

    def describe(self, scene: Scene) -> None:
        model, tracks = scene.model, len(scene.model.movers.tracks)
        kind = f"{len(model.gaussians):,} Gaussians" if scene.has_gaussians else "a NeRF"
        self.status.content = text(
            "status",
            model.footage.label,
            f"{len(scene.seconds):,} frames, {kind}" + f"; the fit is {scene.progress:.0%} done" * (scene.progress < 1),
            *["Each frame has a gain of its own, so values are relative."]
            * bool(model.sensor.response.levels[1].any()),
            *[f"Tracks of movers, boxed in the restored frames: {tracks}"] * bool(tracks),
            *[scene.raw] if isinstance(scene.raw, str) else [],
        )

    def tell(self, *lines: str) -> None:
        self.reading.content = text("reading", *lines)

    def value(self, counts: np.ndarray) -> str:
        palette = self.palette
        places = 2 if palette.values.unit == "°C" else max(1, _places(palette))
        return f"{float(palette.values.shown(counts)):.{places}f} {palette.values.unit}"


def _places(palette: Palette) -> int:
    """The decimals that divide the range into a hundred parts or more."""
    return max(int(np.ceil(np.log10(100 / (palette.high - palette.low)))), 0)
