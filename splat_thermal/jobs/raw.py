"""The recording that a run was fitted to."""

from pathlib import Path

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.fitting.run_folder import fitted_capture, read_checkpoint, stored_settings
from splat_thermal.jobs.opening import opened_capture, placed


def raw_capture(run: Path) -> Capture:
    """With just the run's frames. Its files must be where they were."""
    settings = stored_settings(run)
    try:
        capture = fitted_capture(read_checkpoint(run), opened_capture(settings), lambda read: placed(read, settings))
    except InputError as error:
        raise InputError(f"The raw frames of {run} are needed, where they were when it was fitted. {error}") from error
    if capture is None:
        raise InputError(f"The recording of {run} has changed since it was fitted.")
    return capture
