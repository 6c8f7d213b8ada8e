"""The terms that a file needs for each kind of variable."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NoReturn

from fmltool.common.text import UniqueNames
from fmltool.formats.exchange.curves import exact_curve, held_curves
from fmltool.formats.exchange.draft import Curve, Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.importer import reach
from fmltool.formats.exchange.sampling import sample_term
from fmltool.formats.exchange.target import Target
from fmltool.formats.rule_text import Proposition, hedged
from fmltool.model import (
    AxisVariable,
    Circular,
    Clause,
    CustomShape,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Interval,
    Modifier,
    Parametric,
    PointSet,
    Rectangle,
    SNorm,
    Term,
    TskVariable,
    TsukamotoVariable,
)
from fmltool.model.operators import SYNONYMS


class TermExporter:
    """Drafts the terms of one variable, as the rules ask for them."""

    def __init__(
        self, variable: AxisVariable, draft: Draft, target: Target, *, hold: bool = False
    ) -> None:
        """With `hold`, the terms must keep their end degrees outside the domain."""
        self.variable, self.draft, self.target, self.hold = variable, draft, target, hold
        self.names = UniqueNames(variable.term_index)
        self.drafted: dict[tuple[Term, str | None], DraftTerm] = {}
        self.propositions: dict[tuple[str, str | None], Proposition] = {}

    def proposition(self, clause: Clause) -> Proposition:
        """The clause, with its hedge and complement either stated or worked into a term."""
        key = clause.term, clause.modifier
        if key not in self.propositions:
            self.propositions[key] = self._proposition(self.variable.term(clause.term), clause)
        return self.propositions[key]

    def finish(self, drafted: DraftVariable) -> None:
        """List the terms in their first order, with those that no rule uses if that is exact."""
        shapes = (term.shape for term in self.variable.terms)
        parts = {leaf.name for s in shapes if isinstance(s, Circular) for leaf in s.tree.leaves()}
        used = {term.name for term, _ in self.drafted}
        for term in self.variable.terms:
            if term.name in parts and term.name not in used:
                continue
            if not self._exactly(term, None) and term.name not in used:
                what = f"term {term.name!r} of {self.variable.name!r}"
                self.draft.note(f"{what} is left out: no rule uses it, and it has no exact form")
        order = sorted(self.drafted, key=lambda key: self.variable.term_index[key[0].name])
        drafted.terms = [self.drafted[key] for key in order]

    def _proposition(self, term: Term, clause: Clause) -> Proposition:
        modifier = clause.modifier
        hedges = (modifier,) if modifier else ()
        stated: list[tuple[Term, str | None, tuple[str, ...]]] = [(term, None, hedges)]
        if term.complement:
            negated = hedged(Proposition("", "", (Modifier.NOT,)), *hedges).hedges
            stated.append((replace(term, complement=False), None, negated))
        stated = [way for way in stated if self._holds(way[2])]
        worked_in = [(term, modifier, ())]
        # Where hedges are an extension, as in .fis, a term that needs none is the better way.
        hedges_are_usual = modifier == Modifier.NOT or self.target.sampling_error
        ways = [*stated, *worked_in] if hedges_are_usual else [*worked_in, *stated]
        for attempt in (self._exactly, self._approximately):
            for base, baked, remaining in ways:
                if name := attempt(base, baked):
                    return Proposition(self.variable.name, name, remaining)
        return self._refuse(term, clause)

    def _refuse(self, term: Term, clause: Clause) -> NoReturn:
        if clause.modifier and self._exactly(replace(term, complement=False), None):
            self.target.refuse(f"the hedge '{clause.modifier}' in {str(clause)!r}", clause.line)
        what = f"term {term.name!r} of {self.variable.name!r}"
        self.target.refuse(f"the {_shape_name(term)} of {what}", term.line)

    def _holds(self, hedges: tuple[str, ...]) -> bool:
        if not hedges:
            return True
        if getattr(self.variable, "is_output", False):
            return self.target.complements_conclusions and hedges == (Modifier.NOT,)
        return self.target.holds_hedges(hedges)

    def _exactly(self, term: Term, modifier: str | None) -> str | None:
        if (term, modifier) in self.drafted:
            return self.drafted[term, modifier].name
        curve = exact_curve(self.variable, term, modifier)
        return curve and self._add(term, modifier, curve)

    def _approximately(self, term: Term, modifier: str | None) -> str | None:
        if not self.target.sampling_error or isinstance(term.shape, CustomShape):
            return None
        sampled = sample_term(self.variable, term, modifier, self.target.sampling_error)
        numbers = tuple(number for point in sampled.shape.points for number in point)
        name = self._add(term, modifier, Curve("Discrete", numbers))
        self.draft.sampled += 1
        self.draft.note(sampled.describe(name or term.name, self.variable.name))
        return name

    def _add(self, term: Term, modifier: str | None, curve: Curve) -> str | None:
        domain = self.variable.span
        curves = held_curves(curve, domain) if self.hold else [curve]
        recast = next(filter(None, (self.target.recast(each, domain) for each in curves)), None)
        if recast is None:
            return None
        if self.hold and not self.target.recast(curves[0], domain):
            self.draft.note(
                "terms that an end of an input's range cuts through keep their slope outside it, "
                "where fmltool holds their degree"
            )
        prefix = modifier or ("not" if term != self.variable.term(term.name) else None)
        name = self.names.claim(f"{prefix}_{term.name}") if prefix else term.name
        self.drafted[term, modifier] = DraftTerm(name, recast, term.line)
        return name


def _shape_name(term: Term) -> str:
    match term.shape:
        case CustomShape(name):
            return f"custom shape {name}"
        case Circular():
            return "circular definition"
        case PointSet(interpolation=interpolation):
            return f"{interpolation} point set"
    return f"shape {type(term.shape).__name__}"


class TskExporter:
    def __init__(self, variable: TskVariable, draft: Draft, target: Target) -> None:
        self.variable, self.draft, self.target = variable, draft, target

    def proposition(self, clause: Clause) -> Proposition:
        return Proposition(clause.variable, clause.term)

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

    def proposition(self, clause: Clause) -> Proposition:
        term = self.variable.term(clause.term)
        curve = exact_curve(self.variable, term)
        if curve is None or curve.kind not in ("Ramp", "SShape", "ZShape"):
            what = f"the Tsukamoto term {term.name!r}, a {type(term.shape).__name__}"
            self.target.refuse(what, term.line, "it takes ramps and S and Z shapes only")
        self.terms.append(DraftTerm(self.names.claim(term.name), curve, term.line))
        return Proposition(clause.variable, self.terms[-1].name)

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

    def proposition(self, clause: Clause) -> Proposition:
        term = self.variable.term(clause.term)
        if position_of(term) not in self.terms:
            self.target.refuse(f"the singleton {term.name!r} outside its domain", term.line)
        return Proposition(clause.variable, self.terms[position_of(term)].name)

    def finish(self, drafted: DraftVariable) -> None:
        drafted.terms = list(self.terms.values())


def _rounded_outwards(least: float, greatest: float) -> Interval:
    """A range for a TSK output, which has none in FML."""
    if not math.isfinite(greatest - least):
        return -1.0, 1.0
    margin = 1.0 if least == greatest else 0.0
    return math.floor(least) - margin, math.ceil(greatest) + margin


_SHARE_ON_THE_LEFT = {
    Defuzzifier.COG.value: 0.5,
    Defuzzifier.MOM.value: 0.5,
    Defuzzifier.LM.value: 0.0,
    Defuzzifier.RM.value: 1.0,
}
"""How much of a rectangle lies left of its singleton. No place keeps a bisector as it is."""

_CELLS = 100
"""MATLAB and fuzzylite sample in steps of this share of the range."""
_MOST_CELLS = 10


def position_of(term: Term) -> float | None:
    """Where the term is, if it is a singleton."""
    if term.complement or not isinstance(term.shape, Parametric):
        return None
    left, right = term.shape.support
    return left if left == right else None


def prepare_singletons(
    system: FuzzySystem, draft: Draft, target: Target
) -> tuple[FuzzySystem, set[str]]:
    """The system with rectangles where they are needed, and the outputs that become constants."""
    firings = _singleton_firings(system, draft)
    outputs = [v for v in system.outputs if isinstance(v, FuzzyVariable) and v.name in firings]
    weighed = {
        output.name
        for output in outputs
        if _defuzzifier(output) == Defuzzifier.COG
        and not (target.weighs_each_rule and _accumulates(output, firings[output.name]))
    }
    alike = all(v.name in weighed or isinstance(v, TskVariable) for v in system.outputs)
    if target.has_one_defuzzifier and not alike:
        weighed = set()
    missed = [each for each in outputs if each.name not in weighed and not target.has_singletons]
    return system.with_variables(*(_widened(each, draft, target) for each in missed)), weighed


def _singleton_firings(system: FuzzySystem, draft: Draft) -> dict[str, list[float | None]]:
    """For each output whose rules conclude only singletons, where each of them is."""
    firings: defaultdict[str, list[float | None]] = defaultdict(list)
    places = {
        (output.name, term.name): position_of(term)
        for output in system.outputs
        if isinstance(output, FuzzyVariable)
        for term in output.terms
    }
    for rule in system.rules:
        for clause in rule.all_conclusions:
            place = None if clause.modifier else places.get((clause.variable, clause.term))
            firings[clause.variable].append(place)
    for name, fired in firings.items():
        if None in fired and set(fired) != {None}:
            draft.note(f"tools that sample the output {name!r} will miss its singletons")
    return {name: fired for name, fired in firings.items() if None not in fired}


def _defuzzifier(output: FuzzyVariable) -> str:
    return SYNONYMS.get(output.defuzzifier, output.defuzzifier)


def _accumulates(output: FuzzyVariable, fired: list[float | None]) -> bool:
    return output.accumulation != SNorm.SUM and len(set(fired)) < len(fired)


def _widened(output: FuzzyVariable, draft: Draft, target: Target) -> FuzzyVariable:
    left, right = output.span
    places = {term.name: x for term in output.terms if (x := position_of(term)) is not None}
    gap = min((b - a for a, b in pairwise(sorted(set(places.values())))), default=math.inf)
    # A whole number of steps in the wider range, so that each rectangle gets as many samples.
    widths = (cells * (right - left) / (_CELLS - 2 * cells) for cells in range(1, _MOST_CELLS + 1))
    width = max((each for each in widths if each < gap), default=None)
    share = _SHARE_ON_THE_LEFT.get(_defuzzifier(output))
    if width is None or share is None or not all(left <= x <= right for x in places.values()):
        what = f"the singletons of {output.name!r} under the defuzzifier {output.defuzzifier}"
        target.refuse(f"{what}: its tools sample the output, and would miss them", output.line)
    draft.note(
        f"the singletons of {output.name!r} become rectangles {width:.3g} wide, in a range that "
        "is as much wider at each end, so that tools which sample the output find them"
    )
    blocks = {n: Rectangle(x - share * width, x + (1 - share) * width) for n, x in places.items()}
    terms = tuple(replace(term, shape=blocks.get(term.name, term.shape)) for term in output.terms)
    return replace(output, terms=terms, domain=(left - width, right + width))
