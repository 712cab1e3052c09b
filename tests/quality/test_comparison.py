from dataclasses import replace

import pytest

from splat_thermal.quality.comparison import Result, write_comparison
from splat_thermal.settings.compare import Entry
from splat_thermal.settings.evaluate import ScoreSettings
from splat_thermal.settings.run import RunSettings


def result(label, psnr, size=(32, 24), device="cpu", **changes):
    scores = {"kind": "truth", "against": "truth", "frames": 4, "peak": 600, "counts": [0, 9], "notes": []}
    scores |= {"each_frame": {"stamp_ns": [1, 2, 3, 4]}}
    blank = Result(Entry("", label, "thermal", RunSettings(), ScoreSettings()), "lab", size=size)
    return replace(
        blank, scores=scores | changes | {"psnr": psnr}, metrics={"steps": 1, "seconds": 1, "device": device}
    )


@pytest.mark.parametrize(
    "changes",
    [{}, {"size": (16, 12)}, {"peak": 6000}, {"each_frame": {"stamp_ns": [1, 2, 3, 5]}}, {"kind": "held_out"}],
)
def test_only_scores_by_one_measure_are_ranked(tmp_path, changes):
    text = write_comparison([result("a", 30), result("b", 40, **changes)], tmp_path / "table").as_markdown()
    assert "4 frames of 32x24" in text
    assert ("**40.00**" in text, "not all scored alike" in text) == (not changes, bool(changes))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_table_that_mixes_devices_says_which_row_had_which(tmp_path, device):
    table = write_comparison([result("a", 30), result("b", 40, device=device)], tmp_path / "table")
    assert ("Device" in table.headings()) == (device == "cuda")
