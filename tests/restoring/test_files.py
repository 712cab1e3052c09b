"""What `restore` writes, read back by other programs."""

import shutil
import signal
from base64 import b64encode
from itertools import count
from pathlib import Path

import av
import cv2
import h5py
import numpy as np
import pytest
import tifffile
import torch
from playwright.sync_api import sync_playwright
from rosbags.highlevel import AnyReader

import splat_thermal as st
from splat_thermal.capture.calibration import read_camchain
from splat_thermal.capture.pose_files import read_poses
from splat_thermal.capture.values import LONG_WAVE
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.quality.colours import Palette
from splat_thermal.restoring.bags import Messages
from splat_thermal.restoring.pictures import Restorer
from splat_thermal.settings.data import DataSettings

PLAY = """async () => {
    const video = document.querySelector("video"), canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
    video.muted = true, video.currentTime = 0;
    await video.play();
    await new Promise((done, fail) => (video.onended = done, video.onerror = fail));
    const context = canvas.getContext("2d");
    context.drawImage(video, 0, 0);
    const {data} = context.getImageData(0, 0, canvas.width, canvas.height);
    return [video.duration, video.getVideoPlaybackQuality().totalVideoFrames, [...data]];
}"""


@pytest.fixture(scope="module")
def model(small_run):
    return load_model(small_run, torch.device("cpu"))


@pytest.fixture
def restore(command, small_run):
    return lambda *arguments: command("restore", f"run={small_run}", *arguments)


@pytest.fixture(scope="module")
def brief(model):
    """Cuts an output to five frames."""
    return f"end={model.footage.stamps_ns[4] / 1e9 + 0.001}"


@pytest.fixture
def altered(small_run, tmp_path):
    """Makes a copy of the run, with some of its footage's entries changed."""

    def make(**footage):
        state = torch.load(small_run / "checkpoint.pt")
        state["model"]["footage"] |= footage
        (tmp_path / "altered").mkdir()
        torch.save(state, tmp_path / "altered/checkpoint.pt")
        return st.load_run(tmp_path / "altered", "cpu")

    return make


def decoded(path):
    with av.open(str(path)) as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    return np.array([time for time, _ in frames]), np.array([image for _, image in frames], float)


def test_a_video_has_every_frame_at_its_time_and_plays_in_a_browser(restore, model):
    assert restore("out=clip.mp4", "colours=inferno") is None
    times, images = decoded("clip.mp4")
    seconds = (np.array(model.footage.stamps_ns) - model.footage.stamps_ns[0]) * 1e-9
    assert np.diff(seconds).max() > 1.9 * np.diff(seconds).min()  # The recording has a gap.
    assert times == pytest.approx(seconds, abs=2e-5)
    last = Palette.of(model.footage, "inferno")(model.restore(len(seconds) - 1, model.lens))
    assert np.abs(cv2.blur(images[-1] - last, (8, 8))).mean() < 3  # Colour has half the resolution.
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        Path("page.html").write_text(f"<video src='data:video/mp4;base64,{b64('clip.mp4')}'></video>")
        page.goto(Path("page.html").absolute().as_uri())
        page.wait_for_function("document.querySelector('video').readyState > 1")
        duration, shown, pixels = page.evaluate(PLAY)
    assert duration == pytest.approx(seconds[-1] + np.median(np.diff(seconds)), abs=0.002)
    assert shown >= len(seconds)
    assert np.abs(cv2.blur(np.reshape(pixels, (*last.shape[:2], 4))[..., :3] - last.astype(float), (8, 8))).mean() < 3


def b64(path):
    return b64encode(Path(path).read_bytes()).decode()


def test_a_video_shows_raw_frames_depth_and_a_bar_beside_the_restored_ones(restore, model, brief, small_root):
    assert (
        restore("out=clip.mp4", brief, "side_by_side=true", "depth=true", "bar=true", "low=22800", "high=23600") is None
    )
    image, (height, width) = decoded("clip.mp4")[1][3, ..., 1], (model.lens.height, model.lens.width)
    assert image.shape[1] == 3 * width and image.shape[0] > height
    raw = st.open_capture(scene="indoor_fast", root=small_root)[3]
    for panel, counts in enumerate([raw, model.restore(3, model.lens)]):
        wanted = np.interp(counts, [22800, 23600], [0, 255])
        assert np.abs(image[:height, panel * width :][:, :width] - wanted)[20:].mean() < 2


