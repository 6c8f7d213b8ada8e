"""From a draft that was read to a system."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fmltool import model
from fmltool.common.text import UniqueNames
from fmltool.errors import FormatError
from fmltool.formats import rule_text
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.curves import (
    Definition,
    Exact,
    Formula,
    constant,
    definition_of,
    product,
)
from fmltool.formats.exchange.sampling import sample
from fmltool.formats.exchange.text import (
    FUZZYLITE_HEDGES,
    WEIGHTED,
    check_rule_count,
    excerpt,
    linear_coefficients,
)
from fmltool.formats.registry import Imported
from fmltool.formats.rule_text import Proposition, TextRule
from fmltool.model import FallingRamp, Interval, Junction, PointSet, RisingRamp, Term, TskTerm


def import_draft(draft: Draft) -> Imported:
    """The system. Hedges in the draft's conclusions act on the rule's strength, as in fuzzylite."""
    if not draft.inputs or not draft.outputs:
        lacking = "output" if draft.inputs else "input"
        line = draft.variables[-1].line if draft.variables else 1
        raise FormatError(f"the file declares no {lacking} variable", line=line)
    for disabled in (variable for variable in draft.variables if variable.disabled_at):
        message = f"the variable {disabled.name!r} is not enabled, which FML cannot say"
        raise FormatError(message, line=disabled.disabled_at, hint="enable it or remove it")
    variables = {variable.name: variable for variable in draft.variables}
    for block in draft.blocks:
        _check_rules(block, variables)
        parts = (_without_hedges(rule, variables, draft) for rule in block.rules)
        block.rules = [*chain.from_iterable(parts)]
    for output in filter(draft.merged_term, draft.outputs):
        if not _is_singletons(output):
            _merge_rules(output, variables, draft)
    imported = [
        import_output(each, draft)
        if each.is_output
        else model.FuzzyVariable(each.name, *import_axis(each, draft), line=each.line)
        for each in draft.variables
    ]
    blocks = [(block.rule_base, block.rules) for block in draft.blocks]
    system = _with_clipping(rule_text.assemble(imported, blocks, draft.name), draft)
    return Imported(system, draft.listed_notes())


def parse_texts(draft: Draft, *, left_to_right: bool = False) -> list[int | None]:
    """Parse the formulas and rules. Give the lines of rules that depend on precedence."""
    _check_unique(draft.variables, "variable")
    for variable in draft.variables:
        _check_unique(variable.terms, "term")
        variable.terms = [_linear(t, draft) if t.formula else t for t in variable.terms]
    texts = [text for block in draft.blocks for text in block.texts]
    if not texts:
        return []
    check_rule_count(len(texts), texts[-1].line)
    parser = rule_text.RuleParser(draft.term_names, FUZZYLITE_HEDGES, left_to_right=left_to_right)
    for block in draft.blocks:
        if block.disabled_at:
            draft.note("the rules of a block that is not enabled are left out", block.disabled_at)
        else:
            block.rules += [rule for text in block.texts for rule in parser.parse(*text)]
    return parser.needs_precedence


def _linear(term: DraftTerm, draft: Draft) -> DraftTerm:
    numbers = linear_coefficients(term.formula, [variable.name for variable in draft.inputs])
    if numbers is None:
        message = f"term {term.name!r} is the function {excerpt(term.formula)}"
        hint = "FML has only the functions that are linear in the inputs"
        raise FormatError(message, line=term.line, hint=hint)
    return DraftTerm(term.name, Curve("Linear", numbers), term.line)


def _check_unique(members: Iterable[DraftVariable | DraftTerm], what: str) -> None:
    seen = set()
    for member in members:
        if member.name in seen:
            message = f"the {what} {member.name!r} is declared twice"
            raise FormatError(message, line=member.line, hint="rules need a name for each")
        seen.add(member.name)


def complement_conclusions(draft: Draft) -> None:
    """Read a lone `not` in a Mamdani conclusion as MATLAB and IEC do: as the term's complement.

    It becomes a term of its own, since other FML tools ignore hedges in conclusions.
    """
    outputs = {each.name: each for each in draft.outputs if each.defuzzifier not in WEIGHTED}
    terms = {(name, term.name): term for name, each in outputs.items() for term in each.terms}

    def plain(old: Proposition) -> Proposition:
        if old.hedges != (model.Modifier.NOT,) or old.variable not in outputs:
            return old
        opposite = terms[old.variable, old.term]._replace(name=f"not_{old.term}", complement=True)
        return Proposition(old.variable, outputs[old.variable].with_helper(opposite))

    if any(each.hedges for rule in draft.rules for each in rule.conclusions):
        draft.substitute(plain)


def _with_clipping(system: model.FuzzySystem, draft: Draft) -> model.FuzzySystem:
    """Clip the locked inputs for which that makes a difference."""
    affected = [v for v in system.fuzzy_inputs if system.reads_outside(v)]
    names = {variable.name for variable in draft.inputs if variable.clipped_at}
    locked = [replace(variable, clipped=True) for variable in affected if variable.name in names]
    if locked and len(locked) == len(affected):
        return system.with_outside("clip")
    return system.with_variables(*locked)


def _check_rules(block: DraftBlock, variables: dict[str, DraftVariable]) -> None:
    for rule in block.rules:
        for part in rule_text.parts_of(rule.condition):
            if isinstance(part, rule_text.Compound) and not block.method_for(part.connector):
                message = f"the rule uses '{part.connector}', but no method is set for that"
                raise FormatError(message, line=rule.line)
            if isinstance(part, Proposition) and variables[part.variable].is_output:
                raise FormatError(
                    f"the output {part.variable!r} stands in a condition; such a chain reads the "
                    "strength of a term, where FML would read the defuzzified value",
                    line=rule.line,
                    hint="write out the conditions that lead to that term",
                )
        for conclusion in rule.conclusions + rule.otherwise:
            output = variables[conclusion.variable]
            if not output.is_output:
                raise FormatError(f"the rule concludes the input {output.name!r}", line=rule.line)
            if block.activation is None and output.defuzzifier not in (*WEIGHTED, None):
                message = f"the rule concludes {output.name!r}, but no implication is set"
                raise FormatError(message, line=rule.line, hint="most systems take the minimum")


def _without_hedges(
    rule: TextRule, variables: dict[str, DraftVariable], draft: Draft
) -> Iterator[TextRule]:
    """Move the hedges of conclusions onto the condition, since they act on its strength."""
    if not any(conclusion.hedges for conclusion in rule.conclusions + rule.otherwise):
        yield rule
        return
    if rule.otherwise:
        raise FormatError("a rule with 'else' cannot have hedged conclusions", line=rule.line)
    draft.note(
        "a hedge in a conclusion acts on the rule's strength, for that conclusion and those "
        "after it, as in fuzzylite",
        rule.line,
    )
    strength = _weighted_condition(rule, variables)
    for conclusion in rule.conclusions:
        strength = rule_text.hedged(strength, *conclusion.hedges)
        if len(strength.hedges) > rule_text.DEEPEST:
            raise FormatError(
                f"more than {rule_text.DEEPEST} hedges act on one strength", line=rule.line
            )
        yield TextRule(strength, (conclusion._replace(hedges=()),), line=rule.line)


def _merge_rules(output: DraftVariable, variables: dict[str, DraftVariable], draft: Draft) -> None:
    """Replace the rules that share a term of a weighted output by their accumulation."""
    strengths: dict[str, list[rule_text.Condition]] = {}
    for block in draft.blocks:
        kept = []
        for rule in block.rules:
            for each in rule.conclusions:
                if each.variable == output.name:
                    strength = _with_methods(_weighted_condition(rule, variables), block)
                    strengths.setdefault(each.term, []).append(strength)
            others = tuple(each for each in rule.conclusions if each.variable != output.name)
            if rule.otherwise:
                message = f"a rule has 'else', and {output.name!r} aggregates before it weighs"
                raise FormatError(message, line=rule.line, hint="write the else-part as a rule")
            kept += [rule._replace(conclusions=others)] if others else []
        block.rules = kept
    for term, shared in strengths.items():
        condition = rule_text.joined(model.Connector.OR, shared, output.accumulation)
        conclusion = Proposition(output.name, term)
        draft.blocks[-1].rules.append(TextRule(condition, (conclusion,), line=output.line))


def _with_methods(condition: rule_text.Condition, block: DraftBlock) -> rule_text.Condition:
    if isinstance(condition, Proposition):
        return condition
    method = condition.method or block.method_for(condition.connector)
    operands = tuple(_with_methods(each, block) for each in condition.operands)
    return condition._replace(operands=operands, method=method)


def _weighted_condition(rule: TextRule, variables: dict[str, DraftVariable]) -> rule_text.Condition:
    """The condition times the weight, which becomes a term of that degree everywhere."""
    if rule.weight == 1:
        return rule.condition
    host = variables[rule_text.propositions(rule.condition)[0].variable]
    level = Curve("Constant", (rule.weight,))
    name = host.with_helper(DraftTerm(f"weight_{rule.weight:g}", level, rule.line))
    return rule_text.joined(
        model.Connector.AND, [rule.condition, Proposition(host.name, name)], model.TNorm.PROD
    )


MOST_SAMPLED = 200
"""How many terms of one file may need approximating; each grows to hundreds of points."""


def import_axis(variable: DraftVariable, draft: Draft) -> tuple[tuple[Term, ...], Interval]:
    """The variable's terms, then the helper terms that they are combined from; and its domain."""
    definitions = [_definition(term, variable) for term in variable.terms]
    domain = _domain(variable, definitions, draft)
    names = UniqueNames(term.name for term in variable.terms)
    terms: list[Term] = []
    helpers: list[Term] = []

    def combined(name: str, shape: Exact, line: int | None) -> Term:
        """FML wants a term for each part of a combined shape."""
        if not isinstance(shape, Junction):
            return Term(name, shape, line=line)
        numbered = enumerate(shape.operands, 1)
        parts = [combined(names.claim(f"{name}_part{n}"), each, line) for n, each in numbered]
        helpers.extend(parts)
        references = tuple(model.TermName(part.name, line=line) for part in parts)
        tree = Junction(shape.connector, shape.method, references, line=line)
        return Term(name, model.Circular(tree), line=line)

    for term, definition in zip(variable.terms, definitions, strict=True):
        if isinstance(definition, Formula):
            definition = _approximate(definition, term, variable.name, domain, draft)
        made = combined(term.name, _at_height(definition, term.curve.height), term.line)
        terms.append(replace(made, complement=term.complement))
    # FML wants a term even on an input that only linear terms read.
    return (*terms, *helpers) or (Term("anything", constant(1.0)),), domain


