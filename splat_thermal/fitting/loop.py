"""Runs a fit to its end, with progress shown and checkpoints on the way."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from splat_thermal.fitting.fit import Fit
from splat_thermal.forecast import forecast

SAVE_EVERY = 60.0  # Seconds.
TIMED = 3.0  # Seconds of steps from which the fit's length is foretold.
LATE_COST = 3.0  # The mean step may take this many times as long as an early one, since the scene grows.
PATIENCE = 1.0  # Seconds. Within these, a second Ctrl-C is the first one again, passed on by a parent process.
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left{postfix}"


def run_fit(fit: Fit, save: Callable[[], None], watch: Callable[[Fit], object] | None = None) -> None:
    """Ctrl-C and SIGTERM let the step finish, save, and then raise `KeyboardInterrupt`.

    A new fit is saved after its first step, which keeps the seeds and finds a full disk at once.
    """
    due, since, foretold = time.monotonic() + SAVE_EVERY * bool(fit.steps), None, False
    with (
        _deferred_stop() as stop,
        tqdm(desc="Fitting", total=1.0, initial=fit.progress, bar_format=BAR, smoothing=0.02) as bar,
    ):
        bar.mininterval = 0.2 if bar.fp.isatty() else 10  # A log gets a line now and then.
        while fit.progress < 1 and not stop:
            fit.step()
            if watch:
                watch(fit)
            bar.set_postfix_str(f"step {fit.steps}, error {fit.errors[-1]:.1f} counts", refresh=False)
            bar.update(fit.progress - bar.n)
            since = since or (fit.seconds, fit.progress)
            if not foretold and fit.seconds > since[0] + TIMED:
                foretold, left = True, (1 - fit.progress) * (fit.seconds - since[0]) / (fit.progress - since[1])
                forecast("The fit", left, left * (1 if fit.settings.train.seconds else LATE_COST))
            if time.monotonic() >= due and fit.progress < 1:
                save()
                due = time.monotonic() + SAVE_EVERY
        save()
    if stop:
        print(f"Saved at step {fit.steps}. The same command goes on from there.", flush=True)
        raise KeyboardInterrupt


@contextmanager
def _deferred_stop() -> Iterator[list[float]]:
    """The times at which a stop was asked for. A second Ctrl-C does not wait."""
    asked: list[float] = []

    def ask(number: int, _: object) -> None:
        asked.append(time.monotonic())
        if number == signal.SIGINT and asked[-1] > asked[0] + PATIENCE:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, ask) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
