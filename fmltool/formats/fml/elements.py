"""Reading the elements of a knowledge base and of rule bases into the model.

Shapes and TSK constants are taken as JFML means them; `dialects.Convention` then adjusts them.
"""

from collections.abc import Callable
from dataclasses import replace

from fmltool import model
from fmltool.common.text import single_spaced
from fmltool.errors import warning
from fmltool.formats.fml import dialects
from fmltool.formats.fml.document import (
    Attributes,
    Document,
    Element,
    keyword,
    keywords,
    line_of,
    show,
    text_of,
)
from fmltool.model import Clause, Connector, Junction, Rule, RuleBase, Shape, SNorm, TNorm, Variable
from fmltool.model.operators import CUSTOM_PREFIX
from fmltool.model.rules import Leaf

_T_NORMS = keywords(TNorm, **{misprint: norm for norm, misprint in dialects.MISPRINTS.items()})
_S_NORMS = keywords(SNorm)

_MODIFIERS = keywords(model.Modifier)
_CONNECTORS = keywords(Connector)
_INFERENCES = keywords(model.Inference)
_KIND_OF_BASE = {tag.lower(): kind for kind, tag in dialects.RULE_BASE_TAGS.items()}
_METHODS = ("andMethod", "orMethod")
_SHAPES = (*dialects.SHAPE_TAGS, "pointSetShape", "circularDefinition", "customShape")
_PARAMETERS = ("param1", "param2", "param3", "param4")
_CUSTOM_LABELS = keywords(dialects.CUSTOM_SHAPES)
_ACCUMULATIONS = _S_NORMS | keywords((), SUM=SNorm.SUM)
_DEFUZZIFIERS = keywords(model.Defuzzifier, WA="custom_WA", Custom="custom_")
_COMBINATIONS = keywords(model.Combination)
_INTERPOLATIONS = keywords(model.Interpolation)
_JUNCTIONS = {
    "and": ("t-norm", "t-conorm", "MIN", _T_NORMS),
    "or": ("t-conorm", "t-norm", "MAX", _S_NORMS),
}
_TYPES = {"fuzzyVariable": ("input", "output"), "aggregatedFuzzyVariable": ("input",)}
_VARIABLE_ATTRIBUTES = (
    *("name", "scale", "domainleft", "domainright", "type"),
    *("accumulation", "defuzzifier", "combination", "defaultValue"),
)

UNREADABLE = model.CustomShape("custom_unreadable")
"""Stands in for a shape whose fault has been reported, so that its term still counts."""


def read_rule_base(document: Document, element: Element) -> RuleBase:
    attributes = document.attributes(element, "name", "type", "activationMethod", *_METHODS)
    kind = _KIND_OF_BASE.get(dialects.local_name(element.tag).lower())
    return RuleBase(
        tuple(_read_rule(document, rule) for _, rule in document.children(element, "rule")),
        kind or keyword(attributes.get("type", model.Inference.MAMDANI), _INFERENCES),
        _name(attributes),
        keyword(attributes.get("andmethod", TNorm.MIN), _T_NORMS),
        keyword(attributes.get("ormethod", SNorm.MAX), _S_NORMS),
        keyword(attributes.get("activationmethod", TNorm.MIN), _T_NORMS),
        line=line_of(element),
    )


def check_anya_clauses(document: Document, element: Element, system: model.FuzzySystem) -> None:
    """In an AnYa rule base only a clause's tag says which kind of output it expects."""
    consequents = (part for part in element.iter() if document.kinds[part.tag] == "consequent")
    for clause in (inner for part in consequents for inner in part.iter()):
        if document.kinds[clause.tag] == "clause":
            names = (text_of(child) for child in clause if document.kinds[child.tag] == "variable")
            output = system.by_name.get(next(names, ""))
            is_tsk = dialects.local_name(clause.tag).lower() == "tskclause"
            if output and output.is_output and is_tsk != isinstance(output, model.TskVariable):
                message = f"{show(clause)} does not fit the kind of the output {output.name!r}"
                hint = "use <tskClause> for a TSK output, and <clause> for any other"
                document.report("wrong-variable-kind", message, clause, hint)


