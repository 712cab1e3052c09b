import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycolmap
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from splat_thermal.capture.values import LONG_WAVE, Values
from splat_thermal.errors import InputError
from splat_thermal.exports.colmap import centred
from splat_thermal.exports.framing import up_direction
from splat_thermal.exports.ply import write_ply
from splat_thermal.exports.survey import floaters
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse, transform
from splat_thermal.jobs import exporting
from splat_thermal.quality.colours import Palette
from splat_thermal.settings.export import ExportSettings

TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1", "uint": "<u4"}
RADIOMETRIC = Values("°C", planck=(*LONG_WAVE[:3], 17000.0))


@pytest.fixture
def model(small_run):
    return load_model(small_run, torch.device("cpu"))


@pytest.fixture
def export(monkeypatch, tmp_path):
    """Exports a model that a test has changed."""

    def run(model, name, **more):
        monkeypatch.setattr(exporting, "load_model", lambda *_: model)
        (chosen := ExportSettings(run="run", out=str(tmp_path / name), device="cpu", **more)).check()
        exporting.export(chosen)
        return tmp_path / name

    return run


def read_ply(path, element="vertex"):
    """With none of the writer's code."""
    header, _, body = path.read_bytes().partition(b"end_header\n")
    assert b"format binary_little_endian 1.0" in header
    for part in header.decode("ascii").split("\nelement ")[1:]:
        kinds = [(name, TYPES[kind]) for kind, name in re.findall(r"property (\w+) (\w+)", part)]
        rows = np.frombuffer(body, kinds, int(part.split()[1]))
        if part.split()[0] == element:
            return rows
        body = body[rows.nbytes :]


def stack(rows, *names):
    return np.stack([rows[name] for name in names], -1).astype(float)


def way_back(path):
    return np.array(re.search(rb"world_from_file (.*)", path.read_bytes())[1].split(), float).reshape(4, 4)


def axes_of(vertices):
    turns = Rotation.from_quat(stack(vertices, "rot_1", "rot_2", "rot_3", "rot_0")).as_matrix()
    return turns * np.exp(stack(vertices, "scale_0", "scale_1", "scale_2"))[:, None]


def seen_at(model, frame, lens, world):
    """The counts that a frame shows where points fall in it, and which of them do."""
    local = transform(inverse(model.poses().world_from_camera[frame]), world)
    x, y = (local[:, :2] / local[:, 2:] * lens.intrinsics[:2] + lens.intrinsics[2:]).round().astype(int).T
    inside = (local[:, 2] > 0) & (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height)
    return model.render(model.pose(frame), lens)[y[inside], x[inside]], inside


@pytest.mark.parametrize(("axes", "larger"), [("world", 1), ("auto", 1), ("auto", 1000)])
def test_a_long_turned_gaussian_comes_back_as_the_same_ellipsoid(model, export, axes, larger):
    turn, scales = Rotation.from_rotvec([0.3, -1.0, 0.7]), np.array([0.5, 0.01, 0.03])
    column = [1, 2, 3, *3 * turn.as_quat(scalar_first=True), *np.log(scales), 0.5, 7.0]
    model.gaussians.replace(torch.tensor(column).float()[:, None], torch.tensor([0.01 * larger]))
    model.sensor.response.levels.zero_()
    model.sensor.motion.depth *= larger
    path = export(model, "a.ply", axes=axes, floaters=True)
    vertices, back = read_ply(path), way_back(path)
    assert np.linalg.norm(back[:3, 0]) == pytest.approx(larger)
    (shape,) = back[:3, :3] @ axes_of(vertices)
    assert shape @ shape.T == pytest.approx(turn.as_matrix() * scales**2 @ turn.as_matrix().T, abs=1e-6)
    position = model.sensor.motion.trajectory.origin.numpy() + column[:3]
    assert transform(back, stack(vertices, *"xyz"))[0] == pytest.approx(position, abs=1e-6 * larger)
    assert (back == np.eye(4)).all() == (axes == "world")
    assert vertices["opacity"] == 0.5
    assert vertices["counts"] == pytest.approx(model.units.level + 7 * model.units.spread)
    assert 0.5 + 0.28209479 * vertices["f_dc_0"] == pytest.approx(1)


def test_only_the_gaussians_that_hold_a_nan_are_left_out(model, export, tmp_path):
    table = model.gaussians.table.detach()[:, :100].clone()
    table[0, 3] = table[10, 60] = torch.nan
    model.gaussians.replace(table, model.gaussians.footprints[:100])
    assert write_ply(model, tmp_path / "a.ply") == len(read_ply(tmp_path / "a.ply")) == 98
    assert np.isfinite(stack(read_ply(export(model, "b.ply")), *"xyz", "opacity")).all()


