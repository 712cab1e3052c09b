import numpy as np
from PIL import Image

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.sources import Place
from splat_thermal.quality.references import named_references
from splat_thermal.settings.data import DataSettings


def test_one_reference_for_each_file_stays_with_its_file_across_a_missing_frame(tmp_path):
    stack = np.random.default_rng(0).integers(7000, 7256, (8, 16, 24), np.uint16)
    for number, frame in zip([0, 1, 3, 4, 5, 6, 7, 8], stack, strict=True):
        Image.fromarray(frame).save(tmp_path / f"frame{number}.png")
    np.save(tmp_path / "references.npy", stack)
    capture = open_capture(data := DataSettings(frames=str(tmp_path), fps=10, end=0.55))
    references = named_references(Place(tmp_path / "references.npy"), capture, data, capture.thermal.lens, False)
    np.testing.assert_array_equal(references.images.sample(8), stack[:5])
