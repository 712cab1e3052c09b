"""From a run's settings to its recording."""

from dataclasses import replace

from splat_thermal.capture.coverage import coverage, only_covered
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.recording import Capture
from splat_thermal.checking.poses import Verdict, judged
from splat_thermal.fitting.first_values import guessed_timing
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RefineSettings, RunSettings, SensorSettings
from splat_thermal.sfm.placing import place


def located(settings: RunSettings) -> DataSettings:
    """The `data` settings, with a built-in scene simulated and its root filled in."""
    if not settings.simulates:
        return settings.data
    from splat_thermal.jobs.simulating import built_in

    return replace(settings.data, root=str(built_in(str(settings.data.scene), settings.simulation)))


def opened_capture(settings: RunSettings) -> Capture:
    """As it is read: with all its frames, and unchecked."""
    return open_capture(located(settings))


def _as_it_is(settings: RunSettings) -> RunSettings:
    """A rival's simpler sensor would give it worse poses, or find fault with them, which is not what is compared."""
    rival = "sensor.tau" in settings.method.lacks
    return replace(settings, sensor=SensorSettings(), refine=RefineSettings()) if rival else settings


def judgement(capture: Capture, settings: RunSettings) -> Verdict:
    return judged(capture, _as_it_is(settings), settings.refine.time_offset)


def completed(capture: Capture, settings: RunSettings) -> Capture:
    """With the poses and the lens that it came without."""
    sensor = _as_it_is(settings).sensor
    return place(capture, settings.data, guessed_timing(sensor, capture.thermal), sensor.readout is None)


def placed(capture: Capture, settings: RunSettings) -> Capture:
    """With poses that have passed the checks, and with just the frames that a fit has."""
    if capture.poses is not None and capture.calibrated:
        return completed(judgement(capture, settings).capture, settings)
    if capture.poses is not None:  # Poses on another clock are refused before the search for a lens.
        only_covered(capture, coverage(capture, Trajectory.through(capture.poses)))
    capture = completed(capture, settings)
    return capture if capture.placement.source == "thermal" else judgement(capture, settings).capture
