"""The bridge to pycolmap. It is handed rays, as an ideal pinhole's pixels, so lenses and row times stay on our side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from splat_thermal.geometry.poses import inverse
from splat_thermal.sfm.library import pycolmap

pycolmap.logging.minloglevel = 3

FIRST_ANGLES = (10, 4, 16)  # Degrees between the first pair's rays, for each attempt. COLMAP lowers them if it must.
# The share of the matches that a map must explain to end the attempts, and that will do if two attempts agree.
CONVINCING, PLAUSIBLE = 0.85, 0.7
MANY_IMAGES = 100
FEWEST_MATCHES = 8

Matches = Mapping[tuple[int, int], np.ndarray]


@dataclass(frozen=True)
class Stereo:
    """A second camera, and which images it took."""

    right_from_left: np.ndarray
    partners: Mapping[int, int]  # For each of its images, the first camera's at the same instant.


@dataclass(frozen=True)
class Map:
    poses: dict[int, np.ndarray]  # World from camera, for the images that were placed.
    points: np.ndarray  # [P, 3]
    seen: dict[int, np.ndarray]  # For those images: each keypoint's point, or -1.
    zoom: float  # The focal length that was found, over the one that was given,
    k1: float  # and the radial distortion that was found.

    def explains(self, matches: Matches) -> float:
        """The share of the matches whose two ends are one point."""
        ends = (
            (self.seen[a][pairs[:, 0]], self.seen[b][pairs[:, 1]])
            for (a, b), pairs in matches.items()
            if a in self.seen and b in self.seen
        )
        return sum(int(((a == b) & (a >= 0)).sum()) for a, b in ends) / sum(map(len, matches.values()))


def _camera(focal: float, number: int = 1) -> pycolmap.Camera:
    side = 2 * round(focal)
    camera = pycolmap.Camera(
        camera_id=number, model="SIMPLE_RADIAL", width=side, height=side, params=[focal, side / 2, side / 2, 0]
    )
    camera.has_prior_focal_length = True
    return camera


@contextmanager
def _database(
    rays: Sequence[np.ndarray], matches: Matches, focal: float, stereo: Stereo | None = None
) -> Iterator[Path]:
    """A scratch database in which image `i + 1` has the keypoints `rays[i]`."""
    partners = stereo.partners if stereo else {}
    with TemporaryDirectory() as folder:
        path = Path(folder) / "database.db"
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            rig, left, right = pycolmap.Rig(rig_id=1), _camera(focal), _camera(focal, 2)
            database.write_camera(left, use_camera_id=True)
            rig.add_ref_sensor(left.sensor_id)
            if stereo:
                database.write_camera(right, use_camera_id=True)
                rig.add_sensor(right.sensor_id, pycolmap.Rigid3d(stereo.right_from_left[:3]))
            database.write_rig(rig, use_rig_id=True)
            frames = {i: pycolmap.Frame(frame_id=i + 1, rig_id=1) for i in range(len(rays)) if i not in partners}
            for index, points in enumerate(rays):
                image = pycolmap.Image(name=str(index + 1), camera_id=1 + (index in partners), image_id=index + 1)
                database.write_image(image, use_image_id=True)
                database.write_keypoints(index + 1, (points * focal + round(focal)).astype(np.float32))
                frames[partners.get(index, index)].add_data_id(image.data_id)
            for frame in frames.values():
                database.write_frame(frame, use_frame_id=True)
            for (a, b), pairs in matches.items():
                database.write_two_view_geometry(a + 1, b + 1, _geometry(pairs))
        yield path


def _options() -> pycolmap.IncrementalPipelineOptions:
    """On one thread and with fixed seeds, so that every run gives the same."""
    pycolmap.set_random_seed(0)
    options = pycolmap.IncrementalPipelineOptions(extract_colors=False, num_threads=1, random_seed=0)
    options.min_num_matches = FEWEST_MATCHES
    options.ba_refine_focal_length = options.ba_refine_extra_params = options.ba_refine_sensor_from_rig = False
    options.mapper.abs_pose_refine_focal_length = options.mapper.abs_pose_refine_extra_params = False
    options.ba_global_max_refinements, options.triangulation.ignore_two_view_tracks = 1, False
    return options


def reconstruct(
    rays: Sequence[np.ndarray], matches: Matches, focal: float, calibrated: bool, stereo: Stereo | None = None
) -> Map | None:
    """The largest group of images that can be placed together. With `stereo` it is in the baseline's units.

    A poor first pair can place every image and be quite wrong. It then explains fewer matches, and another is tried.
    An unknown lens is tried both free and held, since a few close views can lead it anywhere.
    """
    options = _mapping_options(rough=len(rays) > MANY_IMAGES and not stereo)
    best, most = None, 0.0
    with _database(rays, matches, focal, stereo) as path:
        for seed, (degrees, free) in enumerate(product(FIRST_ANGLES, [False] if calibrated else [True, False])):
            options.ba_refine_focal_length = options.ba_refine_extra_params = free
            options.random_seed, options.mapper.init_min_tri_angle = seed, degrees
            if not (models := pycolmap.incremental_mapping(path, path.parent, path.parent, options)):
                continue
            found = _map(max(models.values(), key=lambda model: model.num_reg_images()), rays, focal)
            share = found.explains(matches)
            confirmed = abs(share - most) < 0.02 and share > PLAUSIBLE
            if share > most:
                best, most = found, share
            if most > CONVINCING or confirmed:
                break
    return best


def _mapping_options(rough: bool) -> pycolmap.IncrementalPipelineOptions:
    """`rough` serves where the map is adjusted again afterwards, as one camera's is."""
    options = _options()
    # Adjusting the whole only as it grows by half keeps the total work in step with the number of images.
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.5
    options.ba_global_frames_freq = options.ba_global_points_freq = 10**9
    options.ba_global_max_num_iterations, options.ba_global_function_tolerance = 12, 1e-4
    options.ba_local_max_num_iterations, options.ba_local_max_refinements = 4, 1
    if rough:  # Among many images, points are seen more often, and each costs the square of that.
        options.ba_global_frames_ratio = options.ba_global_points_ratio = 2
        options.mapper.ba_global_ignore_redundant_points3D, options.mapper.ba_local_num_images = True, 4
    options.min_model_size, options.max_num_models, options.init_num_trials = 3, 5, 30
    options.structure_less_registration_fallback = False
    options.mapper.init_min_num_inliers, options.mapper.abs_pose_min_num_inliers = 60, 15
    options.mapper.init_max_forward_motion = 1
    options.mapper.filter_min_tri_angle = options.triangulation.min_angle = 1
    return options


