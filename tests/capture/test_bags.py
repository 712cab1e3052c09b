from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_thermal.capture.imu import Imu
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.ros.bag import Bag
from splat_thermal.capture.sources import Place, open_source
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse, rigid
from splat_thermal.settings.data import DataSettings
from tests.capture.writers import BagWriter, writing_bag

RNG = np.random.default_rng(0)
STACK = RNG.integers(7000, 7256, (6, 16, 24), np.uint16)
GREY = (STACK - 7000).astype(np.uint8)
STAMPS = 1_700_000_000_123_456_789 + np.arange(6) * 16_666_667
LENS = Lens(24, 16, (30.0, 31.0, 11.5, 7.0), "radtan", (-0.1, 0.02, 0.001, 0.002))
MOUNT, OTHER, *PATH = rigid(Rotation.random(8, rng=RNG).as_matrix(), RNG.normal(size=(8, 3)))
PATH = np.array(PATH)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(frames="a.bag", **data):
    return open_capture(DataSettings(frames=frames, **data))


@pytest.mark.parametrize(
    ("name", "compression", "inner"),
    [
        ("a.bag", "LZ4", ""),
        ("a.bag", "BZ2", ""),
        ("a", None, "a.mcap"),
        ("a_db3", "FILE", ""),
        ("a_db3", None, "a_db3.db3"),
    ],
)
def test_any_container_gives_any_frame_at_its_headers_time(name, compression, inner):
    with writing_bag(Path(name), compression) as bag:
        bag.images("/ir", STAMPS, STACK, logged=STAMPS[[1, 1, 1, 4, 4, 5]])  # They reach the recorder in bursts.
    source, order = open_source(Place(Path(name, inner))), [4, 2, 3, 4, 5, 0, 1, 2, 2]
    np.testing.assert_array_equal([source.frames[index] for index in order], STACK[order], strict=True)
    np.testing.assert_array_equal(source.stamps_ns, STAMPS)


def test_a_folder_of_a_recordings_parts_is_one_bag():
    for name, part in {"run_9.bag": slice(3), "run_10.bag": slice(3, 6)}.items():
        with writing_bag(Path(name)) as bag:
            bag.images("/ir", STAMPS[part], STACK[part])
    np.testing.assert_array_equal(read(".").thermal.frames.sample(6), STACK)


def test_a_recorders_clock_may_step_back_between_the_parts_of_a_bag(monkeypatch):
    with writing_bag(Path("a_db3")) as bag:
        bag.images("/ir", STAMPS, STACK)
    messages = Bag.messages

    def stepped(*args, **window):
        return ((topic, logged % 10**8, image) for topic, logged, image in messages(*args, **window))

    monkeypatch.setattr(Bag, "messages", stepped)
    np.testing.assert_array_equal(read("a_db3").thermal.frames.sample(6), STACK)


def test_every_encoding_is_exact():
    flat = np.full_like(GREY, 90)
    cases = {
        "big": (STACK.astype(">u2"), {"padding": 3}, STACK),
        "typed": (STACK, {"encoding": "16UC1"}, STACK),
        "float": (STACK.astype("f4") / 7, {}, STACK.astype("f4") / 7),
        "png": (STACK, {"encoding": "png"}, STACK),
        "jpeg": (flat, {"encoding": "jpeg"}, flat),
        "grey": (np.stack([GREY] * 4, -1), {"encoding": "bgra8"}, GREY),
        "bayer": (flat, {"encoding": "bayer_rggb8"}, flat),
    }
    with writing_bag(Path("a.bag")) as bag:
        for topic, (images, options, _) in cases.items():
            bag.images(f"/{topic}", STAMPS, images, **options)
    for topic, (_, _, expected) in cases.items():
        np.testing.assert_array_equal(open_source(Place.of(f"a.bag:/{topic}")).frames.sample(6), expected, strict=True)


def test_the_thermal_topic_is_found_or_the_choices_are_listed():
    for name, topics in {"a.bag": ["/ir"], "b.bag": ["/ir/left", "/ir/right"]}.items():
        with writing_bag(Path(name)) as bag:
            bag.images("/rgb", STAMPS, np.stack([GREY, GREY * 0, GREY], -1), encoding="rgb8")
            for number, topic in enumerate([*topics, "/depth/image", "/thermal/depth"]):
                bag.images(topic, STAMPS, STACK + number)
    assert read().thermal.frames[0][0, 0] == STACK[0, 0, 0]
    assert read("b.bag:right").thermal.frames[0][0, 0] == STACK[0, 0, 0] + 1
    for frames, message in {
        "b.bag": r"data.frames=b.bag:TOPIC.*/ir/left \(24x16 mono16\), /ir/right",
        "b.bag:/absent": "0 topics of images that match /absent",
        "b.bag:/rgb": "in colour",
        "b.bag:/depth/image": "depth images",
    }.items():
        with pytest.raises(InputError, match=message):
            read(frames)


