"""Write a run's sharp frames."""

from splat_thermal.command_line import main
from splat_thermal.settings import RestoreSettings


def job(settings: RestoreSettings) -> None:
    from splat_thermal.jobs.restoring import restore  # Only now, so that a wrong setting is refused at once.

    restore(settings)


if __name__ == "__main__":
    main(RestoreSettings, job)
