"""Mutation of a whole generation. Every child meets the constraints."""

from enum import IntEnum

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine.jit import compiled, kernel
from fmltool.learning.genetic.constraints import Constraints, project
from fmltool.learning.genetic.fitness import RowErrors, shortfall
from fmltool.learning.genetic.genome import Genome, TermTable, count_terms, nearest_term
from fmltool.learning.genetic.rule_genes import (
    ABSENT,
    RuleTable,
    condition,
    count_live,
    is_live,
    is_valid,
)
from fmltool.learning.genetic.selection import pick, spin, step_share, uniform
from fmltool.learning.genetic.settings import (
    CONDITION_ODDS_FROM_DATA,
    LIGHTEST,
    MUTATION_ATTEMPTS,
    MUTATION_ODDS,
    SECOND_MUTATION_RATE,
    WHOLE_EDGE_RATE,
)

_NONE = -1  # in place of a row or a rule


class Mutation(IntEnum):
    """The slices of the wheel that chooses a mutation."""

    EDGE = 0
    CONSEQUENT = 1
    CREATION = 2
    CONDITION = 3
    DROP = 4
    WEIGHT = 5


def mutation_wheel(genome: Genome) -> Floats:
    """The running total of the odds of the mutations that this genome allows."""
    rules, odds = genome.rules, np.array([MUTATION_ODDS[kind.name.lower()] for kind in Mutation])
    if genome.scope.from_data:
        odds[Mutation.CONDITION] = CONDITION_ODDS_FROM_DATA
    allowed = {
        Mutation.EDGE: len(genome.terms.table.movable) > 0,
        Mutation.CONSEQUENT: rules.may_conclude.any(),
        Mutation.CREATION: rules.may_drop.any(),
        Mutation.CONDITION: rules.is_open.any(),
        Mutation.DROP: rules.may_drop.any(),
        Mutation.WEIGHT: rules.may_weigh.any(),
    }
    return np.cumsum(odds * [allowed[kind] for kind in Mutation])


def _mutate(
    children: Floats,
    originals: Floats,
    rate: float,
    wheel: Floats,
    terms: TermTable,
    rules: RuleTable,
    constraints: Constraints,
    errors: RowErrors,
    streams: Ints,
) -> None:
    """Mutate each child for which the spin says so, and now and then twice.

    `originals` is a copy of the children, from which a change that breaks a constraint is undone.
    """
    for child in range(len(children)):
        genes, original = children[child], originals[child]
        stream = streams[child % len(streams)]
        wanted = (uniform(stream) < rate) * (1 + (uniform(stream) < SECOND_MUTATION_RATE))
        for _ in range(MUTATION_ATTEMPTS):
            if wanted == 0:
                break
            mutation = spin(stream, wheel)
            if mutation == Mutation.EDGE.value:
                term = terms.movable[pick(stream, len(terms.movable))]
                _change_edge(genes, terms, term, stream)
                succeeded = project(genes, constraints, terms.variables[term], terms.steps)
            else:
                rule = _mutate_rule(genes, mutation, terms, rules, errors, stream)
                succeeded = rule != _NONE and is_valid(genes, rules, rule)
            wanted -= succeeded
            source, target = (genes, original) if succeeded else (original, genes)
            for gene in range(len(genes) if wanted else 0):
                target[gene] = source[gene]


mutate = compiled(_mutate)


@kernel
def _change_edge(genes: Floats, terms: TermTable, term: int, stream: Ints) -> None:
    """Move one number of a term, or a whole edge: two neighbouring corners."""
    first, stop = terms.genes[term, 0], terms.genes[term, 1]
    gene, share = first + pick(stream, stop - first), step_share(stream)
    for _ in range(stop - first):
        if terms.steps[gene] == 0:
            gene = gene + 1 if gene + 1 < stop else first
    genes[gene] += share * terms.steps[gene]
    neighbour = gene + 1 if gene - first < (stop - first) / 2 else gene - 1
    is_edge = neighbour < stop and terms.is_position[gene] and terms.is_position[neighbour]
    if is_edge and uniform(stream) < WHOLE_EDGE_RATE:
        genes[neighbour] += share * terms.steps[neighbour]


@kernel
def _mutate_rule(
    genes: Floats,
    mutation: int,
    terms: TermTable,
    rules: RuleTable,
    errors: RowErrors,
    stream: Ints,
) -> int:
    """The rule that was changed, or none if the one that was drawn does not allow the change."""
    row = spin(stream, errors.wheel) if len(errors.wheel) else _NONE
    if mutation == Mutation.CONSEQUENT.value:
        rule = _rule_for_row(genes, terms, rules, errors, row, stream)
    else:
        rule = _any_rule(genes, rules, mutation != Mutation.CREATION.value, stream)
    if rule == _NONE:
        return _NONE
    weight = rules.weights[rule]
    if mutation == Mutation.CONSEQUENT.value and rules.may_conclude[rule]:
        _change_consequent(genes, terms, rules, rule, errors, row, stream)
    elif mutation == Mutation.CREATION.value and rules.may_drop[rule]:
        _create(genes, terms, rules, rule, errors, row, stream)
    elif mutation == Mutation.CONDITION.value and rules.is_open[rule]:
        _change_condition(genes, terms, rules, rule, stream)
    elif mutation == Mutation.DROP.value and rules.may_drop[rule]:
        genes[weight] = 0
    elif mutation == Mutation.WEIGHT.value and rules.may_weigh[rule]:
        changed = genes[weight] * 3 ** step_share(stream)
        genes[weight] = min(max(changed, LIGHTEST * rules.full_weights[rule]), 1.0)
    else:
        return _NONE
    return rule


