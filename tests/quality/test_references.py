import numpy as np
import pytest
from PIL import Image

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.sources import Place
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.quality.references import References, named_references
from splat_thermal.quality.scores import Subject, score
from splat_thermal.settings.data import DataSettings


def test_one_reference_for_each_file_stays_with_its_file_across_a_missing_frame(tmp_path):
    stack = np.random.default_rng(0).integers(7000, 7256, (8, 16, 24), np.uint16)
    for number, frame in zip([0, 1, 3, 4, 5, 6, 7, 8], stack, strict=True):
        Image.fromarray(frame).save(tmp_path / f"frame{number}.png")
    np.save(tmp_path / "references.npy", stack)
    capture = open_capture(data := DataSettings(frames=str(tmp_path), fps=10, end=0.55))
    references = named_references(Place(tmp_path / "references.npy"), capture, data, capture.thermal.lens, False)
    np.testing.assert_array_equal(references.images.sample(8), stack[:5])


def test_the_lens_of_named_references_is_part_of_their_identity():
    images = Frames(lambda _: np.zeros((16, 24), np.uint8), np.arange(2), (24, 16), "file")
    lenses = Lens(24, 16, (20, 20, 12, 8)), Lens(24, 16, (22, 22, 12, 8))
    assert len({References.of("named", images.indices, images, lens, DataSettings()).identity for lens in lenses}) == 2


def test_a_diverged_fit_has_no_score():
    images = Frames(lambda _: np.zeros((16, 24), np.uint8), np.arange(2), (24, 16), "file")
    references = References.of("named", images.indices, images, Lens(24, 16, (20, 20, 12, 8)), DataSettings())
    with pytest.raises(InputError, match="not numbers"):
        score(Subject(lambda *_: np.full((16, 24), np.nan)), references)
