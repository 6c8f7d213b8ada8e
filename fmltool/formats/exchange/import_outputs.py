"""Which of FML's three kinds of output a drafted output is."""

import math

from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import recipe_of
from fmltool.formats.exchange.draft import Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.import_terms import import_axis
from fmltool.formats.exchange.operators import WEIGHTED
from fmltool.model import (
    Combination,
    FallingRamp,
    FuzzyVariable,
    Interval,
    Output,
    RisingRamp,
    SCurve,
    Singleton,
    SNorm,
    Term,
    TskTerm,
    TskVariable,
    TsukamotoVariable,
    ZCurve,
)

_CONSTANT = ("Constant", "Singleton")
_MONOTONIC = (RisingRamp, FallingRamp, SCurve, ZCurve)


def import_output(output: DraftVariable, draft: Draft) -> Output:
    if output.defuzzifier is None or not output.terms:
        lacking = "defuzzifier" if output.terms else "terms"
        raise FormatError(f"the output {output.name!r} has no {lacking}", line=output.line)
    if output.clipped_at and output.range and not math.isnan(output.default):
        output.default = min(max(output.default, output.range[0]), output.range[1])
    if output.defuzzifier not in WEIGHTED:
        return _mamdani(output, output.defuzzifier, draft)
    weighted = _weighted(output, output.defuzzifier, draft)
    _check_clipping(output, draft)
    return weighted


def reach(output: DraftVariable, inputs: list[DraftVariable]) -> Interval:
    """The least and greatest value that the terms of a weighted output can propose."""
    values: list[float] = []
    for kind, numbers, _ in (term.curve for term in output.terms):
        if kind != "Linear":
            values += numbers
            continue
        ranges = (each.range or (-math.inf, math.inf) for each in inputs)
        ends = [(p * a, p * b) for p, (a, b) in zip(numbers, ranges, strict=False) if p]
        offset = sum(numbers[len(inputs) :])
        values += (offset + sum(map(pick, ends)) for pick in (min, max))
    return min(values), max(values)


def _mamdani(output: DraftVariable, defuzzifier: str, draft: Draft) -> FuzzyVariable:
    if output.accumulation is None:
        message = f"the output {output.name!r} does not say how its rules are aggregated"
        raise FormatError(message, line=output.line, hint="most systems take the maximum")
    terms, domain = import_axis(output, draft)
    return FuzzyVariable(
        output.name,
        terms,
        domain,
        default=output.default,
        is_output=True,
        accumulation=output.accumulation,
        defuzzifier=defuzzifier,
        line=output.line,
    )


def _weighted(output: DraftVariable, method: str, draft: Draft) -> Output:
    constants = {term.curve.parameters for term in output.terms if term.curve.kind in _CONSTANT}
    distinct = len(constants) == len(output.terms)
    if output.merges_before_weighing and method == Combination.WA and distinct:
        return _singletons(output)
    if shared := draft.merged_term(output):
        raise FormatError(
            f"the output {output.name!r} aggregates the rules that share the term {shared!r} "
            "before it weighs them, which FML can do only for distinct constants",
            line=output.line,
            hint="set its aggregation to none, so that each rule counts",
        )
    if any(term.curve.kind in (*_CONSTANT, "Linear") for term in output.terms):
        input_count = len(draft.inputs)
        lines = tuple(_tsk_term(term, output, input_count) for term in output.terms)
        return TskVariable(output.name, lines, "", output.default, method, line=output.line)
    if draft.shared_term(output):
        message = f"each rule for {output.name!r} counts by itself, as in fuzzylite 6"
        draft.note(f"{message}; version 8 first adds up the rules that share a term", output.line)
    terms = tuple(_tsukamoto_term(term, output) for term in output.terms)
    _, domain = import_axis(output, draft)
    return TsukamotoVariable(
        output.name, terms, domain, "", output.default, method, line=output.line
    )


def _singletons(output: DraftVariable) -> FuzzyVariable:
    terms = [Term(t.name, Singleton(*t.curve.parameters), line=t.line) for t in output.terms]
    # A weighted defuzzifier counts constants outside the range, but a centroid would not.
    ends = [x for x in (*reach(output, []), *(output.range or ())) if math.isfinite(x)] or [0.0]
    left, right = min(ends), max(ends)
    return FuzzyVariable(
        output.name,
        tuple(terms),
        (left, right) if left < right else (left - 1, right + 1),
        default=output.default,
        is_output=True,
        accumulation=output.accumulation or SNorm.SUM,
        line=output.line,
    )


def _tsk_term(term: DraftTerm, output: DraftVariable, input_count: int) -> TskTerm:
    kind, numbers, _ = term.curve
    what = f"term {term.name!r} of {output.name!r}"
    if kind in _CONSTANT:
        return TskTerm(term.name, numbers, order=0, line=term.line)
    if kind != "Linear":
        raise FormatError(f"{what} is a {kind} among constant or linear terms", line=term.line)
    if len(numbers) not in (input_count, input_count + 1):
        wanted = f"{input_count} slopes and a constant"
        raise FormatError(f"{what} needs {wanted}, but has {len(numbers)} numbers", line=term.line)
    offset = numbers[input_count:] or (0.0,)
    return TskTerm(term.name, offset + numbers[:input_count], line=term.line)


def _tsukamoto_term(term: DraftTerm, output: DraftVariable) -> Term:
    shape = recipe_of(term.curve)
    if not isinstance(shape, _MONOTONIC) or term.curve.height != 1:
        kind = term.curve.kind + " with a height" * (term.curve.height != 1)
        raise FormatError(
            f"term {term.name!r} of {output.name!r} is a {kind} under a weighted defuzzifier",
            line=term.line,
            hint="FML weighs constants, linear terms and, for Tsukamoto, ramps and S and Z shapes",
        )
    return Term(term.name, shape, line=term.line)


def _check_clipping(output: DraftVariable, draft: Draft) -> None:
    if not (output.clipped_at and output.range):
        return
    least, greatest = reach(output, draft.inputs)
    inside = output.range[0] <= least and greatest <= output.range[1]
    if not inside or output.defuzzifier == Combination.WTSUM:
        message = f"lock-range clips the output {output.name!r}, which FML cannot do"
        raise FormatError(message, line=output.clipped_at, hint="turn it off")
