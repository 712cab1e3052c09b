"""What a bag says of the rig: its lenses and their mountings, its IMU, and its path."""

import re
from dataclasses import replace

import numpy as np

from splat_thermal.capture.calibration import Camchain, Camera
from splat_thermal.capture.imu import Imu
from splat_thermal.capture.lenses import camera_info_lens
from splat_thermal.capture.pose_files import IMU, THERMAL, thermal_poses
from splat_thermal.capture.ros.bag import IMAGES, IMUS, LENSES, POSES, TRANSFORMS, Bag, plain
from splat_thermal.capture.ros.tree import Tree, poses_in
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.data import DataSettings


def bag_camchain(bag: Bag, thermal: str, others: list[str], info: str = "") -> Camchain | None:
    """For those topics of images, if the thermal one has a CameraInfo: `info`, or the one beside it. TF mounts them."""
    if not (info := info or _beside(bag, thermal)) or not (lens := _lens(bag, info, thermal)):
        return None
    tree, rig, imus = Tree.of(bag), bag.frame(thermal or info), bag.topics(IMUS)
    imu = tree.mounting(rig, bag.frame(imus[0])) if len(imus) == 1 else None
    cameras = [Camera(thermal or info, thermal, lens, np.eye(4), imu)]
    for topic in dict.fromkeys(others):
        if topic != thermal and (info := _beside(bag, topic)) and (lens := _lens(bag, info, topic)):
            frame = bag.frame(topic)  # Drivers that were not told otherwise give all cameras one frame.
            cameras.append(Camera(topic, topic, lens, tree.mounting(frame, rig) if frame != rig else None))
    return Camchain(bag.path, cameras)


def _beside(bag: Bag, topic: str) -> str:
    infos, wanted = bag.topics(LENSES), f"{plain(topic).rpartition('/')[0]}/camera_info".strip("/")
    alone = len(infos) == 1 and len(bag.topics(IMAGES)) <= 1
    return next((info for info in infos if alone or (topic and info.strip("/") == wanted)), "")


def _lens(bag: Bag, topic: str, images: str) -> Lens | None:
    """None for a driver that was given no calibration."""
    with reading(bag.path, f"the lens on {topic}"):
        info = bag.first(topic)
        k, d, p = (getattr(info, name.upper() if bag.ros1 else name) for name in "kdp")
        if not k[0]:
            return None
        if "rect" in plain(images).rpartition("/")[2].split("_"):
            k, d = p.reshape(3, 4)[:, :3].ravel(), []
        return camera_info_lens(info.width, info.height, k, info.distortion_model, d, f"{bag.path}:{topic}")


def bag_imu(bag: Bag, wanted: str, frame: str, chain: Camchain | None, camera: str | None) -> Imu:
    """The calibration mounts it, or else TF does, against the thermal camera's `frame`."""
    topic = bag.choose(wanted, IMUS, "IMU readings", "data.imu")
    if chain and any(entry.camera_from_imu is not None for entry in chain.cameras):
        thermal_from_imu, ahead = chain.imu(chain.find(camera))
    elif (mount := Tree.of(bag).mounting(frame, bag.frame(topic))) is not None:
        thermal_from_imu, ahead = mount, 0.0
    else:
        raise InputError(f"Neither TF nor a T_cam_imu in data.calibration says how {topic} is mounted.")
    stamps_ns, numbers = next(iter(bag.tables(topic).values())).in_order()
    if len(stamps_ns) < 2 or not np.isfinite(numbers).all():
        raise InputError(f"{bag.path}:{topic} must hold finite readings at two or more times.")
    return Imu(stamps_ns - round(ahead * 1e9), numbers[:, :3], numbers[:, 3:], thermal_from_imu)


def _paths(bag: Bag) -> list[str]:
    """The topics of poses, but for those that say where a robot is to go, or where its user thinks it is."""
    return [topic for topic in bag.topics(POSES) if not re.search("goal|setpoint|target|initial_?pose", topic.lower())]


def has_poses(bag: Bag, frame: str, chain: Camchain | None) -> bool:
    return bool(_paths(bag)) or any(map(Tree.of(bag).moves, _owners(bag, frame, chain)))


def bag_poses(
    bag: Bag, wanted: str, frame: str, chain: Camchain | None, camera: str | None, data: DataSettings
) -> tuple[Poses, str]:
    """The thermal camera's, whose `frame` that is, and words for whence. `wanted` is TOPIC, or /tf:WORLD:FRAME."""
    wanted, world, child = [part.strip("/") for part in f"{wanted}::".split(":")[:3]]
    tree, owners = Tree.of(bag), _owners(bag, frame, chain)
    if wanted or len(_paths(bag)) > 1:
        topic = bag.choose(wanted, POSES + TRANSFORMS * bool(wanted), "poses", "data.poses")
    else:
        topic = next(iter(_paths(bag)), "")
    if topic and bag.types[topic] in POSES:
        tables = bag.tables(topic)
        if len(children := sorted({key[2] for key in tables})) > 1 or len(tables) > 1:
            raise InputError(
                f"{bag.path}:{topic} mixes several frames: {', '.join(' to '.join(k[1:]) for k in tables)}."
            )
        poses, child, named = poses_in(next(iter(tables.values())), bag.path), children[0], False
    else:
        topic, named = topic or "TF", bool(child)
        if data.poses_of not in (None, THERMAL, IMU) and chain:
            data = replace(data, poses_of=chain.find(data.poses_of, "data.poses_of").name)
        fitting = [other for other, owner in owners.items() if data.poses_of in (None, owner) and tree.moves(other)]
        if not (child := child or next(iter(fitting), "")):
            raise InputError(
                f"TF in {bag.path} does not move the thermal camera's frame, {frame or 'which has no name'}. Name "
                f"one, as in data.poses=/tf:WORLD:FRAME: {', '.join(filter(tree.moves, tree.links)) or 'none moves'}."
            )
        poses = tree.poses(child, world)
    owner = data.poses_of or (owners.get(child) if child else THERMAL)
    if owner is None:
        mounts = ((whose, tree.mounting(child, other)) for other, whose in owners.items())
        if mounted := next(((whose, mount) for whose, mount in mounts if mount is not None), None):
            owner, poses = mounted[0], poses.of(mounted[1])
        elif named:
            owner = THERMAL
        else:
            raise InputError(
                f"{bag.path}:{topic} holds the poses of {child}, and no fixed TF leads from there to the thermal "
                "camera. Say whose they are with data.poses_of=thermal, imu or a camera of the calibration, or give "
                "data.poses=/tf or data.poses=estimate."
            )
    words = f"{topic}, as those of {child or ('the thermal camera' if owner == THERMAL else owner)}"
    return thermal_poses(poses, replace(data, poses_of=owner), camera, chain), words


def _owners(bag: Bag, frame: str, chain: Camchain | None) -> dict[str, str]:
    """The frames that are mounted against the thermal camera, as `data.poses_of` would name them. Its own is first."""
    owners = {frame: THERMAL}
    for entry in chain.cameras if chain else []:
        for topic in bag.topics(IMAGES):
            if plain(topic) == plain(entry.topic):
                owners.setdefault(bag.frame(topic), entry.name)
        if entry.camera_from_imu is not None and len(imus := bag.topics(IMUS)) == 1:
            owners.setdefault(bag.frame(imus[0]), IMU)
    return {name: owner for name, owner in owners.items() if name}
