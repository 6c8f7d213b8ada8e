"""The rules that came, went or changed, whatever their order, names and rule bases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from fmltool.common.text import counted
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Rule, RuleBase
from fmltool.views import phrases
from fmltool.views.difference.matching import Matching, rounded
from fmltool.views.difference.report import Change

_Words = tuple[str, str, str]


@dataclass(frozen=True)
class _Meaning:
    """A rule in the names of the first system, without what has no effect."""

    rule: Rule
    label: str
    condition: tuple[str, tuple[_Words, ...]]
    consequents: tuple[tuple[_Words, bool], ...]
    weight: float
    method: str
    activation: str

    @property
    def wording(self) -> Hashable:
        return self.condition, self.consequents, self.weight

    @property
    def methods(self) -> str:
        return ", ".join(filter(None, (self.method, self.activation)))

    def firings(self) -> Counter[Hashable]:
        """A rule with two consequents means the same as two rules with one each."""
        return Counter(
            (self.condition, each, self.weight, self.methods) for each in self.consequents
        )


def rule_changes(matching: Matching) -> Iterator[Change]:
    ours = list(_meanings(matching.a, lambda clause: clause))
    theirs = list(_meanings(matching.b, matching.clause_in_a))
    gone, new = _unmatched(ours, theirs), _unmatched(theirs, ours)

    same_words = _take_pairs(gone, new, lambda meaning: meaning.wording)
    for methods, count in Counter(
        (old.methods, fresh.methods) for old, fresh in same_words
    ).items():
        yield Change("rule", f"methods of {counted(count, 'rule')}", *methods)
    changed = _take_pairs(gone, new, lambda meaning: meaning.condition)
    changed += _take_pairs(gone, new, lambda meaning: (meaning.label, meaning.consequents))
    for old, fresh in changed:
        yield Change("rule", old.label, _text(old, fresh), _text(fresh, old))
    yield from (Change("rule", old.label, phrases.sentence(old.rule), None) for old in gone)
    yield from (Change("rule", fresh.label, None, phrases.sentence(fresh.rule)) for fresh in new)


def _meanings(system: FuzzySystem, translate: Callable[[Clause], Clause]) -> Iterator[_Meaning]:
    def words(clause: Clause) -> _Words:
        translated = translate(clause)
        return translated.variable, translated.term, translated.modifier or ""

    placed: list[tuple[RuleBase, Rule]] = [(b, rule) for b in system.rule_bases for rule in b.rules]
    for index, (base, rule) in enumerate(placed):
        joined = len(rule.conditions) > 1
        outputs = (system.by_name.get(clause.variable) for clause in rule.all_conclusions)
        activated = any(isinstance(output, FuzzyVariable) for output in outputs)
        consequents = [(words(clause), False) for clause in rule.conclusions]
        consequents += [(words(clause), True) for clause in rule.otherwise]
        yield _Meaning(
            rule,
            phrases.rule_label(rule, index),
            (rule.connector if joined else "", tuple(sorted(map(words, rule.conditions)))),
            tuple(sorted(consequents)),
            rounded(rule.weight),
            f"{rule.connector} {base.method_of(rule)}" if joined else "",
            f"activation {base.activation}" if activated else "",
        )


def _unmatched(rules: list[_Meaning], others: list[_Meaning]) -> list[_Meaning]:
    available = Counter(firing for other in others for firing in other.firings().elements())
    unmatched = []
    for rule in rules:
        firings = rule.firings()
        if any(available[firing] < count for firing, count in firings.items()):
            unmatched.append(rule)
        available.subtract(firings)
    return unmatched


def _take_pairs(
    gone: list[_Meaning], new: list[_Meaning], key: Callable[[_Meaning], Hashable]
) -> list[tuple[_Meaning, _Meaning]]:
    """Take out of both lists the rules that have a partner with the same key."""
    waiting = defaultdict(list)
    for meaning in reversed(new):
        waiting[key(meaning)].append(meaning)
    pairs = [(old, waiting[key(old)].pop()) for old in gone if waiting[key(old)]]
    taken = {id(meaning) for pair in pairs for meaning in pair}
    for rules in (gone, new):
        rules[:] = [meaning for meaning in rules if id(meaning) not in taken]
    return pairs


def _text(meaning: _Meaning, other: _Meaning) -> str:
    sentence = phrases.sentence(meaning.rule)
    return sentence if meaning.methods == other.methods else f"{sentence}  [{meaning.methods}]"
