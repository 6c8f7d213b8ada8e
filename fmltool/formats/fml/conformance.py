"""Making a system fit the IEEE schema, with the same outputs: unique ids and binary trees."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Generic, Literal, TypeVar
from xml.parsers import expat

from fmltool import model
from fmltool.common.text import UniqueNames, quoted
from fmltool.model import Circular, Clause, FuzzySystem, Junction, Rule, Term, TermName, Variable
from fmltool.model.rules import Leaf

AnySystem = TypeVar("AnySystem", bound=FuzzySystem)
Conformed = tuple[FuzzySystem, tuple[str, ...]]
"""A system as it can be written, and notes on what had to change."""

_PLAIN_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_LONGEST_FOLD = 24
"""The schema nests a level for each operand, so longer lists are folded in groups."""


def renamed(
    system: AnySystem, variables: Mapping[str, str], terms: Mapping[tuple[str, str], str]
) -> AnySystem:
    """A copy with new names. `terms` is keyed by the old names of a variable and its term."""
    if not variables and not terms:
        return system

    def clause(old: Clause) -> Clause:
        variable = variables.get(old.variable, old.variable)
        term = terms.get((old.variable, old.term), old.term)
        return Clause(variable, term, old.modifier, line=old.line)

    def rule(old: Rule) -> Rule:
        return replace(
            old,
            conditions=tuple(map(clause, old.conditions)),
            conclusions=tuple(map(clause, old.conclusions)),
            otherwise=tuple(map(clause, old.otherwise)),
        )

    def term(owner: str, old: Any) -> Any:
        def sibling(leaf: TermName) -> TermName:
            return replace(leaf, name=terms.get((owner, leaf.name), leaf.name))

        if isinstance(old, model.AggregatedTerm):
            old = replace(old, tree=_with_leaves(old.tree, clause))
        elif isinstance(old, Term) and isinstance(old.shape, Circular):
            old = replace(old, shape=Circular(_with_leaves(old.shape.tree, sibling)))
        return replace(old, name=terms[owner, old.name]) if (owner, old.name) in terms else old

    def variable(old: Variable) -> Variable:
        name = variables.get(old.name, old.name)
        if isinstance(old, model.DataCloud):
            return replace(old, name=name)
        new_terms: Any = tuple(term(old.name, each) for each in old.terms)
        return replace(old, name=name, terms=new_terms)

    projection = system.projection
    if projection:
        parts = projection.components
        parts = tuple(replace(c, variable=variables.get(c.variable, c.variable)) for c in parts)
        projection = replace(projection, components=parts)
    return replace(
        system,
        variables=tuple(map(variable, system.variables)),
        rule_bases=tuple(replace(b, rules=tuple(map(rule, b.rules))) for b in system.rule_bases),
        projection=projection,
    )


def _with_leaves(tree: Junction[Leaf], change: Callable[[Leaf], Leaf]) -> Junction[Leaf]:
    operands = [
        _with_leaves(operand, change) if isinstance(operand, Junction) else change(operand)
        for operand in tree.operands
    ]
    return replace(tree, operands=tuple(operands))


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


def _as_id(name: str) -> str:
    """The nearest name that XML Schema takes as an id."""
    if _PLAIN_ID.fullmatch(name):
        return name
    words = "".join(c if _is_name(f"a{c}") else " " for c in name).split()
    joined = "_".join(word for word in words if word != "-") or "name"
    return joined if _is_name(joined[0]) else f"_{joined}"


def _named_parts(system: FuzzySystem) -> Iterator[tuple[str, str, str]]:
    """Each part that has an id, as (what it is, its name, the id to give it if that will not do).

    Where two want one id, the earlier one gets it.
    """
    for variable in system.variables:
        yield "variable", variable.name, variable.name
    uses = Counter(term.name for variable in system.variables for term in variable.terms)
    for variable in system.variables:
        for term in variable.terms:
            shared = uses[term.name] > 1 or term.name in system.by_name
            wanted = f"{variable.name}_{term.name}" if shared else term.name
            yield f"the terms of {variable.name!r}", term.name, wanted
    yield "the system", system.name, system.name or "system"
    for base in system.rule_bases:
        yield "rule bases", base.name, base.name or "rules"
    for number, rule in enumerate(system.rules, 1):
        prefix = "rule" if rule.name[:1].isdigit() else ""
        yield "rules", rule.name, prefix + rule.name or f"rule{number}"


def _unique_ids(parts: list[tuple[str, str, str]]) -> list[str]:
    """An id for each part. Names that are ids already are kept before any new one is made."""
    wanted = [_as_id(each) for _, _, each in parts]
    keepers: dict[str, int] = {}
    for place, (_, name, _) in enumerate(parts):
        if name == wanted[place]:
            keepers.setdefault(name, place)
    unique = UniqueNames(keepers)
    return [id_ if keepers.get(id_) == at else unique.claim(id_) for at, id_ in enumerate(wanted)]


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


def conform(system: FuzzySystem, listed: Literal["all", "variables", None] = None) -> Conformed:
    """A system that the schema accepts, and notes on what changed, with the `listed` new ids."""
    notes: list[str] = []
    variables = tuple(_conforming_variable(variable, notes) for variable in system.variables)
    bases = tuple(base for base in system.rule_bases if base.rules)
    if len(bases) < len(system.rule_bases):
        notes.append("a rule base without rules was left out")
    system = replace(system, variables=variables, rule_bases=bases)
    parts = list(_named_parts(system))
    ids, changes = _unique_ids(parts), defaultdict(list)
    if ids != [name for _, name, _ in parts]:
        system = _given_ids(system, iter(ids))
    for (what, name, _), id_ in zip(parts, ids, strict=True):
        if name != id_ and what == "variable" and listed:
            notes.append(f"variable {name!r} is {id_!r} to other tools; fmltool keeps its name")
        elif name not in ("", id_) and listed == "all":
            changes[what].append(f"{name!r} → {id_!r}")
    return system, (*notes, *(f"ids for {of}: {', '.join(pairs)}" for of, pairs in changes.items()))


def _conforming_variable(variable: Any, notes: list[str]) -> Any:
    name = variable.name
    if isinstance(variable, model.AggregatedVariable):
        trees: _BinaryTrees[Any] = _BinaryTrees(variable, lambda term: Clause(name, term))
        terms: list[Any] = [replace(t, tree=trees.binary(t.tree, t.name)) for t in variable.terms]
        terms += [model.AggregatedTerm(*helper) for helper in trees.helpers]
    elif isinstance(variable, model.FuzzyVariable | model.TsukamotoVariable):
        trees = _BinaryTrees(variable, TermName)
        terms = [
            replace(term, shape=Circular(trees.binary(term.shape.tree, term.name)))
            if isinstance(term.shape, Circular)
            else term
            for term in variable.terms
        ]
        terms += [Term(helper, Circular(tree)) for helper, tree in trees.helpers]
        terms = terms or [Term("any", model.PointSet(((variable.span[0], 1.0),)))]
        if variable.is_output:  # other tools sample its domain, so that must be finite
            variable = replace(variable, domain=variable.span)
    else:
        return variable
    if added := quoted(term.name for term in terms[len(variable.terms) :]):
        notes.append(f"to fit the schema, {name!r} got the helper terms {added}")
    return replace(variable, terms=tuple(terms))


class _BinaryTrees(Generic[Leaf]):
    """Makes trees of two operands, of which only the first may be a tree.

    Every norm is commutative and associative. A second subtree becomes a term of its own.
    """

    def __init__(
        self, variable: model.AxisVariable | model.AggregatedVariable, leaf: Callable[[str], Leaf]
    ):
        self.helpers: list[tuple[str, Junction[Leaf]]] = []
        self._names = UniqueNames(term.name for term in variable.terms)
        self._leaf = leaf

    def binary(self, tree: Junction[Leaf], owner: str) -> Junction[Leaf]:
        folded = self._folded(tree, owner)
        if isinstance(folded, Junction):
            return folded
        return Junction(model.Connector.AND, model.TNorm.MIN, (folded, folded))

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
            if isinstance(part, Junction):
                self.helpers.append((name := self._names.claim(f"{owner}_part"), part))
                part = self._leaf(name)
            result = replace(tree, operands=(result, part))
        return result
