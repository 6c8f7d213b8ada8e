"""Features that JFML 1.3, the reference implementation, computes differently."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, cast

from fmltool.formats.fml.dialects import MISPRINTS, NAMESPACE
from fmltool.formats.fml.parsing import Element, line_of
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Bell,
    Circular,
    Clause,
    Combination,
    CustomShape,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Inference,
    Junction,
    Modifier,
    Output,
    Plain,
    PointSet,
    Rule,
    RuleBase,
    Sigmoid,
    SNorm,
    Term,
    TNorm,
    TskVariable,
    TsukamotoVariable,
)
from fmltool.model.diagnostics import Diagnostic, warning

_HEDGES: dict[str | None, str] = {
    Modifier.SOMEWHAT: "always 1",
    Modifier.MORE_OR_LESS: "always 1",
    Modifier.PLUS: "the unchanged degree",
    Modifier.NORM: "the unchanged degree",
    Modifier.SELDOM: "1 up to a degree of 0.5 and 0 above",
    Modifier.INTENSIFY: "a wrong value above a degree of 0.5",
    Modifier.SLIGHTLY: "another, lower curve",
    Modifier.ABOVE: "always 0",
    Modifier.BELOW: "always 0",
}
_NORMS: dict[str, tuple[str, str]] = {
    TNorm.HPROD: ("values above 1", "use PROD or MIN"),
    TNorm.EPROD: ("values above 1 here", "use PROD or MIN"),
    SNorm.HSUM: ("NaN when both operands are 1", "use PROBOR or MAX"),
    SNorm.SUM: ("the result of MAX", "use BSUM if the sum stays below 1"),
}
_OUTPUT_METHODS: dict[str, tuple[str, str]] = {
    Defuzzifier.MOM: ("the midpoint of LM and RM", "keep to one summit, or use COG"),
    Defuzzifier.COA: (
        "other values when no rule fires, on a tie, or on a domain that ends at or below 0",
        "use COG",
    ),
    Defuzzifier.COGS: ("always the default value", "use COG, which also takes singletons"),
    Combination.WTSUM: ("always 0", "use WA if the strengths add up to 1"),
}
_CORRECTED = {misprint: norm for norm, misprint in MISPRINTS.items()}
_T_NORM_ATTRIBUTES = ("andMethod", "activationMethod", "t-norm")
_S_NORM_ATTRIBUTES = ("orMethod", "accumulation", "t-conorm")


def find_unportable(system: FuzzySystem, root: Element | None) -> Iterator[Diagnostic]:
    """`root` is the document, if the system came from FML: there, spelling matters too."""
    if root is not None:
        yield from _spellings(root)
    for variable in system.variables:
        if isinstance(variable, AxisVariable):
            for term in variable.terms:
                yield from _shape(term)
        elif isinstance(variable, AggregatedVariable):
            yield from _aggregated(variable, system)
    for output in system.outputs:
        yield from _output(output)
    for base in system.rule_bases:
        if any(_concludes_on(rule, FuzzyVariable, system) for rule in base.rules):
            yield from _norm(base.activation, base.line)
        for rule in base.rules:
            yield from _rule(rule, base, system)
    yield from _late_writers(system)
    if system.projection:
        message = "JFML ignores the projection, so it takes the components for its inputs"
        hint = "project the columns before JFML gets them"
        yield warning("jfml-structure", message, system.projection.line, hint)


def _spellings(root: Element) -> Iterator[Diagnostic]:
    if root.tag != f"{{{NAMESPACE}}}fuzzySystem":
        message = "JFML reads only <fuzzySystem> in the namespace of IEEE 1855"
        yield warning("jfml-dialect", message, line_of(root), "use `fmltool convert --strict`")
    for element in root.iter("*"):
        for name, value in cast(list[tuple[str, str]], element.items()):
            keyword = value.upper()
            if name in _T_NORM_ATTRIBUTES:
                keyword = _CORRECTED.get(keyword, keyword)
                is_misread = keyword in set(TNorm) - {TNorm.MIN}
            else:
                is_misread = name in _S_NORM_ATTRIBUTES and keyword in set(SNorm)
            if is_misread and keyword != value:
                message = f"JFML does not know {value!r} here, and falls back on another norm"
                yield warning("jfml-norm", message, line_of(element), f"write '{keyword}'")
            if name == "biasLast" and keyword == "TRUE":
                message = "JFML ignores 'biasLast', and takes the first value as the constant"
                yield warning("jfml-dialect", message, line_of(element), "put the constant first")


def _norm(method: str, line: int | None) -> Iterator[Diagnostic]:
    if method in _NORMS:
        result, hint = _NORMS[method]
        yield warning("jfml-norm", f"for '{method}' JFML gives {result}", line, hint)


def _hedges(clauses: Iterable[Clause]) -> Iterator[Diagnostic]:
    for clause in clauses:
        if clause.modifier in _HEDGES:
            message = f"for the hedge '{clause.modifier}' JFML gives {_HEDGES[clause.modifier]}"
            yield warning("jfml-hedge", message, clause.line, "use a term of the hedged shape")


def _tree(tree: Junction[Any]) -> Iterator[Diagnostic]:
    for junction in tree.junctions():
        yield from _norm(junction.method, junction.line)


def _shape(term: Term) -> Iterator[Diagnostic]:
    shape, faults = term.shape, []
    if isinstance(shape, Circular):
        yield from _tree(shape.tree)
        if any(leaf.complement for leaf in shape.tree.leaves()):
            faults.append(("ignores a termName's complement", "name a complemented term instead"))
    elif isinstance(shape, PointSet):
        if not shape.linear:
            faults.append(("draws straight lines between the points", "use more, linear points"))
        if len(set(shape.positions)) < len(shape.positions):
            faults.append(("may take the lower degree on a vertical edge", "slope it a little"))
    elif isinstance(shape, Bell | Sigmoid | CustomShape):
        faults.append(("gives a degree of 0 to the custom shape", "use a point set"))
    for fault, hint in faults:
        yield warning("jfml-shape", f"in {term.name!r} JFML {fault}", term.line, hint)


def _aggregated(variable: AggregatedVariable, system: FuzzySystem) -> Iterator[Diagnostic]:
    for term in variable.terms:
        yield from _tree(term.tree)
        yield from _hedges(term.tree.leaves())
        for clause in term.tree.leaves():
            owners = (v for v in system.variables if clause.term in v.term_index)
            if sum(1 for _ in owners) > 1:
                message = f"several variables have a term {clause.term!r}; here JFML mixes them up"
                yield warning("jfml-structure", message, clause.line, "give it a name of its own")
    later = system.variables[system.variables.index(variable) :]
    has_slopes = any(
        term.order for v in system.outputs if isinstance(v, TskVariable) for term in v.terms
    )
    if has_slopes and any(each in system.inputs for each in later):
        message = f"in JFML {variable.name!r} takes up a TSK coefficient"
        yield warning("jfml-structure", message, variable.line, "move it after all inputs")


def _output(output: Output) -> Iterator[Diagnostic]:
    method = output.defuzzifier if isinstance(output, FuzzyVariable) else output.combination
    if method in _OUTPUT_METHODS:
        result, hint = _OUTPUT_METHODS[method]
        yield warning("jfml-output", f"for '{method}' JFML gives {result}", output.line, hint)
    if isinstance(output, FuzzyVariable):
        yield from _norm(output.accumulation, output.line)
        yield from _mamdani_terms(output)
    elif isinstance(output, TsukamotoVariable):
        yield from _tsukamoto_terms(output)


def _mamdani_terms(output: FuzzyVariable) -> Iterator[Diagnostic]:
    left, right = output.span
    has_area = not all(term.is_singleton for term in output.terms)
    for term in output.terms:
        if term.is_singleton and has_area:
            message = f"JFML gives the singleton {term.name!r} a little weight beside the areas"
            yield warning("jfml-output", message, term.line, "make it a narrow triangle")
        positions = term.shape.positions if isinstance(term.shape, Plain) else ()
        if any(not left <= x <= right for x in positions):
            message = f"JFML counts the corners of {term.name!r} that lie outside the domain"
            yield warning("jfml-output", message, term.line, "widen the domain or trim the term")


def _tsukamoto_terms(output: TsukamotoVariable) -> Iterator[Diagnostic]:
    message = f"JFML keeps earlier firings of {output.name!r}, and gives NaN when no rule fires"
    yield warning("jfml-tsukamoto", message, output.line, "load the system anew for each input")
    for term in output.terms:
        points = term.shape.sorted_points if isinstance(term.shape, PointSet) else ()
        if term.complement:
            fault, hint = "inverts the complement wrongly", "use the opposite shape"
        elif term.endless:
            fault, hint = "gives NaN at a strength of 0", "use an S or Z shape"
        elif any(a == b for (_, a), (_, b) in pairwise(points)):
            fault, hint = "jumps or fails on the flat stretch", "remove the flat stretch"
        else:
            continue
        yield warning("jfml-tsukamoto", f"in {term.name!r} JFML {fault}", term.line, hint)


def _rule(rule: Rule, base: RuleBase, system: FuzzySystem) -> Iterator[Diagnostic]:
    yield from _hedges(rule.conditions)
    method = base.method_of(rule)
    if len(rule.conditions) > 1 and method != TNorm.EPROD:  # As an andMethod, EPROD is right.
        yield from _norm(method, rule.line)
    for clause in rule.all_conclusions:
        if clause.modifier:
            message = f"JFML ignores the hedge '{clause.modifier}' in a consequent"
            yield warning("jfml-hedge", message, clause.line, "use a term of the hedged shape")
    if not _concludes_on(rule, TskVariable, system):
        return
    if base.kind == Inference.ANYA:
        message = "JFML cannot load an AnYa rule with a TSK consequent"
        yield warning("jfml-structure", message, rule.line, "conclude on singletons instead")
    for clause in rule.conditions:
        if isinstance(system.by_name.get(clause.variable), AggregatedVariable):
            message = f"in a TSK rule JFML gives 0 for the aggregated term {clause.term!r}"
            yield warning("jfml-structure", message, clause.line, "spell out its conditions")


def _concludes_on(rule: Rule, kind: type, system: FuzzySystem) -> bool:
    return any(isinstance(system.by_name.get(c.variable), kind) for c in rule.all_conclusions)


def _late_writers(system: FuzzySystem) -> Iterator[Diagnostic]:
    """JFML runs rule bases in the order of the file."""
    numbered = [(n, rule) for n, base in enumerate(system.rule_bases) for rule in base.rules]
    last_writer = {clause.variable: n for n, rule in numbered for clause in rule.all_conclusions}
    for number, rule in numbered:
        for clause in rule.conditions:
            if last_writer.get(clause.variable, -1) >= number:
                message = f"JFML reads {clause.variable!r} here before all of its rules have fired"
                hint = "put the rules that conclude on it in an earlier rule base"
                yield warning("jfml-structure", message, clause.line, hint)
