"""Every shape as a polyline, which is all that the coverage constraints need to know of it.

A straight shape's outline is exact. A curve's passes through a few of its points, and a tail
that never reaches 0 ends where the degree falls to `FAINT`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fmltool import model
from fmltool.common.arrays import Floats
from fmltool.model import Parametric, Plain, PointSet, Role, Term

FAINT = 0.01
"""The degree below which a tail no longer matters."""

_Knots = list[tuple[tuple[float, ...], float]]
"""For each knot from left to right: its position's weight on each handle, and its degree."""


@dataclass(frozen=True, eq=False)
class Outline:
    """Knots at `weights @ handles`, with their `degrees`. The end degrees are held.

    Handles are a shape's numbers in the units of its axis: a slope counts as its reciprocal.
    """

    handles: Floats
    weights: Floats
    degrees: Floats

    @cached_property
    def xs(self) -> Floats:
        return np.asarray((self.weights * self.handles).sum(axis=1))

    @property
    def top(self) -> tuple[int, int]:
        """The first and the last of the highest knots."""
        highest = np.flatnonzero(self.degrees == self.degrees.max())
        return int(highest[0]), int(highest[-1])


def outline_of(term: Term) -> Outline | None:
    """None for a shape that has no numbers of its own, or whose numbers are faulty."""
    shape = term.shape
    if isinstance(shape, PointSet) and shape.points:
        handles = [x for x, _ in shape.sorted_points]
        knots = _corners(*(min(max(y, 0), 1) for _, y in shape.sorted_points))
    elif isinstance(shape, Parametric) and _has_outline(shape):
        pairs = zip(shape.parameters, shape.roles, strict=True)
        handles = [1 / value if role == Role.RATE else value for value, role in pairs]
        knots = _KNOTS[type(shape)](shape)
    else:
        return None
    weights, degrees = (np.array(column, dtype=float) for column in zip(*knots, strict=True))
    outline = Outline(
        np.array(handles, float), weights, 1 - degrees if term.complement else degrees
    )
    with np.errstate(all="ignore"):
        in_order = np.isfinite(outline.xs).all() and (np.diff(outline.xs) >= -_noise(outline)).all()
    return outline if in_order else None


def with_handles(shape: Plain, handles: Floats) -> Plain:
    """The same kind of shape with other handles."""
    if isinstance(shape, PointSet):
        return replace(shape, points=shape.sorted_points).with_positions(*handles)
    triples = zip(handles, shape.parameters, shape.roles, strict=True)
    return shape.with_parameters(
        *(
            handle if role != Role.RATE else old if handle == 1 / old else 1 / handle
            for handle, old, role in triples
        )
    )


def _noise(outline: Outline) -> float:
    return 1e-12 * float(np.abs(outline.xs).max())


def _has_outline(shape: Parametric) -> bool:
    if isinstance(shape, model.Sigmoid):
        return shape.slope != 0
    return not isinstance(shape, model.Bell) or abs(shape.slope) > 0.01


def _corners(*degrees: float) -> _Knots:
    """One knot at each handle."""
    return list(zip(map(tuple, np.eye(len(degrees))), degrees, strict=True))


def _flipped(knots: _Knots) -> _Knots:
    return [(weights, 1 - degree) for weights, degree in knots]


def _s_curve(shape: Any) -> _Knots:
    if shape.start >= shape.end:
        return [((1, 0), 0), ((1, 0), 1)]
    return [((1 - share, share), degree) for share, degree in _S_CURVE]


def _pi_curve(_: Any) -> _Knots:
    falling = [(2 - share, degree) for share, degree in reversed(_S_CURVE[:-1])]
    return [((1 - share, share), degree) for share, degree in (*_S_CURVE, *falling)]


def _flank(distance_at: Callable[[float], float], width: float, *unused: float) -> _Knots:
    """A curve from its centre to its right tail, given how many widths away each degree is."""
    sign = math.copysign(1, width)
    return [((1, 0, *unused), 1)] + [
        ((1, sign * distance_at(level), *unused), level * (level > FAINT))
        for level in (0.9, 0.5, 0.15, FAINT)
    ]


def _mirrored(flank: _Knots) -> _Knots:
    return [((center, -width, *rest), y) for (center, width, *rest), y in reversed(flank)]


def _normal_flank(shape: Any) -> _Knots:
    return _flank(lambda level: math.sqrt(-2 * math.log(level)), shape.sigma)


def _bell(shape: model.Bell) -> _Knots:
    flank = _flank(lambda level: (1 / level - 1) ** (0.5 / abs(shape.slope)), shape.width, 0)
    knots = _mirrored(flank) + flank[1:]
    return knots if shape.slope > 0 else _flipped(knots)


def _sigmoid(shape: model.Sigmoid) -> _Knots:
    levels = (FAINT, 0.15, 0.85, 1 - FAINT)
    knots: _Knots = [
        ((1, math.log(level / (1 - level))), degree)
        for level, degree in zip(levels, (0, 0.15, 0.85, 1), strict=True)
    ]
    return knots if shape.slope > 0 else knots[::-1]


_S_CURVE = ((0, 0), (0.25, 0.125), (0.75, 0.875), (1, 1))

_KNOTS: dict[type, Callable[[Any], _Knots]] = {
    model.Singleton: lambda _: [((1,), 0), ((1,), 1), ((1,), 0)],
    model.Triangle: lambda _: _corners(0, 1, 0),
    model.Trapezoid: lambda _: _corners(0, 1, 1, 0),
    model.Rectangle: lambda _: [((1, 0), 0), ((1, 0), 1), ((0, 1), 1), ((0, 1), 0)],
    model.RisingRamp: lambda _: _corners(0, 1),
    model.FallingRamp: lambda _: _corners(1, 0),
    model.SCurve: _s_curve,
    model.ZCurve: lambda shape: _flipped(_s_curve(shape)),
    model.PiCurve: _pi_curve,
    model.Gaussian: lambda shape: _mirrored(_normal_flank(shape)) + _normal_flank(shape)[1:],
    model.RisingGaussian: lambda shape: _mirrored(_normal_flank(shape)),
    model.FallingGaussian: _normal_flank,
    model.Bell: _bell,
    model.Sigmoid: _sigmoid,
}
