"""Hedges and norms, each as one loop over a block."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.elementary import clamp, exp, log
from fmltool.engine.kernels.shapes import intensify, relax
from fmltool.engine.program import Hedge, Pair

_SLIGHTLY_PEAK = 0.5807904594866827  # the greatest value of min(m^1.25, 1 − m²)


@formula
def _plus(degree: float) -> float:
    power: float = degree * np.sqrt(np.sqrt(degree))
    return power


@kernel
def write_hedge(kind: int, n: Floats, m: Floats, x: Floats, out: Floats, count: int) -> None:
    """Modify the degrees m, which a term has at x. For a term, n is its peak's degree and place."""
    first, second = n[0], n[1]
    if kind == Hedge.CLAMP:
        for row in range(count):
            out[row] = clamp(m[row], first, second)
    elif kind == Hedge.NOT:
        for row in range(count):
            out[row] = 1 - m[row]
    elif kind == Hedge.SCALE:
        for row in range(count):
            out[row] = first * m[row]
    elif kind == Hedge.ANY:
        for row in range(count):
            out[row] = 1.0
    elif kind == Hedge.VERY:
        for row in range(count):
            out[row] = m[row] * m[row]
    elif kind == Hedge.EXTREMELY:
        for row in range(count):
            out[row] = m[row] * m[row] * m[row]
    elif kind == Hedge.PLUS:
        for row in range(count):
            out[row] = _plus(m[row])
    elif kind == Hedge.SOMEWHAT:
        for row in range(count):
            out[row] = np.sqrt(m[row])
    elif kind == Hedge.MORE_OR_LESS:
        for row in range(count):
            out[row] = exp(log(m[row]) / 3)
    elif kind == Hedge.INTENSIFY:
        for row in range(count):
            out[row] = intensify(m[row])
    elif kind == Hedge.SELDOM:
        for row in range(count):
            out[row] = relax(m[row])
    elif kind == Hedge.SLIGHTLY:
        for row in range(count):
            out[row] = intensify(min(_plus(m[row]), 1 - m[row] * m[row]) / _SLIGHTLY_PEAK)
    elif kind == Hedge.NORM:
        for row in range(count):
            out[row] = min(1.0, m[row] / first) if first > 0 else 0.0
    elif kind == Hedge.EXP:
        for row in range(count):
            out[row] = exp(m[row])
    elif kind == Hedge.LOG:
        for row in range(count):
            out[row] = log(m[row])
    else:
        side = 1.0 if kind == Hedge.ABOVE else -1.0
        for row in range(count):
            out[row] = 1 - m[row] if side * (x[row] - second) > 0 else 0.0


@kernel
def write_pair(kind: int, p: Floats, q: Floats, out: Floats, count: int) -> None:
    """Apply a norm. The loops vectorise only if `out` is neither p nor q."""
    if kind == Pair.MIN:
        for row in range(count):
            out[row] = min(p[row], q[row])
    elif kind == Pair.PROD:
        for row in range(count):
            out[row] = p[row] * q[row]
    elif kind == Pair.MAX:
        for row in range(count):
            out[row] = max(p[row], q[row])
    elif kind == Pair.SUM:
        for row in range(count):
            out[row] = p[row] + q[row]
    elif kind == Pair.BDIF:
        for row in range(count):  # written so that a tiny degree survives beside 1
            out[row] = max(0.0, min(p[row], q[row]) - (1 - max(p[row], q[row])))
    elif kind == Pair.BSUM:
        for row in range(count):
            out[row] = min(1.0, p[row] + q[row])
    elif kind == Pair.PROBOR:
        for row in range(count):
            out[row] = _probabilistic_sum(p[row], q[row])
    elif kind == Pair.DRP:
        for row in range(count):
            out[row] = min(p[row], q[row]) if max(p[row], q[row]) == 1 else 0.0
    elif kind == Pair.DRS:
        for row in range(count):
            out[row] = max(p[row], q[row]) if min(p[row], q[row]) == 0 else 1.0
    elif kind == Pair.EPROD:
        for row in range(count):
            out[row] = p[row] * q[row] / (2 - _probabilistic_sum(p[row], q[row]))
    elif kind == Pair.ESUM:
        for row in range(count):
            out[row] = min(1.0, (p[row] + q[row]) / (1 + p[row] * q[row]))
    elif kind == Pair.HPROD:
        for row in range(count):
            either = _probabilistic_sum(p[row], q[row])
            out[row] = min(p[row], q[row]) * (max(p[row], q[row]) / either) if either > 0 else 0.0
    elif kind == Pair.HSUM:
        for row in range(count):  # (p + q − 2pq) / (1 − pq), without cancelling near 1
            one = p[row] * (1 - q[row]) + q[row] * (1 - p[row])
            neither = (1 - p[row]) * (1 - q[row])
            out[row] = one / (one + neither) if neither > 0 else 1.0
    elif kind == Pair.NILMIN:
        for row in range(count):
            exceeds = (p[row] + q[row] > 1) | (max(p[row], q[row]) == 1)
            out[row] = min(p[row], q[row]) if exceeds else 0.0
    elif kind == Pair.NILMAX:
        for row in range(count):
            out[row] = max(p[row], q[row]) if p[row] + q[row] < 1 else 1.0
    elif kind == Pair.DIFFERENCE:
        for row in range(count):
            out[row] = p[row] - q[row]
    else:
        for row in range(count):
            out[row] = p[row] / q[row]


@formula
def _probabilistic_sum(p: float, q: float) -> float:
    """p + q − pq, which is exactly 1 if either is."""
    return max(p, q) + min(p, q) * (1 - max(p, q))


@kernel
def switches_of(kind: int) -> tuple[int, int]:
    """A norm changes its formula where p = q (switch 0), where p + q = 1 (switch 1), or both."""
    nilpotent = kind == Pair.NILMIN or kind == Pair.NILMAX
    comparing = nilpotent or kind == Pair.MIN or kind == Pair.MAX
    return 0 if comparing else 1, 2 if nilpotent or kind == Pair.BDIF or kind == Pair.BSUM else 1
