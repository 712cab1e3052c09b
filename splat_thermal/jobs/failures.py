"""A job that fails among others."""

import sys
import traceback

from splat_thermal.errors import InputError


def told(error: Exception) -> str:
    """Says at once what went wrong, and returns it as one line for a table."""
    if isinstance(error, InputError | OSError):
        print(f"Failed: {error}", file=sys.stderr, flush=True)
        return " ".join(str(error).split())
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}".partition("\n")[0]
