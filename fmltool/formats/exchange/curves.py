"""Curves, the membership functions of the exchange formats, to FML's shapes and back."""

import math
from collections.abc import Callable, Mapping
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import counted
from fmltool.errors import FormatError
from fmltool.formats.exchange import Curve, Draft
from fmltool.model import AxisVariable, Interval, Junction, Plain, PointSet, Term, shapes
from fmltool.model.operators import POWERS, Connector, Modifier, SNorm, TNorm
from fmltool.model.shapes import Role, Spelling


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
    return shapes.Singleton(peak) if left == peak == right else shapes.Triangle(left, peak, right)


def _trapezoid(left: float, top_left: float, top_right: float, right: float) -> Plain:
    """A foot at infinity keeps the degree at 1 on its side."""
    if left == -math.inf and right == math.inf:
        return constant(1.0)
    if left == -math.inf:
        return _step(right, left) if top_right == right else shapes.FallingRamp(top_right, right)
    if right == math.inf:
        return _step(left, math.inf) if left == top_left else shapes.RisingRamp(left, top_left)
    if left == top_left == top_right == right:
        return shapes.Singleton(left)
    return shapes.Trapezoid(left, top_left, top_right, right)


def _ramp(start: float, end: float) -> Plain:
    if start == end:
        return constant(0.0)
    return shapes.RisingRamp(start, end) if start < end else shapes.FallingRamp(end, start)


def _step(start: float, direction: float) -> Plain:
    return PointSet(((start, float(direction < start)), (start, float(direction > start))))


def _sigmoid_excess(left: float, rise: float, fall: float, right: float) -> Exact:
    """max(0, g − h) is BDIF(g, 1 − h)."""
    sigmoids = shapes.Sigmoid(left, rise), shapes.Sigmoid(right, -fall)
    return Junction(Connector.AND, TNorm.BDIF, sigmoids)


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
    reach = end - start
    return Formula(lambda x: np.sqrt(1 - np.clip((end - x) / reach, 0, 1) ** 2), (start, end))


def _semi_ellipse(start: float, end: float) -> Formula:
    center, radius = (start + end) / 2, (end - start) / 2
    positions = (start, center, end)
    return Formula(lambda x: np.sqrt(1 - np.clip((x - center) / radius, -1, 1) ** 2), positions)


Notation = Literal["fll", "fis", "fcl"]
"""Whose names of shapes: fuzzylite's (also in its FCL), MATLAB's or jFuzzyLogic's."""


class Kind(NamedTuple):
    """A kind of curve: its number of parameters (0 for any), its meaning and its spellings."""

    parameters: int
    make: Callable[..., Definition]
    fll: Spelling | None = None
    fis: Spelling | None = None
    fcl: Spelling | None = None


_LENIENT: Mapping[type, Callable[..., Definition]] = {
    shapes.Triangle: _triangle,
    shapes.Trapezoid: _trapezoid,
    shapes.Rectangle: lambda a, b: shapes.Rectangle(min(a, b), max(a, b)),
}
"""The shapes for which other tools allow more parameter values than FML does."""

KINDS: Mapping[str, Kind] = {
    # These come first, so that a shape of FML with the same spelling would take their place.
    "arc": Kind(2, _arc, Spelling("Arc")),
    "binary": Kind(2, _step, Spelling("Binary"), Spelling("binarymf")),
    "concave": Kind(2, _concave, Spelling("Concave"), Spelling("concavemf")),
    "cosine": Kind(2, _cosine, Spelling("Cosine"), Spelling("cosinemf")),
    "semi-ellipse": Kind(2, _semi_ellipse, Spelling("SemiEllipse")),
    "spike": Kind(2, _spike, Spelling("Spike"), Spelling("spikemf")),
    **{
        each.__name__: Kind(len(each.roles), _LENIENT.get(each, each), each.fll, each.fis, each.fcl)
        for each in shapes.SHAPES
    },
    "Constant": Kind(1, constant, Spelling("Constant"), Spelling("constant")),
    "Discrete": Kind(
        0,
        lambda *xy: PointSet(tuple(zip(xy[::2], xy[1::2], strict=True))),
        Spelling("Discrete"),
        Spelling("discretemf"),
    ),
    "GaussianProduct": Kind(
        4,
        lambda a, b, c, d: product(shapes.RisingGaussian(a, b), shapes.FallingGaussian(c, d)),
        Spelling("GaussianProduct"),
        Spelling("gauss2mf", (1, 0, 3, 2)),
        Spelling("GAUSS2"),
    ),
    "Linear": Kind(0, constant, Spelling("Linear"), Spelling("linear")),  # TSK: never a shape
    "PiShape": Kind(
        4,
        lambda a, b, c, d: product(shapes.SCurve(a, b), shapes.ZCurve(c, d)),
        Spelling("PiShape"),
        Spelling("pimf"),
    ),
    "Ramp": Kind(2, _ramp, Spelling("Ramp"), Spelling("rampmf")),
    "SigmoidDifference": Kind(
        4, _sigmoid_difference, Spelling("SigmoidDifference"), Spelling("dsigmf", (1, 0, 2, 3))
    ),
    "SigmoidExcess": Kind(4, _sigmoid_excess, fcl=Spelling("DSIGM", (1, 0, 2, 3))),
    "SigmoidProduct": Kind(
        4,
        lambda a, b, c, d: product(shapes.Sigmoid(a, b), shapes.Sigmoid(d, c)),
        Spelling("SigmoidProduct"),
        Spelling("psigmf", (1, 0, 2, 3)),
    ),
}
NAMES: Mapping[str, Mapping[str, str]] = {
    notation: {s.name: name for name, kind in KINDS.items() if (s := getattr(kind, notation))}
    for notation in ("fll", "fis", "fcl")
}
"""The kind that each name stands for."""


