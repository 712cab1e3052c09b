"""The sensor model alone, round someone else's renderer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from splat_thermal.api.given import known_sensor, lens_from, poses_from, stamps_from
from splat_thermal.errors import InputError
from splat_thermal.fields.interface import Samples
from splat_thermal.fields.key_views import Grain, plan_keys
from splat_thermal.fields.lookup import read_keys
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sensor.model import Request, Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.settings.run import SensorSettings
from splat_thermal.settings.schema import one_of, within

# From a camera-to-world pose [4, 4] and a pinhole, to values [H, W], or to those and depths along the axis.
Renderer = Callable[[np.ndarray, Lens], Tensor | tuple[Tensor, Tensor]]
LANDMARKS = 4096


class SensorModel(nn.Module):
    """Predicts the frames that an uncooled camera on a path would record of whatever a renderer draws.

    The frames are at `timestamps`, or else at the times of the `poses`. Each takes `renders` views. With `points`
    `[M, 3]`, a rough sample of the scene, it takes only one to six, and the renderer must also give depth.
    Gradients reach the renderer's values, and what `learn` names, of "pattern", "timing" and "poses".
    """

    def __init__(
        self,
        lens: Lens,
        poses: Poses,
        sensor: str | SensorSettings = "adk",
        *,
        timestamps: ArrayLike | None = None,
        points: ArrayLike | None = None,
        renders: int = 15,
        learn: Collection[str] = ("pattern",),
        device: str | torch.device = "cpu",
    ) -> None:
        super().__init__()
        within("renders", renders, 2, 256)
        lens, poses = lens_from(lens), poses_from(poses)
        stamps_ns, trajectory = (
            poses.stamps_ns if timestamps is None else stamps_from(timestamps),
            Trajectory.through(poses),
        )
        if not trajectory.covers(trajectory.seconds(stamps_ns)).all():
            raise InputError("The poses do not cover all of the timestamps.")
        self._origin, cloud = trajectory.origin.numpy(), np.asarray([] if points is None else points, np.float64)
        self._landmarks = (cloud.reshape(-1, 3)[:: len(cloud) // LANDMARKS + 1] - self._origin).T
        distance = float(np.median(np.linalg.norm(self._landmarks, axis=0))) if len(cloud) else 1.0
        motion = Motion(trajectory, stamps_ns, distance)
        self.sensor = Sensor(lens, motion, known_sensor(sensor), 0 if len(cloud) else renders, torch.device(device))
        parts = {"pattern": self.sensor.response.pattern, "timing": self.sensor.retiming, "poses": motion.twists}
        for name in learn:
            one_of("learn", name, *parts)
        for name, part in parts.items():
            part.requires_grad_(name in learn)

    def __len__(self) -> int:
        return len(self.sensor.motion.times)

    def forward(self, render: Renderer, frame: int, previous: Tensor | None = None) -> Tensor:
        """`[H, W]`, in the renderer's unit. The `previous` recorded frame, if given, supplies the lag's tail."""
        frame = range(len(self))[frame]
        moves = self.sensor.retiming.requires_grad or self.sensor.motion.twists.requires_grad
        field = _Rendered(render, self._origin, self._landmarks, needs_depth=moves or not self.sensor.renders)
        return self.sensor(field, [Request(frame, previous if self.sensor.can_carry(frame) else None)])[0]

    @property
    def timing(self) -> Tensor:
        """`[3]` seconds: tau, the readout time, and what is added to a timestamp to give the poses' time."""
        return self.sensor.timing

    @property
    def pattern(self) -> Tensor:
        """`[2, H, W]`: each pixel's offset, and its gain less one."""
        return self.sensor.response.pattern

    def pin(self) -> None:
        """Call it after each of the optimiser's steps, or the pattern's mean drifts against the scene's level."""
        self.sensor.response.pin()


@dataclass(frozen=True)
class _Rendered:
    render: Renderer
    origin: np.ndarray
    landmarks: np.ndarray
    needs_depth: bool

    def gather(self, batch: Sequence[Samples]) -> list[Tensor]:
        (keys,) = plans = [plan_keys(samples, self.landmarks, Grain()) for samples in batch]
        poses, (width, height) = inverse(keys.key_from_world), keys.size.tolist()
        poses[:, :3, 3] += self.origin
        lenses = [Lens(width, height, tuple(intrinsics)) for intrinsics in keys.intrinsics.tolist()]
        values, inverse_depths = map(torch.stack, zip(*map(self._view, poses, lenses, strict=True), strict=True))
        return read_keys(values, inverse_depths, batch, plans)

    def _view(self, pose: np.ndarray, lens: Lens) -> tuple[Tensor, Tensor]:
        view = self.render(pose, lens)
        if isinstance(view, Tensor) and self.needs_depth:
            raise InputError("With points, or to learn timing or poses, the renderer must return values and depths.")
        values, depths = (view, torch.zeros_like(view)) if isinstance(view, Tensor) else view
        if not values.shape == depths.shape == (lens.height, lens.width):
            raise InputError(f"The renderer was asked for {[lens.height, lens.width]}, and gave {list(values.shape)}.")
        return values.float(), torch.where(depths > 0, 1 / depths, 0).detach().float()
