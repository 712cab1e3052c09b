"""Scores a run on a simulated scene with movers against the truth, and against a run on the same scene without them.

usage: python tools/movers_check.py RUN EMPTY_RUN
"""

import sys
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch
import yaml

from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import load_model, stored_settings
from splat_thermal.jobs.opening import located
from splat_thermal.quality.scores import psnr
from splat_thermal.sensor.inversion import unlagged
from splat_thermal.simulation.dataset import MARKER
from splat_thermal.simulation.motion import plan_walk
from splat_thermal.simulation.movers import load_movers
from splat_thermal.simulation.rig import build_rig
from splat_thermal.simulation.scenes import load_scene
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.simulation.world import COUNTS_PER_KELVIN

PEAK = 10 * COUNTS_PER_KELVIN
LEAST_PIXELS = 6


def read(folder: Path, file: str, name: str) -> np.ndarray:
    with h5py.File(folder / f"{file}.h5", locking=False) as opened:
        return opened[name][:]


def views(model: Model, empty: Model, folder: Path, empty_folder: Path, names: list[str], tau: float) -> None:
    truth, stamps = "pseudo_ground_truth_adk_right", model.footage.stamps_ns
    frames = [stamps.index(stamp) for stamp in read(folder, truth, "image_rendered/timestamps").tolist()]
    true, bare = (read(place, truth, "image_rendered/images").astype(float) for place in (folder, empty_folder))
    lens, raw = model.lens.undistorted(), read(folder, "adk_right", "image_raw/images").astype(np.float32)
    restored = np.array([model.picture(frame, lens) for frame in frames])
    for title, run in (("with", model), ("without", empty)):
        errors = np.array([run.render(run.pose(frame), lens, frame) for frame in frames]) - bare
        scores = [psnr(error[own], PEAK) for error, own in zip(errors, true == bare, strict=True)]
        print(f"Static part {title} movers: {np.mean(scores):.2f} dB")
    where = model.lens.project(lens.rays).float().numpy()
    for name in names:
        masks, shares, gains = read(folder, "movers", f"{name}/masks").astype(float), [], []
        for mask, frame, ours, wanted, behind in zip(masks, frames, restored, true, bare, strict=True):
            contrast = (wanted - behind) * (mask > 0.5)
            if (mask > 0.5).sum() >= LEAST_PIXELS and np.abs(contrast[mask > 0.5]).mean() >= COUNTS_PER_KELVIN:
                shares.append(
                    np.minimum((ours - behind) * np.sign(contrast), np.abs(contrast)).sum() / np.abs(contrast).sum()
                )
                plain = unlagged(raw[frame], raw[frame - 1], (stamps[frame] - stamps[frame - 1]) * 1e-9, tau)[0]
                plain = cv2.remap(plain, where, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
                near = cv2.dilate(mask, np.ones((lens.width // 20 + 1,) * 2)) > 0
                gains.append(psnr((ours - wanted)[near], PEAK) - psnr((plain - wanted)[near], PEAK))
        print(
            f"{name}: covers {masks.mean():.1%}; contrast in place {np.round(shares, 2)}; "
            f"crops gain {np.mean(gains or [np.nan]):.1f} dB"
        )


def ball(model: Model, scene: str, settings: SimulationSettings) -> None:
    """In the frames that hold its centre at their timestamp. One in which it has no track scores nothing."""
    named, seconds = load_scene(scene), (np.array(model.footage.stamps_ns) - model.footage.stamps_ns[0]) * 1e-9
    walk, mount = plan_walk(named, seconds[-1]), build_rig(settings).thermal.rig_from_camera
    (mover,) = (mover for mover in load_movers(named.place, settings) if mover.name == "ball")
    since, lens, overlaps, right = np.linspace(-0.5, 0.5, 9) * np.median(np.diff(seconds)), model.lens, [], []
    for frame, time in enumerate(seconds):
        poses = walk(time + since) @ mount
        seen = np.einsum("nji,nj->ni", poses[:, :3, :3], mover.path(time + since) - poses[:, :3, 3])
        rays = seen[:, :2] / seen[:, 2:]
        path, diameter = (
            lens.project(torch.from_numpy(rays)).numpy(),
            2 * mover.capsules(since)[0, 0, 6] * lens.focal / seen[4, 2],
        )
        if (
            seen[4, 2] > 0
            and np.abs(rays[4]).max() < 1
            and ((path[4] > 0) & (path[4] < (lens.width, lens.height))).all()
        ):
            tracked = [patch for patch in model.movers.at(frame) if patch.track]
            patch = min(tracked, key=lambda patch: np.linalg.norm(patch.centre() - path[4]), default=None)
            apart = (
                np.minimum(np.linalg.norm(patch.centre(since[:, None]) - path, axis=1) / diameter, 1) if patch else 1
            )
            shared = (np.arccos(apart) - apart * np.sqrt(1 - apart**2)) * 2 / np.pi
            overlaps.append(np.mean(shared / (2 - shared)))
            right.append(bool(patch and overlaps[-1] and patch.path[1] @ (path[-1] - path[0]) > 0))
    print(f"ball: trajectory IoU {np.mean(overlaps):.2f}; right direction in {sum(right)} of {len(right)} frames")


def check(model: Model, empty: Model, scene: str, root: Path, empty_root: Path) -> None:
    settings = SimulationSettings(**yaml.safe_load((root / MARKER).read_text())["settings"])
    folder = load_scene(scene).folder
    views(model, empty, root / folder, empty_root / folder, settings.movers, settings.tau)
    if "ball" in settings.movers:
        ball(model, scene, settings)
    print(f"Tracks: {len(model.movers.tracks)}, and {len(empty.movers.tracks)} without movers")


if __name__ == "__main__":
    runs = [Path(name) for name in sys.argv[1:3]]
    (one, other), (data, empty_data) = (
        [load_model(run, torch.device("cpu")) for run in runs],
        [located(stored_settings(run)) for run in runs],
    )
    check(one, other, str(data.scene), Path(str(data.root)), Path(str(empty_data.root)))
