import re
from pathlib import Path

import pytest

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.geometry.poses import Poses, inverse


def test_it_says_what_the_recording_holds_and_writes_nothing(command, scene, small_settings, capsys):
    assert command("check", *scene) is None
    said = {line[:9].strip(): line[9:] for line in capsys.readouterr().out.splitlines()}
    thermal = open_capture(small_settings(1).data).thermal
    assert said["Frames"].startswith(f"{len(thermal)} of 160x128") and said["Rate"].startswith("60.43 a second; gaps")
    assert said["Covered"].startswith(f"{len(thermal)} of {len(thermal)}") and "Warning" not in said
    (_, degrees, *_), (blur, *_) = (map(float, re.findall(r"[\d.]+", said[label])) for label in ("Speed", "Blur"))
    assert blur == pytest.approx(degrees / 57.3 * thermal.lens.focal * 0.008, rel=0.4)
    assert not list(Path().iterdir())


def test_it_fails_as_train_does(command, scene, small_settings):
    poses = open_capture(small_settings(1).data).poses
    Path("wrong.tum").write_text(format_tum(Poses(poses.stamps_ns, inverse(poses.world_from_camera))))
    message = command("check", *scene, "data.poses=wrong.tum")
    assert "set data.poses_as=world_to_camera" in message
    assert command("train", *scene, "data.poses=wrong.tum") == message
