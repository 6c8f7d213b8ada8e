"""Membership shapes. Each class is the one record of its shape: parameters, formula, outline,
faults, and its spelling in each format."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fmltool.common.text import abridged, number
from fmltool.errors import Diagnostic, ModelError, error, warning
from fmltool.model import formulas
from fmltool.model.rules import Junction, Located

NEGLIGIBLE = 0.01
"""The degree at which an outline ends a tail that never reaches 0."""

Knots = list[tuple[tuple[float, ...], float]]
"""A polyline. For each knot from left to right: its position's weight on each parameter, and its
degree. A rate counts as its reciprocal."""


class Role(StrEnum):
    """What a parameter does when its variable's axis is shifted or stretched."""

    POSITION = "position"  # moves and stretches
    WIDTH = "width"  # stretches
    RATE = "rate"  # shrinks as the axis stretches
    EXPONENT = "exponent"  # has no unit


class Spelling(NamedTuple):
    """A shape's name in a format and, if the order differs, each parameter's place in the file."""

    name: str
    places: tuple[int, ...] = ()


@dataclass(frozen=True)
class Parametric:
    """A shape given by a few numbers, which are its fields."""

    roles: ClassVar[tuple[Role, ...]]
    formula: "ClassVar[staticmethod[..., float]]"  # (x, *parameters) → degree
    inverse: "ClassVar[staticmethod[..., float] | None]" = None  # (degree, *parameters) → x
    corners: ClassVar[tuple[float, ...]] = ()  # the degree at each position, if that is its outline

    fml: ClassVar[str]  # the element, or the name of a customShape if it begins with custom_
    fis: ClassVar[Spelling | None] = None
    fcl: ClassVar[Spelling | None] = None  # jFuzzyLogic's; fuzzylite's FCL uses `fll`
    fll: ClassVar[Spelling | None] = None
    straight: ClassVar[bool] = False
    """Whether it consists of straight lines between its positions."""
    endless: ClassVar[bool] = False
    """Whether it never reaches 0. Such a shape follows its formula outside the domain."""
    open_left: ClassVar[bool] = False
    open_right: ClassVar[bool] = False
    """Whether it stays at 1 on that side."""

    def __call__(self, x: ArrayLike) -> Any:
        """The degree at a number, or at each number of an array."""
        return _at_each(x, lambda at: self.formula(at, *self.parameters))

    def __str__(self) -> str:
        kind = re.sub(r"(?<!^)(?=[A-Z])", " ", type(self).__name__).lower()
        return f"{kind}({', '.join(map(number, self.parameters))})"

    @property
    def parameters(self) -> tuple[float, ...]:
        return tuple(vars(self).values())

    @property
    def positions(self) -> tuple[float, ...]:
        pairs = zip(self.parameters, self.roles, strict=True)
        return tuple(value for value, role in pairs if role == Role.POSITION)

    @property
    def extent(self) -> tuple[float, float]:
        """The stretch of the axis on which the degree changes noticeably."""
        return min(self.positions), max(self.positions)

    @property
    def support(self) -> tuple[float, float]:
        """The interval outside which the degree is 0."""
        left, right = self.extent
        return (
            -math.inf if self.endless or self.open_left else left,
            math.inf if self.endless or self.open_right else right,
        )

    @property
    def sorted_points(self) -> tuple[tuple[float, float], ...]:
        """The (x, degree) of each knot of a straight shape's outline."""
        return tuple((float(np.dot(weights, self.parameters)), y) for weights, y in self.outline())

    def with_parameters(self, *values: float) -> Self:
        return type(self)(*map(float, values))

    def outline(self) -> Knots:
        """A polyline through a few of its points, for checks and tuning; empty if there is none."""
        return corner_knots(self.corners)

    def fault(self, title: str, line: int | None) -> Diagnostic | None:
        """What is wrong with its finite parameters, apart from the sign of a width."""
        if any(left > right for left, right in pairwise(self.positions)):
            message = f"{self.described(title)}, out of order"
            return error("parameter-order", message, line, "put them in ascending order")
        if self.corners[:1] == self.corners[-1:] == (0,) and len(set(self.positions)) == 1:
            message = f"{title} has no width: it is 0 everywhere but at {self.positions[0]:.12g}"
            report = warning if isinstance(self, Triangle) else error  # MATLAB's way to a singleton
            return report("zero-width", message, line, "widen it, or make it a singleton")
        return None

    def described(self, title: str) -> str:
        return f"{title} has the parameters {', '.join(f'{x:.12g}' for x in self.parameters)}"


