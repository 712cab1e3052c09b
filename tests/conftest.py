import importlib
import os
import sys

import pytest
import torch

from splat_thermal.simulation.dataset import write_dataset
from splat_thermal.simulation.settings import SimulationSettings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton's kernels then run on the CPU, through NumPy.


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPLAT_THERMAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def small_root(tmp_path_factory):
    """A second of `indoor_fast` at 160x128."""
    root = tmp_path_factory.mktemp("small")
    write_dataset("indoor_fast", SimulationSettings(width=160, seconds=1.0), root)
    return root


@pytest.fixture(scope="session")
def small_settings(small_root):
    """Makes settings for a fit to `small_root`, from the groups' own keywords."""
    from splat_thermal.settings.data import DataSettings
    from splat_thermal.settings.run import RunSettings, SensorSettings, TrainSettings

    def make(steps, data=(), sensor=(), **rest):
        return RunSettings(
            data=DataSettings(**{"scene": "indoor_fast", "root": str(small_root), **dict(data)}),
            sensor=SensorSettings(**{"tau": 0.008, "readout": 0.01423, "delay": 0.0005, **dict(sensor)}),
            train=TrainSettings(steps=steps),
            **{"device": "cpu", **rest},
        )

    return make


@pytest.fixture(scope="session")
def small_run(small_settings, tmp_path_factory):
    from splat_thermal.jobs.training import train

    return train(small_settings(500, out=str(tmp_path_factory.mktemp("run"))))


@pytest.fixture
def triton_device():
    pytest.importorskip("triton")
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs a command in this process, from `tmp_path`, and returns its error message, or None."""
    from hydra.core.global_hydra import GlobalHydra

    monkeypatch.chdir(tmp_path)

    def run(verb, *arguments):
        monkeypatch.setattr(sys, "argv", [verb, *map(str, arguments)])
        GlobalHydra.instance().clear()
        try:
            importlib.import_module(f"splat_thermal.{verb}").command()
        except SystemExit as stop:
            return stop.code
        return None

    return run


@pytest.fixture
def scene(small_root):
    return "+scene=indoor_fast", f"data.root={small_root}", "device=cpu"
