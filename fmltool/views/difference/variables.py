"""The variables and terms that came, went or changed."""

from collections.abc import Iterator

import numpy as np

from fmltool.common.text import abridged, counted, number
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    DataCloud,
    FuzzyVariable,
    Parametric,
    PointSet,
    Role,
    Term,
    TskVariable,
    TsukamotoVariable,
    Variable,
    classes_of,
)
from fmltool.model.operators import SYNONYMS
from fmltool.views import phrases
from fmltool.views.curves import visible_range
from fmltool.views.difference.matching import Matching, Pair, rounded, terms_of
from fmltool.views.difference.report import Change

_MOST_NAMES = 6
_ALL_DIGITS = 12
_ROLES = {
    AggregatedVariable: "aggregate",
    DataCloud: "data cloud",
    TskVariable: "TSK output",
    TsukamotoVariable: "Tsukamoto output",
}


def variable_changes(matching: Matching) -> Iterator[Change]:
    kept = set(matching.variable_names.values())
    for variable in matching.a.variables:
        if variable.name not in kept:
            yield Change("variable", variable.name, _summary(variable), None)
    for variable in matching.b.variables:
        if variable.name not in matching.variable_names:
            yield Change("variable", variable.name, None, _summary(variable))
    for pair in matching.pairs:
        before, after = _settings(pair.a), _settings(pair.b)
        for setting in [setting for setting in before if setting in after]:
            if before[setting] != after[setting]:
                yield Change(
                    "variable", f"{pair.a.name}: {setting}", before[setting], after[setting]
                )
        yield from _term_changes(matching, pair)
    yield from _projection_changes(matching)


def remarks(matching: Matching) -> Iterator[str]:
    """What differs without changing the meaning."""
    variables = [f"{old} → {new}" for new, old in matching.variable_names.items() if old != new]
    terms = [f"{old} → {new}" for (_, new), old in matching.term_names.items() if old != new]
    units = [
        f"{pair.a.name}: {phrases.unit_of(pair.a) or 'none'} → {phrases.unit_of(pair.b) or 'none'}"
        for pair in matching.pairs
        if phrases.unit_of(pair.a) != phrases.unit_of(pair.b)
    ]
    for heading, items in (
        ("renamed variables", variables),
        ("renamed terms", terms),
        ("units", units),
    ):
        if items:
            yield f"{heading}: {abridged(items, _MOST_NAMES)}"
    ours, theirs = matching.a.input_names, tuple(map(matching.name_in_a, matching.b.input_names))
    if ours != theirs and set(ours) == set(theirs):
        yield "the inputs are in another order"


def _role(variable: Variable) -> str:
    if isinstance(variable, FuzzyVariable):
        return "Mamdani output" if variable.is_output else "input"
    return _ROLES[type(variable)]


def _summary(variable: Variable) -> str:
    terms = terms_of(variable)
    return _role(variable) + (f" with {counted(len(terms), 'term')}" if terms else "")


def _settings(variable: Variable) -> dict[str, str]:
    settings = {"role": _role(variable)}
    if isinstance(variable, DataCloud):
        return {"data": ", ".join(number(datum, _ALL_DIGITS) for datum in sorted(variable.data))}
    if isinstance(variable, AxisVariable):
        settings["domain"] = " to ".join(number(end, _ALL_DIGITS) for end in variable.span)
    if not isinstance(variable, AggregatedVariable) and variable.is_output:
        settings["method"] = phrases.method_of(variable)
        settings["default"] = number(variable.default, _ALL_DIGITS)
    if isinstance(variable, FuzzyVariable) and variable.is_output:
        settings["accumulation"] = str(SYNONYMS.get(variable.accumulation, variable.accumulation))
    if classes := classes_of(variable):
        settings["classes"] = ", ".join(classes.labels)
        settings["threshold"] = number(classes.threshold, _ALL_DIGITS)
    return settings


def _term_changes(matching: Matching, pair: Pair) -> Iterator[Change]:
    ours, theirs = terms_of(pair.a), terms_of(pair.b)
    kept = pair.same | pair.changed
    for place, term in enumerate(ours):
        if place in pair.same:
            continue
        name, before = f"{pair.a.name}: {term.name}", phrases.definition(term, matching.a)
        if place not in kept:
            yield Change("term", name, before, None)
            continue
        other = theirs[kept[place]]
        moved = share = degree = None
        if pair.curves and isinstance(pair.a, AxisVariable):
            degree = float(np.abs(pair.curves[0][place] - pair.curves[1][kept[place]]).max())
            moved = _largest_step(term, other)
            share = moved and abs(moved) / float(np.ptp(visible_range(pair.a)))
        after = phrases.definition(other, matching.b)
        yield Change("term", name, before, after, moved, share, degree)
    for place in sorted(set(range(len(theirs))) - set(kept.values())):
        after = phrases.definition(theirs[place], matching.b)
        yield Change("term", f"{pair.a.name}: {theirs[place].name}", None, after)


def _largest_step(before: Term, after: Term) -> float | None:
    ours, theirs = _lengths(before), _lengths(after)
    if type(before.shape) is not type(after.shape) or len(ours) != len(theirs):
        return None
    steps = (rounded(new - old) for old, new in zip(ours, theirs, strict=True))
    return max(steps, key=abs, default=0.0) or None


def _lengths(term: Term) -> list[float]:
    """The parameters that are measured along the axis."""
    if isinstance(term.shape, Parametric):
        parameters = zip(term.shape.parameters, term.shape.roles, strict=True)
        return [value for value, role in parameters if role in (Role.POSITION, Role.WIDTH)]
    return sorted(term.shape.positions) if isinstance(term.shape, PointSet) else []


def _projection_changes(matching: Matching) -> Iterator[Change]:
    ours, theirs = matching.a.projection, matching.b.projection
    if ours != theirs:
        before, after = (
            f"of {abridged(each.columns, _MOST_NAMES)}" if each else None for each in (ours, theirs)
        )
        after = "other weights" if before == after else after
        yield Change("variable", "projection", before, after)
