"""Points that were each seen in two frames, from a bounded sample of a recording whose poses are given."""

from dataclasses import dataclass, replace

import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.geometry.trajectory import STILLS_APART
from splat_thermal.sfm.clearing import Cleared, prepared
from splat_thermal.sfm.features import extract, match
from splat_thermal.sfm.flow import Flow
from splat_thermal.sfm.memory import identity, remembered
from splat_thermal.sfm.pairs import agree
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.tracks import track

BURSTS, BURST_FRAMES = 8, 14  # The frames that are tracked, however long the recording is.
TURN_PER_STEP, LONGEST_STEP = np.radians(1), 0.1  # Slow stretches skip frames, up to this many seconds.
SPANS = (3, 6, 10)  # The steps between two sightings that are compared.
MOST_PAIRS = 4000
LEAST_TRAVEL = 2.0  # Pixels. What moves less may be the fixed pattern.
FEWEST_MATCHES = 20  # Between two stills. Chance gives fewer.


@dataclass(frozen=True)
class Pairs:
    """In random order."""

    posed: Posed  # With only the frames that were looked at.
    frames: np.ndarray  # [2, M]
    rows: np.ndarray  # [2, M]
    rays: np.ndarray  # [2, M, 2]

    def __len__(self) -> int:
        return self.frames.shape[1]

    def only(self, keep: np.ndarray | slice) -> Pairs:
        return Pairs(self.posed, self.frames[:, keep], self.rows[:, keep], self.rays[:, keep])

    @property
    def travel(self) -> np.ndarray:
        """Pixels `[M]`."""
        return np.linalg.norm(self.rays[1] - self.rays[0], axis=1) * self.posed.stream.lens.focal


def sighted_pairs(posed: Posed, tau: float) -> Pairs:
    """Corners tracked through bursts of a video, or features matched between stills. A rough `tau` serves."""
    stills = posed.stream.stills
    stream = prepared(posed.stream.only(neighbours(len(posed.stream), BURSTS) if stills else _bursts(posed)))

    def solve() -> dict[str, np.ndarray]:
        frames, pixels = _matched(stream) if stills else _tracked(stream, tau)
        keep = np.random.default_rng(0).permutation(frames.shape[1])[:MOST_PAIRS]
        return {"frames": frames[:, keep], "pixels": pixels[:, keep]}

    frames, pixels = remembered(solve, "pairs", identity(stream), stills, tau).values()
    return Pairs(replace(posed, stream=stream), frames, pixels[..., 1], stream.lens.unproject(pixels))


def neighbours(count: int, most: int) -> np.ndarray:
    """Up to `most` frames, spread evenly, each followed by the one after it."""
    return (np.unique(np.linspace(0, count - 2, most).astype(int))[:, None] + [0, 1]).ravel()


def apart(stream: Stream, length: int) -> Stream:
    """With a break in time after every `length` frames, so that nothing is followed across it."""
    steps = np.diff(stream.stamps_ns, prepend=stream.stamps_ns[0])
    steps[length::length] = round(2e9 * STILLS_APART)
    return replace(stream, stamps_ns=stream.stamps_ns[0] + steps.cumsum())


def _bursts(posed: Posed) -> np.ndarray:
    """Runs of frames `[B * BURST_FRAMES]`: from each stretch of the recording, one where the turning changes most."""
    count, rates, period = len(posed.stream), posed.turn_rates(), posed.stream.period
    stride = int(min(TURN_PER_STEP / (np.median(rates) * period + 1e-12), LONGEST_STEP / period))
    stride = max(min(stride, count // (BURSTS * BURST_FRAMES // 2)), 1)
    if count < 2 * stride * BURST_FRAMES:
        return np.arange(count)
    chosen = []
    for stretch in np.array_split(np.arange(count), min(BURSTS, count // (stride * BURST_FRAMES))):
        runs = np.lib.stride_tricks.sliding_window_view(stretch, stride * BURST_FRAMES)[:, ::stride]
        chosen.append(runs[rates[runs].std(1).argmax()])
    return np.concatenate(chosen)


def _tracked(stream: Stream, tau: float) -> tuple[np.ndarray, np.ndarray]:
    stream = apart(stream, BURST_FRAMES)
    seen = track(Cleared(stream, Flow.of(stream), tau))[0]
    order = np.lexsort([seen.frames, seen.points])
    both = np.hstack([np.stack([order[:-span], order[span:]]) for span in SPANS])
    both = both[:, seen.points[both[0]] == seen.points[both[1]]]
    return seen.frames[both], seen.pixels[both]


def _matched(stream: Stream) -> tuple[np.ndarray, np.ndarray]:
    frames, pixels = [np.empty((2, 0), int)], [np.empty((2, 0, 2))]
    for pair in np.arange(len(stream)).reshape(-1, 2):
        a, b = (extract(stream.frames[frame], stream.mask) for frame in pair)
        ours, theirs = match(a, b).T
        ends = np.stack([a.pixels[ours], b.pixels[theirs]])
        ends = ends[:, np.linalg.norm(ends[1] - ends[0], axis=1) > LEAST_TRAVEL]
        before, after = stream.lens.unproject(ends)
        if (sound := agree(before, after, stream.lens.focal, True)).sum() >= FEWEST_MATCHES:
            frames.append(pair[:, None].repeat(sound.sum(), 1))
            pixels.append(ends[:, sound])
    return np.hstack(frames), np.hstack(pixels)
