"""The constraints of `checks.coverage`, as linear inequalities in the genes.

Each knot of a term's outline is linear in the term's genes. So "these corners are in order",
"low stays left of high" and "these neighbours overlap" all say that one knot stays left of
another, and one small routine can push any candidate back within all of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from fmltool.checks.coverage import (
    DOMAIN_END,
    Foot,
    Joint,
    find_joints,
    humps_of,
    in_order,
    is_linguistic,
    lies_under,
    outlines_of,
)
from fmltool.common.arrays import Floats, Ints
from fmltool.engine.jit import kernel
from fmltool.learning.genetic.coverage import Anchors
from fmltool.model import AxisVariable, PointSet

_MARGIN = 0.08  # what "apart" means, as a share of the axis that one term has to itself
_SHOULDER = 0.875  # above this degree, a curve may be as flat as a top
_CLEARANCES = (0.125, 0.06, 0.03, 0.0)  # by which a watched term stays above its partner
_MOST_SWEEPS = 24
_OVERSHOOT = 1.25  # pushing a little too far ends the pushing in a few sweeps

Form = Floats
"""A position on a variable's axis: a weight for each of its handles, and last a constant."""


class Constraints(NamedTuple):
    """Row r demands `weights[r] · genes[addresses[r]] + offsets[r] ≥ margins[r]`.

    Order alone keeps most terms from under each other. The pairs for which it does not are
    `watched`: two ranges of knots each, whose positions are further rows without a demand.
    """

    addresses: Ints
    weights: Floats
    offsets: Floats
    margins: Floats
    degrees: Floats  # of the rows that are knots
    rows: Ints  # variables × (first, stop)
    watched: Ints  # pairs × (first, stop, other first, other stop)
    pairs: Ints  # variables × (first, stop)
    spans: Floats  # variables × (left, right)
    positions: Floats  # rows: working space for the knots


@dataclass(frozen=True)
class AxisConstraints:
    """The constraints of one variable. `pinned` are the genes that must not move at all."""

    addresses: Ints
    inequalities: list[tuple[Form, float]]
    knots: list[tuple[Form, float]]
    watched: list[tuple[int, int, int, int]]
    span: tuple[float, float]
    pinned: list[int]


NO_CONSTRAINTS = AxisConstraints(np.zeros(0, np.int64), [], [], [], (0, 1), [])


def constraints_of(
    variable: AxisVariable, first_genes: Mapping[int, int], exempt: bool, anchors: Anchors
) -> AxisConstraints:
    """Whichever constraints the variable meets now; `first_genes` locates each term's handles."""
    axis = _Builder(variable, first_genes)
    axis.keep_shapes()
    axis.keep_feet(anchors)
    if not exempt:
        axis.keep_overlaps()
        axis.keep_order()
    axis.pin_immovable()
    return AxisConstraints(
        axis.addresses, axis.inequalities, axis.knots, axis.watched, variable.span, axis.pinned
    )


