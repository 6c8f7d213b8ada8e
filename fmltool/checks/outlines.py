"""Every shape as a polyline, which is all that the coverage constraints need to know of it.

A straight shape's outline is exact. A curve's passes through a few of its points, and a tail
that never reaches 0 ends where the degree falls to `NEGLIGIBLE`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model import Parametric, Plain, PointSet, Role, Term
from fmltool.model.shapes import corner_knots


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
        knots = corner_knots(tuple(min(max(y, 0), 1) for _, y in shape.sorted_points))
    elif isinstance(shape, Parametric) and (knots := shape.outline()):
        pairs = zip(shape.parameters, shape.roles, strict=True)
        handles = [1 / value if role == Role.RATE else value for value, role in pairs]
    else:
        return None
    weights, degrees = (np.array(column, dtype=float) for column in zip(*knots, strict=True))
    outline = Outline(
        np.array(handles, float), weights, 1 - degrees if term.complement else degrees
    )
    with np.errstate(all="ignore"):
        noise = 1e-12 * np.abs(outline.xs).max()
        in_order = np.isfinite(outline.xs).all() and (np.diff(outline.xs) >= -noise).all()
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
