"""The terms that a file needs for each kind of variable."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from fmltool.common.text import UniqueNames, shortened
from fmltool.formats.exchange import Curve, Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.curves import exact_curve, held_curves
from fmltool.formats.exchange.importer import reach
from fmltool.formats.exchange.sampling import sample_term
from fmltool.formats.exchange.target import Target
from fmltool.formats.rule_text import Proposition, hedged
from fmltool.model import AxisVariable, Clause, FuzzySystem, FuzzyVariable, Term, TskVariable
from fmltool.model.operators import SYNONYMS, Defuzzifier, Modifier, SNorm
from fmltool.model.shapes import Circular, CustomShape, Parametric, Rectangle

Namer = Callable[[Clause], Proposition]
"""Says a clause in the file's terms, and drafts any term that this needs."""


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

    def __call__(self, clause: Clause) -> Proposition:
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
        if modifier and self._exactly(replace(term, complement=False), None):
            self.target.refuse(f"the hedge '{modifier}' in {str(clause)!r}", clause.line)
        shape = shortened(str(term.shape), 80)
        what = f"the shape of term {term.name!r} of {self.variable.name!r}, which is {shape}"
        return self.target.refuse(what, term.line)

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


def tsk_terms(variable: TskVariable, drafted: DraftVariable, draft: Draft, target: Target) -> Namer:
    for term in variable.terms:
        offset, *slopes = term.coefficients
        curve = Curve("Constant", (offset,))
        if term.order and target.has_linear_terms:
            curve = Curve("Linear", (*slopes, *[0.0] * (len(draft.inputs) - len(slopes)), offset))
        elif any(slopes):
            target.refuse(f"the first-order TSK term {term.name!r} of {drafted.name!r}", term.line)
        drafted.terms.append(DraftTerm(term.name, curve, term.line))
    least, greatest = reach(drafted, draft.inputs)  # FML gives a TSK output no range
    margin = 1.0 if least == greatest else 0.0
    drafted.range = -1, 1
    if math.isfinite(greatest - least):
        drafted.range = math.floor(least) - margin, math.ceil(greatest) + margin
    return lambda clause: Proposition(clause.variable, clause.term)


def tsukamoto_terms(variable: AxisVariable, drafted: DraftVariable, target: Target) -> Namer:
    """Gives each firing a term of its own, since fuzzylite 8 merges those that share one."""
    if not target.has_tsukamoto:
        target.refuse(f"the Tsukamoto output {variable.name!r}", variable.line)
    names = UniqueNames()

    def proposition(clause: Clause) -> Proposition:
        term = variable.term(clause.term)
        curve = exact_curve(variable, term)
        if curve is None or curve.kind not in ("Ramp", "SCurve", "ZCurve"):
            what = f"the Tsukamoto term {term.name!r}, a {type(term.shape).__name__}"
            target.refuse(what, term.line, "it takes ramps and S and Z shapes only")
        drafted.terms.append(DraftTerm(names.claim(term.name), curve, term.line))
        return Proposition(clause.variable, drafted.terms[-1].name)

    return proposition


def singleton_terms(variable: AxisVariable, drafted: DraftVariable, target: Target) -> Namer:
    """The centroid of singletons is the weighted average of constants."""
    names: dict[float | None, str] = {}  # singletons in one place accumulate as one term
    left, right = variable.span
    for term in variable.terms:
        if (x := position_of(term)) is not None and left <= x <= right and x not in names:
            names[x] = term.name
            drafted.terms.append(DraftTerm(term.name, Curve("Constant", (x,)), term.line))

    def proposition(clause: Clause) -> Proposition:
        term = variable.term(clause.term)
        if position_of(term) not in names:
            target.refuse(f"the singleton {term.name!r} outside its domain", term.line)
        return Proposition(clause.variable, names[position_of(term)])

    return proposition


_SHARE_ON_THE_LEFT = {"COG": 0.5, "MOM": 0.5, "LM": 0.0, "RM": 1.0}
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
    """The system with rectangles where they are needed, and the outputs that become constants.

    A tool that samples its output would miss singletons. Under a centroid they become the constants
    of a weighted average. Otherwise they become equal rectangles, which give the same output.
    """
    firings: defaultdict[str, list[Clause]] = defaultdict(list)
    for rule in system.rules:
        for clause in rule.all_conclusions:
            firings[clause.variable].append(clause)
    outputs, weighed = [], set()
    for output in (each for each in system.outputs if isinstance(each, FuzzyVariable)):
        places = {term.name: position_of(term) for term in output.terms}
        fired = [None if each.modifier else places[each.term] for each in firings[output.name]]
        if fired and None not in fired:
            outputs.append(output)
            accumulates = output.accumulation != SNorm.SUM and len(set(fired)) < len(fired)
            centroid = output.defuzzifier in (Defuzzifier.COG, Defuzzifier.COGS)
            if centroid and not (target.weighs_each_rule and accumulates):
                weighed.add(output.name)
        elif set(fired) - {None}:
            draft.note(f"tools that sample the output {output.name!r} will miss its singletons")
    alike = all(v.name in weighed or isinstance(v, TskVariable) for v in system.outputs)
    if target.has_one_defuzzifier and not alike:
        weighed = set()
    missed = [each for each in outputs if each.name not in weighed and not target.has_singletons]
    return system.with_variables(*(_widened(each, draft, target) for each in missed)), weighed


def _widened(output: FuzzyVariable, draft: Draft, target: Target) -> FuzzyVariable:
    left, right = output.span
    places = {term.name: x for term in output.terms if (x := position_of(term)) is not None}
    gap = min((b - a for a, b in pairwise(sorted(set(places.values())))), default=math.inf)
    # A whole number of steps in the wider range, so that each rectangle gets as many samples.
    widths = (cells * (right - left) / (_CELLS - 2 * cells) for cells in range(1, _MOST_CELLS + 1))
    width = max((each for each in widths if each < gap), default=None)
    share = _SHARE_ON_THE_LEFT.get(SYNONYMS.get(output.defuzzifier, output.defuzzifier))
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
