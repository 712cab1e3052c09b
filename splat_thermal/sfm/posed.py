"""A camera's frames with the pose of each row: enough to go between pixels and points before anything is fitted."""

from dataclasses import dataclass

import numpy as np
import torch

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.poses import inverse, square, transform
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.features import lie_on

FEWEST_KEYFRAMES, MANY_KEYFRAMES = 24, 160  # Beyond many, only new ground adds more.
TURN_PER_KEYFRAME, SHIFT_PER_KEYFRAME = np.radians(10), 0.15  # The shift is in depths of the scene.
SAME_PLACE = 0.25  # Of those steps.


@dataclass(frozen=True)
class Posed:
    stream: Stream
    trajectory: Trajectory  # The thermal camera's.
    shift: float = 0.0  # From a timestamp to the moment that the first row shows, on average: the lag is in here.
    readout: float = 0.0
    depth: float = np.inf  # How far the scene typically is, once that is known.
    pitch: float = 1.0  # Keyframes are this many times as far apart as usual.

    def poses(self, frames: np.ndarray | int, rows: np.ndarray | float | None = None) -> np.ndarray:
        """World from camera `[..., 4, 4]` for those rows of those frames; by default for the middle row."""
        share = 0.5 if rows is None else rows / self.stream.lens.height
        times = self.trajectory.seconds(self.stream.stamps_ns[frames]) + self.shift + self.readout * share
        world_from_thermal = self.trajectory.at(torch.as_tensor(times, dtype=torch.float64)).numpy()
        return square(world_from_thermal) @ self.stream.thermal_from_camera

    def locate(self, frame: int, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which of `points [N, 3]` lie in a frame's view `[M]`, their pixels `[M, 2]` and their depths `[M]`."""
        lens = self.stream.lens
        camera_from_world = inverse(self.poses(frame, np.arange(lens.height)))
        middle = camera_from_world[lens.height // 2]
        local = middle[:3, :3] @ points.T + middle[:3, 3:]  # Each axis is a row, which is several times as fast.
        reach = 1.1 * lens.rays[:: lens.height - 1].abs().amax((0, 1)).numpy()  # Far outside, a lens model folds back.
        which = np.flatnonzero((np.abs(local[0]) < reach[0] * local[2]) & (np.abs(local[1]) < reach[1] * local[2]))

        def project(local: np.ndarray) -> np.ndarray:
            return lens.project(torch.from_numpy(local[:2] / local[2]).T).numpy()

        pixels = project(local := local.take(which, 1).astype(np.float32))
        if self.readout:
            row_from_middle = (camera_from_world @ inverse(middle))[:, :3].transpose(2, 1, 0).astype(np.float32)
            x, y, z, shift = row_from_middle.take(pixels[:, 1].clip(0, lens.height - 1).astype(int), 2)
            pixels = project(local := x * local[0] + y * local[1] + z * local[2] + shift)
        across, down = pixels.T
        inside = (across >= 0) & (across <= lens.width - 1) & (down >= 0) & (down <= lens.height - 1) & (local[2] > 0)
        if self.stream.mask is not None:
            inside[inside] = lie_on(self.stream.mask, pixels[inside])
        return which[inside], pixels[inside].astype(np.float64), local[2, inside].astype(np.float64)

    def lift(self, frame: int, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """The points `[N, 3]` at those depths behind a frame's `pixels [N, 2]`."""
        rays = np.hstack([self.stream.lens.unproject(pixels), np.ones((len(pixels), 1))])
        return transform(self.poses(frame, pixels[:, 1]), rays * depths[:, None])

    def turn_rates(self) -> np.ndarray:
        """Radians a second at each frame, which is what blur mostly follows."""
        times = self.trajectory.seconds(self.stream.stamps_ns) + self.shift + self.readout / 2
        before, after = self.trajectory.at(torch.from_numpy(times + np.array([[-0.005], [0.005]])))[..., :3].numpy()
        return np.linalg.norm(after - before, axis=(1, 2)) / (np.sqrt(2) * 0.01)

    def places(self, frames: np.ndarray) -> np.ndarray:
        """`[N, 6]`: which way those frames look and from where, in units of the step between keyframes."""
        poses = self.poses(frames)
        places = np.hstack([poses[:, :3, 2] / TURN_PER_KEYFRAME, poses[:, :3, 3] / (SHIFT_PER_KEYFRAME * self.depth)])
        return places / self.pitch

    def milestones(self, costs: np.ndarray | None = None) -> np.ndarray:
        """Frames spread over the motion: from each stretch, the least costly or blurred one."""
        count = len(self.stream)
        moves = np.diff(self.poses(np.arange(count)), axis=0)
        turns, shifts = (
            np.linalg.norm(moves[:, :3, :3], axis=(1, 2)) / np.sqrt(2),
            np.linalg.norm(moves[:, :3, 3], axis=1),
        )
        steps = turns.sum() / TURN_PER_KEYFRAME, shifts.sum() / (SHIFT_PER_KEYFRAME * self.depth)
        wanted = int(max(max(*steps, count / 10) / self.pitch, FEWEST_KEYFRAMES))
        if count <= wanted:
            return np.arange(count)
        progress = np.append(0, np.cumsum(turns / (turns.sum() + 1e-9) + shifts / (shifts.sum() + 1e-9) + 1 / count))
        stretch = (progress / progress[-1] * wanted).astype(int).clip(max=wanted - 1)
        order = np.lexsort([self.turn_rates() if costs is None else costs, stretch])
        return order[np.unique(stretch[order], return_index=True)[1]]

    def keyframes(self, costs: np.ndarray | None = None) -> np.ndarray:
        """Milestones enough to cover the ground. Their number grows with that, and not with passes over it."""
        frames = self.milestones(costs)
        if len(frames) <= MANY_KEYFRAMES:
            return frames
        places, nearest = self.places(frames), np.full(len(frames), np.inf)
        for count in range(len(frames)):  # Each is the furthest from those before.
            pick = nearest.argmax()
            if count >= FEWEST_KEYFRAMES and nearest[pick] < (SAME_PLACE if count < MANY_KEYFRAMES else 1):
                break
            nearest = np.minimum(nearest, np.linalg.norm(places - places[pick], axis=1))
            nearest[pick] = -1
        return frames[nearest < 0]
