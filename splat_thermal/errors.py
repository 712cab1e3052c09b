"""The one exception that users are meant to see."""

import os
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


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Turn a failed write to a file or into a folder, as on a full disk, into a message that names the place."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch and h5py fail again as they close.
        if not isinstance(cause, OSError):
            raise
        file = Path(str(cause.filename or path))
        if not (file.is_relative_to(path) or path.is_relative_to(file) or file.name.endswith(f".{path.name}")):
            raise  # It is of an input.
        reason = os.strerror(cause.errno) if cause.errno else f"the disk may be full ({cause})"
        raise InputError(f"Cannot write to {path}: {reason}. {advice}".strip()) from error
