"""Doubts about variables and terms: gaps, covered terms, and what nothing uses."""

from collections.abc import Iterator

from fmltool.checks.coverage import exempt_variables, find_covered, find_gaps
from fmltool.checks.outlines import FAINT
from fmltool.common.text import exactly
from fmltool.model import AxisVariable, DataCloud, FuzzySystem, Interval
from fmltool.model.dependencies import dependency_graph, used_inputs
from fmltool.model.diagnostics import Diagnostic, note, warning

_MOST_PAIRS = 500_000
"""Of terms to compare, shared equally between the variables."""


def find_poor_coverage(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Where the terms break the constraints that tuning keeps."""
    exempt = exempt_variables(system)
    axes = [v for v in system.variables if isinstance(v, AxisVariable) and v.name not in exempt]
    for variable in axes:
        if variable.name not in system.output_names:
            yield from (_gap(variable, gap) for gap in find_gaps(variable))
        if len(variable.terms) ** 2 * len(axes) <= _MOST_PAIRS:
            yield from _covered_terms(variable)
        else:
            message = f"{variable.name!r} has too many terms to look for covered ones"
            yield note("partial-search", message, variable.line)


def _gap(variable: AxisVariable, gap: Interval) -> Diagnostic:
    has_tails = any(term.endless for term in variable.terms)
    left, right = (f"{x:.6g}" if has_tails else exactly(x) for x in gap)
    place = f"at {left}" if left == right else f"between {left} and {right}"
    degree = f"a degree of {FAINT} or more" if has_tails else "a degree above 0"
    hint = "widen the terms beside the gap until they overlap"
    if set(gap) & set(variable.span):
        hint = "give the outermost term a shoulder that reaches the end of the domain"
    return warning("gap", f"no term of {variable.name!r} has {degree} {place}", variable.line, hint)


def _covered_terms(variable: AxisVariable) -> Iterator[Diagnostic]:
    for lower, upper in find_covered(variable):
        message = f"the term {lower!r} of {variable.name!r} lies wholly under {upper!r}"
        hint = f"narrow {upper!r} or move {lower!r}, so that each is the highest somewhere"
        yield warning("covered-term", message, variable.term(lower).line, hint)


def find_unused(system: FuzzySystem) -> Iterator[Diagnostic]:
    """Variables that play no part, and the idle terms of the others."""
    if not system.rules:
        hint = "write some, or have `fmltool learn` find them in a table"
        yield warning("no-rules", "the system has no rules", system.line, hint)
        return
    graph = dependency_graph(system)
    concluded = {(c.variable, c.term) for rule in system.rules for c in rule.all_conclusions}
    read = {(c.variable, c.term) for rule in system.rules for c in rule.conditions}
    used = concluded.union(read, *graph.values())
    in_use = {name for name, term in used if term}.union(used_inputs(system, graph))
    if system.projection:
        in_use.update(variable.name for variable in system.inputs)
    idle_outputs = set(system.output_names) - {name for name, _ in concluded}
    for variable in system.variables:
        name = variable.name
        if name in idle_outputs:
            message = f"no rule concludes on the output {name!r}, so it is always its default"
            yield warning("unused-variable", message, variable.line, "add rules, or remove it")
        elif name not in in_use:
            message = f"no rule uses the variable {name!r}"
            yield warning("unused-variable", message, variable.line, "use it, or remove it")
        elif not isinstance(variable, DataCloud):
            for term in (term for term in variable.term_index if (name, term) not in used):
                message = f"no rule uses the term {term!r} of {name!r}"
                line = variable.term(term).line
                yield warning("unused-term", message, line, "use it, or remove it")
