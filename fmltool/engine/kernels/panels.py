"""Panels: stretches of an axis on which a smooth function is known at eight Lobatto nodes.

Within a panel, positions run from −1 to 1.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.elementary import polynomial

NODE_COUNT = 8
_INNER = (0.20929921790247888, 0.5917001814331423, 0.8717401485096066)  # where P₇′ = 0
NODES = (-1.0, *(-node for node in reversed(_INNER)), *_INNER, 1.0)
_TO_POWERS = np.linalg.inv(np.vander(NODES))
_SEVENTH, _SIXTH = tuple(_TO_POWERS[0] / 64), tuple(_TO_POWERS[1] / 32)
_MEAN = tuple(np.array([0, 1 / 7, 0, 1 / 5, 0, 1 / 3, 0, 1]) @ _TO_POWERS)
_TILT = tuple(np.multiply(_MEAN, NODES))


@formula
def _dot(weights: tuple[float, ...], values: Floats) -> float:
    total = 0.0
    for node in range(NODE_COUNT):
        total += weights[node] * values[node]
    return total


@kernel
def mean_and_tilt(values: Floats) -> tuple[float, float]:
    """The means of f(u) and of u f(u)."""
    return _dot(_MEAN, values), _dot(_TILT, values)


@kernel
def roughness(values: Floats) -> float:
    """The size of the last two Chebyshev terms, which bounds the error of a smooth function."""
    return abs(_dot(_SEVENTH, values)) + abs(_dot(_SIXTH, values))


@kernel
def highest(values: Floats) -> tuple[float, int]:
    """The greatest value, and its node."""
    greatest, best = values[0], 0
    for node in range(1, NODE_COUNT):
        greatest, best = (values[node], node) if values[node] > greatest else (greatest, best)
    return greatest, best


@kernel
def fit(values: Floats, powers: Floats) -> None:
    """The polynomial through the values, with its highest power first."""
    for power in range(NODE_COUNT):
        total = 0.0
        for node in range(NODE_COUNT):
            total += _TO_POWERS[power, node] * values[node]
        powers[power] = total


@kernel
def solve(powers: Floats, level: float, low: float, high: float) -> float:
    """Where a polynomial passes a level between two places (the Illinois method)."""
    at_low, at_high = polynomial(powers, low) - level, polynomial(powers, high) - level
    if (at_low > 0) == (at_high > 0):
        return low if abs(at_low) < abs(at_high) else high
    for _ in range(40):
        guess = high - at_high / (at_high - at_low) * (high - low)
        at_guess = polynomial(powers, guess) - level
        if abs(at_guess) <= 1e-11 * abs(at_high - at_low) or abs(guess - high) < 1e-11:
            return guess
        if (at_guess > 0) == (at_high > 0):
            at_low /= 2
        else:
            low, at_low = high, at_high
        high, at_high = guess, at_guess
    return high


@kernel
def summit(values: Floats, powers: Floats) -> tuple[float, float]:
    """The place and height of the highest point. `powers` is room for two polynomials."""
    height, best = highest(values)
    fit(values, powers)
    slope = powers[NODE_COUNT : 2 * NODE_COUNT - 1]
    for power in range(NODE_COUNT - 1):
        slope[power] = powers[power] * (NODE_COUNT - 1 - power)
    place = solve(slope, 0.0, NODES[max(best - 1, 0)], NODES[min(best + 1, NODE_COUNT - 1)])
    peak = polynomial(powers[:NODE_COUNT], place)
    return (place, peak) if peak > height * (1 + 1e-12) else (NODES[best], height)


@kernel
def reach(values: Floats, mean: float, powers: Floats) -> float:
    """The place up to which the function has the area that this mean gives the whole panel."""
    fit(values, powers)
    for power in range(NODE_COUNT):
        powers[power] /= NODE_COUNT - power
    powers[NODE_COUNT] = 0.0
    integral = powers[: NODE_COUNT + 1]
    return solve(integral, polynomial(integral, -1.0) + 2 * mean, -1.0, 1.0)


@kernel
def is_level(values: Floats) -> bool:
    """The ends do not count, as a cut is only so exact."""
    level = True
    for node in range(2, NODE_COUNT - 1):
        level &= abs(values[node] - values[1]) <= 1e-12 * values[1]
    return level