@dataclass(frozen=True)
class Singleton(Parametric):
    """1 at exactly one point."""

    position: float
    roles = (Role.POSITION,)
    formula = staticmethod(formulas.singleton)
    straight = True
    fml = "singletonShape"

    def outline(self) -> Knots:
        return [((1,), 0), ((1,), 1), ((1,), 0)]


@dataclass(frozen=True)
class Triangle(Parametric):
    left: float
    peak: float
    right: float
    roles = (Role.POSITION,) * 3
    formula = staticmethod(formulas.triangle)
    straight, corners = True, (0, 1, 0)
    fml = "triangularShape"
    fis, fcl, fll = Spelling("trimf"), Spelling("TRIAN"), Spelling("Triangle")


@dataclass(frozen=True)
class Trapezoid(Parametric):
    left: float
    top_left: float
    top_right: float
    right: float
    roles = (Role.POSITION,) * 4
    formula = staticmethod(formulas.trapezoid)
    straight, corners = True, (0, 1, 1, 0)
    fml = "trapezoidShape"
    fis, fcl, fll = Spelling("trapmf"), Spelling("TRAPE"), Spelling("Trapezoid")


@dataclass(frozen=True)
class _Between(Parametric):
    start: float
    end: float
    roles = (Role.POSITION,) * 2


class Rectangle(_Between):
    """1 from start to end, both included."""

    formula = staticmethod(formulas.rectangle)
    straight = True
    fml, fis, fll = "rectangularShape", Spelling("rectmf"), Spelling("Rectangle")

    def outline(self) -> Knots:
        return [((1, 0), 0), ((1, 0), 1), ((0, 1), 1), ((0, 1), 0)]


class RisingRamp(_Between):
    """0 up to start, 1 from end on, straight between."""

    formula = staticmethod(formulas.rising_ramp)
    inverse = staticmethod(formulas.rising_ramp_inverse)
    straight, open_right, corners = True, True, (0, 1)
    fml, fis, fll = "rightLinearShape", Spelling("linsmf"), Spelling("Ramp")


class FallingRamp(_Between):
    """1 up to start, 0 from end on, straight between."""

    formula = staticmethod(formulas.falling_ramp)
    inverse = staticmethod(formulas.falling_ramp_inverse)
    straight, open_left, corners = True, True, (1, 0)
    fml, fis, fll = "leftLinearShape", Spelling("linzmf"), Spelling("Ramp", (1, 0))


class _Parabolas(_Between):
    def outline(self) -> Knots:
        rising = _S_CURVE if self.start < self.end else ((0, 0), (0, 1))
        return [((1 - share, share), 1 - y if self.open_left else y) for share, y in rising]

    def fault(self, title: str, line: int | None) -> Diagnostic | None:
        if self.start < self.end:
            return None
        message = f"{self.described(title)}, which do not ascend, so it is a step at "
        hint = "for a curve, put the lower one first"
        return warning("step-curve", f"{message}{self.start:.12g}", line, hint)


class SCurve(_Parabolas):
    """Rises in two parabolas. With start ≥ end it is a step just after start."""

    formula = staticmethod(formulas.s_curve)
    inverse = staticmethod(formulas.s_curve_inverse)
    open_right = True
    fml, fis, fll = "sShape", Spelling("smf"), Spelling("SShape")


class ZCurve(_Parabolas):
    """The complement of the S curve."""

    formula = staticmethod(formulas.z_curve)
    inverse = staticmethod(formulas.z_curve_inverse)
    open_left = True
    fml, fis, fll = "zShape", Spelling("zmf"), Spelling("ZShape")


