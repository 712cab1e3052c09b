from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from splat_thermal.capture.defects import bad_pixels, frozen_frames
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.habits import plainly_mended, read_plates, unmended, without_habits
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.plates import find_plates
from splat_thermal.capture.sources import open_frames
from splat_thermal.errors import InputError
from splat_thermal.fitting import inputs
from splat_thermal.fitting.run_folder import fitted_capture
from splat_thermal.settings.data import DataSettings
from splat_thermal.storage import digest


@pytest.fixture(scope="module")
def capture(small_root):
    return open_capture(DataSettings("indoor_fast", str(small_root)))


@pytest.fixture
def images(capture):
    return capture.thermal.frames.sample(1000)


def frames_of(images):
    images = np.round(images).astype(np.uint16)
    return Frames(images.__getitem__, np.arange(len(images)), images.shape[:0:-1], digest(images.tobytes()))


def showing(capture, images, **changes):
    return without_habits(replace(capture, thermal=replace(capture.thermal, frames=frames_of(images)), **changes))


def uneven(images):
    """Through a sensor whose pixels differ by 3% in gain and 200 counts in offset, with noise."""
    rng, shape = np.random.default_rng(0), np.shape(images)
    gain, offset = rng.normal(size=(2, *shape[1:]))
    return 23000 + (1 + 0.03 * gain) * (images - 23000.0) + 200 * offset + rng.normal(0, 2, shape)


def plate(counts, like):
    return np.full((20, *like.shape[1:]), counts)


def test_a_sound_camera_is_left_as_it_is(capture):
    assert capture.notes == ()
    assert not bad_pixels(capture.thermal.frames).any()


def test_dead_hot_and_flickering_pixels_take_their_neighbours_values(capture, images):
    rng, broken = np.random.default_rng(1), images.copy()
    broken[:, 10, 10] = 0
    broken[:, 0, 50] = 23000
    broken[:, 70:72, 30:32] = 65535
    broken[:, 90, 90] += 2000
    broken[:, 100, 20] += (1500 * rng.integers(0, 2, len(images))).astype(np.uint16)
    assert np.array_equal(bad_pixels(frames_of(broken)), (broken != images).any(0))
    cleaned = showing(capture, broken)
    assert "8 dead or flickering" in cleaned.notes[0]
    error = cleaned.thermal.frames.sample(1000).astype(float) - images
    assert np.abs(error[broken != images]).mean() < 20
    assert not error[:, (broken == images).all(0)].any()


def test_frozen_frames_are_left_out_and_counted(capture, images):
    images[21:36] = images[20]
    cleaned = showing(capture, images)
    assert np.array_equal(cleaned.thermal.stamps_ns, np.delete(capture.thermal.stamps_ns, range(21, 36)))
    assert "15 frozen" in cleaned.notes[0]


def test_a_freeze_is_found_through_compression_and_a_rest_is_not_one(images):
    rng = np.random.default_rng(0)
    images[21:36] = images[20] + rng.integers(0, 2, (15, *images.shape[1:]))
    assert np.flatnonzero(frozen_frames(frames_of(images))).tolist() == list(range(21, 36))
    shares = np.sin(np.linspace(0, 2 * np.pi, 60)).clip(min=0) ** 3  # It slows to a rest.
    gliding = images[0] + shares[:, None, None] * (images[9] - images[0].astype(float))
    assert not frozen_frames(frames_of(gliding + rng.normal(0, 1, gliding.shape))).any()


def test_a_small_hot_thing_before_a_resting_camera_is_no_defect(images):
    images[20:] = images[20] + np.random.default_rng(0).integers(0, 6, images[20:].shape)
    images[20:, 50:52, 60:62] += 1500
    assert not bad_pixels(frames_of(images)).any()


def test_plates_among_other_frames_are_found_and_undo_the_pattern(capture, images):
    plates = find_plates(frames_of(uneven(np.concatenate([plate(24500, images), images, plate(22900, images)]))))
    cleaned = showing(capture, uneven(images), plates=plates)
    assert (cleaned.thermal.frames.sample(1000) - images.astype(float)).std() < 3


def test_a_scene_is_not_taken_for_a_plate(images):
    assert find_plates(frames_of(images)) is None
    assert find_plates(frames_of(np.concatenate([plate(24500, images), images]))) is None


def test_named_plates_must_be_uniform_and_in_order(images, tmp_path):
    for name, frames in {"hot": plate(23300, images), "cold": plate(22500, images), "scene": images}.items():
        (tmp_path / name).mkdir()
        Image.fromarray(uneven(frames)[0].astype(np.uint16)).save(tmp_path / name / "0.png")
    size = images.shape[:0:-1]
    plates = {name: open_frames(tmp_path / name) for name in ("hot", "cold", "scene")}
    assert read_plates(plates["hot"], plates["cold"], size).gain.std() == pytest.approx(0.03, rel=0.1)
    for hot, cold in [("cold", "hot"), ("hot", "scene")]:
        with pytest.raises(InputError, match="uniform plate"):
            read_plates(plates[hot], plates[cold], size)


def test_among_a_few_stills_a_dead_pixel_is_found_and_a_small_lamp_is_not(images):
    stills = images[:40:10].copy()
    stills[:, 30, 40] = 0
    stills[:, 60:63, 70:73] += np.outer([15, 100, 15], [15, 100, 15]).astype(np.uint16)
    assert np.argwhere(bad_pixels(frames_of(stills))).tolist() == [[30, 40]]


def test_fine_detail_in_a_few_sharp_frames_is_no_flicker(capture):
    assert not bad_pixels(capture.slow.thermal.frames.thinned(9)).any()


def test_frames_can_be_had_as_they_came_and_as_the_plain_rule_mends_them(capture, images):
    broken = images[::10].copy()  # Too few for the plain rule.
    broken[:, 10, 10] = 0
    frames = showing(capture, broken).thermal.frames
    assert frames[0][10, 10] > 0 and np.array_equal(unmended(frames).sample(99), broken)
    assert np.array_equal(plainly_mended(frames).sample(99), broken)
    images[:, 10, 10] = 0
    stream = showing(capture, images).thermal.scaled(0.5)
    assert np.array_equal(plainly_mended(stream.frames)[3], stream.frames[3])


def test_a_checkpoint_knows_its_frames_whichever_pixels_were_mended_for_it(capture, images):
    images[:, 10, 10] = 0
    few = replace(capture, thermal=capture.thermal.only(np.arange(6)))
    before, now = replace(few, thermal=replace(few.thermal, frames=frames_of(images[:6]))), showing(few, images[:6])
    assert before.thermal.frames[0][10, 10] < now.thermal.frames[0][10, 10]
    state = {"contents": inputs.contents(before)}
    assert inputs.contents(now) == state["contents"] and fitted_capture(state, now, None)
    assert not fitted_capture(state, showing(few, images[1:7]), None)
