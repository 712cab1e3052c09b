"""From the numbers in a source's files to counts, which are linear in radiance."""

from dataclasses import astuple, replace

import numpy as np

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.values import LONG_WAVE, ZERO_CELSIUS, Values, stated
from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings

SAMPLED = 8
HOTTEST = 1e5  # °C. More, or less than absolute zero, marks a pixel without data.
USUAL_RANGE = 1000  # Counts that floats of no known unit are spread over, as a camera's own would be.
USUAL_KELVIN = 150, 3000  # What the middle of a scene may be.


def values_of(frames: Frames, given: Values, data: DataSettings) -> Values:
    """The settings come before what the files state, which is `given`. Nothing is guessed from the numbers."""
    sample = frames.sample(SAMPLED)[:, ::3, ::3]
    if not np.isfinite(sample).any():
        raise _not_finite()
    whole, sample = sample.dtype.kind != "f", sample[np.isfinite(sample)]
    low, middle, high = np.percentile(sample, [5, 50, 95]).tolist()
    if given.planck not in (None, LONG_WAVE) and (data.unit or data.planck.r):
        raise InputError("FLIR's radiometric JPEGs hold their own scale. Leave data.unit and data.planck out.")
    if data.planck.r is not None:
        values = Values("°C", planck=astuple(data.planck))
    elif data.unit:
        if whole and data.unit != "counts" and data.per_count is None:
            raise InputError("The frames hold whole numbers. Give the degrees in each, such as data.per_count=0.01.")
        values = stated(data.unit, data.per_count or 1.0, data.at_zero)
    else:
        values = given
    if values.planck:
        kelvin = float(values.shown(counts_of(np.array(middle), values))) + ZERO_CELSIUS
        if not USUAL_KELVIN[0] < kelvin < USUAL_KELVIN[1]:
            raise InputError(
                f"The frames' usual number, {middle:g}, would be no temperature of a scene. "
                "Give its scale with data.unit, data.per_count and data.at_zero, or data.unit=counts."
            )
        return replace(values, floating=not whole)
    if whole and 0 <= sample.min() <= sample.max() < 2**16:
        return Values()
    # A power of two loses nothing.
    return Values(floating=True, step=2.0 ** round(np.log2((high - low or 1) / USUAL_RANGE)))


def in_counts(frames: Frames, values: Values) -> Frames:
    """Whole counts stay as they are. All else becomes float32, so that nothing is rounded or clipped."""
    if values.floating or values.linear:

        def convert(frame: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                counts = counts_of(frame, values).astype(np.float32)
            if not (np.abs(counts) < 1e15).all():
                raise _not_finite()
            return counts

        return frames.mapped(convert, repr(values))
    return frames if frames[0].dtype in (np.uint8, np.uint16) else frames.mapped(_unsigned, "unsigned")


def counts_of(numbers: np.ndarray, values: Values) -> np.ndarray:
    if values.linear is None:
        return numbers / values.step
    celsius = values.linear[0] * numbers + values.linear[1]
    return np.where((celsius > -ZERO_CELSIUS - 1) & (celsius < HOTTEST), values.counts(celsius), np.nan)


def _unsigned(frame: np.ndarray) -> np.ndarray:
    if not 0 <= frame.min() <= frame.max() < 2**16:
        raise InputError(
            f"A frame has numbers from {frame.min()} to {frame.max()}, and the others are 16-bit counts. "
            "If they are temperatures, give data.unit and data.per_count."
        )
    return frame.astype(np.uint16)


def _not_finite() -> InputError:
    return InputError("The frames have pixels that are NaN, infinite or a mark for no data. Cover them with data.mask.")
