"""Scores every frame of a run on a simulated scene with movers, against the truth and a run without the movers.

usage: python tools/movers_check.py RUN [EMPTY_RUN]
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
from splat_thermal.simulation.imaging import Timing, thermal_image
from splat_thermal.simulation.motion import plan_walk
from splat_thermal.simulation.movers import load_movers
from splat_thermal.simulation.overlay import overlay
from splat_thermal.simulation.rig import build_rig
from splat_thermal.simulation.sampling import pixel_samples
from splat_thermal.simulation.scenes import load_scene
from splat_thermal.simulation.settings import SimulationSettings
from splat_thermal.simulation.world import COUNTS_PER_KELVIN, LEVEL, load_world

PEAK = 10 * COUNTS_PER_KELVIN
LEAST_PIXELS = 6
SINCE = np.linspace(-0.5, 0.5, 9) / 60  # The times about each frame, in seconds, at which the ball is compared.


@dataclass(frozen=True)
class Truth:
    """Of one frame, through the camera's own lens."""

    raw: np.ndarray
    bare: np.ndarray
    sharp: np.ndarray
    masks: dict[str, np.ndarray]
    ball: tuple[np.ndarray, float] | None  # Its path and diameter, if its centre is in view and not hidden.


def truths(model: Model, scene: str, root: Path) -> Iterator[Truth]:
    settings, named = SimulationSettings(**yaml.safe_load((root / MARKER).read_text())["settings"]), load_scene(scene)
    with h5py.File(root / named.folder / "adk_right.h5", locking=False) as opened:
        raws = opened["image_raw/images"][:].astype(np.float32)
    seconds, lens = (np.array(model.footage.stamps_ns) - model.footage.stamps_ns[0]) * 1e-9, model.lens
    walk, camera = plan_walk(named, seconds[-1]), build_rig(settings).thermal
    world, samples = load_world(named.place, settings.seed, 1), pixel_samples(64, 0.0, 0.0)
    movers = dict(zip(settings.movers, load_movers(named.place, settings), strict=True))
    for raw, time in zip(raws, seconds, strict=True):
        bare, rows, ball = thermal_image(world, camera, walk, time, Timing()), np.full(lens.height, time), None
        sharp = bare - LEVEL
        covers = overlay(sharp, world, world.counts_above_level, [*movers.values()], camera, walk, rows, samples)
        masks = dict(zip(movers, covers.astype(np.float32), strict=True))
        if "ball" in masks and masks["ball"].any():
            poses = walk(time + SINCE) @ camera.rig_from_camera
            seen = np.einsum("nji,nj->ni", poses[:, :3, :3], movers["ball"].path(time + SINCE) - poses[:, :3, 3])
            path = lens.project(torch.from_numpy(seen[:, :2] / seen[:, 2:])).numpy()
            x, y = path[len(path) // 2].round().astype(int)
            if 0 <= x < lens.width and 0 <= y < lens.height and masks["ball"][y, x] > 0.5:
                ball = path, 2 * movers["ball"].capsules(SINCE)[0, 0, 6] * lens.focal / seen[:, 2].mean()
        yield Truth(raw, bare, sharp + LEVEL, masks, ball)


def _followed(model: Model, frame: int, path: np.ndarray, diameter: float) -> tuple[float, bool]:
    """The trajectory IoU, and whether the direction is right. A frame in which the ball has no track scores nothing."""
    tracked = [patch for patch in model.movers.at(frame) if patch.track]
    if not (patch := min(tracked, key=lambda patch: np.linalg.norm(patch.centre() - path.mean(0)), default=None)):
        return 0.0, False
    apart = np.minimum(np.linalg.norm(patch.centre(SINCE[:, None]) - path, axis=1) / diameter, 1)
    shared = (np.arccos(apart) - apart * np.sqrt(1 - apart**2)) * 2 / np.pi
    return float(np.mean(shared / (2 - shared))), bool(shared.any() and patch.path[1] @ (path[-1] - path[0]) > 0)


def check(model: Model, empty: Model | None, views: Iterable[Truth]) -> None:
    lens, stamps, tau = model.lens, model.footage.stamps_ns, model.sensor.timing[0].item()
    still, ball, before = [], {}, None
    kept: dict[str, dict[int, tuple[float, float, int]]] = {}
    for frame, truth in enumerate(views):
        ours, clear = model.picture(frame, lens), sum(truth.masks.values()) == 0
        runs = (run.render(run.pose(frame), lens, frame) for run in (model, empty or model))
        still.append([1 - np.mean(clear), *(psnr((image - truth.bare)[clear], PEAK) for image in (*runs, ours))])
        plain = truth.raw
        if before is not None:
            plain = unlagged(truth.raw, before, (stamps[frame] - stamps[frame - 1]) * 1e-9, tau)[0]
        for name, mask in truth.masks.items():
            wanted, got = ((image - truth.bare)[mask > 0.5] for image in (truth.sharp, ours))
            if len(wanted) >= LEAST_PIXELS and np.abs(wanted).mean() >= COUNTS_PER_KELVIN:
                share = np.minimum(got * np.sign(wanted), np.abs(wanted)).sum() / np.abs(wanted).sum()
                near = cv2.dilate(mask, np.ones((lens.width // 20 + 1,) * 2)) > 0
                gain = psnr((ours - truth.sharp)[near], PEAK) - psnr((plain - truth.sharp)[near], PEAK)
                kept.setdefault(name, {})[frame] = share, gain, min(cv2.boundingRect((mask > 0.5).view(np.uint8))[2:])
        if truth.ball:
            ball[frame] = _followed(model, frame, *truth.ball)
        before = truth.raw

    cover, scene, other, restored = np.mean(still, 0)
    print(f"Movers cover {cover:.1%}, and make {len(model.movers.tracks)} tracks.")
    print(f"The rest: {scene:.2f} dB, {restored:.2f} with them drawn" + f", {other:.2f} in the empty run" * bool(empty))
    for name, frames in kept.items():
        shares, gains, _ = np.array([*frames.values()]).T
        short = [
            f"{share:.0%} in {frame} ({side} px wide)" for frame, (share, _, side) in frames.items() if share < 0.7
        ]
        print(
            f"{name}: in {len(frames)} frames, median contrast {np.median(shares):.0%}, least {shares.min():.0%}; "
            f"crops gain {gains.mean():.1f} dB; under 70%: {', '.join(short) or 'none'}"
        )
    if ball:
        wrong = [frame for frame, (_, right) in ball.items() if not right]
        overlap = np.mean([overlap for overlap, _ in ball.values()])
        print(f"ball: in {len(ball)} frames, trajectory IoU {overlap:.2f}; direction wrong in: {wrong or 'none'}")


if __name__ == "__main__":
    one, *others = (load_model(Path(name), torch.device("cpu")) for name in sys.argv[1:3])
    data = located(stored_settings(Path(sys.argv[1])))
    check(one, others[0] if others else None, truths(one, str(data.scene), Path(str(data.root))))
