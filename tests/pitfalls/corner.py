"""A wall and a floor, filmed through a lagging, rolling sensor by code that shares nothing with the fit's."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.fitting.kinds import fit_for
from splat_thermal.fitting.start import start_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.jobs.opening import opened_capture, placed
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RunSettings, SensorSettings, TrainSettings

LEVEL, TAU, READOUT, RATE = 23000, 0.008, 0.014, 60
WALL, FLOOR, SPOT = 3.0, 0.7, np.array([0.1, -0.1])  # Metres: ahead, down, and on the wall.
LAGS = TAU * np.log(1 - (np.arange(16) + 0.5) / 16)  # Moments of equal weight.


@cache
def texture():
    noise = np.random.default_rng(0).normal(size=(3, 512, 512)).astype(np.float32)
    patches = sum(np.tanh(6 * w * cv2.GaussianBlur(n, (0, 0), w)) for n, w in zip(noise, (3, 6, 14), strict=True))
    return patches / np.ptp(patches)


@dataclass(frozen=True)
class Corner:
    width: int = 96
    frames: int = 24
    span: float = 400  # Counts.
    turning: float = 1.0
    speed: float = 1.0
    spot: float = 0.0  # Counts above the level, on 0.1% of the frame.
    stripes: float = 0.0  # Counts rms.

    @property
    def lens(self):
        height = self.width * 3 // 4
        return Lens(self.width, height, (self.width, self.width, (self.width - 1) / 2, (height - 1) / 2))

    def poses(self, times):
        times = times[:, None] * self.speed
        turns = self.turning * np.sin(times * [9, 7, 5]) * [0.04, 0.2, 0.03]
        return rigid(
            Rotation.from_rotvec(turns).as_matrix(), np.sin(times * [4, 8, 3]) * [0.8, 0.15, 0.3] - [0.4, 0, 0]
        )

    def view(self, row_times):
        poses, (x, y) = self.poses(row_times), self.lens.rays.permute(2, 0, 1).numpy()
        rays, eyes = np.stack([x, y, x * 0 + 1], -1) @ poses[:, :3, :3].swapaxes(1, 2), poses[:, None, :3, 3]
        reach = np.minimum((WALL - eyes[..., 2]) / rays[..., 2], (FLOOR - eyes[..., 1]) / rays[..., 1].clip(min=1e-9))
        x, y, z = np.moveaxis(eyes + rays * reach[..., None], -1, 0).astype(np.float32)
        counts = LEVEL + self.span * cv2.remap(
            texture(), 256 + 70 * x, 256 + 70 * y + 20 * (WALL - z), cv2.INTER_LINEAR
        )
        inside = np.sqrt(0.001 * 0.75 / np.pi) * WALL - np.hypot(x - SPOT[0], y - SPOT[1])
        return counts + self.spot * (0.5 + inside * self.width / WALL).clip(0, 1)

    def sharp(self, frame):
        return self.view(np.full(self.lens.height, frame / RATE))

    @cache  # noqa: B019
    def raw(self):
        rng, height = np.random.default_rng(1), self.lens.height
        rows = np.arange(self.frames)[:, None] / RATE + READOUT * np.arange(height) / height
        frames = np.array([np.mean([self.view(times + lag) for lag in LAGS], 0) for times in rows])
        frames += rng.normal(0, 2, frames.shape) + rng.normal(0, self.stripes, self.width)
        return frames.round().astype(np.uint16)

    def save(self, folder, frames=None, scale=1.0, origin=0.0, epoch_ns=0, keep=slice(None)):
        """Settings for a fit to its files."""
        frames, stamps_ns = self.raw() if frames is None else frames, np.arange(self.frames) * 10**9 // RATE
        poses = self.poses(stamps_ns * 1e-9)
        poses[:, :3, 3] = poses[:, :3, 3] * scale + origin
        folder.mkdir(exist_ok=True)
        np.save(folder / "frames.npy", frames[keep])
        (folder / "times.txt").write_text("".join(f"{epoch_ns + stamp}\n" for stamp in stamps_ns[keep]))
        (folder / "lens.yaml").write_text(format_camchain(self.lens))
        (folder / "poses.tum").write_text(format_tum(Poses(epoch_ns + stamps_ns, poses)))
        files = {"frames": "frames.npy", "timestamps": "times.txt", "calibration": "lens.yaml", "poses": "poses.tum"}
        data = DataSettings(**{name: str(folder / file) for name, file in files.items()})
        return RunSettings(data, SensorSettings(TAU, READOUT), device="cpu")

    def error(self, model, frames=(2, 7, 12, 17, 22)):
        """Counts rms, away from the edges."""
        errors = np.array([model.restore(frame, model.lens) - self.sharp(frame) for frame in frames])
        return np.sqrt(np.square(errors[:, 8:-8, 8:-8]).mean())


def fitted(settings, steps):
    settings = replace(settings, train=TrainSettings(steps=steps))
    capture = placed(opened_capture(settings), settings)
    fit = fit_for(start_model(capture, settings, choose_device("cpu")), capture.thermal, settings)
    while fit.progress < 1:
        fit.step()
    return fit.model, capture
