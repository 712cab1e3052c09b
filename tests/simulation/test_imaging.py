import cv2
import numpy as np
import pytest
from scipy.stats import qmc

from splat_thermal.simulation import tracer
from splat_thermal.simulation.imaging import Timing, mono_image, thermal_image
from splat_thermal.simulation.motion import plan_walk
from splat_thermal.simulation.rig import Camera, build_rig
from splat_thermal.simulation.sampling import pixel_samples
from splat_thermal.simulation.scenes import PLACES, load_scene
from splat_thermal.simulation.settings import LENSES, SimulationSettings
from splat_thermal.simulation.surfaces import Surface
from splat_thermal.simulation.textures import Paint
from splat_thermal.simulation.world import LEVEL, World, load_world

ADK = Timing(tau=0.008, readout=0.01423, delay=0.0005)
PINHOLE = Camera("", (160, 16), np.array([[100, 0, 80], [0, 100, 7.5], [0, 0, 1]]), "radtan", (0,) * 4, np.eye(4))
PIXELS_PER_SECOND = 800


def flat(kelvin):
    return Paint(np.full((1, 1), kelvin), np.zeros((1, 1)))


def slide(seconds):
    """Looking up from the ground and moving so that a bar 1 m above drifts to the right."""
    poses = np.tile(np.eye(4), (len(seconds), 1, 1))
    poses[:, 0, 3] = -PIXELS_PER_SECOND / 100 * seconds
    return poses


def bar_image(timing):
    """A bar 4 px wide and 600 counts above its background, centred on column 80 at the trigger."""
    bar = Surface(tracer.PANEL, np.diag([1, -1, -1]), np.array([0, 0, 1]), (0.04, 5), flat(10))
    return thermal_image(World([bar], flat(0)), PINHOLE, slide, 0, timing) - LEVEL


@pytest.mark.parametrize("timing", [Timing(), ADK, Timing(exposure=0.01), Timing(0.1, 0.1, -0.1, 0.1)])
def test_a_uniform_scene_gives_its_level(timing):
    np.testing.assert_allclose(thermal_image(World([], flat(7)), PINHOLE, slide, 3, timing), LEVEL + 420, atol=1e-3)


@pytest.mark.parametrize(
    "timing",
    [
        Timing(),
        ADK,
        Timing(tau=0.008),
        Timing(readout=0.02, delay=-0.003),
        Timing(exposure=0.01),
        Timing(0.004, 0.01, 0, 0.02),
    ],
)
def test_a_moving_bar_lags_skews_and_spreads_as_predicted(timing):
    image, columns = bar_image(timing), np.arange(160) - 80
    np.testing.assert_allclose(image.sum(1), 4 * 600, rtol=0.03)
    centres = image @ columns / image.sum(1)
    variances = image @ columns**2 / image.sum(1) - centres**2
    mean_times = timing.delay + timing.readout * np.arange(16) / 16 - timing.tau
    np.testing.assert_allclose(centres, PIXELS_PER_SECOND * mean_times, atol=0.3)
    blur = PIXELS_PER_SECOND**2 * (timing.tau**2 + timing.exposure**2 / 12)
    assert variances.mean() == pytest.approx(blur + 4**2 / 12 + 1 / 12, rel=0.08, abs=0.1)


def test_the_smear_trails_behind_and_decays_with_tau():
    row = bar_image(Timing(tau=0.008))[0]
    assert not row[83:].any()
    assert row[62:68].sum() / row[70:76].sum() == pytest.approx(np.exp(-8 / (PIXELS_PER_SECOND * 0.008)), rel=0.05)


@pytest.mark.parametrize("count", [8, 64, 512])
def test_samples_have_the_kernels_mean_and_fill_the_pixel(count):
    times, columns, rows, weights = pixel_samples(count, 0.008, 0.01).T
    assert (weights.sum(), weights @ times) == pytest.approx((1, -0.008))
    for offsets in (columns, rows):
        assert weights @ offsets == pytest.approx(0, abs=1e-12)
        np.testing.assert_allclose(np.diff(np.sort(offsets)), 1 / count)


