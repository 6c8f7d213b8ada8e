"""Writing an FCL file.

No one file suits every tool: the standard puts ACCU in the rule block, and fuzzylite reads it only
with the output. So there are two dialects.
"""

import math
from collections.abc import Iterator

from fmltool.errors import ConversionError
from fmltool.formats.exchange.curves import as_fuzzylite, as_points
from fmltool.formats.exchange.draft import Curve, Draft, DraftBlock, DraftVariable
from fmltool.formats.exchange.exporter import export
from fmltool.formats.exchange.operators import spellings
from fmltool.formats.exchange.sampling import FINE
from fmltool.formats.exchange.target import (
    Target,
    fuzzylite_text,
    holds_fuzzylite_hedges,
    identifier,
    rule_text,
)
from fmltool.formats.exchange.text import write_number
from fmltool.formats.registry import Exported
from fmltool.formats.rule_text import TextRule
from fmltool.model import Defuzzifier, FuzzySystem, Interval, Modifier, SNorm, TNorm

_RESERVED_WORDS = """
    ACCU ACT ASUM BDIF BSUM COA COG COGF COGS COS COSINE DEFAULT DEFUZZIFY DMAX DMIN
    DSIGM EINSTEIN ENABLED END_DEFUZZIFY END_FUNCTION_BLOCK END_FUZZIFY END_OPTION END_OPTIONS
    END_RULEBLOCK END_VAR FUNCTION FUNCTION_BLOCK FUZZIFY GAUSS GAUSS2 GBELL HAMACHER LM LN LOCK MAX
    METHOD MIN MM NC NIPMAX NIPMIN NSUM OPTION OPTIONS PROBOR PROD RANGE REAL RM RULE RULEBLOCK SIGM
    SINGLETONS SUM TERM TRAPE TRIAN VAR VAR_INPUT VAR_OUTPUT"""
_RESERVED = frozenset(_RESERVED_WORDS.split())


def _legal_name(name: str) -> str:
    legal = identifier(name, ascii_only=True)
    return f"{legal}_" if legal.upper() in _RESERVED else legal


def _recast_for_fuzzylite(curve: Curve, domain: Interval) -> Curve:
    """Points where they are as good as a name. A lone number it would read as a constant degree."""
    upright = curve.kind in ("Singleton", "Rectangle")
    return as_fuzzylite(curve) if upright else as_points(curve, domain) or curve


def _recast_for_iec(curve: Curve, domain: Interval) -> Curve | None:
    return curve if curve.kind == "Singleton" and curve.height == 1 else as_points(curve, domain)


FUZZYLITE = Target(
    title="fuzzylite's FCL",
    operators=spellings("iec", "fcl_dialects") | {SNorm.SUM: "UnboundedSum"},
    recast=_recast_for_fuzzylite,
    holds_hedges=holds_fuzzylite_hedges,
    legal_name=_legal_name,
    name_key=str.upper,
    sampling_error=FINE,
    weighs_each_rule=True,  # fuzzylite 6 ignores ACCU under COGS
    hint="try --dialect iec or .fll, or keep the system as FML",
)
IEC = Target(
    title="standard FCL",
    operators=spellings("iec") | {Defuzzifier.MOM: "MM"},
    recast=_recast_for_iec,
    holds_hedges=lambda hedges: hedges == (Modifier.NOT,),
    legal_name=_legal_name,
    name_key=str.upper,
    sampling_error=10 * FINE,  # controllers have little memory for points
    has_singletons=True,
    has_linear_terms=False,
    hint="try --dialect fuzzylite or .fll, or keep the system as FML",
)
_DIALECTS = {"fuzzylite": FUZZYLITE, "iec": IEC}


def write(system: FuzzySystem, dialect: str | None = None) -> Exported:
    target = _DIALECTS.get(dialect or "fuzzylite")
    if target is None:
        raise ConversionError(f"FCL has no dialect {dialect!r}", hint="use fuzzylite or iec")
    exported = export(system, target)
    draft = exported.draft
    if dialect is None:
        draft.note("this is fuzzylite's FCL; for jFuzzyLogic or a PLC, use --dialect iec")
    return exported.printed_as(_Printer(draft, target).lines())


