"""Whole fits: how soon they reach a score, and what they score."""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import product

from benchmarking.bench import Bench
from benchmarking.scenes import Scene
from benchmarking.search import Reached, Trial, lead, search
from benchmarking.trees import Tree
from splat_thermal.quality.tables import Number, Row


class Entrant:
    """A method on a scene, with the trials that its search has made."""

    def __init__(self, bench: Bench, tree: Tree, scene: Scene, method: str, guess: int) -> None:
        self.bench, self.scene, self.fit = bench, scene, partial(bench.trial, tree, scene, method)
        self.name = method if tree is bench.today else f"{method} at the baseline"
        self.trials = [self.fit(guess)]

    def reach(self, score: float, patience: float = math.inf) -> Reached:
        return search(self.fit, self.trials, score, self.bench.options.trials, patience)

    def row(self, score: float, found: Reached, ours: Reached, goal: str = "") -> Row:
        trials = sorted(self.trials, key=lambda trial: trial.steps)
        return {
            "Scene": self.scene.label,
            "dB": Number(score, 2),
            "Method": self.name,
            "Steps": f"{found.bound} {found.trial.steps:,.0f}",
            "Time": f"{found.bound} {found.trial.seconds:.1f} s",
            "Of it, fitting": f"{found.trial.fitting:.1f} s",
            "thermal is sooner by": "" if found is ours else lead(ours, found),
            "Goal": goal,
            "Trials": "; ".join(f"{t.steps:,} steps, {t.score:.2f} dB, {t.seconds:.1f} s" for t in trials),
        }


@cache
def _thermal(bench: Bench, scene: Scene) -> Entrant:
    return Entrant(bench, bench.today, scene, "thermal", bench.guess("thermal", scene))


@cache
def _raced(bench: Bench, scene: Scene) -> tuple[Entrant, float, Reached]:
    """The baseline's blend, its score, and when thermal has that."""
    blend = Entrant(bench, bench.baseline, scene, "blend", bench.options.blend_steps)
    return blend, blend.trials[0].score, _thermal(bench, scene).reach(blend.trials[0].score)


def race(bench: Bench) -> Iterator[Row]:
    """Time to the score of the baseline's blend."""
    for scene in bench.scenes:
        blend, score, ours = _raced(bench, scene)
        yield _thermal(bench, scene).row(score, ours, ours)
        yield blend.row(score, Reached(blend.trials[0]), ours, "10x")


def rivals(bench: Bench) -> Iterator[Row]:
    """Today's rivals' time to the score of the baseline's blend."""
    for method, scene in product(bench.options.rivals, bench.scenes):
        _, score, ours = _raced(bench, scene)
        rival = Entrant(bench, bench.today, scene, method, bench.guess(method, scene, round(ours.trial.steps)))
        found = rival.reach(score, bench.options.patience * ours.trial.seconds)
        yield rival.row(score, found, ours, bench.goal("5x", "3x") * (method == "blend"))


def to_score(bench: Bench) -> Iterator[Row]:
    """Time to a given score, against thermal at the baseline."""
    for index, scene in enumerate(bench.scenes):
        thermal = _thermal(bench, scene)
        before = Entrant(bench, bench.baseline, scene, "thermal", bench.guess("baseline", scene))
        given = bench.options.scores[index : index + 1]
        score = given[0] if given else before.trials[0].score
        yield thermal.row(score, ours := thermal.reach(score), ours, bench.goal("", "10 s of fitting"))
        yield before.row(score, before.reach(score), ours, bench.goal("3x", ""))


def _told(trial: Trial) -> str:
    return f"{trial.score:.2f} dB, {trial.steps:,} steps, {trial.seconds:.0f} s"


def defaults(bench: Bench) -> Iterator[Row]:
    """Fits of the default length."""
    for scene in bench.scenes:
        now, before = (bench.trial(tree, scene, "thermal", None) for tree in (bench.today, bench.baseline))
        scores: Row = {"Today": _told(now), "Baseline": _told(before), "Change": f"{now.score - before.score:+.2f} dB"}
        yield {"Scene": scene.label, **scores, "Goal": "-0.2 dB or better"}


def long_clip(bench: Bench) -> Iterator[Row]:
    """A long clip, beside a fit three times as long."""
    fit = partial(bench.trial, bench.today, bench.long, "thermal")
    short = fit(bench.guesses["long"][0] if "long" in bench.guesses else None)
    long = fit(3 * int(short.steps))
    scores: Row = {"Fit": _told(short), "Thrice the steps": _told(long), "Gap": f"{long.score - short.score:.2f} dB"}
    yield {"Scene": bench.long.label, **scores, "Goal": bench.goal("", "under 100 s, within 1 dB")}
