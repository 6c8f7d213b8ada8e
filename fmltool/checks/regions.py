"""Regions of the input space in which no rule fires, each with an example that the engine ran."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fmltool.checks.holes import Hole, HoleSearch, OutOfStepsError
from fmltool.checks.reach import EVERYWHERE, Axis, Conditions, Reach, as_bits
from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import exactly, listed, quoted
from fmltool.engine import Engine, Trace
from fmltool.errors import ModelError
from fmltool.model import DataCloud, FuzzySystem, FuzzyVariable, Input, Interval, Singleton, Term
from fmltool.model.diagnostics import Diagnostic, note, warning

MOST_REGIONS = 20
"""For one output."""
_SAMPLES = 200
_MOST_SAMPLED_CLAUSES = 2_000_000


@dataclass(frozen=True)
class SilentRegion(Diagnostic):
    """A warning that also gives its example as data: a value for each input."""

    example: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class _Writers:
    """The numbers of the rules that conclude on an output, and of those that do so otherwise."""

    then: tuple[int, ...]
    otherwise: tuple[int, ...]

    def silent_rows(self, trace: Trace) -> Ints:
        fire = trace.log_strengths[list(self.then)] > -np.inf
        fire_otherwise = trace.strengths[list(self.otherwise)] < 1
        return np.flatnonzero(~fire.any(axis=0) & ~fire_otherwise.any(axis=0))


def find_silent_regions(system: FuzzySystem, conditions: Conditions) -> Iterator[Diagnostic]:
    """The system must be free of errors."""
    survey = _Survey(_stripped(system, conditions), conditions)
    try:
        for writers, outputs in _outputs_by_writers(system).items():
            yield from survey.report(writers, outputs)
    except ModelError as error:  # It holds a custom label that only another tool knows.
        message = f"regions where no rule fires were not searched: {error.message}"
        yield note("partial-search", message, error.line)


def _stripped(system: FuzzySystem, conditions: Conditions) -> FuzzySystem:
    """The same strengths for less work: outputs that no rule reads need no defuzzifying."""
    plain = [
        FuzzyVariable(
            output.name,
            tuple(Term(term.name, Singleton(place)) for place, term in enumerate(output.terms)),
            is_output=True,
            line=output.line,
        )
        for output in system.outputs
        if isinstance(output, FuzzyVariable) and output.name not in conditions.variables
    ]
    return replace(system.with_variables(*plain), projection=None)


def _outputs_by_writers(system: FuzzySystem) -> dict[_Writers, list[str]]:
    numbers: dict[str, tuple[list[int], list[int]]] = {n: ([], []) for n in system.output_names}
    for number, rule in enumerate(system.rules):
        for clause in rule.conclusions if rule.weight else ():
            numbers[clause.variable][0].append(number)
        for clause in rule.otherwise:
            numbers[clause.variable][1].append(number)
    groups: dict[_Writers, list[str]] = {}
    for name, (then, otherwise) in numbers.items():
        if then or otherwise:
            groups.setdefault(_Writers(tuple(then), tuple(otherwise)), []).append(name)
    return groups


class _Survey:
    def __init__(self, system: FuzzySystem, conditions: Conditions) -> None:
        self.system = system
        self.axes = {n: axis for n, axis in conditions.axes.items() if n in system.input_names}
        self.reaches = conditions.rules
        boxes = [box for reach in self.reaches for box in reach.boxes]
        self.rule_of_box = np.arange(len(self.reaches)).repeat([len(r.boxes) for r in self.reaches])
        self.search = HoleSearch(boxes, {n: len(axis.samples) for n, axis in self.axes.items()})

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.system)

    def report(self, writers: _Writers, outputs: list[str]) -> Iterator[Diagnostic]:
        holes, shortcoming = self.find_holes(writers)
        holes.sort(key=self.share, reverse=True)
        found = []
        if holes:
            rows = np.array([self.example_in(hole) for hole in holes])
            silent = writers.silent_rows(self.engine.trace(rows))
            found = [(self.bounds(holes[number]), rows[number]) for number in silent]
        if shortcoming and not found:
            rows, trace = self.sample
            found = [("for some inputs", rows[number]) for number in writers.silent_rows(trace)[:1]]
            shortcoming += f", so {len(rows)} sample inputs were tried as well"
        names = quoted(outputs, 6, last="and")
        line = self.system.by_name[outputs[0]].line
        yield from (self.region(f"no rule for {names} fires {at}", line, row) for at, row in found)
        if shortcoming:
            message = f"the search for inputs that fire no rule for {names} was partial"
            yield note("partial-search", f"{message}: {shortcoming}", line)

    def find_holes(self, writers: _Writers) -> tuple[list[Hole], str | None]:
        """The holes, and why there may be others."""
        if self.one_always_fires(writers):
            return [], None
        holes: list[Hole] = []
        if not writers.otherwise:
            chosen = as_bits(np.isin(self.rule_of_box, writers.then))
            try:
                for hole in islice(self.search.holes(chosen), MOST_REGIONS + 1):
                    holes.append(hole)
            except OutOfStepsError:
                return holes, "there are too many combinations of terms to try them all"
        if len(holes) > MOST_REGIONS:
            return holes[:MOST_REGIONS], f"it stopped after {MOST_REGIONS} regions"
        if writers.otherwise or not all(self.is_known(self.reaches[n]) for n in writers.then):
            return holes, "where some of the rules fire cannot be told from their terms alone"
        return holes, None

    def one_always_fires(self, writers: _Writers) -> bool:
        # An else-part fires unless the strength is 1, and then the then-part fires.
        return (
            any(self.reaches[number] == EVERYWHERE for number in writers.then)
            or any(self.system.rules[number].weight < 1 for number in writers.otherwise)
            or not set(writers.then).isdisjoint(writers.otherwise)
        )

    def is_known(self, reach: Reach) -> bool:
        """A condition on an output depends on what other rules make of the inputs."""
        return reach.exact and all(box.keys() <= self.axes.keys() for box in reach.boxes)

    def share(self, hole: Hole) -> float:
        """How much of the input space a hole takes up."""
        return math.prod(
            np.ptp(_stretch(self.axes[name], cells)) / np.ptp(self.axes[name].samples)
            for name, cells in hole.items()
        )

    def example_in(self, hole: Hole) -> list[float]:
        stretches = {name: _stretch(self.axes[name], cells) for name, cells in hole.items()}
        return [_round_within(*stretches.get(v.name) or _span(v)) for v in self.system.inputs]

    @cached_property
    def sample(self) -> tuple[Floats, Trace]:
        """Seeded rows of values from all over each axis, its knots among them, and their trace."""
        clauses = sum(len(rule.conditions) for rule in self.system.rules)
        count = max(min(_SAMPLES, _MOST_SAMPLED_CLAUSES // clauses), 2)
        random = np.random.default_rng(0)
        columns = []
        for variable in self.system.inputs:
            left, right = _span(variable)
            choices = [left, right, *(left + (right - left) * np.arange(1, 100) / 100)]
            if variable.name in self.axes:
                knots = self.axes[variable.name].samples[::2]
                choices += np.resize(knots, max(len(knots), len(choices))).tolist()
            columns.append(random.choice(choices, count))
        rows = np.column_stack(columns)
        return rows, self.engine.trace(rows)

    def bounds(self, hole: Hole) -> str:
        parts = [_bounds(name, self.axes[name], hole[name]) for name in self.axes if name in hole]
        return f"where {listed(parts, 6, last='and')}" if parts else "for any input"

    def region(self, message: str, line: int | None, row: Floats) -> SilentRegion:
        values = dict(zip(self.engine.inputs, row.tolist(), strict=True))
        example = {name: values[name] for name in self.engine.needed}
        typed = " ".join(f"{shlex.quote(name)}={exactly(x)}" for name, x in example.items())
        hint = "add a rule for this case or widen a term; until then the output is its default"
        plain = warning("no-rule-fires", f"{message}; for example {typed}", line, hint)
        return SilentRegion(**vars(plain), example=example)


def _span(variable: Input) -> Interval:
    if isinstance(variable, DataCloud):
        return min(variable.data), max(variable.data)
    return variable.span


def _is_open(axis: Axis, cell: int) -> bool:
    """Whether a cell stands for all values between its neighbours."""
    return axis.exact and cell % 2 == 1


def _stretch(axis: Axis, cells: range) -> Interval:
    first, last = cells[0], cells[-1]
    left, right = axis.samples[[first - _is_open(axis, first), last + _is_open(axis, last)]]
    return float(left), float(right)


def _bounds(name: str, axis: Axis, cells: range) -> str:
    left, right = map(exactly, _stretch(axis, cells))
    if left == right:
        return f"{name} = {left}"
    before, after = ("<" if _is_open(axis, cell) else "<=" for cell in (cells[0], cells[-1]))
    return f"{left} {before} {name} {after} {right}"


def _round_within(left: float, right: float) -> float:
    """A number with few digits near the middle."""
    middle, leeway = left / 2 + right / 2, right / 4 - left / 4
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
    return next(x for x in shortened if abs(x - middle) <= leeway)
