"""The bridge to pycolmap. It is handed rays, as an ideal pinhole's pixels, so lenses and row times stay on our side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pycolmap

from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.poses import inverse

pycolmap.logging.minloglevel = 3

Matches = Mapping[tuple[int, int], np.ndarray]


def _camera(focal: float) -> pycolmap.Camera:
    side = 2 * round(focal)
    return pycolmap.Camera(
        camera_id=1, model="SIMPLE_PINHOLE", width=side, height=side, params=[focal, side / 2, side / 2]
    )


@contextmanager
def _database(rays: Sequence[np.ndarray], matches: Matches, focal: float) -> Iterator[Path]:
    """A scratch database in which image `i + 1` has the keypoints `rays[i]`."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "database.db"
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            database.write_camera(_camera(focal), use_camera_id=True)
            for number, points in enumerate(rays, 1):
                database.write_image(pycolmap.Image(name=str(number), camera_id=1, image_id=number), use_image_id=True)
                database.write_keypoints(number, (points * focal + round(focal)).astype(np.float32))
            for (a, b), pairs in matches.items():
                geometry = pycolmap.TwoViewGeometry()
                geometry.config, geometry.inlier_matches = pycolmap.TwoViewGeometryConfiguration.CALIBRATED, pairs
                database.write_two_view_geometry(a + 1, b + 1, geometry)
        yield path


def triangulate(
    rays: Sequence[np.ndarray], world_from_camera: np.ndarray, matches: Matches, focal: float, tolerance: float
) -> np.ndarray:
    """Points `[N, 3]` from matched rays, with the poses fixed. `tolerance` is in pixels."""
    model = pycolmap.Reconstruction()
    model.add_camera_with_trivial_rig(_camera(focal))
    for number, pose in enumerate(inverse(world_from_camera), 1):
        image = pycolmap.Image(name=str(number), camera_id=1, image_id=number)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose[:3]))
    options = pycolmap.IncrementalPipelineOptions(extract_colors=False, num_threads=1, random_seed=0, min_num_matches=8)
    options.ba_global_max_refinements, options.ba_global_max_num_iterations = 1, 5
    options.mapper.filter_max_reproj_error, options.triangulation.ignore_two_view_tracks = tolerance, False
    pycolmap.set_random_seed(0)
    with _database(rays, matches, focal) as path:
        return _points(pycolmap.triangulate_points(model, path, path.parent, path.parent, options=options))


def _points(model: pycolmap.Reconstruction) -> np.ndarray:
    return np.array([point.xyz for _, point in sorted(model.points3D.items())]).reshape(-1, 3)


def read_points(folder: Path) -> np.ndarray:
    """The points `[N, 3]` of a user's own model, in text or binary files."""
    with reading(folder, "the COLMAP model"):
        found = (
            sorted(folder.glob("points3D.*"))
            or sorted(folder.glob("0/points3D.*"))
            or sorted(folder.glob("sparse/0/points3D.*"))
        )
        if not found:
            raise InputError(f"data.colmap={folder} holds no points3D.bin or points3D.txt.")
        return _points(pycolmap.Reconstruction(found[0].parent))
