"""What the frames' numbers stand for, and frames whose numbers were bent or covered."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD

from splat_thermal.capture import exif
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.values import Values, stated
from splat_thermal.errors import InputError
from splat_thermal.settings.data import DataSettings, PlanckSettings
from tests.capture.writers import PLANCK, write_flir

CELSIUS = np.random.default_rng(0).uniform(-5, 25, (4, 32, 48))
CELSIUS[:, 10:13, 10:13] = 350
FLIR_XMP = b"<x><Camera:TlinearGain>%.2f</Camera:TlinearGain></x>"
GDAL = '<GDALMetadata><Item role="unittype">K</Item><Item role="scale">0.02</Item></GDALMetadata>'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(numbers, tags=(), metadata=None, **data):
    tifffile.imwrite("a.tif", numbers, photometric="minisblack", extratags=tags, metadata=metadata)
    (data := DataSettings(frames="a.tif", fps=10, **data)).check()
    return open_capture(data)


def whole(numbers):
    return np.round(numbers).astype(np.uint16 if numbers.min() >= 0 else np.int16)


def flir_counts(celsius):
    return PLANCK["r1"] / PLANCK["r2"] / np.expm1(PLANCK["b"] / (celsius + 273.15)) - PLANCK["o"]


@settings(derandomize=True, max_examples=30)
@given(st.floats(-100, 2000), st.sampled_from(["°C", "Kelvin", "degF"]), st.floats(0.001, 1))
def test_counts_lead_back_to_the_temperature_and_to_the_files_number(celsius, unit, per_count):
    values = stated(unit, per_count, -7)
    counts = values.counts(np.array(celsius))
    degrees = {"°C": celsius, "Kelvin": celsius + 273.15, "degF": 1.8 * celsius + 32}[unit]
    assert values.shown(counts) == pytest.approx(celsius, abs=1e-6)
    assert values.stored(counts) * per_count - 7 == pytest.approx(degrees, abs=1e-6)
    assert np.isfinite(values.shown(np.array([-1e9, 0, 1e30]))).all()


@pytest.mark.parametrize(
    ("numbers", "how", "step"),
    [
        (CELSIUS.astype("f4"), {"unit": "celsius"}, 0),
        (CELSIUS + 273.15, {"metadata": {"unit": "K"}}, 0),
        (whole((CELSIUS + 273.15) * 100), {"unit": "kelvin", "per_count": 0.01}, 0.01),
        (whole((CELSIUS + 100) * 40), {"unit": "celsius", "per_count": 0.025, "at_zero": -100}, 0.025),
        (whole(CELSIUS * 10), {"unit": "celsius", "per_count": 0.1}, 0.1),
        (whole((CELSIUS + 273.15) * 25), {"tags": [(700, "B", None, FLIR_XMP % 0.04, False)]}, 0.04),
        (whole((CELSIUS + 273.15) * 50), {"tags": [(42112, "s", 0, GDAL, False)]}, 0.02),
    ],
)
def test_temperatures_are_fitted_in_radiance_and_come_back(numbers, how, step):
    capture = read(numbers, **how)
    counts, values = capture.thermal.frames.sample(4), capture.values
    assert (values.unit, values.floating) == ("°C", not step)
    np.testing.assert_allclose(values.shown(counts), CELSIUS, atol=step / 2 + 1e-4)
    np.testing.assert_allclose(values.stored(counts), numbers, atol=0.01)
    radiance = 1 / np.expm1(14388 / 10 / (CELSIUS + 273.15))  # At 10 um.
    np.testing.assert_allclose(counts / counts.mean(), radiance / radiance.mean(), rtol=0.002)


def test_counts_with_planck_constants_stay_as_they_are():
    raw = whole(flir_counts(CELSIUS.clip(max=100)))
    capture = read(raw, planck=PlanckSettings(PLANCK["r1"] / PLANCK["r2"], PLANCK["b"], o=-PLANCK["o"]))
    np.testing.assert_array_equal(capture.thermal.frames.sample(4), raw, strict=True)
    np.testing.assert_allclose(capture.values.shown(raw), CELSIUS.clip(max=100), atol=0.01)


def test_no_temperature_is_invented():
    kelvin = whole((CELSIUS + 273.15) * 25)
    assert read(kelvin).values == read(kelvin.astype(np.int32)).values == Values()
    assert read(kelvin, [(700, "B", None, FLIR_XMP % 0, False)]).values == Values()
    assert read(kelvin, [(700, "B", None, FLIR_XMP % 0.04, False)], unit="counts").values == Values()


@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_floats_of_no_unit_come_back_to_the_last_bit(scale):
    capture = read(numbers := (CELSIUS * scale).astype("f4"))
    counts = capture.thermal.frames.sample(4)
    assert (capture.values.unit, capture.values.floating) == ("counts", True)
    assert 500 < np.ptp(np.percentile(counts, [1, 99])) < 2000
    assert "data.unit" in capture.notes[0]
    np.testing.assert_array_equal(capture.values.shown(counts), numbers)


@pytest.mark.parametrize(
    ("numbers", "data", "message"),
    [
        (CELSIUS, {"unit": "kelvin"}, "no temperature of a scene"),
        (whole(CELSIUS), {"unit": "celsius"}, "data.per_count"),
        (CELSIUS, {"per_count": 0.01}, "need the unit"),
        (CELSIUS, {"unit": "rankine"}, "Choose from"),
        (CELSIUS, {"planck": PlanckSettings(r=1e6)}, "both data.planck.r and data.planck.b"),
        (np.where(CELSIUS > 100, np.nan, CELSIUS), {}, "NaN.*data.mask"),
        (np.where(CELSIUS > 100, -9999, CELSIUS), {"unit": "celsius"}, "no data.*data.mask"),
    ],
)
def test_a_scale_that_cannot_be_right_is_refused(numbers, data, message):
    with pytest.raises(InputError, match=message):
        read(numbers, **data)


def test_flir_jpegs_give_temperatures_times_and_places():
    celsius, tags = CELSIUS.clip(max=100), Image.Exif()
    for index, (frame, emissivity) in enumerate(zip(celsius, [1, 0.9, 0.9, 0.6], strict=True)):
        place = {GPS.GPSLatitude: (48, 30, index), GPS.GPSLongitude: (11, 15, 0), GPS.GPSAltitude: 520}
        tags[IFD.GPSInfo] = place | {GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "W"}
        raw = emissivity * flir_counts(frame) + (1 - emissivity) * flir_counts(20)
        write_flir(Path(f"FLIR{index}.jpg"), whole(raw), 1.7e9 + index / 4, emissivity, tags)
    Image.new("RGB", (3000, 16), "green").save("FLIR4.jpg")
    capture = open_capture(DataSettings(frames="."))
    assert "differ in their emissivity" in capture.notes[0]
    assert "1 pictures among the radiometric JPEGs" in capture.notes[1]
    counts = capture.thermal.frames.sample(4)
    np.testing.assert_allclose(capture.values.shown(counts), celsius, atol=0.02)
    np.testing.assert_allclose(counts, flir_counts(celsius), atol=1)
    assert capture.thermal.stamps_ns.tolist() == [17 * 10**17 + index * 250_000_000 for index in range(4)]
    np.testing.assert_allclose(exif.fixes(capture.thermal.frames.files)[3], [48.5 + 3 / 3600, -11.25, 520])


@pytest.fixture(scope="module")
def linear(small_root):
    """8-bit frames under linear automatic gain."""
    frames = open_capture(DataSettings("indoor_fast", str(small_root))).thermal.frames.sample(12)
    low, high = np.percentile(frames, [1, 99], axis=(1, 2), keepdims=True)
    return (255 * (frames - low) / (high - low)).clip(0, 255).astype(np.uint8)


def test_equalised_frames_are_refused_even_when_compressed_and_linear_ones_are_not(linear):
    assert not read(linear).notes
    equalised = np.array([cv2.imdecode(cv2.imencode(".jpg", cv2.equalizeHist(frame))[1], 0) for frame in linear])
    with pytest.raises(InputError, match="histogram-equalised"):
        read(equalised)
    assert read(equalised, unit="counts").values == Values()
    assert "partly histogram-equalised" in read((0.7 * equalised + 0.3 * linear).astype(np.uint8)).notes[0]


def test_a_mask_hides_an_overlay_at_any_scale():
    mask = np.ones((32, 48), bool)
    mask[9:14, 9:14] = False
    Image.fromarray(mask).save("mask.png")
    Image.fromarray(np.dstack([mask * 0 + 255, mask * 255]).astype(np.uint8)).save("alpha.png")
    np.save("mask.npy", mask)
    overlaid = np.where(mask, CELSIUS, np.nan)
    for name in ("mask.png", "alpha.png", "mask.npy"):
        capture = read(overlaid, mask=name, unit="celsius")
        shown = capture.values.shown(capture.thermal.frames.sample(4))
        np.testing.assert_array_equal(capture.thermal.mask, mask)
        np.testing.assert_allclose(shown[:, mask], CELSIUS[:, mask], atol=1e-4)
        assert -5 < shown.min() < shown.max() < 25
    half = read(overlaid, mask="mask.png", scale=0.5).thermal.mask
    np.testing.assert_array_equal(half, mask.reshape(16, 2, 24, 2).all((1, 3)))
    for wrong, message in ((mask[:20], "48x20, and the frames are 48x32"), (~mask, "white where the scene shows")):
        Image.fromarray(wrong).save("wrong.png")
        with pytest.raises(InputError, match=message):
            read(CELSIUS, mask="wrong.png")
