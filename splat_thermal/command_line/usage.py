"""What `--help` prints."""

import sys

from splat_thermal.command_line.arguments import defaults, groups_of, options


def usage(schema: type) -> str:
    groups = [f"{'+' * (group == 'scene')}{group}={'|'.join(options(group))}" for group in groups_of(schema)]
    settings = [f"{name}={'' if value is None else str(value).lower()}" for name, value in defaults(schema).items()]
    heading = f"{sys.modules['__main__'].__doc__}\n\nSettings and their defaults, with times in seconds:"
    return "\n  ".join([heading, *groups, *settings])
