"""The settings of `export`."""

from dataclasses import dataclass

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import required, setting


@dataclass
class ExportSettings:
    run: str | None = setting(None, "The folder that train wrote", path=True)
    out: str | None = setting(None, "The file to write, such as scene.ply", path=True)
    overwrite: bool = setting(False, "Replace that file")

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        if not (self.out or "").lower().endswith(".ply"):
            raise InputError("Give out=FILE.ply.")
