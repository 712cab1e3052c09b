"""Write a run's scene as a 3DGS PLY."""

from splat_thermal.command_line import main
from splat_thermal.settings import ExportSettings


def job(settings: ExportSettings) -> None:
    from splat_thermal.jobs.exporting import export  # Only now, so that a wrong setting is refused at once.

    export(settings)


if __name__ == "__main__":
    main(ExportSettings, job)