def test_rays_invert_opencvs_projection():
    for lens, project in zip(LENSES, (cv2.projectPoints, cv2.fisheye.projectPoints), strict=True):
        rig = build_rig(SimulationSettings(width=80, lens=lens))
        for camera in (camera for camera in (rig.thermal, rig.mono_left, rig.mono_right) if camera.lens == lens):
            points = np.insert(camera.footprints[..., 0].astype(float), 2, 1, axis=2).reshape(-1, 1, 3)
            pixels, _ = project(points, np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))
            expected = np.stack(np.meshgrid(*map(np.arange, camera.size)), -1)
            np.testing.assert_allclose(pixels.reshape(expected.shape), expected, atol=1e-3)


@pytest.mark.parametrize("place", PLACES)
def test_integration_error_is_well_below_the_noise(place):
    """Against the sensor equation summed directly: 2,000 steps of time, with 8 points of the pixel at each."""
    world, camera = load_world(place), build_rig(SimulationSettings()).thermal
    walk, rng = plan_walk(load_scene(f"{place}_fast"), 3), np.random.default_rng(0)
    image = thermal_image(world, camera, walk, 0.6, ADK)
    ages = (np.arange(2000) + 0.5) / 2000 * 10 * ADK.tau
    weights = np.exp(-ages / ADK.tau) / np.exp(-ages / ADK.tau).sum()
    spots = qmc.Halton(2, rng=0).random(2000 * 8).reshape(2000, 8, 2) - 0.5
    errors = []
    for row in range(8, 256, 24):
        poses = walk(0.6 + ADK.delay + ADK.readout * row / 256 - ages) @ camera.rig_from_camera
        origins = poses[:, :3, 3].repeat(8, 0)
        for column in rng.integers(320, size=12):
            rays = np.insert(camera.rays(spots + np.array([column, row])), 2, 1, axis=2)
            _, counts = world.trace(origins, (rays @ poses[:, :3, :3].mT).reshape(-1, 3))
            errors.append(image[row, column] - weights @ counts.reshape(2000, 8).mean(1))
    assert np.sqrt(np.mean(np.square(errors))) < 1.5
    assert abs(np.mean(errors)) < 0.3


@pytest.mark.parametrize("place", PLACES)
def test_opencv_reads_the_board_in_kalibrs_order(place):
    parameters = cv2.aruco.DetectorParameters()
    parameters.markerBorderBits, parameters.adaptiveThreshWinSizeStep = 2, 2
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11), parameters)
    world, rig = load_world(place), build_rig(SimulationSettings())
    walk = plan_walk(load_scene(f"{place}_fast"), 3)
    inverted = -thermal_image(world, rig.thermal.undistorted(), walk, 0.05, Timing())
    for image in (inverted, mono_image(world, rig.mono_left, walk, 0.05)):
        corners, ids, _ = detector.detectMarkers(cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
        assert len(ids) >= 10
        tags = dict(zip(ids.ravel(), np.reshape(corners, (-1, 4, 2)), strict=True))
        assert set(tags) <= set(range(20))
        right, up = tags[2].mean(0) - tags[1].mean(0), tags[6].mean(0) - tags[1].mean(0)
        assert right[0] > 25 and up[1] < -25
        # On a printed Kalibr board, OpenCV's first corner is a tag's bottom right.
        assert np.argmax(tags[6].sum(1)) == 0


@pytest.mark.parametrize("place", PLACES)
def test_sift_matches_sharp_thermal_views_and_mono_views(place):
    world, rig = load_world(place), build_rig(SimulationSettings())
    walk = plan_walk(load_scene(f"{place}_medium"), 3)
    thermal = [thermal_image(world, rig.thermal, walk, time, Timing()) for time in (1.8, 2)]
    mono = [mono_image(world, rig.mono_left, walk, time) for time in (1.8, 2)]
    for pair, least in ((thermal, 80), (mono, 600)):
        images = [cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for image in pair]
        first, second = (cv2.SIFT.create().detectAndCompute(image, None)[1] for image in images)
        matches = cv2.BFMatcher().knnMatch(first, second, k=2)
        assert sum(best.distance < 0.7 * next_best.distance for best, next_best in matches) > least
