import io
import itertools
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch

from splat_thermal.capture.loading import open_capture
from splat_thermal.fields import gaussians
from splat_thermal.fitting import schedule
from splat_thermal.fitting.loop import run_fit
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.fitting.splatting import SplatFit
from splat_thermal.fitting.start import start_model
from splat_thermal.jobs.training import train
from splat_thermal.settings.run import TrainSettings

CPU = torch.device("cpu")


def new_fit(settings, capture=None):
    capture = capture or open_capture(settings.data)
    return SplatFit(start_model(capture, settings, torch.device(settings.device)), capture.thermal, settings)


def finished(fit):
    run_fit(fit, lambda: None)
    return fit


def same(a, b):
    ours, theirs = ([*fit.model.field.parameters(), *fit.model.sensor.parameters()] for fit in (a, b))
    return all(map(torch.equal, ours, theirs, strict=True))


def test_a_seed_gives_one_result_and_another_seed_another(small_settings):
    first, second, other = (finished(new_fit(small_settings(30, seed=seed))) for seed in (0, 0, 1))
    assert same(first, second)
    assert not same(first, other)


def test_a_fit_that_is_stopped_and_resumed_across_densification_is_the_same(small_settings):
    settings = small_settings(40)
    half = new_fit(settings)
    for _ in range(15):
        half.step()
    torch.save([half.model.state(), half.state()], file := io.BytesIO())
    model, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    resumed = SplatFit(Model.from_state(model, CPU), open_capture(settings.data).thermal, settings)
    resumed.load(state)
    assert same(finished(resumed), finished(new_fit(settings)))
    assert resumed.rounds > half.rounds > 0


def test_an_interrupt_saves_and_the_same_settings_finish_the_fit(small_settings, tmp_path, monkeypatch):
    step = SplatFit.step

    def interrupted(fit):
        step(fit)
        if fit.steps == 5:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(SplatFit, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(small_settings(10, out=str(tmp_path)))
    assert not (tmp_path / "metrics.json").exists()
    train(small_settings(10, out=str(tmp_path)))
    assert (tmp_path / "metrics.json").exists()


def test_the_fixed_pattern_is_learned(small_root, small_run):
    model, truth = load_model(small_run, CPU), np.load(small_root / "fast_indoor/fixed_pattern_counts.npy")
    error = model.sensor.response.pattern[0].detach().numpy() * model.units.spread - truth
    assert error.std() < 0.45 * truth.std()


@pytest.mark.parametrize("off", [*itertools.combinations(["tau", "readout", "offset", "gain"], 3), ["tau"], ["gain"]])
def test_a_part_that_is_switched_off_stays_off(small_settings, off):
    fit = finished(new_fit(small_settings(4, sensor=dict.fromkeys(off, 0))))
    sensor = fit.model.sensor
    parts = dict(zip(["tau", "readout", "offset", "gain"], [*sensor.timing[:2], *sensor.response.pattern], strict=True))
    assert {name for name, part in parts.items() if not part.any()} == set(off)
    assert np.isfinite(fit.errors).all()


def test_held_out_frames_are_never_read(small_settings):
    settings = small_settings(70, data={"holdout": 3})
    capture, read = open_capture(settings.data), set()
    frames = capture.thermal.frames
    watched = replace(frames, read=lambda index: read.add(index) or frames.read(index))
    finished(new_fit(settings, replace(capture, thermal=replace(capture.thermal, frames=watched))))
    assert {index % 3 for index in read} == {0, 1}


def test_the_scene_keeps_within_its_budget(small_settings):
    fit = finished(new_fit(replace(small_settings(0), train=TrainSettings(steps=40, gaussians=3000))))
    assert 2500 < len(fit.model.gaussians) <= 3000


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_fits_as_the_cpu_does(small_settings):
    cpu, gpu = (finished(new_fit(small_settings(200, device=device))) for device in ("cpu", "cuda"))
    assert np.mean(gpu.errors[-50:]) == pytest.approx(np.mean(cpu.errors[-50:]), rel=0.05)


def test_a_long_fit_takes_more_keys_and_a_settling_one_more_bins(small_settings):
    fit = new_fit(small_settings(0))
    frame, counts = int(fit.model.sensor.speed(fit.fitted).argmax()), []
    for lengths, progress in [(0, 0), (1, 0.5), (2, 0.5), (1, 0.9)]:
        fit.steps = lengths * fit.default_steps
        fit.planned = fit.steps / progress if progress else 1
        with torch.no_grad():
            fit.predict(frame, True, rough=True)
        (plan,) = fit.model.gaussians.drawn.plans
        counts.append((len(plan.corners), plan.chosen.shape[1]))
    first, usual, long, settling = counts
    assert first == usual
    assert long[0] > usual[0] and long[1] == usual[1]
    assert settling[1] > usual[1]


@pytest.mark.parametrize(("progress", "shares"), [(0.05, (1, 1)), (0.3, (1 / 3, 1)), (0.8, (1 / 6, 1 / 3))])
def test_sound_poses_are_calibrated_less_often_than_doubtful_ones(progress, shares):
    found = [np.mean([schedule.calibrates(turn, progress, doubt) for turn in range(60)]) for doubt in (0.05, 1.0)]
    assert found == pytest.approx(shares)


def test_stipple_has_a_cost_only_while_a_fit_settles(small_settings, monkeypatch):
    fit, steps = new_fit(small_settings(10)), []
    monkeypatch.setattr(gaussians, "resist_stipple", lambda *_: steps.append(fit.steps))
    finished(fit)
    assert steps == [6, 7, 8, 9]
