"""The shortest fit that reaches a score. Schedules follow a fit's length, so each length is a fit of its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

SLOPE, LEAST_SLOPE = 2.0, 0.5  # dB for each doubling of the steps: until two trials tell, and at least.
OVERSHOOT, LONGEST_LEAP = 1.15, 3.0  # Factors on the steps, so that the next trial falls on the other side.
WIDEST = 2.0  # The ratio of two lengths between which the score may be interpolated.
CLOSE = 0.1  # dB. A trial no further above the score is taken as it is.


@dataclass(frozen=True)
class Trial:
    steps: float
    score: float
    seconds: float  # From the command to its end,
    fitting: float  # and in its steps alone.


@dataclass(frozen=True)
class Reached:
    trial: Trial
    bound: Literal["", "over", "under"] = ""  # Where the true time lies, if no two trials bracket the score.


def bracket(trials: Sequence[Trial], score: float) -> tuple[Trial | None, Trial | None]:
    """The shortest trial that reaches the score, and before it the longest that is shorter."""
    above = min((trial for trial in trials if trial.score >= score), key=lambda trial: trial.steps, default=None)
    shorter = (trial for trial in trials if not above or trial.steps < above.steps)
    return max(shorter, key=lambda trial: trial.steps, default=None), above


def reached(trials: Sequence[Trial], score: float) -> Reached:
    """Between a pair, the score is linear in the logarithm of the steps, and the times are linear in the steps."""
    below, above = bracket(trials, score)
    if not above:
        assert below
        return Reached(below, "over")
    if not below:
        return Reached(above, "under" if above.score > score + CLOSE else "")
    steps = below.steps * (above.steps / below.steps) ** ((score - below.score) / (above.score - below.score))
    share = (steps - below.steps) / (above.steps - below.steps)
    seconds = below.seconds + share * (above.seconds - below.seconds)
    return Reached(Trial(steps, score, seconds, below.fitting + share * (above.fitting - below.fitting)))


def next_steps(trials: Sequence[Trial], score: float, patience: float) -> int | None:
    """None once the answer is known, or a fit of `patience` seconds has fallen short."""
    below, above = bracket(trials, score)
    if above and (above.score <= score + CLOSE or (below and above.steps <= WIDEST * below.steps)):
        return None
    if below and above:
        return round(min(max(reached(trials, score).trial.steps, below.steps * 1.2), above.steps / 1.2))
    last, *others = sorted(trials, key=lambda trial: trial.steps, reverse=not above)
    if not above and last.seconds >= patience:
        return None
    slope = (last.score - others[0].score) / math.log2(last.steps / others[0].steps) if others else SLOPE
    leap = min(2 ** (abs(score - last.score) / max(slope, LEAST_SLOPE)) * OVERSHOOT, LONGEST_LEAP)
    if above:
        return int(last.steps / leap) or None
    return math.ceil(last.steps * min(leap, OVERSHOOT * (1 + (patience - last.seconds) / max(last.fitting, 1e-3))))


def search(fit: Callable[[int], Trial], trials: list[Trial], score: float, most: int, patience: float) -> Reached:
    """Adds up to `most` to the `trials`, of which there must be one."""
    for _ in range(most):
        if (steps := next_steps(trials, score, patience)) is None or steps in [trial.steps for trial in trials]:
            break
        trials.append(fit(steps))
    return reached(trials, score)


def lead(ours: Reached, theirs: Reached) -> str:
    """How many times sooner ours is, with what is known of that ratio."""
    bounds = {theirs.bound, {"over": "under", "under": "over", "": ""}[ours.bound]} - {""}
    return "unknown" if len(bounds) > 1 else " ".join([*bounds, f"{theirs.trial.seconds / ours.trial.seconds:.1f}x"])
