"""How long a fit runs, on which frames, at what rates, and how far its scene may grow."""

import math
from functools import lru_cache

import numpy as np

from splat_thermal.settings.run import RunSettings

GROWTH = 2.5  # The scene may end with this many Gaussians for each seed.
ROUNDS = 12  # Of densification,
FIRST_ROUND, LAST_ROUND = 0.08, 0.55  # and when they fall, as shares of the fit.
FIRST_MERGE = 0.02  # Before this the scene is too rough to correct poses by.
ROUGHNESS = 2.4  # A step's key views each serve so many times the usual parallax. More steps are worth more than keys.
FINENESS = 0.3  # That factor in a long fit, where further steps gain nothing unless they are more exact.
SOFT_UNTIL = 0.2  # Until then, the scene is softer than the frames.
ALWAYS_UNTIL, EVERY = 0.1, 3  # Until then all visits calibrate, and afterwards one in so many,
SOUND = 0.3  # unless the given poses are wrong by more pixels than this. Sound ones settle with half as many.
SETTLING = 0.4  # The share of the fit, at its end, over which all rates fall,
SETTLING_BIN_PIXELS = 0.75  # and the kernel's bins are this fine. The scene takes up the blur that coarser ones miss.
LEAST_STEPS, STEPS_PER_VIEW = 1500, 200
FEWEST_VISITS, MOST_VISITS = 1.5, 25  # To each frame. With more, a few stills are learned by heart.
AMPLE_SIGHTINGS = 15  # Frames that show each thing.
BETAS = 0.8, 0.99
POSITION_RATES = 0.5, 0.025  # Pixels, at the start and at the end.
SHAPE_RATES = [0.08] * 7 + [0.12, 0.006]  # The rotation and the scales, the opacity, the value.


def held_out(count: int, every: int | None) -> np.ndarray:
    """`[count]` bool: the frames that are kept for scoring. The first is always fitted."""
    return np.arange(count) % every == every - 1 if every else np.zeros(count, bool)


def default_steps(frames: int, views: float) -> int:
    """`views` is how many frames it would take to see the whole scene once."""
    return int(
        round(np.clip(LEAST_STEPS + STEPS_PER_VIEW * views, FEWEST_VISITS * frames, MOST_VISITS * max(frames, 10)), -1)
    )


def parallax_factor(rough: bool, lengths: float) -> float:
    """Key views grow finer as a fit goes from one default length to two."""
    care = min(max(lengths - 1, 0), 1)
    return (ROUGHNESS if rough else 1) ** (1 - care) * FINENESS**care


@lru_cache(2)
def shuffled(seed: int, lap: int, count: int) -> np.ndarray:
    """The order of one pass over all frames. It follows from the pass's number, so a fit can resume anywhere."""
    return np.random.default_rng([seed, lap]).permutation(count)


def lag_turn(turn: int, progress: float) -> tuple[bool, bool]:
    """Whether a step is to tell of tau, and whether it is to carry nothing for that.

    The sooner tau is right, the less of its error the scene takes up. A rough scene's flaws would be explained by the
    carried frame, and draw tau up. Later, steps with and without the carry have slight biases of opposite signs.
    """
    tells = _due(turn, progress, EVERY)
    return tells, tells and (progress < SOFT_UNTIL or turn % (2 * EVERY) == 0)


def calibrates(turn: int, progress: float, doubt: float) -> bool:
    """Whether a visit also corrects the poses and the timing. `doubt` is how wrong the given poses are, in pixels.

    `turn` goes up by one from each frame to the next, and from each pass to the next.
    """
    before, settling = (EVERY, 2 * EVERY) if doubt <= SOUND else (1, EVERY)
    return _due(turn, progress, settling if settles(progress) else before)


def _due(turn: int, progress: float, every: int) -> bool:
    return progress < ALWAYS_UNTIL or turn % every == 0


def settles(progress: float) -> bool:
    return progress >= 1 - SETTLING


def merge_every(frames: int) -> int:
    return max(min(10, frames), frames // 20)


def rounds_due(progress: float) -> int:
    return min(max(math.ceil((progress - FIRST_ROUND) / (LAST_ROUND - FIRST_ROUND) * (ROUNDS - 1)), 0), ROUNDS)


def pace(progress: float) -> float:
    return min(1.0, (1 - progress) / SETTLING + 0.03)


def _paced(full: dict[str, list[float]], progress: float) -> dict[str, list[float]]:
    return {name: [rate * pace(progress) for rate in rows] for name, rows in full.items()}


def haste(frames: int, views: float) -> float:
    """A share of the scene's rates, and squared, of its growth. In full they would learn a few stills by heart."""
    return float(np.clip((frames / views / AMPLE_SIGHTINGS) ** 0.5, 0.3, 1))


def scene_rates(progress: float, haste: float) -> dict[str, list[float]]:
    """Adam's, for each row of the Gaussians' tables."""
    first, last = POSITION_RATES
    rates = [first * (last / first) ** progress] * 3 + SHAPE_RATES
    return _paced({"table": [haste * rate for rate in rates], "background": [0.001]}, progress)


def sensor_rates(
    settings: RunSettings, estimated: list[str], progress: float, steps: int = 0
) -> dict[str, list[float]]:
    """Adam's, for each row of the sensor's tables. Times are in seconds, and the lens's changes are in pixels.

    The offsets start fast, as a running mean would: until they are known, the scene takes them for its own.
    """
    shifts = "time_offset" in estimated and not settings.refine.poses  # Otherwise it is found along with the poses.
    full = {
        "response.pattern": [(3e-4 + 0.12 / (30 + steps)) * settings.sensor.offset, 1e-4 * settings.sensor.gain],
        "retiming": [
            rate * 0.2**progress
            for rate in (1e-4 * ("tau" in estimated), 1e-4 * ("readout" in estimated), 3e-5 * shifts)
        ],
        "relensing": [0.005 * ("lens" in estimated)] * 5,
        "motion.velocities": [0.01 * settings.method.velocities] * 6,
    }
    return _paced(full, progress)
