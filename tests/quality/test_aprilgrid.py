from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse, rigid
from splat_thermal.quality.aprilgrid import Board, Tags, detect, read_board
from splat_thermal.simulation.board import SIZE_METRES, kalibr_target, paint_board

LENS, BOARD = Lens(400, 320, (400, 400, 199.5, 159.5)), Board(5, 4, 0.24, 0.3)
THERMAL_FROM_MONO = rigid(Rotation.from_rotvec([0, 0.1, 0.05]).as_matrix(), np.array([0.3, 0, 0]))


def world_from_thermal(seconds):
    """In front of a board in the plane z = 0, sliding along it."""
    return rigid(Rotation.from_rotvec([3.0, 0, 0.1]).as_matrix(), np.array([0.4 + 5 * seconds, 0.9, 2.3]))


def view(world_from_camera):
    texture = paint_board(220, 30)[0].astype(np.uint8)
    texel = SIZE_METRES[0] / texture.shape[1]
    homography = LENS.matrix @ inverse(world_from_camera)[:3, [0, 1, 3]] @ np.diag([texel, texel, 1])
    return cv2.warpPerspective(cv2.blur(texture, (3, 3)), homography, (400, 320), borderValue=220)


@pytest.fixture(scope="module")
def capture():
    """The monochrome image is taken 20 ms after the thermal one."""
    images = 255 - view(world_from_thermal(0)), view(world_from_thermal(0.02) @ THERMAL_FROM_MONO)
    thermal, mono = (
        Stream(Frames(lambda _, image=image: image, np.arange(1), (400, 320), ""), np.array([stamp]), LENS)
        for image, stamp in zip(images, (0, 20_000_000), strict=True)
    )
    poses = Poses(np.arange(-3, 6) * 10**7, np.array([world_from_thermal(step / 100) for step in range(-3, 6)]))
    return Capture("board", thermal, poses, (replace(mono, thermal_from_camera=THERMAL_FROM_MONO),))


def test_corners_from_the_monochrome_image_land_where_the_thermal_one_has_them(capture):
    expected = Tags(capture, BOARD, []).expected(0, LENS)
    found = dict(zip(*detect(255 - capture.thermal.frames[0]), strict=True))
    assert 8 <= len(expected) < 20  # Some are out of view.
    assert len(expected.keys() & found.keys()) > 0.9 * len(expected)
    assert max(np.abs(expected[tag] - found[tag]).max() for tag in expected.keys() & found.keys()) < 4.5


def test_without_poses_only_images_of_the_same_trigger_count(capture):
    assert not Tags(replace(capture, poses=None), BOARD, []).expected(0, LENS)


def test_rows_are_left_out_from_the_bottom(capture):
    whole, upper = Tags(capture, BOARD, []), Tags(capture, BOARD, [0, 1])
    assert upper.expected(0, LENS).keys() == {tag for tag in whole.expected(0, LENS) if tag >= 10}
    assert min(upper.found(capture.thermal.frames[0])) == 10
    for board, rows in [(None, [0]), (BOARD, [4]), (BOARD, [0, 1, 2, 3])]:
        with pytest.raises(InputError, match="skip_rows"):
            Tags(capture, board, rows)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"target_type": "checkerboard"}, "aprilgrid"),
        ({"tagCols": 2.5}, "whole"),
        ({"tagSize": 88}, "metres"),
        ({"tagRows": "six"}, "six"),
    ],
)
def test_a_board_file_is_read_or_its_fault_named(tmp_path, change, cause):
    (file := tmp_path / "board.yaml").write_text(yaml.safe_dump(kalibr_target() | change))
    if cause is None:
        assert read_board(file) == BOARD
    else:
        with pytest.raises(InputError, match=cause):
            read_board(file)
