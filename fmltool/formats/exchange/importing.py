"""From a draft that was read to a system."""

from collections.abc import Iterable, Iterator

from fmltool.errors import FormatError
from fmltool.formats.exchange.draft import Curve, Draft, DraftBlock, DraftTerm, DraftVariable
from fmltool.formats.exchange.import_outputs import import_output
from fmltool.formats.exchange.import_terms import import_axis
from fmltool.formats.exchange.operators import FUZZYLITE_HEDGES, WEIGHTED
from fmltool.formats.exchange.text import check_rule_count
from fmltool.formats.registry import Imported
from fmltool.formats.rule_assembly import assemble
from fmltool.formats.rule_text import (
    DEEPEST,
    Condition,
    Group,
    RuleParser,
    Statement,
    TextRule,
    hedged,
    statements,
)
from fmltool.model import Connector, FuzzyVariable, Modifier, RuleBase, SNorm, TNorm, Variable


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
        block.rules = [
            part for rule in block.rules for part in _without_hedges(rule, variables, draft)
        ]
    imported = [
        import_output(each, draft) if each.is_output else _input(each, draft)
        for each in draft.variables
    ]
    blocks = [(_rule_base(block), block.rules) for block in draft.blocks]
    return Imported(assemble(imported, blocks, draft.name), draft.listed_notes())


def parse_rules(draft: Draft) -> None:
    """Parse the rules that wait as text."""
    _check_unique(draft.variables, "variable")
    for variable in draft.variables:
        _check_unique(variable.terms, "term")
    texts = [text for block in draft.blocks for text in block.texts]
    if not texts:
        return
    check_rule_count(len(texts), texts[-1][1])
    parser = RuleParser(draft.term_names, FUZZYLITE_HEDGES)
    for block in draft.blocks:
        if block.disabled_at:
            draft.note("the rules of a block that is not enabled are left out", block.disabled_at)
        else:
            block.rules += [rule for text in block.texts for rule in parser.parse(*text)]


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

    def plain(conclusion: Statement) -> Statement:
        if conclusion.hedges != (Modifier.NOT,) or conclusion.variable not in outputs:
            return conclusion
        original = terms[conclusion.variable, conclusion.term]
        opposite = original._replace(name=f"not_{original.name}", complement=True)
        name = outputs[conclusion.variable].with_helper(opposite)
        return Statement(conclusion.variable, name)

    for block in draft.blocks:
        block.rules = [
            rule._replace(conclusions=tuple(map(plain, rule.conclusions))) for rule in block.rules
        ]


def _input(variable: DraftVariable, draft: Draft) -> Variable:
    imported = FuzzyVariable(variable.name, *import_axis(variable, draft), line=variable.line)
    if variable.clipped_at and not _is_held_anyway(imported, draft):
        message = f"lock-range of {variable.name!r} has no FML form"
        outside = "outside its range, curves and linear terms follow their formulas"
        draft.note(f"{message}; {outside}", variable.clipped_at)
    return imported


def _is_held_anyway(variable: FuzzyVariable, draft: Draft) -> bool:
    """Outside its domain most shapes keep the degree at its end, which is what clipping does."""
    linear = any(term.curve.kind == "Linear" for output in draft.outputs for term in output.terms)
    return not linear and not any(t.endless for t in variable.terms)


def _rule_base(block: DraftBlock) -> RuleBase:
    return RuleBase(
        (),
        name=block.name,
        and_method=block.and_method or TNorm.MIN,
        or_method=block.or_method or SNorm.MAX,
        activation=block.activation or TNorm.MIN,
        line=block.line,
    )


def _check_rules(block: DraftBlock, variables: dict[str, DraftVariable]) -> None:
    for rule in block.rules:
        _check_condition(rule.condition, block, variables, rule.line)
        for conclusion in rule.conclusions + rule.otherwise:
            output = variables[conclusion.variable]
            if not output.is_output:
                raise FormatError(f"the rule concludes the input {output.name!r}", line=rule.line)
            if block.activation is None and output.defuzzifier not in (*WEIGHTED, None):
                message = f"the rule concludes {output.name!r}, but no implication is set"
                raise FormatError(message, line=rule.line, hint="most systems take the minimum")


def _check_condition(
    condition: Condition, block: DraftBlock, variables: dict[str, DraftVariable], line: int | None
) -> None:
    if isinstance(condition, Group):
        if not (block.and_method if condition.connector == Connector.AND else block.or_method):
            message = f"the rule uses '{condition.connector}', but no method is set for that"
            raise FormatError(message, line=line)
        for operand in condition.operands:
            _check_condition(operand, block, variables, line)
    elif variables[condition.variable].is_output:
        raise FormatError(
            f"the output {condition.variable!r} stands in a condition; such a chain reads the "
            "strength of a term, where FML would read the defuzzified value",
            line=line,
            hint="write out the conditions that lead to that term",
        )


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
        strength = hedged(strength, *conclusion.hedges)
        if len(strength.hedges) > DEEPEST:
            raise FormatError(f"more than {DEEPEST} hedges act on one strength", line=rule.line)
        yield TextRule(strength, (conclusion._replace(hedges=()),), line=rule.line)


def _weighted_condition(rule: TextRule, variables: dict[str, DraftVariable]) -> Condition:
    """The condition times the weight, which becomes a term of that degree everywhere."""
    if rule.weight == 1:
        return rule.condition
    host = variables[statements(rule.condition)[0].variable]
    level = Curve("Constant", (rule.weight,))
    name = host.with_helper(DraftTerm(f"weight_{rule.weight:g}", level, rule.line))
    return Group(Connector.AND, (rule.condition, Statement(host.name, name)), method=TNorm.PROD)
