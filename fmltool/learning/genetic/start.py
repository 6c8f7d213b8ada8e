"""The system to begin from: the user's with its gaps closed, and rules if it has none."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine import memberships
from fmltool.errors import LearningError, raise_errors
from fmltool.learning.genetic.repair import close_gaps
from fmltool.learning.genetic.scope import Scope, choose_scope
from fmltool.learning.genetic.settings import FIRST_RULES, MOST_RULES, START_ROWS
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset
from fmltool.learning.variables import nearest_terms, output_named
from fmltool.model import (
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Rule,
    RuleBase,
    TskVariable,
)
from fmltool.model.faults import find_faults


@dataclass(frozen=True)
class Start:
    system: FuzzySystem
    scope: Scope
    most_rules: int
    notes: tuple[str, ...]


def prepare(system: FuzzySystem, data: Dataset | None, options: GeneticOptions) -> Start:
    _check(system, data, options)
    inputs = data.input_names if data else system.encoded_names
    targets = data.target_names if data else system.output_names
    from_data = not system.rules
    scope = choose_scope(system, options, inputs, targets, from_data)
    system, notes = close_gaps(system, scope)
    if data and from_data:
        most_rules = options.rules or MOST_RULES
        evolves_rules = "rules" in scope.parts and options.generations != 0
        first_rules = min(most_rules, FIRST_RULES) if evolves_rules else most_rules
        sample = data.take(slice(None, None, -(-len(data) // START_ROWS)))
        system = _wang_mendel(system, sample, first_rules)
    else:
        most_rules = options.rules or max(2 * len(system.rules), len(system.rules) + 16)
    return Start(system, scope, most_rules, tuple(notes))


def _check(system: FuzzySystem, data: Dataset | None, options: GeneticOptions) -> None:
    raise_errors(find_faults(system), system.file)
    for name in ("terms", "max_conditions", "rising", "falling"):
        if getattr(options, name):
            raise LearningError(
                f"{name} is for a system that is built from the table, "
                "and this one has its own terms and rules",
                file=system.file,
                hint="leave out either the option or the system",
            )
    if data is None and not system.rules:
        raise LearningError(
            "has no rules, and a loss function gives no rows to make them from",
            file=system.file,
            hint="write some rules, or learn from a table first",
        )


def _wang_mendel(system: FuzzySystem, data: Dataset, most_rules: int) -> FuzzySystem:
    """The system with rules by the method of Wang and Mendel, and no more than `most_rules`.

    Each row falls in the cell of the terms that suit it best, and each cell that holds rows becomes
    a rule. With many inputs the cells are too many to read, so the rules begin with the inputs
    that explain most, and evolution brings in the others where they help.
    """
    inputs = [system.by_name.get(name) for name in data.input_names]
    with_terms = {
        column: variable
        for column, variable in enumerate(inputs)
        if isinstance(variable, FuzzyVariable) and variable.terms
    }
    outputs = [output_named(system, name) for name in data.target_names]
    kinds = {output.inference for output in outputs}
    if not with_terms or len(kinds) != 1 or not all(output.terms for output in outputs):
        raise LearningError(
            "cannot make rules: they need an input with terms, and outputs of one kind with terms",
            file=system.file,
            hint="add the terms, or leave the system out to build one from the table",
        )
    degrees = {c: memberships(v, data.inputs[:, c].clip(*v.span)) for c, v in with_terms.items()}
    best_terms = {column: degree.argmax(axis=0) for column, degree in degrees.items()}
    columns, cells = _purest_cells(best_terms, _explained(data), most_rules)
    fit = np.prod([degrees[column].max(axis=0) for column in columns], axis=0) + 1e-9
    fit *= data.row_weights()
    rules: list[Rule] = []
    for cell in np.sort(np.argsort(-np.bincount(cells), kind="stable")[:most_rules]):
        rows = np.flatnonzero(cells == cell)
        conditions = tuple(
            Clause(with_terms[c].name, with_terms[c].terms[best_terms[c][rows[0]]].name)
            for c in columns
        )
        conclusions = _conclusions(system, data.take(rows), fit[rows])
        rules.append(Rule(conditions, conclusions, name=f"rule{len(rules) + 1}"))
    return _with_rule_base(system, tuple(rules), kinds.pop())


def inputs_by_relevance(data: Dataset) -> list[str]:
    """The inputs, beginning with the one that alone explains most of the targets."""
    explained = _explained(data)
    bins = (np.searchsorted(np.quantile(x, [0.2, 0.4, 0.6, 0.8]), x) for x in data.inputs.T)
    spreads = [_spread_within(cells, explained) for cells in bins]
    return [data.input_names[column] for column in np.argsort(spreads, kind="stable")]


def _explained(data: Dataset) -> Floats:
    """The targets as columns on one scale."""
    if data.labels:
        return np.eye(len(data.labels))[data.targets[:, 0].astype(np.int64)]
    spread = data.targets.std(axis=0)
    return np.asarray((data.targets - data.targets.mean(axis=0)) / np.where(spread > 0, spread, 1))


def _purest_cells(
    best_terms: dict[int, Ints], targets: Floats, most_cells: int
) -> tuple[list[int], Ints]:
    """Choose inputs one by one, each time the one that makes the cells purest."""
    columns: list[int] = []
    cells, spread = np.zeros(len(targets), np.int64), np.inf
    while len(columns) < len(best_terms):
        splits = {c: cells * (t.max() + 1) + t for c, t in best_terms.items() if c not in columns}
        spreads = {column: _spread_within(split, targets) for column, split in splits.items()}
        column = min(spreads, key=spreads.__getitem__)
        visited, finer = np.unique(splits[column], return_inverse=True)
        if columns and (len(visited) > most_cells or spreads[column] >= spread):
            break
        columns.append(column)
        cells, spread = finer, spreads[column]
    # Numbered in the order of the inputs, the rules read like a table.
    columns.sort()
    patterns = np.column_stack([best_terms[column] for column in columns])
    return columns, np.unique(patterns, axis=0, return_inverse=True)[1].ravel()


def _spread_within(cells: Ints, targets: Floats) -> float:
    """The squared error of predicting each cell's mean, with a penalty for every cell."""
    counts = np.bincount(cells)
    sums = np.array([np.bincount(cells, weights=column) for column in targets.T])
    error = np.square(targets).sum() - (sums**2 / np.maximum(counts, 1)).sum()
    return float(error * (1 + 2 * np.count_nonzero(counts) / len(cells)))


