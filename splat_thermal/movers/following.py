"""Follows a small mover from a frame that shows it well into those where it is faint, cut off, or over a larger one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from splat_thermal.movers import discs
from splat_thermal.movers.backdrops import Clip, bin_count, pitch_for
from splat_thermal.movers.blobs import Blob, crop
from splat_thermal.movers.discs import PLACE, RADIUS, VALUE, VELOCITY, Disc
from splat_thermal.movers.linking import FEWEST_FAINT, MOST_MISSED, Chain

LARGEST = 0.1  # Of the frame's area.
ROUND = 0.1  # The most that a disc may leave unexplained in the frame that it starts from,
STILL_THERE = 0.35  # and in the others.
TELLING = 6.0  # A frame in which the disc would show by fewer standard errors says nothing of it.
SWERVE = 1.5  # Frame widths a second, by which its velocity may change between frames, beyond a quarter of its speed.
TRIAL = 5  # Frames each way, within which a disc must go its own width over the scene.
TRIES = 3  # To start from a chain's blobs, beyond one for each ten of them.

Taken = dict[int, list[tuple[Disc, bool]]]  # Each frame's discs so far, and whether each is at an end of its trail.


def follow(clip: Clip, chains: list[Chain]) -> tuple[list[Chain], list[Blob]]:
    """The chains of discs that start from those chains' blobs, and what is left of the clip's blobs."""
    left, size = {frame: list(blobs) for frame, blobs in clip.blobs.items()}, clip.gaze.size
    trails: list[Chain] = []
    taken: Taken = {}
    for chain in sorted(chains, key=lambda chain: -max(abs(blob.contrast) for blob in chain.blobs)):
        whole = [b for b in chain.blobs if b.area < LARGEST * size.prod() and not b.cut(size).any()]
        tries = TRIES + len(whole) // 10
        for blob in sorted(whole, key=lambda blob: -abs(blob.contrast)):
            if tries and blob in left[blob.frame]:
                if trail := _trail(clip, chain, blob, taken):
                    trails.append(_claimed(clip, trail, left))
                    for index, (streak, disc) in enumerate(trail.items()):
                        taken.setdefault(streak.frame, []).append((disc, index in (0, len(trail) - 1)))
                tries -= not trail
    return trails, [blob for frame in sorted(left) for blob in left[frame]]


def _trail(clip: Clip, chain: Chain, blob: Blob, taken: Taken) -> dict[Blob, Disc] | None:
    if not (first := _first(clip, chain, blob)):
        return None
    ways = [_onward(clip, first, blob, step, taken) for step in (-1, 1)]
    found = {first.streak(clip.sight(blob.frame), 1, blob): first} | dict(
        pair for way in ways for pair in islice(way, TRIAL)
    )
    streaks = sorted(found, key=lambda streak: streak.frame)
    if len(found) < (2 if blob.stark and blob.strong else FEWEST_FAINT):
        return None
    if Chain(streaks, list(clip.gaze.drifts(streaks))).reach(clip.gaze) < 2 * first.numbers[RADIUS] * len(found) / (
        2 * TRIAL + 1
    ):
        return None
    return dict(sorted([*found.items(), *ways[0], *ways[1]], key=lambda pair: pair[0].frame))


def _first(clip: Clip, chain: Chain, blob: Blob) -> Disc | None:
    """The disc that best explains a lone blob. It is tried both ways along the blob, and as its chain goes."""
    seen, points = clip.sight(blob.frame), blob.outline[:, 0].astype(np.float32)
    axes = np.linalg.eigh(np.cov(np.argwhere(blob.mask(blob.box))[:, ::-1].T))[1]
    width, length = np.ptp(points @ axes, axis=0)
    along = axes[:, 1] * (length - width) / max(seen.kernel.duration, 0.005)
    index = chain.blobs.index(blob)
    one, *_, other = [*chain.blobs[max(index - 1, 0) : index + 2], blob][: None if len(chain.blobs) == 1 else -1]
    linked = (other.centre - one.centre) / max(np.ptp(clip.gaze.times[[one.frame, other.frame]]), 1e-9)
    image, residual = crop(seen.images, blob.box)
    peak, time = np.abs(residual * blob.mask(blob.box)).argmax(), seen.time + float(seen.moment(blob.centre[1]))
    radius, fits = max(width / 2 - 0.5, discs.LEAST_RADIUS), []
    for velocity, doubt in ((linked, 0.2), (along, 0.5), (-along, 0.5))[len(chain.blobs) == 1 :]:
        disc = Disc(time, np.r_[blob.centre, velocity, 0, 0, radius, 0, image.flat[peak] + 0.2 * residual.flat[peak]])
        backdrop, bins = clip.backdrop(disc, blob, blob.grown(3), alone=True), bin_count(disc, seen) + 2
        evidence = backdrop.evidence(disc, blob.mask(backdrop.box, 3), bins, pitch_for(blob, bins))
        speed = doubt * (disc.speed + SWERVE * clip.gaze.size[0])
        disc = disc.fitted(evidence, np.r_[radius, radius, speed, speed, 0, 0, radius / 3, 0, abs(blob.contrast)])
        fits.append((evidence.unexplained(disc.explained(evidence)) + 0.01 * doubt, disc))
    unexplained, disc = min(fits, key=lambda fit: fit[0])
    return disc if unexplained < ROUND else None


def _onward(clip: Clip, last: Disc, like: Blob, step: int, taken: Taken) -> Iterator[tuple[Blob, Disc]]:
    """Frames that say nothing are bridged, up to a few in a row. It ends where it meets another disc's path."""
    bridged: list[int] = []
    frame, missed = like.frame, 0
    while missed <= MOST_MISSED and clip.gaze.joined(frame, frame := frame + step):
        disc, telling = _next(clip, last, like, frame)
        missed = 0 if disc else missed + 1
        if disc:
            if any(_meets(disc, *other) for other in taken.get(frame, ())):
                break
            between = last.having(VELOCITY, (disc.numbers - last.numbers)[PLACE] / (disc.time - last.time))
            for at, own in [*((at, between.seen_in(clip.sight(at))) for at in bridged), (frame, disc)]:
                yield own.streak(clip.sight(at), 1, like), own
            bridged, last = [], disc
        elif not telling:
            bridged.append(frame)


