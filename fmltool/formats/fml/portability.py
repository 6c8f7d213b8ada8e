"""Features that JFML 1.3, the reference implementation, computes differently."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from fmltool import model
from fmltool.errors import Diagnostic, warning
from fmltool.formats.fml.dialects import CUSTOM_SHAPES, MISPRINTS, NAMESPACE
from fmltool.formats.fml.document import Element, line_of, show
from fmltool.formats.fml.extensions import VERSION_1_TAG
from fmltool.model import FuzzySystem, FuzzyVariable, Modifier, Rule, SNorm, Term, TNorm
from fmltool.model.sampling import underflowing_outputs
from fmltool.model.system import used_inputs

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
    model.Defuzzifier.MOM: ("the midpoint of LM and RM", "keep to one summit, or use COG"),
    model.Defuzzifier.COA: (
        "other values when no rule fires, on a tie, or on a domain that ends at or below 0",
        "use COG",
    ),
    model.Defuzzifier.COGS: ("always the default value", "use COG, which also takes singletons"),
    model.Combination.WTSUM: ("always 0", "use WA if the strengths add up to 1"),
}
_ROOT = f"{{{NAMESPACE}}}fuzzySystem"
_CORRECTED = {misprint: norm for norm, misprint in MISPRINTS.items()}
T_NORM_ATTRIBUTES = ("andMethod", "activationMethod", "t-norm")
_NORM_ATTRIBUTES = (*T_NORM_ATTRIBUTES, "orMethod", "accumulation", "t-conorm")
_T_NORMS_BUT_MIN, _S_NORMS = set[str](TNorm) - {TNorm.MIN}, set[str](SNorm)
_MOST_OFFSET = 1000
"""A domain's distance from 0, in widths. Beyond it, 32 bits blur JFML's 2,000 steps."""
_MOST_EXPONENT = 97
"""exp(-97) is the least 32-bit number that still has about three digits."""


def portability_notes(system: FuzzySystem, root: Element) -> list[str]:
    """For saving: the first difference of each kind. `root` is the document that is written."""
    first: dict[tuple[str, str | None], str] = {}
    for each in find_unportable(system, root):
        if each.code == "jfml-dialect" and root.tag != _ROOT:
            return [f"{each.message}; {each.hint}"]
        first.setdefault((each.code, each.hint), f"{each.message}; {each.hint}")
    return list(first.values())


def find_unportable(system: FuzzySystem, root: Element | None) -> Iterator[Diagnostic]:
    """`root` is the document, if the system came from FML: there, spelling matters too."""
    if root is not None:
        yield from _document(root)
    for variable in system.variables:
        if isinstance(variable, model.AxisVariable):
            for term in variable.terms:
                yield from _shape(term)
        elif isinstance(variable, model.AggregatedVariable):
            yield from _aggregated(variable, system)
    for output in system.outputs:
        yield from _output(output)
    for base in system.rule_bases:
        if any(_concludes_on(rule, FuzzyVariable, system) for rule in base.rules):
            yield from _norm(base.activation, base.line)
            if base.activation == TNorm.DRP:
                message = "under the activation 'DRP' JFML gives a weight to isolated peaks"
                yield warning("jfml-norm", message, base.line, "use PROD or MIN")
        for rule in base.rules:
            yield from _rule(rule, base, system)
    yield from _late_writers(system)
    yield from _single_precision(system)
    if system.projection:
        message = "JFML ignores the projection, so it takes the components for its inputs"
        hint = "project the columns before JFML gets them"
        yield warning("jfml-structure", message, system.projection.line, hint)


def _document(root: Any) -> Iterator[Diagnostic]:
    """What JFML misreads in the markup. XPath keeps this quick in a large file."""
    if root.tag != _ROOT:
        message = "JFML reads only <fuzzySystem> in the namespace of IEEE 1855"
        yield warning("jfml-dialect", message, line_of(root), "use `fmltool convert --strict`")
    for value in (each for name in _NORM_ATTRIBUTES for each in root.xpath(f"//@{name}")):
        word = value.upper()
        if value.attrname in T_NORM_ATTRIBUTES:
            word, misread = _CORRECTED.get(word, word), _T_NORMS_BUT_MIN
        else:
            misread = _S_NORMS
        if word != value and word in misread:
            message = f"JFML does not know {str(value)!r} here, and falls back on another norm"
            yield warning("jfml-norm", message, line_of(value.getparent()), f"write '{word}'")
    for term in root.xpath("*/*/*[translate(@biasLast, 'TRUE', 'true') = 'true']"):
        message = "JFML ignores 'biasLast', and takes the first value as the constant"
        yield warning("jfml-dialect", message, line_of(term), "put the constant first")
    for variable in root.xpath("*/*[@domainright > 3e38][@domainleft > 0 or @type = 'output']"):
        message = f"JFML takes the placeholder domain of {variable.get('name')!r} literally"
        yield warning("jfml-dialect", message, line_of(variable), "use `fmltool convert --strict`")
    for element in root.xpath("(*|*[1]/*)[namespace-uri() != namespace-uri(/*)]"):
        message = f"JFML cannot load a system that holds the foreign element {show(element)}"
        ours = element.tag == VERSION_1_TAG
        hint = "save the file again with `fmltool convert`" if ours else "remove it for JFML"
        yield warning("jfml-structure", message, line_of(element), hint)
    names = Counter(root.xpath("*/*/*/@name"))
    for term in root.xpath("*/*/f:aggregatedFuzzyTerm//f:term", namespaces={"f": NAMESPACE}):
        if names[term.text] > 1:
            message = f"several variables have a term {term.text!r}; here JFML mixes them up"
            yield warning("jfml-structure", message, line_of(term), "give it a name of its own")


def _single_precision(system: FuzzySystem) -> Iterator[Diagnostic]:
    # The parts of a date are whole numbers, which 32 bits hold exactly.
    exact = {name for name, encoding in system.encodings.items() if encoding.part}
    harmless = exact | ({*system.encoded_names} - {*used_inputs(system)})
    for variable in (each for each in system.axis_variables if each.name not in harmless):
        left, right = variable.span
        if max(-left, right) > _MOST_OFFSET * (right - left):
            message = f"JFML's 32-bit numbers are too coarse for the range of {variable.name!r}"
            yield warning("jfml-output", message, variable.line, "shift it towards 0")
    for output in underflowing_outputs(system, _MOST_EXPONENT):
        message = f"far from all rules, JFML rounds their strengths to 0 and misses {output.name!r}"
        hint = "give it only inputs near the rules, or widen the Gaussians"
        yield warning("jfml-output", message, output.line, hint)


def _norm(method: str, line: int | None) -> Iterator[Diagnostic]:
    if method in _NORMS:
        result, hint = _NORMS[method]
        yield warning("jfml-norm", f"for '{method}' JFML gives {result}", line, hint)


def _hedges(clauses: Iterable[model.Clause]) -> Iterator[Diagnostic]:
    for clause in clauses:
        if clause.modifier in _HEDGES:
            message = f"for the hedge '{clause.modifier}' JFML gives {_HEDGES[clause.modifier]}"
            yield warning("jfml-hedge", message, clause.line, "use a term of the hedged shape")


def _tree(tree: model.Junction[Any]) -> Iterator[Diagnostic]:
    for junction in tree.junctions():
        yield from _norm(junction.method, junction.line)


def _shape(term: Term) -> Iterator[Diagnostic]:
    shape, faults = term.shape, []
    if isinstance(shape, model.Circular):
        yield from _tree(shape.tree)
        if any(leaf.complement for leaf in shape.tree.leaves()):
            faults.append(("ignores a termName's complement", "name a complemented term instead"))
    elif isinstance(shape, model.PointSet):
        if not shape.linear:
            faults.append(("draws straight lines between the points", "use more, linear points"))
        if len(set(shape.positions)) < len(shape.positions):
            faults.append(("may take the lower degree on a vertical edge", "slope it a little"))
    elif isinstance(shape, model.CustomShape) or shape.fml in CUSTOM_SHAPES:
        hint = "use point sets: --sample-shapes writes them for bells and sigmoids"
        faults.append(("throws an exception on the custom shape, or takes it as 0", hint))
    for fault, hint in faults:
        yield warning("jfml-shape", f"in {term.name!r} JFML {fault}", term.line, hint)


def _aggregated(variable: model.AggregatedVariable, system: FuzzySystem) -> Iterator[Diagnostic]:
    for term in variable.terms:
        yield from _tree(term.tree)
        yield from _hedges(term.tree.leaves())
    later = system.variables[system.variables.index(variable) :]
    if system.has_slopes and any(each in system.inputs for each in later):
        message = f"in JFML {variable.name!r} takes up a TSK coefficient"
        yield warning("jfml-structure", message, variable.line, "move it after all inputs")


def _output(output: model.Output) -> Iterator[Diagnostic]:
    method = output.defuzzifier if isinstance(output, FuzzyVariable) else output.combination
    if method in _OUTPUT_METHODS:
        result, hint = _OUTPUT_METHODS[method]
        yield warning("jfml-output", f"for '{method}' JFML gives {result}", output.line, hint)
    if isinstance(output, FuzzyVariable):
        yield from _norm(output.accumulation, output.line)
        yield from _mamdani_terms(output)
        if output.classes and output.classes.threshold:
            message = f"JFML ignores the threshold of {output.name!r}, and recognises every row"
            yield warning("jfml-output", message, output.line, "a threshold of 0 does the same")
    elif isinstance(output, model.TsukamotoVariable):
        yield from _tsukamoto_terms(output)


def _mamdani_terms(output: FuzzyVariable) -> Iterator[Diagnostic]:
    left, right = output.span
    has_area = not all(term.is_singleton for term in output.terms)
    for term in output.terms:
        if term.is_singleton and has_area:
            message = f"JFML gives the singleton {term.name!r} a little weight beside the areas"
            yield warning("jfml-output", message, term.line, "make it a narrow triangle")
        positions = term.shape.positions if isinstance(term.shape, model.Plain) else ()
        if any(not left <= x <= right for x in positions):
            message = f"JFML counts the corners of {term.name!r} that lie outside the domain"
            yield warning("jfml-output", message, term.line, "widen the domain or trim the term")


def _tsukamoto_terms(output: model.TsukamotoVariable) -> Iterator[Diagnostic]:
    message = f"JFML keeps earlier firings of {output.name!r}, and gives NaN when no rule fires"
    yield warning("jfml-tsukamoto", message, output.line, "load the system anew for each input")
    for term in output.terms:
        points = term.shape.sorted_points if isinstance(term.shape, model.PointSet) else ()
        if term.complement:
            fault, hint = "inverts the complement wrongly", "use the opposite shape"
        elif term.endless:
            fault, hint = "gives NaN at a strength of 0", "use an S or Z shape"
        elif any(a == b for (_, a), (_, b) in pairwise(points)):
            fault, hint = "jumps or fails on the flat stretch", "remove the flat stretch"
        else:
            continue
        yield warning("jfml-tsukamoto", f"in {term.name!r} JFML {fault}", term.line, hint)


def _rule(rule: Rule, base: model.RuleBase, system: FuzzySystem) -> Iterator[Diagnostic]:
    yield from _hedges(rule.conditions)
    method = base.method_of(rule)
    if len(rule.conditions) > 1 and method != TNorm.EPROD:  # As an andMethod, EPROD is right.
        yield from _norm(method, rule.line)
    for clause in rule.all_conclusions:
        if clause.modifier:
            message = f"JFML ignores the hedge '{clause.modifier}' in a consequent"
            yield warning("jfml-hedge", message, clause.line, "use a term of the hedged shape")
    if not _concludes_on(rule, model.TskVariable, system):
        return
    if base.kind == model.Inference.ANYA:
        message = "JFML cannot load an AnYa rule with a TSK consequent"
        yield warning("jfml-structure", message, rule.line, "conclude on singletons instead")
    for clause in rule.conditions:
        if isinstance(system.by_name.get(clause.variable), model.AggregatedVariable):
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
