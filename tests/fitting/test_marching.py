import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from splat_thermal.fitting.kinds import fit_for
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.fitting.start import start_model
from splat_thermal.jobs.opening import opened_capture, placed
from splat_thermal.raster.interface import VALUE
from splat_thermal.sensor.model import Request
from splat_thermal.settings.run import MethodSettings, NerfSettings, RefineSettings

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def begun(small_settings):
    """The settings of a trnerf that refines its poses, its capture, and its first model."""
    settings = small_settings(
        120,
        method=MethodSettings("trnerf", nerf=True),
        refine=RefineSettings(time_offset=False, mounting=False, readout=False, levels=False),
        nerf=NerfSettings(rays=2048, table_bits=14),
    )
    capture = placed(opened_capture(settings), settings)
    return settings, capture, start_model(capture, settings, CPU).state()


def new_fit(settings, capture, state):
    return fit_for(Model.from_state(copy.deepcopy(state), CPU), capture.thermal, settings)


def stepped(fit, count):
    for _ in range(count):
        fit.step()
    return fit


def test_a_nerf_learns_the_frames_and_their_depths(begun):
    fit = stepped(new_fit(*begun), 120)
    with torch.no_grad():
        assert (fit.predict(20, True) - fit.target(20)).std() < 0.5 * fit.target(20).std()
    nearness = fit.nerf.inverse_depths(fit.model.pose(20), fit.model.lens.scaled(0.25))
    assert 0.6 < nearness.median() * fit.model.sensor.motion.depth < 1.6
    assert fit.model.sensor.motion.twists.any()
    assert fit.model.sensor.response.pattern.any()


def test_a_resumed_nerf_is_the_same_though_its_pool_turns_over(begun, monkeypatch):
    monkeypatch.setattr("splat_thermal.fitting.fit.FRAME_CACHE_BYTES", 7 * 160 * 128 * 4)
    whole, half = stepped(new_fit(*begun), 20), stepped(new_fit(*begun), 10)
    half.model.restore(3, half.model.lens.scaled(0.2))
    resumed = new_fit(*begun[:2], half.model.state())
    resumed.load(half.state())
    assert stepped(resumed, 10).errors == pytest.approx(whole.errors)
    for name, value in whole.nerf.state_dict().items():
        assert torch.equal(value, resumed.nerf.state_dict()[name])


def test_drawn_pixels_are_those_of_their_frames(begun):
    fit = stepped(new_fit(*begun), 3)
    frames, (rows, columns), readings = fit.pool.draw(5, 24, np.random.default_rng(0))
    with torch.no_grad():
        together = fit.model.sensor(fit.nerf, [Request(frames, pixels=(rows, columns), bins=4)])[0]
        for row, frame in enumerate(frames[:, 0].tolist()):
            pixels = rows[row : row + 1], columns[row : row + 1]
            assert torch.equal(readings[row], fit.target(frame)[pixels][0])
            alone = fit.model.sensor(fit.nerf, [Request(frame, pixels=pixels, bins=4)])[0]
            torch.testing.assert_close(alone[0], together[row], atol=2e-3, rtol=0)


def test_the_scale_of_the_world_does_not_matter(begun):
    settings, capture, state = begun
    large = copy.deepcopy(state)
    large["depth"] = large["nerf"]["depth"] = 1024 * state["depth"]
    large["nerf"]["box"] *= 1024
    large["trajectory"]["coefficients"][..., :3] *= 1024
    ours, theirs = (stepped(new_fit(settings, capture, one), 5).errors for one in (state, large))
    assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("method", [["method=ngp"], ["method=usb_nerf", "refine.poses=true"], ["method=trnerf"]])
def test_a_nerf_run_is_whole_without_a_ply(command, scene, tmp_path, method):
    short = "train.steps=2", "data.scale=0.25", "nerf.rays=512", "train.seeds=sparse", "out=run"
    assert command("train", *scene, *method, *short) is None
    assert json.loads((tmp_path / "run/metrics.json").read_text())["gaussians"] is None
    assert (tmp_path / "run/report.html").exists()
    assert not (tmp_path / "run/model.ply").exists()
    model = load_model(tmp_path / "run", CPU)
    assert model.restore(0, model.lens).shape == (32, 40)


@pytest.mark.parametrize(
    ("method", "ignored"),
    [
        ("thermal", "nerf.coarse_to_fine=0.5"),
        ("trnerf", "train.gaussians=5000"),
        ("trnerf", "method.renders=5"),
        ("trnerf", "refine.levels=true"),
        ("ngp", "nerf.nodes=4"),
        ("usb_nerf", "sensor.tau=0.008"),
    ],
)
def test_a_setting_that_the_method_would_ignore_is_refused(command, scene, method, ignored):
    assert f"no use for {ignored.partition('=')[0]}" in command("train", *scene, f"method={method}", ignored)


def test_random_seeds_know_nothing_of_the_values(begun, small_settings):
    settings = small_settings(1, refine=begun[0].refine)
    settings.train = replace(settings.train, seeds="random")
    table = start_model(begun[1], settings, CPU).gaussians.table
    assert table.isfinite().all()
    assert len(table[VALUE].unique()) == 1
