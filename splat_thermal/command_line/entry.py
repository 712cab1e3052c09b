"""What every command does with its arguments."""

import atexit
import gc
import re
import signal
import sys
from collections.abc import Callable
from typing import Any

from splat_thermal.command_line.arguments import defaults, for_hydra, groups_of, name_of
from splat_thermal.command_line.usage import usage
from splat_thermal.errors import InputError

SWEEP_FLAGS = ("-m", "--multirun")
YOUNG_OBJECTS = 50_000


def main(schema: type, job: Callable[[Any], object]) -> None:
    """Run `job` on the arguments' settings, once for each point of a sweep. Bad input ends in one message."""
    sweeps = any(flag in sys.argv for flag in SWEEP_FLAGS)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Scratch files then go, as on Ctrl-C.
    # The libraries make a million objects that last to the end. Searching those for garbage would take seconds.
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())  # Triton would report leaks.
    try:
        flags = [argument for argument in sys.argv[1:] if argument not in SWEEP_FLAGS]
        if {"-h", "--help"} & set(flags):
            return print(usage(schema, sys.modules[job.__module__]))
        typed = [argument for argument in flags if re.match(r"[^-].*=", argument)]
        flags = [argument for argument in flags if argument not in typed]
        for argument in typed:
            name_of(argument, schema)
        if flags and not flags[0].startswith("-"):
            raise InputError(f"Settings are written NAME=VALUE, and {flags[0]!r} is not. Quote a path that has spaces.")
        for name in (flag[2:].partition("=")[0] for flag in flags if flag.startswith("--")):
            if name in (*defaults(schema), *groups_of(schema)):
                raise InputError(f"Settings are written without dashes: {name}=VALUE, not --{name}.")
        settings = [for_hydra(argument, schema, sweeps) for argument in typed]
        from splat_thermal.command_line.launching import launch  # Only now, so that a typing mistake is told at once.

        launch(schema, job, [*settings, *flags], sweeps)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
    finally:
        signal.signal(signal.SIGTERM, handler)