def test_slow_motion_has_new_frames_at_any_rate_and_size(restore, model, brief):
    assert restore("out=clip.mp4", brief, "slow=8", "fps=25", "scale=1.32") is None
    times, images = decoded("clip.mp4")
    span = (model.footage.stamps_ns[4] - model.footage.stamps_ns[0]) * 1e-9
    assert times == pytest.approx(np.arange(0, 8 * span, 1 / 25), abs=2e-5)
    assert images.shape[1:3] == (170, 212)  # Both odd sides are made even.
    changes = np.abs(np.diff(images, axis=0)).mean((1, 2, 3))
    assert changes.min() > changes.max() / 2


def test_stills_last_a_second_each(altered, model, tmp_path):
    run = altered(stamps_ns=[model.footage.stamps_ns[0] + n * n * 10**9 for n in range(len(model.footage.names))])
    run.write(tmp_path / "clip.mp4", end=run.times[3] + 0.1)
    assert decoded(tmp_path / "clip.mp4")[0].tolist() == [0, 1, 2, 3]
    with pytest.raises(st.InputError, match="stills"):
        run.write(tmp_path / "slow.mp4", slow=2)


@pytest.mark.parametrize("name", ["out.bag", "out.mcap"])
def test_a_bag_reads_back_with_equal_counts_and_timestamps(restore, model, brief, name):
    assert restore(f"out={name}", brief, "depth=true", "topic=/adk/image") is None
    assert [path.name for path in Path().iterdir()] == [name]
    topics = {}
    with AnyReader([Path(name)]) as bag:
        for connection, time, data in bag.messages():
            topics.setdefault(connection.topic, []).append((time, bag.deserialize(data, connection.msgtype)))
    assert "simulated" in topics.pop("/adk/description")[0][1].data
    assert topics.keys() == {"/adk/image", "/adk/depth", "/adk/camera_info"}
    for messages in topics.values():
        stamps = [message.header.stamp.sec * 10**9 + message.header.stamp.nanosec for _, message in messages]
        assert stamps == [time for time, _ in messages] == model.footage.stamps_ns[:5]
    for frame, (_, image) in enumerate(topics["/adk/image"]):
        assert image.encoding == "mono16"
        assert np.array_equal(image.data.view("<u2").reshape(image.height, -1), model.restore(frame, model.lens))
    info = {field.lower(): value for field, value in vars(topics["/adk/camera_info"][0][1]).items()}
    assert np.array_equal(info["k"], model.lens.matrix.ravel())
    assert (info["distortion_model"], info["d"].tolist()) == ("plumb_bob", [*model.lens.coefficients, 0])


@pytest.mark.parametrize(
    ("ours", "given", "theirs", "count"),
    [
        ("radtan", (1, 2, 3, 4, 5, 0, 0, 0), "plumb_bob", 5),
        ("radtan", (1, 2, 3, 4, 5, 6, 7, 8), "rational_polynomial", 8),
        ("equidistant", (1, 2, 3, 4), "equidistant", 4),
    ],
)
def test_a_camera_info_has_the_coefficients_of_its_model(ours, given, theirs, count):
    info = Messages(ros1=False).camera_info(None, st.Lens(64, 48, (50, 50, 32, 24), ours, given))
    assert (info.distortion_model, tuple(info.d)) == (theirs, given[:count])


def test_frames_that_keep_their_names_keep_their_times_too(altered, model, tmp_path):
    run = altered(names=[f"wall {99 - n}" for n in range(len(model.footage.names))])
    run.write(tmp_path / "out", end=run.times[3])
    capture = st.open_capture(tmp_path / "out/frames.txt")
    assert capture.stamps_ns.tolist() == model.footage.stamps_ns[:4]
    assert np.array_equal(capture[1], cv2.imread(str(tmp_path / "out/wall 98.png"), cv2.IMREAD_UNCHANGED))


def test_a_folder_may_have_a_dot_in_its_name(restore, brief):
    assert restore("out=frames.2024", brief) is None
    assert len(list(Path("frames.2024").glob("*.png"))) == 5


@pytest.mark.parametrize("name", ["out.bag", "out.mcap", "out.h5"])
def test_our_own_readers_open_what_is_written(restore, model, brief, name):
    assert restore(f"out={name}", brief, "depth=true") is None
    capture = st.open_capture(name)
    assert capture.stamps_ns.tolist() == model.footage.stamps_ns[:5]
    assert np.array_equal(capture[4], model.restore(4, model.lens))


