"""Say what a recording holds, and what is wrong with it.

It takes the settings of train, fits nothing, and fails if train would refuse them.
"""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.run import RunSettings


def job(settings: RunSettings) -> list[tuple[str, str]]:
    from splat_thermal.jobs.checking import check  # Only now, so that a wrong setting is refused at once.

    return check(settings)


def command() -> None:
    main(RunSettings, job)


if __name__ == "__main__":
    command()
