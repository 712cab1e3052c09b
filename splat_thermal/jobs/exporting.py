"""A run's scene, in a form for other tools."""

from pathlib import Path

from splat_thermal.errors import InputError, writing
from splat_thermal.exports.colmap import write_colmap
from splat_thermal.exports.compressed import write_compressed
from splat_thermal.exports.framing import needs_doubles, upright
from splat_thermal.exports.ply import remarks, write_points, write_splats
from splat_thermal.exports.splats import Splats
from splat_thermal.exports.survey import floaters, surface_points
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.quality.colours import Palette
from splat_thermal.raster.backends import choose_device
from splat_thermal.settings.export import ExportSettings
from splat_thermal.sfm.world import Similarity


def export(settings: ExportSettings) -> None:
    assert settings.run and settings.out
    out, form = Path(settings.out), settings.form
    if out.exists() and out.is_dir() != (form == "colmap"):
        raise InputError(f"{out} is a {'folder' if out.is_dir() else 'file'}. Choose another name.")
    if out.exists() and not settings.overwrite and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists. Choose another name, or add overwrite=true.")
    model = load_model(Path(settings.run), choose_device(settings.device))
    total, palette = len(model.gaussians), Palette.of(model.footage, settings.colours, settings.low, settings.high)
    turned = _is_upright(model, settings)
    framing = upright(model, settings.up) if turned else Similarity()
    comments = remarks(model, palette, framing)
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    if form == "colmap":
        what = f"a COLMAP model with {write_colmap(model, palette, framing, settings.every, out):,} restored frames"
    elif form == "points":
        points, counts = surface_points(model)
        write_points(framing.points(points), counts, palette, comments, out)
        what = f"{len(points):,} points"
    else:
        splats = Splats.of(model, framing, settings.floaters or ~floaters(model))
        (write_splats if form == "splats" else write_compressed)(splats, palette, comments, out)
        what = f"{len(splats):,} of the {total:,} Gaussians"
    print(f"Wrote {what} of {model.footage.label} to {out}")
    print(f"Its colours are {palette.name}, from {palette.low:g} to {palette.high:g} {palette.values.unit}.", end=" ")
    print("It is upright and centred; axes=world keeps the poses' frame." if turned else "It is in the poses' frame.")


def _is_upright(model: Model, settings: ExportSettings) -> bool:
    """Splatting tools work in float32, so they are not handed coordinates as large as UTM's."""
    motion, form = model.sensor.motion, settings.form
    far = needs_doubles(model.poses().world_from_camera[:, :3, 3], motion.depth / model.lens.focal)
    if far and form == "compressed" and settings.axes == "world":
        raise InputError("A compressed PLY cannot hold coordinates as large as these poses'. Leave out axes=world.")
    if settings.axes != "auto":
        return settings.axes == "upright"
    return form in ("splats", "compressed") or settings.up != "auto" or (far and form == "colmap")