def read_curve(
    kind: str, numbers: tuple[float, ...], notation: Notation, draft: Draft, line: int
) -> Curve:
    """The curve of a file's numbers. In fuzzylite, one more than it takes is its height."""
    if kind == "Linear":
        return Curve(kind, numbers)
    name, places = getattr(KINDS[kind], notation)
    count, height = KINDS[kind].parameters or max(2, len(numbers) // 2 * 2), 1.0
    takes_height = kind != "Constant" and (notation == "fll" or kind == "Discrete")
    if takes_height and len(numbers) == count + 1:
        numbers, height = numbers[:-1], numbers[-1]
    takes = f"{name} takes {counted(count, 'number')}"
    if len(numbers) < count or (len(numbers) > count and notation == "fll"):
        raise FormatError(f"{takes}, but has {len(numbers)}", line=line)
    if any(numbers[count:]):  # older files pad the list with 0
        draft.note(f"{takes}; the rest are ignored", line)
    return Curve(kind, tuple(numbers[place] for place in places or range(count)), height)


def spelled(curve: Curve, notation: Notation) -> tuple[str, tuple[float, ...]]:
    """The name and the numbers of a curve in a file."""
    name, places = getattr(KINDS[curve.kind], notation)
    numbers = tuple(curve.parameters[places.index(at)] for at in range(len(places)))
    return name, (numbers or curve.parameters) + (curve.height,) * (curve.height != 1)


def has_name(curve: Curve, notation: Notation) -> bool:
    return bool(getattr(KINDS[curve.kind], notation)) and (curve.height == 1 or notation == "fll")


def definition_of(curve: Curve) -> Definition:
    """The curve at a height of 1."""
    return KINDS[curve.kind].make(*curve.parameters)


Points = list[tuple[float, float]]


_OPPOSITES: Mapping[type, Callable[[float, float], shapes.Parametric]] = {
    shapes.RisingRamp: shapes.FallingRamp,
    shapes.FallingRamp: shapes.RisingRamp,
    shapes.SCurve: shapes.ZCurve,
    shapes.ZCurve: shapes.SCurve,
    shapes.Sigmoid: lambda center, slope: shapes.Sigmoid(center, -slope),
}
_FAR = 10
"""A side that should never fall does so this many widths of the domain beyond it."""


def exact_curve(variable: AxisVariable, term: Term, modifier: str | None = None) -> Curve | None:
    """The curve of a term, with its complement and a hedge worked in."""
    shape = constant(1.0) if modifier == Modifier.ANY else _resolve(variable, term)
    if shape and modifier and modifier != Modifier.ANY:
        shape = _hedge(shape, modifier, variable.span)
    return _curve(shape, variable.span) if shape else None


def as_fuzzylite(curve: Curve, domain: Interval) -> Curve | None:
    if curve.kind == "Singleton":
        return Curve("Triangle", curve.parameters * 3, curve.height)
    return curve if has_name(curve, "fll") else as_points(curve, domain)


def held_curves(curve: Curve, domain: Interval) -> list[Curve]:
    """Curves that equal this one inside the domain. The first holds its end degrees outside.

    FML holds them by itself, but other tools follow the shape, which may drop to 0 at the end.
    The next ones hold one end or none, for a format that has few shapes.
    """
    if not (corners := _corners(curve)):
        return [curve]
    (low, high), (xs, ys) = domain, np.array(_points(corners, domain)).T
    first, last = np.interp(domain, xs, ys).tolist()
    left = any(x <= low and y != first for x, y in corners)
    right = any(x >= high and y != last for x, y in corners)
    curves = []
    for at_low, at_high in ((left, right), (left, False), (False, right), (False, False)):
        start, end = low if at_low else -math.inf, high if at_high else math.inf
        kept = [(x, y) for x, y in corners if start <= x <= end]
        held = _straight_curve([(low, first)] * at_low + kept + [(high, last)] * at_high, domain)
        curves.append(held._replace(height=curve.height) if at_low or at_high else curve)
    return curves


def as_points(curve: Curve, domain: Interval) -> Curve | None:
    """A straight curve as a `Discrete` one."""
    points = [(x, y * curve.height) for x, y in _points(_corners(curve), domain)]
    return _discrete(points) if points else None


def as_corners(curve: Curve, domain: Interval) -> Curve | None:
    """A straight curve as a triangle or trapezoid, whose top may run past the domain."""
    if not (points := _corners(curve)):
        return None
    points = _bends(points)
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
    if isinstance(term.shape, shapes.Parametric):  # training leaves widths that other tools refuse
        pairs = zip(term.shape.parameters, term.shape.roles, strict=True)
        shape = term.shape.with_parameters(*(abs(p) if r == Role.WIDTH else p for p, r in pairs))
    elif isinstance(term.shape, PointSet):
        shape = term.shape
    elif isinstance(term.shape, shapes.Circular) and depth and len(term.shape.tree.operands) == 2:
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
    opposite = _OPPOSITES.get(type(shape))
    if modifier == Modifier.NOT and opposite and isinstance(shape, shapes.Parametric):
        return opposite(*shape.parameters)
    if modifier == Modifier.NOT and shape.straight:
        return PointSet(tuple((x, 1 - y) for x, y in _points(_corners(shape), domain)))
    if modifier in POWERS and isinstance(shape, shapes.Normal):
        return shape.with_parameters(shape.center, shape.sigma / math.sqrt(POWERS[modifier]))
    return None


def _curve(shape: Exact, domain: Interval) -> Curve | None:
    match shape:
        case Junction():
            return _combined_curve(shape, domain)
        case PointSet() if not shape.straight:
            return None
        case PointSet():
            return _straight_curve(_corners(shape), domain)
        case shapes.RisingRamp(start, end) | shapes.SCurve(start, end) if start >= end:
            return _discrete([(start, 0), (start + tiny_step(start, domain), 1)])
        case shapes.FallingRamp(start, end) | shapes.ZCurve(start, end) if start >= end:
            return _discrete([(start, 1), (start + tiny_step(start, domain), 0)])
        case shapes.RisingRamp(start, end) | shapes.FallingRamp(end, start):
            return Curve("Ramp", (start, end))
        case shapes.PiCurve(foot, peak):
            return Curve("PiShape", (foot, peak, peak, 2 * peak - foot))
        case shapes.RisingGaussian(center, sigma):
            return Curve("GaussianProduct", (center, sigma, _beyond(domain, center)[1], sigma))
        case shapes.FallingGaussian(center, sigma):
            return Curve("GaussianProduct", (_beyond(domain, center)[0], sigma, center, sigma))
    return Curve(type(shape).__name__, shape.parameters)


def _combined_curve(tree: Junction[Plain], domain: Interval) -> Curve | None:
    """Recognise the trees that `KINDS` makes, by making them again."""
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


def _corners(curve: Curve | Plain) -> Points:
    """The corners of a curve that consists of straight lines, and none for another."""
    shape = definition_of(curve) if isinstance(curve, Curve) else curve
    return list(shape.sorted_points) if isinstance(shape, Plain) and shape.straight else []


def _points(corners: Points, domain: Interval) -> Points:
    """Points whose x strictly rises. Tools differ on a repeated x, so an edge leans a little."""
    points: Points = []
    for x, group in groupby(corners, key=lambda point: point[0]):
        degrees = [y for _, y in group]
        top = max(degrees)
        if degrees[0] < top and x != domain[0]:
            points.append((x - tiny_step(x, domain), degrees[0]))
        points.append((x, top))
        if degrees[-1] < top and x != domain[1]:
            points.append((x + tiny_step(x, domain), degrees[-1]))
    return points


def _bends(points: Points) -> Points:
    """Without the points that have the same slope on both sides. The ends are held level."""
    steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(points)]
    slopes = [0, *(rise / run if run else math.nan if rise else 0 for run, rise in steps), 0]
    pairs = zip(points, pairwise(slopes), strict=True)
    return [point for point, sides in pairs if not math.isclose(*sides)] or points[:1]


def _straight_curve(corners: Points, domain: Interval) -> Curve:
    match _bends(points := _points(corners, domain)):
        case [(low, 0), (high, 1)] | [(high, 1), (low, 0)] if low not in dict(corners):
            # On an edge that leans, fuzzylite 6 would give 0 in place of the higher degree.
            return Curve("binary", (high, math.copysign(math.inf, high - low)))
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