def _map(model: pycolmap.Reconstruction, rays: Sequence[np.ndarray], focal: float) -> Map:
    poses = {i - 1: inverse(model.image(i).cam_from_world().matrix()) for i in sorted(model.reg_image_ids())}
    seen = {index: np.full(len(rays[index]), -1) for index in poses}
    for number, (_, point) in enumerate(sorted(model.points3D.items())):
        for element in point.track.elements:
            seen[element.image_id - 1][element.point2D_idx] = number
    found, _, _, k1 = model.camera(1).params.tolist()
    return Map(poses, _points(model), seen, found / focal, k1)


def locate(rays: np.ndarray, points: np.ndarray, focal: float, fewest: int) -> np.ndarray | None:
    """World from camera, if `fewest` of the `points [N, 3]` then lie along their `rays [N, 2]`."""
    if len(rays) < fewest:
        return None
    options = pycolmap.AbsolutePoseEstimationOptions()
    options.ransac.max_error, options.ransac.random_seed = 4, 0
    options.ransac.min_num_trials, options.ransac.max_num_trials = 10, 300
    found = pycolmap.estimate_and_refine_absolute_pose(rays * focal + round(focal), points, _camera(focal), options)
    return inverse(found["cam_from_world"].matrix()) if found and found["num_inliers"] >= fewest else None


def triangulate(
    rays: Sequence[np.ndarray], world_from_camera: np.ndarray, matches: Matches, focal: float, tolerance: float
) -> np.ndarray:
    """Points `[N, 3]` from matched rays, with the poses fixed. `tolerance` is in pixels."""
    model, graph = pycolmap.Reconstruction(), pycolmap.CorrespondenceGraph()
    model.add_camera_with_trivial_rig(_camera(focal))
    for number, (points, pose) in enumerate(zip(rays, inverse(world_from_camera), strict=True), 1):
        image = pycolmap.Image(str(number), points * focal + round(focal), camera_id=1, image_id=number)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(pose[:3]))
        graph.add_image(number, len(points))
    for (a, b), pairs in matches.items():
        if len(pairs) >= FEWEST_MATCHES:
            graph.add_two_view_geometry(a + 1, b + 1, _geometry(pairs))
    graph.finalize()
    observations = pycolmap.ObservationManager(model, graph)
    triangulator = pycolmap.IncrementalTriangulator(graph, model, observations)
    options = pycolmap.IncrementalTriangulatorOptions(ignore_two_view_tracks=False, random_seed=0)
    options.create_max_angle_error = options.continue_max_angle_error = np.degrees(tolerance / focal)
    for number in range(1, len(rays) + 1):
        triangulator.triangulate_image(options, number)
    triangulator.merge_all_tracks(options)
    observations.filter_all_points3D(tolerance, options.min_angle)
    return _points(model)


def _geometry(pairs: np.ndarray) -> pycolmap.TwoViewGeometry:
    geometry = pycolmap.TwoViewGeometry()
    geometry.config, geometry.inlier_matches = pycolmap.TwoViewGeometryConfiguration.CALIBRATED, pairs
    return geometry


def _points(model: pycolmap.Reconstruction) -> np.ndarray:
    return np.array([point.xyz for _, point in sorted(model.points3D.items())]).reshape(-1, 3)


def east_north_up(fixes: np.ndarray) -> np.ndarray:
    """From latitudes, longitudes and altitudes `[N, 3]` to metres from the first."""
    return np.array(pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84).ellipsoid_to_enu(fixes, *fixes[0]))
