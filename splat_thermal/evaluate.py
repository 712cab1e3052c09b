"""Score a run: PSNR, SSIM, LPIPS and the Aprilgrid's detection, by the protocol of the TRNeRF paper."""

from pathlib import Path

from splat_thermal.command_line.entry import main
from splat_thermal.settings.evaluate import EvaluateSettings


def job(settings: EvaluateSettings) -> Path:
    from splat_thermal.jobs.evaluating import evaluate  # Only now, so that a wrong setting is refused at once.

    return evaluate(settings)


def command() -> None:
    main(EvaluateSettings, job)


if __name__ == "__main__":
    command()
