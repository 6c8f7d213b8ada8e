"""Regions of the input space in which no rule fires, each with an example that the engine ran."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import accumulate, groupby, islice
from operator import and_, or_
from typing import NamedTuple

import numpy as np

from fmltool.checks.supports import EVERYWHERE, Box, Supports, as_bits
from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import listed
from fmltool.engine import Engine, Trace
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Interval, Singleton, Term
from fmltool.model.sampling import sample_inputs

MOST_REGIONS = 20
"""For one output."""
_SAMPLES = 200
_MOST_SAMPLED_CLAUSES = 2_000_000
_SPARE_STEPS = 150_000
_LEAST_STEPS = 2_000  # for a search that comes after the allowance has run out
_STEPS_PER_BOX = 10  # A complete grid of rules takes about two.

Hole = dict[str, range]
"""A block of cells that lies in no rule's support: for each axis that it restricts, its cells."""
_Path = tuple[int, int, "_Path"] | None


class Region(NamedTuple):
    """Where no rule fires, in words, and a value there for each input."""

    text: str
    example: dict[str, float]


class Concluding(NamedTuple):
    """The numbers of the rules that conclude on an output in their then-part, and else-part."""

    then: tuple[int, ...]
    otherwise: tuple[int, ...]

    def unfired_rows(self, trace: Trace) -> Ints:
        fire = trace.log_strengths[list(self.then)] > -np.inf
        fire_otherwise = trace.strengths[list(self.otherwise)] < 1
        return np.flatnonzero(~fire.any(axis=0) & ~fire_otherwise.any(axis=0))


def rules_concluding(system: FuzzySystem, ignored: Container[Clause] = ()) -> dict[str, Concluding]:
    """For each output, the rules that can give it a value through a clause that is not ignored."""
    numbers: dict[str, tuple[list[int], list[int]]] = {n: ([], []) for n in system.output_names}
    for number, rule in enumerate(system.rules):
        for part, clauses in enumerate((rule.conclusions if rule.weight else (), rule.otherwise)):
            for clause in clauses:
                if clause not in ignored:
                    numbers[clause.variable][part].append(number)
    return {name: Concluding(tuple(then), tuple(other)) for name, (then, other) in numbers.items()}


