"""Where each term's numbers lie among the genes, and how far they may move."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fmltool.checks.coverage import exempt_variables, outlines_of
from fmltool.checks.outlines import Outline
from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.engine import Variants
from fmltool.learning.genetic.constraints import NO_LIMITS, AxisLimits, limits_of, pack, ranges_of
from fmltool.learning.genetic.scope import Scope, movable_terms
from fmltool.learning.task import Dataset
from fmltool.model import AxisVariable, FuzzySystem, Role, Term, TskVariable

Worded = AxisVariable | TskVariable

_TSK_FREEDOM = 10.0  # coefficients are no words, so little holds them near their start


class TermTable(NamedTuple):
    """The terms of all variables that have any, numbered through."""

    genes: Ints  # terms × (first, stop)
    tops: Ints  # terms × the genes at which the top begins and ends
    variables: Ints  # terms
    movable: Ints  # the terms with a gene that may change
    of_variable: Ints  # variables × (first, stop)
    columns: Ints  # variables: the column among the inputs and then the targets, or -1
    steps: Floats  # genes: the size of a large change, or 0 for a gene that stays
    is_position: Bools  # genes


@dataclass(frozen=True)
class _Entry:
    first: int
    count: int
    top: tuple[int, int] = (0, 0)


class TermGenes:
    """The term table and the limits of one system, with what else is known of each gene.

    `grains` is the size against which a gene is rounded, and `freedoms` is how far from its
    start it is expected to end. `rates` are the genes that hold the reciprocal of a slope.
    """

    def __init__(
        self, system: FuzzySystem, variants: Variants, scope: Scope, data: Dataset | None
    ) -> None:
        self.variables = [v for v in system.variables if isinstance(v, Worded) and v.terms]
        self.number_of = {variable.name: n for n, variable in enumerate(self.variables)}
        self.steps, self.grains, self.freedoms = np.zeros((3, len(variants.numbers)))
        self.rates: list[int] = []
        self._is_position = np.zeros(len(variants.numbers), np.bool_)
        self._entries: list[_Entry] = []
        self._system, self._variants, self._scope, self._data = system, variants, scope, data
        self._exempt = exempt_variables(system)
        self.limits = pack(
            [
                self._add_functions(v) if isinstance(v, TskVariable) else self._add_shapes(v)
                for v in self.variables
            ]
        )
        self.table = self._table()

    def _add_shapes(self, variable: AxisVariable) -> AxisLimits:
        outlines, movable = outlines_of(variable), movable_terms(variable, self._scope)
        width = variable.span[1] - variable.span[0]
        exempt = variable.name in self._exempt
        step = width / (min(len(variable.terms), 3) if exempt else len(variable.terms))
        first_genes = {}
        for number, term in enumerate(variable.terms):
            if number not in outlines:
                self._entries.append(_Entry(0, 0))
                continue
            first = first_genes[number] = self._variants.terms[variable.name, term.name].start
            self._add_shape(term, outlines[number], first, step * (number in movable), width)
        if not movable:
            return NO_LIMITS
        limits = limits_of(variable, first_genes, exempt)
        self.steps[limits.pinned] = 0
        return limits

    def _add_shape(
        self, term: Term, outline: Outline, first: int, step: float, width: float
    ) -> None:
        roles = getattr(term.shape, "roles", (Role.POSITION,) * len(outline.handles))
        is_position = np.array([role == Role.POSITION for role in roles])
        genes = slice(first, first + len(roles))
        self.steps[genes] = step * outline.weights.any(axis=0) * np.where(is_position, 1, 0.4)
        self.grains[genes], self.freedoms[genes] = width, self.steps[genes]
        self._is_position[genes] = is_position
        self.rates += [first + k for k, role in enumerate(roles) if role == Role.RATE]
        begins, ends = (int(np.argmax(outline.weights[k] * is_position)) for k in outline.top)
        self._entries.append(_Entry(first, len(roles), (begins, ends)))

    def _add_functions(self, output: TskVariable) -> AxisLimits:
        """A slope's step changes the output, across its input's range, as much as a constant's."""
        lows, highs = np.array([self._range_of(v.name) for v in self._system.inputs]).T
        readable = np.array(
            [variable.name in self._scope.inputs for variable in self._system.inputs]
        )
        reaches, widths = np.maximum(-lows, highs), highs - lows
        size = self._size_of(output, reaches)
        steps = size / 4 * np.append(1, readable / widths)
        grains = size / np.append(1, reaches)
        freedoms = _TSK_FREEDOM * size * np.append(1 + (reaches / widths).sum(), 1 / widths)
        for term in output.terms:
            first = self._variants.terms[output.name, term.name].start
            count = len(steps) if term.order else 1
            genes = slice(first, first + count)
            is_frozen = (output.name, term.name) in self._scope.frozen_terms
            self.steps[genes] = steps[:count] * (
                output.name in self._scope.outputs and not is_frozen
            )
            self.grains[genes], self.freedoms[genes] = grains[:count], freedoms[:count]
            self._is_position[first] = True
            self._entries.append(_Entry(first, count))
        return NO_LIMITS

    def _size_of(self, output: TskVariable, reaches: Floats) -> float:
        """About how wide the output's range is."""
        if self._data and output.name in self._data.target_names:
            low, high = self._range_of(output.name)
            return high - low
        point = np.append(1, reaches)
        sizes = [
            np.abs(term.coefficients) @ point[: len(term.coefficients)] for term in output.terms
        ]
        return float(max(sizes)) or 1.0

    def _range_of(self, name: str) -> tuple[float, float]:
        if self._data and name in self._column_names:
            column, inputs = self._column_names.index(name), len(self._data.input_names)
            table = self._data.inputs if column < inputs else self._data.targets
            values = table[:, column if column < inputs else column - inputs]
            low, high = float(values.min()), float(values.max())
            return (low, high) if low < high else (low - 1, high + 1)
        return getattr(self._system.by_name[name], "span", (-1.0, 1.0))

    @property
    def _column_names(self) -> tuple[str, ...]:
        if self._data is None:
            return ()
        return (*self._data.input_names, *self._data.target_names)

    def _table(self) -> TermTable:
        entries, columns = self._entries, {name: n for n, name in enumerate(self._column_names)}
        genes = np.array([(entry.first, entry.first + entry.count) for entry in entries], np.int64)
        counts = [len(variable.terms) for variable in self.variables]
        return TermTable(
            genes=genes,
            tops=genes[:, :1] + np.array([entry.top for entry in entries], np.int64),
            variables=np.repeat(np.arange(len(counts)), counts),
            movable=np.flatnonzero([self.steps[first:stop].any() for first, stop in genes]),
            of_variable=ranges_of(counts),
            columns=np.array([columns.get(v.name, -1) for v in self.variables], np.int64),
            steps=self.steps,
            is_position=self._is_position,
        )
