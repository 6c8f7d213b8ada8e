"""Weighted sums of slots: projections, and the consequents of TSK rules."""

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import Record

TERMS_AT_ONCE = 4

Triple = tuple[float, float, float]


@kernel
def write_linear(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    out = slots[step["target"]]
    fill(out, 0.0, count)
    for index in range(step["second"]):
        x, weight = slots[step["first"] + index], numbers[step["address"] + index]
        for row in range(count):
            out[row] += weight * x[row]


@formula
def _add_term(total: float, height: float, coefficients: Triple, x: Triple) -> float:
    a, b, c = coefficients
    return total + height * (a * x[0] + b * x[1] + c * x[2])


@formula
def _three(numbers: Floats, at: int, left: int) -> Triple:
    """The next three coefficients of a term that has this many left."""
    return numbers[at], numbers[at + 1] if left > 1 else 0.0, numbers[at + 2] if left > 2 else 0.0


@kernel
def propose(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """Σ height × term, and in the next slot Σ height. `kind` terms have `choice` coefficients each.

    A pass takes four terms and three inputs, so that it computes more than it loads.
    """
    total, mass, width = slots[step["target"]], slots[step["target"] + 1], step["choice"]
    heights, inputs = slots[step["first"] :], slots[step["second"] :]
    fill(total, 0.0, count)
    fill(mass, 0.0, count)
    for term in range(0, step["kind"], TERMS_AT_ONCE):
        p, q, r, s = heights[term], heights[term + 1], heights[term + 2], heights[term + 3]
        for row in range(count):
            mass[row] += (p[row] + q[row]) + (r[row] + s[row])
        for column in range(0, width, 3):
            at, left = step["address"] + term * width + column, width - column
            a, b = _three(numbers, at, left), _three(numbers, at + width, left)
            c, d = _three(numbers, at + 2 * width, left), _three(numbers, at + 3 * width, left)
            u, v, w = inputs[column], inputs[column + (left > 1)], inputs[column + 2 * (left > 2)]
            for row in range(count):
                x = u[row], v[row], w[row]
                half = _add_term(_add_term(total[row], p[row], a, x), q[row], b, x)
                total[row] = _add_term(_add_term(half, r[row], c, x), s[row], d, x)
