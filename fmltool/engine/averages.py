"""Compiling TSK and Tsukamoto outputs, which are weighted averages of their rules' proposals."""

from functools import partial

from fmltool.engine.curves import place
from fmltool.engine.firing import Aim, Heights
from fmltool.engine.kernels.linear import TERMS_AT_ONCE
from fmltool.engine.premises import Conclusion
from fmltool.engine.program import Firing, Op, Pair
from fmltool.engine.tape import Numbers, Tape, keyword
from fmltool.model import Combination, TskVariable, TsukamotoVariable


class _Average:
    heights: Heights

    def __init__(
        self, tape: Tape, variable: TskVariable | TsukamotoVariable, conclusions: list[Conclusion]
    ) -> None:
        self.tape = tape
        self.scale_free = (
            keyword(Combination, variable.combination, variable.line) == Combination.WA
        )
        self._choices = [tape.numbers.add(variable.term_index[c.clause.term]) for c in conclusions]
        for conclusion, choice in zip(conclusions, self._choices, strict=True):
            tape.numbers.choices[conclusion.premise.number, conclusion.place] = choice

    def _divided(self, total: int, mass: int) -> tuple[int, int]:
        return self.tape.pair(Pair.QUOTIENT, total, mass) if self.scale_free else total, mass


class TskOutput(_Average):
    """`inputs` is the slot of the constant 1. The slots of the inputs follow it."""

    def __init__(
        self,
        tape: Tape,
        variable: TskVariable,
        conclusions: list[Conclusion],
        inputs: int,
        input_count: int,
    ) -> None:
        super().__init__(tape, variable, conclusions)
        aims = [Aim(c, 0, choice) for c, choice in zip(conclusions, self._choices, strict=True)]
        idle = -len(variable.terms) % TERMS_AT_ONCE
        self.heights = Heights(aims, len(variable.terms) + idle, add=True)
        self._inputs = inputs
        self._width = 1 + input_count * any(term.order for term in variable.terms)
        self._matrix = len(tape.numbers.values)
        for term in variable.terms:
            padding = [0.0] * (self._width - len(term.coefficients))
            start = tape.numbers.add(*term.coefficients, *padding)
            tape.numbers.terms[variable.name, term.name] = slice(start, start + self._width)
        tape.numbers.add(*[0.0] * self._width * idle)

    def defuzzify(self, heights: int) -> tuple[int, int]:
        total = self.tape.add(
            Op.PROPOSE,
            self.tape.slots(2),
            kind=self.heights.count,
            first=heights,
            second=self._inputs,
            address=self._matrix,
            choice=self._width,
        )
        return self._divided(total, total + 1)

    def proposals(self, heights: int) -> list[int]:
        """The slot of each conclusion's z."""
        values, width = self.tape.numbers.values, self._width
        terms = [
            self.tape.add(Op.LINEAR, first=self._inputs, second=width, address=row)
            for row in range(self._matrix, self._matrix + self.heights.count * width, width)
        ]
        return [terms[int(values[choice])] for choice in self._choices]


class TsukamotoOutput(_Average):
    def __init__(
        self, tape: Tape, variable: TsukamotoVariable, conclusions: list[Conclusion]
    ) -> None:
        super().__init__(tape, variable, conclusions)
        aims = [Aim(c, index, Numbers.ZERO) for index, c in enumerate(conclusions)]
        self.heights = Heights(aims, len(aims), add=True)
        terms = [(*place(tape.numbers, variable, t), t.complement) for t in variable.terms]
        self._terms = tape.link(link for term in terms for link in term)
        self._domain = tape.numbers.add(*variable.span)

    def defuzzify(self, heights: int) -> tuple[int, int]:
        total, proposal = self.tape.filled(Numbers.ZERO, 2), self.tape.slots()
        add = partial(self.tape.add, Op.FIRE, address=Numbers.ONE)
        for strength, choice in enumerate(self._choices, heights):
            self._invert(heights, strength, choice, proposal)
            add(total, kind=Firing.MULTIPLY | Firing.ADD, first=strength, second=proposal)
            add(total + 1, kind=Firing.ADD, first=strength, second=strength)
        return self._divided(total, total + 1)

    def proposals(self, heights: int) -> list[int]:
        """The slot of each conclusion's z."""
        return [self._invert(heights, *pair) for pair in enumerate(self._choices, heights)]

    def _invert(self, heights: int, strength: int, choice: int, target: int | None = None) -> int:
        return self.tape.add(
            Op.INVERT,
            target,
            kind=heights + self.heights.count,
            first=strength,
            second=self._terms,
            address=self._domain,
            choice=choice,
        )
