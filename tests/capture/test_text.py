"""Timestamps and TUM poses."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splat_thermal.capture.pose_files import format_tum, read_tum
from splat_thermal.capture.text import read_timestamps
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, rigid_from_xyzw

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


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "table.txt"

    def save(text):
        path.write_bytes(text.encode())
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
        (read_tum, TUM.replace("1.5", "?"), "Line 1"),
        (read_tum, TUM.replace(" 5 ", " nan "), "Line 2"),
        (read_tum, TUM.replace("0 1\n", "0 0\n"), "Pose 2 .* unit quaternion"),
        (read_tum, TUM.replace(" 5 ", " 1e999 "), "Pose 2 .* finite"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(save, read, text, message):
    with pytest.raises(InputError, match=message):
        read(save(text))
