"""Where each rule lies among the genes, and the spare rules from which new ones are made.

A rule's genes are its weight, which is 0 while it is dropped, the terms that it concludes and,
if it is open, which an author's is not, the term that it asks of each input.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from fmltool.checks.coverage import exempt_variables
from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.engine import Variants
from fmltool.engine.jit import compiled, kernel
from fmltool.learning.genetic.scope import Scope
from fmltool.learning.genetic.settings import MOST_INPUTS
from fmltool.model import (
    Clause,
    Connector,
    FuzzySystem,
    FuzzyVariable,
    Inference,
    Rule,
    RuleBase,
    TNorm,
    TskVariable,
)

ABSENT = -1
"""In place of a term: the rule does not ask about this input."""
UNIQUE = -1
"""In place of a group: no rule that tuning makes could repeat this one."""


class RuleTable(NamedTuple):
    """All rules, live or spare. `inputs` are the variables that a new rule may ask about."""

    inputs: Ints
    weights: Ints  # rules: the gene
    full_weights: Floats  # rules: the weight with which it is created or brought back
    consequents: Ints  # rules × consequents: the gene, or -1
    outputs: Ints  # rules × consequents: the variable
    conditions: Ints  # rules × inputs: the gene, or -1 where the author's condition stays
    patterns: Ints  # rules × inputs: the author's term, or ABSENT
    groups: Ints  # rules: the same number where the outputs are the same
    is_open: Bools  # rules: whether its conditions are genes
    may_drop: Bools
    may_conclude: Bools  # whether its consequents may change
    may_weigh: Bools
    most_live: int


@dataclass(frozen=True)
class RulePool:
    """A system with spare rules at weight 0, and with a clause for every input in open rules.

    `origins` gives for each of its rules the one that it was made from, if any.
    """

    system: FuzzySystem
    inputs: tuple[str, ...]
    origins: tuple[int | None, ...]
    is_open: tuple[bool, ...]


def make_pool(
    start: FuzzySystem, scope: Scope, ranked_inputs: Sequence[str], spares: int
) -> RulePool:
    inputs = _inputs_for_new_rules(start, scope, ranked_inputs)
    everything = tuple(Clause(name, start.by_name[name].terms[0].name) for name in inputs)
    templates = _templates(start, scope) if inputs else {}
    names = _fresh_names(start)
    origins: list[int | None] = []
    bases, is_open, numbers = [], [], count()
    for place, base in enumerate(start.rule_bases):
        # The engine lets conditions vary only under these two norms.
        and_method = None if base.and_method in (TNorm.MIN, TNorm.PROD) else TNorm.MIN
        opens = bool(scope.from_data and inputs and not and_method)
        rules = []
        for rule, number in zip(base.rules, numbers, strict=False):
            is_open.append(opens and number not in scope.frozen_rules)
            rules.append(replace(rule, conditions=everything) if is_open[-1] else rule)
            origins.append(number)
        for conclusions in (each for (home, _), each in templates.items() if home == place):
            share = -(-spares // len(templates))
            spare = Rule(everything, conclusions, and_method=and_method, weight=0)
            rules += [replace(spare, name=name) for name in islice(names, share)]
            origins += [None] * share
            is_open += [True] * share
        bases.append(replace(base, rules=tuple(rules)))
    return RulePool(replace(start, rule_bases=tuple(bases)), inputs, tuple(origins), tuple(is_open))


def _inputs_for_new_rules(
    start: FuzzySystem, scope: Scope, ranked: Sequence[str]
) -> tuple[str, ...]:
    """None, where new rules make no sense: in a scatter system, or beside very long rules."""
    if "rules" not in scope.parts or exempt_variables(start):
        return ()
    in_use = {clause.variable for rule in start.rules for clause in rule.conditions}
    usable = [
        variable.name
        for variable in start.inputs
        if isinstance(variable, FuzzyVariable) and variable.terms and variable.name in scope.inputs
    ]
    if len(usable) > MOST_INPUTS:
        if len(in_use) > MOST_INPUTS:
            return ()
        others = [name for name in ranked if name in usable and name not in in_use]
        in_use.update(others[: MOST_INPUTS - len(in_use)])
        usable = [name for name in usable if name in in_use]
    return tuple(usable)


def _templates(
    start: FuzzySystem, scope: Scope
) -> dict[tuple[int, tuple[str, ...]], tuple[Clause, ...]]:
    """For each rule base and each set of outputs that its rules conclude, such conclusions."""
    templates = {}
    for place, base in enumerate(start.rule_bases):
        for rule in base.rules if base.kind != Inference.ANYA else ():
            outputs = tuple(dict.fromkeys(clause.variable for clause in rule.conclusions))
            if outputs and scope.outputs.issuperset(outputs):
                clauses = (Clause(name, start.by_name[name].terms[0].name) for name in outputs)
                templates[place, outputs] = tuple(clauses)
    return templates


def _fresh_names(system: FuzzySystem) -> Iterator[str]:
    """Names that carry on the author's numbering, such as RULE4 after RULE3."""
    stem = (system.rules[-1].name if system.rules else "").rstrip("0123456789") or "rule"
    if not all(rule.name.startswith(stem) for rule in system.rules):
        stem = "rule"
    taken = {part.name for part in (*system.rules, *system.rule_bases, *system.variables)}
    taken.update(name for variable in system.variables for name in variable.term_index)
    names = (f"{stem}{number}" for number in count(len(system.rules) + 1))
    return (name for name in names if name not in taken)


