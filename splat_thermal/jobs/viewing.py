"""Serves a run to browsers, and follows its checkpoints."""

import threading
import time
from pathlib import Path

import torch
import viser

from splat_thermal.capture.frames import Frames
from splat_thermal.errors import InputError
from splat_thermal.exports.framing import upright
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import CHECKPOINT, read_checkpoint
from splat_thermal.jobs.raw import raw_capture
from splat_thermal.quality.colours import Palette
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.view import ViewSettings
from splat_thermal.storage import fingerprint
from splat_thermal.viewing.pacing import Changes
from splat_thermal.viewing.panel import text
from splat_thermal.viewing.scene import Scene
from splat_thermal.viewing.server import Server
from splat_thermal.viewing.window import Window

TICK, IDLE_TICK = 0.015, 0.2  # Seconds between looks at the windows and the checkpoint, with and without any window.
WAITING = "Waiting for the fit's first checkpoint."


def view(settings: ViewSettings, stop: threading.Event | None = None) -> None:
    """Until Ctrl-C, or `stop`."""
    run, device, stop = Path(str(settings.run)), choose_device(settings.device), stop or threading.Event()
    starting = run.is_dir() and ((run / ".lock").exists() or not any(run.iterdir()))
    changed, windows = Changes(), dict[int, Window]()
    changed("checkpoint", _version(run))
    scene = None if starting and not _version(run) else _load(run, settings, device, None)
    server = Server(settings.host, settings.port)
    try:
        notice = server.gui.add_html(text("waiting", WAITING), visible=scene is None)
        if not server.loopback:
            print("There is no password: anyone who can reach this machine can see the run.")
        print(f"Open {server.url} to see {run}. Ctrl-C stops the viewer.", *[WAITING] * (scene is None), flush=True)
        began = 0.0
        while not stop.wait(began + (TICK if windows else IDLE_TICK) - time.monotonic()):
            began = time.monotonic()
            if changed("checkpoint", version := _version(run)) and version:
                before, scene = scene, _load(run, settings, device, scene)
                notice.visible = False
                if before and before.model.footage != scene.model.footage:  # Another recording has taken the folder.
                    for window in windows.values():
                        window.client.gui.reset()
                        window.client.scene.reset()
                    windows.clear()
            if scene:
                windows = {
                    number: windows.get(number) or Window(client, scene, _palette(scene.model, settings))
                    for number, client in server.get_clients().items()
                    if number in windows or (server.trusts(client) and _has_room(client))
                }
                for window in windows.values():
                    if _has_room(window.client):
                        window.draw(scene)
    finally:
        server.stop()


def _has_room(client: viser.ClientHandle) -> bool:
    return min(client.camera.image_width, client.camera.image_height) > 0


def _version(run: Path) -> object:
    try:
        return fingerprint(run / CHECKPOINT)
    except OSError:
        return None


def _palette(model: Model, settings: ViewSettings) -> Palette:
    return Palette.of(model.footage, settings.colours, settings.low, settings.high)


def _load(run: Path, settings: ViewSettings, device: torch.device, before: Scene | None) -> Scene:
    """A later checkpoint of one fit keeps the axes, so that nobody's view jumps."""
    try:
        state = read_checkpoint(run)
    except InputError as error:
        if before is None:
            raise
        print(f"{error} The last checkpoint stays in view.", flush=True)
        return before
    model = Model.from_state(state["model"], device)
    if before and before.model.footage == model.footage:
        return Scene(model, before.framing, state["progress"], before.raw)
    _palette(model, settings)  # Refuses a range that does not suit this recording.
    raw: Frames | str
    try:
        raw = raw_capture(run).thermal.frames
    except (InputError, OSError) as error:
        print(raw := f"Only restored frames can be shown. {error}", flush=True)
    return Scene(model, upright(model, settings.up), state["progress"], raw)
