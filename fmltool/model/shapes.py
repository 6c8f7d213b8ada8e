"""Membership shapes. Each has one meaning, whatever a file called it; the engine computes them."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar, Self

from fmltool.model.rules import Junction, Located


class Role(StrEnum):
    """What a parameter does when its variable's axis is shifted or stretched."""

    POSITION = "position"  # moves and stretches
    WIDTH = "width"  # stretches
    RATE = "rate"  # shrinks as the axis stretches
    EXPONENT = "exponent"  # has no unit


@dataclass(frozen=True)
class Parametric:
    """A shape given by a few numbers, which are its fields."""

    roles: ClassVar[tuple[Role, ...]]
    straight: ClassVar[bool] = False
    """Whether it consists of straight lines between its positions."""
    endless: ClassVar[bool] = False
    """Whether it never reaches 0. Such a shape follows its formula outside the domain."""
    open_left: ClassVar[bool] = False
    open_right: ClassVar[bool] = False
    """Whether it stays at 1 on that side."""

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

    def with_parameters(self, *values: float) -> Self:
        return type(self)(*map(float, values))


@dataclass(frozen=True)
class Singleton(Parametric):
    """1 at exactly one point."""

    position: float
    roles = (Role.POSITION,)
    straight = True


@dataclass(frozen=True)
class Triangle(Parametric):
    left: float
    peak: float
    right: float
    roles = (Role.POSITION,) * 3
    straight = True


@dataclass(frozen=True)
class Trapezoid(Parametric):
    left: float
    top_left: float
    top_right: float
    right: float
    roles = (Role.POSITION,) * 4
    straight = True


@dataclass(frozen=True)
class _Between(Parametric):
    start: float
    end: float
    roles = (Role.POSITION,) * 2


class Rectangle(_Between):
    """1 from start to end, both included."""

    straight = True


class RisingRamp(_Between):
    """0 up to start, 1 from end on, straight between."""

    straight = open_right = True


class FallingRamp(_Between):
    """1 up to start, 0 from end on, straight between."""

    straight = open_left = True


class SCurve(_Between):
    """Rises in two parabolas. With start ≥ end it is a step just after start."""

    open_right = True


class ZCurve(_Between):
    """The complement of the S curve."""

    open_left = True


@dataclass(frozen=True)
class PiCurve(Parametric):
    """An S curve from the left foot to the peak, and its mirror image."""

    foot: float
    peak: float
    roles = (Role.POSITION,) * 2

    @property
    def extent(self) -> tuple[float, float]:
        return self.foot, 2 * self.peak - self.foot


@dataclass(frozen=True)
class _Normal(Parametric):
    center: float
    sigma: float
    roles = (Role.POSITION, Role.WIDTH)
    endless = True

    @property
    def extent(self) -> tuple[float, float]:
        reach = 4 * abs(self.sigma)
        left, right = (0 if is_open else reach for is_open in (self.open_left, self.open_right))
        return self.center - left, self.center + right


class Gaussian(_Normal):
    """exp(−(x − center)² / 2 sigma²)"""


class RisingGaussian(_Normal):
    """A Gaussian up to its centre, then 1."""

    open_right = True


class FallingGaussian(_Normal):
    """1 up to the centre, then a Gaussian."""

    open_left = True


@dataclass(frozen=True)
class Bell(Parametric):
    """1 / (1 + |(x − center) / width|^(2 slope))"""

    center: float
    width: float
    slope: float
    roles = (Role.POSITION, Role.WIDTH, Role.EXPONENT)
    endless = True

    @property
    def extent(self) -> tuple[float, float]:
        return self.center - 3 * abs(self.width), self.center + 3 * abs(self.width)


@dataclass(frozen=True)
class Sigmoid(Parametric):
    """1 / (1 + exp(−slope (x − center)))"""

    center: float
    slope: float
    roles = (Role.POSITION, Role.RATE)
    endless = True

    @property
    def extent(self) -> tuple[float, float]:
        reach = 8 / abs(self.slope) if self.slope else 0.0
        return self.center - reach, self.center + reach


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


@dataclass(frozen=True)
class Circular:
    """A shape combined from other terms of its variable."""

    tree: Junction[TermName]


@dataclass(frozen=True)
class CustomShape:
    """A shape that only another tool knows. It can be read and written, but not evaluated."""

    name: str
    parameters: tuple[str, ...] = ()


Plain = Parametric | PointSet
"""A shape that has numbers of its own."""

Shape = Plain | Circular | CustomShape
