"""Writing a `.fis` file that runs in both MATLAB and Octave, or on request in one of them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from fmltool.common.text import single_spaced
from fmltool.errors import ConversionError
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftVariable
from fmltool.formats.exchange.curves import as_corners, has_name, spelled
from fmltool.formats.exchange.exporter import export
from fmltool.formats.exchange.target import FUZZYLITE_WORDS, Target
from fmltool.formats.exchange.text import WEIGHTED, spellings, write_number, write_numbers
from fmltool.formats.fis.reader import AGREED_HEDGES, note_maxima
from fmltool.formats.registry import Exported
from fmltool.formats.rule_text import Compound, Proposition, TextRule, hedged, joined, propositions
from fmltool.model import Connector, Defuzzifier, FuzzySystem, Interval, Modifier, SNorm, TNorm

_HUNDREDTHS = {hedges: hundredths for hundredths, hedges in AGREED_HEDGES.items()}
# Quotes would end the name; the other signs cut a line apart in one reader or another.
_UNSAFE = re.compile(r"""['"=:,;\[\]%#\\]|//""")


def _recast(curve: Curve, domain: Interval) -> Curve | None:
    named = has_name(curve, "fis") and curve.kind != "Discrete"  # only fuzzylite has points
    return as_corners(curve, domain) or (curve if named else None)


def _without_negation(hedges: tuple[str, ...]) -> tuple[str, ...]:
    return hedges[1:] if hedges[:1] == (Modifier.NOT,) else hedges


def _legal_name(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    legal = single_spaced(_UNSAFE.sub("_", printable)) or "unnamed"
    return f"{legal}_" if legal in FUZZYLITE_WORDS else legal


_MATLAB = Target(
    title="a .fis file",
    operators=spellings("matlab"),
    recast=_recast,
    holds_hedges=lambda hedges: _without_negation(hedges) in _HUNDREDTHS,
    legal_name=_legal_name,
    sampling_error=None,
    complements_conclusions=True,
    weighs_each_rule=True,
    has_one_defuzzifier=True,
    hint=".fll holds more, and FML holds all",
)


_BOTH = replace(_MATLAB, legal_name=lambda name: _legal_name(name).replace(" ", "_"))
_TARGETS = {None: _BOTH, "matlab": _MATLAB, "octave": replace(_BOTH, operators=spellings("octave"))}


def write(system: FuzzySystem, dialect: str | None = None) -> Exported:
    """The dialect `matlab` keeps blanks in names, and `octave` has more norms."""
    if dialect not in _TARGETS:
        raise ConversionError(f".fis has no dialect {dialect!r}", hint="use matlab or octave")
    target = _TARGETS[dialect]
    draft = export(system, target)
    if dialect is None:
        _split_probor_rules(draft)
    writer = _RuleWriter(draft)
    rules = [line for rule in draft.rules for line in writer.lines(rule)]
    if dialect != "matlab":
        _note_octave(draft, dialect)
        if len(rules) == 1 and draft.outputs[0].defuzzifier not in WEIGHTED:
            draft.note("the one rule is repeated with the weight 0, since Octave needs two")
            rules += writer.lines(draft.rules[0]._replace(weight=0))
    lines = list(_system_lines(draft, len(rules), target))
    for role, variables in (("Input", draft.inputs), ("Output", draft.outputs)):
        for number, variable in enumerate(variables, 1):
            if variable.is_output:
                _keep_default(variable, draft)
            lines += ("", f"[{role}{number}]", *_variable_lines(variable))
    note_maxima(draft)
    if dialect is None and not "".join(lines).isascii():
        draft.note("fuzzylite 6 cannot read names outside ASCII")
    return target.file(draft, [*lines, "", "[Rules]", *rules])


def _split_probor_rules(draft: Draft) -> None:
    """The two tools share no name for probor. Where rules add up, a OR b is a + (NOT a)·b."""
    summed = all(
        each.accumulation == SNorm.SUM or each.defuzzifier in WEIGHTED for each in draft.outputs
    )
    methods = {method for b in draft.blocks for method in (b.and_method, b.or_method, b.activation)}
    if not summed or methods - {None, TNorm.PROD} != {SNorm.PROBOR}:
        return
    draft.note("each rule with 'or' is split into rules with 'and', so that Octave runs it too")
    for block in draft.blocks:
        rules, block.rules = block.rules, []
        block.and_method, block.or_method = TNorm.PROD, None
        for rule in rules:
            top = rule.condition
            either = isinstance(top, Compound) and top.connector == Connector.OR
            operands = top.operands if isinstance(top, Compound) and either else (top,)
            for place, operand in enumerate(operands):
                earlier = [hedged(each, Modifier.NOT) for each in operands[:place]]
                block.rules.append(
                    rule._replace(condition=joined(Connector.AND, [*earlier, operand]))
                )


def _note_octave(draft: Draft, dialect: str | None) -> None:
    """Say what Octave's toolkit cannot run, or gets wrong."""
    methods = [block.or_method for block in draft.blocks]
    methods += (each.accumulation for each in draft.outputs if each.defuzzifier not in WEIGHTED)
    draft.note("Octave fails on inputs outside their range, and where no rule fires")
    if dialect is None and SNorm.PROBOR in methods:
        draft.note("Octave does not know MATLAB's probor; --dialect octave writes algebraic_sum")
    if draft.outputs[0].defuzzifier == Defuzzifier.COA:
        draft.note("Octave's bisector is faulty, and will give other outputs")
    for kind, numbers, _ in (term.curve for each in draft.variables for term in each.terms):
        if kind == "Bell" and numbers[2] % 1:
            draft.note("Octave will refuse the bells whose slope is not a whole number")
        if kind == "SigmoidDifference" and numbers[1] != numbers[2]:
            draft.note("where the second sigmoid of a dsigmf is the higher, Octave gives 0")


def _system_lines(draft: Draft, rule_count: int, target: Target) -> Iterator[str]:
    def sole(role: str, users: Sequence[DraftBlock | DraftVariable], unused: str) -> str:
        """The name of the one method that the whole system has in this role."""
        uses = {getattr(each, role.replace("-", "_")): each.line for each in users}
        names = [target.operator(method, role, line) for method, line in uses.items() if method]
        if len(names) > 1:
            target.refuse(f"more than one {role} ({' and '.join(names)})", list(uses.values())[-1])
        return names[0] if names else unused

    outputs, sugeno = draft.outputs, draft.outputs[0].defuzzifier in WEIGHTED
    yield from ("[System]", f"Name='{draft.name}'", f"Type='{'sugeno' if sugeno else 'mamdani'}'")
    yield from ("Version=2.0", f"NumInputs={len(draft.inputs)}", f"NumOutputs={len(outputs)}")
    yield f"NumRules={rule_count}"
    yield f"AndMethod='{sole('and-method', draft.blocks, 'min')}'"
    yield f"OrMethod='{sole('or-method', draft.blocks, 'max')}'"
    yield f"ImpMethod='{sole('activation', draft.blocks, 'prod')}'"
    yield f"AggMethod='{sole('accumulation', [] if sugeno else outputs, 'sum')}'"
    yield f"DefuzzMethod='{sole('defuzzifier', outputs, 'centroid')}'"


def _keep_default(output: DraftVariable, draft: Draft) -> None:
    """Where no rule fires MATLAB gives the middle of the range. A Sugeno range is free."""
    left, right = output.range or (0.0, 1.0)
    if output.defuzzifier in WEIGHTED and math.isfinite(output.default):
        radius = max(right - output.default, output.default - left)
        output.range = output.default - radius, output.default + radius
    elif not math.isclose(output.default, middle := left / 2 + right / 2):
        draft.note(
            f"the default {output.default:g} of {output.name!r} is lost: "
            f"where no rule fires, MATLAB gives {middle:g}, the middle of the range"
        )


def _variable_lines(variable: DraftVariable) -> Iterator[str]:
    yield f"Name='{variable.name}'"
    yield f"Range=[{write_numbers(variable.range or ())}]"
    yield f"NumMFs={len(variable.terms)}"
    for number, term in enumerate(variable.terms, 1):
        function, numbers = spelled(term.curve, "fis")
        yield f"MF{number}='{term.name}':'{function}',[{write_numbers(numbers)}]"


class _RuleWriter:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.inputs = [variable.name for variable in draft.inputs]
        self.outputs = [variable.name for variable in draft.outputs]
        self.numbers = {
            variable: {term: number for number, term in enumerate(terms, 1)}
            for variable, terms in draft.term_names.items()
        }

    def lines(self, rule: TextRule) -> Iterator[str]:
        """One line, or more if the rule concludes one output more than once."""
        conditions = propositions(rule.condition)
        connector = 1
        if isinstance(rule.condition, Compound):
            connector += rule.condition.connector == Connector.OR
            if len(conditions) != len(rule.condition.operands):
                _BOTH.refuse("a condition that mixes 'and' and 'or', or their methods", rule.line)
        indexes = {each.variable: self._index(each) for each in conditions}
        if len(indexes) < len(conditions):
            _BOTH.refuse("two clauses on one variable in a rule", rule.line)
        before = " ".join(indexes.get(name, "0") for name in self.inputs)
        concluded = (
            [self._index(each) for each in rule.conclusions if each.variable == name]
            for name in self.outputs
        )
        for after in zip_longest(*concluded, fillvalue="0"):
            yield f"{before}, {' '.join(after)} ({write_number(rule.weight)}) : {connector}"

    def _index(self, proposition: Proposition) -> str:
        hedges = _without_negation(proposition.hedges)
        sign = "-" if hedges != proposition.hedges else ""
        fraction = f".{_HUNDREDTHS[hedges]:02}" if hedges else ""
        if sign and proposition.variable in self.outputs:
            self.draft.note(
                "a negative index of an output is the term's complement in MATLAB and Octave; "
                "fuzzylite negates the rule's strength instead"
            )
        if hedges:
            message = f"the hedge '{' '.join(hedges)}' is written as the fraction {fraction}"
            self.draft.note(f"{message} of an index: Octave and fuzzylite read it, MATLAB does not")
        return f"{sign}{self.numbers[proposition.variable][proposition.term]}{fraction}"
