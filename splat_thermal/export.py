"""Write a run's scene as Gaussians, as points, or as a COLMAP model."""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.export import ExportSettings


def job(settings: ExportSettings) -> None:
    from splat_thermal.jobs.exporting import export  # Only now, so that a wrong setting is refused at once.

    export(settings)


def command() -> None:
    main(ExportSettings, job)


if __name__ == "__main__":
    command()
