"""Write a built-in simulated scene in the TRNeRF dataset's layout."""

from splat_thermal.command_line.entry import main
from splat_thermal.settings.simulate import SimulateSettings


def job(settings: SimulateSettings) -> None:
    from splat_thermal.jobs.simulating import simulate  # Only now, so that a wrong setting is refused at once.

    simulate(settings)


def command() -> None:
    main(SimulateSettings, job)


if __name__ == "__main__":
    command()
