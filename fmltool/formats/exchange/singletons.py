"""Outputs of singletons, which a tool that samples its output would miss.

Under a centroid they become the constants of a weighted average. Otherwise they become rectangles
of one width: their areas and summits stand in the same ratios, so the output does not change.
"""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from fmltool.formats.exchange.draft import Draft
from fmltool.formats.exchange.target import Target
from fmltool.model import (
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Parametric,
    Rectangle,
    SNorm,
    Term,
    TskVariable,
)
from fmltool.model.operators import SYNONYMS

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
