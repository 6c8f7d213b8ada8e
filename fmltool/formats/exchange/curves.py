"""Curves, the membership functions of the exchange formats, to FML's shapes and back."""

import math
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import counted
from fmltool.errors import FormatError
from fmltool.formats.exchange.draft import Curve, Draft
from fmltool.model import (
    AxisVariable,
    Bell,
    Circular,
    Connector,
    FallingGaussian,
    FallingRamp,
    Gaussian,
    Interval,
    Junction,
    Modifier,
    Parametric,
    PiCurve,
    Plain,
    PointSet,
    Rectangle,
    RisingGaussian,
    RisingRamp,
    SCurve,
    Sigmoid,
    Singleton,
    SNorm,
    Term,
    TNorm,
    Trapezoid,
    Triangle,
    ZCurve,
)
from fmltool.model.operators import POWERS


class Formula(NamedTuple):
    """A curve that FML can only approximate. Its positions span the part that is of interest."""

    function: Callable[[Floats], Floats]
    positions: tuple[float, ...]


Exact = Plain | Junction[Plain]
Definition = Exact | Formula


def constant(degree: float) -> PointSet:
    return PointSet(((0.0, degree),))


def product(*factors: Exact) -> Junction[Plain]:
    return Junction(Connector.AND, TNorm.PROD, factors)


def _triangle(left: float, peak: float, right: float) -> Plain:
    if math.isinf(left) or math.isinf(right):
        return _trapezoid(left, peak, peak, right)
    return Singleton(peak) if left == peak == right else Triangle(left, peak, right)


def _trapezoid(left: float, top_left: float, top_right: float, right: float) -> Plain:
    """A foot at infinity keeps the degree at 1 on its side."""
    if left == -math.inf and right == math.inf:
        return constant(1.0)
    if left == -math.inf:
        return _step(top_right, -math.inf) if top_right == right else FallingRamp(top_right, right)
    if right == math.inf:
        return _step(left, math.inf) if left == top_left else RisingRamp(left, top_left)
    if left == top_left == top_right == right:
        return Singleton(left)
    return Trapezoid(left, top_left, top_right, right)


def _ramp(start: float, end: float) -> Plain:
    if start == end:
        return constant(0.0)
    return RisingRamp(start, end) if start < end else FallingRamp(end, start)


def _step(start: float, direction: float) -> Plain:
    return PointSet(((start, float(direction < start)), (start, float(direction > start))))


def _sigmoid_excess(left: float, rise: float, fall: float, right: float) -> Exact:
    """max(0, g − h) is BDIF(g, 1 − h)."""
    return Junction(Connector.AND, TNorm.BDIF, (Sigmoid(left, rise), Sigmoid(right, -fall)))


def _sigmoid_difference(left: float, rise: float, fall: float, right: float) -> Exact:
    """|g − h| is the larger of g − h and h − g."""
    over, under = _sigmoid_excess(left, rise, fall, right), _sigmoid_excess(right, fall, rise, left)
    if rise == fall and rise * (right - left) >= 0:  # g is nowhere below h
        return over
    return Junction(Connector.OR, SNorm.MAX, (over, under))


def _cosine(center: float, width: float) -> Formula:
    return Formula(
        lambda x: (1 + np.cos(2 * np.pi * np.clip((x - center) / width, -0.5, 0.5))) / 2,
        (center - width / 2, center, center + width / 2),
    )


def _spike(center: float, width: float) -> Formula:
    positions = (center - width, center, center + width)
    return Formula(lambda x: np.exp(-np.abs(10 * (x - center) / width)), positions)


def _concave(inflection: float, end: float) -> Formula:
    reach = end - inflection
    return Formula(lambda x: 1 / (1 + np.maximum(0, (end - x) / reach)), (end - 9 * reach, end))


def _arc(start: float, end: float) -> Formula:
    return Formula(
        lambda x: np.sqrt(1 - np.clip((end - x) / (end - start), 0, 1) ** 2), (start, end)
    )


def _semi_ellipse(start: float, end: float) -> Formula:
    center, radius = (start + end) / 2, (end - start) / 2
    positions = (start, center, end)
    return Formula(lambda x: np.sqrt(1 - np.clip((x - center) / radius, -1, 1) ** 2), positions)


class Kind(NamedTuple):
    parameters: int
    make: Callable[..., Definition]


