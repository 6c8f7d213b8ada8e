"""The constraints on terms that share an axis: no gap between them, and none under another.

`validate` reports where they fail, and tuning keeps them. Both see a shape as its outline, a
polyline. A straight shape's is exact. A curve's passes through a few of its points, and a tail
that never reaches 0 ends where the degree falls to `NEGLIGIBLE`.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import kernel
from fmltool.model import (
    AxisVariable,
    Circular,
    Connector,
    FuzzySystem,
    Inference,
    Interval,
    Parametric,
    Plain,
    PointSet,
    Role,
    Term,
    TNorm,
    classes_of,
)
from fmltool.model.shapes import corner_knots

DOMAIN_END = -1
"""In place of a term's number: what lies beyond an end of the domain."""

_SAME_DEGREE = 1e-9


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


@dataclass(frozen=True)
class Foot:
    """The knot at which a term's degree becomes 0. A vertical edge includes its foot."""

    x: float
    term: int = DOMAIN_END
    knot: int = 0
    included: bool = False


@dataclass(frozen=True)
class Joint:
    """Where one stretch of positive degree `ends`, and where the next one `begins`."""

    ends: Foot
    begins: Foot

    @property
    def is_gap(self) -> bool:
        """Two sloping edges that only touch still leave one point at degree 0."""
        if self.ends.x == self.begins.x:
            return not (self.ends.included or self.begins.included)
        return self.ends.x < self.begins.x


def find_gaps(variable: AxisVariable) -> list[Interval]:
    """The stretches of the axis, single points among them, on which no term has a degree."""
    outlines = outlines_of(variable)
    unknown = (term for number, term in enumerate(variable.terms) if number not in outlines)
    if any(map(_may_fill_gaps, unknown)) or all(term.is_singleton for term in variable.terms):
        return []
    joints = find_joints(outlines, variable.domain)
    return [(joint.ends.x, joint.begins.x) for joint in joints if joint.is_gap]


def find_covered(variable: AxisVariable) -> list[tuple[str, str]]:
    """Each term that disappears under another, with that other, unless the author meant it."""
    terms, outlines = variable.terms, outlines_of(variable)
    # The operands of an `and`, such as the two sides of a `gauss2mf`, are meant to reach far.
    trees = (term.shape.tree for term in terms if isinstance(term.shape, Circular))
    sides = {leaf.name for t in trees if t.connector == Connector.AND for leaf in t.leaves()}
    linguistic = {
        n: outline
        for n, outline in outlines.items()
        if terms[n].name not in sides and is_linguistic(terms[n], variable)
    }
    covering: dict[int, int] = {}
    for lower, upper in find_covers(linguistic, variable.span):
        if not terms[upper].complement and covering.get(upper) != lower:
            covering.setdefault(lower, upper)
    return [(terms[lower].name, terms[upper].name) for lower, upper in covering.items()]


def exempt_variables(system: FuzzySystem) -> frozenset[str]:
    """The inputs whose terms are not meant to partition their axis."""
    names = frozenset(clause.variable for rule in system.rules for clause in rule.conditions)
    categories = frozenset(name for name, encoding in system.encodings.items() if encoding.labels)
    if any(rule.connector != Connector.AND for rule in system.rules):
        return categories
    read = (system.by_name.get(name) for name in names)
    endless = all(term.endless for v in read if isinstance(v, AxisVariable) for term in v.terms)
    # In a scatter partition, each TSK rule has a term of its own for each input. With a single
    # input, that is true of a grid partition too.
    clauses = [(c.variable, c.term) for rule in system.rules for c in rule.conditions]
    own_terms = len(set(clauses)) == len(clauses) == len(names) * len(system.rules)
    is_tsk = all(base.kind == Inference.TSK for base in system.rule_bases)
    is_scatter = is_tsk and own_terms and (len(names) > 1 or endless)
    # Of a Gaussian classifier's scores only the ratios count, so a tiny degree is no gap.
    methods = {base.method_of(rule) for base in system.rule_bases for rule in base.rules}
    is_classifier = endless and methods <= {TNorm.PROD} and all(map(classes_of, system.outputs))
    return names | categories if is_scatter or is_classifier else categories


def outlines_of(variable: AxisVariable) -> dict[int, Outline]:
    """The outlines of the terms that have one, by the terms' numbers."""
    outlines = enumerate(map(outline_of, variable.terms))
    return {number: outline for number, outline in outlines if outline}


def is_linguistic(term: Term, variable: AxisVariable) -> bool:
    """Whether a term names a part of its axis: no single point, and no "don't care"."""
    outline = outline_of(term)
    if outline is None or term.is_singleton:
        return False
    everywhere = np.array(variable.span), np.ones(2)
    return not lies_under(*everywhere, outline.xs, outline.degrees, *variable.span)


