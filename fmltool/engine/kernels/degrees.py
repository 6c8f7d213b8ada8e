"""The loops that apply shapes, hedges, norms and inverses to a block."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.elementary import log, whole_bell
from fmltool.engine.program import (
    BINARY,
    HERMITE,
    INVERSES,
    LAGRANGE,
    LINES,
    UNARY,
    Links,
    Op,
    Record,
)
from fmltool.model.formulas import Formula, bell, clamp

_BELL, _WHOLE_BELL = UNARY.index(bell), UNARY.index(whole_bell)

_LOOP = """
    if formula == {code}:
        {load}
        for row in range(count):
            out[row] = {name}({arguments})
        return"""


def _loops(name: str, formulas: Sequence[Formula], *slots: str) -> Callable[..., None]:
    """A kernel `name(formula, parameters, *slots, out, count)` with a loop for each formula.

    A loop vectorises only if its formula is inlined, so the source is made from a template.
    """
    source = f"def {name}(formula, parameters, {', '.join(slots)}, out, count):"
    for code, formula in enumerate(formulas):
        places = range(formula.__code__.co_argcount - len(slots))
        load = "; ".join(f"n{at} = parameters[{at}]" for at in places)
        arguments = ", ".join([f"{slot}[row]" for slot in slots] + [f"n{at}" for at in places])
        source += _LOOP.format(code=code, load=load, name=formula.__name__, arguments=arguments)
    namespace: dict[str, Any] = {formula.__name__: formula for formula in formulas}
    namespace["__name__"] = __name__
    exec(compile(source, f"<{name}>", "exec"), namespace)
    return inline(namespace[name])


apply_unary = _loops("apply_unary", UNARY, "x")
apply_binary = _loops("apply_binary", BINARY, "p", "q")  # vectorised if `out` is neither
apply_inverse = _loops("apply_inverse", INVERSES, "degrees")


@inline
def run_degree_step(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    formula, parameters = step["formula"], numbers[step["address"] :]
    first, out = slots[step["first"]], slots[step["target"]]
    if step["op"] == Op.BINARY:
        apply_binary(formula, parameters, first, slots[step["second"]], out, count)
    elif step["op"] == Op.UNARY:
        whole = formula == _BELL and parameters[2] in (1.0, 2.0, 3.0, 4.0)
        apply_unary(_WHOLE_BELL if whole else formula, parameters, first, out, count)
    else:
        points = int(step["size"])
        for row in range(count):
            out[row] = clamp(_interpolate(formula, parameters, points, first[row]), 0.0, 1.0)


@kernel
def write_inverse(step: Record, links: Links, numbers: Floats, slots: Floats, count: int) -> None:
    """A Tsukamoto rule's output. If that is infinite, it is the end of the domain at `address`.

    A term is linked as its inverse or its interpolation, its address, its number of points, whether
    it is a complement, and whether its inverse takes a logarithm.
    """
    term = links[step["link"] + 5 * int(numbers[step["choice"]]) :]
    formula, parameters, points = term[0], numbers[term[1] :], int(term[2])
    complement, logarithmic = term[3] != 0, term[4] != 0
    strengths, log_scale = slots[step["first"]], slots[step["log_scale"]]
    out = slots[step["target"]]
    left, right = numbers[step["address"]], numbers[step["address"] + 1]
    for row in range(count):
        z, degree = out[row:], 1 - strengths[row] if complement else strengths[row]
        if not strengths[row] > 0:
            z[0] = 0.0
        elif points:
            z[0] = _invert_points(formula, parameters, points, complement, degree)
        else:
            z[0] = log(degree) + (0.0 if complement else log_scale[row]) if logarithmic else degree
            apply_inverse(formula, parameters, z, z, 1)
            z[0] = clamp(z[0], left, right) if abs(z[0]) == np.inf else z[0]


@kernel
def _interpolate(method: int, n: Floats, points: int, x: float) -> float:
    """n holds the points' xs, their ys, and then tangents or barycentric weights."""
    xs, ys, extra = n, n[points:], n[2 * points :]
    after, size = 0, points  # becomes the first point at or beyond x
    while size > 1:
        after += size // 2 if xs[after + size // 2] < x else 0
        size -= size // 2
    after += xs[after] < x
    value: float = ys[min(after, points - 1)]
    if after < points and xs[after] == x:
        while after < points and xs[after] == x:  # a vertical edge takes its highest degree
            value = max(value, ys[after])
            after += 1
    elif 0 < after < points and method == LAGRANGE:
        weighted, total, nearest = 0.0, 0.0, min(x - xs[after - 1], xs[after] - x)
        for point in range(points):
            weight = extra[point] * (nearest / (x - xs[point]))
            weighted += weight * ys[point]
            total += weight
        value = weighted / total
    elif 0 < after < points:
        width, rise = xs[after] - xs[after - 1], ys[after] - ys[after - 1]
        u = (x - xs[after - 1]) / width
        value = ys[after - 1] + u * rise
        if method == HERMITE:
            leaving, arriving = extra[after - 1] * width - rise, extra[after] * width - rise
            value += u * (1 - u) * ((1 - u) * leaving - u * arriving)
    return value


@kernel
def _invert_points(method: int, n: Floats, points: int, complement: bool, degree: float) -> float:
    """Where a monotonic curve has this degree. On a level part, the end at which it is reached."""
    xs, ys = n, n[points:]
    sign = -1.0 if complement else 1.0
    rising = sign * ys[points - 1] > sign * ys[0]
    at, step = (0, 1) if rising else (points - 1, -1)
    level = min(sign * degree, sign * ys[points - 1 - at])
    if sign * ys[at] >= level:
        return float(xs[at])
    while sign * ys[at + step] < level:
        at += step
    short: float = xs[at]
    reached: float = xs[at + step]
    if method == LINES or sign * ys[at + step] == level:
        share: float = (sign * level - ys[at]) / (ys[at + step] - ys[at])
        return short + share * (reached - short)
    for _ in range(50):
        middle = (short + reached) / 2
        if sign * _interpolate(method, n, points, middle) < level:
            short = middle
        else:
            reached = middle
    return reached
