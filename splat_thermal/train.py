"""Fit a scene to a recording, and write a run folder."""

from pathlib import Path

from splat_thermal.command_line.entry import main
from splat_thermal.settings.run import RunSettings


def job(settings: RunSettings) -> Path:
    from splat_thermal.jobs.training import train  # Only now, so that a wrong setting is refused at once.

    return train(settings)


def command() -> None:
    main(RunSettings, job)


if __name__ == "__main__":
    command()