def _read_rule(document: Document, element: Element) -> Rule:
    attributes = document.attributes(element, "name", "connector", "weight", "operator", *_METHODS)
    connector = keyword(attributes.get("connector", Connector.AND), _CONNECTORS)
    if operator := attributes.get("operator", "").strip():
        attributes[_place_of_operator(document, element, operator, connector)] = operator
    weight = document.number(element, attributes.get("weight", "1"), "weight", placeholder=1.0)
    parts = document.parts(element, "antecedent", "consequent")
    return Rule(
        _read_clauses(document, parts.get("antecedent")),
        *_read_consequent(document, parts.get("consequent")),
        _name(attributes),
        connector,
        _method(attributes.get("andmethod"), _T_NORMS, used=connector == Connector.AND),
        _method(attributes.get("ormethod"), _S_NORMS, used=connector == Connector.OR),
        weight,
        line=line_of(element),
    )


def _method(text: str | None, known: dict[str, str], *, used: bool) -> str | None:
    """A rule's own method. Tools fill the one that its connector leaves unused with anything."""
    if text is None:
        return None
    method = keyword(text, known)
    return method if used or method.lower() in known or method.startswith(CUSTOM_PREFIX) else None


def _place_of_operator(document: Document, element: Element, operator: str, connector: str) -> str:
    """The attribute of the standard that the pre-standard `operator` stands for."""
    is_and = connector == Connector.AND
    own, other = (_T_NORMS, _S_NORMS) if is_and else (_S_NORMS, _T_NORMS)
    if operator.lower() in other and operator.lower() not in own:
        message = f"operator {operator} does not fit {connector!r}; the rule base's method is used"
        document.add(warning("unfit-operator", message, line_of(element), "change one of the two"))
        is_and = not is_and
    return "andmethod" if is_and else "ormethod"


def _read_consequent(
    document: Document, element: Element | None
) -> tuple[tuple[Clause, ...], tuple[Clause, ...]]:
    if element is None:
        return (), ()
    if any(document.kinds[child.tag] == "clause" for child in element):
        return _read_clauses(document, element), ()  # before the standard, there was no `then`
    parts = document.parts(element, "then", "else")
    return _read_clauses(document, parts.get("then")), _read_clauses(document, parts.get("else"))


def _read_clauses(document: Document, parent: Element | None) -> tuple[Clause, ...]:
    if parent is None:
        return ()
    return tuple(
        [
            _read_clause(document, child)
            if kind == "clause"
            else Clause(text_of(child), line=line_of(child))
            for kind, child in document.children(parent, "clause", "dataCloudName")
        ]
    )


def _read_clause(document: Document, element: Element) -> Clause:
    modifier = None
    if element.keys() and (text := document.attributes(element, "modifier").get("modifier")):
        modifier = keyword(text, _MODIFIERS)
    # Clauses are most of a large file, so the usual one skips the general search.
    if len(element) == 2:
        variable, term, kinds = element[0], element[1], document.kinds
        if kinds[variable.tag] == "variable" and kinds[term.tag] == "term":
            return Clause(text_of(variable), text_of(term), modifier, line=line_of(element))
    names = {kind: text_of(x) for kind, x in document.parts(element, "variable", "term").items()}
    return Clause(names.get("variable", ""), names.get("term", ""), modifier, line=line_of(element))


