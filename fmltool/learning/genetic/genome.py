"""A system as a vector of genes, and where each term's numbers lie in it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fmltool.checks.coverage import Outline, exempt_variables, outlines_of
from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.engine import Variants
from fmltool.engine.jit import compiled, kernel
from fmltool.learning.genetic.constraints import (
    NO_CONSTRAINTS,
    AxisConstraints,
    Constraints,
    constraints_of,
    pack,
    project,
    ranges_of,
)
from fmltool.learning.genetic.coverage import Anchors, Coverage
from fmltool.learning.genetic.rule_genes import make_pool, rule_table, without_spares
from fmltool.learning.genetic.scope import Scope, movable_terms
from fmltool.learning.genetic.start import Start, inputs_by_relevance
from fmltool.learning.task import Dataset
from fmltool.model import AxisVariable, FuzzySystem, Role, Term, TskVariable

TermVariable = AxisVariable | TskVariable

_TSK_RANGE = 10.0  # a coefficient has no name to stay true to, so it may move far
_MOST_SPARES = {True: 200, False: 16}  # by whether the start was built from the data
_EXTRA_SPARES = 4  # so that parents can hold different new rules when the rule base is full


class Genome:
    """The genes are the numbers that the engine evaluates, except that slopes are inverted."""

    def __init__(self, start: Start, data: Dataset | None) -> None:
        self.system, self.scope = system, scope = start.system, start.scope
        # Rules from the data have no coverage to keep: where none fires, the mean is given.
        self.coverage = Coverage(replace(system, rule_bases=()) if scope.from_data else system)
        room = min(max(start.most_rules - len(system.rules), 0), _MOST_SPARES[scope.from_data])
        ranked_inputs = inputs_by_relevance(data) if data else ()
        self.pool = make_pool(system, scope, ranked_inputs, room + _EXTRA_SPARES)
        open_rules = frozenset(np.flatnonzero(self.pool.is_open).tolist())
        is_classifier = bool(data and data.labels)
        self.variants = Variants(self.pool.system, scores=is_classifier, conditions=open_rules)
        self.terms = TermGenes(system, self.variants, scope, self.coverage.anchors, data)
        self.rules = rule_table(
            system, self.pool, self.variants, self.terms.number_of, scope, start.most_rules
        )
        self.start = np.array(self.variants.numbers)
        self.start[self.terms.rates] **= -1
        is_open = self.rules.is_open
        self.start[self.rules.conditions[is_open]] = self.rules.patterns[is_open]

    def numbers_of(self, genes: Floats) -> Floats:
        """What the engine needs to evaluate one candidate or many."""
        if not (rates := self.terms.rates):
            return genes
        numbers, unchanged = genes.copy(), genes[..., rates] == self.start[rates]
        numbers[..., rates] = np.where(
            unchanged, self.variants.numbers[rates], 1 / genes[..., rates]
        )
        return numbers

    def system_of(self, genes: Floats) -> FuzzySystem:
        with_spares = self.variants.system_of(self.numbers_of(genes))
        return without_spares(with_spares, self.system, self.pool, self.scope)

    def conformed(self, children: Floats, parents: Floats, push: bool = True) -> Floats:
        """The children, changed to meet the equations among the genes. Here there are none.

        A variable that then breaks a constraint is pushed back within it, or gets the parent's.
        """
        return children

    def live_rules(self, genes: Floats) -> Ints:
        return np.flatnonzero(genes[self.rules.weights] > 0)

    def genes_of_rule(self, rule: int) -> Ints:
        rules = self.rules
        genes = np.concatenate(
            [rules.weights[[rule]], rules.consequents[rule], rules.conditions[rule]]
        )
        return np.asarray(genes[genes >= 0])

    def genes_of_variable(self, variable: int) -> Ints:
        table = self.terms.table
        ranges = table.genes[slice(*table.of_variable[variable])]
        return np.concatenate([np.arange(first, stop) for first, stop in ranges])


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
    """The term table and the constraints of one system, with what else is known of each gene.

    `precisions` is the size against which a gene is rounded, and `usual_ranges` is how far from its
    start it is expected to end. `rates` are the genes that hold the reciprocal of a slope.
    """

    def __init__(
        self,
        system: FuzzySystem,
        variants: Variants,
        scope: Scope,
        anchors: Anchors,
        data: Dataset | None,
    ) -> None:
        self.variables = [v for v in system.variables if isinstance(v, TermVariable) and v.terms]
        self.number_of = {variable.name: n for n, variable in enumerate(self.variables)}
        self.steps, self.precisions, self.usual_ranges = np.zeros((3, len(variants.numbers)))
        self.rates: list[int] = []
        self._is_position = np.zeros(len(variants.numbers), np.bool_)
        self._entries: list[_Entry] = []
        self._system, self._variants, self._scope, self._data = system, variants, scope, data
        self._exempt, self._anchors = exempt_variables(system), anchors
        self.constraints = pack(
            [
                self._add_functions(v) if isinstance(v, TskVariable) else self._add_shapes(v)
                for v in self.variables
            ]
        )
        self.table = self._table()

    def _add_shapes(self, variable: AxisVariable) -> AxisConstraints:
        outlines, movable = outlines_of(variable), movable_terms(variable, self._scope)
        movable -= {
            n for n in movable if (variable.name, variable.terms[n].name) in self._anchors.fixed
        }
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
            return NO_CONSTRAINTS
        constraints = constraints_of(variable, first_genes, exempt, self._anchors)
        self.steps[constraints.pinned] = 0
        return constraints

    def _add_shape(
        self, term: Term, outline: Outline, first: int, step: float, width: float
    ) -> None:
        roles = getattr(term.shape, "roles", (Role.POSITION,) * len(outline.handles))
        is_position = np.array([role == Role.POSITION for role in roles])
        genes = slice(first, first + len(roles))
        self.steps[genes] = step * outline.weights.any(axis=0) * np.where(is_position, 1, 0.4)
        self.precisions[genes], self.usual_ranges[genes] = width, self.steps[genes]
        self._is_position[genes] = is_position
        self.rates += [first + k for k, role in enumerate(roles) if role == Role.RATE]
        begins, ends = (int(np.argmax(outline.weights[k] * is_position)) for k in outline.top)
        self._entries.append(_Entry(first, len(roles), (begins, ends)))

    def _add_functions(self, output: TskVariable) -> AxisConstraints:
        """A slope's step changes the output, across its input's range, as much as a constant's."""
        lows, highs = np.array([self._range_of(v.name) for v in self._system.inputs]).T
        readable = np.array(
            [variable.name in self._scope.inputs for variable in self._system.inputs]
        )
        reaches, widths = np.maximum(-lows, highs), highs - lows
        size = self._size_of(output, reaches)
        steps = size / 4 * np.append(1, readable / widths)
        precisions = size / np.append(1, reaches)
        usual_ranges = _TSK_RANGE * size * np.append(1 + (reaches / widths).sum(), 1 / widths)
        for term in output.terms:
            first = self._variants.terms[output.name, term.name].start
            count = len(steps) if term.order else 1
            genes = slice(first, first + count)
            is_frozen = (output.name, term.name) in self._scope.frozen_terms
            self.steps[genes] = steps[:count] * (
                output.name in self._scope.outputs and not is_frozen
            )
            self.precisions[genes], self.usual_ranges[genes] = (
                precisions[:count],
                usual_ranges[:count],
            )
            self._is_position[first] = True
            self._entries.append(_Entry(first, count))
        return NO_CONSTRAINTS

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