def _definition(term: DraftTerm, variable: DraftVariable) -> Definition:
    kind, numbers, height = term.curve
    what = f"term {term.name!r} of {variable.name!r}"
    if kind == "Linear" or (kind == "Constant" and not 0 <= numbers[0] <= 1):
        message = f"{what} is {kind}, which only an output with a weighted defuzzifier can be"
        raise FormatError(message, line=term.line)
    if not 0 <= height <= 1:
        raise FormatError(f"{what} has the height {height:g}, outside 0 to 1", line=term.line)
    if kind == "Discrete" and not all(0 <= degree <= 1 for degree in numbers[1::2]):
        raise FormatError(f"{what} has a point whose degree is outside 0 to 1", line=term.line)
    definition = definition_of(term.curve)
    if any(map(math.isnan, numbers)) or not all(map(math.isfinite, extent_of(definition))):
        raise FormatError(f"{what} has a parameter that is not finite", line=term.line)
    if isinstance(definition, Formula) and len(set(definition.positions)) == 1:
        raise FormatError(f"{what} has no width", line=term.line)
    return definition


def extent_of(definition: Definition) -> list[float]:
    if isinstance(definition, Junction):
        return [x for leaf in definition.leaves() for x in leaf.extent]
    return list(definition.positions if isinstance(definition, Formula) else definition.extent)


