"""All checks of a system's logic: what has a meaning, but probably not the intended one."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fmltool.checks.reach import Conditions
from fmltool.checks.regions import find_silent_regions
from fmltool.checks.rules import find_dead_rules, find_repeats
from fmltool.checks.vocabulary import find_poor_coverage, find_unused
from fmltool.model import AggregatedVariable, DataCloud, Diagnostic, FuzzySystem, Rule

_FAR_REACHING = {"ambiguous-shapes", "too-deep", "too-large", "too-many-faults"}
"""Errors after which no part of the system is known to be sound."""


def find_doubts(system: FuzzySystem, errors: Sequence[Diagnostic] = ()) -> Iterator[Diagnostic]:
    """Warnings on the logic. Parts that hold one of the system's `errors` are passed over."""
    if any(error.code in _FAR_REACHING for error in errors):
        return
    sound = _sound_part(system, errors) if errors else system
    conditions = Conditions(sound)
    yield from find_poor_coverage(sound)
    yield from find_repeats(sound)
    yield from find_dead_rules(sound, conditions)
    yield from find_unused(system)
    if system.inputs and not errors:  # Whether no rule fires depends on every rule.
        yield from find_silent_regions(system, conditions)


def _sound_part(system: FuzzySystem, errors: Sequence[Diagnostic]) -> FuzzySystem:
    """The variables and rules whose lines are free of errors, and which name only each other."""
    if not all(error.line for error in errors):
        return FuzzySystem(())
    parts = (system, *system.variables, *system.rule_bases, *system.rules)
    starts = sorted({0, *(part.line or 0 for part in parts)})
    faulty = {starts[bisect_right(starts, error.line or 0) - 1] for error in errors} | {None}
    variables = tuple(
        variable
        for variable in system.variables
        if variable.line not in faulty and not isinstance(variable, AggregatedVariable)
    )
    terms = {v.name: {""} if isinstance(v, DataCloud) else v.term_index for v in variables}

    def is_sound(rule: Rule) -> bool:
        resolves = all(clause.term in terms.get(clause.variable, ()) for clause in rule.conditions)
        return resolves and rule.line not in faulty

    bases = [replace(b, rules=tuple(filter(is_sound, b.rules))) for b in system.rule_bases]
    return FuzzySystem(variables, tuple(bases))
