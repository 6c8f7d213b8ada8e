"""The supports of clauses and rules (where their degree is above 0), as unions of boxes.

A degree changes between 0 and more only at a knot of its shape. So the knots cut an axis into
cells, each a knot or the open interval between two, and one sample settles a whole cell.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fmltool.checks.coverage import outline_of
from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import exactly
from fmltool.engine import memberships
from fmltool.errors import FmlError
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    AxisVariable,
    Circular,
    Clause,
    Connector,
    FuzzySystem,
    Interval,
    Junction,
    Modifier,
    PointSet,
    SNorm,
    Term,
    TNorm,
)

Box = dict[str, int]
"""For each variable that it restricts, the set of allowed cells as the bits of a number."""

_MOST_DEGREES = 4_000_000  # terms × cells on one axis
_MOST_BOXES = 64  # for one condition
_MOST_NESTING = 20
_GRID = 200

NOT_ZERO_KEEPING = {Modifier.NOT, Modifier.SLIGHTLY, Modifier.ABOVE, Modifier.BELOW}
POSITIVE_T_NORMS = {TNorm.MIN, TNorm.PROD, TNorm.EPROD, TNorm.HPROD}
"""The t-norms that are above 0 whenever their operands are."""
_PLAIN_NORMS: set[str] = {*POSITIVE_T_NORMS, SNorm.MAX, SNorm.PROBOR, SNorm.ESUM, SNorm.HSUM}
"""The norms that reach 0 and 1 only where an operand does."""


@dataclass(frozen=True)
class Support:
    """A condition is 0 outside these boxes. If `exact`, it is above 0 all over them."""

    boxes: list[Box]
    exact: bool = True


EVERYWHERE = Support([{}])
UNKNOWN = Support([{}], exact=False)


@dataclass(frozen=True, eq=False)
class Cells:
    """A sample from each cell: knots at the even places, and midpoints between them.

    Where curves leave 0 away from any knot, a fine grid stands in, and the axis is not `exact`.
    """

    samples: Floats
    exact: bool

    @classmethod
    def of(cls, variable: AxisVariable, modifiers: set[str | None]) -> "Cells":
        norms = _PLAIN_NORMS
        if modifiers.isdisjoint(NOT_ZERO_KEEPING) and not any(map(_negates, variable.terms)):
            norms = norms | set(SNorm)  # Nothing asks where a degree reaches 1.
        exact = all(_changes_at_knots(term, norms) for term in variable.terms)
        outlines = filter(None, map(outline_of, variable.terms))
        grid = np.linspace(*variable.span, 2 if exact else _GRID)
        knots = np.concatenate([grid, *(outline.xs for outline in outlines)]).clip(*variable.span)
        knots = np.array(sorted(set(knots.tolist())))  # np.unique would import numpy.ma
        samples = knots.repeat(2)[:-1]
        samples[1::2] = knots[:-1] / 2 + knots[1:] / 2
        return cls(samples, exact)

    def interval(self, run: range) -> Interval:
        left, right = self.samples[[run[0] - self._open(run[0]), run[-1] + self._open(run[-1])]]
        return float(left), float(right)

    def inequality(self, name: str, run: range) -> str:
        left, right = map(exactly, self.interval(run))
        before, after = ("<" if self._open(cell) else "<=" for cell in (run[0], run[-1]))
        return f"{name} = {left}" if left == right else f"{left} {before} {name} {after} {right}"

    def _open(self, cell: int) -> bool:
        """Whether a cell stands for all values between its neighbours."""
        return self.exact and cell % 2 == 1


class Supports:
    """The support of each clause and rule of a system."""

    def __init__(self, system: FuzzySystem) -> None:
        self.cells: dict[str, Cells] = {}
        self._system = system
        self._clauses: dict[Clause, Support] = {}
        trees = (t.tree for v in system.variables for t in v.terms if isinstance(t, AggregatedTerm))
        clauses = dict.fromkeys(clause for tree in trees for clause in tree.leaves())
        clauses |= dict.fromkeys(clause for rule in system.rules for clause in rule.conditions)
        self.variables = {clause.variable for clause in clauses}
        wanted = defaultdict(list)
        for clause in clauses:
            variable = system.by_name.get(clause.variable)
            if isinstance(variable, AxisVariable):
                if _always_holds(clause, variable.term(clause.term)):
                    self._clauses[clause] = EVERYWHERE
                else:
                    wanted[variable.name].append(clause)
        for variable in system.variables:
            if isinstance(variable, AxisVariable) and variable.name in wanted:
                self._cut_axis(variable, wanted[variable.name])
        self.rules = [
            self._joined(rule.conditions, rule.connector, base.method_of(rule), 0)
            for base in system.rule_bases
            for rule in base.rules
        ]
        """In the order of `system.rules`. Weights play no part."""

    def of(self, part: Clause | Junction[Clause], depth: int = 0) -> Support:
        if isinstance(part, Junction):
            return self._joined(part.operands, part.connector, part.method, depth + 1)
        support = self._clauses.get(part)
        if support is None:
            support = self._clauses[part] = self._of_aggregate(part, depth)
        return support

    def _cut_axis(self, variable: AxisVariable, clauses: list[Clause]) -> None:
        if not any(isinstance(term.shape, Circular) for term in variable.terms):
            terms = tuple(map(variable.term, dict.fromkeys(clause.term for clause in clauses)))
            variable = replace(variable, terms=terms, domain=variable.span)
        modifiers = {clause.modifier for clause in clauses}
        axis = Cells.of(variable, modifiers)
        if len(variable.terms) * len(axis.samples) > _MOST_DEGREES:
            return
        try:
            holds = {m: memberships(variable, axis.samples, m) > 0 for m in modifiers}
        except FmlError:  # a custom shape or hedge
            return
        self.cells[variable.name] = axis
        for clause in clauses:
            cells = holds[clause.modifier][variable.term_index[clause.term]]
            box = {} if cells.all() else {variable.name: as_bits(cells)}
            self._clauses[clause] = Support([box] if cells.any() else [], axis.exact)

    def _of_aggregate(self, clause: Clause, depth: int) -> Support:
        variable = self._system.by_name.get(clause.variable)
        if not clause.term or clause.modifier == Modifier.ANY:
            return EVERYWHERE  # A data cloud's density is never 0.
        is_plain = clause.modifier not in NOT_ZERO_KEEPING and depth < _MOST_NESTING
        if isinstance(variable, AggregatedVariable) and is_plain:
            return self.of(variable.term(clause.term).tree, depth)
        return UNKNOWN

    def _joined(self, parts: Sequence[Any], connector: str, method: str, depth: int) -> Support:
        supports = [self.of(part, depth) for part in parts]
        exact = all([support.exact for support in supports])  # noqa: C419 (a list is quicker)
        if connector == Connector.OR:
            boxes = [box for support in supports for box in support.boxes]
            return Support(boxes, exact) if len(boxes) <= max(_MOST_BOXES, len(parts)) else UNKNOWN
        exact &= len(parts) == 1 or method in POSITIVE_T_NORMS
        boxes = [{}]
        for support in supports:
            if len(boxes) * len(support.boxes) > _MOST_BOXES:
                exact = False
            elif len(support.boxes) == 1:
                boxes = [box for box in boxes if _narrow(box, support.boxes[0])]
            else:
                pairs = [(dict(box), other) for box in boxes for other in support.boxes]
                boxes = [box for box, other in pairs if _narrow(box, other)]
        return Support(boxes, exact)


def as_bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _narrow(box: Box, other: Box) -> bool:
    """Cut a box down to what it shares with another, and tell whether anything is left."""
    for name, cells in other.items():
        box[name] = box.get(name, cells) & cells
        if not box[name]:
            return False
    return True


def _always_holds(clause: Clause, term: Term) -> bool:
    """A Gaussian is never 0, even where its degree is too small for a float."""
    return term.endless and not term.complement and clause.modifier not in NOT_ZERO_KEEPING


def _negates(term: Term) -> bool:
    parts = term.shape.tree.leaves() if isinstance(term.shape, Circular) else ()
    return term.complement or any(part.complement for part in parts)


def _changes_at_knots(term: Term, plain_norms: Collection[str]) -> bool:
    if isinstance(term.shape, Circular):
        return all(junction.method in plain_norms for junction in term.shape.tree.junctions())
    return not isinstance(term.shape, PointSet) or term.shape.straight