def _domain(variable: DraftVariable, definitions: list[Definition], draft: Draft) -> Interval:
    left, right = variable.range or (-math.inf, math.inf)
    if math.isfinite(right - left):
        return left, right
    ends = [x for x in (left, right) if math.isfinite(x)]
    positions = [min(max(x, left), right) for each in definitions for x in extent_of(each)]
    outline = PointSet(tuple((x, 0.0) for x in ends + positions or [0.0]))
    span = model.AxisVariable(variable.name, (Term("", outline),)).span
    if variable.range:
        stated = f"{span[0]:g} to {span[1]:g}"
        message = f"the infinite range of {variable.name!r} becomes that of its terms, {stated}"
        draft.note(message, variable.line)
    return span


def _approximate(
    formula: Formula, term: DraftTerm, variable: str, domain: Interval, draft: Draft
) -> PointSet:
    draft.sampled += 1
    if draft.sampled > MOST_SAMPLED:
        message = f"more than the limit of {MOST_SAMPLED} terms have shapes that FML lacks"
        raise FormatError(message, line=term.line)
    with np.errstate(all="ignore"):  # far tails overflow on their way to 0
        sampled = sample(formula.function, (domain[0], *formula.positions, domain[1]))
    draft.note(f"FML has no {term.curve.kind}: {sampled.describe(term.name, variable)}", term.line)
    return sampled.shape