def test_positions_far_from_the_origin_keep_their_precision(model, export, tmp_path):
    write_ply(model, tmp_path / "near.ply")
    model.sensor.motion.trajectory.origin[1] += 5e6
    write_ply(model, tmp_path / "far.ply")
    near, far = read_ply(tmp_path / "near.ply"), read_ply(tmp_path / "far.ply")
    assert near["y"].dtype == np.float32
    assert far["y"] - 5e6 == pytest.approx(near["y"], abs=1e-4)
    path = export(model, "upright.ply", floaters=True)
    assert read_ply(path)["y"].dtype == np.float32
    assert transform(way_back(path), stack(read_ply(path), *"xyz")) == pytest.approx(stack(far, *"xyz"), abs=1e-4)
    with pytest.raises(InputError, match="cannot hold"):
        export(model, "a.compressed.ply", axes="world")


def test_the_default_is_upright_centred_and_faces_forward(model, export):
    path = export(model, "a.ply", floaters=True)
    cameras = np.linalg.inv(way_back(path)) @ model.poses().world_from_camera
    assert way_back(path)[:3, 1] @ [0, 0, -1] > 0.98  # The simulation's z is up.
    assert cameras[:, 2, 2].mean() > 0.5
    assert cameras[:, 2, 3].mean() < 0
    assert np.linalg.norm(np.median(stack(read_ply(path), *"xyz"), 0)) < model.sensor.motion.depth
    assert way_back(export(model, "b.ply", floaters=True, up="-x"))[:3, 1] == pytest.approx([1, 0, 0], abs=1e-9)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32 - 1), st.floats(-40, 20))
def test_up_is_found_in_any_world_frame(seed, pitch):
    random = np.random.default_rng(seed)
    angles = np.c_[np.linspace(-90, 90, 200), random.normal([pitch - 90, 0], 4, (200, 2))]
    cameras, world = Rotation.from_euler("ZXZ", angles, degrees=True), Rotation.random(rng=random)
    assert up_direction(cameras.as_matrix()).tolist() == [0, 0, 1]
    assert up_direction((world * cameras).as_matrix()) @ world.apply([0, 0, 1]) > np.cos(np.radians(10))


def test_a_camera_that_looks_straight_down_leaves_z_up():
    assert up_direction(np.diag([1.0, -1, -1])[None].repeat(5, 0)).tolist() == [0, 0, 1]


