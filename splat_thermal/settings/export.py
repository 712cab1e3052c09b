"""The settings of `export`."""

from dataclasses import dataclass

from splat_thermal.errors import InputError
from splat_thermal.settings.colours import check_colours, colours_setting, end_setting
from splat_thermal.settings.schema import one_of, required, setting, within

UPS = "auto", "x", "y", "z", "-x", "-y", "-z"
UP_WORDS = "The axis of the poses' frame that points up, such as z or -y; auto tells it from the camera's attitude"


@dataclass
class ExportSettings:
    run: str | None = setting(None, "The folder that train wrote", path=True)
    out: str | None = setting(None, "scene.ply, scene.compressed.ply, or a folder for format=colmap", path=True)
    format: str = setting(
        "auto",
        "splats (a 3DGS PLY), compressed (for web viewers), points (for CloudCompare) or colmap (a model with the "
        "restored frames); auto is one of the first two, by the name of out",
    )
    colours: str = colours_setting("grey")
    low: float | None = end_setting("low")
    high: float | None = end_setting("high")
    axes: str = setting(
        "auto", "upright (centred, with y down) or world (the poses' frame); auto is upright for Gaussians only"
    )
    up: str = setting("auto", UP_WORDS)
    floaters: bool = setting(False, "Keep the stray Gaussians that no frame needs")
    every: int = setting(1, "For format=colmap: write every nth frame, such as 10")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    overwrite: bool = setting(False, "Replace what was exported there before")

    @property
    def form(self) -> str:
        """`format`, with `auto` settled."""
        by_name = "compressed" if str(self.out).lower().endswith(".compressed.ply") else "splats"
        return by_name if self.format == "auto" else self.format

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        one_of("format", self.format, "auto", "splats", "compressed", "points", "colmap")
        one_of("axes", self.axes, "auto", "upright", "world")
        one_of("up", self.up, *UPS)
        check_colours(self.colours, self.low, self.high)
        within("every", self.every, 1)
        if not self.out or self.out.lower().endswith(".ply") == (self.form == "colmap"):
            raise InputError("Give out=FILE.ply, out=FILE.compressed.ply, or out=FOLDER with format=colmap.")
        if self.every != 1 and self.form != "colmap":
            raise InputError("every= is for format=colmap only.")
        if self.floaters and self.form in ("points", "colmap"):
            raise InputError(f"floaters= is for Gaussians: format={self.form} holds only points on surfaces.")
        if self.up != "auto" and self.axes == "world":
            raise InputError("up= turns the scene, which axes=world leaves as it is. Give only one of them.")
