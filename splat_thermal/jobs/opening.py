"""From a run's settings to its recording."""

from dataclasses import replace

from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.recording import Capture
from splat_thermal.fitting.first_values import guessed_timing
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import RunSettings, SensorSettings
from splat_thermal.sfm.placing import place


def located(settings: RunSettings) -> DataSettings:
    """The `data` settings, with a built-in scene simulated and its root filled in."""
    if not settings.simulates:
        return settings.data
    from splat_thermal.jobs.simulating import built_in

    return replace(settings.data, root=str(built_in(str(settings.data.scene), settings.simulation)))


def placed_capture(settings: RunSettings) -> Capture:
    """With poses, and with just the frames that a fit has."""
    capture = open_capture(data := located(settings))
    # A rival's simpler sensor would give it worse poses, which is not what is being compared.
    sensor = SensorSettings() if "sensor.tau" in settings.method.lacks else settings.sensor
    return place(capture, data, guessed_timing(sensor, capture.thermal), sensor.readout is None)
