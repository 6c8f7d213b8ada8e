"""Warnings on a system's logic: what has a meaning, but probably not the intended one."""

import shlex
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fmltool.checks.coverage import exempt_variables, find_covered, find_gaps
from fmltool.checks.regions import Concluding, Region, RegionSearch, rules_concluding
from fmltool.checks.supports import Supports
from fmltool.common.text import exactly, quoted
from fmltool.errors import Diagnostic, ModelError, Severity, note, warning
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Interval,
    Plain,
    Rule,
    classes_of,
)
from fmltool.model.shapes import NEGLIGIBLE
from fmltool.model.system import dependency_graph, used_inputs

_GLOBAL_ERRORS = {"ambiguous-shapes", "too-deep", "too-large", "too-many-faults"}
"""Errors after which no part of the system is known to be sound."""
_MOST_PAIRS = 500_000
"""Of terms to compare, shared equally between the variables."""


@dataclass(frozen=True)
class ExampleDiagnostic(Diagnostic):
    """A warning that also gives its example as data: a value for each input."""

    example: dict[str, float] = field(default_factory=dict, hash=False)


def check_logic(system: FuzzySystem, findings: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
    """All the warnings. Parts that hold an error among the `findings` are passed over."""
    errors = [finding for finding in findings if finding.severity == Severity.ERROR]
    if any(error.code in _GLOBAL_ERRORS for error in errors):
        return
    sound = _sound_part(system, errors) if errors else system
    supports = Supports(sound)
    yield from _poor_coverage(sound)
    if not _is_padded(sound):
        yield from _repeated_rules(sound)
    yield from _dead_rules(sound, supports)
    yield from _unused_parts(system)
    if system.inputs and not errors:  # Whether no rule fires depends on every rule.
        search = RegionSearch(system, supports)
        try:
            yield from _uncovered_inputs(system, search)
            yield from _defaults_outside(system, search)
        except ModelError as error:  # It holds a custom label that only another tool knows.
            message = f"regions where no rule fires were not searched: {error.message}"
            yield note("partial-search", message, error.line)


def _is_padded(system: FuzzySystem) -> bool:
    """Whether its one rule is repeated with the weight 0, as a .fis file must do for Octave."""
    rules = system.rules
    return len(rules) == 2 and rules[1] == replace(rules[0], name=rules[1].name, weight=0)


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
    terms = {v.name: v.term_index or {""} for v in variables}  # a data cloud has no terms

    def is_sound(rule: Rule) -> bool:
        resolves = all(clause.term in terms.get(clause.variable, ()) for clause in rule.conditions)
        return resolves and rule.line not in faulty

    bases = [replace(b, rules=tuple(filter(is_sound, b.rules))) for b in system.rule_bases]
    return FuzzySystem(variables, tuple(bases))


def _poor_coverage(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Where the terms break the constraints that tuning keeps."""
    exempt = exempt_variables(system)
    axes = [v for v in system.variables if isinstance(v, AxisVariable) and v.name not in exempt]
    for variable in axes:
        if variable.name not in system.output_names:
            yield from (_gap(variable, gap) for gap in find_gaps(variable))
        if len(variable.terms) ** 2 * len(axes) <= _MOST_PAIRS:
            for lower, upper in find_covered(variable):
                message = f"the term {lower!r} of {variable.name!r} lies wholly under {upper!r}"
                hint = f"narrow {upper!r} or move {lower!r}, so that each is the highest somewhere"
                yield warning("covered-term", message, variable.term(lower).line, hint)
        else:
            message = f"{variable.name!r} has too many terms to look for covered ones"
            yield note("partial-search", message, variable.line)


def _gap(variable: AxisVariable, gap: Interval) -> Diagnostic:
    has_tails = any(term.endless for term in variable.terms)
    left, right = (f"{x:.6g}" if has_tails else exactly(x) for x in gap)
    place = f"at {left}" if left == right else f"between {left} and {right}"
    degree = f"a degree of {NEGLIGIBLE} or more" if has_tails else "a degree above 0"
    hint = "widen the terms beside the gap until they overlap"
    if set(gap) & set(variable.span):
        hint = "give the outermost term a shoulder that reaches the end of the domain"
    return warning("gap", f"no term of {variable.name!r} has {degree} {place}", variable.line, hint)


def _unused_parts(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Variables that play no part, and the unused terms of the others."""
    if not system.rules:
        hint = "write some, or have `fmltool learn` find them in a table"
        yield warning("no-rules", "the system has no rules", system.line, hint)
        return
    graph = dependency_graph(system)
    concluded = {(c.variable, c.term) for rule in system.rules for c in rule.all_conclusions}
    read = {(c.variable, c.term) for rule in system.rules for c in rule.conditions}
    used = concluded.union(read, *graph.values())
    in_use = {name for name, term in used if term}.union(used_inputs(system, graph))
    if system.projection:
        in_use.update(variable.name for variable in system.inputs)
    idle_outputs = set(system.output_names) - {name for name, _ in concluded}
    for variable in system.variables:
        name = variable.name
        if isinstance(variable, FuzzyVariable) and variable.encoding:
            continue  # it stands for a column of a table, of which learning uses what pays
        if name in idle_outputs:
            message = f"no rule concludes on the output {name!r}, so it is always its default"
            yield warning("unused-variable", message, variable.line, "add rules, or remove it")
        elif name not in in_use:
            message = f"no rule uses the variable {name!r}"
            yield warning("unused-variable", message, variable.line, "use it, or remove it")
        else:
            for term in (term for term in variable.terms if (name, term.name) not in used):
                message = f"no rule uses the term {term.name!r} of {name!r}"
                yield warning("unused-term", message, term.line, "use it, or remove it")


def _repeated_rules(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Rules with the conditions of an earlier rule, and the same or a contrary conclusion."""
    groups: dict[Hashable, list[Rule]] = {}
    for rule in system.rules:
        conditions = frozenset(rule.conditions)
        groups.setdefault((conditions, len(conditions) > 1 and rule.connector), []).append(rule)
    for rules in groups.values():
        if len(rules) > 1:
            yield from _repeats_and_conflicts(rules)


def _repeats_and_conflicts(rules: list[Rule]) -> Iterator[Diagnostic]:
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
        if rule.always_fires:
            continue  # base rules give each consequent a prior weight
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


def _dead_rules(system: FuzzySystem, supports: Supports) -> Iterator[Diagnostic]:
    """Rules whose strength is 0 for every input."""
    rules = system.rules[:1] if _is_padded(system) else system.rules
    for rule, support in zip(rules, supports.rules, strict=False):
        if rule.weight == 0:
            cause, hint = "its weight is 0", "give it a weight above 0, or remove it"
        elif not support.boxes:
            cause, hint = _why_dead(rule, supports)
        else:
            continue
        what = "can fire only its else-part" if rule.otherwise else "can never fire"
        yield warning("dead-rule", f"{_named(rule)} {what}: {cause}", rule.line, hint)


def _why_dead(rule: Rule, supports: Supports) -> tuple[str, str]:
    for clause in rule.conditions:
        if not supports.of(clause).boxes:
            cause = f"{str(clause)!r} holds nowhere in the domain"
            return cause, "correct the term or the domain, or remove the rule"
    names = [clause.variable for clause in rule.conditions]
    rivals = [clause for clause in rule.conditions if names.count(clause.variable) > 1]
    clauses = quoted(map(str, rivals or rule.conditions), 6, last="and")
    return f"{clauses} never hold together", "did you mean 'or'?"


def _named(rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else f"the rule {str(rule)!r}"


def _located(rule: Rule) -> str:
    """A rule other than the one that the message is about."""
    return f"{_named(rule)} (line {rule.line})" if rule.line else _named(rule)


def _uncovered_inputs(system: FuzzySystem, search: RegionSearch) -> Iterator[Diagnostic]:
    """Regions in which no rule fires. Outputs with the same rules share their warnings."""
    groups: dict[Concluding, list[str]] = {}
    for name, rules in rules_concluding(system).items():
        if rules.then or rules.otherwise:
            groups.setdefault(rules, []).append(name)
    hint = "add a rule for this case or widen a term; until then the output is its default"
    for rules, outputs in groups.items():
        regions, incomplete = search.uncovered(rules)
        names, line = quoted(outputs, 6, last="and"), system.by_name[outputs[0]].line
        for region in regions:
            message = f"no rule for {names} fires {region.text}"
            yield _with_example(warning("no-rule-fires", message, line, hint), region)
        if incomplete:
            message = f"the search for inputs that fire no rule for {names} was partial"
            yield note("partial-search", f"{message}: {incomplete}", line)


def _defaults_outside(system: FuzzySystem, search: RegionSearch) -> Iterator[Diagnostic]:
    """Defaults that lie outside their output's domain, if some input leads to them."""
    for output in system.outputs:
        if not isinstance(output, AxisVariable) or classes_of(output) or not system.rules:
            continue
        left, right = output.span
        if not (output.default < left or output.default > right):  # NaN stands for no value
            continue
        empty = _empty_consequents(output) if isinstance(output, FuzzyVariable) else set()
        regions, _ = search.uncovered(rules_concluding(system, empty)[output.name])
        for region in regions[:1]:
            message = (
                f"the default {exactly(output.default)} of {output.name!r} lies outside its domain,"
                f" {exactly(left)} to {exactly(right)}, and is the result {region.text}"
            )
            hint = "give it a default within the domain, or NaN, or add a rule for this case"
            yield _with_example(warning("default-outside", message, output.line, hint), region)


def _empty_consequents(output: FuzzyVariable) -> set[Clause]:
    """A rule that concludes on a term outside the domain leaves the output at its default."""
    left, right = output.span
    return {
        Clause(output.name, term.name)
        for term in output.terms
        if isinstance(term.shape, Plain) and not (term.complement or term.is_singleton)
        if term.shape.support[1] <= left or term.shape.support[0] >= right
    }


def _with_example(plain: Diagnostic, region: Region) -> Diagnostic:
    typed = " ".join(f"{shlex.quote(name)}={exactly(x)}" for name, x in region.example.items())
    message = f"{plain.message}; for example {typed}"
    return ExampleDiagnostic(**vars(replace(plain, message=message)), example=region.example)
