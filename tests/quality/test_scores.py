from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from splat_thermal.capture.loading import open_capture
from splat_thermal.fitting.run_folder import load_model
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import rigid
from splat_thermal.quality.baselines import Inversion, Raw
from splat_thermal.quality.references import References, dataset_references, has_neighbour, pinhole, raw_references
from splat_thermal.quality.scores import Subject, score
from splat_thermal.sensor.inversion import unlagged
from splat_thermal.settings.data import DataSettings
from splat_thermal.settings.run import Timing

TIMING = Timing(0.008, 0.01423, 0.0005)


@pytest.fixture(scope="module")
def recording(small_root):
    data = DataSettings("indoor_fast", str(small_root), holdout=20)
    return open_capture(data), data


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.floats(0.001, 0.03), st.floats(0.002, 0.05), st.floats(-1e4, 1e4))
def test_the_inversion_gives_a_ramps_own_value_at_the_age_that_it_states(tau, gap, slope):
    now, earlier = (np.array(23000 + slope * (time - tau)) for time in (0, -gap))
    power, age = unlagged(now, earlier, gap, tau)
    assert power == pytest.approx(23000 - slope * age, abs=1e-6)
    assert 0 < age < gap / 2


def test_the_baseline_is_far_better_than_the_raw_frames(recording):
    references = dataset_references(*recording).thinned(4)
    raw, inverted = (
        score(Subject(kind(recording[0].thermal, TIMING).restore), references) for kind in (Raw, Inversion)
    )
    assert inverted["psnr"] > raw["psnr"] + 4


def test_the_baseline_takes_no_still_scene_for_a_fixed_pattern(recording):
    stream = recording[0].thermal
    scene = stream.frames[0]
    still = replace(stream, frames=stream.frames.mapped(lambda _: scene, "still"))
    assert np.abs(Inversion(still, TIMING).restore(5, stream.lens) - scene).mean() < 6


def test_psnr_is_unclipped_where_the_other_scores_are_clipped(recording):
    references = replace(dataset_references(*recording).thinned(1), counts=(100, 200))
    scores = score(Subject(lambda *_: references.images[0] + 60.0), references)
    assert (scores["psnr"], scores["bias"], scores["ssim"], scores["clipped"]) == pytest.approx((20, 60, 1, 1))


def test_nothing_of_a_held_out_frame_reaches_its_prediction(recording, small_run):
    subject, references = (
        Subject.of(load_model(small_run, torch.device("cpu"))),
        raw_references("held_out", *recording, recording[0].thermal.lens),
    )
    warmer = replace(references, images=references.images.mapped(lambda frame: frame + 200, "warmer"))
    plain, shifted = score(subject, references), score(subject, warmer)
    assert plain["psnr"] > 25
    assert shifted["bias"] == pytest.approx(plain["bias"] - 200)
    assert shifted["psnr_levelled"] == pytest.approx(plain["psnr_levelled"])


def test_the_protocols_range_serves_only_a_camera_at_that_level(recording):
    references, data = dataset_references(*recording), recording[1]
    assert (references.counts, references.peak) == ((22884, 23486), 600)
    cooler = references.images.mapped(lambda frame: frame - 15000, "cooler")
    black, white = References.of("dataset", references.frames, cooler, references.lens, data).counts
    assert 7000 < black < 8000 < white < 9000


def test_one_and_the_same_slow_pose_must_be_near_in_position_and_rotation():
    def poses(*pairs):
        turns = Rotation.from_rotvec([[0, 0, degrees] for _, degrees in pairs], degrees=True).as_matrix()
        return rigid(turns, np.array([[metres, 0, 0] for metres, _ in pairs]))

    fast = poses((0.18, 8.9), (0.2, 0), (0, 9.1), (0, 90), (0, 0))
    fast[-1] = np.nan
    assert has_neighbour(fast, poses((0, 0), (1, 90)), 0.19, 9).tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("scale", [0.5, 0.33, 0.71])
def test_smaller_frames_are_scored_through_the_references_own_pinhole(scale):
    lens = Lens(320, 256, (342, 341.6, 157.6, 129.2), "radtan", (-0.21, 0.17, 0, 0))
    ours, theirs = pinhole(lens.scaled(scale), 320), lens.undistorted().scaled(scale)
    assert (ours.width, ours.height) == (theirs.width, theirs.height)
    assert ours.intrinsics == pytest.approx(theirs.intrinsics, abs=0.01)