@kernel
def blend(genes: Floats, partner: Floats, terms: TermTable, variable: int, share: float) -> None:
    """Move the ranges of a variable's terms this share of the way to the partner's."""
    for term in range(terms.of_variable[variable, 0], terms.of_variable[variable, 1]):
        for gene in range(terms.genes[term, 0], terms.genes[term, 1]):
            if share == 1:
                genes[gene] = partner[gene]
            else:
                genes[gene] += share * (partner[gene] - genes[gene])


@compiled
def project_all(
    children: Floats, parents: Floats, terms: TermTable, constraints: Constraints
) -> None:
    """Bring children within the constraints; a variable that resists gets the parent's genes."""
    for child in range(len(children)):
        for variable in range(len(terms.of_variable)):
            if not project(children[child], constraints, variable, terms.steps):
                blend(children[child], parents[child], terms, variable, 1.0)


@kernel
def count_terms(terms: TermTable, variable: int) -> int:
    return int(terms.of_variable[variable, 1] - terms.of_variable[variable, 0])


@kernel
def nearest_term(genes: Floats, terms: TermTable, variable: int, value: float) -> int:
    """The term, counted within its variable, whose top is nearest to a value."""
    first, stop = terms.of_variable[variable, 0], terms.of_variable[variable, 1]
    nearest, least = 0, 1e308
    for term in range(first, stop):
        away = max(genes[terms.tops[term, 0]] - value, value - genes[terms.tops[term, 1]])
        if away < least and terms.genes[term, 0] < terms.genes[term, 1]:
            nearest, least = term - first, away
    return nearest
