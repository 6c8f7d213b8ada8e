"""The variables, terms and rules that were added, removed or changed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from fmltool import model
from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, counted, number
from fmltool.engine import memberships
from fmltool.model import AxisVariable, Clause, FuzzySystem, FuzzyVariable, Variable
from fmltool.model.operators import SYNONYMS
from fmltool.views.curves import corners, sample_axis, terms_in_words, visible_range
from fmltool.views.formatting import (
    categories_of,
    definition,
    encoding_of,
    method_of,
    rule_label,
    rule_text,
    unit_of,
)

_SAME_DEGREE = 1e-9
_MOST_NAMES = 6
_ALL_DIGITS = 12
# Terms of the later kinds refer to variables of the earlier ones.
_KINDS: dict[type[Variable], str] = {
    FuzzyVariable: "input",
    model.DataCloud: "data cloud",
    model.TsukamotoVariable: "Tsukamoto output",
    model.TskVariable: "TSK output",
    model.AggregatedVariable: "aggregate",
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


class Matching:
    """Pairs the variables and terms of two systems, by name or else by meaning."""

    def __init__(self, a: FuzzySystem, b: FuzzySystem) -> None:
        self.a, self.b = a, b
        self._variables: dict[str, str] = {}  # for the names of `b`, those of `a`
        self._terms: dict[tuple[str, str], str] = {}
        self._changes: list[Change] = []
        for kind in _KINDS:
            ours, theirs = ({v.name: v for v in s.variables if isinstance(v, kind)} for s in (a, b))
            for name in filter(theirs.__contains__, ours):
                self._match(ours[name], theirs[name])
            removed = [ours[name] for name in ours if name not in b.by_name]
            added = [theirs[name] for name in theirs if name not in a.by_name]
            for old, new in zip(removed, added, strict=False):
                self._match(old, new)

    def name_in_a(self, name: str) -> str:
        return self._variables.get(name, name)

    def clause_in_a(self, clause: Clause) -> Clause:
        term = self._terms.get((clause.variable, clause.term), clause.term)
        return Clause(self.name_in_a(clause.variable), term, clause.modifier)

    def changes(self) -> Iterator[Change]:
        kept = set(self._variables.values())
        for variable in (each for each in self.a.variables if each.name not in kept):
            yield Change("variable", variable.name, _summary(variable), None)
        for variable in (each for each in self.b.variables if each.name not in self._variables):
            yield Change("variable", variable.name, None, _summary(variable))
        yield from self._changes
        both = self.a.projection, self.b.projection
        if both[0] != both[1]:
            old, new = (f"of {abridged(p.columns, _MOST_NAMES)}" if p else None for p in both)
            yield Change("variable", "projection", old, "other weights" if old == new else new)
        yield from _rule_changes(self)

    def notes(self) -> Iterator[str]:
        """What differs without changing the meaning."""
        variables = [f"{old} → {new}" for new, old in self._variables.items() if old != new]
        terms = [f"{old} → {new}" for (_, new), old in self._terms.items() if old != new]
        units = [
            f"{old}: {before or 'none'} → {after or 'none'}"
            for new, old in self._variables.items()
            if (before := unit_of(self.a.by_name[old])) != (after := unit_of(self.b.by_name[new]))
        ]
        lists = {"renamed variables": variables, "renamed terms": terms, "units": units}
        yield from (f"{title}: {abridged(x, _MOST_NAMES)}" for title, x in lists.items() if x)
        ours, theirs = self.a.encoded_names, tuple(map(self.name_in_a, self.b.encoded_names))
        if ours != theirs and set(ours) == set(theirs):
            yield "the inputs are in another order"

    def _match(self, a: Variable, b: Variable) -> None:
        """Record two variables as one. If their names differ, all their terms must be the same."""
        curves = _curves(a, b)
        alike = self._likeness(a, b, curves)
        partners = _partners(a, b, alike)
        changes = []
        before, after = _definitions(a, self.a), _definitions(b, self.b)
        for term_name, i in a.term_index.items():
            name = f"{a.name}: {term_name}"
            if (j := partners.get(i)) is None:
                changes.append(Change("term", name, before[i], None))
            elif not alike(i, j):
                step = _largest_step(a, a.terms[i], b.terms[j]) if curves else (None, None)
                degree = float(np.abs(curves[0][i] - curves[1][j]).max()) if curves else None
                changes.append(Change("term", name, before[i], after[j], *step, degree))
        for j in sorted({*range(len(b.terms))} - {*partners.values()}):
            changes.append(Change("term", f"{a.name}: {b.terms[j].name}", None, after[j]))
        if changes and a.name != b.name:
            return
        self._variables[b.name] = a.name
        self._terms |= {(b.name, b.terms[j].name): a.terms[i].name for i, j in partners.items()}
        old, new = _settings(a, self.a), _settings(b, self.b)
        keys = [key for key in old if new.get(key, old[key]) != old[key]]
        self._changes += [Change("variable", f"{a.name}: {k}", old[k], new[k]) for k in keys]
        self._changes += changes

    def _likeness(
        self, a: Variable, b: Variable, curves: tuple[Floats, Floats] | None
    ) -> Callable[[int, int], bool]:
        """A test of whether a term of `a` means the same as a term of `b`."""
        ours = [_meaning(term, self.a, lambda clause: clause) for term in a.terms]
        theirs = [_meaning(term, self.b, self.clause_in_a) for term in b.terms]
        means = [each.mean(axis=1).tolist() for each in curves or ()]  # for a quick first test

        def alike(i: int, j: int) -> bool:
            if not curves or abs(means[0][i] - means[1][j]) > _SAME_DEGREE:
                return False
            # Far tails are all but 0 and still decide weighted averages, so they must agree.
            tails = {_tail(a.terms[i]), _tail(b.terms[j])} - {()}
            return len(tails) < 2 and np.abs(curves[0][i] - curves[1][j]).max() <= _SAME_DEGREE

        return lambda i, j: ours[i] == theirs[j] or alike(i, j)


def _partners(a: Variable, b: Variable, alike: Callable[[int, int], bool]) -> dict[int, int]:
    """For the places of the terms of `a`, those in `b`: by name, by meaning, then by place."""
    partners = {i: b.term_index[name] for name, i in a.term_index.items() if name in b.term_index}
    free = [j for name, j in b.term_index.items() if name not in a.term_index]
    for i in (i for i in range(len(a.terms)) if i not in partners):
        if (j := next((j for j in free if alike(i, j)), None)) is not None:
            partners[i] = j
            free.remove(j)
    if encoding_of(a):  # learned terms are named by what they mean: another name is another term
        return partners
    return {j: j for j in free if j < len(a.terms)} | partners


def _rounded(value: float) -> float:
    """A number without the last digits, which writing and reading it may have changed."""
    return float(f"{value:.12g}")


def _tail(term: Any) -> tuple[float, ...]:
    return tuple(abs(_rounded(x)) for x in term.shape.parameters) if term.endless else ()


def _meaning(term: Any, system: FuzzySystem, rename: Callable[[Clause], Clause]) -> Hashable:
    if isinstance(term, model.TskTerm):
        inputs = ["", *(rename(Clause(variable.name)) for variable in system.inputs)]
        factors = zip(inputs, term.coefficients, strict=False)
        return frozenset((each, _rounded(value)) for each, value in factors if value)
    if isinstance(term, model.AggregatedTerm):
        return _tree_meaning(term.tree, rename)
    if isinstance(term.shape, model.Parametric):
        return term.shape.fml, tuple(map(_rounded, term.shape.parameters)), term.complement
    return term.shape, term.complement


def _tree_meaning(tree: model.Junction[Clause], rename: Callable[[Clause], Clause]) -> Hashable:
    """Norms are associative and commutative, so nested uses of one norm become one set."""
    operands, waiting = set[Hashable](), list(tree.operands)
    while waiting:
        if not isinstance(operand := waiting.pop(), model.Junction):
            operands.add(rename(operand))
        elif (operand.connector, operand.method) == (tree.connector, tree.method):
            waiting += operand.operands
        else:
            operands.add(_tree_meaning(operand, rename))
    return frozenset(operands), tree.connector, tree.method


def _curves(a: Variable, b: Variable) -> tuple[Floats, Floats] | None:
    """The degrees of both variables' terms at the same points, unless the terms are all equal."""
    if not (isinstance(a, AxisVariable) and isinstance(b, AxisVariable)) or a.terms == b.terms:
        return None
    if any(isinstance(term.shape, model.CustomShape) for term in a.terms + b.terms):
        return None
    ends = [*visible_range(a), *visible_range(b)]
    if isinstance(a, model.TsukamotoVariable):  # its firings are not confined to the domain
        ends += [*corners(a), *corners(b)]
    interval = min(ends), max(ends)
    xs = np.union1d(sample_axis(a, interval), sample_axis(b, interval))
    return memberships(a, xs), memberships(b, xs)


