"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """A file or a setting is wrong. The message names the cause and, where there is one, the fix."""


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a library raises on a missing or damaged file into a message that names the file."""
    if not path.exists():
        raise InputError(f"Cannot read {what}: {path} does not exist.")
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"Cannot read {what} from {path}: an entry is missing ({error.args[0]}).") from error
    except Exception as error:
        raise InputError(f"Cannot read {what} from {path}: {' '.join(str(error).split())}") from error
