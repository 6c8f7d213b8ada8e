"""Lowering an output: what all kinds share, and the weighted average of TSK and Tsukamoto.

The statements sum a `mass` and a `moment` wherever the value is a mean.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fmltool import model
from fmltool.common.text import listed
from fmltool.formats.codegen.conditions import Conditions
from fmltool.formats.codegen.program import ONE, Port, block, nested, refuse, refuse_fixed
from fmltool.model import Clause, Term, TskVariable, shapes
from fmltool.model.operators import METHOD_TITLES

MEAN = "centroid(moment, mass)"

Ending = tuple[str, str, str]
"""Statements, then the expressions for whether a rule fired and for the value."""


class Firing(NamedTuple):
    """One conclusion of the rule with this number."""

    number: int
    base: model.RuleBase
    rule: model.Rule
    clause: Clause
    otherwise: bool
    weight: float

    @property
    def comment(self) -> str:
        return repr(f"{self.rule.name or self.number + 1}{', else' * self.otherwise}: {self.rule}")

    def terms(self, variables: Sequence[model.AxisVariable]) -> tuple[int, ...]:
        """The place of the rule's term in each of these variables."""
        terms = {clause.variable: clause.term for clause in self.rule.conditions}
        return tuple(variable.term_index[terms[variable.name]] for variable in variables)


class OutputWriter:
    """`start` stands before the rules. Each firing goes to its slot, such as a term's height.

    With `logarithmic`, the strengths are divided by exp(shortfall).
    """

    def __init__(
        self,
        variable: model.Output,
        firings: list[Firing],
        conditions: Conditions,
        logarithmic: bool,
    ) -> None:
        self.firings, self.conditions, self.logarithmic = firings, conditions, logarithmic
        self.program, span = conditions.program, getattr(variable, "span", None)
        self.port = Port(variable.name, span, variable.scale, default=variable.default)
        self.slots: list[int] = []
        self.start, self.pools, self.origin = "", True, 0.0
        self.gain = 1.0  # for all the weights
        self.zero = self.program.zero
        self.sums = f"mass: int32 = {self.zero}\nmoment: int32 = {self.zero}"
        is_single = self.program.precision == "single"
        self.tie, self.rounding = (1e-6, 3e-7) if is_single else (1e-9, 1e-15)
        self.halvings = 30 if is_single else 55

    def fire(self, strength: str, slot: str, weight: str = "") -> str:
        raise NotImplementedError

    def finish(self) -> Ending:
        raise NotImplementedError

    @property
    def unit(self) -> float:
        """The offset that 1 is on the output's axis."""
        span = self.port.span
        return 2 * ONE / (span[1] - span[0]) if span and self.program.fixed else 1.0

    def offset(self, y: float) -> float:
        """Moments are taken about the origin or, in fixed point, about the left end."""
        span = self.port.span
        origin = span[0] if span and self.program.fixed else self.origin
        return self.program.number((y - origin) * self.unit)

    def mean(self, steps: str) -> Ending:
        origin = f"{self.origin} + " if self.origin and not self.program.fixed else ""
        return steps, f"mass > {self.zero}", origin + MEAN

    def add_directly(self) -> None:
        """Each firing goes straight to the sums. In fixed point, small weights are scaled up."""
        self.start, self.pools = self.sums, False
        if self.program.fixed and not any(firing.otherwise for firing in self.firings):
            self.gain = 1 / (max((firing.weight for firing in self.firings), default=0) or 1)

    def add(self, degree: str, offset: str, weight: str = "") -> str:
        """Add a degree at an offset. Fixed point weights it here, and has room for a sum of 250."""
        if not self.program.fixed:
            return f"mass += {degree}\nmoment += {degree} * {offset}"
        weighted = f"int32(widened(uint16({degree}), uint16({weight})) >> 7)"
        return f"""
            part: int32 = {weighted if weight else f"int32({degree}) * 256"}
            mass += part >> 1
            moment += scaled(part, within({offset}))"""