def test_headers_without_times_or_with_repeated_ones_are_noted_and_a_clock_that_jumps_back_is_refused():
    with writing_bag(Path("a.bag")) as bag:
        for topic, stamps in {
            "/blank": STAMPS * 0,
            "/twice": STAMPS[[0, 1, 1, 3, 4, 5]],
            "/back": STAMPS[::-1],
        }.items():
            bag.images(topic, stamps, STACK, logged=STAMPS)
    blank, twice = read("a.bag:/blank"), read("a.bag:/twice")
    np.testing.assert_array_equal(blank.thermal.stamps_ns, STAMPS + BagWriter.LATE_NS)
    np.testing.assert_array_equal(twice.thermal.frames.sample(6), STACK[[0, 1, 3, 4, 5]])
    assert "have no times" in blank.notes[0]
    assert "1 frames on /twice" in twice.notes[0]
    with pytest.raises(InputError, match="must rise"):
        read("a.bag:/back")


@pytest.mark.parametrize("calibrated", [True, False])
def test_the_lens_is_the_camera_infos_unless_that_is_blank(calibrated):
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir/image_raw", STAMPS, STACK)
        bag.images("/ir/image_rect", STAMPS, STACK)
        bag.lens("/ir/camera_info", STAMPS[0], LENS, calibrated=calibrated)
        bag.lens("/rgb/camera_info", STAMPS[0], LENS.scaled(2))
    raw, rectified = read("a.bag:image_raw"), read("a.bag:image_rect")
    assert raw.calibrated == (raw.thermal.lens == LENS) == calibrated
    assert (rectified.thermal.lens == replace(LENS, coefficients=(0, 0, 0, 0))) == calibrated


def test_a_camera_info_that_lies_elsewhere_is_offered_and_can_be_named():
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir/image_raw", STAMPS, STACK)
        bag.lens("/ir_info", STAMPS[0], LENS)
        bag.lens("/rgb/camera_info", STAMPS[0], LENS.scaled(2))
    assert "data.calibration=a.bag:TOPIC: /ir_info, /rgb/camera_info" in read().notes[0]
    np.save("a.npy", STACK)
    assert read(calibration="/ir_info").thermal.lens == LENS
    assert read("a.npy", fps=60, calibration="a.bag:/ir_info").thermal.lens == LENS


def test_poses_of_any_part_of_the_rig_become_the_thermal_cameras():
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir", STAMPS, STACK, "/optical")
        bag.poses("/pose", Poses(STAMPS, PATH))
        bag.poses("/odom", Poses(STAMPS, PATH @ inverse(MOUNT)), "base")
        bag.poses("/wheels", Poses(STAMPS, PATH), "cart")
        bag.fixed("base", "arm", OTHER)
        bag.link("arm", "optical", STAMPS, [inverse(OTHER) @ MOUNT] * 6)  # Fixed, though it is sent again and again.
        bag.link("odom", "base", STAMPS, PATH @ inverse(MOUNT))
        ends = rigid(np.array([np.eye(3)] * 2), np.array([[0, 0, 0], [5.0, 0, 0]]))
        bag.link("map", "odom", STAMPS[[0, -1]], ends)
    drift = rigid(np.array([np.eye(3)] * 6), np.arange(6)[:, None] * [1, 0, 0])
    for data, expected in [
        ({"poses": "/pose"}, PATH),
        ({"poses": "a.bag:/odom"}, PATH),
        ({"poses": "/wheels", "poses_of": "thermal"}, PATH),
        ({"poses": "/tf:odom"}, PATH),
        ({"poses": "/tf:odom:arm"}, PATH),
        ({"poses": "/tf"}, drift @ PATH),
    ]:
        poses = read(**data).poses
        np.testing.assert_array_equal(poses.stamps_ns, STAMPS)
        np.testing.assert_allclose(poses.world_from_camera, expected, atol=1e-9)
    assert read(poses="estimate").poses is None
    for poses, message in {
        None: "3 topics of poses.*/odom, /pose, /wheels",
        "/wheels": "poses of cart.*data.poses_of",
        "/tf:moon": "moon is not above optical.*arm, base, odom, map",
        "/tf:base": "does not move",
    }.items():
        with pytest.raises(InputError, match=message):
            read(poses=poses)


