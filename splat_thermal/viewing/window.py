"""One browser tab. viser's threads only leave notes here: all drawing is done by the thread that calls `draw`."""

from collections import deque

import viser

from splat_thermal.quality.colours import Palette
from splat_thermal.viewing.flight import Flight
from splat_thermal.viewing.pacing import Changes, Ladder
from splat_thermal.viewing.pair import Pair
from splat_thermal.viewing.panel import FRAMES, Panel, text
from splat_thermal.viewing.scene import Scene

HINT = "Click a point for its value."


class Window:
    pair: Pair  # The one that was drawn last.

    def __init__(self, client: viser.ClientHandle, scene: Scene, palette: Palette) -> None:
        self.client, self.panel, self.flight = client, Panel(client.gui, scene, palette), Flight(client)
        # A coarse restored frame misleads beside a raw one, so only a NeRF, which is slow, draws any.
        self.changed, self.ladder = Changes(), Ladder(1) if scene.has_gaussians else Ladder()
        self.mark: tuple[int, int] | None = None  # The pixel that was clicked in the frames.
        self.clicks: deque[tuple[float, float]] = deque(maxlen=1)
        self.overviews: deque[object] = deque(maxlen=1)
        client.scene.on_click()(lambda event: self.clicks.append(event.screen_pos))
        self.panel.overview.on_click(self.overviews.append)

    def draw(self, scene: Scene) -> None:
        panel, changed = self.panel, self.changed
        frame, palette = panel.frame(scene), panel.palette
        if changed("scene", scene):
            panel.describe(scene)
        if changed("shows", panel.shows.value):
            self.mark = None
            panel.tell(HINT)
        if changed("palette", palette):
            panel.bar.image = palette.bar(720, 26)
        if changed("follows", frame, panel.follows.value) and panel.follows.value:
            with self.client.atomic():
                self.flight.look_from(scene, frame)
        if changed("frame", scene, frame):
            self.ladder.restart()
        self.ladder.climb(lambda scale: setattr(self, "pair", Pair.of(scene, frame, scale)))
        if changed("pair", self.pair, palette):
            panel.pair.image = self.pair.sheet(palette)
            footage = scene.model.footage
            panel.caption.content = text("time", f"{footage.stamps_ns[frame] / 1e9:.3f} s", footage.names[frame])
        if panel.shows.value == FRAMES:
            self._draw_frames(palette)
        else:
            self._draw_scene(scene, palette, frame)

    def _draw_frames(self, palette: Palette) -> None:
        self.flight.hide()
        aspect = self.client.camera.aspect
        if self.clicks:
            self.mark = self.pair.pixel(aspect, self.clicks.pop())
        if self.changed("sheet", self.pair, palette, aspect, self.mark):
            self.client.scene.set_background_image(self.pair.sheet(palette, aspect, self.mark), "jpeg", jpeg_quality=95)
            if self.mark is None:
                self.panel.tell(HINT)
            elif self.ladder.whole:
                x, y = self.mark
                values = (f"{title} {self.panel.value(counts[y, x])}" for title, counts in self.pair.counts.items())
                self.panel.tell(", ".join(values), f"at column {x}, row {y}")

    def _draw_scene(self, scene: Scene, palette: Palette, frame: int) -> None:
        flight = self.flight
        self.changed("sheet")
        if self.overviews:
            self.overviews.clear()
            with self.client.atomic():
                flight.step_back(scene, frame)
        flight.path.visible = self.panel.path.value
        flight.show_path(scene, frame)
        flight.draw(scene, palette, self.panel.splats.value and scene.has_gaussians)
        if self.clicks and flight.ladder.whole:
            if found := flight.pick(scene, self.clicks.pop()):
                value, point = self.panel.value(found[0]), found[1]
                flight.mark(point, value)
                self.panel.tell(value, "at x {:.3f}, y {:.3f}, z {:.3f}".format(*scene.in_world(point)))
            else:
                self.panel.tell("Nothing was fitted there.")
