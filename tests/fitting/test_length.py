import resource
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.loading import open_capture
from splat_thermal.fitting.run_folder import read_checkpoint
from splat_thermal.jobs import training
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RefineSettings, RunSettings, SensorSettings, TrainSettings
from tools.length_check import write_repeated


def test_5000_frames_are_fitted_with_128_open_files_and_never_held_in_memory(small_root, tmp_path, monkeypatch):
    clip = open_capture(DataSettings(scene="indoor_fast", root=str(small_root)))
    clip = replace(clip, thermal=clip.thermal.only(np.arange(20)))
    data, sensor = DataSettings(**write_repeated(clip, 5000, tmp_path)), SensorSettings(0.008, 0.01423, 0.0005)
    rest = {"refine": RefineSettings(time_offset=False), "train": TrainSettings(steps=20), "out": str(tmp_path / "run")}
    alive, counts, read = weakref.WeakValueDictionary(), [], Frames.__getitem__

    def counted(frames, index):
        frame = alive[len(counts)] = read(frames, index)
        counts.append(len(alive))
        return frame

    monkeypatch.setattr(Frames, "__getitem__", counted)
    monkeypatch.setattr(training, "format_report", lambda *_: "")
    taken = len(list(Path("/dev/fd").iterdir()))  # Other tests leave files open. Alone, it is under 28.
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (taken + 100, limits[1]))
    try:
        run = training.train(RunSettings(data, sensor, device="cpu", **rest))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(read_checkpoint(run)["model"]["footage"]["stamps_ns"]) == 5000
    assert len(counts) > 5000 and max(counts) < 100