class RegionSearch:
    """Searches the gaps between the rules' supports, and samples where those are not exact.

    Under a projection, the regions are in terms of the projected inputs, not of the columns.
    """

    def __init__(self, system: FuzzySystem, supports: Supports) -> None:
        self._system, self._supports = system, supports
        inputs = {variable.name for variable in system.inputs}
        self._cells = {name: cells for name, cells in supports.cells.items() if name in inputs}
        boxes = [box for support in supports.rules for box in support.boxes]
        counts = [len(support.boxes) for support in supports.rules]
        self._rule_of_box = np.arange(len(counts)).repeat(counts)
        self._search = HoleSearch(boxes, {n: len(c.samples) for n, c in self._cells.items()})

    def uncovered(self, rules: Concluding) -> tuple[list[Region], str | None]:
        """The regions, largest first, and the reason if there may be others."""
        holes, incomplete = self._holes(rules)
        holes.sort(key=self._volume, reverse=True)
        regions = []
        if holes:
            rows = np.array([self._example_in(hole) for hole in holes])
            confirmed = rules.unfired_rows(self._engine.trace(rows))
            regions = [self._region(self._in_words(holes[n]), rows[n]) for n in confirmed]
        if incomplete and not regions:
            rows, trace = self._sample
            unfired = rows[rules.unfired_rows(trace)[:1]]
            regions = [self._region("for some inputs", row) for row in unfired]
            incomplete += f", so {len(rows)} sample inputs were tried as well"
        return regions, incomplete

    def _holes(self, rules: Concluding) -> tuple[list[Hole], str | None]:
        """The holes, and why there may be others."""
        supports = [self._supports.rules[number] for number in rules.then]
        # An else-part fires unless the strength is 1, and then the then-part fires.
        if (
            EVERYWHERE in supports
            or any(self._system.rules[number].weight < 1 for number in rules.otherwise)
            or not set(rules.then).isdisjoint(rules.otherwise)
        ):
            return [], None
        holes: list[Hole] = []
        if not rules.otherwise:
            chosen = as_bits(np.isin(self._rule_of_box, rules.then))
            try:
                for hole in islice(self._search.holes(chosen), MOST_REGIONS + 1):
                    holes.append(hole)
            except OutOfStepsError:
                return holes, "there are too many combinations of terms to try them all"
        if len(holes) > MOST_REGIONS:
            return holes[:MOST_REGIONS], f"it stopped after {MOST_REGIONS} regions"
        # A condition on an output depends on what other rules make of the inputs.
        on_inputs = all(box.keys() <= self._cells.keys() for s in supports for box in s.boxes)
        if rules.otherwise or not on_inputs or not all(support.exact for support in supports):
            return holes, "where some of the rules fire cannot be told from their terms alone"
        return holes, None

    @cached_property
    def _engine(self) -> Engine:
        """Only strengths are needed, so outputs that no rule reads get the cheapest terms."""
        cheap = [
            FuzzyVariable(
                output.name,
                tuple(Term(term.name, Singleton(at)) for at, term in enumerate(output.terms)),
                is_output=True,
                line=output.line,
            )
            for output in self._system.outputs
            if isinstance(output, FuzzyVariable) and output.name not in self._supports.variables
        ]
        return Engine(replace(self._system.with_variables(*cheap), projection=None))

    @cached_property
    def _sample(self) -> tuple[Floats, Trace]:
        clauses = sum(len(rule.conditions) for rule in self._system.rules)
        count = max(min(_SAMPLES, _MOST_SAMPLED_CLAUSES // clauses), 2)
        random = np.random.default_rng(0)
        rows = sample_inputs(self._engine.system, count, random, aimed=False, on_corners=0.5)
        return rows, self._engine.trace(rows)

    def _bounds(self, hole: Hole) -> dict[str, Interval]:
        return {name: self._cells[name].interval(run) for name, run in hole.items()}

    def _volume(self, hole: Hole) -> float:
        """The hole's share of the input space."""
        bounds = self._bounds(hole).items()
        return math.prod(np.ptp(ends) / np.ptp(self._cells[name].samples) for name, ends in bounds)

    def _example_in(self, hole: Hole) -> list[float]:
        bounds = self._bounds(hole)
        return [_round_within(*bounds.get(v.name) or v.span) for v in self._system.inputs]

    def _in_words(self, hole: Hole) -> str:
        parts = [cells.inequality(n, hole[n]) for n, cells in self._cells.items() if n in hole]
        return f"where {listed(parts, 6, last='and')}" if parts else "for any input"

    def _region(self, text: str, row: Floats) -> Region:
        values = dict(zip(self._engine.inputs, row.tolist(), strict=True))
        return Region(text, {name: values[name] for name in self._engine.needed})


def _round_within(left: float, right: float) -> float:
    """A number with few digits near the middle."""
    middle, leeway = left / 2 + right / 2, right / 4 - left / 4
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(x for x in shortened if abs(x - middle) <= leeway)


class OutOfStepsError(Exception):
    """The search has used up its allowance."""


class HoleSearch:
    """Finds the holes between any subset of the boxes, within one allowance of steps.

    Sets of boxes are the bits of a number. Choosing a cell on one axis after another strikes out
    the boxes that miss it; a branch ends in a hole when no box is left, and is covered as soon as
    one box that is left restricts none of the remaining axes.
    """

    def __init__(self, boxes: Sequence[Box], cell_counts: Mapping[str, int]) -> None:
        self._names = list(cell_counts)
        self._layers = [_boxes_by_cell(boxes, name, count) for name, count in cell_counts.items()]
        self._minimal_cells = [_minimal_cells(layer) for layer in self._layers]
        self._spanning = [reduce(and_, layer) for layer in self._layers]
        self._spanning_rest = [*accumulate(reversed(self._spanning), and_, initial=-1)][::-1]
        self._steps_left = _SPARE_STEPS + _STEPS_PER_BOX * len(boxes)

    def holes(self, chosen: int) -> Iterator[Hole]:
        """Holes as large as they can grow, at least one in each separate uncovered region."""
        self._steps_left = max(self._steps_left, _LEAST_STEPS)
        found: list[dict[int, range]] = []
        for corner in self._uncovered_cells(chosen):
            inside = (all(corner.get(n, -1) in run for n, run in x.items()) for x in found)
            if not any(inside):
                found.append(self._grow(chosen, corner))
                yield {self._names[axis]: cells for axis, cells in found[-1].items()}

    def _uncovered_cells(self, chosen: int) -> Iterator[dict[int, int]]:
        # A path is a linked list of choices, (axis, cell, earlier choices), so that none is copied.
        waiting: list[tuple[int, int, _Path]] = [(0, chosen, None)]
        while waiting:
            axis, boxes, path = waiting.pop()
            if not boxes:
                corner = {}
                while path:
                    axis, corner[axis], path = path
                self._spend(len(corner))
                yield corner
            elif not boxes & self._spanning_rest[axis]:
                while boxes & self._spanning[axis] == boxes:
                    axis += 1
                layer, cells = self._layers[axis], self._minimal_cells[axis]
                self._spend(len(cells))
                waiting += [(axis + 1, boxes & layer[c], (axis, c, path)) for c in cells[::-1]]

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise OutOfStepsError

    def _grow(self, chosen: int, corner: dict[int, int]) -> dict[int, range]:
        """Extend a hole along each axis in turn, until it would touch a box."""
        at_corner = [self._layers[axis][cell] for axis, cell in corner.items()]
        on_later_axes = [*accumulate(reversed(at_corner), and_, initial=-1)][-2::-1]
        hole = {}
        for (axis, cell), later in zip(corner.items(), on_later_axes, strict=True):
            layer, near = self._layers[axis], chosen & later
            first = last = cell
            while first > 0 and not layer[first - 1] & near:
                first -= 1
            while last + 1 < len(layer) and not layer[last + 1] & near:
                last += 1
            chosen &= reduce(or_, layer[first : last + 1])
            if last + 1 - first < len(layer):
                hole[axis] = range(first, last + 1)
        return hole


def _boxes_by_cell(boxes: Sequence[Box], name: str, count: int) -> list[int]:
    """For each cell of an axis, the boxes that include it."""
    everywhere = (1 << count) - 1
    kinds: dict[int, int] = {everywhere: 0}
    kind_of_box = np.array(
        [kinds.setdefault(box.get(name, everywhere), len(kinds)) for box in boxes], dtype=int
    )
    packed = [np.frombuffer(cells.to_bytes(count // 8 + 1, "little"), np.uint8) for cells in kinds]
    includes = np.unpackbits(packed, axis=1, count=count, bitorder="little").astype(bool)
    return [as_bits(kinds_here[kind_of_box]) for kinds_here in includes.T]


def _minimal_cells(layer: list[int]) -> list[int]:
    """The cells worth trying: skip a cell if a neighbour lies in a strict subset of its boxes."""
    runs = [(boxes, next(cells)) for boxes, cells in groupby(range(len(layer)), layer.__getitem__)]
    return [
        cell
        for place, (boxes, cell) in enumerate(runs)
        if all(other == boxes or other & ~boxes for other, _ in runs[max(place - 1, 0) : place + 2])
    ]
