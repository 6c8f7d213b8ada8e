"""Changes to one child's rules. Each tells whether it could be made; the caller undoes the rest."""

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.learning.genetic.chance import Mistakes, pick, roll, signed_stride, spin
from fmltool.learning.genetic.rule_genes import ABSENT, LIGHTEST, UNIQUE, RuleTable
from fmltool.learning.genetic.term_genes import TermTable
from fmltool.learning.genetic.term_operators import count_terms, miss_of, nearest_term

NO_ROW = -1


@kernel
def is_live(genes: Floats, rules: RuleTable, rule: int) -> bool:
    return bool(genes[rules.weights[rule]] > 0)


@kernel
def count_live(genes: Floats, rules: RuleTable) -> int:
    live = 0
    for rule in range(len(rules.weights)):
        live += is_live(genes, rules, rule)
    return live


@kernel
def condition(genes: Floats, rules: RuleTable, rule: int, place: int) -> int:
    """The term that a rule asks of an input, or ABSENT."""
    if rules.is_open[rule]:
        return int(genes[rules.conditions[rule, place]])
    return int(rules.patterns[rule, place])


@kernel
def count_conditions(genes: Floats, rules: RuleTable, rule: int) -> int:
    asked = 0
    for place in range(len(rules.inputs)):
        asked += condition(genes, rules, rule, place) != ABSENT
    return asked


@kernel
def copy_rule(genes: Floats, source: Floats, rules: RuleTable, rule: int) -> None:
    genes[rules.weights[rule]] = source[rules.weights[rule]]
    for gene in rules.choices[rule]:
        if gene >= 0:
            genes[gene] = source[gene]
    if rules.is_open[rule]:
        for gene in rules.conditions[rule]:
            genes[gene] = source[gene]


@kernel
def differs(genes: Floats, other: Floats, rules: RuleTable, rule: int) -> bool:
    """Whether two candidates disagree on what a rule says, or on whether it is there at all."""
    if not (is_live(genes, rules, rule) and is_live(other, rules, rule)):
        return is_live(genes, rules, rule) != is_live(other, rules, rule)
    for gene in rules.choices[rule]:
        if gene >= 0 and genes[gene] != other[gene]:
            return True
    for place in range(len(rules.inputs)):
        if condition(genes, rules, rule, place) != condition(other, rules, rule, place):
            return True
    return False


@kernel
def is_sound(genes: Floats, rules: RuleTable, rule: int) -> bool:
    """Whether the rule base may stay as it is, now that this rule has changed."""
    live = count_live(genes, rules)
    if not is_live(genes, rules, rule):
        return live > 0
    if live > rules.most_live or (rules.is_open[rule] and not count_conditions(genes, rules, rule)):
        return False
    for other in range(len(rules.weights)):
        may_clash = other != rule and (rules.is_open[rule] or rules.is_open[other])
        if may_clash and is_live(genes, rules, other) and _repeats(genes, rules, rule, other):
            return False
    return True


@kernel
def _repeats(genes: Floats, rules: RuleTable, rule: int, other: int) -> bool:
    if rules.families[rule] == UNIQUE or rules.families[rule] != rules.families[other]:
        return False
    for place in range(len(rules.inputs)):
        if condition(genes, rules, rule, place) != condition(genes, rules, other, place):
            return False
    return True


@kernel
def wrong_row(mistakes: Mistakes, dice: Floats) -> int:
    return spin(dice, mistakes.wheel) if len(mistakes.wheel) else NO_ROW


@kernel
def any_rule(genes: Floats, rules: RuleTable, live: bool, dice: Floats) -> int:
    """A live rule or one that is not, at random; -1 if there is none."""
    count = count_live(genes, rules)
    to_skip = pick(dice, count if live else len(rules.weights) - count)
    for rule in range(len(rules.weights)):
        if is_live(genes, rules, rule) == live:
            if to_skip == 0:
                return rule
            to_skip -= 1
    return -1


@kernel
def rule_for_row(
    genes: Floats, terms: TermTable, rules: RuleTable, mistakes: Mistakes, row: int, dice: Floats
) -> int:
    """A live rule whose conditions describe the row; failing that, any live rule."""
    first = any_rule(genes, rules, True, dice)
    for offset in range(len(rules.weights) if row != NO_ROW else 0):
        rule = (first + offset) % len(rules.weights)
        describes = is_live(genes, rules, rule)
        for place in range(len(rules.inputs) if describes else 0):
            term, variable = condition(genes, rules, rule, place), rules.inputs[place]
            if term != ABSENT and terms.columns[variable] >= 0:
                value = mistakes.rows[row, terms.columns[variable]]
                if term != nearest_term(genes, terms, variable, value):
                    describes = False
                    break
        if describes:
            return rule
    return first


