"""The constraints of `checks.coverage`, as linear limits on the genes.

Each knot of a term's outline is linear in the term's genes. So "these corners are in order",
"low stays left of high" and "these neighbours overlap" all say that one knot stays left of
another, and one small routine can push any candidate back within all of them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from fmltool.checks.coverage import (
    WALL,
    Foot,
    Seam,
    find_seams,
    is_word,
    lies_under,
    outlines_of,
)
from fmltool.checks.outlines import Outline
from fmltool.common.arrays import Floats, Ints
from fmltool.engine.compiling import kernel
from fmltool.model import AxisVariable, PointSet

_ROOM = 0.08  # what "apart" means, as a share of the axis that one term has to itself
_CLEARLY = 0.08  # of a degree
_MOST_SWEEPS = 24
_OVERSHOOT = 1.25  # pushing a little too far ends the pushing in a few sweeps

Form = Floats
"""A position on a variable's axis: a weight for each of its handles, and last a constant."""


class Limits(NamedTuple):
    """Row r demands `weights[r] · genes[addresses[r]] + offsets[r] ≥ rooms[r]`.

    Order alone keeps most terms from under each other. The pairs for which it does not are
    `watched`: two ranges of knots each, whose positions are further rows without a demand.
    """

    addresses: Ints
    weights: Floats
    offsets: Floats
    rooms: Floats
    degrees: Floats  # of the rows that are knots
    rows: Ints  # variables × (first, stop)
    watched: Ints  # pairs × (first, stop, other first, other stop)
    pairs: Ints  # variables × (first, stop)
    spans: Floats  # variables × (left, right)


@dataclass(frozen=True)
class AxisLimits:
    """The limits of one variable. `pinned` are the genes that must not move at all."""

    addresses: Ints
    demands: list[tuple[Form, float]]
    knots: list[tuple[Form, float]]
    watched: list[tuple[int, int, int, int]]
    span: tuple[float, float]
    pinned: list[int]


NO_LIMITS = AxisLimits(np.zeros(0, np.int64), [], [], [], (0, 1), [])


def limits_of(variable: AxisVariable, first_genes: Mapping[int, int], exempt: bool) -> AxisLimits:
    """Whichever constraints the variable meets now; `first_genes` locates each term's handles."""
    axis = _Axis(variable, first_genes)
    axis.keep_shapes()
    if not exempt:
        axis.keep_overlaps()
        axis.keep_order()
    axis.pin_wedged()
    return AxisLimits(
        axis.addresses, axis.demands, axis.knots, axis.watched, variable.span, axis.pinned
    )


