"""Restored frames with a COLMAP model, laid out as splatting tools expect."""

from pathlib import Path

from PIL import Image
from tqdm import tqdm

from splat_thermal.errors import InputError
from splat_thermal.exports.ply import remarks
from splat_thermal.exports.survey import surface_points
from splat_thermal.fitting.model import Model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import inverse
from splat_thermal.quality.colours import Palette
from splat_thermal.sfm.library import pycolmap
from splat_thermal.sfm.world import Similarity
from splat_thermal.storage import write_text

NOTE = "export.txt"  # The remarks, and then a line for each image.


def centred(lens: Lens) -> Lens:
    """The widest pinhole inside a lens with square pixels and a central axis, which many tools take for granted."""
    fx, fy, cx, cy = lens.undistorted().intrinsics
    x, y = (lens.width - 1) / 2, (lens.height - 1) / 2
    focal = max(fx * x / (x - abs(cx - x)), fy * y / (y - abs(cy - y)))
    return Lens(lens.width, lens.height, (focal, focal, x, y))


def write_colmap(model: Model, palette: Palette, framing: Similarity, every: int, out: Path) -> int:
    """Returns how many frames were written. All are at one level, since other tools fit none for each."""
    points, counts = surface_points(model)
    lens, poses = centred(model.lens), inverse(framing.poses(model.poses()).world_from_camera)
    names = {frame: f"{model.footage.names[frame]}.png" for frame in range(0, len(poses), every)}
    _clear(out, list(names.values()))
    lines = *remarks(model, palette, framing), *(f"images/{name}" for name in names.values())
    write_text(out / NOTE, "\n".join(lines) + "\n")

    sparse, (fx, fy, cx, cy) = pycolmap.Reconstruction(), lens.intrinsics
    params = [fx, fy, cx + 0.5, cy + 0.5]  # The centre of COLMAP's first pixel is (0.5, 0.5).
    sparse.add_camera_with_trivial_rig(
        pycolmap.Camera(camera_id=1, model="PINHOLE", width=lens.width, height=lens.height, params=params)
    )
    for number, (frame, name) in enumerate(tqdm(names.items(), "Restoring", unit="frame", disable=None), 1):
        Image.fromarray(palette(model.render(model.pose(frame), lens))).save(out / "images" / name, compress_level=1)
        image = pycolmap.Image(name=name, camera_id=1, image_id=number)
        sparse.add_image_with_trivial_frame(image, pycolmap.Rigid3d(poses[frame, :3]))
    for point, colour in zip(framing.points(points), palette(counts), strict=True):
        sparse.add_point3D(point, pycolmap.Track(), colour)
    sparse.write(out / "sparse/0")
    return len(names)


def _clear(out: Path, names: list[str]) -> None:
    """Takes away an earlier export's images, and no file that it did not write."""
    lines = (out / NOTE).read_text("utf-8").splitlines() if (out / NOTE).exists() else []
    ours = {Path(line).name for line in lines if line.startswith("images/")}
    wanted = [out / "images" / name for name in names if name not in ours] + [out / NOTE, out / "sparse/0"] * (not ours)
    if taken := next((path for path in wanted if path.exists()), None):
        raise InputError(f"{taken} exists, and export did not write it. Choose another folder.")
    for name in ours:
        (out / "images" / name).unlink(missing_ok=True)
    for folder in ("images", "sparse/0"):
        (out / folder).mkdir(parents=True, exist_ok=True)
