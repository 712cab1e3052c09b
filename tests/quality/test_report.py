import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.values import LONG_WAVE, Values
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.quality import report


@pytest.fixture
def page(small_run, small_settings):
    """Makes a report, with changes to the metrics and to what is kept of the recording."""
    model, capture = load_model(small_run, torch.device("cpu")), open_capture(small_settings(1).data)
    stored = json.loads((small_run / "metrics.json").read_text())

    def make(metrics=(), **footage):
        fit = SimpleNamespace(model=replace(model, footage=replace(model.footage, **footage)), errors=[3.0, 2.0])
        return report.format_report(fit, capture, stored | dict(metrics))

    make.footage = model.footage
    return make


def test_the_report_needs_no_other_file_and_keeps_names_as_text(page):
    name = "<script>alert(1)</script>=1+1"
    text = page({"notes": [name]}, title=name, names=[name] * len(page.footage.names))
    assert "<script" not in text
    assert text.count("&lt;script&gt;alert(1)&lt;/script&gt;=1+1") == 7
    links = re.findall(r'(?:src|href)="(.{5})', text)
    assert set(links) == {"data:"}
    assert len(links) >= 12
    assert "counts" in text
    assert "°C" not in text


def test_a_radiometric_nerf_run_is_reported_in_celsius_from_a_sample_of_its_frames(page, monkeypatch):
    values, plotted = Values("°C", planck=(*LONG_WAVE[:3], 17000.0)), []
    monkeypatch.setattr(report, "PLOTTED", 10)
    monkeypatch.setattr(report, "path_plot", lambda positions, seconds: plotted.append(len(positions)))
    text = page({"gaussians": None}, values=values)
    black = float(re.search(r"Black is (\S+) °C", text)[1])
    assert black == pytest.approx(values.shown(np.array(page.footage.display[0])), abs=0.01)
    assert "counts" not in re.sub(r'src="[^"]*"', "", text)
    assert "a NeRF" in text
    assert plotted == [10]