class Average(OutputWriter):
    """A TSK or Tsukamoto output: the weighted average of what the rules give."""

    def __init__(self, variable: TskVariable | model.TsukamotoVariable, *arguments: Any) -> None:
        super().__init__(variable, *arguments)
        if variable.combination not in list(model.Combination):
            refuse(f"the combination {variable.combination!r}")
        self._divided = variable.combination == model.Combination.WA
        self.port.method = f"the {METHOD_TITLES[variable.combination]}"
        if self.program.fixed and not (self._divided and isinstance(variable, TskVariable)):
            refuse_fixed(f"the Tsukamoto output or weighted sum {variable.name!r}")
        self.slots = [variable.term_index[firing.clause.term] for firing in self.firings]
        self.add_directly()
        if isinstance(variable, TskVariable):
            self._level = self._linear(variable)
        else:
            self._level = self._inverse(variable)

    def fire(self, strength: str, slot: str, weight: str = "") -> str:
        body = self._level.replace("[slot]", f"[{slot}]").replace("(slot,", f"({slot},")
        test = f"strength = {strength}\nif strength > {self.zero}:"
        return nested(test, body, self.add("strength", "level", weight))

    def finish(self) -> Ending:
        total = "moment * exp(shortfall)" if self.logarithmic else "moment"
        return self.mean("") if self._divided else ("", "mass > 0.0", total)

    def _linear(self, variable: TskVariable) -> str:
        program, inputs = self.program, self.conditions.system.inputs
        rows = np.zeros((len(variable.terms), 1 + len(inputs)))
        for row, term in zip(rows, variable.terms, strict=True):
            row[: len(term.coefficients)] = term.coefficients
        used = np.flatnonzero(rows[:, 1:].any(axis=0))
        xs = [self.conditions.values[inputs[k].name] for k in used]
        if program.fixed:
            lefts, rights = np.array([each.span for each in inputs]).T
            starts, rises = rows[:, 0] + rows[:, 1:] @ lefts, rows[:, 1:] * (rights - lefts)
            low = float((starts + rises.clip(max=0).sum(axis=1)).min())
            high = float((starts + rises.clip(min=0).sum(axis=1)).max())
            self.port.span = (low, high) if low < high else (low - 1, high + 1)
            slopes = rises * self.unit * 65536 / (2 * ONE)
            rows = np.column_stack([[*map(self.offset, starts)], slopes]).round().astype(int)
            xs = [f"uint16(int32({x}) + {ONE})" for x in xs]
        comment = f"The terms of {variable.name}: the constant"
        comment += f", then the slope for {listed(inputs[k].name for k in used)}" * bool(xs)
        kept = rows[:, [0, *used + 1]].tolist()
        table = program.table(variable.name, "terms", kept, comment, variable.term_index)
        steps = (f"level += scaled({table}[slot][{k}], {x})" for k, x in enumerate(xs, 1))
        return block(f"level: int32 = {table}[slot][0]", *steps)

    def _inverse(self, variable: model.TsukamotoVariable) -> str:
        plain = [term.shape for term in variable.terms if not term.complement]
        scaled = self.logarithmic and any(isinstance(shape, shapes.Normal) for shape in plain)
        extra, cases = ", shortfall" * scaled, []
        for k, term in enumerate(variable.terms):
            inverse = self._inverse_of(variable, term, scaled)
            cases += [repr(term.name), nested(f"if term == {k}:", inverse)]
        name = self.program.name(variable.name, "inverse")
        header = f"def {name}(term: int, degree: float{extra and extra + ': float'}) -> float:"
        comment = repr(f"Where a term of {variable.name} has this degree.")
        self.program.define(nested(header, comment, *cases, "return 0.0"))
        return f"level = {name}(slot, strength{extra})"

    def _inverse_of(self, variable: model.TsukamotoVariable, term: Term, scaled: bool) -> str:
        shape, degree = term.shape, "1.0 - degree" if term.complement else "degree"
        if isinstance(shape, model.Parametric) and shape.inverse:
            end = ""
            if isinstance(shape, shapes.Normal):
                degree = f"log({degree})" + " + shortfall" * (scaled and not term.complement)
                tail = float(variable.span[shape.open_left])
                end = f"{tail} if degree >= 1.0 else " if term.complement else ""
            inverse = self.program.call(shape.inverse, degree, *map(float, shape.parameters))
            return f"return {end}{inverse}"
        if not isinstance(shape, model.PointSet):
            refuse(f"the custom shape of the term {term.name!r} of {variable.name!r}")
        points = [(float(x), 1.0 - y if term.complement else y) for x, y in shape.sorted_points]
        if points[0][1] > points[-1][1]:
            points.reverse()
        comment = f"{variable.name} is {term.name}: position and degree, as the degree rises"
        table = self.program.table(f"{variable.name} {term.name}", "levels", points, comment)
        curve = self.conditions.curves(variable, "middle").of(Clause(variable.name, term.name))
        return f"""
            level = min(degree, {float(points[-1][1])})
            "The curve can be level at its points, where bisection would lose half the digits."
            for k in range({len(points)}):
                if abs({table}[k][1] - level) <= level * {self.rounding}:
                    return {table}[k][0]
            below = {points[0][0]}
            above = {points[-1][0]}
            for k in range({self.halvings}):
                middle = 0.5 * (below + above)
                if {curve} < level:
                    below = middle
                else:
                    above = middle
            return above"""
