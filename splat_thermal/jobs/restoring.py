"""A run's sharp frames, as a folder of images, a video, a bag or an HDF5 file."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from splat_thermal.errors import InputError, writing
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import load_model, stored_settings
from splat_thermal.raster.backends import choose_device
from splat_thermal.restoring.pictures import Restorer
from splat_thermal.restoring.reel import Reel
from splat_thermal.restoring.shots import CameraPath
from splat_thermal.settings.restore import RestoreSettings
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import marked

LARGEST_SIDE = 4096


def restore(settings: RestoreSettings, model: Model | None = None) -> None:
    """`model` is the run's, if it is already loaded. Each writer's libraries are imported only if it is used."""
    assert settings.run and settings.out
    run, out = Path(settings.run), Path(settings.out)
    reel = plan(model or load_model(run, choose_device(settings.device)), settings)
    _spare_the_recording(out, run)
    if settings.kind == "folder":
        from splat_thermal.restoring.folder import write_folder

        with writing(out):
            write_folder(reel, out)
    else:
        with writing(out), _whole_file(out, settings.overwrite) as scratch:
            _write_file(reel, scratch, run)
    size, depth = f"{reel.lens.width}x{reel.lens.height}", " with depth" * settings.depth
    print(f"Wrote {len(reel)} restored {size} frames{depth} from {reel.footage.label} to {out}")
    if not model:
        other = "restored" if settings.kind == "video" else "restored.mp4 side_by_side=true"
        other = "celsius format=tiff" if reel.footage.values.planck and not reel.unit else other
        print(f"Next: splat-thermal restore run={shlex.quote(str(run))} out={other}")


def plan(model: Model, settings: RestoreSettings) -> Reel:
    lens = model.lens if settings.lens == "original" else model.lens.undistorted()
    lens = lens if settings.scale == 1 else lens.scaled(settings.scale)
    if max(lens.width, lens.height) > LARGEST_SIDE:
        raise InputError(f"scale={settings.scale:g} makes frames over {LARGEST_SIDE} pixels on a side.")
    path, video = CameraPath(model, settings.stabilise), settings.kind == "video"
    if path.stills and (settings.stabilise or settings.slow != 1 or (settings.fps and not video)):
        raise InputError("This run is of stills, with no motion between them to slow, resample or stabilise.")
    own_times = path.stills or (settings.fps is None and settings.slow == 1)
    rate = None if own_times else (settings.fps or 1 / path.period) * settings.slow
    restorer = Restorer(model, lens, settings.levels == "steady", settings.movers == "keep")
    return Reel(restorer, path, path.stamps(rate, settings.start, settings.end), settings)


def _write_file(reel: Reel, path: Path, run: Path) -> None:
    settings = reel.settings
    if settings.kind == "video":
        from splat_thermal.jobs.raw import raw_capture
        from splat_thermal.restoring.canvas import Canvas
        from splat_thermal.restoring.video import write_video

        write_video(reel, path, Canvas(reel, raw_capture(run).thermal.frames if settings.side_by_side else None))
    elif settings.kind == "bag":
        from splat_thermal.restoring.bags import write_bag

        write_bag(reel, path, stored_settings(run).data.frames)
    else:
        from splat_thermal.restoring.hdf5 import write_h5

        write_h5(reel, path)


def _spare_the_recording(out: Path, run: Path) -> None:
    """Not even `overwrite` lets restored frames take the place of what the run was fitted to, or mingle with it."""
    if not out.exists():
        return
    from splat_thermal.capture.sources import Place

    fitted = stored_settings(run)
    for name in marked(RunSettings, "path"):
        if name != "out" and (value := attrgetter(name)(fitted)) and (source := Place.of(value).path).exists():
            part = out.suffix in (".h5", ".mcap", ".bag") and out.resolve().is_relative_to(source)
            if part or (out.samefile(source) and name != "data.root"):
                raise InputError(f"{out} belongs to this run's recording ({name}). Choose another name.")


@contextmanager
def _whole_file(out: Path, overwrite: bool) -> Iterator[Path]:
    """A path in a scratch folder of its own. What is written there becomes `out` once it is complete."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Choose another name.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Choose another name, or add overwrite=true.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial.", dir=out.parent.absolute()) as folder:
        yield (scratch := Path(folder, f"restored{out.suffix}"))
        scratch.replace(out)
