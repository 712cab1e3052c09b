"""Writers for the TRNeRF dataset's files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from splat_thermal.simulation import board, imu
from splat_thermal.simulation.rig import Rig
from splat_thermal.storage import new_hdf5


def write_yaml(path: Path, content: dict, inline_lists: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content, default_flow_style=None if inline_lists else False, sort_keys=False))


def write_calibration(root: Path, rig: Rig) -> None:
    """The cameras, the IMU and the board, in Kalibr's terms."""
    cameras = (rig.mono_left, rig.mono_right, rig.thermal)
    chain = {}
    for index, camera in enumerate(cameras):
        entry = chain[f"cam{index}"] = {
            "rostopic": camera.topic,
            "camera_model": "pinhole",
            "resolution": list(camera.size),
            "intrinsics": camera.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_model": camera.lens,
            "distortion_coeffs": list(camera.distortion),
        }
        if index:
            entry["T_cn_cnm1"] = (np.linalg.inv(camera.rig_from_camera) @ cameras[index - 1].rig_from_camera).tolist()
    write_yaml(root / "cam_calibration/camchain.yaml", chain, inline_lists=True)
    name = "transformation_imu_to_mono_left"
    write_yaml(root / f"imu_cam_calibration/{name}.yaml", {name: rig.rig_from_imu.tolist()}, inline_lists=True)
    noise = {
        "gyroscope_noise_density": imu.GYROSCOPE_NOISE_DENSITY,
        "accelerometer_noise_density": imu.ACCELEROMETER_NOISE_DENSITY,
        "update_rate": imu.RATE,
    }
    write_yaml(root / "imu_noise_calibration/imu.yaml", noise)
    write_yaml(root / "aprilgrid.yaml", board.kalibr_target())


def write_images(path: Path, group: str, timestamps: np.ndarray, images: Iterable[np.ndarray]) -> None:
    """Store images as they come, one for each timestamp."""
    with new_hdf5(path) as file:
        file[f"{group}/timestamps"] = timestamps
        for index, image in enumerate(images):
            if index == 0:
                stack = file.create_dataset(
                    f"{group}/images",
                    (len(timestamps), *image.shape),
                    image.dtype,
                    chunks=(1, *image.shape),
                    compression="gzip",
                    compression_opts=1,
                    shuffle=True,
                )
            stack[index] = image


def write_poses(path: Path, timestamps: np.ndarray, world_from_rig: np.ndarray) -> None:
    """The file holds world-to-camera poses, with quaternions as x, y, z, w."""
    rig_from_world = np.linalg.inv(world_from_rig)
    with new_hdf5(path) as file:
        file["poses_mono_left/timestamps"] = timestamps
        file["poses_mono_left/positions"] = rig_from_world[:, :3, 3]
        file["poses_mono_left/quaternions"] = Rotation.from_matrix(rig_from_world[:, :3, :3]).as_quat()


def write_movers(path: Path, timestamps: np.ndarray, truths: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    """Each one's places in the world at the `timestamps`, and its share of each pixel of the true views."""
    with new_hdf5(path) as file:
        for name, (positions, masks) in truths.items():
            file[f"{name}/timestamps"], file[f"{name}/positions"] = timestamps, positions
            file.create_dataset(f"{name}/masks", data=masks, dtype=np.float16, compression="gzip")


def write_imu(path: Path, timestamps: np.ndarray, turn: np.ndarray, force: np.ndarray) -> None:
    with new_hdf5(path) as file:
        file["imu/timestamps"] = timestamps
        file["imu/angular_velocities"] = turn
        file["imu/linear_accelerations"] = force
