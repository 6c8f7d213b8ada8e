"""The Mamdani formulas once more, in plain NumPy on a fine grid, to check the engine against."""

import numpy as np

from fmltool.engine import memberships


def _quotient(top, bottom, otherwise):
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


NORMS = {
    "MIN": np.minimum,
    "PROD": np.multiply,
    "BDIF": lambda p, q: np.maximum(0, p + q - 1),
    "EPROD": lambda p, q: p * q / (2 - (p + q - p * q)),
    "HPROD": lambda p, q: _quotient(p * q, p + q - p * q, 0),
    "NILMIN": lambda p, q: np.where(p + q > 1, np.minimum(p, q), 0),
    "MAX": np.maximum,
    "PROBOR": lambda p, q: p + q - p * q,
    "BSUM": lambda p, q: np.minimum(1, p + q),
    "ESUM": lambda p, q: (p + q) / (1 + p * q),
    "HSUM": lambda p, q: _quotient(p + q - 2 * p * q, 1 - p * q, 1),
    "NILMAX": lambda p, q: np.where(p + q < 1, np.maximum(p, q), 1),
    "custom_SUM": np.add,
}


def grid(variable, cells):
    """The middles and widths of cells whose borders include every position parameter."""
    left, right = variable.domain
    knots = [x for term in variable.terms for x in getattr(term.shape, "positions", ())]
    borders = np.union1d(np.linspace(left, right, cells + 1), np.clip(knots, left, right))
    return (borders[1:] + borders[:-1]) / 2, np.diff(borders)


def accumulated(variable, activation, heights, ys, modifier=None):
    total = np.zeros(len(ys))
    for height, degrees in zip(heights, memberships(variable, ys, modifier), strict=True):
        total = NORMS[variable.accumulation](total, NORMS[activation](height, degrees))
    return total


def defuzzify(variable, activation, heights, modifier=None, cells=100_000):
    """NaN if the set is empty."""
    ys, widths = grid(variable, cells)
    total = accumulated(variable, activation, heights, ys, modifier)
    if not total.any():
        return np.nan
    if variable.defuzzifier == "COG":
        return np.average(ys, weights=total * widths)
    if variable.defuzzifier == "COA":
        below = np.cumsum(total * widths)
        cell = below.searchsorted(below[-1] / 2)
        return ys[cell] + widths[cell] / 2 - (below[cell] - below[-1] / 2) / total[cell]
    top = total >= total.max() * (1 - 1e-13)
    mean = np.average(ys[top], weights=widths[top])
    return {"LM": ys[top][0], "RM": ys[top][-1], "MOM": mean}[variable.defuzzifier]
