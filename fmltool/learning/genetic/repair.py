"""Closing the gaps between the terms of a starting system's inputs."""

from dataclasses import replace

import numpy as np

from fmltool.checks.coverage import (
    DOMAIN_END,
    Foot,
    Joint,
    Outline,
    exempt_variables,
    find_covered,
    find_gaps,
    find_joints,
    outline_of,
    outlines_of,
    with_handles,
)
from fmltool.learning.genetic.scope import Scope, movable_terms
from fmltool.learning.variables import shorten
from fmltool.model import FuzzySystem, FuzzyVariable, Interval, Plain, PointSet, Term

# How far a foot passes the point that it must reach, as a share of the room of one term. The
# smaller ones serve where the first would hide a neighbour.
_OVERLAPS = (0.1, 0.01, 0.0001)


def close_gaps(system: FuzzySystem, scope: Scope) -> tuple[FuzzySystem, list[str]]:
    """The system with its inputs' terms stretched over their gaps, and notes that say so."""
    exempt = exempt_variables(system)
    repaired, notes = [], []
    for variable in system.inputs:
        if not isinstance(variable, FuzzyVariable) or variable.name in exempt:
            continue
        gaps = find_gaps(variable) if variable.name in scope.inputs else []
        if not gaps:
            continue
        repaired.append(_without_gaps(variable, movable_terms(variable, scope)))
        left_open = find_gaps(repaired[-1])
        if closed := [gap for gap in gaps if gap not in left_open]:
            notes.append(f"closed the gap in {variable.name} {_places(closed)}")
        if left_open:
            reason = "it is frozen" if scope.is_frozen(variable) else "no term there can stretch"
            notes.append(f"left the gap in {variable.name} {_places(left_open)}, as {reason}")
    return system.with_variables(*repaired), notes


def _places(gaps: list[Interval]) -> str:
    return " and ".join(f"at {a:g}" if a == b else f"from {a:g} to {b:g}" for a, b in gaps)


def _without_gaps(variable: FuzzyVariable, movable: set[int]) -> FuzzyVariable:
    stuck = 0
    while len(gaps := _gap_joints(variable)) > stuck:
        attempts = (_bridged(variable, gaps[stuck], movable, overlap) for overlap in _OVERLAPS)
        if bridged := next((each for each in attempts if _is_better(each, variable)), None):
            variable = bridged
        else:
            stuck += 1
    return variable


def _is_better(attempt: FuzzyVariable, variable: FuzzyVariable) -> bool:
    return (
        outlines_of(attempt).keys() == outlines_of(variable).keys()
        and len(_gap_joints(attempt)) < len(_gap_joints(variable))
        and set(find_covered(attempt)) <= set(find_covered(variable))
    )


def _gap_joints(variable: FuzzyVariable) -> list[Joint]:
    """Singletons cannot stretch, so the terms on both sides of one meet across it."""
    outlines = outlines_of(variable)
    wide = {n: outline for n, outline in outlines.items() if not variable.terms[n].is_singleton}
    gaps = find_gaps(variable)
    return [
        joint
        for joint in find_joints(wide, variable.domain)
        if joint.is_gap and any(joint.ends.x <= left <= joint.begins.x for left, _ in gaps)
    ]


def _bridged(variable: FuzzyVariable, gap: Joint, movable: set[int], share: float) -> FuzzyVariable:
    """Both feet pass the middle of the gap; if only one can move, it goes all the way."""
    left, right = variable.span
    overlap = share * (right - left) / len(variable.terms)
    meeting = (gap.ends.x + gap.begins.x) / 2
    if gap.ends.term not in movable:
        meeting = gap.ends.x
    elif gap.begins.term not in movable:
        meeting = gap.begins.x
    terms = list(variable.terms)
    for foot, step in ((gap.ends, overlap), (gap.begins, -overlap)):
        if foot.term != DOMAIN_END and foot.term in movable:
            terms[foot.term] = _stretched(terms[foot.term], foot, meeting + step, overlap)
    return replace(variable, terms=tuple(terms))


def _stretched(term: Term, foot: Foot, x: float, precision: float) -> Term:
    outline, shape = outline_of(term), term.shape
    if outline is None or not isinstance(shape, Plain):
        return term
    handle = _handle_of(outline, foot.knot)
    handles = outline.handles.copy()
    moved = handles[handle] + (x - foot.x) / outline.weights[foot.knot, handle]
    handles[handle] = shorten(moved, precision, digits=2)
    if isinstance(shape, PointSet):
        # Further points at degree 0 make way.
        handles[:handle] = np.minimum(handles[:handle], handles[handle])
        handles[handle:] = np.maximum(handles[handle:], handles[handle])
    return replace(term, shape=with_handles(shape, handles))


def _handle_of(outline: Outline, knot: int) -> int:
    """The handle that moves a knot most, and if possible leaves the term's top where it is."""
    effect = np.abs(outline.weights[knot])
    apart_from_top = effect * ~outline.weights[list(outline.top)].any(axis=0)
    return int(np.argmax(apart_from_top if apart_from_top.any() else effect))
