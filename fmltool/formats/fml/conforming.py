"""Reshaping a system, without changing its outputs, into one that the IEEE schema accepts."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any, Generic
from xml.parsers import expat

from fmltool.formats.fml.renaming import renamed
from fmltool.formats.naming import UniqueNames
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    AxisVariable,
    Circular,
    Clause,
    Connector,
    FuzzySystem,
    Junction,
    PointSet,
    Term,
    TermName,
    TNorm,
    Variable,
)
from fmltool.model.rules import Leaf
from fmltool.wording import listed, quoted

_PLAIN_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_LONGEST_FOLD = 24
"""The schema nests a level for each operand, so longer lists are folded in groups."""


@dataclass(frozen=True)
class Conformed:
    """A system that the schema accepts, and what had to change."""

    system: FuzzySystem
    exact_names: dict[str, str] = field(default_factory=dict)
    """For each variable that got a stand-in name, its own name."""
    renamings: list[tuple[str, str, str]] = field(default_factory=list)
    """What was renamed, from what and to what."""
    notes: list[str] = field(default_factory=list)

    def report(self, *, full: bool) -> tuple[str, ...]:
        """Notes for the user. Unless they are to be full, one example stands for all new names."""
        notes, changes = [], defaultdict(list)
        for what, old, new in self.renamings:
            if what == "variable":
                notes.append(f"variable {old!r} is {new!r} to other tools; fmltool keeps its name")
            else:
                changes[what].append(f"{old!r} → {new!r}")
        if full:
            notes += [f"renamed {what}: {', '.join(pairs)}" for what, pairs in changes.items()]
        elif changes:
            example = listed(chain(*changes.values()), 1)
            notes.append(f"renamed to make valid, unique XML ids: {example}")
        return (*notes, *self.notes)


def conform(system: FuzzySystem) -> Conformed:
    notes: list[str] = []
    variables = tuple(_conforming_variable(variable, notes) for variable in system.variables)
    bases = tuple(base for base in system.rule_bases if base.rules)
    if len(bases) < len(system.rule_bases):
        notes.append("a rule base without rules was left out")
    conformed = _with_ids(replace(system, variables=variables, rule_bases=bases))
    return replace(conformed, notes=notes)


def _conforming_variable(variable: Variable, notes: list[str]) -> Variable:
    name = variable.name
    conforming: Variable
    if isinstance(variable, AggregatedVariable):
        trees = _BinaryTrees(variable, lambda term: Clause(name, term))
        words = [replace(term, tree=trees.binary(term.tree, term.name)) for term in variable.terms]
        words += [AggregatedTerm(*helper) for helper in trees.helpers]
        conforming = replace(variable, terms=tuple(words))
    elif isinstance(variable, AxisVariable):
        conforming = _conforming_axis(variable)
    else:
        return variable
    if added := conforming.terms[len(variable.terms) :]:
        names = quoted(term.name for term in added)
        notes.append(f"to fit the schema, {name!r} got the helper terms {names}")
    return conforming


def _conforming_axis(variable: Any) -> Any:
    trees = _BinaryTrees(variable, TermName)
    terms = [
        replace(term, shape=Circular(trees.binary(term.shape.tree, term.name)))
        if isinstance(term.shape, Circular)
        else term
        for term in variable.terms
    ]
    terms += [Term(name, Circular(tree)) for name, tree in trees.helpers]
    # Other tools sample an output's domain, so an endless one would ruin their results.
    domain = variable.span if variable.is_output else variable.domain
    anything = Term("any", PointSet(((variable.span[0], 1.0),)))
    return replace(variable, terms=tuple(terms or [anything]), domain=domain)


class _BinaryTrees(Generic[Leaf]):
    """Makes trees of two operands, of which only the first may be a tree.

    Every norm is commutative and associative. A second subtree becomes a term of its own.
    """

    def __init__(self, variable: AxisVariable | AggregatedVariable, leaf: Callable[[str], Leaf]):
        self.helpers: list[tuple[str, Junction[Leaf]]] = []
        self._names = UniqueNames(term.name for term in variable.terms)
        self._leaf = leaf

    def binary(self, tree: Junction[Leaf], owner: str) -> Junction[Leaf]:
        folded = self._folded(tree, owner)
        if isinstance(folded, Junction):
            return folded
        return Junction(Connector.AND, TNorm.MIN, (folded, folded))

    def _folded(self, tree: Leaf | Junction[Leaf], owner: str) -> Leaf | Junction[Leaf]:
        if not isinstance(tree, Junction):
            return tree
        operands = tree.operands
        while len(operands) > _LONGEST_FOLD:
            starts = range(0, len(operands), _LONGEST_FOLD)
            groups = [operands[start : start + _LONGEST_FOLD] for start in starts]
            operands = tuple(replace(tree, operands=group) for group in groups)
        parts = [self._folded(operand, owner) for operand in operands]
        result, *rest = sorted(parts, key=lambda part: not isinstance(part, Junction))
        for part in rest:
            result = replace(tree, operands=(result, self._as_leaf(part, owner)))
        return result

    def _as_leaf(self, part: Leaf | Junction[Leaf], owner: str) -> Leaf:
        if not isinstance(part, Junction):
            return part
        name = self._names.claim(f"{owner}_part")
        self.helpers.append((name, part))
        return self._leaf(name)


@cache
def _is_name(text: str) -> bool:
    """Validators differ on what a name is. Expat knows the oldest and narrowest definition."""
    if not all(character.isalnum() or character in "_.-" for character in text):
        return False
    try:
        expat.ParserCreate().Parse(f"<{text}/>", True)
    except expat.ExpatError:
        return False
    return True


def as_id(name: str) -> str:
    """The nearest name that XML Schema takes as an id."""
    if _PLAIN_ID.fullmatch(name):
        return name
    words = "".join(c if _is_name(f"a{c}") else " " for c in name).split()
    joined = "_".join(word for word in words if word != "-") or "name"
    return joined if _is_name(joined[0]) else f"_{joined}"


def _named_parts(system: FuzzySystem) -> Iterator[tuple[str, str, str]]:
    """Each part that has an id, as (what it is, its name, the id to give it if that will not do).

    The parts come in the order of their right to keep their names.
    """
    for variable in system.variables:
        yield "variable", variable.name, variable.name
    uses = Counter(term.name for variable in system.variables for term in variable.terms)
    for variable in system.variables:
        for term in variable.terms:
            shared = uses[term.name] > 1 or term.name in system.by_name
            wanted = f"{variable.name}_{term.name}" if shared else term.name
            yield f"term of {variable.name!r}", term.name, wanted
    yield "system", system.name, system.name or "system"
    for base in system.rule_bases:
        yield "rule base", base.name, base.name or "rules"
    for number, rule in enumerate(system.rules, 1):
        prefix = "rule" if rule.name[:1].isdigit() else ""
        yield "rule", rule.name, prefix + rule.name or f"rule{number}"


def _with_ids(system: FuzzySystem) -> Conformed:
    """Give every part a name that is an id, and unique in the whole document."""
    parts = [(what, name, as_id(wanted)) for what, name, wanted in _named_parts(system)]
    keepers: dict[str, int] = {}
    for place, (_, name, wanted) in enumerate(parts):
        if name == wanted:
            keepers.setdefault(name, place)
    if len(keepers) == len(parts):
        return Conformed(system)
    unique = UniqueNames(keepers)
    ids = [
        name if keepers.get(name) == place else unique.claim(wanted)
        for place, (_, name, wanted) in enumerate(parts)
    ]
    changes = [(what, old, new) for (what, old, _), new in zip(parts, ids, strict=True)]
    changes = [(what, old, new) for what, old, new in changes if old and old != new]
    exact_names = {new: old for what, old, new in changes if what == "variable"}
    return Conformed(_given_ids(system, iter(ids)), exact_names, changes)


def _given_ids(system: FuzzySystem, ids: Iterator[str]) -> FuzzySystem:
    """The system with these names, which are in the order of `_named_parts`."""
    variables = {v.name: new for v in system.variables if (new := next(ids)) != v.name}
    terms = {
        (variable.name, term.name): new
        for variable in system.variables
        for term in variable.terms
        if (new := next(ids)) != term.name
    }
    name = next(ids)
    bases = [replace(base, name=next(ids)) for base in system.rule_bases]
    bases = [
        replace(base, rules=tuple(replace(rule, name=next(ids)) for rule in base.rules))
        for base in bases
    ]
    named = replace(system, name=name, rule_bases=tuple(bases))
    return renamed(named, variables, terms)
