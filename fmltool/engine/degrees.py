"""The steps that give the degrees of terms and clauses, or their logarithms."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from fmltool.common.arrays import Floats
from fmltool.engine.builder import Numbers, ProgramBuilder, interpolation_of, keyword, norm_of
from fmltool.engine.kernels.elementary import exp, log
from fmltool.engine.program import Op
from fmltool.engine.runner import run_program
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Circular,
    Clause,
    Connector,
    Junction,
    Modifier,
    Parametric,
    PointSet,
    SNorm,
    Term,
    TermName,
    TNorm,
    Variable,
    formulas,
)
from fmltool.model.formulas import Formula, clamp, difference, product, unbounded_sum
from fmltool.model.operators import AXIS_MODIFIERS, POWERS
from fmltool.model.shapes import Normal

Condition = tuple[str, str, str]
"""A clause as (variable, term, modifier), which is quicker to look up."""

_TINY = -200.0  # below e to this power, every norm is linear in its operands
TAIL_POWERS: dict[str, float] = {  # for tiny degrees, these hedges are a multiple of a power
    Modifier.INTENSIFY: 2,
    Modifier.SELDOM: 1 / 2,
    Modifier.SLIGHTLY: 2.5,
    Modifier.NORM: 1,
}


def condition_of(clause: Clause) -> Condition:
    return clause.variable, clause.term, clause.modifier or ""


class Degrees:
    """Writes each degree's steps when it is first asked for, and returns its slot.

    `values` has the slot of each variable's crisp value. With `hold`, shapes that can reach 0 keep
    the degrees that they have at the ends of the domain.
    """

    def __init__(
        self,
        builder: ProgramBuilder,
        variables: Mapping[str, Variable | AxisVariable],
        values: Mapping[str, int],
        hold: bool = False,
    ) -> None:
        self.builder, self.variables, self.values, self.hold = builder, variables, values, hold
        self._known: dict[Condition, int] = {}
        self._held: dict[str, int] = {}

    def of(self, condition: Condition) -> int:
        if condition not in self._known:
            self._known[condition] = self._write(*condition)
            self.builder.labels[self._known[condition]] = condition
        return self._known[condition]

    def combine(self, norm: Formula, first: int, second: int, target: int | None = None) -> int:
        return self.builder.binary(norm, first, second, target)

    def hedged(self, name: str, term: str, label: str, degree: int) -> int:
        """The hedge with this label, applied to a degree of this term."""
        variable, hedge = self.variables[name], formulas.HEDGES[keyword(Modifier, label)]
        if label not in AXIS_MODIFIERS:
            return self.builder.unary(hedge, degree)
        assert isinstance(variable, AxisVariable)
        peak = self.builder.numbers.add_derived(variable, partial(peak_of, term=term))
        if label == Modifier.NORM:
            return self.builder.unary(hedge, degree, peak)
        x = self._position(variable, variable.term(term))
        return self.builder.binary(hedge, degree, x, address=peak + 1)

    def _write(self, name: str, term_name: str, modifier: str) -> int:
        builder, variable = self.builder, self.variables[name]
        if modifier:
            return self.hedged(name, term_name, modifier, self.of((name, term_name, "")))
        if isinstance(variable, AggregatedVariable):
            return self._fold(variable.term(term_name).tree, name)
        assert isinstance(variable, AxisVariable)
        term = variable.term(term_name)
        if isinstance(shape := term.shape, Circular):
            degree = self._fold(shape.tree, name)
        else:
            address, x = builder.numbers.address_of(variable, term), self._position(variable, term)
            if isinstance(shape, PointSet):
                method, size = interpolation_of(shape), len(shape.points)
                degree = builder.add(
                    Op.POINT_SET, formula=method, first=x, size=size, address=address
                )
            else:
                assert isinstance(shape, Parametric)
                degree = builder.unary(shape.formula, x, address)
        return builder.unary(formulas.complement, degree) if term.complement else degree

    def _fold(
        self, tree: Junction[Clause] | Junction[TermName] | Clause | TermName, name: str
    ) -> int:
        """The degree of a tree or a leaf in the definition of one of this variable's terms."""
        if isinstance(tree, Clause):
            return self.of(condition_of(tree))
        if isinstance(tree, TermName):
            return self.of((name, tree.name, Modifier.NOT if tree.complement else ""))
        norm = norm_of(TNorm if tree.connector == Connector.AND else SNorm, tree.method, tree.line)
        return reduce(partial(self.combine, norm), [self._fold(x, name) for x in tree.operands])

    def _position(self, variable: AxisVariable, term: Term) -> int:
        x = self.values[variable.name]
        if not self.hold or not variable.domain or term.endless:
            return x
        if variable.name not in self._held:
            domain = self.builder.numbers.add(*variable.domain)
            self._held[variable.name] = self.builder.unary(clamp, x, domain)
        return self._held[variable.name]