@dataclass(frozen=True)
class PiCurve(Parametric):
    """An S curve from the left foot to the peak, and its mirror image."""

    foot: float
    peak: float
    roles = (Role.POSITION,) * 2
    formula = staticmethod(formulas.pi_curve)
    fml = "piShape"

    @property
    def extent(self) -> tuple[float, float]:
        return self.foot, 2 * self.peak - self.foot

    def outline(self) -> Knots:
        falling = [(2 - share, y) for share, y in reversed(_S_CURVE[:-1])]
        return [((1 - share, share), y) for share, y in (*_S_CURVE, *falling)]

    def fault(self, title: str, line: int | None) -> Diagnostic | None:
        message = f"{title} is a pi shape whose left foot is not left of its peak"
        hint = "--shapes jfml reads foot and peak, --shapes classic centre and half-width"
        return None if self.foot < self.peak else error("parameter-order", message, line, hint)


@dataclass(frozen=True)
class Normal(Parametric):
    """A Gaussian, or one side of it. Its `inverse` takes the logarithm of the degree."""

    center: float
    sigma: float
    roles = (Role.POSITION, Role.WIDTH)
    endless = True

    @property
    def extent(self) -> tuple[float, float]:
        reach = 4 * abs(self.sigma)
        left, right = (0 if is_open else reach for is_open in (self.open_left, self.open_right))
        return self.center - left, self.center + right

    def outline(self) -> Knots:
        return _flanks(self, lambda degree: math.sqrt(-2 * math.log(degree)))


class Gaussian(Normal):
    """exp(−(x − center)² / 2 sigma²)"""

    formula = staticmethod(formulas.gaussian)
    fml = "gaussianShape"
    fis, fcl, fll = Spelling("gaussmf", (1, 0)), Spelling("GAUSS"), Spelling("Gaussian")


class RisingGaussian(Normal):
    """A Gaussian up to its centre, then 1."""

    formula = staticmethod(formulas.rising_gaussian)
    inverse = staticmethod(formulas.rising_gaussian_inverse)
    open_right = True
    fml = "rightGaussianShape"


class FallingGaussian(Normal):
    """1 up to the centre, then a Gaussian."""

    formula = staticmethod(formulas.falling_gaussian)
    inverse = staticmethod(formulas.falling_gaussian_inverse)
    open_left = True
    fml = "leftGaussianShape"


@dataclass(frozen=True)
class Bell(Parametric):
    """1 / (1 + |(x − center) / width|^(2 slope))"""

    center: float
    width: float
    slope: float
    roles = (Role.POSITION, Role.WIDTH, Role.EXPONENT)
    formula = staticmethod(formulas.bell)
    endless = True
    fml = "custom_bell"
    fis, fcl, fll = Spelling("gbellmf", (2, 0, 1)), Spelling("GBELL", (2, 0, 1)), Spelling("Bell")

    @property
    def extent(self) -> tuple[float, float]:
        return self.center - 3 * abs(self.width), self.center + 3 * abs(self.width)

    def outline(self) -> Knots:
        if self.slope <= 0.01:  # its tails would end beyond the range of a float
            return []
        return _flanks(self, lambda degree: (1 / degree - 1) ** (0.5 / self.slope))

    def fault(self, title: str, line: int | None) -> Diagnostic | None:
        hint = "give the bell a positive slope"
        return None if self.slope > 0 else error("bad-parameter", self.described(title), line, hint)


@dataclass(frozen=True)
class Sigmoid(Parametric):
    """1 / (1 + exp(−slope (x − center)))"""

    center: float
    slope: float
    roles = (Role.POSITION, Role.RATE)
    formula = staticmethod(formulas.sigmoid)
    endless = True
    fml = "custom_sigmoid"
    fis, fcl, fll = Spelling("sigmf", (1, 0)), Spelling("SIGM", (1, 0)), Spelling("Sigmoid")

    @property
    def extent(self) -> tuple[float, float]:
        reach = 8 / abs(self.slope) if self.slope else 0.0
        return self.center - reach, self.center + reach

    def outline(self) -> Knots:
        degrees = {NEGLIGIBLE: 0, 0.15: 0.15, 0.85: 0.85, 1 - NEGLIGIBLE: 1}
        knots: Knots = [((1, math.log(true / (1 - true))), y) for true, y in degrees.items()]
        return knots if self.slope > 0 else knots[::-1] if self.slope else []


SHAPES: tuple[type[Parametric], ...] = tuple(
    each for each in [*globals().values()] if isinstance(each, type) and "fml" in vars(each)
)
"""All the shapes above. The engine and the formats make their tables from this."""

