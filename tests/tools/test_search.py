"""The benchmark's search for the shortest fit, on made-up fits."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.benchmarking.search import Reached, Trial, lead, search


def fits(slope, ceiling=math.inf):
    """They score 40 dB at 1,000 steps, after 20 s of starting and 30 s of steps."""
    return lambda steps: Trial(
        steps, min(40 + slope * math.log2(steps / 1000), ceiling), 20 + 0.03 * steps, 0.03 * steps
    )


@settings(derandomize=True, deadline=None)
@given(st.floats(1, 5), st.integers(200, 5000))
def test_the_time_is_found_in_a_few_trials(slope, guess):
    fit = fits(slope)
    found = search(fit, trials := [fit(guess)], 40, 10, math.inf)
    assert not found.bound and len(trials) <= 5
    assert 999.9 < found.trial.steps <= 1000 * 2 ** (0.1 / slope) + 0.1
    assert found.trial.seconds == pytest.approx(20 + 0.03 * found.trial.steps)


def test_a_good_guess_needs_one_more_trial():
    fit = fits(2)
    assert search(fit, trials := [fit(850)], 40, 10, math.inf).trial.seconds == pytest.approx(50)
    assert len(trials) == 2


def test_a_rival_that_never_gets_there_is_given_up_soon_after_its_time():
    fit = fits(2, ceiling=30)
    found = search(fit, [fit(1000)], 40, 10, patience=200)
    assert found.bound == "over" and 200 <= found.trial.seconds < 240


def test_a_score_that_no_pair_brackets_gives_a_bound():
    fit = fits(2)
    assert search(fit, [fit(4000)], 40, 0, math.inf) == Reached(fit(4000), "under")
    assert search(fit, [fit(500)], 40, 0, math.inf) == Reached(fit(500), "over")


@pytest.mark.parametrize(
    ("ours", "theirs", "told"),
    [
        ("", "", "4.0x"),
        ("", "over", "over 4.0x"),
        ("over", "", "under 4.0x"),
        ("under", "over", "over 4.0x"),
        ("over", "over", "unknown"),
    ],
)
def test_a_ratio_keeps_the_bounds_of_its_times(ours, theirs, told):
    assert lead(Reached(Trial(1, 40, 10, 5), ours), Reached(Trial(1, 40, 40, 5), theirs)) == told
