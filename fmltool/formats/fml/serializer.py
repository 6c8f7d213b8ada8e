"""From a system to the XML elements of IEEE 1855, and from those to text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fmltool import model
from fmltool.formats.fml import dialects
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Inference, Rule, RuleBase, TskVariable

NOT_IN_XML = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
"""The characters that XML cannot hold even as references, as a class of a regular expression."""

_SPECIAL = f'[&<>"\t\n\r{NOT_IN_XML}]'  # slow to compile, so that waits for its first use
_REFERENCES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_REFERENCES |= {blank: f"&#{ord(blank)};" for blank in "\t\n\r"}


class XmlNode(NamedTuple):
    """An element. One without a tag is markup to be written as it is, such as a comment."""

    tag: str
    attributes: tuple[tuple[str, str], ...] = ()
    children: tuple["XmlNode", ...] = ()
    text: str = ""


def node(tag: str, children: Iterable[XmlNode] = (), /, **attributes: str | None) -> XmlNode:
    """An element with those attributes that are not None."""
    pairs = [(name, value) for name, value in attributes.items() if value is not None]
    return XmlNode(tag, tuple(pairs), tuple(children))


def escape(text: str) -> str:
    return re.sub(_SPECIAL, lambda found: _REFERENCES.get(found[0], "\ufffd"), text)


def render(element: XmlNode, margin: str = "\n", step: str = "  ", prefix: str = "") -> str:
    """An element as text. `margin` starts each of its lines, and grows by `step` inside it."""
    tag, attributes, children, text = element
    if not tag:
        return text
    start = prefix + tag + "".join([f' {key}="{escape(value)}"' for key, value in attributes])
    if not children:
        return f"<{start}>{escape(text)}</{prefix}{tag}>" if text else f"<{start}/>"
    # A clause reads best on one line, and most of a large file is clauses.
    outer, inner = ("", "") if tag.lower().endswith("clause") else (margin, margin + step)
    content = "".join([inner + render(child, inner, step, prefix) for child in children])
    return f"<{start}>{content}{outer}</{prefix}{tag}>"


OptionalAttributes = dict[str, str | None]


@dataclass(frozen=True)
class Serializer:
    """Turns a system into nodes. Defaults are written out, so that any change shows in them."""

    convention: dialects.Convention = field(default_factory=dialects.Convention)
    misprints: bool = False
    """Whether to spell two t-norms as the schema does."""
    point_zero: bool = False
    """Whether whole numbers are written like 5.0."""
    _clauses: dict[tuple[str | None, ...], XmlNode] = field(default_factory=dict, init=False)

    def system(self, system: FuzzySystem) -> XmlNode:
        children = [
            self.knowledge_base(system),
            *(self.rule_base(base, system) for base in system.rule_bases),
        ]
        return node("fuzzySystem", children, xmlns=dialects.NAMESPACE, name=system.name or None)

    def knowledge_base(self, system: FuzzySystem) -> XmlNode:
        written = (self.convention.convert(each, writing=True) for each in system.variables)
        return node("knowledgeBase", map(self.variable, written))

    def number(self, value: float) -> str:
        """The shortest text that XML Schema and Python both read as exactly this number."""
        text = repr(float(value)).replace("inf", "INF").replace("nan", "NaN")
        return text if self.point_zero else text.removesuffix(".0")

    def t_norm(self, method: str) -> str:
        return dialects.MISPRINTS.get(method, method) if self.misprints else method

    def variable(self, variable: model.Variable) -> XmlNode:
        if isinstance(variable, model.DataCloud):
            return node("anYaDataCloud", self._texts("datum", variable.data), name=variable.name)
        if isinstance(variable, model.AggregatedVariable):
            terms = [
                node("aggregatedFuzzyTerm", [self._tree(term.tree)], name=term.name)
                for term in variable.terms
            ]
            return node("aggregatedFuzzyVariable", terms, name=variable.name, type="input")
        attributes = self.variable_attributes(variable)
        if isinstance(variable, TskVariable):
            return node("tskVariable", self._tsk_terms(variable), **attributes)
        family = "tsukamoto" if isinstance(variable, model.TsukamotoVariable) else "fuzzy"
        terms = [
            node(
                f"{family}Term",
                [self.shape(term.shape, "Monotonic" * (family == "tsukamoto"))],
                name=term.name,
                complement=str(term.complement).lower(),
            )
            for term in variable.terms
        ]
        return node(f"{family}Variable", terms, **attributes)

    def variable_attributes(
        self, variable: FuzzyVariable | model.TsukamotoVariable | TskVariable
    ) -> OptionalAttributes:
        attributes: OptionalAttributes = {"name": variable.name, "scale": variable.scale or None}
        if isinstance(variable, model.AxisVariable):
            left, right = variable.domain or (-dialects.FLOAT32_MAX, dialects.FLOAT32_MAX)
            attributes |= {"domainleft": self.number(left), "domainright": self.number(right)}
        if not variable.is_output:
            return attributes | {"type": "input"}
        attributes["type"] = "output"
        if isinstance(variable, FuzzyVariable):
            attributes["accumulation"] = variable.accumulation
            attributes["defuzzifier"] = variable.defuzzifier
        else:
            attributes["combination"] = variable.combination
        return attributes | {"defaultValue": self.number(variable.default)}

    def _texts(self, tag: str, values: tuple[float, ...]) -> list[XmlNode]:
        return [XmlNode(tag, (), (), self.number(value)) for value in values]

    def _tsk_terms(self, variable: TskVariable) -> Iterator[XmlNode]:
        for term in variable.terms:
            marked = (variable.name, term.name) in self.convention.bias_last
            yield node(
                "tskTerm",
                self._texts("tskValue", term.values),
                name=term.name,
                order=str(int(term.order)),
                biasLast="true" if marked else None,
            )

    def shape(self, shape: model.Shape, monotonic: str) -> XmlNode:
        """`monotonic` is the word that some tags have in the middle in a Tsukamoto term."""
        if isinstance(shape, model.Circular):
            return node("circularDefinition", [self._tree(shape.tree)])
        if isinstance(shape, model.PointSet):
            points = [node("point", x=self.number(x), y=self.number(y)) for x, y in shape.points]
            return node(
                f"pointSet{monotonic}Shape",
                points,
                interpolationMethod=shape.interpolation,
                degree=None if monotonic or shape.degree == 3 else str(shape.degree),
            )
        if isinstance(shape, model.CustomShape):
            label, values = shape.name, shape.parameters
        else:
            values = tuple(map(self.number, shape.parameters))
            if shape.fml in dialects.SHAPE_TAGS:
                attributes = zip(("param1", "param2", "param3", "param4"), values, strict=False)
                return XmlNode(shape.fml, tuple(attributes))
            label = shape.fml
        parameters = [node("parameter", value=value) for value in values]
        return node(f"custom{monotonic}Shape", parameters, name=label)

    def _tree(self, tree: Any) -> XmlNode:
        if isinstance(tree, Clause):
            return self.clause("clause", tree)
        if not isinstance(tree, model.Junction):
            return XmlNode("termName", (("complement", "true"),) * tree.complement, text=tree.name)
        if tree.connector == model.Connector.AND:
            method = ("t-norm", self.t_norm(tree.method))
        else:
            method = ("t-conorm", tree.method)
        return XmlNode(str(tree.connector), (method,), tuple(map(self._tree, tree.operands)))

    def clause(self, tag: str, clause: Clause) -> XmlNode:
        key = (tag, clause.variable, clause.term, clause.modifier)
        if key not in self._clauses:
            names = (
                XmlNode("variable", (), (), clause.variable),
                XmlNode("term", (), (), clause.term),
            )
            modifier = (("modifier", clause.modifier),) if clause.modifier else ()
            self._clauses[key] = XmlNode(tag, modifier, names)
        return self._clauses[key]

    def clauses(self, tag: str, clause_tag: str, clauses: tuple[Clause, ...]) -> XmlNode:
        return XmlNode(tag, (), tuple([self.clause(clause_tag, clause) for clause in clauses]))

    def rule_base(self, base: RuleBase, system: FuzzySystem) -> XmlNode:
        rules = [self._rule(rule, base.kind, system) for rule in base.rules]
        return node(dialects.RULE_BASE_TAGS[base.kind], rules, **self.rule_base_attributes(base))

    def rule_base_attributes(self, base: RuleBase) -> OptionalAttributes:
        attributes = {"name": base.name or None, "activationMethod": self.t_norm(base.activation)}
        if base.kind == Inference.ANYA:
            return attributes
        return attributes | {"andMethod": self.t_norm(base.and_method), "orMethod": base.or_method}

    def _rule(self, rule: Rule, kind: str, system: FuzzySystem) -> XmlNode:
        name, weight = rule.name or None, self.number(rule.weight)
        consequent = self._consequent(rule, system)
        if kind == Inference.ANYA:
            clouds = [XmlNode("dataCloudName", text=cloud.variable) for cloud in rule.conditions]
            parts = [node("anYaAntecedent", clouds), consequent]
            return node("anYaRule", parts, name=name, weight=weight)
        return node(
            "tskRule" if kind == Inference.TSK else "rule",
            [self.clauses("antecedent", "clause", rule.conditions), consequent],
            name=name,
            andMethod=rule.and_method and self.t_norm(rule.and_method),
            orMethod=rule.or_method,
            connector=rule.connector,
            weight=weight,
        )

    def _consequent(self, rule: Rule, system: FuzzySystem) -> XmlNode:
        if isinstance(system.by_name[rule.conclusions[0].variable], TskVariable):
            whole, then, otherwise, clause = "tskConsequent", "tskThen", "tskElse", "tskClause"
        else:
            whole, then, otherwise, clause = "consequent", "then", "else", "clause"
        parts = [self.clauses(then, clause, rule.conclusions)]
        if rule.otherwise:
            parts.append(self.clauses(otherwise, clause, rule.otherwise))
        return node(whole, parts)
