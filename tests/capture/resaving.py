"""Saves a capture with a stereo pair and a slow pass again, as users' own rigs do. Each gives the `data` settings."""

import numpy as np
import tifffile

from splat_thermal.capture.pose_files import format_tum
from splat_thermal.geometry.poses import Poses, inverse
from tests.capture.writers import writing_bag

TOPICS = {"thermal": "/adk/right/image_raw", "left": "/mono/left/image_raw", "right": "/mono/right/image_raw"}
UTM = np.array([691_234.5, 5_334_567.8, 512.3])


def passes(capture):
    for name, part in {"fast": capture, "slow": capture.slow}.items():
        yield name, part, dict(zip(TOPICS, (part.thermal, *part.mono), strict=True))


def every(stream):
    return (stream.frames[index] for index in range(len(stream)))


def as_ros1(capture, folder, camchain):
    """Raw images, the left camera's odometry, and Kalibr's calibration."""
    for name, part, streams in passes(capture):
        with writing_bag(folder / f"{name}.bag", "LZ4") as bag:
            for frame, stream in streams.items():
                bag.images(TOPICS[frame], stream.stamps_ns, every(stream), frame)
            bag.poses("/slam/odometry", part.poses.of(part.mono[0].thermal_from_camera), "left")
            if part.imu:
                bag.imu("/imu/data", part.imu)
                bag.fixed("thermal", "imu", part.imu.thermal_from_imu)
    frames = f"{folder}/fast.bag:{TOPICS['thermal']}"
    return {"frames": frames, "slow": f"{folder}/slow.bag", "calibration": str(camchain)}


def as_mcap(capture, folder, camchain):
    """PNG images, and no file beside the bags: CameraInfo has the lenses, and TF the mountings and the IMU's path."""
    thermal_from_base = capture.imu.thermal_from_imu
    for name, part, streams in passes(capture):
        with writing_bag(folder / name, "STORAGE") as bag:
            for frame, stream in streams.items():
                bag.images(f"{TOPICS[frame]}/compressed", stream.stamps_ns, every(stream), frame, "png")
                bag.lens(TOPICS[frame].replace("image_raw", "camera_info"), stream.stamps_ns[0], stream.lens, frame)
                bag.fixed("imu", frame, inverse(thermal_from_base) @ stream.thermal_from_camera)
            bag.link("map", "imu", part.poses.stamps_ns, part.poses.world_from_camera @ thermal_from_base)
            if part.imu:
                bag.imu("/imu/data", part.imu)
    pair = {"mono_left": TOPICS["left"], "mono_right": TOPICS["right"]}
    return {"frames": f"{folder}/fast/fast.mcap", "slow": f"{folder}/slow/slow.mcap", **pair}


def _windows(path, lines):
    path.write_text("\n".join(lines) + "\n\n", encoding="utf-8-sig", newline="\r\n")


def as_tiffs(capture, folder, camchain, shift=0):
    """Big-endian TIFFs with unpadded names, and text as Windows saves it."""
    for name, part, streams in passes(capture):
        for camera, stream in streams.items():
            (folder / name / camera).mkdir(parents=True)
            for number, frame in enumerate(every(stream), 1):
                tifffile.imwrite(folder / name / camera / f"frame{number}.TIFF", frame, byteorder=">")
            _windows(folder / name / f"{camera}.txt", ["timestamp", *map(str, stream.stamps_ns)])
        moved = part.poses.world_from_camera.copy()
        moved[:, :3, 3] += shift
        _windows(folder / name / "poses.txt", format_tum(Poses(part.poses.stamps_ns, moved)).splitlines())
    imu, fast = capture.imu, folder / "fast"
    readings = zip(imu.stamps_ns, np.hstack([imu.turn_rates, imu.forces]).tolist(), strict=True)
    _windows(fast / "imu.csv", ["time,wx,wy,wz,ax,ay,az", *(",".join(map(str, [t, *row])) for t, row in readings)])
    left_from_imu = inverse(capture.mono[0].thermal_from_camera) @ imu.thermal_from_imu
    chain = camchain.read_text().replace("cam0:\n", f"cam0:\n  T_cam_imu: {left_from_imu.tolist()}\n")
    _windows(folder / "camchain.yaml", chain.splitlines())
    files = {"frames": "thermal", "timestamps": "thermal.txt", "poses": "poses.txt", "imu": "imu.csv"}
    for side in ("left", "right"):
        files |= {f"mono_{side}": side, f"mono_{side}_timestamps": f"{side}.txt"}
    rest = {"slow": f"{folder}/slow/thermal", "calibration": f"{folder}/camchain.yaml", "camera": "adk_right"}
    return {setting: str(fast / file) for setting, file in files.items()} | rest


def as_utm(capture, folder, camchain):
    return as_tiffs(capture, folder, camchain, UTM)


def assert_same(found, original, shift=0):
    """Every frame, time, lens, mounting, pose and reading."""
    for (_, ours, streams), (_, theirs, originals) in zip(passes(found), passes(original), strict=True):
        for stream, wanted in zip(streams.values(), originals.values(), strict=True):
            assert stream.lens == wanted.lens
            np.testing.assert_array_equal(stream.stamps_ns, wanted.stamps_ns)
            np.testing.assert_array_equal(list(every(stream)), list(every(wanted)), strict=True)
            np.testing.assert_allclose(stream.thermal_from_camera, wanted.thermal_from_camera, atol=1e-9)
        moved = ours.poses.world_from_camera.copy()
        moved[:, :3, 3] -= shift
        np.testing.assert_array_equal(ours.poses.stamps_ns, theirs.poses.stamps_ns)
        np.testing.assert_allclose(moved, theirs.poses.world_from_camera, atol=1e-7)
    for name, value in vars(original.imu).items():
        np.testing.assert_allclose(getattr(found.imu, name), value, atol=1e-9, rtol=0)