@kernel
def _create(
    genes: Floats,
    terms: TermTable,
    rules: RuleTable,
    rule: int,
    errors: RowErrors,
    row: int,
    stream: Ints,
) -> None:
    """Make a spare rule describe a row that is answered wrongly, or bring a dropped rule back.

    The new rule is either short, or one that describes the row already with a further condition.
    """
    if rules.is_open[rule]:
        is_short = uniform(stream) < 0.5
        parent = _NONE if is_short else _rule_for_row(genes, terms, rules, errors, row, stream)
        for place in range(len(rules.inputs)):
            inherited = ABSENT if parent == _NONE else condition(genes, rules, parent, place)
            genes[rules.conditions[rule, place]] = inherited
        for _ in range(1 + pick(stream, 4 if is_short else 2)):
            place = pick(stream, len(rules.inputs))
            term = _term_for_row(genes, terms, rules.inputs[place], errors, row, stream)
            genes[rules.conditions[rule, place]] = term
        for k in range(rules.consequents.shape[1]):
            if rules.consequents[rule, k] >= 0:
                term = _term_for_row(genes, terms, rules.outputs[rule, k], errors, row, stream)
                genes[rules.consequents[rule, k]] = term
    elif rules.may_conclude[rule] and uniform(stream) < 0.7:
        # It may have been dropped only for concluding the wrong thing.
        _change_consequent(genes, terms, rules, rule, errors, _NONE, stream)
    share = LIGHTEST ** uniform(stream) if rules.may_weigh[rule] and rules.is_open[rule] else 1.0
    genes[rules.weights[rule]] = share * rules.full_weights[rule]


@kernel
def _change_consequent(
    genes: Floats,
    terms: TermTable,
    rules: RuleTable,
    rule: int,
    errors: RowErrors,
    row: int,
    stream: Ints,
) -> None:
    """Conclude what a contradicting row asks for, or else the next term."""
    k = pick(stream, rules.consequents.shape[1])
    k = k if rules.consequents[rule, k] >= 0 else 0
    gene, output = rules.consequents[rule, k], rules.outputs[rule, k]
    term = _term_for_row(genes, terms, output, errors, row, stream)
    if term == genes[gene] or uniform(stream) < 0.5:
        term = _next_term(terms, output, int(genes[gene]), stream)
    genes[gene] = term


@kernel
def _change_condition(
    genes: Floats, terms: TermTable, rules: RuleTable, rule: int, stream: Ints
) -> None:
    """Add a condition, take one away, or ask for the next term."""
    place = pick(stream, len(rules.inputs))
    if uniform(stream) < 0.4:  # with many inputs, a random place would seldom hold a condition
        while genes[rules.conditions[rule, place]] == ABSENT:
            place = (place + 1) % len(rules.inputs)
    gene, variable = rules.conditions[rule, place], rules.inputs[place]
    if genes[gene] == ABSENT:
        genes[gene] = pick(stream, count_terms(terms, variable))
    elif uniform(stream) < 0.6:
        genes[gene] = ABSENT
    else:
        genes[gene] = _next_term(terms, variable, int(genes[gene]), stream)


@kernel
def _any_rule(genes: Floats, rules: RuleTable, live: bool, stream: Ints) -> int:
    """A live rule or one that is not, at random."""
    count = count_live(genes, rules)
    to_skip = pick(stream, count if live else len(rules.weights) - count)
    for rule in range(len(rules.weights)):
        if is_live(genes, rules, rule) == live:
            if to_skip == 0:
                return rule
            to_skip -= 1
    return _NONE


@kernel
def _rule_for_row(
    genes: Floats, terms: TermTable, rules: RuleTable, errors: RowErrors, row: int, stream: Ints
) -> int:
    """A live rule whose conditions describe the row; failing that, any live rule."""
    first = _any_rule(genes, rules, True, stream)
    for offset in range(len(rules.weights) if row != _NONE else 0):
        rule = (first + offset) % len(rules.weights)
        describes = is_live(genes, rules, rule)
        for place in range(len(rules.inputs) if describes else 0):
            term, variable = condition(genes, rules, rule, place), rules.inputs[place]
            if term != ABSENT and terms.columns[variable] >= 0:
                value = errors.rows[row, terms.columns[variable]]
                if term != nearest_term(genes, terms, variable, value):
                    describes = False
                    break
        if describes:
            return rule
    return first


@kernel
def _term_for_row(
    genes: Floats, terms: TermTable, variable: int, errors: RowErrors, row: int, stream: Ints
) -> int:
    """The term that suits a row, or without one any term.

    A rule shares the answer with others, so a consequent may have to aim beyond the right value.
    """
    column, count = terms.columns[variable], count_terms(terms, variable)
    if row == _NONE or column < 0:
        return pick(stream, count)
    term = nearest_term(genes, terms, variable, errors.rows[row, column])
    beyond = pick(stream, 3) * int(np.sign(shortfall(errors, row, column)))
    return min(max(term + beyond, 0), count - 1)


@kernel
def _next_term(terms: TermTable, variable: int, term: int, stream: Ints) -> int:
    last = count_terms(terms, variable) - 1
    goes_up = term == 0 or (term < last and uniform(stream) < 0.5)
    return min(term + 1, last) if goes_up else term - 1
