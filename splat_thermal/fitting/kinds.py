"""Which kind of scene a method starts with, and which kind of fit goes with it."""

from splat_thermal.capture.recording import Stream
from splat_thermal.fields.kinds import AnyField
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.marching import NerfFit, seeded_nerf
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.splatting import SplatFit, seeded_gaussians
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.response import Units
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.seeds import Seeds


def start_field(seeds: Seeds, sensor: Sensor, units: Units, settings: RunSettings) -> AnyField:
    if settings.method.nerf:
        return seeded_nerf(seeds, sensor, settings)
    return seeded_gaussians(seeds, units, sensor.motion.depth)


def fit_for(model: Model, stream: Stream, settings: RunSettings) -> Fit:
    return (NerfFit if settings.method.nerf else SplatFit)(model, stream, settings)
