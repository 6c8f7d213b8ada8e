"""Giving variables and terms other names, wherever they are mentioned."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fmltool.model import (
    AggregatedTerm,
    Circular,
    Clause,
    DataCloud,
    FuzzySystem,
    Junction,
    Rule,
    Term,
    TermName,
    Variable,
)
from fmltool.model.rules import Leaf


def renamed(
    system: FuzzySystem, variables: Mapping[str, str], terms: Mapping[tuple[str, str], str]
) -> FuzzySystem:
    """A copy with new names. `terms` is keyed by the old names of a variable and its term."""
    if not variables and not terms:
        return system

    def clause(old: Clause) -> Clause:
        variable = variables.get(old.variable, old.variable)
        term = terms.get((old.variable, old.term), old.term)
        if variable is old.variable and term is old.term:
            return old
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

        if isinstance(old, AggregatedTerm):
            old = replace(old, tree=_with_leaves(old.tree, clause))
        elif isinstance(old, Term) and isinstance(old.shape, Circular):
            old = replace(old, shape=Circular(_with_leaves(old.shape.tree, sibling)))
        return replace(old, name=terms[owner, old.name]) if (owner, old.name) in terms else old

    def variable(old: Variable) -> Variable:
        name = variables.get(old.name, old.name)
        if isinstance(old, DataCloud):
            return replace(old, name=name)
        words: Any = tuple(term(old.name, each) for each in old.terms)
        return replace(old, name=name, terms=words)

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
