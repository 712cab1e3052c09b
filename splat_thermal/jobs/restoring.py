"""A run's sharp frames, as a folder of PNG files."""

import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from splat_thermal.capture.calibration import format_camchain
from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.restore import RestoreSettings
from splat_thermal.storage import replacing, write_text

LENS_FILE = "camchain.yaml"
LISTING = ".restored.json"  # The names of the files that were written.
WRITERS = 4


def restore(settings: RestoreSettings) -> None:
    assert settings.run and settings.out
    out, model = Path(settings.out), load_model(Path(settings.run), choose_device(settings.device))
    lens = model.lens if settings.lens == "original" else model.lens.undistorted()
    files = [out / f"{name}.png" for name in model.footage.names]
    _make_room(out, [out / LENS_FILE, *files], settings.overwrite)
    origin = ", from a simulated recording" if model.footage.simulated else ""
    (out / LENS_FILE).write_text(f"# The lens of the restored frames{origin}.\n{format_camchain(lens)}")
    with ThreadPoolExecutor(WRITERS) as pool:
        pending: deque[Future] = deque()
        for frame, file in enumerate(tqdm(files, "Restoring", unit="frame", disable=None)):
            pending.append(pool.submit(_write_png, model.restore(frame, lens), file))
            if len(pending) > WRITERS:
                pending.popleft().result()
        for write in pending:
            write.result()
    print(f"Wrote {len(files)} restored frames of {model.footage.label} to {out}")


def _make_room(out: Path, files: list[Path], overwrite: bool) -> None:
    """Only files that were restored here before can be replaced: a recording's own may have the very same names."""
    listing = out / LISTING
    ours = {out / Path(name).name for name in json.loads(listing.read_text())} if listing.exists() else set()
    if taken := next((file for file in files if file not in ours and file.exists()), None):
        raise InputError(f"{taken} exists, and restore did not write it. Choose another folder.")
    if not overwrite and any(file.exists() for file in ours):
        raise InputError(f"{out} already holds restored frames. Choose another folder, or add overwrite=true.")
    for file in ours:
        file.unlink(missing_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    write_text(listing, json.dumps([file.name for file in files]))


def _write_png(image: np.ndarray, file: Path) -> None:
    with replacing(file) as partial:
        partial.write_bytes(cv2.imencode(".png", image)[1].tobytes())