class _Builder:
    """Collects the constraints of one variable."""

    def __init__(self, variable: AxisVariable, first_genes: Mapping[int, int]) -> None:
        self.variable = variable
        self.outlines = outlines_of(variable)
        self.linguistic = {
            n: o for n, o in self.outlines.items() if is_linguistic(variable.terms[n], variable)
        }
        genes = [
            first_genes[n] + k for n, o in self.outlines.items() for k in range(len(o.handles))
        ]
        self.addresses = np.array(genes, dtype=np.int64)
        self.start = np.concatenate([*(outline.handles for outline in self.outlines.values()), [1]])
        self.forms: dict[int, Floats] = {}
        for number, outline in self.outlines.items():
            column = genes.index(first_genes[number])
            self.forms[number] = np.zeros((len(outline.xs), len(self.start)))
            self.forms[number][:, column : column + len(outline.handles)] = outline.weights
        self.left, self.right = map(self._constant, variable.span)
        self.margin = _MARGIN * (variable.span[1] - variable.span[0]) / max(len(variable.terms), 1)
        self.inequalities: list[tuple[Form, float]] = []
        self.knots: list[tuple[Form, float]] = []
        self.watched: list[tuple[int, int, int, int]] = []
        self.pinned: list[int] = []

    def keep_shapes(self) -> None:
        """Corners stay in order and not all equal, and what lies in the domain stays there."""
        for number, outline in self.outlines.items():
            shape, knots = self.variable.terms[number].shape, self.forms[number]
            self._keep(knots[0], knots[-1], apart=True)
            is_point_set = isinstance(shape, PointSet)
            has_corners = is_point_set or self.variable.terms[number].straight
            for before, after in pairwise(knots) if has_corners else ():
                (self._keep_strictly_if_so if is_point_set else self._keep)(before, after)
            if self.variable.domain:
                ends = (0, -1) if has_corners else ()
                for knot in {*ends, *outline.top}:
                    self._keep(self.left, knots[knot])
                    self._keep(knots[knot], self.right)

    def keep_feet(self, anchors: Anchors) -> None:
        """An anchored foot may only move outwards."""
        for number, outline in self.outlines.items():
            key = self.variable.name, self.variable.terms[number].name
            for rise, fall in humps_of(number, outline):
                if key in anchors.left and np.isfinite(rise.x):
                    self._keep_joint(Joint(Foot(rise.x), rise))
                if key in anchors.right and np.isfinite(fall.x):
                    self._keep_joint(Joint(fall, Foot(fall.x)))

    def keep_overlaps(self) -> None:
        """No gap opens, not even one that a "don't care" or a third term would hide."""
        is_input = not getattr(self.variable, "is_output", True)
        ends = self.variable.span if is_input else self.variable.domain
        joints = [*find_joints(self.outlines, ends), *find_joints(self.linguistic, ends)]
        order = in_order(self.linguistic, self.variable.span)
        humps = [hump for number in order for hump in humps_of(number, self.outlines[number])]
        for index, (rise, _) in enumerate(humps[1:]):
            # The order of the tops stays, so each term must go on reaching back to an earlier one.
            before = humps[index][1]
            farthest = max((fall for _, fall in humps[: index + 1]), key=lambda foot: foot.x)
            joints += [Joint(before, rise), *[Joint(farthest, rise)] * Joint(before, rise).is_gap]
        for joint in dict.fromkeys(joints):
            self._keep_joint(joint)
            if joint.is_gap and is_input:
                self._pin(*(self._foot(foot) for foot in (joint.ends, joint.begins)))

    def keep_order(self) -> None:
        """Terms stay in their left-to-right order, and none slips under another."""
        terms, span = self.variable.terms, self.variable.span
        points = {n: outline for n, outline in self.outlines.items() if terms[n].is_singleton}
        for lower, upper in pairwise(in_order(points, span)):
            self._keep(self.forms[lower][0], self.forms[upper][0], apart=True)
        ordered = [self._keep_before(*pair) for pair in pairwise(in_order(self.linguistic, span))]
        visible = [self._keep_top_visible(number) for number in self.linguistic]
        if not all(ordered + visible):
            self._watch_covers()

    def pin_immovable(self) -> None:
        """A gene that is held from both sides has nowhere to go."""
        tight = {tuple(form) for form, _ in self.inequalities if self._position(form) == 0}
        for form in map(np.array, tight):
            if np.count_nonzero(form[:-1]) == 1 and tuple(-form) in tight:
                self._pin(form)

    def _keep_joint(self, joint: Joint) -> None:
        ends, begins = self._foot(joint.ends), self._foot(joint.begins)
        if np.inf in (joint.ends.x, -joint.begins.x) or self._keep(begins, ends, apart=True):
            return
        self._keep(begins, ends)
        # Terms that only touch leave no gap for as long as the edge stays vertical.
        for foot, inwards in ((joint.ends, -1), (joint.begins, 1)):
            if foot.included and joint.ends.x == joint.begins.x:
                knots = self.forms[foot.term]
                self._pin(knots[foot.knot] - knots[foot.knot + inwards])

    def _keep_before(self, lower: int, upper: int) -> bool:
        """Whether both ends of the tops are in strict order, which rules out a cover."""
        (first, last), (next_first, next_last) = self._top(lower), self._top(upper)
        rivals = (first, next_first), (last, next_last), (self.left, next_first), (last, self.right)
        strict = [self._keep(*ends, apart=True) for ends in rivals]
        self._keep(last, next_first, apart=True)
        if not all(strict):
            self._keep_strictly_if_so((first + last) / 2, (next_first + next_last) / 2)
        # A top that lies on a curve's shoulder hardly shows.
        if not self.variable.terms[lower].straight:
            strict.append(self._keep(self._shoulders(lower)[-1], next_first))
        if not self.variable.terms[upper].straight:
            strict.append(self._keep(last, self._shoulders(upper)[0]))
        if not any(self.variable.terms[number].endless for number in (lower, upper)):
            for side in (0, -1):
                if self.outlines[lower].degrees[side] == self.outlines[upper].degrees[side] == 0:
                    self._keep(self.forms[lower][side], self.forms[upper][side])
        return all(strict)

    def _shoulders(self, number: int) -> Floats:
        """The knots that are nearly as high as the top."""
        degrees = self.outlines[number].degrees
        return np.asarray(self.forms[number][degrees >= min(_SHOULDER, degrees.max())])

    def _keep_top_visible(self, number: int) -> bool:
        """Whether the term is one hump that reaches 1 within the domain."""
        outline = self.outlines[number]
        first, last = outline.top
        knots = self.forms[number]
        inside = [self._keep(knots[first], self.right), self._keep(self.left, knots[last])]
        return all(inside) and bool((outline.degrees[first : last + 1] == 1).all())

    def _watch_covers(self) -> None:
        """A term must stand out about as clearly as it does now: a curve's outline is not exact."""
        terms, span = self.linguistic, self.variable.span

        @cache
        def raised(number: int, clearance: float) -> tuple[int, int]:
            return self._add_knots(number, np.minimum(terms[number].degrees + clearance, 1))

        for lower, upper in permutations(terms, 2):
            own, other = terms[lower], terms[upper]
            for clearance in _CLEARANCES if not self.variable.terms[upper].complement else ():
                degrees = np.minimum(other.degrees + clearance, 1)
                if not lies_under(own.xs, own.degrees, other.xs, degrees, *span):
                    self.watched.append((*raised(lower, 0.0), *raised(upper, clearance)))
                    break

    def _add_knots(self, number: int, degrees: Floats) -> tuple[int, int]:
        self.knots += zip(self.forms[number], degrees.tolist(), strict=True)
        return len(self.knots) - len(degrees), len(self.knots)

    def _keep(self, lower: Form, upper: Form, apart: bool = False) -> bool:
        """Demand from now on that one position is left of another, if it is so at the start."""
        distance = self._position(upper - lower)
        holds = distance > 0 if apart else distance >= 0
        if holds and (upper - lower)[:-1].any():
            self.inequalities.append((upper - lower, min(self.margin, 0.99 * distance) * apart))
        return holds

    def _keep_strictly_if_so(self, lower: Form, upper: Form) -> bool:
        return self._keep(lower, upper, apart=True) or self._keep(lower, upper)

    def _pin(self, *forms: Form) -> None:
        self.pinned += self.addresses[np.any(forms, axis=0)[:-1]].tolist()

    def _top(self, number: int) -> tuple[Form, Form]:
        """Where a term's top begins and ends. One that goes on for ever ends with the axis."""
        knots, (first, last) = self.forms[number], self.outlines[number].top
        return (
            knots[first] if first > 0 else self.left,
            knots[last] if last < len(knots) - 1 else self.right,
        )

    def _foot(self, foot: Foot) -> Form:
        is_fixed = foot.term == DOMAIN_END or np.isinf(foot.x)
        return self._constant(foot.x) if is_fixed else self.forms[foot.term][foot.knot]

    def _constant(self, x: float) -> Form:
        return np.append(np.zeros(len(self.addresses)), x)

    def _position(self, form: Form) -> float:
        return float((form * self.start).sum())


