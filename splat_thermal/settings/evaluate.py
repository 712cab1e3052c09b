"""The settings of `evaluate`, and those that `compare` shares with it."""

from dataclasses import dataclass, field

from splat_thermal.errors import InputError
from splat_thermal.settings.schema import required, setting, within

CHOICES = {
    "against": ("auto", "dataset", "pseudo", "held_out"),
    "lens": ("original", "undistorted"),
    "lpips": ("alex", "vgg", "off"),
}


@dataclass
class ScoreSettings:
    against: str = setting(
        "auto", "dataset (or a simulation's truth), pseudo (fitted to the slow sequence), held_out, or auto: the first"
    )
    references: str | None = setting(None, "A video or a folder of sharp frames to score against instead", path=True)
    lens: str = setting("original", "The lens of those frames: original, or undistorted")
    near: bool | None = setting(None, "Score only frames near a slow pose. By default, for pseudo ground truth only")
    slow_steps: int | None = setting(None, "The length of the fit to the slow sequence in steps, such as 3000")
    every: int = setting(1, "Score every nth of the frames that can be scored, such as 5")
    margin: int = setting(0, "Leave out this many of them at each end, such as 5")
    peak: float | None = setting(None, "PSNR's peak in counts, such as 600. By default it follows from the references")
    counts: list[float] = setting([], "Black and white in counts for SSIM, LPIPS and tags, such as [22884,23486]")
    lpips: str = setting("alex", "LPIPS's network: alex, vgg or off")
    lpips_weights: str | None = setting(None, "That network's ImageNet weights, as .pth or .safetensors", path=True)
    skip_rows: list[int] = setting([], "Rows of the Aprilgrid to leave out, from 0 at the bottom, such as [0,1]")

    def check(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        within("slow_steps", self.slow_steps, 1)
        within("every", self.every, 1)
        within("margin", self.margin, 0)
        within("peak", self.peak, 1e-6, unit=" counts")
        if self.counts and not (len(self.counts) == 2 and 0 < self.counts[1] - self.counts[0] < 1e12):
            raise InputError("counts must be [BLACK,WHITE] with the lower first, such as [22884,23486].")
        if self.references and self.against != "auto":
            raise InputError(f"Give references= or against={self.against}, not both.")
        if self.lens != "original" and not self.references:
            raise InputError("lens describes the frames of references=, and would be ignored without them.")
        if self.lpips_weights and self.lpips == "off":
            raise InputError("lpips_weights would be ignored with lpips=off.")


@dataclass
class BoardSettings:
    board: str | None = setting(None, "A Kalibr Aprilgrid file, if the run names none", path=True)


@dataclass
class RunToScore:
    run: str | None = setting(None, "The folder that train wrote", path=True)
    out: str | None = setting(None, "A folder for evaluation.json. By default, the run's", path=True)


@dataclass
class EvaluateSettings(ScoreSettings, RunToScore):
    data: BoardSettings = field(default_factory=BoardSettings)
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")
    overwrite: bool = setting(False, "Replace the evaluation.json in `out`")

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        super().check()