def _definitions(variable: Variable, system: FuzzySystem) -> list[str]:
    if isinstance(variable, AxisVariable) and categories_of(variable):
        return terms_in_words(variable)
    return [definition(term, system) for term in variable.terms]


def _largest_step(variable: Any, before: Any, after: Any) -> tuple[float | None, float | None]:
    """How far a term moved, and that as a share of the range. Labels have no distances."""
    old, new, steps = before.shape, after.shape, []
    if isinstance(old, model.Parametric) and type(old) is type(new):
        triples = zip(old.parameters, new.parameters, old.roles, strict=True)
        steps = [y - x for x, y, role in triples if role in (model.Role.POSITION, model.Role.WIDTH)]
    elif (
        isinstance(old, model.PointSet)
        and isinstance(new, model.PointSet)
        and not categories_of(variable)
    ):
        ours, theirs = sorted(old.positions), sorted(new.positions)
        steps = np.subtract(theirs, ours).tolist() if len(ours) == len(theirs) else []
    step = max(map(_rounded, steps), key=abs, default=0.0) or None
    return step, step and abs(step) / float(np.ptp(visible_range(variable)))


def _role(variable: Variable) -> str:
    is_mamdani = isinstance(variable, FuzzyVariable) and variable.is_output
    return "Mamdani output" if is_mamdani else _KINDS[type(variable)]


