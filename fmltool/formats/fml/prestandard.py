"""Writing the dialect of VisualFMLTool, which holds only a part of IEEE 1855."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count

from fmltool import model
from fmltool.common.text import listed
from fmltool.errors import ConversionError
from fmltool.formats.fml.dialects import SHAPE_TAGS, Dialect
from fmltool.formats.fml.serializer import OptionalAttributes, Serializer, XmlNode, node
from fmltool.model import Defuzzifier, FuzzySystem, FuzzyVariable, Inference, Rule, SNorm, TNorm

Obstacle = tuple[str, int | None]
"""A construct that the dialect cannot hold, and its line."""

_T_NORMS = (TNorm.MIN, TNorm.PROD)
_S_NORMS = (SNorm.MAX, SNorm.PROBOR)
_MODIFIERS = {None, *model.Modifier} - {model.Modifier.ANY, model.Modifier.SELDOM}
_ACCUMULATIONS: dict[str, str] = {SNorm.MAX: "MAX", SNorm.SUM: "SUM"}
_DEFUZZIFIERS: dict[str, str] = {
    **{name: name for name in (Defuzzifier.COG, Defuzzifier.COA, Defuzzifier.MOM)},
    Defuzzifier.COGS: "COG",
    "custom_WA": "WA",
    "custom_": "Custom",
}
_UNKNOWN_VARIABLES = {
    model.TsukamotoVariable: "the Tsukamoto output",
    model.AggregatedVariable: "the aggregated variable",
    model.DataCloud: "the data cloud",
}
_IRREGULAR_TAGS = {
    "piShape": "PIShape",
    "tskVariable": "TSKVariable",
    "tskTerm": "TSKTerm",
    "tskValue": "TSKValue",
}
_VARIABLE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*")


class PreStandardSerializer(Serializer):
    def system(self, system: FuzzySystem) -> XmlNode:
        bases = [self.rule_base(base, system) for base in system.rule_bases]
        children = [self.knowledge_base(system), *bases]
        return _capitalised(node("FuzzyController", children, name=system.name or None))

    def variable_attributes(
        self, variable: FuzzyVariable | model.TsukamotoVariable | model.TskVariable
    ) -> OptionalAttributes:
        attributes = super().variable_attributes(variable)
        if not isinstance(variable, FuzzyVariable):
            attributes["defuzzifier"] = attributes.pop("combination")
        elif variable.is_output:
            accumulation, defuzzifier = variable.accumulation, variable.defuzzifier
            attributes["accumulation"] = _ACCUMULATIONS.get(accumulation, accumulation)
            attributes["defuzzifier"] = _DEFUZZIFIERS.get(defuzzifier, defuzzifier)
        return attributes

    def shape(self, shape: model.Shape, monotonic: str) -> XmlNode:
        standard = super().shape(shape, monotonic)
        if isinstance(shape, model.PointSet) and shape.linear:
            return node("UserShape", standard.children * (2 if len(shape.points) == 1 else 1))
        attributes = [(name.replace("param", "Param"), text) for name, text in standard.attributes]
        return standard._replace(attributes=tuple(attributes))

    def rule_base(self, base: model.RuleBase, system: FuzzySystem) -> XmlNode:
        rules = map(self._plain_rule, base.rules)
        return node("RuleBase", rules, **self.rule_base_attributes(base), type=base.kind)

    def _plain_rule(self, rule: Rule) -> XmlNode:
        parts = [
            self.clauses("antecedent", "clause", rule.conditions),
            self.clauses("consequent", "clause", rule.conclusions),
        ]
        return node(
            "rule",
            parts,
            name=rule.name or None,
            connector=rule.connector,
            operator=rule.and_method if rule.connector == model.Connector.AND else rule.or_method,
            weight=self.number(rule.weight),
        )


def _capitalised(element: XmlNode) -> XmlNode:
    tag = _IRREGULAR_TAGS.get(element.tag) or element.tag[0].upper() + element.tag[1:]
    return XmlNode(
        tag, element.attributes, tuple(map(_capitalised, element.children)), element.text
    )


def refuse(found: Iterable[Obstacle]) -> None:
    lines: dict[str, int | None] = {}
    for construct, line in found:
        lines.setdefault(construct, line)
    if lines:
        raise ConversionError(
            f"the pre-standard dialect cannot hold {listed(lines, 10)}",
            line=next(iter(lines.values())),
            hint=f"write the dialect {Dialect.IEEE}",
        )


def obstacles(system: FuzzySystem) -> Iterator[Obstacle]:
    if system.projection:
        yield "a projection of the inputs", system.projection.line
    for variable in system.variables:
        if isinstance(variable, FuzzyVariable):
            yield from _fuzzy_obstacles(variable)
        elif not isinstance(variable, model.TskVariable):
            yield f"{_UNKNOWN_VARIABLES[type(variable)]} {variable.name!r}", variable.line
        elif variable.combination != model.Combination.WA:
            yield f"the combination {variable.combination}", variable.line
    for base in system.rule_bases:
        if base.kind == Inference.ANYA:
            yield "an AnYa rule base", base.line
        if base.kind != Inference.TSK and base.activation not in _T_NORMS:
            yield f"the activation method {base.activation}", base.line
        for rule in base.rules:
            if base.method_of(rule) not in _T_NORMS + _S_NORMS:
                yield f"the {rule.connector}-method {base.method_of(rule)}", rule.line
            if rule.otherwise:
                yield "an else-part", rule.line
            for clause in rule.conditions + rule.conclusions:
                if clause.modifier not in _MODIFIERS:
                    yield f"the modifier '{clause.modifier}'", clause.line


def _fuzzy_obstacles(variable: FuzzyVariable) -> Iterator[Obstacle]:
    if variable.classes:
        yield f"the class labels of {variable.name!r}", variable.line
    if variable.is_output and variable.accumulation not in _ACCUMULATIONS:
        yield f"the accumulation {variable.accumulation}", variable.line
    if variable.is_output and variable.defuzzifier not in _DEFUZZIFIERS:
        yield f"the defuzzifier {variable.defuzzifier}", variable.line
    for term in variable.terms:
        shape = term.shape
        if isinstance(shape, model.PointSet):
            if not shape.linear:
                yield f"{shape.interpolation} interpolation", term.line
        elif isinstance(shape, model.Circular):
            yield "a circular definition", term.line
        elif getattr(shape, "fml", None) not in SHAPE_TAGS:
            yield f"the shape {getattr(shape, 'name', type(shape).__name__.lower())}", term.line


def variable_names(system: FuzzySystem) -> dict[str, str]:
    """New names for the variables whose own are not just ASCII letters and digits."""
    taken, names = set(system.by_name), {}
    for name in system.by_name:
        if not _VARIABLE_NAME.fullmatch(name):
            stem = re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name))
            stem = stem if _VARIABLE_NAME.fullmatch(stem) else f"v{stem}"
            candidates = (f"{stem}{number if number > 1 else ''}" for number in count(1))
            names[name] = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(names[name])
    return names


def with_plain_rule_bases(system: FuzzySystem) -> FuzzySystem:
    """Each rule with its own operator, and none of the unused methods that the dialect lacks."""
    bases = [
        replace(
            base,
            rules=tuple(_with_operator(rule, base.method_of(rule)) for rule in base.rules),
            kind=Inference.TSK if base.kind == Inference.TSK else Inference.MAMDANI,
            and_method=base.and_method if base.and_method in _T_NORMS else TNorm.MIN,
            or_method=base.or_method if base.or_method in _S_NORMS else SNorm.MAX,
            activation=base.activation if base.activation in _T_NORMS else TNorm.MIN,
        )
        for base in system.rule_bases or [model.RuleBase((), name="rules")]
    ]
    return replace(system, rule_bases=tuple(bases))


def _with_operator(rule: Rule, method: str) -> Rule:
    if rule.connector == model.Connector.AND:
        return replace(rule, and_method=method, or_method=None)
    return replace(rule, and_method=None, or_method=method)