def pack(axes: Sequence[AxisConstraints]) -> Constraints:
    """The constraints of all variables as arrays."""
    rows = [(axis, form, margin, 0.0) for axis in axes for form, margin in axis.inequalities]
    watched: list[list[int]] = []
    for axis in axes:
        watched += [[len(rows) + knot for knot in pair] for pair in axis.watched]
        rows += [(axis, form, -np.inf, degree) for form, degree in axis.knots]
    width = max((np.count_nonzero(form[:-1]) for _, form, _, _ in rows), default=1)
    addresses, weights = np.zeros((len(rows), width), np.int64), np.zeros((len(rows), width))
    for row, (axis, form, _, _) in enumerate(rows):
        used = np.flatnonzero(form[:-1])
        addresses[row, : len(used)], weights[row, : len(used)] = axis.addresses[used], form[used]
    return Constraints(
        addresses,
        weights,
        offsets=np.array([form[-1] for _, form, _, _ in rows], dtype=float),
        margins=np.array([margin for _, _, margin, _ in rows], dtype=float),
        degrees=np.array([degree for _, _, _, degree in rows], dtype=float),
        rows=ranges_of(len(axis.inequalities) for axis in axes),
        watched=np.array(watched, dtype=np.int64).reshape(-1, 4),
        pairs=ranges_of(len(axis.watched) for axis in axes),
        spans=np.array([axis.span for axis in axes], dtype=float).reshape(-1, 2),
        positions=np.empty(len(rows)),
    )