def _meets(disc: Disc, other: Disc, ends: bool) -> bool:
    """Whether they are one. In mid-trail, a disc that goes another way is only crossing the other."""
    apart, radius = np.abs(disc.numbers - other.at(disc.time).numbers), disc.numbers[RADIUS]
    return bool((ends or apart[VELOCITY].max() < disc.speed / 2) and max(*apart[PLACE], 2 * apart[RADIUS]) < radius)


def _next(clip: Clip, last: Disc, like: Blob, frame: int) -> tuple[Disc | None, bool]:
    """The disc in a neighbouring frame, if it is there, and whether that frame could tell."""
    seen, size = clip.sight(frame), clip.gaze.size
    guess = last.seen_in(seen)
    since, radius, value = guess.time - last.time, guess.numbers[RADIUS], guess.numbers[VALUE]
    swerve = guess.speed / 4 + SWERVE * size[0] / 2
    streak, reach = guess.streak(seen, 1, like), int(swerve * abs(since)) + 2
    if not np.ptp(streak.grown(reach).clip(0, size), axis=0).all() or streak.area > 2 * LARGEST * size.prod():
        return None, False
    backdrop = clip.backdrop(guess, streak, streak.grown(reach))
    cover, contrast = backdrop.cover(guess)[reach:-reach, reach:-reach], (value - backdrop.values) / backdrop.noises
    contrast /= np.hypot(1, 0.1 * contrast)  # However clear a pixel is, the disc is only so good a likeness.
    shown = contrast**2 * (backdrop.image - backdrop.values) / np.where(contrast, value - backdrop.values, 1)
    match = cv2.matchTemplate(shown.astype(np.float32), cover, cv2.TM_CCORR)
    energy = cv2.matchTemplate(np.square(contrast, dtype=np.float32), cover**2, cv2.TM_CCORR)
    shifts = np.dstack(np.meshgrid(*[np.arange(-reach, reach + 1)] * 2))
    best = np.unravel_index((2 * match - energy - 10 * np.square(shifts / reach).sum(-1)).argmax(), match.shape)
    telling = bool(energy[reach, reach] > TELLING**2)
    if energy[best] < TELLING**2 or match[best] < 0.5 * energy[best]:
        return None, telling
    disc = guess.having(PLACE, guess.numbers[PLACE] + shifts[best])
    disc = disc.having(VELOCITY, (disc.numbers - last.numbers)[PLACE] / since)
    streak, bins = disc.streak(seen, 2 + 0.15 * radius, like), bin_count(disc, seen)
    evidence = backdrop.evidence(disc, streak.mask(backdrop.box), bins, pitch_for(streak, bins))
    if not len(evidence.noises):
        return None, False
    spreads = np.r_[reach, reach, swerve / 3, swerve / 3, 0, 0, 0.05 * radius, 0, 0.03 * abs(like.contrast)]
    disc = disc.fitted(evidence, spreads)
    return disc if evidence.unexplained(disc.explained(evidence)) < STILL_THERE else None, telling


def _claimed(clip: Clip, trail: dict[Blob, Disc], left: dict[int, list[Blob]]) -> Chain:
    """Takes from `left` the blobs that lie on the trail, and trims it from its hosts."""
    chain = Chain()
    for streak, disc in trail.items():
        wide = disc.streak(clip.sight(streak.frame), 2 + 0.15 * disc.numbers[RADIUS], streak)
        rest, outlines = [], [streak.outline]
        for blob in left.get(streak.frame, ()):
            if (shared := blob.shared(wide)) > blob.area / 2 and blob.area - shared < streak.area / 2:
                outlines.append(blob.outline)
            elif shared:
                hosted = clip.backdrop(disc, streak, blob.box).hosted
                rest += blob.parts(blob.mask(blob.box) > wide.mask(blob.box) * (hosted < 0.3))
            else:
                rest.append(blob)
        left[streak.frame] = rest
        chain.blobs.append(own := replace(streak, outline=cv2.convexHull(np.vstack(outlines))))
        chain.discs[own] = disc
    chain.drifts += list(clip.gaze.drifts(chain.blobs))
    return chain
