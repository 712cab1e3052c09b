"""Restored frames as a folder of images."""

import json
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import tifffile

from splat_thermal.capture.pose_files import format_tum
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.poses import Poses
from splat_thermal.restoring.reel import Picture, Reel
from splat_thermal.storage import write_text

LENS, PATH, TIMES, DEPTH = "camchain.yaml", "trajectory.tum", "frames.txt", "depth"
LISTING = ".restored.json"  # The names of the files that were written.


def write_folder(reel: Reel, out: Path) -> None:
    """What `out` holds stays as it is until every frame is ready."""
    settings, footage = reel.settings, reel.footage
    if footage.values.floating and settings.format == "png":
        raise InputError(f"A PNG cannot hold this recording's values in {footage.values.unit}. Use format=tiff.")
    names = dict(zip(footage.stamps_ns, footage.names, strict=True))
    stems = [names.get(stamp_ns, str(stamp_ns)) for stamp_ns in reel.stamps_ns.tolist()]
    frames = [stem + (".tiff" if reel.unit else ".png") for stem in stems]
    depths = [f"{DEPTH}/{stem}.tiff" for stem in stems] if settings.depth else []
    moved = bool(settings.fps or settings.stabilise)  # The run's own trajectory then does not go with the frames.
    named = stems != list(map(str, reel.stamps_ns))  # Nothing else would tie such frames to their poses.
    files = [LENS, *[PATH] * moved, *[TIMES] * named, *frames, *depths]
    earlier = _replaceable(out, files, settings.overwrite)
    poses = np.empty((len(reel), 4, 4))

    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial.", dir=out) as name:
        (scratch := Path(name)).joinpath(DEPTH).mkdir()

        def write(picture: Picture) -> None:
            poses[picture.index] = reel.path.world_from_camera(picture.shot)
            _write_image(scratch / frames[picture.index], reel.stored(picture.counts), reel.unit)
            if picture.depth is not None:
                _write_image(scratch / depths[picture.index], picture.depth)

        reel.play(write, writers=None)
        write_text(scratch / LENS, reel.camchain)
        if moved:
            write_text(scratch / PATH, format_tum(Poses(reel.stamps_ns, poses)))
        if named:
            rows = (f"{stamp_ns},{frame}\n" for stamp_ns, frame in zip(reel.stamps_ns, frames, strict=True))
            write_text(scratch / TIMES, "# timestamp [ns], file\n" + "".join(rows))
        if depths:
            (out / DEPTH).mkdir(exist_ok=True)
        for file in earlier:
            (out / file).unlink(missing_ok=True)
        write_text(out / LISTING, json.dumps(files))
        for file in files:
            (scratch / file).replace(out / file)


def _replaceable(out: Path, files: list[str], overwrite: bool) -> set[str]:
    """Only files that were restored here before: a recording's own may have the very same names."""
    if out.is_file():
        raise InputError(f"{out} is a file. Name a folder, or a .mp4, .bag, .mcap or .h5 file.")
    ours = set()
    if (out / LISTING).exists():
        with reading(out / LISTING, "the list of restored frames"):
            listed = map(PurePosixPath, json.loads((out / LISTING).read_text()))
            ours = {str(file) for file in listed if str(file.parent) in (".", DEPTH)}
    if taken := next((file for file in files if file not in ours and (out / file).exists()), None):
        raise InputError(f"{out / taken} exists, and restore did not write it. Choose another folder.")
    if not overwrite and any((out / file).exists() for file in ours):
        raise InputError(f"{out} already holds restored frames. Choose another folder, or add overwrite=true.")
    return ours


def _write_image(file: Path, image: np.ndarray, unit: str | None = None) -> None:
    if file.suffix == ".tiff":
        tifffile.imwrite(file, image, metadata={"unit": unit} if unit else None)
    else:
        file.write_bytes(cv2.imencode(".png", image)[1].tobytes())
