"""Writes frames and rigs as cameras and robots do."""

import io
import struct
from contextlib import contextmanager

import av
import cv2
import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

ENCODINGS = {"uint8": "mono8", "uint16": "mono16", "float32": "32FC1", "int16": "16SC1"}
PLANCK = {"r1": 16951.8, "r2": 0.0142949, "b": 1435.1, "f": 1.0, "o": -7142}


def write_video(path, images, codec, pixels, slots=None, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, rate=30)
        encoder = stream.codec_context
        (encoder.height, encoder.width), encoder.pix_fmt = images[0].shape[:2], pixels
        for slot, image in zip(slots or range(len(images)), images, strict=True):
            layout = "rgb24" if image.ndim == 3 else "gray" if image.itemsize == 1 else "gray16le"
            frame = av.VideoFrame.from_ndarray(image, layout)
            frame.pts = slot
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def with_segment(path, marker, payload, exif=None):
    """A JPEG in false colour that carries a maker's segment."""
    picture = io.BytesIO()
    Image.new("RGB", (64, 48), "purple").save(picture, "JPEG", exif=exif or Image.Exif())
    segment = struct.pack(">HH", marker, len(payload) + 2) + payload
    path.write_bytes(picture.getvalue()[:2] + segment + picture.getvalue()[2:])
    return path


def write_flir(path, raw, seconds=0.0, emissivity=1.0, exif=None):
    """Seen through no air and no window, in surroundings at 20 °C."""
    camera = bytearray(1000)
    struct.pack_into("<6f", camera, 32, emissivity, 0, 293.15, 293.15, 293.15, 1)
    struct.pack_into("<3f", camera, 88, PLANCK["r1"], PLANCK["b"], PLANCK["f"])
    struct.pack_into("<if", camera, 776, PLANCK["o"], PLANCK["r2"])
    struct.pack_into("<II", camera, 900, *divmod(round(seconds * 1000), 1000))
    image = struct.pack("<3H26x", 2, *raw.shape[::-1]) + raw.astype("<u2").tobytes()
    places = (32, 192, len(camera)), (1, 192 + len(camera), len(image))
    directory = b"".join(struct.pack(">H10xII12x", *place) for place in places).ljust(128, b"\0")
    records = struct.pack(">20s3I32x", b"FFF", 100, 64, 4) + directory + camera + image
    return with_segment(path, 0xFFE1, b"FLIR\0\1\0\0" + records, exif)


@contextmanager
def writing_bag(path, compression=None):
    """A ROS 1 file for `.bag`. Else a ROS 2 folder: of SQLite if the name ends in `db3`, or of MCAP."""
    if path.suffix == ".bag":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin.SQLITE3 if path.name.endswith("db3") else rosbag2.StoragePlugin.MCAP
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        yield (bag := BagWriter(writer, path.suffix == ".bag"))
        for logged, link, data in sorted(bag.pending, key=lambda entry: entry[0]):
            writer.write(link, logged, data)


class BagWriter:
    LATE_NS = 30_000_000  # From a header's time to the recorder's.

    def __init__(self, writer, old):
        self.writer, self.old, self.links, self.pending = writer, old, {}, []
        self.store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_JAZZY)
        if old:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def new(self, kind, *values, **named):
        return self.store.types[kind.replace("/", "/msg/")](*values, **named)

    def header(self, stamp, frame):
        time = self.new("builtin_interfaces/Time", *divmod(int(stamp), 10**9))
        return self.new("std_msgs/Header", *[0][: self.old], time, frame)

    def add(self, topic, stamp, message):
        kind = message.__msgtype__
        if topic not in self.links:
            self.links[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        data = (self.store.serialize_ros1 if self.old else self.store.serialize_cdr)(message, kind)
        self.pending.append((int(stamp) + self.LATE_NS, self.links[topic], bytes(data)))

    def images(self, topic, stamps, images, frame="thermal", encoding=None, padding=0, logged=None):
        for stamp, when, image in zip(stamps, stamps if logged is None else logged, images, strict=True):
            if encoding in ("png", "jpeg"):
                parts = "CompressedImage", encoding, cv2.imencode(f".{encoding}", image)[1].ravel()
            else:
                rows = np.pad(
                    np.ascontiguousarray(image).view(np.uint8).reshape(len(image), -1), [(0, 0), (0, padding)]
                )
                layout = encoding or ENCODINGS[image.dtype.name], int(image.dtype.byteorder == ">"), rows.shape[1]
                parts = "Image", *image.shape[:2], *layout, rows.ravel()
            self.add(topic, when, self.new(f"sensor_msgs/{parts[0]}", self.header(stamp, frame), *parts[1:]))

    def lens(self, topic, stamp, lens, frame="thermal", calibrated=True):
        k, region = lens.matrix * calibrated, self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        numbers = np.append(lens.coefficients, 0.0), k.ravel(), np.eye(3).ravel(), (k @ np.eye(3, 4)).ravel()
        parts = self.header(stamp, frame), lens.height, lens.width, "plumb_bob", *numbers, 0, 0, region
        self.add(topic, stamp, self.new("sensor_msgs/CameraInfo", *parts))

    def imu(self, topic, imu, frame="imu"):
        level, unknown = self.new("geometry_msgs/Quaternion", 0, 0, 0, 1), np.zeros(9)
        for stamp, *readings in zip(imu.stamps_ns, imu.turn_rates, imu.forces, strict=True):
            rate, force = (self.new("geometry_msgs/Vector3", *reading) for reading in readings)
            parts = self.header(stamp, frame), level, unknown, rate, unknown, force, unknown
            self.add(topic, stamp, self.new("sensor_msgs/Imu", *parts))

    def rigid(self, kind, point, matrix):
        turn = self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(matrix[:3, :3]).as_quat())
        return self.new(f"geometry_msgs/{kind}", self.new(f"geometry_msgs/{point}", *matrix[:3, 3]), turn)

    def poses(self, topic, poses, child=None):
        """Odometry if they name a `child` frame."""
        rest = self.new("geometry_msgs/Twist", *[self.new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        for stamp, matrix in zip(poses.stamps_ns, poses.world_from_camera, strict=True):
            header, pose = self.header(stamp, "map"), self.rigid("Pose", "Point", matrix)
            message = self.new("geometry_msgs/PoseStamped", header, pose)
            if child:
                pose = self.new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
                twist = self.new("geometry_msgs/TwistWithCovariance", rest, np.zeros(36))
                message = self.new("nav_msgs/Odometry", header, child, pose, twist)
            self.add(topic, stamp, message)

    def link(self, parent, child, stamps, matrices, topic="/tf"):
        for stamp, matrix in zip(stamps, matrices, strict=True):
            parts = self.header(stamp, parent), child, self.rigid("Transform", "Vector3", matrix)
            transform = self.new("geometry_msgs/TransformStamped", *parts)
            self.add(topic, stamp, self.new("tf2_msgs/TFMessage", [transform]))

    def fixed(self, parent, child, matrix):
        self.link(parent, child, [0], [matrix], "/tf_static")
