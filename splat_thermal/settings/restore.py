"""The settings of `restore`."""

from dataclasses import dataclass

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import required, setting


@dataclass
class RestoreSettings:
    run: str | None = setting(None, "The folder that train wrote", path=True)
    out: str | None = setting(None, "The folder for the restored frames", path=True)
    lens: str = setting("original", "original, or undistorted")
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    overwrite: bool = setting(False, "Replace frames that were restored there before")

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        required("out", self.out, "FOLDER for the restored frames")
        if self.lens not in ("original", "undistorted"):
            raise InputError(f"lens must be original or undistorted, not {self.lens!r}.")