class LogDegrees(Degrees):
    """Degrees as logarithms, for strengths that are too small for a float.

    A Gaussian is never 0, so a row far from every centre, or with hundreds of inputs, still has an
    answer: the ratios between its strengths define it. Where a norm or a hedge has no simple form
    in logarithms, tiny operands are scaled up and its result is scaled back down.
    """

    def __init__(self, plain: Degrees) -> None:
        super().__init__(plain.builder, plain.variables, plain.values)
        self._plain = plain
        self._factors: dict[Condition, tuple[int, ...]] = {}

    def gaussians(self, conditions: Sequence[Condition], target: int | None = None) -> int | None:
        """The product of conditions in one step, if all are plain Gaussians."""
        factors = [factor for condition in conditions if (factor := self._factor(condition))]
        if len(factors) < len(conditions):
            return None
        link = self.builder.link(link for factor in factors for link in factor)
        return self.builder.add(Op.LOG_GAUSSIANS, target, link=link, size=len(factors))

    def combine(self, norm: Formula, first: int, second: int, target: int | None = None) -> int:
        binary = self.builder.binary
        if norm in (formulas.minimum, formulas.maximum, product):
            return binary(unbounded_sum if norm is product else norm, first, second, target)
        is_s_norm = norm(0.0, 1.0) == 1
        if is_s_norm or norm is formulas.hamacher_product:  # these scale as one operand does
            leading = binary(formulas.maximum if is_s_norm else formulas.minimum, first, second)
            scale = first_scale = second_scale = self._log_scale(leading)
        else:
            first_scale, second_scale = self._log_scale(first), self._log_scale(second)
            scale = binary(unbounded_sum, first_scale, second_scale)
        degree = binary(norm, self._scaled(first, first_scale), self._scaled(second, second_scale))
        return binary(unbounded_sum, self.builder.unary(log, degree), scale, target)

    def _write(self, name: str, term_name: str, modifier: str) -> int:
        builder, variable, unhedged = self.builder, self.variables[name], (name, term_name, "")
        if (gaussian := self.gaussians([(name, term_name, modifier)])) is not None:
            return gaussian
        if modifier in POWERS:
            return builder.unary(product, self.of(unhedged), builder.numbers.add(POWERS[modifier]))
        if modifier in TAIL_POWERS:
            scale = self._log_scale(self.of(unhedged))
            scaled = self._scaled(self.of(unhedged), scale)
            degree = self._plain.hedged(name, term_name, modifier, scaled)
            back = builder.unary(product, scale, builder.numbers.add(TAIL_POWERS[modifier]))
            return builder.binary(unbounded_sum, builder.unary(log, degree), back)
        if isinstance(variable, AggregatedVariable) and not modifier:
            return self._fold(variable.term(term_name).tree, name)
        if isinstance(variable, AxisVariable) and not modifier:
            term = variable.term(term_name)
            if isinstance(term.shape, Circular) and not term.complement:
                return self._fold(term.shape.tree, name)
        return builder.unary(log, self._plain.of((name, term_name, modifier)))

    def _log_scale(self, logarithm: int) -> int:
        """By how much a logarithm is below `_TINY`, as a negative number; otherwise 0."""
        tiny, negative = self._constants
        return self.builder.unary(clamp, self.builder.binary(difference, logarithm, tiny), negative)

    def _scaled(self, logarithm: int, scale: int) -> int:
        degree = self.builder.unary(exp, self.builder.binary(difference, logarithm, scale))
        return self.builder.unary(clamp, degree, Numbers.ZERO)

    @cached_property
    def _constants(self) -> tuple[int, int]:
        numbers = self.builder.numbers
        return self.builder.filled(numbers.add(_TINY)), numbers.add(-1e300, 0.0)

    def _factor(self, condition: Condition) -> tuple[int, ...]:
        """The links of a plain Gaussian, or none."""
        if condition not in self._factors:
            name, term_name, modifier = condition
            variable, self._factors[condition] = self.variables[name], ()
            if isinstance(variable, AxisVariable) and not modifier:
                term = variable.term(term_name)
                if isinstance(term.shape, Normal) and not term.complement:
                    address = self.builder.numbers.address_of(variable, term)
                    sides = term.shape.open_left, term.shape.open_right
                    self._factors[condition] = self.values[name], address, *sides
        return self._factors[condition]


def memberships(
    variable: AxisVariable, xs: ArrayLike, modifier: str | None = None, hold: bool = False
) -> Floats:
    """The degree of each of a variable's terms (rows) at each of the positions (columns)."""
    return _sample(variable, [term.name for term in variable.terms], xs, modifier or "", hold)


def _sample(
    variable: AxisVariable, terms: list[str], xs: ArrayLike, modifier: str = "", hold: bool = False
) -> Floats:
    builder = ProgramBuilder()
    degrees = Degrees(
        builder, {variable.name: variable}, {variable.name: builder.load(0, None)}, hold
    )
    program = builder.finish([degrees.of((variable.name, term, modifier)) for term in terms])
    return run_program(program, np.asarray(xs, dtype=float).reshape(-1, 1), threads=1).values


def peak_of(variable: AxisVariable, term: str) -> tuple[float, float]:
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
