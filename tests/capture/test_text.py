"""Timestamps and TUM poses."""

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splat_thermal.capture.calibration import Camchain, Camera
from splat_thermal.capture.imu import read_imu
from splat_thermal.capture.pose_files import format_tum, read_poses
from splat_thermal.capture.text import read_frame_list
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, rigid_from_xyzw
from splat_thermal.settings.data import DataSettings


def read_timestamps(path):
    return read_frame_list(path)[0]


def read_tum(path):
    return read_poses(path, None, None, DataSettings())


SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)
STAMPS = st.builds(
    lambda first, steps: first + np.cumsum([0, *steps]),
    st.integers(-(10**9), 2 * 10**18),
    st.lists(st.integers(10**6, 10**11), min_size=1, max_size=6),
)
SAVINGS = st.fixed_dictionaries(
    {
        "mark": st.sampled_from(["", "\ufeff"]),
        "title": st.sampled_from(["", "# a comment\n", "Flight 2\n\n", "time\n"]),
        "cell": st.sampled_from(["{}", '"{}"', " {} "]),
        "between": st.sampled_from([" ", "\t", ",", ";", "\u00a0"]),
        "after": st.sampled_from(["", ",", " # note", ",frame1.png", "\n"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
    }
)
TUM = "1.5 1 -2 3 0 0.6 0 0.8\n2.5 4 5 6 0 0 0 1\n"
EUROC = (
    "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
    "v_RS_R_x [m s^-1], v_RS_R_y [m s^-1], v_RS_R_z [m s^-1]\n"
    "1500000000,1,-2,3,0.8,0,0.6,0,7,8,9\n2500000000,4,5,6,1,0,0,0,7,8,9\n"
)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "table.txt"

    def save(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return save


def table(rows, mark, title, cell, between, after, newline):
    lines = [between.join(map(cell.format, row)) + after for row in rows]
    return (mark + title + "\n".join(lines)).replace("\n", newline)


@SEEDED
@given(STAMPS, st.sampled_from([(0, "f"), (-9, ".9f"), (-9, "e"), (0, "E")]), SAVINGS)
def test_timestamps_keep_every_nanosecond_however_they_are_saved(save, stamps, spelling, saving):
    rows = [[format(Decimal(stamp).scaleb(spelling[0]), spelling[1])] for stamp in stamps.tolist()]
    np.testing.assert_array_equal(read_timestamps(save(table(rows, **saving))), stamps)


@SEEDED
@given(STAMPS, st.integers(0, 2**32), st.sampled_from([1, 5e6]), SAVINGS)
def test_poses_come_back_however_they_are_saved(save, stamps, seed, reach, saving):
    numbers = np.random.default_rng(seed).normal(size=(len(stamps), 7))
    poses = Poses(stamps, rigid_from_xyzw(numbers[:, 3:], reach * numbers[:, :3]))
    header, *lines = format_tum(poses).splitlines()
    saving = {**saving, "title": f"{header}\n{saving['title']}"}
    found = read_tum(save(table(map(str.split, lines), **saving)))
    np.testing.assert_array_equal(found.stamps_ns, stamps)
    np.testing.assert_allclose(found.world_from_camera, poses.world_from_camera, atol=1e-8, rtol=0)


@SEEDED
@given(st.text("0123456789.,;e- \n#nat[", max_size=40))
def test_any_text_gives_rising_times_or_a_message(save, text):
    try:
        assert (np.diff(read_timestamps(save(text))) > 0).all()
    except InputError as error:
        assert "table.txt" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        TUM,
        TUM.replace("-", "\N{MINUS SIGN}").replace(".", "\N{FULLWIDTH FULL STOP}"),
        TUM.replace(" ", ";").replace(".", ","),
        "#Timestamp [s], x [m], y [m], z [m], q_w, q_x, q_y, q_z\n1.5,1,-2,3,0.8,0,0.6,0\n2.5,4,5,6,1,0,0,0",
        "qx qy qz qw tx ty tz t\n0 0.6 0 0.8 1 -2 3 1.5\n0 0 0 1 4 5 6 2.5",
        TUM.replace(" ", "\t").replace(".", ","),
        EUROC,
        EUROC.partition("\n")[2],
        ",t_ms,x [mm],y [mm],z [mm],qx,qy,qz,qw,label\n0,1500,1000,-2000,3000,0,0.6,0,0.8,a\n1,2500,4,5,6,0,0,0,1,b",
        "%time,field.header.seq,field.header.stamp,field.header.frame_id,"
        + ",".join(f"field.pose.{name}.{axis}" for name in ("position", "orientation") for axis in "xyz")
        + ",field.pose.orientation.w\n9,0,1500000000,,1,-2,3,0,0.6,0,0.8\n10,1,2500000000,,4,5,6,0,0,0,1\n",
    ],
)
def test_a_pose_is_camera_to_world_with_w_last_unless_a_header_says_otherwise(save, text):
    poses = read_tum(save(text))
    assert poses.stamps_ns.tolist() == [1_500_000_000, 2_500_000_000]
    expected = [[0.28, 0, 0.96, 1], [0, 1, 0, -2], [-0.96, 0, 0.28, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(poses.world_from_camera[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_timestamps, "time\n", "holds no lines"),
        (read_timestamps, "0.1\n0.3\n0.2", "must rise, but entry 3 is 0.200000 s after 0.300000 s"),
        (read_timestamps, "0.1\n0.1", "must rise"),
        (read_timestamps, "0\n33\n67", "unit is unclear"),
        (read_timestamps, "0\n16667\n33333", "unit is unclear"),
        (read_timestamps, "0,1\n0,2", "Line 1 .* decimal points"),
        (read_timestamps, "time\nNaN\n0.2\n0.3", "Line 2"),
        (read_timestamps, "1e30\n2e30", "too large"),
        (read_tum, TUM[:-5], "Line 2 .* `time tx ty tz qx qy qz qw`"),
        (read_tum, TUM.replace("\n", " 0 0 0\n"), "Line 1"),
        *(
            (read_tum, TUM.replace(time, bad), "Line")
            for time in ("1.5", "2.5")
            for bad in ("?", "#N/A", "#REF!", "####")
        ),
        (read_tum, EUROC.replace(",5,", ",,"), "Line 3 .* among 11"),
        (read_tum, "ply\nformat ascii 1.0", "a PLY file"),
        (read_tum, TUM.replace("1.5", '1"5'), "Line 1"),
        (read_timestamps, "0.1 a.png\n0.2 b.p", "Only one of lines 1 and 2"),
        (read_timestamps, "#N/A\n0.2\n0.3", "Line 1"),
        (read_timestamps, "0.100\n0.117\n0.133\n0.150\n0.16", "cut short in its last number"),
        (read_timestamps, "1.4E+18\n" * 3, "too few digits"),
        (read_tum, TUM.replace(" 5 ", " nan "), "Line 2"),
        (read_tum, TUM.replace("0 1\n", "0 0\n"), "Pose 2 .* unit quaternion"),
        (read_tum, TUM.replace(" 5 ", " 1e999 "), "Pose 2 .* finite"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(save, read, text, message):
    with pytest.raises(InputError, match=message):
        read(save(text))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_any_encoding_gives_the_same_numbers(save, encoding):
    assert read_tum(save(f"# Gebäude\r\n{TUM}", encoding)).stamps_ns.tolist() == [1_500_000_000, 2_500_000_000]


@pytest.mark.parametrize(
    "text",
    [
        "1700000000000 a 1.png\n1700000000033 b.png",
        "a 1.png,1700000000000000\nb.png,1700000000033000",
        'frame;file;time [s]\n1;"a 1.png";1700000000,0\n2;"b.png";1700000000,033',
        "2023-11-14T23:13:20+01:00\ta 1.png\n2023-11-14 22:13:20.033\tb.png",
    ],
)
def test_a_frame_list_gives_names_and_times_in_any_unit_that_can_be_told(save, text):
    stamps_ns, names = read_frame_list(save(text))
    assert ((stamps_ns - 17 * 10**17).tolist(), names) == ([0, 33_000_000], ["a 1.png", "b.png"])


def test_an_imus_header_gives_its_order_and_units(save):
    header = "time," + ",".join(
        f"{name}_{axis} [{unit}]" for name, unit in [("acc", "g"), ("gyro", "deg/s")] for axis in "xyz"
    )
    imu = read_imu(save(f"{header}\n0.1,0,0,1,180,0,0\n0.2,0,0,1,180,0,0"), np.eye(4))
    np.testing.assert_allclose([*imu.turn_rates[0], *imu.forces[0]], [np.pi, 0, 0, 0, 0, 9.80665])


def test_a_rare_repeated_time_is_passed_over(save):
    assert len(read_tum(save("".join(f"{time} 0 0 0 0 0 0 1\n" for time in [0, *range(12)]))).stamps_ns) == 12


def test_eurocs_poses_are_the_imus_where_the_calibration_has_one(save):
    lever, path = rigid_from_xyzw(np.array([0, 0, 0, 1]), np.array([0.1, 0, 0])), save(EUROC)
    chain = Camchain(path, [Camera("cam0", "", None, lever, lever, imu_ahead=0.25)])
    for owner, x, stamp in [(None, 3.9, 2_250_000_000), ("thermal", 4, 2_500_000_000)]:
        poses = read_poses(path, None, chain, DataSettings(poses_of=owner))
        assert (poses.world_from_camera[1, 0, 3], poses.stamps_ns[1]) == (pytest.approx(x), stamp)


@pytest.mark.parametrize("words", ["inverse", "wxyz+xyzw", "rdb"])
def test_unknown_words_for_a_convention_are_refused(save, words):
    with pytest.raises(InputError, match="should be up to three words"):
        read_poses(save(TUM), None, None, DataSettings(poses_as=words))


@pytest.mark.parametrize("header", ["", "# time tx ty tz qx qy qz qw\n"])
def test_a_table_that_is_cut_anywhere_gives_its_whole_rows_or_a_message(save, header):
    poses = rigid_from_xyzw(*np.hsplit(np.random.default_rng(0).normal(size=(6, 7)), [4]))
    text = header + format_tum(Poses(np.arange(6) * 10**8, poses)).partition("\n")[2]
    for length in range(len(text) - 200, len(text)):
        with suppress(InputError):
            found = read_tum(save(text[:length])).world_from_camera
            np.testing.assert_allclose(found, poses[: len(found)], atol=1e-8)
