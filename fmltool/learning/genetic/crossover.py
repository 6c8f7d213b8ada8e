"""Crossover of a whole generation. Every child meets the constraints."""

from fmltool.common.arrays import Floats, Ints
from fmltool.engine.jit import compiled, kernel
from fmltool.learning.genetic.constraints import Constraints, project
from fmltool.learning.genetic.fitness import RowErrors, shortfall
from fmltool.learning.genetic.genome import TermTable, blend, count_terms, nearest_term
from fmltool.learning.genetic.rule_genes import RuleTable, differs, is_valid
from fmltool.learning.genetic.selection import pick, spin, step_share, uniform
from fmltool.learning.genetic.settings import BLEND_REACH, SHIFT_RATE


def _cross(
    children: Floats,
    parents: Floats,
    couples: Ints,
    rate: float,
    terms: TermTable,
    rules: RuleTable,
    constraints: Constraints,
    errors: RowErrors,
    streams: Ints,
) -> None:
    """Cross each child, a copy of its first parent, with the second if the spin says so."""
    for child in range(len(children)):
        genes, stream = children[child], streams[child % len(streams)]
        parent, partner = parents[couples[child, 0]], parents[couples[child, 1]]
        if uniform(stream) >= rate:
            continue
        for rule in range(len(rules.weights)):
            if differs(genes, partner, rules, rule) and uniform(stream) < 0.5:
                _copy_rule(genes, partner, rules, rule)
                if not is_valid(genes, rules, rule):
                    _copy_rule(genes, parent, rules, rule)
        if len(terms.movable):
            variable = terms.variables[terms.movable[pick(stream, len(terms.movable))]]
            blend(genes, partner, terms, variable, BLEND_REACH * uniform(stream))
            if terms.columns[variable] < 0:  # no rows show the way
                term = terms.of_variable[variable, 0] + pick(stream, count_terms(terms, variable))
                _shift(genes, terms, term, step_share(stream) * terms.steps[terms.tops[term, 0]])
            elif uniform(stream) < SHIFT_RATE:
                _shift_towards_row(genes, terms, variable, errors, stream)
            if not project(genes, constraints, variable, terms.steps):
                blend(genes, parent, terms, variable, 1.0)


cross = compiled(_cross)


@kernel
def _copy_rule(genes: Floats, source: Floats, rules: RuleTable, rule: int) -> None:
    genes[rules.weights[rule]] = source[rules.weights[rule]]
    for gene in rules.consequents[rule]:
        if gene >= 0:
            genes[gene] = source[gene]
    if rules.is_open[rule]:
        for gene in rules.conditions[rule]:
            genes[gene] = source[gene]


@kernel
def _shift_towards_row(
    genes: Floats, terms: TermTable, variable: int, errors: RowErrors, stream: Ints
) -> None:
    """Move one term towards a row that the best candidate gets wrong."""
    row, column = spin(stream, errors.wheel), terms.columns[variable]
    value = errors.rows[row, column]
    # Of an output's terms, the one to move is that which gave the wrong answer.
    answer = value - shortfall(errors, row, column)
    term = terms.of_variable[variable, 0] + nearest_term(genes, terms, variable, answer)
    middle = (genes[terms.tops[term, 0]] + genes[terms.tops[term, 1]]) / 2
    distance = value - middle if answer == value else value - answer
    _shift(genes, terms, term, distance * abs(step_share(stream)) / 2)


@kernel
def _shift(genes: Floats, terms: TermTable, term: int, distance: float) -> None:
    for gene in range(terms.genes[term, 0], terms.genes[term, 1]):
        if terms.is_position[gene] and terms.steps[gene] > 0:
            genes[gene] += distance
