"""Look at a run in a browser, while it trains or afterwards."""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.view import ViewSettings


def job(settings: ViewSettings) -> None:
    from splat_thermal.jobs.viewing import view  # Only now, so that a wrong setting is refused at once.

    view(settings)


def command() -> None:
    main(ViewSettings, job)


if __name__ == "__main__":
    command()
