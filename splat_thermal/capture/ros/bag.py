"""An open bag: its topics, and a table of each, which one pass over the file makes."""

import heapq
import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from natsort import natsorted
from tqdm import tqdm

from splat_thermal.capture.formats.source import check_bytes
from splat_thermal.errors import InputError, reading
from splat_thermal.storage import cached, digest, fingerprint

SUFFIXES = ".bag", ".mcap", ".db3"
IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
LENSES = ("sensor_msgs/msg/CameraInfo",)
IMUS = ("sensor_msgs/msg/Imu",)
POSES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/TransformStamped",
    "nav_msgs/msg/Odometry",
)
TRANSFORMS = "tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"

Key = tuple[str, str, str]  # A topic, and the frame and child frame of its messages.


@dataclass(frozen=True)
class Table:
    stamps_ns: np.ndarray  # [N]: the headers', in the order of recording
    logged_ns: np.ndarray  # [N]: when each was recorded
    numbers: np.ndarray  # [N, 7] position and xyzw, [N, 6] turn rate and acceleration, or [N, 0] for images

    @property
    def stamped(self) -> np.ndarray:
        """`[N]` bool. A driver may send zeros until it has the time. A simulation's clock does begin at zero."""
        known = self.stamps_ns != 0
        return known | (not known.any() or self.stamps_ns[known].min() < 10**9)

    def in_order(self) -> tuple[np.ndarray, np.ndarray]:
        """Times and numbers. Small messages overtake each other, and some are sent twice."""
        stamps_ns = self.stamps_ns if self.stamps_ns.any() else self.logged_ns
        stamps_ns, first = np.unique(stamps_ns[self.stamped], return_index=True)
        return stamps_ns, self.numbers[self.stamped][first]


def plain(topic: str) -> str:
    """A camera's topic, whether it is compressed or not."""
    return topic.removesuffix("/compressed").removesuffix("/compressedDepth").strip("/")


def bag_files(path: Path) -> list[Path]:
    """The files of the bag at `path`, if it is one: a file, a ROS 2 folder, or a folder of a recording's parts."""
    if not path.is_dir():
        return [path] if path.suffix in SUFFIXES else []
    with reading(path, "the folder"):
        names = (file for file in path.iterdir() if file.name.removesuffix(".zstd").endswith(SUFFIXES))
        return natsorted(file for file in names if file.name[0] != ".")


def open_bag(path: Path) -> Bag:
    with reading(path, "the bag"):
        files = bag_files(path) + list(path.glob("metadata.yaml"))
        for file in files:
            check_bytes(file)
        return _opened(path, digest(*map(fingerprint, files)))


