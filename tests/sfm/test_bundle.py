"""The bundle adjustment, on exact sightings from a rolling shutter whose path is a formula."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse, rigid, transform
from splat_thermal.sfm.bundle import Bundle, adjust
from splat_thermal.sfm.tracks import Sightings

READOUT = 0.015


def path(times):
    waves = np.sin(times[:, None] * [5, 7, 4] + [0, 1, 2])
    return rigid(Rotation.from_rotvec(0.25 * waves).as_matrix(), 0.5 * np.cos(times[:, None] * [3, 4, 2]))


def exact_bundle(lens):
    points = np.random.default_rng(0).uniform([-3, -3, 3], [3, 3, 7], (200, 3))
    stamps_ns = np.arange(50) * 20_000_000
    frames, which = np.divmod(np.arange(len(stamps_ns) * len(points)), len(points))
    pixels = np.zeros((len(frames), 2))
    for _ in range(6):  # A point's row decides its time, and its time its row.
        times = stamps_ns[frames] * 1e-9 + READOUT * (pixels[:, 1].clip(0, lens.height) / lens.height - 0.5)
        local = transform(inverse(path(times)), points[which])
        pixels = lens.project(torch.from_numpy(local[:, :2] / local[:, 2:])).numpy()
    inside = ((pixels > 0) & (pixels < [lens.width, lens.height])).all(1) & (np.abs(local[:, :2]) < local[:, 2:]).all(1)
    seen = Sightings(frames, which, pixels).only(inside)
    return Bundle(Poses(stamps_ns, path(stamps_ns * 1e-9)), points, lens, READOUT, seen)


@pytest.mark.parametrize("model", ["radtan", "equidistant"])
def test_it_finds_the_lens_and_the_readout_among_outliers(model):
    truth = exact_bundle(Lens(320, 256, (300, 303, 161, 126), model, (-0.1, 0.02, 0, 0)))
    assert np.median(truth.errors()) < 0.01
    rng, seen = np.random.default_rng(1), truth.sightings
    noise = rng.normal(0, np.where(rng.random((len(seen), 1)) < 0.1, 10, 0.1), seen.pixels.shape)
    start = replace(
        truth.moved(rng.normal(0, 0.003, (50, 6)), rng.normal(0, 0.05, (200, 3))),
        lens=Lens(320, 256, (285, 285, 159.5, 127.5), model),
        readout=0.0,
        sightings=replace(seen, pixels=seen.pixels + noise),
    )
    found = adjust(start, 20, lens=True, readout=True)
    assert found.readout == pytest.approx(READOUT, abs=4e-4)
    assert found.lens.intrinsics == pytest.approx(truth.lens.intrinsics, abs=1)
    assert np.median(replace(found, sightings=seen).errors()) < 0.06

    fixed = adjust(start, 1, lens=False, readout=False)
    assert fixed.lens == start.lens and fixed.readout == 0