def test_a_bag_stands_in_for_the_recordings_own_and_never_replaces_it(command, restore, brief, small_run):
    assert restore("out=raw.bag", brief, "topic=/ir/image") is None
    state = torch.load(small_run / "checkpoint.pt")
    state["recipe"]["data.frames"] = f"{Path('raw.bag').resolve()}:/ir/image"
    Path("run").mkdir()
    torch.save(state, "run/checkpoint.pt")
    assert "recording" in command("restore", "run=run", "out=raw.bag", "overwrite=true")
    assert command("restore", "run=run", "out=new.mcap", brief) is None
    with AnyReader([Path("new.mcap")]) as bag:
        assert bag.topics["/ir/image"].msgcount == 5


def test_depth_carries_one_view_onto_another(restore, model):
    assert restore("out=out", "fps=10", "depth=true", f"end={model.footage.stamps_ns[7] / 1e9}") is None
    poses, lens = (
        read_poses(Path("out/trajectory.tum"), None, None, DataSettings()),
        read_camchain(Path("out/camchain.yaml")).cameras[0].lens,
    )
    assert np.diff(poses.stamps_ns).tolist() == [10**8]
    first, second = (
        cv2.imread(f"out/{stamp}.png", cv2.IMREAD_UNCHANGED).astype(np.float32) for stamp in poses.stamps_ns
    )
    move = np.linalg.inv(poses.world_from_camera[1]) @ poses.world_from_camera[0]

    def miss(depth):
        points = (np.dstack([lens.rays, np.ones_like(depth)]) * depth[..., None]) @ move[:3, :3].T + move[:3, 3]
        where = lens.project(torch.from_numpy(points[..., :2] / points[..., 2:])).float().numpy()
        return np.nanmean(np.abs(cv2.remap(second, where, None, cv2.INTER_LINEAR, borderValue=np.nan) - first))

    depth = tifffile.imread(f"out/depth/{poses.stamps_ns[0]}.tiff")
    assert miss(depth) < 0.8 * min(miss(depth * 0.8), miss(depth * 1.25))


def test_temperatures_are_written_as_floats(altered, tmp_path):
    run = altered(values={"unit": "°C", "floating": True, "planck": LONG_WAVE})
    for out in ("out", "out.h5"):
        run.write(tmp_path / out, end=run.times[2] + 0.001)
    celsius = tifffile.imread(tmp_path / f"out/{run.stamps_ns[1]}.tiff")
    assert celsius.dtype == np.float32 and 100 < celsius.mean() < 150
    assert np.array_equal(celsius, run.restore(1))
    for out in ("out", "out.h5"):
        capture = st.open_capture(tmp_path / out)
        assert capture.unit == "°C"
        assert capture[1] == pytest.approx(celsius, abs=1e-3)
    with pytest.raises(st.InputError, match="format=tiff"):
        run.write(tmp_path / "png", format="png")


@pytest.mark.parametrize("out", ["out", "out.mp4", "out.bag", "out.mcap", "out.h5"])
def test_what_was_there_survives_a_refusal_and_a_stop(restore, brief, monkeypatch, out):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    assert restore(f"out={out}", brief) is None
    before, calls, counts = contents(), count(), Restorer.counts
    assert "overwrite=true" in restore(f"out={out}", "lens=undistorted")
    monkeypatch.setattr(
        Restorer, "counts", lambda *given: signal.raise_signal(signal.SIGTERM) if next(calls) > 2 else counts(*given)
    )
    assert restore(f"out={out}", "lens=undistorted", "overwrite=true") == 130
    assert contents() == before


def test_the_recording_itself_is_never_replaced(command, small_run, small_root):
    shutil.copytree(small_root, "data")
    state = torch.load(small_run / "checkpoint.pt")
    state["recipe"]["data.root"] = str(Path("data").resolve())
    Path("run").mkdir()
    torch.save(state, "run/checkpoint.pt")
    assert "recording" in command("restore", "run=run", "out=data/fast_indoor/adk_right.h5", "overwrite=true")
    with h5py.File("data/fast_indoor/adk_right.h5", "a") as file:
        file["image_raw/timestamps"][3] += 1
    assert "changed" in command("restore", "run=run", "out=clip.mp4", "side_by_side=true")
    assert not Path("clip.mp4").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("out=clip.avi", ".mp4"),
        ("out=frames side_by_side=true", "for a video"),
        ("out=a.bag stabilise=1", "would be ignored"),
        ("out=a.bag topic=/a//b", "ROS topic"),
        ("out=a.mp4 stabilise=true", "seconds"),
        ("out=a.mp4 low=1e6", "must rise"),
        ("out=a.mp4 end=1", "They run from"),
        ("out=a.mp4 slow=1000 fps=1000 scale=0.01", "scale"),
    ],
)
def test_bad_settings_leave_nothing(restore, arguments, cause):
    assert cause in restore(*arguments.split())
    assert not list(Path().iterdir())
