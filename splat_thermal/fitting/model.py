"""What a fit produces: a scene, the sensor that saw it, and what is needed to give frames back in the user's terms."""

import dataclasses
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.values import Values
from splat_thermal.errors import InputError
from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fields.interface import Samples
from splat_thermal.fields.kinds import AnyField, field_from_state, field_state
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.movers.patches import Movers, Places, draw_patches
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.sensor.response import Units
from splat_thermal.settings.run import SensorSettings

LONGEST_DELAY = 0.0015  # Seconds.


@dataclass(frozen=True)
class Footage:
    """What is kept of the recording."""

    title: str
    simulated: bool
    stamps_ns: list[int]
    names: list[str]  # Of the restored frames' files, without a suffix.
    bits: int
    display: tuple[float, float]  # The counts that pictures show as black and white.
    calibrated: bool  # Whether the lens was given.
    values: Values = Values()

    @property
    def label(self) -> str:
        return f"{self.title} (simulated)" if self.simulated else self.title

    def whole(self, counts: np.ndarray) -> np.ndarray:
        """In the recording's own numbers and bit depth."""
        numbers = self.values.stored(counts)
        if self.values.floating:
            return numbers.astype(np.float32)
        return numbers.round().clip(0, 2**self.bits - 1).astype(f"uint{self.bits}")


@dataclass(frozen=True)
class Start:
    """What was settled before the first step."""

    views: float  # How many frames it would take to see the whole scene once.
    estimated: list[str]  # Of tau, readout, time_offset, mounting and lens: those that the fit estimates,
    untold: list[str]  # and those that the motion is too slow or too even for.
    retimed: bool  # Whether the time offset has left its given value.
    mounting: list[float]  # The turn that the trajectory already holds, as a rotation vector.
    gyroscope: bool
    notes: list[str]
    delays: bool = False  # As in `MethodSettings`.
    unknown_delay: bool = False


@dataclass(frozen=True)
class Model:
    field: AnyField
    sensor: Sensor
    units: Units
    footage: Footage
    start: Start
    movers: Movers = dataclasses.field(default_factory=Movers)  # The fit adds them at its end.

    @property
    def gaussians(self) -> Gaussians:
        if not isinstance(self.field, Gaussians):
            raise InputError("This run's scene is a NeRF, and has no Gaussians. Fit one with method=thermal.")
        return self.field

    @cached_property
    def lens(self) -> Lens:
        """The one that frames are restored through: the calibration as given, if there was one."""
        return self.sensor.lens if self.footage.calibrated else self.sensor.refined_lens

    @property
    def delays(self) -> bool:
        """Whether the time offset is taken for the sensor's delay, so that the clocks stay as they were given.

        Frames cannot tell the two apart. But clocks that agree this well were tied, and every camera has some delay.
        """
        return self.start.delays or (self.start.unknown_delay and abs(self.sensor.timing[2].item()) < LONGEST_DELAY)

    def pose(self, frame: int | Tensor, since: float = 0.0) -> Tensor:
        """World from camera `[..., 3, 4]`, about the trajectory's origin, `since` seconds after a frame's timestamp."""
        offset = self.sensor.timing[2]
        return self.sensor.motion(frame, torch.full_like(offset, since), offset * (not self.delays)).detach()

    @torch.no_grad()
    def render(
        self, pose: Tensor, lens: Lens, frame: int | None = None, moment: tuple[int, float] | None = None
    ) -> np.ndarray:
        """`[H, W]` float32: the scene's counts from a `pose`, at a frame's level and gain, or the average frame's.

        With a `moment`, which is a frame and the seconds since its timestamp, the movers of that moment are in it.
        """
        if isinstance(self.field, Gaussians):
            values = self.field.view(pose, lens)
        else:
            (values,) = self.field.gather([Samples.instant(pose, lens, self.sensor.rays)])
        if moment and (patches := self.movers.at(moment[0])):
            image = values.cpu().numpy()
            draw_patches(patches, image, self._on_sensor(pose, lens, self.pose(*moment)), moment[1])
            values = torch.from_numpy(image).to(values)
        return self.units.to_counts(self.sensor.response.at_level(values, frame)).cpu().numpy()

    def _on_sensor(self, pose: Tensor, lens: Lens, own: Tensor) -> Places:
        """Where the sensor, at its `own` pose, sees what a `lens` does at the scene's typical depth."""
        turn, shift = own[:, :3].T @ pose[:, :3], own[:, :3].T @ (pose - own)[:, 3] / self.sensor.motion.depth
        sensor, fold = self.sensor.refined_lens, 1.2 * self.sensor.lens.rays[[0, -1]].norm(dim=-1).max().item()

        def places(part: tuple[slice, slice]) -> np.ndarray:
            # Each axis is a plane of its own, which is several times as fast.
            rays = torch.einsum("ij,hwj->ihw", turn[:, :2].float(), lens.rays[part].float()).permute(1, 2, 0)
            rays += (turn[:, 2] + shift).float()
            rays = rays[..., :2] / rays[..., 2:].clamp(min=1e-3)
            beyond = torch.hypot(*rays.unbind(-1)) > fold  # A lens folds there.
            return sensor.project(rays).masked_fill(beyond[..., None], -1e6).contiguous().numpy()

        return places

    def picture(self, frame: int, lens: Lens) -> np.ndarray:
        """The sharp, global-shutter view at a frame's timestamp, with its movers, in counts."""
        return self.render(self.pose(frame), lens, frame, (frame, 0.0))

    def restore(self, frame: int, lens: Lens) -> np.ndarray:
        """That picture, as the recording's files would hold it."""
        return self.footage.whole(self.picture(frame, lens))

    @torch.no_grad()
    def poses(self) -> Poses:
        """The thermal camera at each frame, in the user's world frame."""
        poses = self.pose(torch.arange(len(self.footage.stamps_ns))).numpy()
        origin = self.sensor.motion.trajectory.origin.numpy()
        return Poses(np.array(self.footage.stamps_ns), rigid(poses[..., :3], poses[..., 3] + origin))

    def state(self) -> dict[str, Any]:
        """Tensors and plain values only, so that it loads without running code."""
        sensor, motion = self.sensor, self.sensor.motion
        return {
            **field_state(self.field),
            "sensor": dict(sensor.state_dict()),
            "given": asdict(sensor.settings),
            "renders": sensor.renders,
            "lens": asdict(sensor.lens),
            "trajectory": asdict(motion.trajectory),
            "depth": motion.depth,
            "units": asdict(self.units),
            "footage": asdict(self.footage),
            "start": asdict(self.start),
            "movers": self.movers.state(),
        }

    @staticmethod
    def from_state(state: dict[str, Any], device: torch.device) -> Model:
        footage = Footage(**state["footage"] | {"values": Values(**state["footage"].get("values", {}))})
        trajectory = Trajectory(**state["trajectory"])
        motion = Motion(trajectory, np.array(footage.stamps_ns), state["depth"])
        sensor = Sensor(Lens(**state["lens"]), motion, SensorSettings(**state["given"]), state["renders"], device)
        sensor.load_state_dict(sensor.state_dict() | state["sensor"])  # What a run lacks stays at its default.
        return Model(
            field_from_state(state).to(device),
            sensor,
            Units(**state["units"]),
            footage,
            Start(**state["start"]),
            Movers.from_state(state.get("movers")),
        )
