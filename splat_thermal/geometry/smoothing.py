"""Takes the jitter out of measured poses, by as much as they show that they have."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

ORDER = 3  # Jerk is penalised, so steady turns and accelerations pass unchanged.
LOWEST_CUTOFF_HZ = 3.0  # Slower wobble is real motion, however much it looks like noise in sparse poses.


def smooth(times: np.ndarray, values: np.ndarray, lowest_cutoff_hz: float = LOWEST_CUTOFF_HZ) -> np.ndarray:
    """A Whittaker smoother of `values [N, D]`, its strength chosen by generalised cross-validation.

    Exact values come back all but unchanged.
    """
    count = len(times)
    if count < 16:
        return values
    step = float(np.median(np.diff(times)))
    strongest = (2 * np.pi * lowest_cutoff_hz * step) ** (-2 * ORDER)
    if strongest < 1e-2:
        return values
    identity = derivative = sparse.eye_array(count, format="csr")
    for order in range(1, ORDER + 1):
        spans = np.maximum((times[order:] - times[:-order]) / (order * step), 0.1)
        derivative = sparse.diags_array(1 / spans) @ (derivative[1:] - derivative[:-1])
    penalty = derivative.T @ derivative
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (count, 16))  # They estimate the smoother's trace.
    centre = values.mean(0)

    def attempt(strength: float) -> tuple[float, np.ndarray]:
        solve = splu((identity + strength * penalty).tocsc()).solve
        fitted = solve(values - centre) + centre
        return np.square(fitted - values).sum() / np.mean(probes * (probes - solve(probes))) ** 2, fitted

    return min(map(attempt, np.geomspace(1e-4, min(strongest, 1e10), 24)), key=lambda result: result[0])[1]
