"""Fit several methods at equal time or equal steps, and write a page and tables of their scores.

Beside train's methods there are `raw`, the frames as recorded, and `inversion`, which needs no poses.
"""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.compare import CompareSettings


def job(settings: CompareSettings) -> None:
    from splat_thermal.command_line.variants import entries

    planned = entries(settings)
    from splat_thermal.jobs.comparing import compare  # Only now, so that a wrong setting is refused at once.

    compare(settings, planned)


def command() -> None:
    main(CompareSettings, job)


if __name__ == "__main__":
    command()
