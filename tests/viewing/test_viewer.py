import re
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from queue import Queue

import numpy as np
import pytest
import torch
import viser
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from websockets.sync.client import connect

from splat_thermal.exports.framing import upright
from splat_thermal.fitting.run_folder import load_model, read_checkpoint
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse, transform
from splat_thermal.jobs import viewing
from splat_thermal.jobs.raw import raw_capture
from splat_thermal.quality.colours import Palette
from splat_thermal.settings.view import ViewSettings
from splat_thermal.viewing.pair import Pair
from splat_thermal.viewing.scene import Scene
from splat_thermal.viewing.server import Server

NAME = "<script>alert(1)</script> **=1+1**"
PATIENCE = 90  # Seconds. Software WebGL on a busy machine is slow.


@pytest.fixture
def model(small_run):
    return load_model(small_run, torch.device("cpu"))


@contextmanager
def serving(run, monkeypatch):
    servers, stop = Queue(), threading.Event()
    monkeypatch.setattr(viewing, "Server", lambda *address: servers.put(server := Server(*address)) or server)
    thread = threading.Thread(target=viewing.view, args=(ViewSettings(str(run), port=0, device="cpu"), stop))
    thread.start()
    try:
        yield servers.get(timeout=PATIENCE)
    finally:
        stop.set()
        thread.join()


def save(state, run, **changes):
    torch.save(state | changes, run / "next.pt")
    (run / "next.pt").replace(run / "checkpoint.pt")


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.3)
    return found


@pytest.mark.skipif(not shutil.which("chromium"), reason="There is no chromium on PATH.")
def test_a_browser_follows_a_fit_scrubs_and_reads_values(model, small_run, tmp_path, monkeypatch):
    state, frame, requests = read_checkpoint(small_run), 40, []
    state["model"]["footage"]["title"] = NAME
    expect.set_options(timeout=PATIENCE * 1000)
    with serving(tmp_path, monkeypatch) as server, sync_playwright() as playwright:
        assert server.url.startswith("http://127.0.0.1:")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 780, "height": 400})
        page.set_default_timeout(PATIENCE * 1000)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.url)
        expect(page.locator("#waiting")).to_be_visible()
        save(state, tmp_path, progress=0.25)
        expect(page.locator("#status")).to_contain_text("25% done")
        expect(page.locator("#status")).to_contain_text(NAME)
        save(state, tmp_path)
        expect(page.locator("#status")).not_to_contain_text("done")

        box = page.locator("canvas").first.bounding_box()
        lower_half = box | {"y": box["height"] / 2, "height": box["height"] / 2}  # Clear of viser's notices.

        def picture():
            return np.array(Image.open(BytesIO(page.screenshot(clip=lower_half))), float)

        first = until(lambda: (image := picture()).std((0, 1))[0] > 15 and [image])[0]
        page.get_by_role("slider").press("ArrowRight")
        expect(page.locator("#time")).to_contain_text(model.footage.names[1])
        page.locator("input[inputmode=decimal]").first.fill(str(frame))
        expect(page.locator("#time")).to_contain_text(model.footage.names[frame])
        until(lambda: np.abs(picture() - first).mean() > 10)

        def click(x, y, awaited):
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
            expect(page.locator("#reading")).to_contain_text(awaited)
            return [float(number) for number in re.findall(r"-?\d[\d.]*", page.locator("#reading").inner_text())]

        # The point that is named lies under the cursor, on a surface, and has the value that the frame shows there.
        value, *point = click(0.6, 0.7, "at x")
        camera, lens = next(iter(server.get_clients().values())).camera, model.lens.undistorted()
        pose = viser.transforms.SE3(np.r_[camera.wxyz, camera.position]).as_matrix()
        ahead = transform(inverse(pose), upright(model).points(np.array(point)))
        assert ahead[:2] / ahead[2] / np.tan(camera.fov / 2) == pytest.approx([0.2 * camera.aspect, 0.4], abs=0.02)
        ahead = transform(inverse(model.poses().world_from_camera[frame]), np.array(point))
        x, y = (ahead[:2] / ahead[2] * lens.intrinsics[:2] + lens.intrinsics[2:]).round().astype(int)
        around = model.render(model.pose(frame), lens)[y - 1 : y + 2, x - 1 : x + 2]
        assert around.min() - 2 < value < around.max() + 2
        assert ahead[2] * model.gaussians.inverse_depths(model.pose(frame), lens)[y, x] == pytest.approx(1, abs=0.05)

        page.get_by_label("Show", exact=True).first.click()
        page.get_by_role("option", name="Raw and restored").click()
        expect(page.locator("#reading")).to_contain_text("Click a point")
        raw, restored, x, y = click(0.6, 0.6, "at column")
        assert raw == raw_capture(small_run).thermal.frames[frame][int(y), int(x)]
        assert restored == pytest.approx(model.restore(frame, model.lens)[int(y), int(x)], abs=0.56)

        bar = page.locator("img[src^=blob]").last
        before = bar.get_attribute("src")
        page.get_by_label("High (counts)").first.fill("30000")
        expect(bar).not_to_have_attribute("src", before)

        # A window too long for any pinhole is zoomed in, and the recording still plays.
        page.get_by_label("Show", exact=True).first.click()
        page.get_by_role("option", name="The scene").click()
        page.get_by_label("Play", exact=True).first.check()
        page.set_viewport_size({"width": 1300, "height": 60})
        until(lambda: camera.aspect > 10 and camera.fov < 0.5)
        expect(page.locator("#time")).not_to_have_text(page.locator("#time").text_content())
        browser.close()
    assert {url for url in requests if not url.startswith(("blob:", "data:"))} == {f"{server.url}/"}


