import pytest
import torch

from splat_thermal.geometry.lens import Lens
from splat_thermal.raster.resampling import bend_twin, bending

DEVICES = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
LENSES = pytest.mark.parametrize(
    "lens",
    [
        Lens(37, 29, (40.0, 43.0, 18.2, 13.5), "radtan", (-0.2, 0.05, 0.01, 0.0)),
        Lens(32, 16, (20.0, 20.0, 15.5, 7.5), "equidistant"),
        Lens(1, 1, (9.0, 9.0, 0.0, 0.0), "equidistant"),
    ],
)


@LENSES
@DEVICES
def test_the_kernel_agrees_with_its_twin_and_a_hot_spot_has_no_cold_rim(lens, device):
    bend, on_cpu = bending(lens, torch.device(device)), bending(lens, torch.device("cpu"))
    image = torch.rand(bend.pinhole.height, bend.pinhole.width, generator=torch.Generator().manual_seed(0))
    expected = bend_twin(image.double(), on_cpu.corners, on_cpu.fractions.double())[: lens.width * lens.height]
    torch.testing.assert_close(bend(image.to(device)).flatten().cpu(), expected.float(), atol=1e-4, rtol=0)
    assert bend((image > 0.9).float().to(device)).min() >= 0


@LENSES
def test_each_pixel_comes_from_its_own_ray(lens):
    bend = bending(lens, torch.device("cpu"))
    for axis in range(2):
        found = bend(bend.pinhole.rays[..., axis].float())
        assert (found - lens.rays[..., axis]).abs().max() * lens.focal < 0.06
