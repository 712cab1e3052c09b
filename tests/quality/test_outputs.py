import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.capture.loading import open_capture
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.fitting.splatting import SplatFit
from splat_thermal.quality.ply import write_ply
from splat_thermal.quality.report import format_report


@pytest.fixture
def model(small_run):
    return load_model(small_run, torch.device("cpu"))


def read_ply(path):
    """With none of the writer's code."""
    header, _, body = path.read_bytes().partition(b"end_header\n")
    assert b"format binary_little_endian 1.0" in header
    properties = re.findall(r"property (\w+) (\w+)", header.decode())
    return np.frombuffer(body, [(name, {"float": "<f4", "double": "<f8"}[kind]) for kind, name in properties])


def test_a_long_turned_gaussian_comes_back_as_the_same_ellipsoid(model, tmp_path):
    turn, scales = Rotation.from_rotvec([0.3, -1.0, 0.7]), np.array([0.5, 0.01, 0.03])
    column = [1, 2, 3, *3 * turn.as_quat(scalar_first=True), *np.log(scales), 0.5, 7.0]
    model.gaussians.replace(torch.tensor(column).float()[:, None], torch.tensor([0.01]))
    model.sensor.response.levels.zero_()
    write_ply(model, tmp_path / "a.ply")
    (vertex,) = read_ply(tmp_path / "a.ply")
    axes = Rotation.from_quat([vertex[f"rot_{i}"] for i in (1, 2, 3, 0)]).as_matrix()
    axes *= np.exp([vertex[f"scale_{i}"] for i in range(3)])
    assert axes @ axes.T == pytest.approx(turn.as_matrix() * scales**2 @ turn.as_matrix().T, abs=1e-6)
    assert [vertex[axis] for axis in "xyz"] == pytest.approx(model.sensor.motion.trajectory.origin.numpy() + column[:3])
    assert vertex["opacity"] == 0.5
    assert vertex["counts"] == pytest.approx(model.units.level + 7 * model.units.spread)
    assert 0.5 + 0.28209479 * vertex["f_dc_0"] == pytest.approx(1)


def test_only_the_gaussians_that_hold_a_nan_are_left_out(model, tmp_path):
    table = model.gaussians.table.detach()[:, :100].clone()
    table[0, 3] = table[10, 60] = torch.nan
    model.gaussians.replace(table, model.gaussians.footprints[:100])
    assert write_ply(model, tmp_path / "a.ply") == len(read_ply(tmp_path / "a.ply")) == 98


def test_positions_far_from_the_origin_keep_their_precision(model, tmp_path):
    write_ply(model, tmp_path / "near.ply")
    model.sensor.motion.trajectory.origin[1] += 5e6
    write_ply(model, tmp_path / "far.ply")
    near, far = read_ply(tmp_path / "near.ply"), read_ply(tmp_path / "far.ply")
    assert near["y"].dtype == np.float32
    assert far["y"] - 5e6 == pytest.approx(near["y"], abs=1e-4)


def test_the_report_needs_no_other_file_and_keeps_names_as_text(model, small_run, small_settings):
    settings = small_settings(1)
    capture = open_capture(settings.data)
    model = replace(model, footage=replace(model.footage, title="<script>alert(1)</script>"))
    metrics = json.loads((small_run / "metrics.json").read_text())
    page = format_report(SplatFit(model, capture.thermal, settings), capture, metrics)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    links = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(links) == {"data:"}
    assert len(links) >= 12
