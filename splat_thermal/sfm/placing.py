"""Gives a capture the poses and the lens that it came without."""

from dataclasses import replace

from splat_thermal.capture.recording import Capture
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import Timing


def place(capture: Capture, data: DataSettings, sensor: Timing, free_readout: bool = False) -> Capture:
    """The capture with poses, and with only the frames that have one. Its `placement` says what was estimated.

    Estimated poses are the thermal camera's at the frames' timestamps, if its timing is `sensor`'s. With
    `free_readout`, `sensor.readout` is only a first guess. A capture that lacks nothing comes back as it is.
    """
    slow = capture.slow
    if capture.poses is not None and capture.calibrated and (slow is None or slow.poses is not None):
        return capture
    # Only now, since pycolmap takes a while to load.
    from splat_thermal.sfm.place_rig import place_by_rig, place_slow_pass
    from splat_thermal.sfm.place_thermal import find_lens, place_by_thermal

    if capture.poses is not None:
        return place_slow_pass(capture) if capture.calibrated else find_lens(capture, sensor, free_readout)
    if len(capture.mono) == 2:
        if placed := place_by_rig(capture):
            if data.distance:
                placed = placed.noting("data.distance is not used: the stereo pair's baseline gives the scale.")
            return placed
        capture = capture.noting("The monochrome pair placed too few frames, so the thermal frames are used instead.")
    return place_by_thermal(replace(capture, mono=(), slow=None), data.distance, sensor, free_readout)