def _summary(variable: Variable) -> str:
    terms = variable.terms
    return _role(variable) + (f" with {counted(len(terms), 'term')}" if terms else "")


def _settings(variable: Variable, system: FuzzySystem) -> dict[str, str]:
    settings = {"role": _role(variable)}
    if isinstance(variable, model.DataCloud):
        return {"data": ", ".join(number(datum, _ALL_DIGITS) for datum in sorted(variable.data))}
    if isinstance(variable, AxisVariable):
        settings["domain"] = " to ".join(number(end, _ALL_DIGITS) for end in variable.span)
    if not isinstance(variable, model.AggregatedVariable) and variable.is_output:
        settings["method"] = method_of(variable)
        settings["default"] = number(variable.default, _ALL_DIGITS)
    if isinstance(variable, FuzzyVariable) and variable.is_output:
        settings["accumulation"] = str(SYNONYMS.get(variable.accumulation, variable.accumulation))
    if classes := model.classes_of(variable):
        settings["classes"] = ", ".join(classes.labels)
        settings["threshold"] = number(classes.threshold, _ALL_DIGITS)
        settings["gain"] = number(classes.gain, _ALL_DIGITS)
        settings["least probability"] = number(classes.floor, _ALL_DIGITS)
    if isinstance(variable, FuzzyVariable) and not variable.is_output:
        encoding = encoding_of(variable) or model.Encoding(fill=np.nan)
        settings["labels"] = ", ".join(encoding.labels) or "none"
        settings["a blank counts as"] = number(encoding.fill, _ALL_DIGITS)
        clipped = variable.name in system.clipped_names and system.reads_outside(variable)
        settings["clipped"] = "yes" if clipped else "no"
        settings["source"] = f"{encoding.part} of {encoding.column}" if encoding.part else "itself"
    return settings


class _NormalRule(NamedTuple):
    """A rule in the names of the first system, without what has no effect, such as order."""

    rule: model.Rule
    label: str
    antecedent: Hashable
    consequents: tuple[Hashable, ...]
    weight: float
    methods: str

    def firings(self) -> Counter[Hashable]:
        """A rule with two consequents means the same as two rules with one each."""
        return Counter((self.antecedent, c, self.weight, self.methods) for c in self.consequents)


def _rule_changes(matching: Matching) -> Iterator[Change]:
    ours = list(_normal_rules(matching.a, lambda clause: clause))
    theirs = list(_normal_rules(matching.b, matching.clause_in_a))
    removed, added = _unmatched(ours, theirs), _unmatched(theirs, ours)

    same_text = _take_pairs(removed, added, attrgetter("antecedent", "consequents", "weight"))
    for methods, count in Counter((old.methods, new.methods) for old, new in same_text).items():
        yield Change("rule", f"methods of {counted(count, 'rule')}", *methods)
    changed = _take_pairs(removed, added, attrgetter("antecedent", "consequents"))
    changed += _take_pairs(removed, added, attrgetter("antecedent"))
    changed += _take_pairs(removed, added, attrgetter("label", "consequents"))
    for old, new in changed:
        # A rule with one condition has no method for its connector, which is no difference.
        same = old.methods.endswith(new.methods) or new.methods.endswith(old.methods)
        before, after = ("" if same else f"  [{r.methods}]" for r in (old, new))
        yield Change("rule", old.label, rule_text(old.rule) + before, rule_text(new.rule) + after)
    yield from (Change("rule", old.label, rule_text(old.rule), None) for old in removed)
    yield from (Change("rule", new.label, None, rule_text(new.rule)) for new in added)


def _normal_rules(system: FuzzySystem, rename: Callable[[Clause], Clause]) -> Iterator[_NormalRule]:
    def words(clauses: tuple[Clause, ...], part: str) -> tuple[Hashable, ...]:
        return tuple(
            sorted((c.variable, c.term, c.modifier or "", part) for c in map(rename, clauses))
        )

    for index, (base, rule) in enumerate(system.bases_and_rules):
        connector = rule.connector if len(rule.conditions) > 1 else ""
        methods = [f"{connector} {base.method_of(rule)}"] if connector else []
        outputs = (system.by_name.get(clause.variable) for clause in rule.all_conclusions)
        if any(isinstance(output, FuzzyVariable) for output in outputs):
            methods.append(f"activation {base.activation}")
        antecedent = () if rule.always_fires else words(rule.conditions, connector)
        consequents = words(rule.conclusions, "then") + words(rule.otherwise, "else")
        label, weight = rule_label(rule, index), _rounded(rule.weight)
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