@kernel
def _term_at(
    genes: Floats, terms: TermTable, variable: int, mistakes: Mistakes, row: int, dice: Floats
) -> int:
    """The term that suits a row, or without one any term.

    A rule shares the answer with others, so a conclusion may have to aim beyond the right value.
    """
    column, count = terms.columns[variable], count_terms(terms, variable)
    if row == NO_ROW or column < 0:
        return pick(dice, count)
    term = nearest_term(genes, terms, variable, mistakes.rows[row, column])
    miss = miss_of(mistakes, row, column)
    if miss == 0:
        return term
    beyond = pick(dice, 3)
    return min(max(term + (beyond if miss > 0 else -beyond), 0), count - 1)


@kernel
def create(
    genes: Floats,
    terms: TermTable,
    rules: RuleTable,
    rule: int,
    mistakes: Mistakes,
    dice: Floats,
) -> None:
    """Make a spare rule describe a row that is answered wrongly, or bring a dropped rule back.

    The new rule is either short, or one that describes the row already with a further condition.
    """
    row = wrong_row(mistakes, dice)
    if rules.is_open[rule]:
        model = rule_for_row(genes, terms, rules, mistakes, row, dice) if roll(dice) < 0.5 else -1
        for place in range(len(rules.inputs)):
            inherited = ABSENT if model < 0 else condition(genes, rules, model, place)
            genes[rules.conditions[rule, place]] = inherited
        for _ in range(1 + pick(dice, 4 if model < 0 else 2)):
            place = pick(dice, len(rules.inputs))
            term = _term_at(genes, terms, rules.inputs[place], mistakes, row, dice)
            genes[rules.conditions[rule, place]] = term
        for k in range(rules.choices.shape[1]):
            if rules.choices[rule, k] >= 0:
                term = _term_at(genes, terms, rules.outputs[rule, k], mistakes, row, dice)
                genes[rules.choices[rule, k]] = term
    elif rules.may_conclude[rule] and roll(dice) < 0.7:
        # It may have been dropped only for concluding the wrong thing.
        change_conclusion(genes, terms, rules, rule, mistakes, NO_ROW, dice)
    share = LIGHTEST ** roll(dice) if rules.may_weigh[rule] and rules.is_open[rule] else 1.0
    genes[rules.weights[rule]] = share * rules.full_weights[rule]


@kernel
def change_conclusion(
    genes: Floats,
    terms: TermTable,
    rules: RuleTable,
    rule: int,
    mistakes: Mistakes,
    row: int,
    dice: Floats,
) -> None:
    """Conclude what a contradicting row asks for, or else the next term."""
    k = pick(dice, rules.choices.shape[1])
    k = k if rules.choices[rule, k] >= 0 else 0
    gene, output = rules.choices[rule, k], rules.outputs[rule, k]
    term = _term_at(genes, terms, output, mistakes, row, dice)
    if term == genes[gene] or roll(dice) < 0.5:
        term = _next_term(terms, output, int(genes[gene]), dice)
    genes[gene] = term


@kernel
def change_condition(
    genes: Floats, terms: TermTable, rules: RuleTable, rule: int, dice: Floats
) -> None:
    """Add a condition, take one away, or ask for the next term."""
    place = pick(dice, len(rules.inputs))
    if roll(dice) < 0.4:
        while genes[rules.conditions[rule, place]] == ABSENT:
            place = (place + 1) % len(rules.inputs)
    gene, variable = rules.conditions[rule, place], rules.inputs[place]
    if genes[gene] == ABSENT:
        genes[gene] = pick(dice, count_terms(terms, variable))
    elif roll(dice) < 0.6:
        genes[gene] = ABSENT
    else:
        genes[gene] = _next_term(terms, variable, int(genes[gene]), dice)


@kernel
def change_weight(genes: Floats, rules: RuleTable, rule: int, dice: Floats) -> None:
    gene, full = rules.weights[rule], rules.full_weights[rule]
    genes[gene] = min(max(genes[gene] * 3 ** signed_stride(dice), LIGHTEST * full), 1.0)


@kernel
def _next_term(terms: TermTable, variable: int, term: int, dice: Floats) -> int:
    last = count_terms(terms, variable) - 1
    goes_up = term == 0 or (term < last and roll(dice) < 0.5)
    return min(term + 1, last) if goes_up else term - 1
