"""How a blob moves, from where it is in the frames before and after: as a whole, and pixel by pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from splat_thermal.movers.blobs import Blob, window
from splat_thermal.movers.sightings import UNKNOWN, Sighting

WINDOW, SPREAD = 0.04, 0.015  # Of the frame's width. A limb is matched over the first, and smoothed over the second.
FLAT = 0.01  # Of the outline's squared slope. Where there is less, a pixel moves as the whole does.


@dataclass(frozen=True)
class Match:
    """Of a blob in its `own` frame with the `other` one in `theirs`."""

    blob: Blob
    own: Sighting
    other: Blob
    theirs: Sighting
    shift: np.ndarray  # [2]

    @staticmethod
    def of(blob: Blob, own: Sighting, other: Blob, theirs: Sighting) -> Match:
        guess, reach = (other.centre - blob.centre).round().astype(int), 3 + np.ptp(blob.box, axis=0) // 5
        searched = window(theirs.images[0], blob.grown(reach) + guess)
        costs = cv2.matchTemplate(searched, window(own.images[0], blob.box), cv2.TM_SQDIFF, mask=blob.mask(blob.box))
        y, x = np.unravel_index(costs[1:-1, 1:-1].argmin(), np.subtract(costs.shape, 2))
        before, best, after = np.stack([costs[y + 1, x : x + 3], costs[y : y + 3, x + 1]], 1)
        between = np.clip((before - after) / np.maximum(2 * (before + after - 2 * best), 1e-9), -0.5, 0.5)
        return Match(blob, own, other, theirs, guess - reach + 1 + [x, y] + between)

    def seconds(self, shift: np.ndarray) -> np.ndarray:
        """`[..., 1]`: between the two readings of what moves by `shift [..., 2]`."""
        own, theirs = self.own, self.theirs
        return theirs.time - own.time + theirs.moment(shift[..., 1:]) - own.moment(0)

    def flow(self, box: np.ndarray) -> np.ndarray:
        """`[h, w, 2]`: the shift of each pixel. Only a clear blob's parts can be told apart."""
        whole, width = self.shift.round().astype(int), self.own.noises.shape[1]
        if not (self.blob.stark and self.blob.strong):
            return np.broadcast_to(self.shift, (*np.ptp(box, axis=0)[::-1], 2))
        one, two = _outline(self.blob, self.own, box), _outline(self.other, self.theirs, box + whole)
        start = np.full((*one.shape, 2), self.shift - whole, np.float32)
        side, flags = max(round(WINDOW * width), 5), cv2.OPTFLOW_USE_INITIAL_FLOW
        flow = cv2.calcOpticalFlowFarneback(one, two, start.copy(), 0.5, 2, side, 3, 5, 1.1, flags) - start
        noises = np.maximum(window(self.own.noises, box, UNKNOWN), window(self.theirs.noises, box + whole, UNKNOWN))
        slopes = np.square(np.gradient(one)).sum(0) * (cv2.dilate(noises, np.ones((side, side))) < UNKNOWN)
        sums = cv2.GaussianBlur(np.dstack([flow * slopes[..., None], slopes]), (0, 0), SPREAD * width)
        return self.shift + sums[..., :2] / (sums[..., 2:] + FLAT * sums[..., 2].max() + 1e-9)


def velocity_of(matches: list[Match], otherwise: np.ndarray) -> np.ndarray:
    total = np.zeros(3)
    for match in matches:
        total += np.sign(match.other.frame - match.blob.frame) * np.r_[match.shift, match.seconds(match.shift)]
    return total[:2] / total[2] if total[2] > 0 else otherwise


def strays(matches: list[Match], box: np.ndarray, velocity: np.ndarray, since: np.ndarray) -> np.ndarray:
    """`[h, w, 2]`: how far each pixel is from a path of that `velocity`, `since [h, 1, 1]` seconds after its reading.

    It is on the parabola through its places in the other frames.
    """
    flows = [match.flow(box) for match in matches]
    times = [match.seconds(flow) for match, flow in zip(matches, flows, strict=True)]
    total = np.zeros((*np.ptp(box, axis=0)[::-1], 2), np.float32)
    for flow, time in zip(flows, times, strict=True):
        weight = since / time * math.prod((since - other) / (time - other) for other in times if other is not time)
        total += np.clip(weight, -1, 1) * (flow - velocity * time)
    return total


def values_about(image: np.ndarray, residual: np.ndarray, spread: float) -> np.ndarray:
    """A mover's value about each pixel is that of the pixels nearby that differ most from the scene."""
    strength = np.abs(residual / (np.abs(residual).max() + 1e-9)) ** 3 + 1e-12
    return cv2.GaussianBlur(strength * image, (0, 0), spread) / cv2.GaussianBlur(strength, (0, 0), spread)


def _outline(blob: Blob, seen: Sighting, box: np.ndarray) -> np.ndarray:
    """`[h, w]`: how much of each pixel is the blob's, out of 255. The scene's texture would hold a flow back."""
    image, residual = window(seen.images, box)
    own = residual * blob.mask(box, 1)
    contrast = values_about(image, own, SPREAD * seen.noises.shape[1]) - image + residual
    return 255 * (own * contrast / (contrast**2 + 1e-4)).clip(0, 1)
