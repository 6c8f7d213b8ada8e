"""Doubts about rules: repeated ones, conflicting ones, and those that can never fire."""

from collections.abc import Hashable, Iterator

from fmltool.checks.reach import Conditions
from fmltool.common.text import quoted
from fmltool.model import Clause, Connector, FuzzySystem, Rule
from fmltool.model.diagnostics import Diagnostic, warning


def find_repeats(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Rules with the conditions of an earlier rule, and the same or a contrary conclusion."""
    groups: dict[Hashable, list[Rule]] = {}
    for rule in system.rules:
        conditions = frozenset(rule.conditions)
        connector = rule.connector if len(conditions) > 1 else Connector.AND
        groups.setdefault((conditions, connector), []).append(rule)
    for rules in groups.values():
        if len(rules) > 1:
            yield from _compare(rules)


def _compare(rules: list[Rule]) -> Iterator[Diagnostic]:
    first_alike: dict[Hashable, Rule] = {}
    first_on_output: dict[str, tuple[Rule, Clause]] = {}
    for rule in rules:
        outcome = frozenset(rule.conclusions), frozenset(rule.otherwise)
        if outcome in first_alike:
            message = f"{_named(rule)} repeats {_located(first_alike[outcome])}"
            hint = "remove one: unless the accumulation is MAX, the rule counts twice"
            yield warning("duplicate-rule", message, rule.line, hint)
            continue
        first_alike[outcome] = rule
        for clause in rule.conclusions:
            earlier, rival = first_on_output.setdefault(clause.variable, (rule, clause))
            if rival not in rule.conclusions:
                message = (
                    f"{_named(rule)} concludes {str(clause)!r}, but {_located(earlier)} "
                    f"concludes {str(rival)!r} from the same conditions"
                )
                hint = "keep one of them, or add a condition that tells them apart"
                yield warning("conflicting-rules", message, rule.line, hint)
                break


def find_dead_rules(system: FuzzySystem, conditions: Conditions) -> Iterator[Diagnostic]:
    """Rules whose strength is 0 for every input."""
    for rule, reach in zip(system.rules, conditions.rules, strict=True):
        if rule.weight == 0:
            cause, hint = "its weight is 0", "give it a weight above 0, or remove it"
        elif not reach.boxes:
            cause, hint = _why_dead(rule, conditions)
        else:
            continue
        what = "can fire only its else-part" if rule.otherwise else "can never fire"
        yield warning("dead-rule", f"{_named(rule)} {what}: {cause}", rule.line, hint)


def _why_dead(rule: Rule, conditions: Conditions) -> tuple[str, str]:
    for clause in rule.conditions:
        if not conditions.of(clause).boxes:
            cause = f"{str(clause)!r} holds nowhere in the domain"
            return cause, "correct the term or the domain, or remove the rule"
    by_variable: dict[str, list[Clause]] = {}
    for clause in rule.conditions:
        by_variable.setdefault(clause.variable, []).append(clause)
    rivals = [clause for group in by_variable.values() if len(group) > 1 for clause in group]
    clauses = quoted(map(str, rivals or rule.conditions), 6, last="and")
    return f"{clauses} never hold together", "did you mean 'or'?"


def _named(rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else f"the rule {str(rule)!r}"


def _located(rule: Rule) -> str:
    """A rule other than the one that the message is about."""
    return f"{_named(rule)} (line {rule.line})" if rule.line else _named(rule)