def test_floaters_go_and_what_the_frames_show_stays(model):
    lens, pose, gaussians = centred(model.lens), model.pose(30), model.gaussians
    before = model.render(pose, lens)
    depth = 1 / gaussians.inverse_depths(pose, lens)[lens.height // 2, lens.width // 2].item()
    there = (before[lens.height // 2, lens.width // 2] - model.units.level) / model.units.spread
    shape = [1, 0, 0, 0, *[np.log(depth / lens.focal)] * 3]
    hidden = [0, 0, -50, *shape, 5, 1]
    haze = [*pose[:, 3] + 0.6 * depth * pose[:, 2], *shape, -4, there]
    lamp = [*pose[:, 3] + 0.6 * depth * (pose[:, 2] + 0.2 * pose[:, 0]), *shape, 5, 9]
    blob = [*pose[:, 3] + 40 * depth * pose[:, 2], *shape[:4], *[np.log(20 * depth)] * 3, 5, there]
    table = torch.cat([gaussians.table.detach(), torch.tensor([blob, hidden, haze, lamp]).T.float()], 1)
    gaussians.replace(torch.cat([table[:, :-4], table[:, -1:]], 1), torch.ones(table.shape[1] - 3))
    before = model.render(pose, lens)
    gaussians.replace(table, torch.ones(table.shape[1]))
    gone = floaters(model)
    assert gone[-4:].tolist() == [True, True, True, False]
    gaussians.replace(table[:, ~gone], gaussians.footprints[~gone])
    assert np.square(model.render(pose, lens) - before).mean() ** 0.5 < 0.005 * model.units.spread


def test_the_compressed_file_holds_the_same_gaussians(model, export):
    whole, small = (export(model, name, floaters=True, colours="turbo") for name in ("a.ply", "a.compressed.ply"))
    assert small.stat().st_size < whole.stat().st_size / 4
    plain, packed = read_ply(whole), read_ply(small)
    chunks = read_ply(small, "chunk").repeat(256)[: len(packed)]

    def unpack(name, bits, names=()):
        shares = (packed[name][:, None] >> (32 - np.cumsum(bits))) % 2 ** np.array(bits) / (2 ** np.array(bits) - 1)
        if names:
            low, high = (stack(chunks, *(f"{end}_{name}" for name in names)) for end in ("min", "max"))
            shares[:, :3] = low + shares[:, :3] * (high - low)
        return shares

    colours = unpack("packed_color", [8] * 4, "rgb")
    scales = unpack("packed_scale", [11, 10, 11], ["scale_x", "scale_y", "scale_z"])
    theirs = np.c_[unpack("packed_position", [11, 10, 11], "xyz"), scales]
    apart, which = KDTree(stack(plain, *"xyz", "scale_0", "scale_1", "scale_2")).query(theirs)
    assert len(set(which)) == len(plain)
    assert np.percentile(apart, 99) < 0.01
    plain = plain[which]
    assert colours[:, :3] == pytest.approx(0.5 + 0.28209479 * stack(plain, "f_dc_0", "f_dc_1", "f_dc_2"), abs=0.003)
    assert colours[:, 3] == pytest.approx(1 / (1 + np.exp(-plain["opacity"])), abs=0.003)
    turns = unpack("packed_rotation", [2, 10, 10, 10])
    largest, wxyz = np.arange(4) == (turns[:, :1] * 3).round(), np.zeros((len(turns), 4))
    wxyz[~largest] = ((turns[:, 1:] - 0.5) * 2**0.5).ravel()
    wxyz[largest] = np.sqrt(1 - np.square(wxyz).sum(1))
    assert np.abs((wxyz * stack(plain, "rot_0", "rot_1", "rot_2", "rot_3")).sum(1)).min() > 0.9999


def test_points_and_splats_hold_celsius_where_the_source_does(model, export):
    model = replace(model, footage=replace(model.footage, values=RADIOMETRIC))
    splats = read_ply(export(model, "a.ply", floaters=True, low=20, high=30))
    assert splats["celsius"] == pytest.approx(RADIOMETRIC.shown(splats["counts"]), abs=1e-3)
    assert 0.5 + 0.28209479 * splats["f_dc_1"] == pytest.approx(((splats["celsius"] - 20) / 10).clip(0, 1), abs=0.003)
    model.sensor.motion.trajectory.origin[0] += 5e6
    points = read_ply(export(model, "b.ply", format="points"))
    counts, inside = seen_at(model, 30, centred(model.lens), stack(points, *"xyz"))
    assert inside.sum() > 1000
    assert np.median(np.abs(RADIOMETRIC.shown(counts) - points["scalar_celsius"][inside])) < 0.05


@pytest.mark.parametrize("east", [0, 5e6])
def test_the_colmap_model_agrees_with_its_images(model, export, east):
    model.sensor.motion.trajectory.origin[0] += east
    out = export(model, "colmap", format="colmap", every=30)
    sparse, back = pycolmap.Reconstruction(out / "sparse/0"), way_back(out / "export.txt")
    assert (back == np.eye(4)).all() == (not east)
    image, camera = sparse.images[2], sparse.cameras[1]
    assert camera.params[2:].tolist() == [camera.width / 2, camera.height / 2]
    assert transform(back, image.projection_center()) == pytest.approx(
        model.poses().world_from_camera[30, :3, 3], abs=1e-6
    )
    picture = np.array(Image.open(out / "images" / image.name))
    rays = camera.cam_from_img(np.array([[0.5, 0.5]]))[0]  # COLMAP's first pixel, as a lens of our convention.
    lens = Lens(camera.width, camera.height, (*camera.params[:2], *-rays * camera.params[:2]))
    assert np.abs(picture - Palette.of(model.footage)(model.render(model.pose(30), lens)).astype(int)).max() <= 1
    points = list(sparse.points3D.values())
    pixels = camera.img_from_cam(image.cam_from_world() * np.array([point.xyz for point in points]))
    inside = ((pixels > 0) & (pixels < (camera.width, camera.height))).all(1)
    x, y = pixels[inside].astype(int).T
    assert np.median(np.abs(picture[y, x] - np.array([point.color for point in points], int)[inside])) <= 3


def test_a_colmap_export_replaces_only_its_own_files(model, export, tmp_path):
    (tmp_path / "theirs/sparse/0").mkdir(parents=True)
    with pytest.raises(InputError, match="did not write"):
        export(model, "theirs", format="colmap", overwrite=True)
    images = export(model, "ours", format="colmap", every=25) / "images"
    (images / "mine.png").write_text("mine")
    with pytest.raises(InputError, match="overwrite=true"):
        export(model, "ours", format="colmap")
    export(model, "ours", format="colmap", every=1000, overwrite=True)
    assert {file.stem for file in images.iterdir()} == {"mine", model.footage.names[0]}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("out=folder", "format=colmap"),
        ("out=a.ply format=colmap", "FOLDER"),
        ("out=a.ply colours=jet", "inferno"),
        ("out=a.ply every=2", "colmap only"),
        ("out=a.ply up=z axes=world", "only one"),
        ("out=a.ply low=1e9", "must rise"),
    ],
)
def test_settings_that_cannot_be_met_are_named(command, small_run, arguments, words):
    assert words in command("export", f"run={small_run}", *arguments.split())
    assert not any(Path().iterdir())
