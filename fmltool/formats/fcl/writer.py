"""Writing an FCL file.

No one file suits every tool. The standard and jFuzzyLogic put ACCU in the rule block, and fuzzylite
reads it only with the output; each has its own names for shapes and methods.
"""

import math
from collections.abc import Iterator
from functools import partial

from fmltool.errors import ConversionError
from fmltool.formats.exchange import Curve, Draft, DraftBlock, DraftVariable
from fmltool.formats.exchange.curves import as_fuzzylite, as_points, definition_of, has_name
from fmltool.formats.exchange.exporter import export
from fmltool.formats.exchange.sampling import FINE
from fmltool.formats.exchange.target import Target, curve_text, identifier, rule_text
from fmltool.formats.exchange.text import DUALS, spellings, write_number
from fmltool.formats.fcl import syntax
from fmltool.formats.fcl.syntax import FUZZYLITE, IEC
from fmltool.formats.registry import Exported
from fmltool.formats.rule_text import TextRule
from fmltool.model import Defuzzifier, FuzzySystem, Interval, Modifier, SNorm, TNorm

_RESERVED_WORDS = """
    ABS ACCU ACT ASUM BDIF BSUM COA COG COGF COGS COS COSINE DEFAULT DEFUZZIFY DMAX DMIN DSIGM
    EINSTEIN ENABLED END_DEFUZZIFY END_FUNCTION_BLOCK END_FUZZIFY END_OPTION END_OPTIONS
    END_RULEBLOCK END_VAR EXP FUNCTION FUNCTION_BLOCK FUZZIFY GAUSS GAUSS2 GBELL HAMACHER LM LN
    LOCK LOG MAX METHOD MIN MM NC NIPMAX NIPMIN NSUM OPTION OPTIONS PROBOR PROD RANGE REAL RM
    RULE RULEBLOCK SIGM SIN SINGLETONS SUM TAN TERM TRAPE TRIAN VAR VAR_INPUT VAR_OUTPUT"""
_RESERVED = frozenset(_RESERVED_WORDS.split())


def _legal_name(name: str) -> str:
    legal = identifier(name, ascii_only=True)
    return f"{legal}_" if legal.upper() in _RESERVED else legal


def _is_negation(hedges: tuple[str, ...]) -> bool:
    return hedges == (Modifier.NOT,)


def _recast_for_fuzzylite(curve: Curve, domain: Interval) -> Curve | None:
    """Points where they are as good as a name. A lone number it would read as a constant degree."""
    vertical = curve.kind in ("Singleton", "Rectangle", "binary")
    points = None if vertical else as_points(curve, domain)
    return points or as_fuzzylite(curve, domain)


def _recast_for_iec(curve: Curve, domain: Interval) -> Curve | None:
    return curve if curve.kind == "Singleton" and curve.height == 1 else as_points(curve, domain)


def _recast_for_jfuzzylogic(curve: Curve, domain: Interval) -> Curve | None:
    excess = curve._replace(kind="SigmoidExcess")
    if curve.kind == "SigmoidDifference" and definition_of(excess) == definition_of(curve):
        curve = excess
    crossed = curve.kind == "GaussianProduct" and curve.parameters[0] > curve.parameters[2]
    return as_points(curve, domain) or (curve if has_name(curve, "fcl") and not crossed else None)


_target = partial(
    Target,
    legal_name=_legal_name,
    name_key=str.upper,
    hint="try another --dialect or .fll, or keep the system as FML",
)
_TARGETS = {
    IEC: _target(
        title="standard FCL",
        operators=spellings(IEC) | {Defuzzifier.MOM: "MM"},
        recast=_recast_for_iec,
        holds_hedges=_is_negation,
        sampling_error=10 * FINE,  # controllers have little memory for points
        has_singletons=True,  # the others have them only under COGS
        has_linear_terms=False,
        partners=DUALS,
    ),
    syntax.JFUZZYLOGIC: _target(
        title="jFuzzyLogic's FCL",
        operators=spellings(syntax.JFUZZYLOGIC),
        recast=_recast_for_jfuzzylogic,
        holds_hedges=_is_negation,
        partners=syntax.JFUZZYLOGIC_PARTNERS,
    ),
    FUZZYLITE: _target(
        title="fuzzylite's FCL",
        operators=spellings(FUZZYLITE),
        recast=_recast_for_fuzzylite,
        weighs_each_rule=True,  # fuzzylite 6 ignores ACCU under COGS
    ),
}
_ADVICE = {
    None: "this is fuzzylite's FCL; use --dialect jfuzzylogic for jFuzzyLogic, or iec for a PLC",
    IEC: "jFuzzyLogic refuses or misreads parts of standard FCL; for it, use --dialect jfuzzylogic",
}


def write(system: FuzzySystem, dialect: str | None = None) -> Exported:
    if dialect not in (None, *syntax.DIALECTS):
        raise ConversionError(
            f"FCL has no dialect {dialect!r}", hint=f"use {', '.join(syntax.DIALECTS)}"
        )
    target = _TARGETS[dialect or FUZZYLITE]
    draft = export(system, target)
    if dialect in _ADVICE:
        draft.note(_ADVICE[dialect])
    return target.file(draft, _Printer(draft, dialect or FUZZYLITE).lines())


