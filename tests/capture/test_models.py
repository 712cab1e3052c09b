"""COLMAP's models, as pycolmap writes them, and nerfstudio's transforms.json."""

import json
from pathlib import Path

import numpy as np
import pycolmap
import pytest
import torch
from PIL import Image

from splat_thermal.capture.calibration import read_camchain
from splat_thermal.capture.colmap_files import read_points
from splat_thermal.capture.lenses import COLMAP_MODELS, colmap_lens
from splat_thermal.capture.loading import open_capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse, rigid_from_xyzw
from splat_thermal.settings.data import DataSettings

POSES = rigid_from_xyzw(*np.hsplit(np.random.default_rng(0).normal(size=(4, 7)), [4]))
POINTS = np.random.default_rng(1).normal(size=(3, 3))
NAMES = ["f 1.png", "f 2.png", "f 9.png", "f 10.png"]
LENS = Lens(48, 32, (50.0, 51.0, 23.25, 15.75), "radtan", (-0.1, 0.02, 0.001, 0.002))
PARAMETERS = [50, 51, 23.75, 16.25, *LENS.coefficients]


def write_colmap(folder, kind="binary", names=NAMES, sizes=((48, 32),), order=(2, 0, 3, 1)):
    model = pycolmap.Reconstruction()
    for number, (width, height) in enumerate(sizes, 1):
        camera = pycolmap.Camera(camera_id=number, model="OPENCV", width=width, height=height, params=PARAMETERS)
        model.add_camera_with_trivial_rig(camera)
        for at in order:
            name = f"cam{number}/{names[at]}" if len(sizes) > 1 else names[at]
            image = pycolmap.Image(name, np.full((4 * (at % 2), 2), 1.5), number, model.num_images() + 1)
            pose = POSES[at] if number == len(sizes) else np.eye(4)
            model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(inverse(pose)[:3]))
    for point in POINTS:
        model.add_point3D(point, pycolmap.Track())
    Path(folder).mkdir(parents=True, exist_ok=True)
    getattr(model, f"write_{kind}")(folder)


def write_transforms(path, **more):
    frames = [
        {"file_path": f".\\images\\{name}", "transform_matrix": (pose @ np.diag([1, -1, -1, 1])).tolist()}
        for name, pose in zip(NAMES, POSES, strict=True)
    ]
    lens = dict(zip(["fl_x", "fl_y", "cx", "cy", "k1", "k2", "p1", "p2"], PARAMETERS, strict=True))
    Path(path).write_text(json.dumps({"w": 48, "h": 32, **lens, "frames": frames[::-1], **more}))


@pytest.fixture(autouse=True)
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("frames").mkdir()
    for name, image in zip(NAMES, np.random.default_rng(0).normal(7000, 9, (4, 32, 48)), strict=True):
        Image.fromarray(image.astype(np.uint16)).save(f"frames/{name}")


def assert_read(kept=(0, 1, 2, 3), **data):
    capture = open_capture(DataSettings(frames="frames", **data))
    assert capture.thermal.lens == LENS and capture.calibrated
    assert capture.poses.stamps_ns.tolist() == capture.thermal.stamps_ns[list(kept)].tolist()
    np.testing.assert_allclose(capture.poses.world_from_camera, POSES[list(kept)], atol=1e-9)


@pytest.mark.parametrize(("kind", "file"), [("binary", "images.bin"), ("text", "images.txt")])
def test_a_colmap_model_gives_poses_lens_and_points_however_it_is_named(kind, file):
    write_colmap("project/sparse/0", kind)
    assert_read(colmap="project")
    assert_read(colmap="project/sparse", calibration="project", fps=30)
    assert_read(poses=f"project/sparse/0/{file}")
    np.testing.assert_array_equal(np.sort(read_points(Path("project")), 0), np.sort(POINTS, 0))