FUZZYLITE_KINDS: Mapping[str, Kind] = {
    "Arc": Kind(2, _arc),
    "Bell": Kind(3, Bell),
    "Binary": Kind(2, _step),
    "Concave": Kind(2, _concave),
    "Constant": Kind(1, constant),
    "Cosine": Kind(2, _cosine),
    "Gaussian": Kind(2, Gaussian),
    "GaussianProduct": Kind(
        4, lambda a, b, c, d: product(RisingGaussian(a, b), FallingGaussian(c, d))
    ),
    "PiShape": Kind(4, lambda a, b, c, d: product(SCurve(a, b), ZCurve(c, d))),
    "Ramp": Kind(2, _ramp),
    "Rectangle": Kind(2, lambda a, b: Rectangle(min(a, b), max(a, b))),
    "SemiEllipse": Kind(2, _semi_ellipse),
    "Sigmoid": Kind(2, Sigmoid),
    "SigmoidDifference": Kind(4, _sigmoid_difference),
    "SigmoidProduct": Kind(4, lambda a, b, c, d: product(Sigmoid(a, b), Sigmoid(d, c))),
    "Spike": Kind(2, _spike),
    "SShape": Kind(2, SCurve),
    "Trapezoid": Kind(4, _trapezoid),
    "Triangle": Kind(3, _triangle),
    "ZShape": Kind(2, ZCurve),
}
KINDS: Mapping[str, Kind] = {
    **FUZZYLITE_KINDS,
    "Singleton": Kind(1, Singleton),
    "SigmoidExcess": Kind(4, _sigmoid_excess),
    "RisingRamp": Kind(2, RisingRamp),
    "FallingRamp": Kind(2, FallingRamp),
}
"""All kinds but `Discrete` and `Linear`, which take any number of parameters."""

FUZZYLITE_NAMES = {name: name for name in (*FUZZYLITE_KINDS, "Discrete", "Linear")}


