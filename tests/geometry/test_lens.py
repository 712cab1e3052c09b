from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens, project

RADTAN = Lens(80, 64, (88.0, 86.0, 40.3, 30.9), "radtan", (-0.3, 0.11, 0.002, -0.003))
EQUIDISTANT = Lens(80, 64, (55.0, 54.0, 39.1, 32.2), "equidistant", (0.06, -0.04, 0.02, -0.005))
LENSES = pytest.mark.parametrize("lens", [RADTAN, EQUIDISTANT], ids=lambda lens: lens.model)


def pixel_grid(lens):
    return np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), -1)


@LENSES
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 3e-5)])
def test_projection_is_opencvs(lens, dtype, tolerance):
    rays = np.vstack([[0, 0], np.random.default_rng(0).uniform(-0.6, 0.6, (200, 2))])
    points, zero = np.hstack([rays, np.ones((len(rays), 1))])[:, None], np.zeros(3)
    opencv = cv2.projectPoints if lens.model == "radtan" else cv2.fisheye.projectPoints
    expected = opencv(points, zero, zero, lens.matrix, np.array(lens.coefficients))[0][:, 0]
    np.testing.assert_allclose(lens.project(torch.tensor(rays, dtype=dtype)), expected, atol=tolerance)


@LENSES
def test_every_pixels_ray_comes_back_to_it(lens):
    assert lens.usable.all()
    np.testing.assert_allclose(lens.project(lens.rays), pixel_grid(lens), atol=1e-5)
    assert lens.unproject(np.zeros((0, 2))).shape == (0, 2)


@LENSES
def test_jacobians_are_the_numerical_ones_on_the_axis_too(lens):
    rays = torch.tensor([[0, 0], [1e-7, 0], [0.4, -0.3]], dtype=torch.float64, requires_grad=True)
    parameters = torch.tensor([*lens.intrinsics, *lens.coefficients], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda *inputs: project(*inputs, lens.model), (rays, parameters))
    on_axis = torch.autograd.functional.jacobian(lens.project, torch.zeros(2))
    np.testing.assert_allclose(on_axis, np.diag(lens.intrinsics[:2]), rtol=1e-5)


@LENSES
def test_a_halved_pixel_looks_between_the_four_that_it_replaces(lens):
    half = lens.scaled(0.5)
    assert (half.width, half.height) == (40, 32)
    np.testing.assert_allclose(lens.project(half.rays), 2 * pixel_grid(half) + 0.5, atol=1e-5)


@LENSES
def test_the_undistorted_view_fills_the_frame_and_stays_inside_it(lens):
    pinhole = lens.undistorted()
    pixels = lens.project(pinhole.rays).numpy().reshape(-1, 2)
    margins = np.concatenate([pixels.min(0), [lens.width - 1, lens.height - 1] - pixels.max(0)])
    assert not any(pinhole.coefficients)
    assert abs(margins.min()) < 1


def test_corners_beyond_the_fold_borrow_their_neighbours_rays():
    lens = replace(RADTAN, coefficients=(-0.52, 0, 0, 0))
    assert not lens.usable[0, 0]
    assert lens.usable[32].all()
    assert lens.rays.abs().max() < 0.8


@pytest.mark.parametrize(
    "lens", [replace(RADTAN, coefficients=(-2, 0, 0, 0)), replace(EQUIDISTANT, intrinsics=(25, 25, 40, 32))]
)
def test_a_folded_or_too_wide_lens_is_refused(lens):
    with pytest.raises(InputError, match=r"no usable ray for \d+% of the pixels"):
        _ = lens.rays