def _conclusions(system: FuzzySystem, cell: Dataset, fit: Floats) -> tuple[Clause, ...]:
    """For each target, the term that best describes the rows of a cell."""
    clauses = []
    for name, values in zip(cell.target_names, cell.targets.T, strict=True):
        output = output_named(system, name)
        if isinstance(output, TskVariable):
            best = _nearest_function(system, output, cell, values)
        elif cell.labels:
            best = int(np.bincount(values.astype(np.int64), weights=fit).argmax())
        else:
            best = int(nearest_terms(output, np.average(values, weights=fit, keepdims=True))[0])
        clauses.append(Clause(name, output.terms[best].name))
    return tuple(clauses)


def _nearest_function(
    system: FuzzySystem, output: TskVariable, cell: Dataset, values: Floats
) -> int:
    means = dict(zip(cell.input_names, cell.inputs.mean(axis=0), strict=True))
    point = [1.0, *(means.get(variable.name, 0.0) for variable in system.inputs)]
    proposals = [
        np.dot(term.coefficients, point[: len(term.coefficients)]) for term in output.terms
    ]
    return int(np.abs(np.array(proposals) - values.mean()).argmin())


def _with_rule_base(system: FuzzySystem, rules: tuple[Rule, ...], kind: str) -> FuzzySystem:
    """Fill the first rule base of this kind, whose methods the author may have chosen."""
    bases = list(system.rule_bases)
    if not any(base.kind == kind for base in bases):
        bases.append(RuleBase((), kind, name="rules"))
    number = [base.kind for base in bases].index(kind)
    bases[number] = replace(bases[number], rules=rules)
    return replace(system, rule_bases=tuple(bases))


def renumbered(system: FuzzySystem) -> FuzzySystem:
    """Rules that have no author, sorted from the general to the particular and named in turn."""
    places = {variable.name: place for place, variable in enumerate(system.variables)}

    def order(rule: Rule) -> tuple[int, list[int], list[int]]:
        variables = [system.by_name[clause.variable] for clause in rule.conditions]
        pairs = zip(variables, rule.conditions, strict=True)
        terms = [v.term_index[c.term] for v, c in pairs if isinstance(v, FuzzyVariable)]
        return len(terms), [places[variable.name] for variable in variables], terms

    numbers = count(1)
    bases = []
    for base in system.rule_bases:
        rules = (replace(r, name=f"rule{next(numbers)}") for r in sorted(base.rules, key=order))
        bases.append(replace(base, rules=tuple(rules)))
    return replace(system, rule_bases=tuple(bases))