_S_CURVE = ((0, 0), (0.25, 0.125), (0.75, 0.875), (1, 1))  # share of the way, and degree


def _at_each(x: ArrayLike, degree: Callable[[float], float]) -> Any:
    xs = np.asarray(x, dtype=float)
    degrees = [math.nan if math.isnan(at) else degree(at) for at in xs.ravel().tolist()]
    return np.reshape(degrees, xs.shape).astype(float) if xs.ndim else float(degrees[0])


def corner_knots(degrees: tuple[float, ...]) -> Knots:
    """One knot at each position."""
    places = range(len(degrees))
    return [(tuple(float(at == own) for at in places), degrees[own]) for own in places]


def _flanks(shape: Parametric, distance_at: Callable[[float], float]) -> Knots:
    """The outline of a symmetric curve, given how many widths from its centre each degree is."""
    _, width, *rest = shape.parameters
    right = [(distance_at(y), y * (y > NEGLIGIBLE)) for y in (0.9, 0.5, 0.15, NEGLIGIBLE)]
    left = [] if shape.open_left else [(-distance, y) for distance, y in reversed(right)]
    knots = [*left, (0, 1), *([] if shape.open_right else right)]
    return [((1, math.copysign(1, width) * at, *[0] * len(rest)), y) for at, y in knots]


class Interpolation(StrEnum):
    LINEAR = "linear"
    LAGRANGE = "lagrange"
    SPLINE = "spline"  # natural
    CUBIC = "cubic"  # monotonic


@dataclass(frozen=True)
class PointSet:
    """A curve through (x, degree) points, in any order. Its end values are held."""

    points: tuple[tuple[float, float], ...]
    interpolation: str = Interpolation.LINEAR
    degree: int = 3

    def __call__(self, x: ArrayLike) -> Any:
        """The degree at a number, or at each number of an array. An edge has its highest one."""
        if not self.linear:
            message = f"a point set with {self.interpolation} interpolation cannot be called"
            raise ModelError(message, hint="use system.degrees")
        xs, ys = np.array(self.sorted_points, dtype=float).T
        return _at_each(
            x, lambda at: formulas.clamp(max(ys[xs == at], default=np.interp(at, xs, ys)), 0, 1)
        )

    def text(self, most: int | None = None) -> str:
        points = [f"({number(x)}, {number(y)})" for x, y in self.sorted_points]
        return f"{self.interpolation} through {abridged(points, most, ' ')}"

    __str__ = text

    @property
    def sorted_points(self) -> tuple[tuple[float, float], ...]:
        return tuple(sorted(self.points, key=lambda point: point[0]))

    @property
    def linear(self) -> bool:
        """Whether the method comes down to joining the points with lines."""
        return (
            self.interpolation == Interpolation.LINEAR
            or len(self.points) < 3
            or (self.interpolation == Interpolation.SPLINE and self.degree == 1)
        )

    @property
    def straight(self) -> bool:
        return self.linear and all(0 <= y <= 1 for _, y in self.points)

    @property
    def positions(self) -> tuple[float, ...]:
        return tuple(x for x, _ in self.points)

    @property
    def extent(self) -> tuple[float, float]:
        return min(self.positions), max(self.positions)

    @property
    def support(self) -> tuple[float, float]:
        """An interval outside which the degree is 0."""
        (left, first), (right, last) = self.sorted_points[0], self.sorted_points[-1]
        return -math.inf if first > 0 else left, math.inf if last > 0 else right

    def with_positions(self, *values: float) -> Self:
        pairs = zip(values, self.points, strict=True)
        return replace(self, points=tuple((float(x), y) for x, (_, y) in pairs))


@dataclass(frozen=True)
class TermName(Located):
    """A reference to another term of the same variable."""

    name: str
    complement: bool = False

    def __str__(self) -> str:
        return f"not {self.name}" if self.complement else self.name


@dataclass(frozen=True)
class Circular:
    """A shape combined from other terms of its variable."""

    tree: Junction[TermName]

    def __str__(self) -> str:
        return str(self.tree)


@dataclass(frozen=True)
class CustomShape:
    """A shape that only another tool knows. It can be read and written, but not evaluated."""

    name: str
    parameters: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


Plain = Parametric | PointSet
"""A shape that has numbers of its own."""

Shape = Plain | Circular | CustomShape
