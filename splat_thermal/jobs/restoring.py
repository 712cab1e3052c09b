"""A run's sharp frames, as a folder of PNG files."""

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
from splat_thermal.settings import RestoreSettings
from splat_thermal.storage import replacing

LENS_FILE = "camchain.yaml"
HEADER = "# The lens of the frames that splat_thermal restored here"
WRITERS = 4


def restore(settings: RestoreSettings) -> None:
    assert settings.run and settings.out
    out, model = Path(settings.out), load_model(Path(settings.run), choose_device(settings.device))
    lens = model.lens if settings.lens == "original" else model.lens.undistorted()
    files = [out / f"{name}.png" for name in model.footage.names]
    _make_room(out, files, settings.overwrite)
    origin = ", from a simulated recording" if model.footage.simulated else ""
    (out / LENS_FILE).write_text(f"{HEADER}{origin}.\n{format_camchain(lens)}")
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
    """Only frames that were restored here before can be replaced: a recording's own may have the very same names."""
    lens_file = out / LENS_FILE
    if lens_file.is_file() and lens_file.read_bytes().startswith(HEADER.encode()):
        if not overwrite:
            raise InputError(f"{out} already holds restored frames. Choose another folder, or add overwrite=true.")
        for file in out.glob("*.png"):
            if file.stem.lstrip("-").isdigit():  # Another run's would pass for this one's.
                file.unlink()
    elif taken := next((file for file in [lens_file, *files] if file.exists()), None):
        raise InputError(f"{taken} exists, and restore did not write it. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)


def _write_png(image: np.ndarray, file: Path) -> None:
    with replacing(file) as partial:
        partial.write_bytes(cv2.imencode(".png", image)[1].tobytes())
