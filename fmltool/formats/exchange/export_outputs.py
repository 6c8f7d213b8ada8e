"""Outputs whose terms are weighed: TSK, Tsukamoto, and singletons under a centroid."""

import math

from fmltool.common.text import UniqueNames
from fmltool.formats.exchange.draft import Curve, Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.exact_curves import exact_curve
from fmltool.formats.exchange.import_outputs import reach
from fmltool.formats.exchange.singletons import position_of
from fmltool.formats.exchange.target import Target
from fmltool.formats.rule_text import Statement
from fmltool.model import (
    Clause,
    FuzzyVariable,
    Interval,
    TskVariable,
    TsukamotoVariable,
)


class TskExporter:
    def __init__(self, variable: TskVariable, draft: Draft, target: Target) -> None:
        self.variable, self.draft, self.target = variable, draft, target

    def statement(self, clause: Clause) -> Statement:
        return Statement(clause.variable, clause.term)

    def finish(self, drafted: DraftVariable) -> None:
        inputs = self.draft.inputs
        for term in self.variable.terms:
            offset, *slopes = term.coefficients
            if any(slopes) and not self.target.has_linear_terms:
                what = f"the first-order TSK term {term.name!r} of {drafted.name!r}"
                self.target.refuse(what, term.line)
            curve = Curve("Constant", (offset,))
            if term.order and self.target.has_linear_terms:
                curve = Curve("Linear", (*slopes, *[0.0] * (len(inputs) - len(slopes)), offset))
            drafted.terms.append(DraftTerm(term.name, curve, term.line))
        drafted.range = _rounded_outwards(*reach(drafted, inputs))


class TsukamotoExporter:
    """Gives each firing a term of its own, since fuzzylite 8 merges those that share one."""

    def __init__(self, variable: TsukamotoVariable, target: Target) -> None:
        if not target.has_tsukamoto:
            target.refuse(f"the Tsukamoto output {variable.name!r}", variable.line)
        self.variable, self.target = variable, target
        self.names = UniqueNames()
        self.terms: list[DraftTerm] = []

    def statement(self, clause: Clause) -> Statement:
        term = self.variable.term(clause.term)
        curve = exact_curve(self.variable, term)
        if curve is None or curve.kind not in ("Ramp", "SShape", "ZShape"):
            what = f"the Tsukamoto term {term.name!r}, a {type(term.shape).__name__}"
            self.target.refuse(what, term.line, "it takes ramps and S and Z shapes only")
        self.terms.append(DraftTerm(self.names.claim(term.name), curve, term.line))
        return Statement(clause.variable, self.terms[-1].name)

    def finish(self, drafted: DraftVariable) -> None:
        drafted.terms = self.terms


class SingletonExporter:
    """The centroid of singletons is the weighted average of constants."""

    def __init__(self, variable: FuzzyVariable, target: Target) -> None:
        self.variable, self.target = variable, target
        self.terms: dict[float | None, DraftTerm] = {}
        left, right = variable.span
        for term in variable.terms:
            if (position := position_of(term)) is not None and left <= position <= right:
                # Singletons in one place accumulate as if they were one term.
                constant = DraftTerm(term.name, Curve("Constant", (position,)), term.line)
                self.terms.setdefault(position, constant)

    def statement(self, clause: Clause) -> Statement:
        term = self.variable.term(clause.term)
        if position_of(term) not in self.terms:
            self.target.refuse(f"the singleton {term.name!r} outside its domain", term.line)
        return Statement(clause.variable, self.terms[position_of(term)].name)

    def finish(self, drafted: DraftVariable) -> None:
        drafted.terms = list(self.terms.values())


def _rounded_outwards(least: float, greatest: float) -> Interval:
    """A range for a TSK output, which has none in FML."""
    if not math.isfinite(greatest - least):
        return -1.0, 1.0
    margin = 1.0 if least == greatest else 0.0
    return math.floor(least) - margin, math.ceil(greatest) + margin
