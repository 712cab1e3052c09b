"""Pseudo ground truth: a plain model of the slow sequence, seen from the poses of a faster one."""

from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import torch

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.radiometry import in_counts
from splat_thermal.capture.recording import Capture
from splat_thermal.capture.slow import slow_settings
from splat_thermal.capture.sources import Place
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.jobs.training import train
from splat_thermal.quality.references import References, near_frames, pinhole, poses_at, surveyed
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.evaluate import ScoreSettings
from splat_thermal.settings.run import MethodSettings, RefineSettings, RunSettings, SensorSettings, TrainSettings
from splat_thermal.storage import cached, digest


def _slow_data(data: DataSettings, slow: Capture) -> DataSettings:
    """The slow pass as a recording of its own."""
    if data.frames:
        data = replace(slow_settings(data, Place.of(data.frames), {}), slow=None, slow_timestamps=None, slow_poses=None)
    else:
        data = replace(data, scene=slow.name, poses=None, poses_of=None, poses_as=None, poses_ahead=0.0)
    return replace(data, start=None, end=None, holdout=None, imu=None, colmap=None, board=None)


def pseudo_references(
    capture: Capture, data: DataSettings, settings: ScoreSettings, device: torch.device
) -> References | None:
    """None if there is no slow sequence with poses, or no frame near it. The fit is kept in the cache."""
    if not (whole := surveyed(data)) or not (slow := whole.slow):
        return None
    poses = poses_at(whole, capture.thermal.stamps_ns)
    near, note = near_frames(capture.thermal.stamps_ns, data)
    frames = np.flatnonzero(np.isfinite(poses[:, 0, 0]) if settings.near is False else near)
    if not len(frames):
        return None
    plain = RunSettings(
        _slow_data(data, slow),
        SensorSettings(tau=0, readout=0, offset=False, gain=False),
        MethodSettings("splat"),
        RefineSettings(poses=False, time_offset=False, mounting=False, readout=False, levels=False),
        TrainSettings(settings.slow_steps),
    )

    def fit(folder: Path) -> None:
        print(f"Fitting pseudo ground truth to {slow.name}. It is kept for the next time.", flush=True)
        with redirect_stdout(StringIO()):
            train(replace(plain, out=str(folder), device=str(device)))

    key = digest(plain, slow.thermal.frames.identity, slow.thermal.lens, slow.path.world_from_camera.tobytes())
    model = load_model(cached("pseudo_truth", key, fit), device)
    lens = pinhole(capture.thermal.lens, whole.thermal.lens.width)
    poses[:, :3, 3] -= model.sensor.motion.trajectory.origin.numpy()

    def render(frame: int) -> np.ndarray:
        return model.footage.whole(model.render(torch.from_numpy(poses[frame, :3]), lens))

    images = in_counts(Frames(render, frames, (lens.width, lens.height), digest(key, poses.tobytes())), capture.values)
    return replace(References.of("pseudo", frames, images, lens, data), notes=(note,) * (settings.near is not False))
