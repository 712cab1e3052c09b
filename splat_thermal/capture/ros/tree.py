"""TF: how a bag's coordinate frames hang together."""

from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from splat_thermal.capture.conventions import transforms
from splat_thermal.capture.ros.bag import TRANSFORMS, Bag, Table
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, inverse, rigid


def poses_in(table: Table, where: Path) -> Poses:
    """A tracker that has not begun, or is lost, sends NaN or a quaternion of zeros. Those times have no pose."""
    stamps_ns, numbers = table.in_order()
    if (known := ~np.isnan(numbers).any(1) & numbers[:, 3:].any(1)).any():
        stamps_ns, numbers = stamps_ns[known], numbers[known]
    return Poses(stamps_ns, transforms(numbers[:, 3:], numbers[:, :3], where))


@dataclass(frozen=True)
class Link:
    parent: str
    table: Table
    fixed: bool


@dataclass(frozen=True)
class Tree:
    path: Path
    links: dict[str, Link]  # By the child's name.

    @staticmethod
    def of(bag: Bag) -> Tree:
        """A link is fixed if it is on /tf_static or never changes. Of a frame's two parents, the busier counts."""
        tables = [entry for topic in bag.topics(TRANSFORMS) for entry in bag.tables(topic).items()]
        links = {}
        for (topic, parent, child), table in sorted(tables, key=lambda entry: len(entry[1].stamps_ns)):
            links[child] = Link(parent, table, "static" in topic or bool((table.numbers == table.numbers[0]).all()))
        return Tree(bag.path, links)

    def ancestry(self, frame: str) -> list[str]:
        """From that frame up to its root."""
        line = [frame]
        while line[-1] in self.links and self.links[line[-1]].parent not in line:
            line.append(self.links[line[-1]].parent)
        return line

    def moves(self, frame: str) -> bool:
        return any(not self.links[child].fixed for child in self.ancestry(frame)[:-1])

    def mounting(self, a: str, b: str) -> np.ndarray | None:
        """`a` from `b`, if only fixed links lie between them."""
        (top_a, top_from_a), (top_b, top_from_b) = self._anchored(a), self._anchored(b)
        return inverse(top_from_a) @ top_from_b if a and b and top_a == top_b else None

    def _anchored(self, frame: str) -> tuple[str, np.ndarray]:
        top_from_frame = np.eye(4)
        for child in (line := self.ancestry(frame))[:-1]:
            if not self.links[child].fixed:
                return child, top_from_frame
            top_from_frame = self._fixed(child) @ top_from_frame
        return line[-1], top_from_frame

    def _fixed(self, child: str) -> np.ndarray:
        numbers = self.links[child].table.numbers[-1:]
        return transforms(numbers[:, 3:], numbers[:, :3], self.path)[0]

    def poses(self, frame: str, world: str = "") -> Poses:
        """In `world`, or in the root. They come at the times of the busiest link, while all that move are known."""
        line = self.ancestry(frame)
        if world and world not in line:
            raise InputError(f"In {self.path}, {world} is not above {frame}, which hangs from: {', '.join(line[1:])}.")
        children = line[: line.index(world or line[-1])]
        moving = {
            child: poses_in(self.links[child].table, self.path) for child in children if not self.links[child].fixed
        }
        if not moving:
            raise InputError(f"In {self.path}, the frame {frame} does not move against {world or line[-1]}.")
        stamps_ns = max((poses.stamps_ns for poses in moving.values()), key=len)
        for poses in moving.values():
            stamps_ns = stamps_ns[(stamps_ns >= poses.stamps_ns[0]) & (stamps_ns <= poses.stamps_ns[-1])]
        if len(stamps_ns) < 2:
            raise InputError(f"In {self.path}, the transforms of {', '.join(moving)} share no stretch of time.")
        steps = (_at(moving[child], stamps_ns) if child in moving else self._fixed(child) for child in children[::-1])
        return Poses(stamps_ns, reduce(np.matmul, steps))


def _at(poses: Poses, stamps_ns: np.ndarray) -> np.ndarray:
    """Linear between messages, as TF has it."""
    known, wanted = ((times - stamps_ns[0]) * 1e-9 for times in (poses.stamps_ns, stamps_ns))
    turns = Slerp(known, Rotation.from_matrix(poses.world_from_camera[:, :3, :3]))(wanted).as_matrix()
    return rigid(turns, make_interp_spline(known, poses.world_from_camera[:, :3, 3], k=1)(wanted))
