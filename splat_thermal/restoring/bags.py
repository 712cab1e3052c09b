"""Restored frames as a ROS 1 bag, or as a ROS 2 MCAP file."""

from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from splat_thermal.capture.ros.images import IMAGES, thermal_topic
from splat_thermal.capture.sources import Place
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.restoring.reel import Picture, Reel

TOPIC, FRAME_ID = "/thermal/image_raw", "thermal"
ENCODINGS = {"uint8": "mono8", "uint16": "mono16", "float32": "32FC1"}


class Messages:
    def __init__(self, ros1: bool) -> None:
        self.ros1, self.store = ros1, get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        self.serialise = self.store.serialize_ros1 if ros1 else self.store.serialize_cdr

    def make(self, kind: str, *fields: Any) -> Any:
        """From its fields in their order, since ROS 1 and ROS 2 spell some of their names differently."""
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, index: int, stamp_ns: int, frame_id: str) -> Any:
        time = self.make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        return self.make("std_msgs/Header", *[index] * self.ros1, time, frame_id)

    def image(self, header: Any, image: np.ndarray) -> Any:
        encoding, step = ENCODINGS[image.dtype.name], image.shape[1] * image.itemsize
        return self.make("sensor_msgs/Image", header, *image.shape, encoding, 0, step, image.ravel().view(np.uint8))

    def camera_info(self, header: Any, lens: Lens) -> Any:
        d = np.array([*lens.coefficients, 0.0, 0.0, 0.0, 0.0])
        radtan = ("rational_polynomial", d[:8]) if d[5:].any() else ("plumb_bob", d[:5])
        distortion = radtan if lens.model == "radtan" else ("equidistant", d[:4])
        matrices = lens.matrix.ravel(), np.eye(3).ravel(), np.pad(lens.matrix, [(0, 0), (0, 1)]).ravel()
        whole = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return self.make("sensor_msgs/CameraInfo", header, lens.height, lens.width, *distortion, *matrices, 0, 0, whole)


def write_bag(reel: Reel, path: Path, recording: str | None) -> None:
    """`path` lies in a scratch folder, where ROS 2's writer leaves a folder. `recording` is `data.frames`."""
    if not 0 <= reel.stamps_ns[0] <= reel.stamps_ns[-1] < 2**31 * 10**9:
        raise InputError(f"A bag cannot hold times from {reel.path.span}. Write a folder or a .h5 file.")
    topic, frame_id = _names(recording)
    topic = "/" + (reel.settings.topic or topic).lstrip("/")
    messages, space = Messages(path.suffix.lower() == ".bag"), topic.rpartition("/")[0]
    folder, connections = path.with_suffix(""), dict[str, Any]()
    bag: Any = (
        rosbag1.Writer(path)
        if messages.ros1
        else rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
    )

    def write(picture: Picture) -> None:
        header = messages.header(picture.index, picture.shot.stamp_ns, frame_id)
        sent = {
            f"{space}/camera_info": messages.camera_info(header, reel.lens),
            topic: messages.image(header, reel.footage.whole(picture.counts)),
        }
        if picture.depth is not None:
            sent[f"{space}/depth"] = messages.image(header, picture.depth)
        if reel.footage.simulated and not picture.index:
            sent[f"{space}/description"] = messages.make("std_msgs/String", reel.description)
        for name, message in sent.items():
            if name not in connections:
                connections[name] = bag.add_connection(name, message.__msgtype__, typestore=messages.store)
            # ROS 1 passes over a message that was recorded at zero. The header keeps the true time.
            bag.write(connections[name], picture.shot.stamp_ns or 1, messages.serialise(message, message.__msgtype__))

    with bag:
        reel.play(write)
    if not messages.ros1:
        next(folder.glob("*.mcap")).replace(path)


def _names(recording: str | None) -> tuple[str, str]:
    """The raw frames' topic and frame, if they came in a bag that is still there: restored ones can then stand in."""
    if not (recording and (place := Place.of(recording)).path.exists() and place.is_bag):
        return TOPIC, FRAME_ID
    topic = place.bag.choose(place.part or thermal_topic(place.bag), IMAGES, "images", "data.frames")
    return topic.removesuffix("/compressed"), place.bag.frame(topic)