def rule_table(
    start: FuzzySystem,
    pool: RulePool,
    variants: Variants,
    number_of: Mapping[str, int],
    scope: Scope,
    most: int,
) -> RuleTable:
    rules, inputs = pool.system.rules, pool.inputs
    origins = [
        rule if n is None else start.rules[n] for rule, n in zip(rules, pool.origins, strict=True)
    ]
    width = max(len(rule.all_conclusions) for rule in rules)
    consequents, outputs = np.full((2, len(rules), width), -1, np.int64)
    conditions, patterns = np.full((2, len(rules), len(inputs)), ABSENT, np.int64)
    for number, rule in enumerate(rules):
        for k, clause in enumerate(rule.all_conclusions):
            consequents[number, k] = variants.choices[number, k]
            outputs[number, k] = number_of[clause.variable]
        if pool.is_open[number]:
            conditions[number] = [variants.conditions[number, k] for k in range(len(inputs))]
        asked = {c.variable: c.term for c in origins[number].conditions}
        patterns[number] = [
            start.by_name[name].term_index.get(asked.get(name, ""), ABSENT) for name in inputs
        ]
    is_open = np.array(pool.is_open)
    is_free = np.array([origin not in scope.frozen_rules for origin in pool.origins])
    is_scatter = bool(exempt_variables(start)) and isinstance(start.outputs[0], TskVariable)
    usual_weight = float(np.median([rule.weight for rule in start.rules if rule.weight] or [1]))
    bases = [base for base in pool.system.rule_bases for _ in base.rules]
    return RuleTable(
        inputs=np.array([number_of[name] for name in inputs], np.int64),
        weights=np.array([variants.weights[number] for number in range(len(rules))], np.int64),
        full_weights=np.array([rule.weight or usual_weight for rule in origins], dtype=float),
        consequents=consequents,
        outputs=outputs,
        conditions=conditions,
        patterns=patterns,
        groups=_groups(origins, inputs),
        is_open=is_open,
        may_drop=is_free
        & ("rules" in scope.parts)
        & [_can_be_dropped(*pair) for pair in zip(rules, bases, strict=True)],
        may_conclude=is_free & bool(scope.parts & {"rules", "consequents"} and not is_scatter),
        may_weigh=is_free & ("weights" in scope.parts),
        most_live=most,
    )


def _can_be_dropped(rule: Rule, base: RuleBase) -> bool:
    """At weight 0 an else-part still fires, and an AnYa rule still competes with the others."""
    return not rule.otherwise and base.kind != Inference.ANYA


def _groups(rules: Sequence[Rule], inputs: tuple[str, ...]) -> Ints:
    numbers: dict[frozenset[str], int] = {}
    groups = []
    for rule in rules:
        asked = [clause.variable for clause in rule.conditions]
        is_plain = (
            (rule.connector == Connector.AND or len(asked) == 1)
            and not any(clause.modifier for clause in rule.conditions)
            and len(set(asked).intersection(inputs)) == len(asked)
        )
        outputs = frozenset(clause.variable for clause in rule.conclusions)
        groups.append(numbers.setdefault(outputs, len(numbers)) if is_plain else UNIQUE)
    return np.array(groups, np.int64)


def without_spares(
    system: FuzzySystem, start: FuzzySystem, pool: RulePool, scope: Scope
) -> FuzzySystem:
    """Leave out the rules of weight 0 that tuning put there, and number the new rules in turn."""
    names, origins, bases = _fresh_names(start), iter(pool.origins), []
    for base in system.rule_bases:
        rules = []
        for rule, origin in zip(base.rules, origins, strict=False):
            if rule.weight > 0 or origin in scope.frozen_rules:
                rules.append(replace(rule, name=next(names)) if origin is None else rule)
        bases.append(replace(base, rules=tuple(rules)))
    return replace(system, rule_bases=tuple(bases))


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
def differs(genes: Floats, other: Floats, rules: RuleTable, rule: int) -> bool:
    """Whether two candidates disagree on what a rule says, or on whether it is there at all."""
    if not (is_live(genes, rules, rule) and is_live(other, rules, rule)):
        return is_live(genes, rules, rule) != is_live(other, rules, rule)
    for gene in rules.consequents[rule]:
        if gene >= 0 and genes[gene] != other[gene]:
            return True
    for place in range(len(rules.inputs)):
        if condition(genes, rules, rule, place) != condition(other, rules, rule, place):
            return True
    return False


@kernel
def is_valid(genes: Floats, rules: RuleTable, rule: int) -> bool:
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


is_valid_rule = compiled(is_valid)


@kernel
def _repeats(genes: Floats, rules: RuleTable, rule: int, other: int) -> bool:
    if rules.groups[rule] == UNIQUE or rules.groups[rule] != rules.groups[other]:
        return False
    for place in range(len(rules.inputs)):
        if condition(genes, rules, rule, place) != condition(genes, rules, other, place):
            return False
    return True