class _Printer:
    def __init__(self, draft: Draft, dialect: str) -> None:
        self.draft, self.dialect, self.target = draft, dialect, _TARGETS[dialect]
        self.standard = dialect != FUZZYLITE
        """Whether the file has the standard's layout."""
        self.outputs = {output.name: output for output in draft.outputs}

    def lines(self) -> Iterator[str]:
        yield from (syntax.SIGNATURES[self.dialect], f"FUNCTION_BLOCK {self.draft.name}")
        yield from _block("VAR_INPUT", map(self._declaration, self.draft.inputs), "VAR")
        yield from _block("VAR_OUTPUT", map(self._declaration, self.draft.outputs), "VAR")
        for variable in self.draft.variables:
            keyword = "DEFUZZIFY" if variable.is_output else "FUZZIFY"
            yield from _block(f"{keyword} {variable.name}", self._variable(variable), keyword)
        for block in self.draft.blocks:
            groups = self._by_accumulation(block) if self.standard else {"": block.rules}
            for method, rules in groups.items():
                heading = f"RULEBLOCK {block.name}" + f"_{method}" * (len(groups) > 1)
                yield from _block(heading, self._rules(block, method, rules), "RULEBLOCK")
        yield from ("", "END_FUNCTION_BLOCK")

    def _declaration(self, variable: DraftVariable) -> str:
        ranged = self.dialect == syntax.JFUZZYLOGIC and not variable.is_output
        return f"{variable.name} : REAL" + f"; {_range(variable)}" * ranged

    def _variable(self, variable: DraftVariable) -> Iterator[str]:
        for term in variable.terms:
            yield f"TERM {term.name} := {self._definition(term.curve)}"
        if variable.is_output:
            yield from self._output_settings(variable)
        if variable.is_output or not self.standard:
            yield _range(variable)
        elif self.dialect == IEC:
            self.draft.note("the standard gives inputs no range; readers take that of the points")

    def _definition(self, curve: Curve) -> str:
        numbers = list(map(write_number, curve.parameters))
        if curve.kind == "Discrete":
            return " ".join(f"({x}, {y})" for x, y in zip(numbers[::2], numbers[1::2], strict=True))
        if curve.kind in ("Constant", "Singleton"):
            return numbers[0]
        if self.dialect == FUZZYLITE:
            return curve_text(curve)
        if curve.kind == "Linear":
            slopes = zip(self.draft.inputs, numbers, strict=False)
            parts = [f"({each.name} * {slope})" for each, slope in slopes if slope != "0"]
            return f"FUNCTION {' + '.join([*parts, numbers[-1]])}"
        return curve_text(curve, "fcl")

    def _output_settings(self, output: DraftVariable) -> Iterator[str]:
        method = self._method("METHOD", output.defuzzifier or "", "defuzzifier", output.line)
        functions = self.standard and any(term.curve.kind == "Linear" for term in output.terms)
        yield "METHOD : COGF" if functions else method
        if output.defuzzifier == Defuzzifier.MOM and self.dialect == IEC:
            self.draft.note("METHOD : MM is not in the standard")
        if output.accumulation and not self.standard:
            yield self._method("ACCU", output.accumulation, "accumulation", output.line)
        if math.isfinite(output.default) or not self.standard:
            yield f"DEFAULT := {write_number(output.default)}"
        else:
            yield "DEFAULT := 0"
            self.draft.note(f"the default {output.default:g} of {output.name!r} becomes 0")

    def _by_accumulation(self, block: DraftBlock) -> dict[str, list[TextRule]]:
        """In the standard a block has one ACCU, for all the outputs that it concludes."""
        methods = {name: each.accumulation or SNorm.SUM for name, each in self.outputs.items()}
        groups: dict[str, list[TextRule]] = {}
        for rule in block.rules:
            for method in dict.fromkeys(methods[each.variable] for each in rule.conclusions):
                own = tuple(each for each in rule.conclusions if methods[each.variable] == method)
                groups.setdefault(method, []).append(rule._replace(conclusions=own))
        return groups

    def _rules(self, block: DraftBlock, accumulation: str, rules: list[TextRule]) -> Iterator[str]:
        if block.or_method == SNorm.SUM and self.standard:
            self.target.refuse("an unbounded sum as the or-method", block.line)
        if block.and_method or not block.or_method:
            yield self._method("AND", block.and_method or TNorm.MIN, "and-method", block.line)
        if block.or_method:
            yield self._method("OR", block.or_method, "or-method", block.line)
        if block.activation:
            yield self._method("ACT", block.activation, "activation", block.line)
        if accumulation:
            line = self.outputs[rules[0].conclusions[0].variable].line
            accumulating = self._method("ACCU", accumulation, "accumulation", line)
            if self.dialect == syntax.JFUZZYLOGIC:
                self._check_jfuzzylogic_methods(block, accumulation)
                accumulating = accumulating.replace("ASUM", "PROBOR")
            yield accumulating
        word, separator = (str.upper, ", ") if self.standard else (str.lower, " and ")
        for number, rule in enumerate(rules, 1):
            yield f"RULE {number} : {rule_text(rule, word, separator)}"

    def _check_jfuzzylogic_methods(self, block: DraftBlock, accumulation: str) -> None:
        if block.or_method != syntax.JFUZZYLOGIC_PARTNERS.get(block.and_method or ""):
            pair = f"the and-method {block.and_method} with the or-method {block.or_method}"
            self.target.refuse(f"{pair} in one rule", block.line)
        if block.activation not in (None, TNorm.MIN, TNorm.PROD):
            self.target.refuse(f"the activation {block.activation}", block.line)
        if accumulation not in (SNorm.MAX, SNorm.BSUM, SNorm.PROBOR, SNorm.SUM):
            self.target.refuse(f"the accumulation {accumulation}", block.line)

    def _method(self, key: str, keyword: str, role: str, line: int | None) -> str:
        return f"{key} : {self.target.operator(keyword, role, line)}"


def _block(heading: str, statements: Iterator[str], keyword: str) -> list[str]:
    return ["", heading, *(f"  {each};" for each in statements), f"END_{keyword}"]


def _range(variable: DraftVariable) -> str:
    return f"RANGE := ({' .. '.join(map(write_number, variable.range or ()))})"