def ranges_of(counts: Iterable[int]) -> Ints:
    """The first and the stop index of consecutive groups of these sizes."""
    bounds = np.cumsum([0, *counts], dtype=np.int64)
    return np.column_stack([bounds[:-1], bounds[1:]])


@kernel
def value_of(genes: Floats, constraints: Constraints, row: int) -> float:
    total = 0.0
    for k in range(constraints.addresses.shape[1]):
        total += constraints.weights[row, k] * genes[constraints.addresses[row, k]]
    return float(total + constraints.offsets[row])


@kernel
def project(genes: Floats, constraints: Constraints, variable: int, steps: Floats) -> bool:
    """Push a variable's genes back within their constraints, and tell whether that succeeded.

    Each broken constraint in turn is met by the smallest move of the genes that have a step.
    """
    for _ in range(_MOST_SWEEPS):
        holds = True
        for row in range(constraints.rows[variable, 0], constraints.rows[variable, 1]):
            shortfall = constraints.margins[row] - value_of(genes, constraints, row)
            if shortfall > 0:
                holds = False
                _push(genes, constraints, row, shortfall, steps)
        if holds:
            return is_uncovered(genes, constraints, variable)
    return False


@kernel
def _push(
    genes: Floats, constraints: Constraints, row: int, shortfall: float, steps: Floats
) -> None:
    norm = 0.0
    for k in range(constraints.addresses.shape[1]):
        if steps[constraints.addresses[row, k]] > 0:
            norm += constraints.weights[row, k] ** 2
    for k in range(constraints.addresses.shape[1]):
        address = constraints.addresses[row, k]
        if steps[address] > 0 and norm > 0:
            push = _OVERSHOOT * shortfall + 1e-9 * steps[address]
            genes[address] += push * constraints.weights[row, k] / norm


@kernel
def is_uncovered(genes: Floats, constraints: Constraints, variable: int) -> bool:
    """Whether no watched term lies under its partner."""
    xs = constraints.positions
    left, right = constraints.spans[variable, 0], constraints.spans[variable, 1]
    for pair in range(constraints.pairs[variable, 0], constraints.pairs[variable, 1]):
        lower = slice(constraints.watched[pair, 0], constraints.watched[pair, 1])
        upper = slice(constraints.watched[pair, 2], constraints.watched[pair, 3])
        for knots in (lower, upper):
            for row in range(knots.start, knots.stop):
                xs[row] = value_of(genes, constraints, row)
        degrees = constraints.degrees
        if lies_under(xs[lower], degrees[lower], xs[upper], degrees[upper], left, right):
            return False
    return True


def still_holds(genes: Floats, constraints: Constraints, variable: int) -> bool:
    """Whether rounded genes meet the constraints. Rounding may use up some of the margin."""
    rows = range(*constraints.rows[variable])
    return all(
        value_of(genes, constraints, row) >= constraints.margins[row] / 4 for row in rows
    ) and (is_uncovered(genes, constraints, variable))
