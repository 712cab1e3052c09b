"""pycolmap, to be imported from here. On its own it takes SIGTERM for a crash, and ends the process at once."""

import signal
from contextlib import suppress

import pycolmap

__all__ = ["pycolmap"]

with suppress(ValueError, TypeError):  # Only the main thread can put a handler back, and only one that Python set.
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))
