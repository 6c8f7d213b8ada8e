"""Reshaping a system, without changing its outputs, into one that the IEEE schema accepts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic

from fmltool.common.text import UniqueNames, quoted
from fmltool.formats.fml.ids import Conformed, with_ids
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

_LONGEST_FOLD = 24
"""The schema nests a level for each operand, so longer lists are folded in groups."""


def conform(system: FuzzySystem) -> Conformed:
    notes: list[str] = []
    variables = tuple(_conforming_variable(variable, notes) for variable in system.variables)
    bases = tuple(base for base in system.rule_bases if base.rules)
    if len(bases) < len(system.rule_bases):
        notes.append("a rule base without rules was left out")
    conformed = with_ids(replace(system, variables=variables, rule_bases=bases))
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
