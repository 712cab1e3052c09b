import numba
import numpy as np

from splat_thermal.raster.lanes import WIDTH, clamp, exp2, load_some, log2_at_most, store_some


def apply(function, values):
    @numba.njit
    def each(values, results):
        for at in range(0, len(values), WIDTH):
            store_some(results, at, len(values) - at, function(load_some(values, at, len(values) - at)))

    results = np.full(len(values) + WIDTH, -7, np.float32)
    each(np.array(values, np.float32), results)
    assert (results[len(values) :] == -7).all(), "It wrote past the end."
    return results[: len(values)]


def test_exp2_is_accurate_and_stays_clear_of_denormal_numbers():
    x = np.concatenate([np.linspace(-100, 126, 100_003), [-1e-9, -1e30, -np.inf]]).astype(np.float32)
    np.testing.assert_allclose(apply(exp2, x), 2 ** x.astype(float).clip(min=-100), rtol=4e-6)


def test_log2_is_a_close_upper_bound():
    x = np.geomspace(1e-3, 1e3, 100_003).astype(np.float32)
    excess = apply(log2_at_most, x) - np.log2(x.astype(float))
    assert 0 <= excess.min() < excess.max() < 0.09


def test_clamping_makes_any_index_safe():
    within = numba.njit(lambda x: clamp(x, 0.0, 9.0))
    assert apply(within, [np.nan, -np.inf, np.inf, 4.5]).tolist() == [0, 0, 9, 4.5]
