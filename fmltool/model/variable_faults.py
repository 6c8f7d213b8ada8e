"""The faults that variables have by themselves, whatever the rules say."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from fmltool.common.text import counted
from fmltool.model.diagnostics import Diagnostic, Severity, error, warning
from fmltool.model.operators import (
    Combination,
    Defuzzifier,
    SNorm,
)
from fmltool.model.shape_faults import keyword_faults, term_faults
from fmltool.model.system import FuzzySystem, Projection
from fmltool.model.variables import (
    AxisVariable,
    Classes,
    DataCloud,
    FuzzyVariable,
    TskVariable,
    TsukamotoVariable,
    Variable,
)

Faults = Iterator[Diagnostic]


def name_faults(parts: Iterable[Any], what: str, where: str) -> Faults:
    lines: dict[str, int | None] = {}
    for part in parts:
        if not part.name:
            yield error("missing-name", f"a {what}{where} has no name", part.line, "give it one")
        elif part.name in lines:
            first = f" (first at line {lines[part.name]})" if lines[part.name] else ""
            message = f"{what} {part.name!r}{where} is defined again{first}"
            if what == "term":
                yield error("duplicate-term", message, part.line, "rename or remove one")
            else:
                yield error("duplicate-variable", message, part.line, "rename or remove one")
        lines.setdefault(part.name, part.line)


def variable_faults(variable: Variable, input_count: int) -> Faults:
    name, line = variable.name, variable.line
    if isinstance(variable, DataCloud):
        if not variable.data or not all(map(math.isfinite, variable.data)):
            message = f"data cloud {name!r} needs samples, all of them finite"
            yield error("bad-data-cloud", message, line, "give each <datum> a number")
        return
    if not variable.terms:
        fault = error("no-terms", f"variable {name!r} has no terms", line, "add a term")
        # An input without terms can still feed TSK consequents.
        harmless = isinstance(variable, FuzzyVariable) and not variable.is_output
        yield replace(fault, severity=Severity.WARNING) if harmless else fault
    yield from name_faults(variable.terms, "term", f" of {name!r}")
    if isinstance(variable, TskVariable | TsukamotoVariable):
        yield from keyword_faults(variable.combination, Combination, line)
    if isinstance(variable, TskVariable):
        yield from _tsk_faults(variable, input_count)
    if isinstance(variable, AxisVariable):
        left, right = variable.domain or (0, 1)
        if not (left < right and math.isfinite(right - left)):
            message = f"the domain of {name!r} runs from {left:g} to {right:g}"
            yield error("bad-domain", message, line, "give two finite ends, the lower one first")
        for term in variable.terms:
            yield from term_faults(term, variable)
    if isinstance(variable, FuzzyVariable) and variable.is_output:
        yield from _mamdani_faults(variable)
    if isinstance(variable, FuzzyVariable) and variable.classes:
        yield from _class_faults(variable, variable.classes)


def _tsk_faults(variable: TskVariable, input_count: int) -> Faults:
    for term in variable.terms:
        title, count = f"term {term.name!r} of {variable.name!r}", len(term.values)
        wanted = 1 + input_count * (term.order == 1)
        counts = f"{title} has {counted(count, 'value')}, but takes {wanted}"
        hint = "give the constant and then one value for each input"
        if term.order not in (0, 1):
            yield error("tsk-order", f"{title} has order {term.order}", term.line, "use 0 or 1")
        elif not all(map(math.isfinite, term.values)):
            message = f"{title} has a value that is not finite"
            yield error("bad-parameter", message, term.line, "give a finite number")
        elif count == 0 or (count > wanted and term.order):
            yield error("tsk-coefficients", counts, term.line, hint)
        elif count > wanted:
            message = f"{counts} at order 0, so the rest are ignored"
            yield warning("tsk-ignored-values", message, term.line, 'set order="1", or remove them')
        elif count < wanted:
            yield warning("tsk-missing-values", f"{counts}, so the rest are 0", term.line, hint)


def _mamdani_faults(output: FuzzyVariable) -> Faults:
    yield from keyword_faults(output.accumulation, SNorm, output.line)
    yield from keyword_faults(output.defuzzifier, Defuzzifier, output.line)
    if output.defuzzifier in (Defuzzifier.COG, Defuzzifier.COGS, Defuzzifier.COA):
        points = [t for t in output.terms if t.is_singleton]
        if 0 < len(points) < len(output.terms):
            message = (
                f"singleton {points[0].name!r} of {output.name!r} counts for nothing "
                "when a term with an area fires too"
            )
            hint = "make all terms singletons, or none"
            yield warning("singleton-beside-area", message, points[0].line, hint)


def _class_faults(output: FuzzyVariable, classes: Classes) -> Faults:
    places = {term.shape for term in output.terms if term.is_singleton}
    needs = {
        "to be an output": output.is_output,
        "a singleton in a place of its own for each term": len(places) == len(output.terms),
        "one label of its own for each term": (
            len(set(classes.labels)) == len(classes.labels) == len(output.terms)
        ),
        "a threshold between 0 and 1": 0 <= classes.threshold <= 1,
    }
    for need in (need for need, met in needs.items() if not met):
        message = f"{output.name!r} has classes, so it needs {need}"
        yield error("bad-classes", message, output.line, "correct it, or remove the classes")


def projection_faults(projection: Projection, system: FuzzySystem) -> Faults:
    columns, components = projection.columns, projection.components
    needs = {
        "columns with names of their own": all(columns) and 0 < len(set(columns)) == len(columns),
        "one component for each input": (
            sorted(part.variable for part in components) == sorted(v.name for v in system.inputs)
        ),
        "a finite offset, and one finite weight a column, in each component": all(
            len(part.weights) == len(columns)
            and all(map(math.isfinite, (part.offset, *part.weights)))
            for part in components
        ),
    }
    for need in (need for need, met in needs.items() if not met):
        message = f"the projection needs {need}"
        yield error("bad-projection", message, projection.line, "correct it, or train again")
