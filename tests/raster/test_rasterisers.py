import math

import numba
import pytest
import torch

from splat_thermal.geometry.rotations import matrix_from_turn
from splat_thermal.raster import backends, twin
from splat_thermal.raster.interface import (
    DILATION,
    LOG_SCALE,
    LOGIT_OPACITY,
    MEAN,
    MIN_TRANSMITTANCE,
    ROWS,
    VALUE,
    WXYZ,
    Views,
)

# The second camera is turned and shifted. Neither side of the image is a whole number of tiles.
TURNS, SHIFTS = torch.tensor([[0, 0, 0], [0.1, -0.2, 0.3]]), torch.tensor([[0, 0, 0], [0.3, 0.1, -0.2]])
VIEWS = Views(
    torch.cat([matrix_from_turn(TURNS), SHIFTS[..., None]], -1).double(),
    torch.tensor([[50, 50, 33, 20], [55, 48, 30.4, 22.7]]).double(),
    width=67,
    height=41,
    near=0.2,
)
# Relative, for each output and each row of the gradient. gsplat's kernels use fast approximate functions.
TOLERANCE = {"numba": 5e-5, "gsplat_reference": 5e-5, "gsplat_cuda": 2e-3}


def scene(count, seed=0, log_scale=-2.5, logit=-1.0):
    """Some lie behind the cameras, and some so far to the side that only their flanks show."""
    table = torch.randn(ROWS, count, generator=torch.Generator().manual_seed(seed))
    table[2] = 3 + 1.5 * table[2]
    table[:2] *= 0.5 * table[2]
    table[LOG_SCALE] = log_scale + 0.6 * table[LOG_SCALE]
    table[LOGIT_OPACITY] += logit
    return table


def ball(mean=(0, 0, 2), scale=0.1, logit=0.0, value=1.0):
    return torch.tensor([*mean, 1, 0, 0, 0, *[math.log(scale)] * 3, logit, value])[:, None]


def both_passes(rasterise, table):
    table = table.clone().requires_grad_()
    images = rasterise(table, VIEWS)
    images.backward(torch.randn(images.shape, generator=torch.Generator().manual_seed(1)).to(images))
    return images.detach(), table.grad


def errors(rasterise, table):
    """The worst relative error against the twin in float64, among the outputs and among the gradient's rows."""
    (images, gradient), (true_images, true_gradient) = (
        both_passes(rasterise, table),
        both_passes(twin.rasterise, table.double()),
    )
    forward = (images - true_images).norm(dim=(2, 3)) / true_images.norm(dim=(2, 3))
    return forward.max().item(), ((gradient - true_gradient).norm(dim=1) / true_gradient.norm(dim=1)).max().item()


def test_the_twins_gradient_is_the_numerical_one():
    table = scene(5, log_scale=-1.5).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda table: twin.rasterise(table, VIEWS)[:, ::2], table, eps=1e-7, fast_mode=True)


def test_a_ball_has_the_closed_form_and_hides_what_is_behind_it(rasterise):
    images = rasterise(torch.hstack([ball((0, 0, 4), 0.2, value=7), ball(value=3)]), VIEWS)
    for row, column in [(20, 33), (20, 35), (17, 32)]:
        alpha = 0.5 * math.exp(-((row - 20) ** 2 + (column - 33) ** 2) / (2 * (2.5**2 + DILATION)))
        behind = alpha * (1 - alpha)
        expected = [3 * alpha + 7 * behind, alpha / 2 + behind / 4, alpha + behind]
        assert images[0, :, row, column].tolist() == pytest.approx(expected, rel=2e-5)


# A pixel within rounding of MIN_ALPHA may fall on either side, which costs up to 1e-3. These scenes have none.
@pytest.mark.parametrize(("count", "log_scale", "logit"), [(301, -2.5, -1), (40, -1, -2), (200, -5, 1)])
def test_values_and_gradients_are_the_twins(rasterise, backend, count, log_scale, logit):
    forward, backward = errors(rasterise, scene(count, 4, log_scale, logit))
    print(f"{backend}: {forward:.1e} forward, {backward:.1e} backward")
    assert max(forward, backward) < TOLERANCE[backend]


def test_stopping_at_covered_pixels_costs_little(rasterise, backend):
    table = scene(250, log_scale=-0.7, logit=2)
    table[LOGIT_OPACITY].clamp_(max=3)
    assert twin.rasterise(table, VIEWS)[:, 2].median() > 1 - MIN_TRANSMITTANCE
    forward, backward = errors(rasterise, table)
    print(f"{backend}: {forward:.1e} forward, {backward:.1e} backward")
    # gsplat stops one splat sooner: see MIN_TRANSMITTANCE.
    assert forward < (2 * MIN_TRANSMITTANCE if backend == "numba" else 1e-3)
    assert backward < (5e-3 if backend == "numba" else 3e-2)


def test_no_gaussian_that_touches_the_image_is_culled():
    table, drawn = scene(150, log_scale=-1.3, logit=3), 0
    table[:2] *= 2.5
    for one in table.split(1, 1):  # Alone, since a neighbour that shows would have it projected.
        images = backends.rasterise(one, VIEWS)
        torch.testing.assert_close(images[:, 2], twin.rasterise(one.double(), VIEWS)[:, 2].float(), atol=5e-3, rtol=0)
        drawn += bool(images.any())
    assert 30 < drawn < 130


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    results = []
    for workers in (1, 2, 7, 100):
        monkeypatch.setattr(numba, "get_num_threads", lambda workers=workers: workers)
        results.append(both_passes(backends.rasterise, scene(5000)))
    torch.testing.assert_close(results[1:], results[:1] * 3, rtol=0, atol=0)


@pytest.mark.parametrize(
    "odd",
    [ball((0, 0, 0)), ball((0, 0, 0.2001)), ball(scale=1e-30), ball(scale=1e4), ball(logit=200), ball(logit=-200)],
    ids=["on_the_camera_plane", "on_the_near_plane", "tiny", "huge", "opaque", "clear"],
)
def test_an_extreme_gaussian_gives_the_twins_values_and_finite_gradients(rasterise, odd):
    table = torch.hstack([odd, scene(20, logit=-4)])
    images, gradient = both_passes(rasterise, table)
    torch.testing.assert_close(images, twin.rasterise(table.double(), VIEWS).float(), atol=2e-4, rtol=0)
    assert gradient.isfinite().all()


@pytest.mark.parametrize("table", [ball((0, 0, -2)), ball((50, 0, 2)), scene(0)], ids=["behind", "aside", "none"])
def test_an_empty_view_is_zero(rasterise, table):
    images, gradient = both_passes(rasterise, table)
    assert images.shape == (2, 3, 41, 67)
    assert not images.any()
    assert not gradient.any()


@pytest.mark.parametrize("row", [MEAN.start, MEAN.stop - 1, WXYZ.start, LOG_SCALE.start, LOGIT_OPACITY, VALUE])
def test_a_gaussian_with_a_nan_is_left_out(rasterise, row):
    table = torch.hstack([ball(), scene(20)])
    table[row, 0] = torch.nan
    (images, gradient), without = both_passes(rasterise, table), both_passes(rasterise, table[:, 1:])
    torch.testing.assert_close((images, gradient[:, 1:]), without, rtol=1e-4, atol=1e-4)
    assert not gradient[:, 0].any()