def _at_height(definition: Exact, height: float) -> Exact:
    if isinstance(definition, RisingRamp | FallingRamp) and definition.start < definition.end:
        # FML tools disagree on which way their ramps face, but not about points.
        low, high = float(definition.open_left), float(definition.open_right)
        definition = PointSet(((definition.start, low), (definition.end, high)))
    if height == 1:
        return definition
    if isinstance(definition, PointSet):
        return PointSet(tuple((x, y * height) for x, y in definition.points))
    return product(definition, constant(height))


_CONSTANT = ("Constant", "Singleton")
_MONOTONIC = (RisingRamp, FallingRamp, model.SCurve, model.ZCurve)


def import_output(output: DraftVariable, draft: Draft) -> model.Output:
    """A Mamdani, TSK or Tsukamoto output."""
    name, method, line = output.name, output.defuzzifier, output.line
    if method is None or not output.terms:
        lacking = "defuzzifier" if output.terms else "terms"
        raise FormatError(f"the output {name!r} has no {lacking}", line=line)
    _clip(output, draft)
    if _is_singletons(output):
        # A weighted defuzzifier counts constants outside the range, but a centroid would not.
        ends = [x for x in (*reach(output, []), *(output.range or ())) if math.isfinite(x)] or [0.0]
        margin = float(min(ends) == max(ends))
        output.range = min(ends) - margin, max(ends) + margin
        curves = (Curve("Singleton", term.curve.parameters) for term in output.terms)
        output.terms = [term._replace(curve=next(curves)) for term in output.terms]
        method = model.Defuzzifier.COG
    if method in WEIGHTED and any(t.curve.kind in (*_CONSTANT, "Linear") for t in output.terms):
        functions = tuple(_tsk_term(term, output, len(draft.inputs)) for term in output.terms)
        return model.TskVariable(name, functions, "", output.default, method, line=line)
    if method in WEIGHTED:
        terms, (_, domain) = tuple(_tsukamoto_terms(output, draft)), import_axis(output, draft)
        return model.TsukamotoVariable(name, terms, domain, "", output.default, method, line=line)
    if output.accumulation is None:
        message = f"the output {name!r} does not say how its rules are aggregated"
        raise FormatError(message, line=line, hint="most systems take the maximum")
    variable = model.FuzzyVariable(name, *import_axis(output, draft), "", output.default, line=line)
    return replace(variable, is_output=True, accumulation=output.accumulation, defuzzifier=method)


def _clip(output: DraftVariable, draft: Draft) -> None:
    """FML cannot clip an output, so only its default may lie outside the range."""
    if not (output.clipped_at and output.range):
        return
    left, right = output.range
    if not math.isnan(output.default):
        output.default = min(max(output.default, left), right)
    if output.defuzzifier in WEIGHTED:
        least, greatest = reach(output, draft.inputs)
        if least < left or right < greatest or output.defuzzifier == model.Combination.WTSUM:
            message = f"lock-range clips the output {output.name!r}, which FML cannot do"
            raise FormatError(message, line=output.clipped_at, hint="turn it off")


def _tsukamoto_terms(output: DraftVariable, draft: Draft) -> Iterator[Term]:
    for name, curve, line, *_ in output.terms:
        if not isinstance(shape := definition_of(curve), _MONOTONIC) or curve.height != 1:
            kind = curve.kind + " with a height" * (curve.height != 1)
            message = f"term {name!r} of {output.name!r} is a {kind} under a weighted defuzzifier"
            hint = "FML weighs constants, linear terms and, for Tsukamoto, ramps and S and Z shapes"
            raise FormatError(message, line=line, hint=hint)
        yield Term(name, shape, line=line)
    if draft.shared_term(output):
        message = f"each rule for {output.name!r} counts by itself, as in fuzzylite 6"
        draft.note(f"{message}; version 8 first adds up the rules that share a term", output.line)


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


def _is_singletons(output: DraftVariable) -> bool:
    """Whether a weighted output is the centroid of accumulated singletons."""
    constants = {term.curve.parameters for term in output.terms if term.curve.kind in _CONSTANT}
    distinct = len(constants) == len(output.terms)
    return output.merges_before_weighing and output.defuzzifier == model.Combination.WA and distinct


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
