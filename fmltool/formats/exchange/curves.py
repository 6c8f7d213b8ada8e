"""What each kind of curve is in FML: a shape, a combination of shapes, or only a formula."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import counted
from fmltool.errors import FormatError
from fmltool.formats.exchange.draft import Curve
from fmltool.model import (
    Bell,
    Connector,
    FallingGaussian,
    FallingRamp,
    Gaussian,
    Junction,
    Plain,
    PointSet,
    Rectangle,
    RisingGaussian,
    RisingRamp,
    SCurve,
    Sigmoid,
    Singleton,
    SNorm,
    TNorm,
    Trapezoid,
    Triangle,
    ZCurve,
)


class Formula(NamedTuple):
    """A curve that FML can only approximate. Its positions span the part that is of interest."""

    function: Callable[[Floats], Floats]
    positions: tuple[float, ...]


Exact = Plain | Junction[Plain]
Recipe = Exact | Formula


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


def _sigmoid_difference(left: float, rise: float, fall: float, right: float) -> Exact:
    """|g − h| is the larger of g − h and h − g; max(0, g − h) is BDIF(g, 1 − h)."""
    g, not_h, h, not_g = map(Sigmoid, (left, right, right, left), (rise, -fall, fall, -rise))
    over: Junction[Plain] = Junction(Connector.AND, TNorm.BDIF, (g, not_h))
    under: Junction[Plain] = Junction(Connector.AND, TNorm.BDIF, (h, not_g))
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
    make: Callable[..., Recipe]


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


def check_count(kind: str, numbers: tuple[float, ...], count: int, line: int) -> None:
    if len(numbers) != count:
        wanted = counted(count, "number")
        raise FormatError(f"{kind} takes {wanted}, but has {len(numbers)}", line=line)


def recipe_of(curve: Curve) -> Recipe:
    """The curve at a height of 1."""
    numbers = curve.parameters
    if curve.kind == "Discrete":
        return PointSet(tuple(zip(numbers[::2], numbers[1::2], strict=True)))
    return KINDS[curve.kind].make(*numbers)