class _Printer:
    def __init__(self, draft: Draft, target: Target) -> None:
        self.draft, self.target, self.standard = draft, target, target is IEC
        self.outputs = {output.name: output for output in draft.outputs}

    def lines(self) -> Iterator[str]:
        if not self.standard:
            yield "// FCL in fuzzylite's dialect"
        yield f"FUNCTION_BLOCK {self.draft.name}"
        for keyword, variables in (("INPUT", self.draft.inputs), ("OUTPUT", self.draft.outputs)):
            yield from (
                "",
                f"VAR_{keyword}",
                *(f"  {v.name} : REAL;" for v in variables),
                "END_VAR",
            )
        for variable in self.draft.variables:
            keyword = "DEFUZZIFY" if variable.is_output else "FUZZIFY"
            yield from _block(keyword, variable.name, self._variable(variable))
        for block in self.draft.blocks:
            for name, accumulation, rules in self._by_accumulation(block):
                yield from _block("RULEBLOCK", name, self._rules(block, accumulation, rules))
        yield from ("", "END_FUNCTION_BLOCK")

    def _variable(self, variable: DraftVariable) -> Iterator[str]:
        for term in variable.terms:
            yield f"TERM {term.name} := {_definition(term.curve)}"
        if variable.is_output:
            yield from self._output_settings(variable)
        if variable.is_output or not self.standard:
            yield f"RANGE := ({' .. '.join(map(write_number, variable.range or ()))})"
        else:
            self.draft.note("the standard gives inputs no range; readers take that of the points")

    def _output_settings(self, output: DraftVariable) -> Iterator[str]:
        yield self._method("METHOD", output.defuzzifier or "", "defuzzifier", output.line)
        if output.defuzzifier == Defuzzifier.MOM and self.standard:
            self.draft.note("METHOD : MM is not in the standard, but jFuzzyLogic reads it")
        if output.accumulation and not self.standard:
            yield self._method("ACCU", output.accumulation, "accumulation", output.line)
        if math.isfinite(output.default) or not self.standard:
            yield f"DEFAULT := {write_number(output.default)}"
        else:
            yield "DEFAULT := 0"
            self.draft.note(f"the default {output.default:g} of {output.name!r} becomes 0")

    def _by_accumulation(
        self, block: DraftBlock
    ) -> Iterator[tuple[str, str | None, list[TextRule]]]:
        """In the standard a block has one ACCU, for all the outputs that it concludes."""
        if not self.standard:
            yield block.name, None, block.rules
            return
        groups: dict[str, list[TextRule]] = {}
        for rule in block.rules:
            methods = [self.outputs[c.variable].accumulation or SNorm.SUM for c in rule.conclusions]
            for method in dict.fromkeys(methods):
                own = tuple(
                    c for c, m in zip(rule.conclusions, methods, strict=True) if m == method
                )
                groups.setdefault(method, []).append(rule._replace(conclusions=own))
        for method, rules in groups.items():
            yield block.name + f"_{method}" * (len(groups) > 1), method, rules

    def _rules(
        self, block: DraftBlock, accumulation: str | None, rules: list[TextRule]
    ) -> Iterator[str]:
        if block.and_method or not block.or_method:
            yield self._method("AND", block.and_method or TNorm.MIN, "and-method", block.line)
        if block.or_method == SNorm.SUM and self.standard:
            self.target.refuse("an unbounded sum as the or-method", block.line)
        if block.or_method:
            yield self._method("OR", block.or_method, "or-method", block.line)
        if block.activation:
            yield self._method("ACT", block.activation, "activation", block.line)
        if accumulation:
            line = self.outputs[rules[0].conclusions[0].variable].line
            yield self._method("ACCU", accumulation, "accumulation", line)
        separator = ", " if self.standard else " and "
        for number, rule in enumerate(rules, 1):
            text = rule_text(rule, upper_case=self.standard, separator=separator)
            yield f"RULE {number} : {text}"

    def _method(self, key: str, keyword: str, role: str, line: int | None) -> str:
        return f"{key} : {self.target.operator(keyword, role, line)}"


def _block(keyword: str, name: str, statements: Iterator[str]) -> Iterator[str]:
    yield from ("", f"{keyword} {name}", *(f"  {each};" for each in statements), f"END_{keyword}")


def _definition(curve: Curve) -> str:
    numbers = list(map(write_number, curve.parameters))
    if curve.kind == "Discrete":
        return " ".join(f"({x}, {y})" for x, y in zip(numbers[::2], numbers[1::2], strict=True))
    return numbers[0] if curve.kind in ("Constant", "Singleton") else fuzzylite_text(curve)
