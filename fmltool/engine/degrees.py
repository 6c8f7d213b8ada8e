"""Compiling terms and clauses into the steps that give their degrees."""

from collections.abc import Callable, Mapping
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from fmltool.common.arrays import Floats
from fmltool.engine.curves import place
from fmltool.engine.program import Hedge, Op, Pair
from fmltool.engine.running import run_program
from fmltool.engine.tape import Program, Tape, keyword, pair_of
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Circular,
    Clause,
    Connector,
    Junction,
    Modifier,
    Term,
    TermName,
    Variable,
)
from fmltool.model.operators import AXIS_MODIFIERS
from fmltool.model.rules import Leaf

Condition = tuple[str, str, str]
"""A clause as (variable, term, modifier), which is quicker to look up."""


def condition_of(clause: Clause) -> Condition:
    return clause.variable, clause.term, clause.modifier or ""


def fold_tree(
    tree: Junction[Leaf], leaf: Callable[[Leaf], int], pair: Callable[[Pair, int, int], int]
) -> int:
    """Write the steps for a tree, given those for its leaves and its norms."""
    norm = pair_of(tree.method, tree.connector == Connector.AND, tree.line)
    operands = [
        fold_tree(operand, leaf, pair) if isinstance(operand, Junction) else leaf(operand)
        for operand in tree.operands
    ]
    return reduce(partial(pair, norm), operands)


class Degrees:
    """Writes each degree's steps when it is first asked for, and returns its slot.

    `values` has the slot of each variable's crisp value. With `hold`, shapes that can reach 0 keep
    the degrees that they have at the ends of the domain.
    """

    def __init__(
        self,
        tape: Tape,
        variables: Mapping[str, Variable | AxisVariable],
        values: Mapping[str, int],
        hold: bool,
    ) -> None:
        self.tape, self.variables, self.values, self.hold = tape, variables, values, hold
        self._known: dict[Condition, int] = {}
        self._held: dict[str, int] = {}

    def of(self, condition: Condition) -> int:
        if condition not in self._known:
            self._known[condition] = self._write(*condition)
        return self._known[condition]

    def pair(self, norm: Pair, first: int, second: int, target: int | None = None) -> int:
        return self.tape.pair(norm, first, second, target)

    def _write(self, name: str, term: str, modifier: str) -> int:
        variable = self.variables[name]
        if modifier:
            return self.modified((name, term, modifier), self.of((name, term, "")))
        if isinstance(variable, AggregatedVariable):
            tree = variable.term(term).tree
            return fold_tree(tree, lambda clause: self.of(condition_of(clause)), self.pair)
        assert isinstance(variable, AxisVariable)
        degree = self._shape(variable, variable.term(term))
        return self.tape.hedge(Hedge.NOT, degree) if variable.term(term).complement else degree

    def _shape(self, variable: AxisVariable, term: Term) -> int:
        def part(leaf: TermName) -> int:
            return self.of((variable.name, leaf.name, Modifier.NOT if leaf.complement else ""))

        if isinstance(term.shape, Circular):
            return fold_tree(term.shape.tree, part, self.pair)
        kind, address, points = place(self.tape.numbers, variable, term)
        x = self._position(variable, term)
        return self.tape.add(Op.SHAPE, kind=kind, first=x, second=points, address=address)

    def _position(self, variable: AxisVariable, term: Term) -> int:
        x = self.values[variable.name]
        if not self.hold or not variable.domain or term.endless:
            return x
        if variable.name not in self._held:
            domain = self.tape.numbers.add(*variable.domain)
            self._held[variable.name] = self.tape.hedge(Hedge.CLAMP, x, domain)
        return self._held[variable.name]

    def modified(self, condition: Condition, degree: int) -> int:
        """The condition's modifier, applied to this degree of its term."""
        name, term, label = condition
        variable, modifier = self.variables[name], keyword(Modifier, label)
        kind = Hedge[modifier.name]
        if modifier not in AXIS_MODIFIERS:
            return self.tape.hedge(kind, degree)
        assert isinstance(variable, AxisVariable)
        peak = self.tape.numbers.add_derived(variable, partial(_peak, term=term))
        x = self._position(variable, variable.term(term))
        return self.tape.add(Op.HEDGE, kind=kind, first=degree, second=x, address=peak)


def memberships(variable: AxisVariable, xs: ArrayLike, modifier: str | None = None) -> Floats:
    """The degree of each of a variable's terms (rows) at each of the positions (columns)."""
    return _sample(variable, [term.name for term in variable.terms], xs, modifier or "")


def _sample(variable: AxisVariable, terms: list[str], xs: ArrayLike, modifier: str = "") -> Floats:
    tape = Tape()
    values = {variable.name: tape.load(0, None)}
    degrees = Degrees(tape, {variable.name: variable}, values, hold=False)
    program = Program(tape, [degrees.of((variable.name, term, modifier)) for term in terms])
    return run_program(program, np.asarray(xs, dtype=float).reshape(-1, 1), threads=1).values


def _peak(variable: AxisVariable, term: str) -> tuple[float, float]:
    """A term's greatest degree on the domain, and the first position that has it."""
    left, right = variable.span
    knots = [x for shape in variable.plain_shapes for x in shape.positions]
    xs = np.union1d(np.linspace(left, right, 257), np.clip(knots, left, right))
    for _ in range(10):  # each round closes in on the best position sixteenfold
        degrees = _sample(variable, [term], xs)[0]
        best = int(degrees.argmax())
        peak = float(degrees[best]), float(xs[best])
        around = np.linspace(xs[max(best - 1, 0)], xs[min(best + 1, len(xs) - 1)], 33)
        xs = np.union1d(around, xs[best])
    return peak