def test_an_imu_is_used_if_its_mounting_is_known():
    imu = Imu(STAMPS, *RNG.normal(size=(2, 6, 3)), MOUNT)
    for name, frame in {"a.bag": "imu", "b.bag": "adrift"}.items():
        with writing_bag(Path(name)) as bag:
            bag.images("/ir", STAMPS, STACK)
            bag.imu("/imu", imu, frame)
            bag.fixed("imu", "thermal", inverse(MOUNT))
    for name, value in vars(read().imu).items():
        np.testing.assert_allclose(value, getattr(imu, name), atol=1e-9, rtol=0)
    assert "IMU is not used" in read("b.bag").notes[0]
    with pytest.raises(InputError, match="how /imu is mounted"):
        read("b.bag", imu="/imu")


@pytest.mark.parametrize(
    ("stamps", "kept"),
    [
        (STAMPS * [0, 1, 1, 1, 1, 1], [1, 2, 3, 4, 5]),
        (STAMPS * [0, 0, 1, 0, 1, 1], [2, 4, 5]),
        (STAMPS[[0, 2, 1, 3, 4, 5]], [0, 1, 3, 4, 5]),
        (STAMPS - STAMPS[0], range(6)),
    ],
)
def test_a_frame_without_a_time_or_out_of_turn_is_left_out_unless_the_times_are_overridden(stamps, kept):
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir", stamps, STACK, logged=STAMPS)
    np.testing.assert_array_equal((stream := read().thermal).stamps_ns, stamps[kept])
    np.testing.assert_array_equal(stream.frames.sample(6), STACK[kept])
    np.testing.assert_array_equal(read(fps=60).thermal.frames.sample(6), STACK)


def test_a_clock_that_steps_back_by_many_frames_is_refused():
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir", STAMPS - (np.arange(6) > 3) * 10**9, STACK, logged=STAMPS)
    with pytest.raises(InputError, match="must rise"):
        read()


def test_what_else_a_robot_records_does_not_get_in_the_way():
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/depthai/ir/image", STAMPS, STACK)
        bag.images("/depthai/ir/image/compressed", STAMPS, STACK * 0, encoding="png")
        bag.lens("/depthai/ir/camera_info", STAMPS[0], LENS.scaled(2))
        bag.poses("/move_base_simple/goal", Poses(STAMPS[:1], PATH[:1]))
        bag.link("odom", "thermal", STAMPS, PATH)
        faulty = bag.writer.add_connection("/own", "own/msg/Own", msgdef="absent/Type field", md5sum="0" * 32)
        bag.pending.append((int(STAMPS[2]), faulty, b"own"))
    capture = read()
    np.testing.assert_array_equal(capture.thermal.frames.sample(6), STACK)
    np.testing.assert_allclose(capture.poses.world_from_camera, PATH, atol=1e-9)
    assert not capture.calibrated and "24x16, but the calibration is for 48x32" in capture.notes[0]
    with pytest.raises(InputError, match="calibration is for 48x32"):
        read(calibration="a.bag")


def test_poses_from_before_a_tracker_began_are_passed_over():
    path = PATH.copy()
    path[1, 0, 3] = np.nan
    with writing_bag(Path("a.bag")) as bag:
        bag.images("/ir", STAMPS, STACK)
        bag.poses("/pose", Poses(STAMPS * [0, 1, 1, 1, 1, 1], path))
    np.testing.assert_array_equal(read().poses.stamps_ns, STAMPS[2:])


def test_counts_survive_the_depth_transport_and_a_step_given_in_pixels():
    with writing_bag(Path("a.bag")) as bag:
        for stamp, image in zip(STAMPS, STACK, strict=True):
            header, png = bag.header(stamp, "ir"), np.pad(cv2.imencode(".png", image)[1].ravel(), (12, 0))
            packed = bag.new("sensor_msgs/CompressedImage", header, "16UC1; compressedDepth png", png)
            bag.add("/one/compressedDepth", stamp, packed)
            bag.add(
                "/two", stamp, bag.new("sensor_msgs/Image", header, 16, 24, "mono16", 0, 24, image.view("u1").ravel())
            )
    for topic in ("one", "two"):
        np.testing.assert_array_equal(read(f"a.bag:{topic}").thermal.frames.sample(6), STACK)
