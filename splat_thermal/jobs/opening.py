"""From a run's settings to its recording."""

from dataclasses import replace

from splat_thermal.capture.coverage import coverage, only_covered
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.first_values import guessed_timing
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RunSettings, SensorSettings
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


def placed(capture: Capture, settings: RunSettings) -> Capture:
    """With poses, and with just the frames that a fit has."""
    if capture.poses is not None:
        capture = only_covered(capture, coverage(capture, Trajectory.through(capture.poses)))
    # A rival's simpler sensor would give it worse poses, which is not what is being compared.
    sensor = SensorSettings() if "sensor.tau" in settings.method.lacks else settings.sensor
    return place(capture, settings.data, guessed_timing(sensor, capture.thermal), sensor.readout is None)


def placed_capture(settings: RunSettings) -> Capture:
    return placed(opened_capture(settings), settings)
