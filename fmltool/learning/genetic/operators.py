"""Crossover and mutation of a whole generation. Every child meets the constraints."""

from enum import IntEnum

from fmltool.common.arrays import Floats, Ints
from fmltool.engine.compiling import compiled, kernel
from fmltool.learning.genetic.chance import Mistakes, pick, roll, spin
from fmltool.learning.genetic.constraints import Limits, settle
from fmltool.learning.genetic.rule_genes import RuleTable
from fmltool.learning.genetic.rule_operators import (
    any_rule,
    change_conclusion,
    change_condition,
    change_weight,
    copy_rule,
    create,
    differs,
    is_sound,
    rule_for_row,
    wrong_row,
)
from fmltool.learning.genetic.term_genes import TermTable
from fmltool.learning.genetic.term_operators import blend, change_edge, pull, wander

_PULL_RATE = 0.1
_SECOND_MUTATION_RATE = 0.15
_ATTEMPTS = 4


class Mutation(IntEnum):
    """The slices of the wheel that chooses a mutation."""

    EDGE = 0
    CONCLUSION = 1
    CREATION = 2
    CONDITION = 3
    DROP = 4
    WEIGHT = 5


def _cross(
    children: Floats,
    pool: Floats,
    couples: Ints,
    rate: float,
    terms: TermTable,
    rules: RuleTable,
    limits: Limits,
    mistakes: Mistakes,
    all_dice: Floats,
    scratch: Floats,
) -> None:
    """Fill each child with its first parent, crossed with the second if the spin says so."""
    for child in range(len(children)):
        genes, dice = children[child], all_dice[child]
        parent, partner = pool[couples[child, 0]], pool[couples[child, 1]]
        _copy(genes, parent)
        if roll(dice) >= rate:
            continue
        _cross_rules(genes, parent, partner, rules, dice)
        if len(terms.movable):
            variable = terms.variables[terms.movable[pick(dice, len(terms.movable))]]
            blend(genes, partner, terms, variable, 1.5 * roll(dice))
            if terms.columns[variable] < 0:
                wander(genes, terms, variable, dice)
            elif roll(dice) < _PULL_RATE:
                pull(genes, terms, variable, mistakes, dice)
            if not settle(genes, limits, variable, terms.steps, scratch):
                blend(genes, parent, terms, variable, 1.0)


@kernel
def _cross_rules(
    genes: Floats, parent: Floats, partner: Floats, rules: RuleTable, dice: Floats
) -> None:
    for rule in range(len(rules.weights)):
        if differs(genes, partner, rules, rule) and roll(dice) < 0.5:
            copy_rule(genes, partner, rules, rule)
            if not is_sound(genes, rules, rule):
                copy_rule(genes, parent, rules, rule)


def _mutate(
    children: Floats,
    rate: float,
    wheel: Floats,
    terms: TermTable,
    rules: RuleTable,
    limits: Limits,
    mistakes: Mistakes,
    all_dice: Floats,
    scratch: Floats,
) -> None:
    """Mutate each child for which the spin says so, and now and then twice."""
    before, xs = scratch[: children.shape[1]], scratch[children.shape[1] :]
    for child in range(len(children)):
        genes, dice = children[child], all_dice[child]
        wanted = (roll(dice) < rate) * (1 + (roll(dice) < _SECOND_MUTATION_RATE))
        for _ in range(_ATTEMPTS):
            if wanted == 0:
                break
            _copy(before, genes)
            mutation = spin(dice, wheel)
            if mutation == Mutation.EDGE.value:
                term = terms.movable[pick(dice, len(terms.movable))]
                change_edge(genes, terms, term, dice)
                succeeded = settle(genes, limits, terms.variables[term], terms.steps, xs)
            else:
                rule = _mutate_rule(genes, mutation, terms, rules, mistakes, dice)
                succeeded = rule >= 0 and is_sound(genes, rules, rule)
            if succeeded:
                wanted -= 1
            else:
                _copy(genes, before)


@kernel
def _mutate_rule(
    genes: Floats,
    mutation: int,
    terms: TermTable,
    rules: RuleTable,
    mistakes: Mistakes,
    dice: Floats,
) -> int:
    """The rule that was changed, or -1 if the one that was drawn does not allow the change."""
    if mutation == Mutation.CONCLUSION.value:
        row = wrong_row(mistakes, dice)
        rule = rule_for_row(genes, terms, rules, mistakes, row, dice)
        if rule < 0 or not rules.may_conclude[rule]:
            return -1
        change_conclusion(genes, terms, rules, rule, mistakes, row, dice)
        return rule
    rule = any_rule(genes, rules, mutation != Mutation.CREATION.value, dice)
    if rule < 0:
        return -1
    if mutation == Mutation.CREATION.value and rules.may_drop[rule]:
        create(genes, terms, rules, rule, mistakes, dice)
    elif mutation == Mutation.CONDITION.value and rules.is_open[rule]:
        change_condition(genes, terms, rules, rule, dice)
    elif mutation == Mutation.DROP.value and rules.may_drop[rule]:
        genes[rules.weights[rule]] = 0
    elif mutation == Mutation.WEIGHT.value and rules.may_weigh[rule]:
        change_weight(genes, rules, rule, dice)
    else:
        return -1
    return rule


@kernel
def _copy(genes: Floats, source: Floats) -> None:
    for gene in range(len(genes)):
        genes[gene] = source[gene]


def _settle_all(
    candidates: Floats, fallback: Floats, terms: TermTable, limits: Limits, scratch: Floats
) -> None:
    """Bring candidates within the limits; a variable that resists gets the fallback's terms."""
    for genes in candidates:
        for variable in range(len(terms.of_variable)):
            if not settle(genes, limits, variable, terms.steps, scratch):
                blend(genes, fallback, terms, variable, 1.0)


cross = compiled(_cross)
mutate = compiled(_mutate)
settle_all = compiled(_settle_all)