def test_images_are_matched_by_name_by_time_or_one_to_each_frame():
    write_colmap("some", names=[name.upper().replace("PNG", "jpg") for name in NAMES], order=(3, 0, 1))
    assert_read((0, 1, 3), colmap="some")
    write_colmap("timed", names=[f"{at / 10}.png" for at in range(4)], order=(2, 0, 3))
    assert_read((0, 2, 3), colmap="timed", fps=10)
    write_colmap("renamed", names=[f"frame_{at}.png" for at in (8, 9, 10, 11)])
    assert_read(colmap="renamed")
    write_colmap("both", sizes=[(96, 64), (48, 32)])
    assert_read(colmap="both")


@pytest.mark.parametrize(
    ("model", "setting", "message"),
    [
        ({"names": ["a.png", "b.png"], "order": (0, 1)}, "poses", "2 images .* named like [ab].png.* 4 frames .* f 1"),
        ({"sizes": [(48, 32)] * 2}, "poses", "has both cam./f.* and cam./f"),
        ({"sizes": [(96, 64)]}, "poses", "48x32, but the calibration is for 96x64"),
        ({"sizes": [(96, 64)]}, "colmap", "gives points only"),
    ],
)
def test_a_model_of_other_images_is_refused(model, setting, message):
    write_colmap("model", **model)
    with pytest.raises(InputError, match=message):
        open_capture(DataSettings(frames="frames", **{setting: "model"}))


@pytest.mark.parametrize("model", COLMAP_MODELS)
def test_each_of_colmaps_lenses_projects_as_there_or_is_refused_by_name(model):
    camera = pycolmap.Camera.create_from_model_id(
        1, pycolmap.CameraModelId(list(COLMAP_MODELS).index(model)), 50, 48, 32
    )
    focals, count, ours = COLMAP_MODELS[model]
    assert (camera.model.name, len(camera.params)) == (model, focals + 2 + count)
    camera.params = camera.params + np.random.default_rng(0).uniform(-0.05, 0.05, len(camera.params))
    if ours is None:
        with pytest.raises(InputError, match=f"is {model}, which is not supported"):
            colmap_lens(model, (48, 32), camera.params.tolist(), "here")
        return
    lens = colmap_lens(model, (48, 32), camera.params.tolist(), "here")
    pixels = camera.img_from_cam(torch.nn.functional.pad(lens.rays.flatten(0, 1), (0, 1), value=1).numpy())
    np.testing.assert_allclose(pixels - 0.5, np.stack(np.meshgrid(range(48), range(32)), -1).reshape(-1, 2), atol=1e-4)
    assert lens.usable.all()


def test_transforms_json_gives_poses_in_opencvs_axes_and_a_lens():
    write_transforms("transforms.json")
    assert_read(poses="transforms.json")
    assert_read(poses=".", calibration="transforms.json")

    write_colmap("model")
    write_transforms("transforms.json", applied_transform=POSES[1, :3].tolist())
    found = open_capture(DataSettings(frames="frames", poses="transforms.json", colmap="model")).poses
    np.testing.assert_allclose(found.world_from_camera, inverse(POSES[1]) @ POSES, atol=1e-12)


def test_transforms_json_names_its_lens_model():
    write_transforms("a.json", camera_model="OPENCV_FISHEYE", p1=0, p2=0, k4=0.5)
    lens = read_camchain(Path("a.json")).find(None).lens
    assert (lens.model, lens.coefficients) == ("equidistant", (-0.1, 0.02, 0, 0.5))
    for more, name in [({"camera_model": "EQUIRECTANGULAR"}, "EQUIRECTANGULAR"), ({"k4": 0.1}, "OPENCV with k4")]:
        write_transforms("a.json", **more)
        with pytest.raises(InputError, match=name):
            read_camchain(Path("a.json"))


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin", "images.txt"])
def test_a_model_that_is_cut_anywhere_is_whole_or_refused(name):
    write_colmap("model", "binary" if name.endswith("bin") else "text")
    whole, refused = Path("model", name).read_bytes(), 0
    for length in (lengths := range(0, len(whole), len(whole) // 12)):
        Path("model", name).write_bytes(whole[:length])
        try:
            assert_read(colmap="model")
            assert len(read_points(Path("model"))) == 3
        except InputError:
            refused += 1
    assert refused >= len(lengths) - 1
