"""Regions of the input space in which no rule fires, each with an example that the engine ran."""

import math
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from fmltool.checks.holes import Hole, HoleSearch, OutOfStepsError
from fmltool.checks.supports import EVERYWHERE, Supports, as_bits
from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import listed
from fmltool.engine import Engine, Trace
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Interval, Singleton, Term
from fmltool.model.sampling import sample_inputs, span_of

MOST_REGIONS = 20
"""For one output."""
_SAMPLES = 200
_MOST_SAMPLED_CLAUSES = 2_000_000


@dataclass(frozen=True)
class Region:
    """A box in which no rule fires. An input without bounds may have any value."""

    bounds: dict[str, Interval]
    """Whether an end is included shows only in `text`."""
    example: dict[str, float]
    text: str


class Uncovered(NamedTuple):
    """The regions, largest first, and the reason if there may be others."""

    regions: list[Region]
    incomplete: str | None = None


class Concluding(NamedTuple):
    """The numbers of the rules that conclude on an output in their then-part, and else-part."""

    then: tuple[int, ...]
    otherwise: tuple[int, ...]

    def unfired_rows(self, trace: Trace) -> Ints:
        fire = trace.log_strengths[list(self.then)] > -np.inf
        fire_otherwise = trace.strengths[list(self.otherwise)] < 1
        return np.flatnonzero(~fire.any(axis=0) & ~fire_otherwise.any(axis=0))


def uncovered_regions(system: FuzzySystem, output: str) -> Uncovered:
    """Where, within the inputs' domains, no rule fires for an output of an error-free system.

    Under a projection, the regions are in terms of the projected inputs, not of the columns.
    """
    return RegionSearch(system, Supports(system)).uncovered(rules_concluding(system)[output])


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
    """Searches the gaps between the rules' supports, and samples where those are not exact."""

    def __init__(self, system: FuzzySystem, supports: Supports) -> None:
        self._system, self._supports = system, supports
        inputs = {variable.name for variable in system.inputs}
        self._cells = {name: cells for name, cells in supports.cells.items() if name in inputs}
        boxes = [box for support in supports.rules for box in support.boxes]
        counts = [len(support.boxes) for support in supports.rules]
        self._rule_of_box = np.arange(len(counts)).repeat(counts)
        self._search = HoleSearch(boxes, {n: len(c.samples) for n, c in self._cells.items()})

    def uncovered(self, rules: Concluding) -> Uncovered:
        holes, incomplete = self._holes(rules)
        holes.sort(key=self._volume, reverse=True)
        regions = []
        if holes:
            rows = np.array([self._example_in(hole) for hole in holes])
            confirmed = rules.unfired_rows(self._engine.trace(rows))
            regions = [self._region(holes[number], rows[number]) for number in confirmed]
        if incomplete and not regions:
            rows, trace = self._sample
            for example in map(self._named, rows[rules.unfired_rows(trace)[:1]]):
                point = {name: (x, x) for name, x in example.items()}
                regions.append(Region(point, example, "for some inputs"))
            incomplete += f", so {len(rows)} sample inputs were tried as well"
        return Uncovered(regions, incomplete)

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
        return [_round_within(*bounds.get(v.name) or span_of(v)) for v in self._system.inputs]

    def _region(self, hole: Hole, row: Floats) -> Region:
        parts = [cells.inequality(n, hole[n]) for n, cells in self._cells.items() if n in hole]
        text = f"where {listed(parts, 6, last='and')}" if parts else "for any input"
        return Region(self._bounds(hole), self._named(row), text)

    def _named(self, row: Floats) -> dict[str, float]:
        values = dict(zip(self._engine.inputs, row.tolist(), strict=True))
        return {name: values[name] for name in self._engine.needed}


def _round_within(left: float, right: float) -> float:
    """A number with few digits near the middle."""
    middle, leeway = left / 2 + right / 2, right / 4 - left / 4
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(x for x in shortened if abs(x - middle) <= leeway)