def test_only_the_viewers_own_page_is_trusted():
    server = Server("127.0.0.1", 0)
    try:
        for number, (origin, trusted) in enumerate([(server.url, True), ("http://localhost:1", False), (None, False)]):
            with connect(
                f"ws{server.url[4:]}", origin=origin, subprotocols=[f"viser-v{viser.__version__}"], proxy=None
            ):
                until(lambda number=number: number in server._websock_server._live_connections)
                assert server.trusts(type("Client", (), {"client_id": number})) == trusted
    finally:
        server.stop()


def test_a_run_whose_recording_has_gone_shows_restored_frames(model, small_run, tmp_path):
    state = read_checkpoint(small_run)
    save(state, tmp_path, recipe=state["recipe"] | {"data.root": str(tmp_path / "gone")})
    scene = viewing._load(tmp_path, ViewSettings(), torch.device("cpu"), None)
    assert "gone" in scene.raw
    assert Pair.of(scene, 3, 1).counts.keys() == {"Restored"}
    (tmp_path / "checkpoint.pt").write_text("damaged")
    assert viewing._load(tmp_path, ViewSettings(), torch.device("cpu"), scene) is scene


def test_poses_in_utm_give_the_same_picture_and_points_in_their_own_frame(model):
    lens, found = Lens(40, 32, (40.0, 40.0, 19.5, 15.5)), []
    for east in (0, 5e6):
        model.sensor.motion.trajectory.origin[0] += east
        scene = Scene(model, upright(model), 1, "none")
        assert np.abs(scene.cameras).max() < 20
        assert scene.render(scene.cameras[9], lens) == pytest.approx(model.render(model.pose(9), lens), abs=0.5)
        found.append(scene.in_world(scene.point(scene.cameras[9], lens, 30, 5)))
    assert found[1] - found[0] == pytest.approx([5e6, 0, 0], abs=1e-3)


@pytest.mark.parametrize("aspect", [0.5, 1.3, 4.0])
def test_a_click_on_either_frame_finds_the_pixel_that_is_drawn_there(model, aspect):
    counts = np.zeros((20, 30))
    counts[4, 21] = 1
    pair = Pair({"Raw": counts, "Restored": counts}, [])
    sheet = pair.sheet(replace(Palette.of(model.footage), low=0, high=1, name="viridis"), aspect).astype(int)
    assert sheet.shape[1] / sheet.shape[0] == pytest.approx(aspect, rel=0.05)
    spots = np.argwhere((sheet[..., 0] > 200) & (sheet[..., 2] < 60))[:, ::-1]
    assert {pair.pixel(aspect, (spot + 0.5) / sheet.shape[1::-1]) for spot in spots} == {(21, 4)}
    assert np.ptp(spots, axis=0).max() > 300


def test_a_folder_that_is_no_run_is_refused_at_once(command, tmp_path):
    assert "does not exist" in command("view", "run=missing")
    (tmp_path / "notes.txt").touch()
    assert "not a run folder" in command("view", f"run={tmp_path}")
