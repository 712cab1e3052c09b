"""What every command does with its arguments."""

import re
import sys
from collections.abc import Callable
from typing import Any

from splat_thermal.command_line.arguments import for_hydra
from splat_thermal.command_line.usage import usage
from splat_thermal.errors import InputError

SWEEP_FLAGS = ("-m", "--multirun")


def main(schema: type, job: Callable[[Any], object]) -> None:
    """Run `job` on the arguments' settings, once for each point of a sweep. Bad input ends in one message."""
    sweeps = any(flag in sys.argv for flag in SWEEP_FLAGS)
    try:
        flags = [argument for argument in sys.argv[1:] if argument not in SWEEP_FLAGS]
        if {"-h", "--help"} & set(flags):
            return print(usage(schema))
        settings = [for_hydra(argument, schema, sweeps) for argument in flags if re.match(r"[^-].*=", argument)]
        flags = [argument for argument in flags if not re.match(r"[^-].*=", argument)]
        if flags and not flags[0].startswith("-"):
            raise InputError(f"Settings are written NAME=VALUE, and {flags[0]!r} is not. Quote a path that has spaces.")
        from splat_thermal.command_line.launching import launch  # Only now, so that a typing mistake is told at once.

        launch(schema, job, [*settings, *flags], sweeps)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