class _Axis:
    """Collects the limits of one variable."""

    def __init__(self, variable: AxisVariable, first_genes: Mapping[int, int]) -> None:
        self.variable = variable
        self.outlines = outlines_of(variable)
        self.words = {
            n: o for n, o in self.outlines.items() if is_word(variable.terms[n], variable)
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
        self.room = _ROOM * (variable.span[1] - variable.span[0]) / max(len(variable.terms), 1)
        self.demands: list[tuple[Form, float]] = []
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

    def keep_overlaps(self) -> None:
        """No gap opens, not even one that a "don't care" or a third term would hide."""
        domain = self.variable.domain
        seams = [*find_seams(self.outlines, domain), *find_seams(self.words, domain)]
        for pair in pairwise(self._in_order(self.words)):
            seams += find_seams({number: self.words[number] for number in pair}, None)
        for seam in dict.fromkeys(seams):
            self._keep_seam(seam)

    def keep_order(self) -> None:
        """Terms stay in their left-to-right order, and none slips under another."""
        terms = self.variable.terms
        points = self._in_order(n for n in self.outlines if terms[n].is_singleton)
        for lower, upper in pairwise(points):
            self._keep(self.forms[lower][0], self.forms[upper][0], apart=True)
        ordered = [self._keep_before(*pair) for pair in pairwise(self._in_order(self.words))]
        visible = [self._keep_top_visible(number) for number in self.words]
        if not all(ordered + visible):
            self._watch_covers()

    def pin_wedged(self) -> None:
        """A gene that is held from both sides has nowhere to go."""
        tight = {tuple(form) for form, _ in self.demands if self._position(form) == 0}
        for form in map(np.array, tight):
            if np.count_nonzero(form[:-1]) == 1 and tuple(-form) in tight:
                self._pin(form)

    def _keep_seam(self, seam: Seam) -> None:
        ends, begins = self._foot(seam.ends), self._foot(seam.begins)
        if ends is None or begins is None or self._keep(begins, ends, apart=True):
            return
        if seam.is_gap and not getattr(self.variable, "is_output", True):
            self._pin(ends, begins)
        self._keep(begins, ends)
        # Terms that only touch leave no gap for as long as the edge stays vertical.
        for foot, inwards in ((seam.ends, -1), (seam.begins, 1)):
            if foot.included and seam.ends.x == seam.begins.x:
                knots = self.forms[foot.term]
                self._pin(knots[foot.knot] - knots[foot.knot + inwards])

    def _keep_before(self, lower: int, upper: int) -> bool:
        """Whether both ends of the tops are in strict order, which rules out a cover."""
        (first, last), (next_first, next_last) = self._top(lower), self._top(upper)
        rivals = (first, next_first), (last, next_last), (self.left, next_first), (last, self.right)
        in_order = [self._keep(*ends, apart=True) for ends in rivals]
        self._keep(last, next_first, apart=True)
        if not all(in_order):
            self._keep_strictly_if_so((first + last) / 2, (next_first + next_last) / 2)
        if not any(self.variable.terms[number].endless for number in (lower, upper)):
            for side in (0, -1):
                if self.outlines[lower].degrees[side] == self.outlines[upper].degrees[side] == 0:
                    self._keep(self.forms[lower][side], self.forms[upper][side])
        return all(in_order)

    def _keep_top_visible(self, number: int) -> bool:
        """Whether the term is one hump that reaches 1 within the domain."""
        outline = self.outlines[number]
        first, last = outline.top
        knots = self.forms[number]
        inside = [self._keep(knots[first], self.right), self._keep(self.left, knots[last])]
        return all(inside) and bool((outline.degrees[first : last + 1] == 1).all())

    def _watch_covers(self) -> None:
        """A term must stand out clearly if it does so now, since a curve's outline is not exact."""
        words, span = self.words, self.variable.span
        raised = {n: np.minimum(outline.degrees + _CLEARLY, 1) for n, outline in words.items()}
        ranges = {n: self._add_knots(n, outline.degrees) for n, outline in words.items()}
        raised_ranges = {n: self._add_knots(n, degrees) for n, degrees in raised.items()}
        for lower, upper in permutations(words, 2):
            if self.variable.terms[upper].complement:
                continue
            own = words[lower].xs, words[lower].degrees
            if not lies_under(*own, words[upper].xs, raised[upper], *span):
                self.watched.append((*ranges[lower], *raised_ranges[upper]))
            elif not lies_under(*own, words[upper].xs, words[upper].degrees, *span):
                self.watched.append((*ranges[lower], *ranges[upper]))

    def _add_knots(self, number: int, degrees: Floats) -> tuple[int, int]:
        self.knots += zip(self.forms[number], degrees.tolist(), strict=True)
        return len(self.knots) - len(degrees), len(self.knots)

    def _keep(self, lower: Form, upper: Form, apart: bool = False) -> bool:
        """Demand from now on that one position is left of another, if it is so at the start."""
        distance = self._position(upper - lower)
        holds = distance > 0 if apart else distance >= 0
        if holds and (upper - lower)[:-1].any():
            self.demands.append((upper - lower, min(self.room, 0.99 * distance) * apart))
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

    def _in_order(self, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=lambda n: _middle(self.outlines[n], self.variable.span))

    def _foot(self, foot: Foot) -> Form | None:
        if not np.isfinite(foot.x):
            return None
        return self._constant(foot.x) if foot.term == WALL else self.forms[foot.term][foot.knot]

    def _constant(self, x: float) -> Form:
        return np.append(np.zeros(len(self.addresses)), x)

    def _position(self, form: Form) -> float:
        return float((form * self.start).sum())


def _middle(outline: Outline, span: tuple[float, float]) -> tuple[float, float]:
    """The middle of the visible top, and for ties that of the whole outline."""
    xs = np.concatenate([[-np.inf], outline.xs[1:-1], [np.inf]]).clip(*span)
    return float(xs[list(outline.top)].mean()), float(outline.xs.mean())


def pack(axes: Sequence[AxisLimits]) -> Limits:
    """The limits of all variables as arrays."""
    rows = [(axis, form, room, 0.0) for axis in axes for form, room in axis.demands]
    watched: list[list[int]] = []
    for axis in axes:
        watched += [[len(rows) + knot for knot in pair] for pair in axis.watched]
        rows += [(axis, form, -np.inf, degree) for form, degree in axis.knots]
    width = max((np.count_nonzero(form[:-1]) for _, form, _, _ in rows), default=1)
    addresses, weights = np.zeros((len(rows), width), np.int64), np.zeros((len(rows), width))
    for row, (axis, form, _, _) in enumerate(rows):
        used = np.flatnonzero(form[:-1])
        addresses[row, : len(used)], weights[row, : len(used)] = axis.addresses[used], form[used]
    return Limits(
        addresses,
        weights,
        offsets=np.array([form[-1] for _, form, _, _ in rows], dtype=float),
        rooms=np.array([room for _, _, room, _ in rows], dtype=float),
        degrees=np.array([degree for _, _, _, degree in rows], dtype=float),
        rows=ranges_of(len(axis.demands) for axis in axes),
        watched=np.array(watched, dtype=np.int64).reshape(-1, 4),
        pairs=ranges_of(len(axis.watched) for axis in axes),
        spans=np.array([axis.span for axis in axes], dtype=float).reshape(-1, 2),
    )


def ranges_of(counts: Iterable[int]) -> Ints:
    """The first and the stop index of consecutive groups of these sizes."""
    bounds = np.cumsum([0, *counts], dtype=np.int64)
    return np.column_stack([bounds[:-1], bounds[1:]])


@kernel
def distance(genes: Floats, limits: Limits, row: int) -> float:
    total = 0.0
    for k in range(limits.addresses.shape[1]):
        total += limits.weights[row, k] * genes[limits.addresses[row, k]]
    return float(total + limits.offsets[row])


@kernel
def settle(genes: Floats, limits: Limits, variable: int, steps: Floats, scratch: Floats) -> bool:
    """Push a variable's genes back within their limits, and tell whether that succeeded.

    Each broken limit in turn is mended by the smallest move of the genes that have a step.
    """
    for _ in range(_MOST_SWEEPS):
        settled = True
        for row in range(limits.rows[variable, 0], limits.rows[variable, 1]):
            lack = limits.rooms[row] - distance(genes, limits, row)
            if lack > 0:
                settled = False
                _push(genes, limits, row, lack, steps)
        if settled:
            return is_uncovered(genes, limits, variable, scratch)
    return False


@kernel
def _push(genes: Floats, limits: Limits, row: int, lack: float, steps: Floats) -> None:
    leverage = 0.0
    for k in range(limits.addresses.shape[1]):
        if steps[limits.addresses[row, k]] > 0:
            leverage += limits.weights[row, k] ** 2
    for k in range(limits.addresses.shape[1]):
        address = limits.addresses[row, k]
        if steps[address] > 0 and leverage > 0:
            push = _OVERSHOOT * lack + 1e-9 * steps[address]
            genes[address] += push * limits.weights[row, k] / leverage


@kernel
def is_uncovered(genes: Floats, limits: Limits, variable: int, xs: Floats) -> bool:
    """Whether no watched term lies under its partner. `xs` is scratch space, one place a row."""
    left, right = limits.spans[variable, 0], limits.spans[variable, 1]
    for pair in range(limits.pairs[variable, 0], limits.pairs[variable, 1]):
        lower = slice(limits.watched[pair, 0], limits.watched[pair, 1])
        upper = slice(limits.watched[pair, 2], limits.watched[pair, 3])
        for knots in (lower, upper):
            for row in range(knots.start, knots.stop):
                xs[row] = distance(genes, limits, row)
        degrees = limits.degrees
        if lies_under(xs[lower], degrees[lower], xs[upper], degrees[upper], left, right):
            return False
    return True


def still_holds(genes: Floats, limits: Limits, variable: int) -> bool:
    """Whether rounded genes meet the constraints. Rounding may use up some of the room."""
    rows = range(*limits.rows[variable])
    return all(distance(genes, limits, row) >= limits.rooms[row] / 4 for row in rows) and (
        is_uncovered(genes, limits, variable, np.empty(len(limits.rooms)))
    )