def fuzzylite_curve(kind: str, numbers: tuple[float, ...], line: int) -> Curve:
    """A curve as fuzzylite writes it: one number more than it takes is its height."""
    if kind == "Linear":
        return Curve(kind, numbers)
    count = max(2, len(numbers) // 2 * 2) if kind == "Discrete" else KINDS[kind].parameters
    if len(numbers) == count + 1 and kind != "Constant":
        return Curve(kind, numbers[:-1], numbers[-1])
    check_count(kind, numbers, count, line)
    return Curve(kind, numbers)


def without_surplus(
    name: str, numbers: tuple[float, ...], count: int, draft: Draft, line: int
) -> tuple[float, ...]:
    """The numbers that a shape takes. Tools ignore more, and older files pad the list with 0."""
    if any(numbers[count:]):
        draft.note(f"{name} takes {counted(count, 'number')}; the rest are ignored", line)
    check_count(name, numbers[:count], count, line)
    return numbers[:count]


def check_count(kind: str, numbers: tuple[float, ...], count: int, line: int) -> None:
    if len(numbers) != count:
        wanted = counted(count, "number")
        raise FormatError(f"{kind} takes {wanted}, but has {len(numbers)}", line=line)


def definition_of(curve: Curve) -> Definition:
    """The curve at a height of 1."""
    numbers = curve.parameters
    if curve.kind == "Discrete":
        return PointSet(tuple(zip(numbers[::2], numbers[1::2], strict=True)))
    return KINDS[curve.kind].make(*numbers)


Points = list[tuple[float, float]]


_SAME_PARAMETERS: Mapping[type, str] = {
    Triangle: "Triangle",
    Trapezoid: "Trapezoid",
    Rectangle: "Rectangle",
    Singleton: "Singleton",
    Gaussian: "Gaussian",
    Bell: "Bell",
    Sigmoid: "Sigmoid",
    SCurve: "SShape",
    ZCurve: "ZShape",
    RisingRamp: "Ramp",
}
_OPPOSITES: Mapping[type, Callable[[float, float], Parametric]] = {
    RisingRamp: FallingRamp,
    FallingRamp: RisingRamp,
    SCurve: ZCurve,
    ZCurve: SCurve,
    Sigmoid: lambda center, slope: Sigmoid(center, -slope),
}
_CORNER_DEGREES: Mapping[type, tuple[float, ...]] = {
    Triangle: (0, 1, 0),
    Trapezoid: (0, 1, 1, 0),
    RisingRamp: (0, 1),
    FallingRamp: (1, 0),
}
_FAR = 10
"""A side that should never fall does so this many widths of the domain beyond it."""


def exact_curve(variable: AxisVariable, term: Term, modifier: str | None = None) -> Curve | None:
    """The curve of a term, with its complement and a hedge worked in."""
    shape = constant(1.0) if modifier == Modifier.ANY else _resolve(variable, term)
    if shape and modifier and modifier != Modifier.ANY:
        shape = _hedge(shape, modifier, variable.span)
    return _curve(shape, variable.span) if shape else None


def as_fuzzylite(curve: Curve) -> Curve:
    """fuzzylite has every kind but the singleton."""
    if curve.kind == "Singleton":
        return Curve("Triangle", curve.parameters * 3, curve.height)
    return curve


def held_curves(curve: Curve, domain: Interval) -> list[Curve]:
    """Curves that equal this one inside the domain. The first holds its end degrees outside.

    FML holds them by itself, but other tools follow the shape, which may drop to 0 at the end.
    The next ones hold one end or none, for a format that has few shapes.
    """
    shape, (low, high) = definition_of(curve), domain
    if not isinstance(shape, Plain) or not shape.straight:
        return [curve]
    xs, ys = np.array(_points(shape, domain)).T
    first, last = np.interp(domain, xs, ys).tolist()
    corners = _corners(shape)
    left = any(x <= low and y != first for x, y in corners)
    right = any(x >= high and y != last for x, y in corners)
    curves = []
    for hold_left, hold_right in ((left, right), (left, False), (False, right)):
        kept = [
            (x, y)
            for x, y in corners
            if (x > low or not hold_left) and (x < high or not hold_right)
        ]
        points = PointSet(tuple([(low, first)] * hold_left + kept + [(high, last)] * hold_right))
        held = _ramp_or_points(_points(points, domain))._replace(height=curve.height)
        curves.append(held if hold_left or hold_right else curve)
    return [*curves, curve]


def as_points(curve: Curve, domain: Interval) -> Curve | None:
    """A straight curve as a `Discrete` one."""
    shape = definition_of(curve)
    if not isinstance(shape, Plain) or not shape.straight:
        return None
    return _discrete([(x, y * curve.height) for x, y in _points(shape, domain)])


def as_corners(curve: Curve, domain: Interval) -> Curve | None:
    """A straight curve as a triangle or trapezoid, whose top may run past the domain."""
    shape = definition_of(curve)
    if isinstance(shape, Rectangle | Singleton | Triangle | Trapezoid):
        points = _corners(shape)
    elif isinstance(shape, Plain) and shape.straight:
        points = _without_level_points(_corners(shape))
    else:
        return None
    xs, degrees = [x for x, _ in points], tuple(y * curve.height for _, y in points)
    if len(xs) > 1 and xs[0] == xs[1] and not degrees[0]:  # Octave allows no vertical edge
        xs[0] -= tiny_step(xs[0], domain)
    if len(xs) > 1 and xs[-2] == xs[-1] and not degrees[-1]:
        xs[-1] += tiny_step(xs[-1], domain)
    left, right = _beyond(domain, *xs)
    width = domain[1] - domain[0]
    corners: Mapping[tuple[float, ...], list[float]] = {
        (0, 1, 0): xs,
        (0, 1, 1, 0): xs,
        (0, 1): [*xs, right, right + width],
        (1, 0): [left - width, left, *xs],
        (1,): [left - width, left, right, right + width],
        (0,): [right, right + width, right + 2 * width],
    }
    found = corners.get(degrees)
    return Curve("Triangle" if len(found) == 3 else "Trapezoid", tuple(found)) if found else None


def _resolve(variable: AxisVariable, term: Term, depth: int = 3) -> Exact | None:
    """The term as a shape or a tree of shapes, no deeper than any curve is."""
    shape: Exact | None = None
    if isinstance(term.shape, Plain):
        shape = term.shape
    elif isinstance(term.shape, Circular) and depth and len(term.shape.tree.operands) == 2:
        tree = term.shape.tree
        parts = [
            None
            if isinstance(each, Junction) or each.complement
            else _resolve(variable, variable.term(each.name), depth - 1)
            for each in tree.operands
        ]
        if parts[0] and parts[1]:
            shape = Junction(tree.connector, tree.method, (parts[0], parts[1]))
    return _hedge(shape, Modifier.NOT, variable.span) if shape and term.complement else shape


def _hedge(shape: Exact, modifier: str, domain: Interval) -> Plain | None:
    if isinstance(shape, Junction):
        return None
    if modifier == Modifier.NOT and isinstance(shape, Parametric) and type(shape) in _OPPOSITES:
        return _OPPOSITES[type(shape)](*shape.parameters)
    if modifier == Modifier.NOT and shape.straight:
        return PointSet(tuple((x, 1 - y) for x, y in _points(shape, domain)))
    if modifier in POWERS and isinstance(shape, Gaussian | RisingGaussian | FallingGaussian):
        return shape.with_parameters(shape.center, shape.sigma / math.sqrt(POWERS[modifier]))
    return None


def _curve(shape: Exact, domain: Interval) -> Curve | None:
    match shape:
        case Junction():
            return _combined_curve(shape, domain)
        case PointSet() if not shape.straight:
            return None
        case PointSet():
            return _ramp_or_points(_points(shape, domain))
        case RisingRamp(start, end) | SCurve(start, end) if start >= end:
            return _discrete([(start, 0), (start + tiny_step(start, domain), 1)])
        case FallingRamp(start, end) | ZCurve(start, end) if start >= end:
            return _discrete([(start, 1), (start + tiny_step(start, domain), 0)])
        case FallingRamp(start, end):
            return Curve("Ramp", (end, start))
        case PiCurve(foot, peak):
            return Curve("PiShape", (foot, peak, peak, 2 * peak - foot))
        case RisingGaussian(center, sigma):
            return Curve("GaussianProduct", (center, sigma, _beyond(domain, center)[1], sigma))
        case FallingGaussian(center, sigma):
            return Curve("GaussianProduct", (_beyond(domain, center)[0], sigma, center, sigma))
    return Curve(_SAME_PARAMETERS[type(shape)], shape.parameters)


def _combined_curve(tree: Junction[Plain], domain: Interval) -> Curve | None:
    """Recognise the trees that `curves` makes, by making them again."""
    first, second = tree.operands
    if tree.method == TNorm.PROD and isinstance(second, PointSet) and len(second.points) == 1:
        curve = _curve(first, domain)
        return curve and curve._replace(height=curve.height * min(max(second.points[0][1], 0), 1))
    leaves: list[Any] = list(tree.leaves())[:2]
    numbers = [number for leaf in leaves for number in getattr(leaf, "parameters", ())]
    if len(numbers) != 4:
        return None
    a, b, c, d = numbers
    guesses = (
        Curve("PiShape", (a, b, c, d)),
        Curve("GaussianProduct", (a, b, c, d)),
        Curve("SigmoidProduct", (a, b, d, c)),
        Curve("SigmoidDifference", (a, b, -d, c)),
    )
    return next((guess for guess in guesses if definition_of(guess) == tree), None)


def _corners(shape: Plain) -> Points:
    match shape:
        case PointSet():
            return list(shape.sorted_points)
        case Singleton(position):
            shape = Triangle(position, position, position)
        case Rectangle(start, end):
            shape = Trapezoid(start, start, end, end)
    return list(zip(shape.positions, _CORNER_DEGREES[type(shape)], strict=True))


def _points(shape: Plain, domain: Interval) -> Points:
    """Points whose x strictly rises. Tools differ on a repeated x, so an edge leans a little."""
    points: Points = []
    for x, group in groupby(_corners(shape), key=lambda point: point[0]):
        degrees = [y for _, y in group]
        top = max(degrees)
        if degrees[0] < top and x != domain[0]:
            points.append((x - tiny_step(x, domain), degrees[0]))
        points.append((x, top))
        if degrees[-1] < top and x != domain[1]:
            points.append((x + tiny_step(x, domain), degrees[-1]))
    return points


def _without_level_points(points: Points) -> Points:
    """Without the points that have their own degree on both sides."""
    degrees = [points[0][1], *(y for _, y in points), points[-1][1]]
    needed = [point for at, point in enumerate(points) if len(set(degrees[at : at + 3])) > 1]
    return needed or points[:1]


def _ramp_or_points(points: Points) -> Curve:
    match _without_level_points(points):
        case [(low, 0), (high, 1)] | [(high, 1), (low, 0)] if abs(high - low) > 1e-5:
            return Curve("Ramp", (low, high))  # fuzzylite takes a narrower one for no ramp at all
    return _discrete(points)


def _discrete(points: Points) -> Curve:
    return Curve("Discrete", tuple(float(number) for point in points for number in point))


def tiny_step(x: float, domain: Interval) -> float:
    return math.ulp(max(abs(x), min(1.0, domain[1] - domain[0])))


def _beyond(domain: Interval, *positions: float) -> Interval:
    margin = _FAR * (domain[1] - domain[0])
    return min(domain[0], *positions) - margin, max(domain[1], *positions) + margin