def in_order(outlines: Mapping[int, Outline], span: Interval) -> list[int]:
    """The terms from left to right: by the middle of the visible top, then of the whole outline."""

    def middle(number: int) -> tuple[float, float]:
        outline = outlines[number]
        return sum(visible_top(outline, span)), float(outline.xs.mean())

    return sorted(outlines, key=middle)


def visible_top(outline: Outline, span: Interval) -> Interval:
    """Where the highest degree begins and ends within the span."""
    xs = np.concatenate([[-np.inf], outline.xs[1:-1], [np.inf]]).clip(*span)
    return float(xs[outline.top[0]]), float(xs[outline.top[1]])


def find_joints(outlines: Mapping[int, Outline], domain: Interval | None) -> Iterator[Joint]:
    """From left to right, the joints on which the covering of the axis depends."""
    humps = [hump for term, outline in outlines.items() for hump in humps_of(term, outline)]
    if domain:
        left, right = domain
        humps = [(rise, fall) for rise, fall in humps if rise.x <= right and fall.x >= left]
        humps += [(Foot(-math.inf), Foot(left)), (Foot(right), Foot(math.inf))]
    humps.sort(key=lambda hump: (hump[0].x, not hump[0].included, hump[0].term))
    reached = None
    for rise, fall in humps:
        if reached is None:
            reached = fall
        elif (fall.x, fall.included) > (reached.x, reached.included):
            yield Joint(reached, rise)
            reached = fall


def find_covers(outlines: Mapping[int, Outline], span: Interval) -> Iterator[tuple[int, int]]:
    """Each pair of terms of which the first shows within the span, but only under the second."""
    numbers = np.array(list(outlines))
    supports = np.array([support_of(outline) for outline in outlines.values()]).clip(*span)
    for (lower, outline), (left, right) in zip(outlines.items(), supports, strict=True):
        around = (supports[:, 0] <= left) & (right <= supports[:, 1]) & (left < right)
        for upper in numbers[around & (numbers != lower)].tolist():
            other = outlines[upper]
            if lies_under(outline.xs, outline.degrees, other.xs, other.degrees, *span):
                yield lower, upper


@kernel
def lies_under(
    xs: Floats, degrees: Floats, other_xs: Floats, other_degrees: Floats, left: float, right: float
) -> bool:
    """Whether one outline is nowhere above another between `left` and `right`.

    Both are straight between knots, so it is enough to compare them on each side of each knot.
    """
    for knots in (xs, other_xs):
        for knot in range(-1, len(knots) + 1):
            x = left if knot < 0 else right if knot == len(knots) else knots[knot]
            for after in (False, True):
                if (left <= x < right) if after else (left < x <= right):
                    other = _degree_beside(other_xs, other_degrees, x, after)
                    if _degree_beside(xs, degrees, x, after) > other + _SAME_DEGREE:
                        return False
    return True


@kernel
def _degree_beside(xs: Floats, degrees: Floats, x: float, after: bool) -> float:
    """The degree just before or just after x."""
    passed = 0
    while passed < len(xs) and (xs[passed] <= x if after else xs[passed] < x):
        passed += 1
    if passed == 0 or passed == len(xs):
        return float(degrees[max(passed - 1, 0)])
    share = (x - xs[passed - 1]) / (xs[passed] - xs[passed - 1])
    return float(degrees[passed - 1] + share * (degrees[passed] - degrees[passed - 1]))


def humps_of(term: int, outline: Outline) -> Iterator[tuple[Foot, Foot]]:
    """The feet of each stretch on which the degree is positive."""
    xs, positive = outline.xs.tolist(), (outline.degrees > 0).tolist()
    rise = Foot(-math.inf, term)
    for knot in range(len(xs) - 1):
        vertical = xs[knot] == xs[knot + 1]
        if positive[knot + 1] and not positive[knot]:
            rise = Foot(xs[knot], term, knot, vertical)
        elif positive[knot] and not positive[knot + 1]:
            yield rise, Foot(xs[knot + 1], term, knot + 1, vertical)
    if positive[-1]:
        yield rise, Foot(math.inf, term)


def support_of(outline: Outline) -> Interval:
    humps = list(humps_of(0, outline))
    return (humps[0][0].x, humps[-1][1].x) if humps else (math.inf, math.inf)


def _may_fill_gaps(term: Term) -> bool:
    """Whether a term without an outline can have a degree where no other term has one."""
    if not isinstance(term.shape, Circular):
        return True
    return term.complement or any(part.complement for part in term.shape.tree.leaves())
