import numpy as np
import pytest

from splat_thermal.errors import InputError
from splat_thermal.fitting.model import Footage
from splat_thermal.quality.colours import Palette
from splat_thermal.settings.colours import COLOUR_MAPS

FOOTAGE = Footage("a", False, [0], ["0"], 16, (7000, 7255), True)


def test_grey_keeps_every_level_of_the_range_and_clips_beyond_it():
    counts = np.arange(6990, 7266, dtype=np.uint16)
    assert (Palette.of(FOOTAGE)(counts) == (counts - 7000.0).clip(0, 255)[:, None]).all()


@pytest.mark.parametrize("name", COLOUR_MAPS)
def test_the_bar_shows_each_value_in_its_colour(name):
    palette = Palette.of(FOOTAGE, name, high=7100)
    bar = palette.bar(101, 10)
    assert bar.shape == (30, 101, 3)
    assert np.abs(bar[0].astype(int) - palette(np.arange(7000, 7101))).mean() < 0.1


def test_an_end_beyond_the_recordings_other_end_is_refused():
    with pytest.raises(InputError, match="low is 8000 and high is 7255"):
        Palette.of(FOOTAGE, low=8000)
