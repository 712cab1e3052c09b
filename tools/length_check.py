"""Peak memory and CPU time of `train` and `restore`, on a short clip that is repeated back and forth.

    python tools/length_check.py SCRATCH_FOLDER [FRAMES ...] [data.NAME=PATH ...] [end=SECONDS]

The clip needs poses and a calibration, and defaults to `indoor_medium`, simulated at 640x512. The lengths default to
1,400 and 14,000 frames. Those are links, so only what is restored takes room. With `end`, only that much is restored.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.capture.recording import Capture
from splat_thermal.geometry.poses import Poses
from splat_thermal.jobs.simulating import built_in
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm.world import resampled
from splat_thermal.simulation.settings import SimulationSettings


def write_repeated(clip: Capture, count: int, folder: Path) -> dict[str, str]:
    """Returns the `data` settings that name the files."""
    stream, frames = clip.thermal, folder / "frames"
    frames.mkdir(parents=True)
    chosen = np.pad(np.arange(len(stream)), (0, count), "reflect")[:count]
    for index, source in enumerate(chosen):
        if index == source:
            cv2.imwrite(str(frames / f"{index}.png"), stream.frames[index])
        else:
            (frames / f"{index}.png").hardlink_to(frames / f"{source}.png")
    stamps_ns = np.append(0, np.cumsum(np.abs(np.diff(stream.stamps_ns[chosen]))))
    poses = resampled(clip.path, stream.stamps_ns).world_from_camera[chosen]
    texts = {
        "timestamps": ("times.txt", "\n".join(f"{stamp * 1e-9:.9f}" for stamp in stamps_ns)),
        "poses": ("poses.tum", format_tum(Poses(stamps_ns, poses))),
        "calibration": ("camchain.yaml", format_camchain(stream.lens)),
    }
    for name, text in texts.values():
        (folder / name).write_text(text)
    return {"frames": str(frames)} | {setting: str(folder / name) for setting, (name, _) in texts.items()}


def measure(verb: str, *settings: str) -> str:
    process = subprocess.Popen([sys.executable, "-m", f"splat_thermal.{verb}", *settings], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{verb} failed."
    return f"{verb} {usage.ru_maxrss / 1e3 * 1.024:.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} s"


def main(scratch: Path, arguments: list[str]) -> None:
    named: dict[str, Any] = dict(word[5:].split("=", 1) for word in arguments if word.startswith("data."))
    named = named or {"scene": "indoor_medium", "root": str(built_in("indoor_medium", SimulationSettings(width=640)))}
    clip = open_capture(DataSettings(**named))
    ends = [argument for argument in arguments if argument.startswith("end=")]
    for count in [int(argument) for argument in arguments if argument.isdigit()] or [1400, 14000]:
        folder = scratch / str(count)
        data = [f"data.{name}={path}" for name, path in write_repeated(clip, count, folder).items()]
        fit = measure("train", *data, "sensor=adk", "train.steps=500", f"out={folder}/run")
        restoring = measure("restore", f"run={folder}/run", f"out={folder}/restored", *ends)
        print(f"{count} frames: {fit}; {restoring}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
