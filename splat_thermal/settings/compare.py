"""The settings of `compare`."""

from dataclasses import dataclass, fields
from typing import Any

from splat_thermal.errors import InputError
from splat_thermal.settings.evaluate import ScoreSettings
from splat_thermal.settings.run import RunSettings
from splat_thermal.settings.schema import required, setting, within

BASELINES = "raw", "inversion"  # Methods that fit nothing.
OURS = "thermal", *BASELINES  # Every other method is a re-implementation.
USUAL_SECONDS = 300.0


@dataclass
class Contestants:
    methods: list[str] = setting(
        [], "Each as `[LABEL: ]METHOD [NAME=VALUE ...]`, such as '[raw, thermal, no lag: thermal sensor.tau=0]'"
    )
    scenes: list[str] = setting(
        [], "In place of one recording, each as `[LABEL: ][SCENE] [NAME=VALUE ...]`, such as [indoor_fast,outdoor_fast]"
    )
    marks: int = setting(6, "How often a fit is scored on its way, for the plot of quality against time")


@dataclass
class CompareSettings(ScoreSettings, Contestants, RunSettings):
    out: str | None = setting(None, "The folder for the page, the tables and the runs", path=True)
    overwrite: bool = setting(False, "Fit again, even where a finished run is there")

    def check(self) -> None:
        """Each entry's settings are checked once they are composed."""
        required("methods", ",".join(self.methods), "[thermal,gsotm] or other methods to compare")
        required("out", self.out, "FOLDER for the comparison")
        within("marks", self.marks, 0, 100)
        if self.scenes and (self.data.scene or self.data.frames):
            raise InputError("Name the recordings in scenes=[...], or one with +scene= or data.frames=, not both.")

    def part(self, schema: type) -> Any:
        """The settings of `train`, or of the scoring."""
        return schema(**{entry.name: getattr(self, entry.name) for entry in fields(schema)})


@dataclass(frozen=True)
class Entry:
    """One method on one scene."""

    scene: str  # Labels, as the user gave them.
    label: str
    method: str
    run: RunSettings
    scoring: ScoreSettings
