"""Which variables and terms of two systems are the same ones, by name or else by meaning."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine import memberships
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    AxisVariable,
    Clause,
    CustomShape,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Junction,
    Parametric,
    TskTerm,
    TskVariable,
    TsukamotoVariable,
    Variable,
)
from fmltool.views.curves import corners, sample_axis, visible_range
from fmltool.views.formatting import encoding_of

ROUNDING = 1e-9
# Terms of the later kinds refer to variables of the earlier ones.
_KINDS = (FuzzyVariable, DataCloud, TsukamotoVariable, TskVariable, AggregatedVariable)


@dataclass
class VariablePair:
    """A variable in both systems. Terms are given by their places."""

    a: Variable
    b: Variable
    same: dict[int, int] = field(default_factory=dict)
    changed: dict[int, int] = field(default_factory=dict)
    curves: tuple[Floats, Floats] | None = None
    """The degrees of both variables' terms at the same points, unless the terms are all equal."""


class Matching:
    """The pairs of variables, and the translation of the names of `b` into those of `a`."""

    def __init__(self, a: FuzzySystem, b: FuzzySystem) -> None:
        self.a, self.b = a, b
        self.pairs: list[VariablePair] = []
        self.variable_names: dict[str, str] = {}
        self.term_names: dict[tuple[str, str], str] = {}
        for kind in _KINDS:
            ours, theirs = ([v for v in s.variables if isinstance(v, kind)] for s in (a, b))
            self._match_variables(ours, theirs)

    def name_in_a(self, name: str) -> str:
        return self.variable_names.get(name, name)

    def clause_in_a(self, clause: Clause) -> Clause:
        term = self.term_names.get((clause.variable, clause.term), clause.term)
        return Clause(self.name_in_a(clause.variable), term, clause.modifier)

    def _match_variables(self, ours: Sequence[Variable], theirs: Sequence[Variable]) -> None:
        by_name = {variable.name: variable for variable in theirs}
        for variable in ours:
            if variable.name in by_name:
                self._accept(self._pair(variable, by_name[variable.name]))
        removed = [variable for variable in ours if variable.name not in self.b.by_name]
        new = [variable for variable in theirs if variable.name not in self.a.by_name]
        for old, other in zip(removed, new, strict=False):
            pair = self._pair(old, other)
            if len(pair.same) == len(old.terms) == len(other.terms):
                self._accept(pair)

    def _accept(self, pair: VariablePair) -> None:
        self.pairs.append(pair)
        self.variable_names[pair.b.name] = pair.a.name
        for ours, theirs in (pair.same | pair.changed).items():
            name = pair.b.terms[theirs].name
            self.term_names[pair.b.name, name] = pair.a.terms[ours].name

    def _pair(self, a: Variable, b: Variable) -> VariablePair:
        pair = VariablePair(a, b, curves=_curves(a, b))
        alike = self._likeness(pair)
        free = dict(b.term_index)
        unnamed = []
        for name, ours in a.term_index.items():
            if name in free:
                theirs = free.pop(name)
                (pair.same if alike(ours, theirs) else pair.changed)[ours] = theirs
            else:
                unnamed.append(ours)
        for ours in unnamed:
            renamed = next((name for name, theirs in free.items() if alike(ours, theirs)), None)
            if renamed is not None:
                pair.same[ours] = free.pop(renamed)
        # What is left in the same place of both lists was renamed and changed at once.
        # Learned terms are named by what they mean, so there another name is another term.
        left = set() if encoding_of(a) else set(unnamed) - set(pair.same)
        pair.changed |= {place: place for place in free.values() if place in left}
        return pair

    def _likeness(self, pair: VariablePair) -> Callable[[int, int], bool]:
        """A test of whether a term of `a` means the same as a term of `b`."""
        ours = [_meaning(term, self.a, str, lambda clause: clause) for term in pair.a.terms]
        theirs = [_meaning(t, self.b, self.name_in_a, self.clause_in_a) for t in pair.b.terms]
        if pair.curves is None:
            return lambda i, j: ours[i] == theirs[j]
        our_curves, their_curves = pair.curves
        our_means, their_means = (curves.mean(axis=1).tolist() for curves in pair.curves)
        # Far tails are all but 0 and still decide weighted averages, so their numbers must agree.
        our_tails, their_tails = ([_tail(term) for term in v.terms] for v in (pair.a, pair.b))

        def alike(i: int, j: int) -> bool:
            if our_tails[i] and their_tails[j] and our_tails[i] != their_tails[j]:
                return False
            near = abs(our_means[i] - their_means[j]) <= ROUNDING  # a quick first test
            return near and bool(np.abs(our_curves[i] - their_curves[j]).max() <= ROUNDING)

        return lambda i, j: ours[i] == theirs[j] or alike(i, j)


def rounded(value: float) -> float:
    """A number without the last digits, which writing and reading it may have changed."""
    return float(f"{value:.12g}")


def _tail(term: Any) -> tuple[float, ...]:
    if not (isinstance(term.shape, Parametric) and term.shape.endless):
        return ()
    return tuple(abs(rounded(parameter)) for parameter in term.shape.parameters)


def _meaning(
    term: Any, system: FuzzySystem, name: Callable[[str], str], clause: Callable[[Clause], Clause]
) -> Hashable:
    if isinstance(term, TskTerm):
        names = ["", *(name(variable.name) for variable in system.inputs)]
        factors = zip(names, term.coefficients, strict=False)
        return frozenset((input_name, rounded(value)) for input_name, value in factors if value)
    if isinstance(term, AggregatedTerm):
        return _tree_meaning(term.tree, clause)
    if isinstance(term.shape, Parametric):
        return term.shape.fml, tuple(map(rounded, term.shape.parameters)), term.complement
    return term.shape, term.complement


def _tree_meaning(tree: Junction[Clause], clause: Callable[[Clause], Clause]) -> Hashable:
    """Norms are associative and commutative, so nested uses of one norm become one set."""
    operands, waiting = set[Hashable](), list(tree.operands)
    while waiting:
        if not isinstance(operand := waiting.pop(), Junction):
            operands.add(clause(operand))
        elif (operand.connector, operand.method) == (tree.connector, tree.method):
            waiting += operand.operands
        else:
            operands.add(_tree_meaning(operand, clause))
    return frozenset(operands), tree.connector, tree.method


def _curves(a: Variable, b: Variable) -> tuple[Floats, Floats] | None:
    if not (isinstance(a, AxisVariable) and isinstance(b, AxisVariable)) or a.terms == b.terms:
        return None
    if any(isinstance(term.shape, CustomShape) for term in a.terms + b.terms):
        return None
    ends = [*visible_range(a), *visible_range(b)]
    if isinstance(a, TsukamotoVariable):  # its firings are not confined to the domain
        ends += [*corners(a), *corners(b)]
    interval = min(ends), max(ends)
    xs = np.union1d(sample_axis(a, interval), sample_axis(b, interval))
    return memberships(a, xs), memberships(b, xs)