class VariableReader:
    """Reads variables, and notes the TSK terms that say that their constant stands last."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.bias_last: set[tuple[str, str]] = set()

    def read(self, knowledge_base: Element) -> tuple[Variable, ...]:
        children = self.document.children(knowledge_base, *dialects.VARIABLE_TAGS)
        return tuple(self._variable(*child) for child in children)

    def _variable(self, kind: str, element: Element) -> Variable:
        document, line = self.document, line_of(element)
        attributes = document.attributes(element, *_VARIABLE_ATTRIBUTES)
        name, scale = _name(attributes), attributes.get("scale", "")
        scale = "" if scale == "null" else scale
        if kind == "anYaDataCloud":
            return model.DataCloud(name, self._values(element, "datum"), line=line)
        role = document.choice(element, attributes, "type", *_TYPES.get(kind, ("output",)))
        if kind == "aggregatedFuzzyVariable":
            children = document.children(element, "aggregatedFuzzyTerm")
            trees = tuple(self._aggregated_term(child) for _, child in children)
            return model.AggregatedVariable(name, trees, line=line)
        text = attributes.get("defaultvalue", "0") if role == "output" else "0"
        default = document.number(element, text, "defaultValue")
        combination = keyword(attributes.get("combination", "WA"), _COMBINATIONS)
        if kind == "tskVariable":
            lines = (self._tsk_term(x, name) for _, x in document.children(element, "tskTerm"))
            return model.TskVariable(name, tuple(lines), scale, default, combination, line=line)
        terms = tuple(self._term(child) for _, child in document.children(element, "fuzzyTerm"))
        common = (name, terms, self._domain(element, attributes), scale, default)
        if kind == "tsukamotoVariable":
            return model.TsukamotoVariable(*common, combination, line=line)
        if role == "input":
            return model.FuzzyVariable(*common, line=line)
        accumulation = keyword(attributes.get("accumulation", "MAX"), _ACCUMULATIONS)
        defuzzifier = keyword(attributes.get("defuzzifier", "COG"), _DEFUZZIFIERS)
        if defuzzifier == "custom_WA" and all(isinstance(t.shape, model.Singleton) for t in terms):
            defuzzifier = model.Defuzzifier.COG  # over singletons, that is the weighted average
        output = model.FuzzyVariable(*common, is_output=True, line=line)
        return replace(output, accumulation=accumulation, defuzzifier=defuzzifier)

    def _aggregated_term(self, element: Element) -> model.AggregatedTerm:
        name = _name(self.document.attributes(element, "name"))
        tree = self._tree(element, "clause", lambda leaf: _read_clause(self.document, leaf))
        return model.AggregatedTerm(name, tree, line=line_of(element))

    def _domain(self, element: Element, attributes: Attributes) -> model.Interval | None:
        reported = len(self.document.findings)
        left, right = self.document.numbers(element, attributes, "domainleft", "domainright")
        # Java's least float is the least positive one, and tools mistake it for the lowest.
        endless = 0.999 * dialects.FLOAT32_MAX
        placeholder = right >= endless and (left <= -endless or 0 < left < 1e-44)
        return None if placeholder or len(self.document.findings) > reported else (left, right)

    def _values(self, parent: Element, kind: str) -> tuple[float, ...]:
        children = self.document.children(parent, kind)
        return tuple(self.document.number(each, text_of(each), kind, 0.0) for _, each in children)

    def _tsk_term(self, element: Element, variable: str) -> model.TskTerm:
        attributes = self.document.attributes(element, "name", "order", "biasLast")
        name, values = _name(attributes), self._values(element, "tskValue")
        if self.document.flag(element, attributes, "biaslast"):
            self.bias_last.add((variable, name))
        order = self._integer(element, attributes, "order", int(len(values) > 1))
        return model.TskTerm(name, values, order, line=line_of(element))

    def _integer(self, element: Element, attributes: Attributes, name: str, default: int) -> int:
        try:
            return int(attributes.get(name, default))
        except ValueError:
            message = f"{name} is {attributes[name][:40]!r}, not a whole number"
            self.document.report("bad-number", message, element, f"write it like {default}")
            return default

    def _term(self, element: Element) -> model.Term:
        document = self.document
        attributes = document.attributes(element, "name", "complement")
        name, complement = _name(attributes), document.flag(element, attributes, "complement")
        reported = len(document.findings)
        shapes = [self._shape(*child) for child in document.children(element, *_SHAPES)]
        if len(shapes) > 1:
            message = f"term {name!r} has {len(shapes)} shapes"
            document.report("repeated-element", message, element, "keep one")
        elif not shapes and not document.has_errors(since=reported):
            message = f"term {name!r} has no shape"
            document.report("missing-shape", message, element, "add one, like <triangularShape>")
        shape = UNREADABLE if document.has_errors(since=reported) else shapes[0]
        return model.Term(name, shape, complement, line=line_of(element))

    def _shape(self, kind: str, element: Element) -> Shape:
        if kind in dialects.SHAPE_TAGS:
            return self._parametric(kind, element)
        if kind == "pointSetShape":
            return self._point_set(element)
        if kind == "customShape":
            return self._custom_shape(element)
        return model.Circular(self._tree(element, "termName", self._term_name))

    def _parametric(self, kind: str, element: Element) -> Shape:
        shape = dialects.SHAPE_TAGS[kind]
        count = len(shape.roles)
        attributes = self.document.attributes(element)
        if f"param{count + 1}" in attributes:
            message = f"{show(element)} takes {count} parameters, but has param{count + 1}"
            hint = "remove it, or choose the shape that takes it"
            self.document.report("unknown-attribute", message, element, hint)
        return shape(*self.document.numbers(element, attributes, *_PARAMETERS[:count]))

    def _point_set(self, element: Element) -> model.PointSet:
        attributes = self.document.attributes(element, "interpolationMethod", "degree")
        points = [
            self.document.numbers(point, self.document.attributes(point), "x", "y")
            for _, point in self.document.children(element, "point")
        ]
        return model.PointSet(
            tuple((x, y) for x, y in points),
            keyword(attributes.get("interpolationmethod", "linear"), _INTERPOLATIONS),
            self._integer(element, attributes, "degree", 3),
        )

    def _custom_shape(self, element: Element) -> Shape:
        document = self.document
        label = document.required(element, document.attributes(element, "name"), "name") or ""
        label = keyword(label, _CUSTOM_LABELS)
        children = [child for _, child in document.children(element, "parameter")]
        values = [document.attributes(child, "value").get("value", "") for child in children]
        if label not in dialects.CUSTOM_SHAPES:
            return model.CustomShape(label, tuple(values))
        shape = dialects.CUSTOM_SHAPES[label]
        if len(values) != len(shape.roles):
            message = f"{label} takes {len(shape.roles)} parameters, not {len(values)}"
            hint = f"give its {', '.join(shape.__match_args__)}"
            document.report("missing-element", message, element, hint)
            return UNREADABLE
        pairs = zip(children, values, strict=True)
        return shape(*(document.number(child, value, "value") for child, value in pairs))

    def _term_name(self, element: Element) -> model.TermName:
        attributes = self.document.attributes(element, "complement")
        complement = self.document.flag(element, attributes, "complement")
        return model.TermName(text_of(element), complement, line=line_of(element))

    def _tree(
        self, parent: Element, leaf: str, read_leaf: Callable[[Element], Leaf]
    ) -> Junction[Leaf]:
        """The one `and` or `or` of an element."""

        def junction(kind: str, element: Element) -> Junction[Leaf]:
            attributes = self.document.attributes(element, "t-norm", "t-conorm")
            own, other, default, norms = _JUNCTIONS[kind]
            if other in attributes and own not in attributes:
                message = f"{show(element)} has no attribute {other!r}"
                hint = f"did you mean {own!r}?"
                self.document.report("unknown-attribute", message, element, hint)
            method = keyword(attributes.get(own, default), norms)
            operands = [
                read_leaf(child) if child_kind == leaf else junction(child_kind, child)
                for child_kind, child in self.document.children(element, leaf, "and", "or")
            ]
            return Junction(Connector(kind), method, tuple(operands), line=line_of(element))

        trees = [junction(*child) for child in self.document.children(parent, "and", "or")]
        if len(trees) > 1:
            message = f"{show(parent)} holds {len(trees)} trees"
            self.document.report("repeated-element", message, parent, "join them in one <and>")
        return trees[0] if trees else Junction(Connector.AND, TNorm.MIN, (), line=line_of(parent))


def _name(attributes: Attributes) -> str:
    return single_spaced(attributes.get("name", ""))
