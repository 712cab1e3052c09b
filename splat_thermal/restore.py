"""Write a run's sharp frames as images, a video, a bag or an HDF5 file."""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.restore import RestoreSettings


def job(settings: RestoreSettings) -> None:
    from splat_thermal.jobs.restoring import restore  # Only now, so that a wrong setting is refused at once.

    restore(settings)


def command() -> None:
    main(RestoreSettings, job)


if __name__ == "__main__":
    command()
