"""Runs a fit to its end, with progress shown and checkpoints on the way."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from splat_thermal.fitting.fit import Fit

SAVE_EVERY = 60.0  # Seconds.
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left{postfix}"


def run_fit(fit: Fit, save: Callable[[], None], watch: Callable[[Fit], object] | None = None) -> None:
    """Ctrl-C and SIGTERM let the step finish, save, and then raise `KeyboardInterrupt`."""
    saved = time.monotonic()
    with (
        _deferred_stop() as stop,
        tqdm(desc="Fitting", total=1.0, initial=fit.progress, bar_format=BAR, smoothing=0.02) as bar,
    ):
        bar.mininterval = 0.2 if bar.fp.isatty() else 10  # A log gets a line now and then.
        while fit.progress < 1 and not stop.is_set():
            fit.step()
            if watch:
                watch(fit)
            bar.set_postfix_str(f"step {fit.steps}, error {fit.errors[-1]:.1f} counts", refresh=False)
            bar.update(fit.progress - bar.n)
            if time.monotonic() > saved + SAVE_EVERY:
                save()
                saved = time.monotonic()
        save()
    if stop.is_set():
        but = ", without overwrite=true," if fit.settings.overwrite else ""
        print(f"Saved at step {fit.steps}. The same command{but} goes on from there.")
        raise KeyboardInterrupt


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
