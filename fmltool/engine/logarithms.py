"""Degrees as logarithms, for strengths that are too small for a float.

A Gaussian is never 0, so a row far from every centre, or with hundreds of inputs, still has an
answer: the ratios between its strengths define it.
"""

from collections.abc import Sequence
from functools import cached_property

from fmltool.engine.curves import GAUSSIANS, place
from fmltool.engine.degrees import Condition, Degrees, condition_of, fold_tree
from fmltool.engine.program import Hedge, Op, Pair
from fmltool.engine.tape import Numbers
from fmltool.model import AggregatedVariable, AxisVariable, Circular, Modifier, TermName
from fmltool.model.operators import POWERS

# These are a multiple of a power for tiny degrees only.
_TAILPOWERS: dict[str, float] = {
    Modifier.INTENSIFY: 2,
    Modifier.SELDOM: 1 / 2,
    Modifier.SLIGHTLY: 2.5,
    Modifier.NORM: 1,
}
_IN_LOGARITHMS = {Pair.MIN: Pair.MIN, Pair.MAX: Pair.MAX, Pair.PROD: Pair.SUM}
_TINY = -200.0  # below e to this power, every norm is linear in its operands


class LogDegrees:
    """The counterpart of `Degrees` whose slots hold logarithms."""

    def __init__(self, plain: Degrees) -> None:
        self.plain, self.tape = plain, plain.tape
        self._known: dict[Condition, int] = {}
        self._factors: dict[Condition, tuple[int, int, int] | None] = {}

    def of(self, condition: Condition) -> int:
        if condition not in self._known:
            self._known[condition] = self._write(condition)
        return self._known[condition]

    def product(self, conditions: Sequence[Condition], target: int | None = None) -> int | None:
        """The product of conditions in one step, if all are plain Gaussians."""
        factors = [factor for condition in conditions if (factor := self._factor(condition))]
        if len(factors) < len(conditions):
            return None
        links = self.tape.link(link for factor in factors for link in factor)
        return self.tape.add(Op.LOG_GAUSSIANS, target, first=links, second=len(factors))

    def pair(self, norm: Pair, first: int, second: int, target: int | None = None) -> int:
        tape = self.tape
        if norm in _IN_LOGARITHMS:
            return tape.pair(_IN_LOGARITHMS[norm], first, second, target)
        # Scale tiny operands up, apply the norm itself, and scale its result back down.
        if norm == Pair.HPROD or norm > Pair.MAX:
            leading = tape.pair(Pair.MIN if norm == Pair.HPROD else Pair.MAX, first, second)
            scale = first_scale = second_scale = self._shortfall(leading)
        else:
            first_scale, second_scale = self._shortfall(first), self._shortfall(second)
            scale = tape.pair(Pair.SUM, first_scale, second_scale)
        degree = tape.pair(
            norm, self._scaled(first, first_scale), self._scaled(second, second_scale)
        )
        return tape.pair(Pair.SUM, tape.hedge(Hedge.LOG, degree), scale, target)

    def _modified(self, condition: Condition) -> int:
        """Scale a tiny degree up, apply the modifier itself, and scale its result back down."""
        (name, term, modifier), tape = condition, self.tape
        logarithm = self.of((name, term, ""))
        scale = self._shortfall(logarithm)
        degree = self.plain.modified(condition, self._scaled(logarithm, scale))
        back = tape.hedge(Hedge.SCALE, scale, tape.numbers.add(_TAILPOWERS[modifier]))
        return tape.pair(Pair.SUM, tape.hedge(Hedge.LOG, degree), back)

    def _shortfall(self, logarithm: int) -> int:
        below = self.tape.pair(Pair.DIFFERENCE, logarithm, self._tiny)
        return self.tape.hedge(Hedge.CLAMP, below, self._negative)

    def _scaled(self, logarithm: int, scale: int) -> int:
        degree = self.tape.hedge(Hedge.EXP, self.tape.pair(Pair.DIFFERENCE, logarithm, scale))
        return self.tape.hedge(Hedge.CLAMP, degree, Numbers.ZERO)

    @cached_property
    def _tiny(self) -> int:
        return self.tape.filled(self.tape.numbers.add(_TINY))

    @cached_property
    def _negative(self) -> int:
        return self.tape.numbers.add(-1e300, 0.0)

    def _factor(self, condition: Condition) -> tuple[int, int, int] | None:
        if condition not in self._factors:
            name, term_name, modifier = condition
            variable, self._factors[condition] = self.plain.variables[name], None
            if isinstance(variable, AxisVariable) and not modifier:
                term = variable.term(term_name)
                if isinstance(term.shape, GAUSSIANS) and not term.complement:
                    kind, address, _ = place(self.tape.numbers, variable, term)
                    self._factors[condition] = kind, self.plain.values[name], address
        return self._factors[condition]

    def _write(self, condition: Condition) -> int:
        name, term, modifier = condition
        variable = self.plain.variables[name]

        def part(leaf: TermName) -> int:
            return self.of((name, leaf.name, Modifier.NOT if leaf.complement else ""))

        if (gaussian := self.product([condition])) is not None:
            return gaussian
        if modifier in POWERS:
            power = self.tape.numbers.add(POWERS[modifier])
            return self.tape.hedge(Hedge.SCALE, self.of((name, term, "")), power)
        if modifier in _TAILPOWERS:
            return self._modified(condition)
        if isinstance(variable, AggregatedVariable) and not modifier:
            tree = variable.term(term).tree
            return fold_tree(tree, lambda clause: self.of(condition_of(clause)), self.pair)
        if isinstance(variable, AxisVariable) and not modifier:
            shape = variable.term(term).shape
            if isinstance(shape, Circular) and not variable.term(term).complement:
                return fold_tree(shape.tree, part, self.pair)
        return self.tape.hedge(Hedge.LOG, self.plain.of(condition))
