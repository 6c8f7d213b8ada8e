"""The steps for TSK and Tsukamoto outputs, which are weighted averages of their rules' outputs."""

from fmltool.engine.builder import Numbers, ProgramBuilder, interpolation_of, keyword
from fmltool.engine.kernels.rules import TERMS_AT_ONCE
from fmltool.engine.program import ASSIGN, INVERSES, SUM, Op
from fmltool.engine.rules import Consequent, Destination, Heights, fire
from fmltool.model import Combination, Parametric, PointSet, Term, TskVariable, TsukamotoVariable
from fmltool.model.formulas import minimum, product, weighted_average
from fmltool.model.shapes import Normal


class _Average:
    heights: Heights

    def __init__(
        self,
        builder: ProgramBuilder,
        variable: TskVariable | TsukamotoVariable,
        consequents: list[Consequent],
    ) -> None:
        self.builder, numbers = builder, builder.numbers
        combination = keyword(Combination, variable.combination, variable.line)
        self.scale_free = combination == Combination.WA
        self._choices = [numbers.add(variable.term_index[c.clause.term]) for c in consequents]
        for consequent, choice in zip(consequents, self._choices, strict=True):
            numbers.choices[consequent.antecedent.number, consequent.place] = choice

    def _divided(self, total: int, mass: int) -> tuple[int, int]:
        return self.builder.binary(
            weighted_average, total, mass
        ) if self.scale_free else total, mass


class TskAverage(_Average):
    """`inputs` are the neighbouring slots of the constant 1 and the inputs."""

    def __init__(
        self,
        builder: ProgramBuilder,
        variable: TskVariable,
        consequents: list[Consequent],
        inputs: range,
        tuning: bool,
    ) -> None:
        super().__init__(builder, variable, consequents)
        numbers, terms = builder.numbers, variable.terms
        destinations = [
            Destination(c, 0, at) for c, at in zip(consequents, self._choices, strict=True)
        ]
        has_own_rules = sorted(c.clause.term for c in consequents) == sorted(variable.term_index)
        unused = -len(terms) % TERMS_AT_ONCE
        accumulation = ASSIGN if has_own_rules and not tuning else SUM
        self.heights = Heights(destinations, len(terms) + unused, accumulation)
        self._inputs, self._matrix = inputs.start, len(numbers.values)
        self._width = len(inputs) if any(term.order for term in terms) else 1
        for term in terms:
            start = numbers.add(*term.coefficients, *[0.0] * (self._width - len(term.coefficients)))
            numbers.terms[variable.name, term.name] = slice(start, start + self._width)
        numbers.add(*[0.0] * self._width * unused)

    def defuzzify(self, heights: int) -> tuple[int, int]:
        """The slots of the value and the mass."""
        mass = self.builder.slots()
        total = self.builder.add(
            Op.TSK_SUM,
            mass=mass,
            first=heights,
            second=self._inputs,
            size=self.heights.count,
            width=self._width,
            address=self._matrix,
        )
        return self._divided(total, mass)

    def rule_outputs(self, heights: int) -> list[int]:
        """The slot of each consequent's z."""
        values, width = self.builder.numbers.values, self._width
        terms = [
            self.builder.add(Op.LINEAR, first=self._inputs, size=width, address=row)
            for row in range(self._matrix, self._matrix + self.heights.count * width, width)
        ]
        return [terms[int(values[choice])] for choice in self._choices]


class TsukamotoAverage(_Average):
    def __init__(
        self, builder: ProgramBuilder, variable: TsukamotoVariable, consequents: list[Consequent]
    ) -> None:
        super().__init__(builder, variable, consequents)
        self.heights = Heights.separate(consequents)
        self._terms = builder.link(
            x for term in variable.terms for x in self._links(variable, term)
        )
        self._domain = builder.numbers.add(*variable.span)

    def defuzzify(self, heights: int) -> tuple[int, int]:
        total, z = self.builder.filled(Numbers.ZERO, 2), self.builder.slots()
        for strength, choice in enumerate(self._choices, heights):
            self._invert(heights, strength, choice, z)
            fire(self.builder, total, (product, strength, z), SUM)
            fire(self.builder, total + 1, (minimum, strength, strength), SUM)
        return self._divided(total, total + 1)

    def rule_outputs(self, heights: int) -> list[int]:
        return [self._invert(heights, *pair) for pair in enumerate(self._choices, heights)]

    def _links(self, variable: TsukamotoVariable, term: Term) -> tuple[int, ...]:
        """A term as the `write_inverse` kernel reads it."""
        shape, address = term.shape, self.builder.numbers.address_of(variable, term)
        if isinstance(shape, PointSet):
            return interpolation_of(shape), address, len(shape.points), term.complement, False
        assert isinstance(shape, Parametric)
        return INVERSES.index(shape.inverse), address, 0, term.complement, isinstance(shape, Normal)

    def _invert(self, heights: int, strength: int, choice: int, target: int | None = None) -> int:
        return self.builder.add(
            Op.INVERT,
            target,
            first=strength,
            log_scale=heights + self.heights.count,
            link=self._terms,
            choice=choice,
            address=self._domain,
        )
