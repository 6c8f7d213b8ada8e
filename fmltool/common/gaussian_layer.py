"""The strengths of rules that multiply Gaussian terms, as logarithms, and their gradients.

A log-strength, −Σ p (x − c)² / 2 with the precision p = 1 / σ², is linear in the powers (1, x, x²)
of a row. So one matrix product gives the strengths of all rules, and another all gradients. That
needs standardised rows; `log_degrees` is accurate in any units.
"""

import numpy as np

from fmltool.common.arrays import Floats

# By the size of a float: the logs of shares that change no sum. Denormal products would be slow.
_NEGLIGIBLE = {4: -30.0, 8: -300.0}


def log_degrees(values: Floats, centers: Floats, sigmas: Floats) -> Floats:
    """Those of each Gaussian, with the values along a new last axis."""
    return ((values - centers[..., None]) / sigmas[..., None]) ** 2 / -2


def powers_of(rows: Floats) -> Floats:
    """1, x and x² for each row. Their type, float32 or float64, is that of the large products."""
    return np.hstack([np.ones_like(rows[:, :1]), rows, rows**2])


def log_strengths(centers: Floats, precisions: Floats, powers: Floats) -> Floats:
    """Rules × rows, from centres and precisions that are rules × inputs."""
    linear = centers * precisions
    constant = (centers * linear).sum(axis=1, keepdims=True)
    factors = np.concatenate([constant / -2, linear, precisions / -2], axis=1, dtype=powers.dtype)
    return factors @ powers.T


def moments(gradient: Floats, centers: Floats, powers: Floats) -> tuple[Floats, Floats]:
    """Σ g (x − c) and Σ g (x − c)² over the rows, for a gradient g by the log-strengths."""
    sums, end = gradient @ powers, centers.shape[1] + 1
    first = sums[:, 1:end] - centers * sums[:, :1]
    return first, sums[:, end:] - centers * (sums[:, 1:end] + first)


def softmax(logs: Floats) -> Floats:
    """Turn log-strengths (rules × rows) into shares of each row's total, in place."""
    logs -= logs.max(axis=0)
    np.maximum(logs, _NEGLIGIBLE[logs.itemsize], out=logs)
    np.exp(logs, out=logs)
    logs /= logs.sum(axis=0)
    return logs