class Bag:
    def __init__(self, path: Path, identity: str) -> None:
        from rosbags import rosbag1, rosbag2

        self.path, self.identity = path, identity
        parts = [path] if (path / "metadata.yaml").exists() else bag_files(path)
        self.ros1 = parts[0].suffix == ".bag"
        try:
            self.parts: list[Any] = [(rosbag1 if self.ros1 else rosbag2).Reader(part) for part in parts]
            for part in self.parts:
                part.open()
        except Exception as error:  # Damage raises all kinds.
            cause = str(error)[:200].rstrip(".") or "it is damaged"
            raise InputError(
                f"Cannot read the bag {path}: {cause}. One whose recording was cut short is "
                "mended by `rosbag reindex`, `ros2 bag reindex` or `mcap recover`."
            ) from error
        self.types = {link.topic: link.msgtype for part in self.parts for link in part.connections if link.msgcount}
        self.lock = RLock()  # The reader has one place in its file.

    def topics(self, types: tuple[str, ...]) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def matching(self, wanted: str, types: tuple[str, ...]) -> list[str]:
        """The topic of that name, or else those that contain it, with `_` for `/`."""
        topics = self.topics(types)
        exact = [topic for topic in topics if topic.strip("/") == wanted.strip("/")]
        return exact or [topic for topic in topics if wanted.replace("/", "_") in topic.replace("/", "_")]

    def choose(self, wanted: str, types: tuple[str, ...], what: str, setting: str) -> str:
        if len(found := self.matching(wanted, types)) == 1:
            return found[0]
        if not (topics := self.topics(types)):
            raise InputError(f"{self.path} has no topic of {what}. It has: {', '.join(self.types) or 'no messages'}.")
        problem = f"{len(found)} topics of {what}" + f" that match {wanted}" * bool(wanted)
        listed = ", ".join(map(self._described, topics))
        raise InputError(f"{self.path} has {problem}. Name one, as in {setting}={self.path}:TOPIC: {listed}.")

    def _described(self, topic: str) -> str:
        if self.types[topic] not in IMAGES:
            return topic
        image = self.first(topic)
        return f"{topic} ({getattr(image, 'format', None) or f'{image.width}x{image.height} {image.encoding}'})"

    def count(self, topic: str) -> int:
        return sum(link.msgcount for part in self.parts for link in part.connections if link.topic == topic)

    def messages(
        self, *topics: str, start: int | None = None, stop: int | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """Each one's topic, the time at which it was recorded, and the message."""
        wanted = {(topic, self.types[topic]) for topic in topics}
        with reading(self.path, "the bag"):
            runs = [
                part.messages(links, start, stop)
                for part in self.parts
                if (links := [link for link in part.connections if (link.topic, link.msgtype) in wanted])
            ]
            for link, logged, data in heapq.merge(*runs, key=lambda entry: entry[1]):
                yield link.topic, logged, _decoder(self.ros1)(data, link.msgtype)

    def first(self, topic: str) -> Any:
        with self.lock:
            for _, _, message in self.messages(topic):
                return message
        raise InputError(f"{self.path} is damaged: it lists messages on {topic}, and holds none.")

    def frame(self, topic: str) -> str:
        return self.first(topic).header.frame_id.strip("/")

    def tables(self, topic: str) -> dict[Key, Table]:
        """One for each pair of frames on a topic of poses or transforms, and else just one."""
        folder, keys = self._index
        with reading(folder, "the cache"), np.load(folder / "tables.npz") as arrays:
            return {
                key: Table(arrays[f"times{at}"][:, 0], arrays[f"times{at}"][:, 1], arrays[f"numbers{at}"])
                for at, key in enumerate(keys)
                if key[0] == topic
            }

    @cached_property
    def _index(self) -> tuple[Path, list[Key]]:
        with self.lock:
            folder = cached("bags", self.identity, self._tabulate)
        return folder, [tuple(key) for key in json.loads((folder / "keys.json").read_text())]

    def _tabulate(self, folder: Path) -> None:
        topics, seen = self.topics(IMAGES + IMUS + POSES + TRANSFORMS), 0
        rows: dict[Key, tuple[array, array]] = defaultdict(lambda: (array("q"), array("d")))
        total = sum(map(self.count, topics))
        for topic, logged, message in tqdm(self.messages(*topics), "Reading the bag", total, leave=False, disable=None):
            seen += 1
            with reading(self.path, f"a message on {topic}"):
                for part in message.transforms if self.types[topic] in TRANSFORMS else [message]:
                    frames, numbers = _contents(part)
                    times, values = rows[topic, *frames]
                    times.extend([part.header.stamp.sec * 10**9 + part.header.stamp.nanosec, logged])
                    values.extend(numbers)
        if seen < total:
            raise InputError(f"{self.path} is damaged or cut short: it lists {total} messages, and holds {seen}.")
        arrays: dict[str, Any] = {}
        for at, (times, values) in enumerate(rows.values()):
            arrays[f"times{at}"] = np.reshape(times, (-1, 2))
            arrays[f"numbers{at}"] = np.reshape(values, (len(times) // 2, len(values) // (len(times) // 2)))
        np.savez(folder / "tables.npz", **arrays)
        (folder / "keys.json").write_text(json.dumps(list(rows)))


_opened = lru_cache(4)(Bag)


@cache
def _decoder(ros1: bool) -> Callable[[bytes, str], Any]:
    """Of the standard messages. A bag's own definitions are not read, or a faulty one on any topic would close it."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    for kind in set(TRANSFORMS) - store.types.keys():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", kind))
    return store.deserialize_ros1 if ros1 else store.deserialize_cdr


def _contents(message: Any) -> tuple[tuple[str, str], list[float]]:
    if hasattr(message, "angular_velocity"):
        vectors = message.angular_velocity, message.linear_acceleration
        return ("", ""), [getattr(vector, axis) for vector in vectors for axis in "xyz"]
    if hasattr(message, "transform"):
        at, turn = message.transform.translation, message.transform.rotation
    elif hasattr(message, "pose"):
        pose = getattr(message.pose, "pose", message.pose)
        at, turn = pose.position, pose.orientation
    else:
        return ("", ""), []
    frames = message.header.frame_id.strip("/"), getattr(message, "child_frame_id", "").strip("/")
    return frames, [at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w]
