"""The variables, terms and rules that were added, removed or changed."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from fmltool.common.text import abridged, counted, number
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Clause,
    DataCloud,
    Encoding,
    FuzzySystem,
    FuzzyVariable,
    Parametric,
    PointSet,
    Role,
    Rule,
    Term,
    TskVariable,
    TsukamotoVariable,
    Variable,
    classes_of,
)
from fmltool.model.operators import SYNONYMS
from fmltool.views.curves import visible_range
from fmltool.views.difference.matching import Matching, VariablePair, rounded
from fmltool.views.formatting import (
    definition,
    encoding_of,
    method_of,
    rule_label,
    rule_text,
    unit_of,
)

_MOST_NAMES = 6
_ALL_DIGITS = 12
_ROLES = {
    AggregatedVariable: "aggregate",
    DataCloud: "data cloud",
    TskVariable: "TSK output",
    TsukamotoVariable: "Tsukamoto output",
}


@dataclass(frozen=True)
class Change:
    """A part that changed. It was added if `before` is None, and removed if `after` is None."""

    part: Literal["variable", "term", "rule"]
    name: str
    before: str | None
    after: str | None
    moved: float | None = None
    """For a term, the largest step of a corner, centre or width, with its sign."""
    share: float | None = None
    """That step's size as a share of the variable's range."""
    degree: float | None = None
    """For a term, the largest change of its degree."""


def variable_changes(matching: Matching) -> Iterator[Change]:
    kept = set(matching.variable_names.values())
    for variable in matching.a.variables:
        if variable.name not in kept:
            yield Change("variable", variable.name, _summary(variable), None)
    for variable in matching.b.variables:
        if variable.name not in matching.variable_names:
            yield Change("variable", variable.name, None, _summary(variable))
    for pair in matching.pairs:
        before, after = _settings(pair.a), _settings(pair.b)
        for key in (key for key in before if after.get(key, before[key]) != before[key]):
            yield Change("variable", f"{pair.a.name}: {key}", before[key], after[key])
        yield from _term_changes(matching, pair)
    projections = matching.a.projection, matching.b.projection
    if projections[0] != projections[1]:
        old, new = (f"of {abridged(p.columns, _MOST_NAMES)}" if p else None for p in projections)
        yield Change("variable", "projection", old, "other weights" if old == new else new)


def remarks(matching: Matching) -> Iterator[str]:
    """What differs without changing the meaning."""
    variables = [f"{old} → {new}" for new, old in matching.variable_names.items() if old != new]
    terms = [f"{old} → {new}" for (_, new), old in matching.term_names.items() if old != new]
    units = [
        f"{pair.a.name}: {unit_of(pair.a) or 'none'} → {unit_of(pair.b) or 'none'}"
        for pair in matching.pairs
        if unit_of(pair.a) != unit_of(pair.b)
    ]
    lists = {"renamed variables": variables, "renamed terms": terms, "units": units}
    yield from (f"{title}: {abridged(x, _MOST_NAMES)}" for title, x in lists.items() if x)
    ours, theirs = (
        matching.a.encoded_names,
        tuple(map(matching.name_in_a, matching.b.encoded_names)),
    )
    if ours != theirs and set(ours) == set(theirs):
        yield "the inputs are in another order"


def _role(variable: Variable) -> str:
    if isinstance(variable, FuzzyVariable):
        return "Mamdani output" if variable.is_output else "input"
    return _ROLES[type(variable)]


def _summary(variable: Variable) -> str:
    terms = variable.terms
    return _role(variable) + (f" with {counted(len(terms), 'term')}" if terms else "")


def _settings(variable: Variable) -> dict[str, str]:
    settings = {"role": _role(variable)}
    if isinstance(variable, DataCloud):
        return {"data": ", ".join(number(datum, _ALL_DIGITS) for datum in sorted(variable.data))}
    if isinstance(variable, AxisVariable):
        settings["domain"] = " to ".join(number(end, _ALL_DIGITS) for end in variable.span)
    if not isinstance(variable, AggregatedVariable) and variable.is_output:
        settings["method"] = method_of(variable)
        settings["default"] = number(variable.default, _ALL_DIGITS)
    if isinstance(variable, FuzzyVariable) and variable.is_output:
        settings["accumulation"] = str(SYNONYMS.get(variable.accumulation, variable.accumulation))
    if classes := classes_of(variable):
        settings["classes"] = ", ".join(classes.labels)
        settings["threshold"] = number(classes.threshold, _ALL_DIGITS)
        settings["gain"] = number(classes.gain, _ALL_DIGITS)
        settings["least probability"] = number(classes.floor, _ALL_DIGITS)
    if isinstance(variable, FuzzyVariable) and not variable.is_output:
        encoding = encoding_of(variable) or Encoding(fill=math.nan)
        settings["labels"] = ", ".join(encoding.labels) or "none"
        settings["a blank counts as"] = number(encoding.fill, _ALL_DIGITS)
        settings["source"] = f"{encoding.part} of {encoding.column}" if encoding.part else "itself"
    return settings


def _term_changes(matching: Matching, pair: VariablePair) -> Iterator[Change]:
    ours: Sequence[Any] = pair.a.terms
    theirs = pair.b.terms
    kept = pair.same | pair.changed
    for place, term in enumerate(ours):
        if place in pair.same:
            continue
        name, before = f"{pair.a.name}: {term.name}", definition(term, matching.a)
        if place not in kept:
            yield Change("term", name, before, None)
            continue
        other = theirs[kept[place]]
        moved = share = degree = None
        if pair.curves and isinstance(pair.a, AxisVariable):
            degree = float(np.abs(pair.curves[0][place] - pair.curves[1][kept[place]]).max())
            moved = _largest_step(term, other)
            share = moved and abs(moved) / float(np.ptp(visible_range(pair.a)))
        after = definition(other, matching.b)
        yield Change("term", name, before, after, moved, share, degree)
    for place in sorted(set(range(len(theirs))) - set(kept.values())):
        after = definition(theirs[place], matching.b)
        yield Change("term", f"{pair.a.name}: {theirs[place].name}", None, after)


def _largest_step(before: Any, after: Any) -> float | None:
    ours, theirs = _lengths(before), _lengths(after)
    if type(before.shape) is not type(after.shape) or len(ours) != len(theirs):
        return None
    steps = (rounded(new - old) for old, new in zip(ours, theirs, strict=True))
    return max(steps, key=abs, default=0.0) or None


def _lengths(term: Term) -> list[float]:
    """The parameters that are measured along the axis."""
    if isinstance(term.shape, Parametric):
        parameters = zip(term.shape.parameters, term.shape.roles, strict=True)
        return [value for value, role in parameters if role in (Role.POSITION, Role.WIDTH)]
    return sorted(term.shape.positions) if isinstance(term.shape, PointSet) else []


class _NormalRule(NamedTuple):
    """A rule in the names of the first system, without what has no effect, such as order."""

    rule: Rule
    label: str
    antecedent: Hashable
    consequents: tuple[Hashable, ...]
    weight: float
    methods: str

    def firings(self) -> Counter[Hashable]:
        """A rule with two consequents means the same as two rules with one each."""
        return Counter((self.antecedent, c, self.weight, self.methods) for c in self.consequents)


def rule_changes(matching: Matching) -> Iterator[Change]:
    ours = list(_normal_rules(matching.a, lambda clause: clause))
    theirs = list(_normal_rules(matching.b, matching.clause_in_a))
    removed, added = _unmatched(ours, theirs), _unmatched(theirs, ours)

    same_text = _take_pairs(removed, added, attrgetter("antecedent", "consequents", "weight"))
    for methods, count in Counter((old.methods, new.methods) for old, new in same_text).items():
        yield Change("rule", f"methods of {counted(count, 'rule')}", *methods)
    changed = _take_pairs(removed, added, attrgetter("antecedent"))
    changed += _take_pairs(removed, added, attrgetter("label", "consequents"))
    for old, new in changed:
        before, after = (f"  [{r.methods}]" * (old.methods != new.methods) for r in (old, new))
        yield Change("rule", old.label, rule_text(old.rule) + before, rule_text(new.rule) + after)
    yield from (Change("rule", old.label, rule_text(old.rule), None) for old in removed)
    yield from (Change("rule", new.label, None, rule_text(new.rule)) for new in added)


def _normal_rules(system: FuzzySystem, rename: Callable[[Clause], Clause]) -> Iterator[_NormalRule]:
    def words(clauses: tuple[Clause, ...], part: str) -> tuple[Hashable, ...]:
        return tuple(
            sorted((c.variable, c.term, c.modifier or "", part) for c in map(rename, clauses))
        )

    placed = ((base, rule) for base in system.rule_bases for rule in base.rules)
    for index, (base, rule) in enumerate(placed):
        connector = rule.connector if len(rule.conditions) > 1 else ""
        methods = [f"{connector} {base.method_of(rule)}"] if connector else []
        outputs = (system.by_name.get(clause.variable) for clause in rule.all_conclusions)
        if any(isinstance(output, FuzzyVariable) for output in outputs):
            methods.append(f"activation {base.activation}")
        antecedent = words(rule.conditions, connector)
        consequents = words(rule.conclusions, "then") + words(rule.otherwise, "else")
        label, weight = rule_label(rule, index), rounded(rule.weight)
        yield _NormalRule(rule, label, antecedent, consequents, weight, ", ".join(methods))


def _unmatched(rules: list[_NormalRule], others: list[_NormalRule]) -> list[_NormalRule]:
    available = Counter(firing for other in others for firing in other.firings().elements())
    unmatched = []
    for rule in rules:
        firings = rule.firings()
        if any(available[firing] < count for firing, count in firings.items()):
            unmatched.append(rule)
        available.subtract(firings)
    return unmatched


def _take_pairs(
    removed: list[_NormalRule], added: list[_NormalRule], key: Callable[[_NormalRule], Hashable]
) -> list[tuple[_NormalRule, _NormalRule]]:
    """Take out of both lists the rules that have a partner with the same key."""
    waiting = defaultdict(list)
    for rule in reversed(added):
        waiting[key(rule)].append(rule)
    pairs = [(old, waiting[key(old)].pop()) for old in removed if waiting[key(old)]]
    taken = {id(rule) for pair in pairs for rule in pair}
    for rules in (removed, added):
        rules[:] = [rule for rule in rules if id(rule) not in taken]
    return pairs
