"""Reading the knowledge base. Contested shapes are taken as JFML means them; see `contested`."""

import math
from collections.abc import Callable, Iterator

from fmltool.common.text import single_spaced
from fmltool.formats.fml.dialects import CUSTOM_SHAPES, FLOAT32_MAX, SHAPE_TAGS
from fmltool.formats.fml.document import Attributes, Document, keyword, keywords, show, text_of
from fmltool.formats.fml.parsing import Element, line_of
from fmltool.formats.fml.rules import S_NORMS, T_NORMS, read_clause
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    Circular,
    Combination,
    Connector,
    CustomShape,
    DataCloud,
    Defuzzifier,
    FuzzyVariable,
    Interpolation,
    Interval,
    Junction,
    PointSet,
    Shape,
    Singleton,
    SNorm,
    Term,
    TermName,
    TNorm,
    TskTerm,
    TskVariable,
    TsukamotoVariable,
    Variable,
)
from fmltool.model.rules import Leaf

UNREADABLE = CustomShape("custom_unreadable")
"""Stands in for a shape whose fault has been reported, so that its term still counts."""

_PARAMETRIC = {tag: shape for shape, tag in SHAPE_TAGS.items()}
_CUSTOM = {label: shape for shape, label in CUSTOM_SHAPES.items()}
_SHAPES = (*_PARAMETRIC, "pointSetShape", "circularDefinition", "customShape")
_PARAMETERS = ("param1", "param2", "param3", "param4")

_CUSTOM_LABELS = keywords(_CUSTOM)
_ACCUMULATIONS = S_NORMS | keywords((), SUM=SNorm.SUM)
_DEFUZZIFIERS = keywords(tuple(Defuzzifier), WA="custom_WA", Custom="custom_")
_COMBINATIONS = keywords(tuple(Combination))
_INTERPOLATIONS = keywords(tuple(Interpolation))
_VARIABLE_ATTRIBUTES = (
    *("name", "scale", "domainleft", "domainright", "type"),
    *("accumulation", "defuzzifier", "combination", "defaultValue"),
)


class VariableReader:
    """Reads variables, and notes the TSK terms that say that their constant stands last."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.bias_last: set[tuple[str, str]] = set()

    def read(self, knowledge_base: Element) -> Iterator[Variable]:
        readers: dict[str, Callable[[Element, Attributes, str], Variable]] = {
            "fuzzyVariable": self._fuzzy,
            "tskVariable": self._tsk,
            "tsukamotoVariable": self._tsukamoto,
            "aggregatedFuzzyVariable": self._aggregated,
            "anYaDataCloud": self._cloud,
        }
        for kind, element in self.document.children(knowledge_base, *readers):
            attributes = self.document.attributes(element, *_VARIABLE_ATTRIBUTES)
            yield readers[kind](element, attributes, _name(attributes))

    def _fuzzy(self, element: Element, attributes: Attributes, name: str) -> FuzzyVariable:
        terms, domain = self._terms(element), self._domain(element, attributes)
        if self.document.choice(element, attributes, "type", "input", "output") == "input":
            return FuzzyVariable(name, terms, domain, _scale(attributes), line=line_of(element))
        defuzzifier = keyword(attributes.get("defuzzifier", "COG"), _DEFUZZIFIERS)
        if defuzzifier == "custom_WA" and all(isinstance(t.shape, Singleton) for t in terms):
            defuzzifier = Defuzzifier.COG  # over singletons, that is the weighted average
        return FuzzyVariable(
            name,
            terms,
            domain,
            _scale(attributes),
            self._default(element, attributes),
            is_output=True,
            accumulation=keyword(attributes.get("accumulation", "MAX"), _ACCUMULATIONS),
            defuzzifier=defuzzifier,
            line=line_of(element),
        )

    def _tsukamoto(self, element: Element, attributes: Attributes, name: str) -> TsukamotoVariable:
        self.document.choice(element, attributes, "type", "output")
        return TsukamotoVariable(
            name,
            self._terms(element),
            self._domain(element, attributes),
            _scale(attributes),
            self._default(element, attributes),
            _combination(attributes),
            line=line_of(element),
        )

    def _tsk(self, element: Element, attributes: Attributes, name: str) -> TskVariable:
        self.document.choice(element, attributes, "type", "output")
        children = self.document.children(element, "tskTerm")
        return TskVariable(
            name,
            tuple(self._tsk_term(child, name) for _, child in children),
            _scale(attributes),
            self._default(element, attributes),
            _combination(attributes),
            line=line_of(element),
        )

    def _aggregated(self, element: Element, attributes: Attributes, name: str) -> Variable:
        self.document.choice(element, attributes, "type", "input")
        terms = [
            AggregatedTerm(
                _name(self.document.attributes(child, "name")),
                self._tree(child, "clause", lambda leaf: read_clause(self.document, leaf)),
                line=line_of(child),
            )
            for _, child in self.document.children(element, "aggregatedFuzzyTerm")
        ]
        return AggregatedVariable(name, tuple(terms), line=line_of(element))

    def _cloud(self, element: Element, _attributes: Attributes, name: str) -> DataCloud:
        return DataCloud(name, self._values(element, "datum"), line=line_of(element))

    def _domain(self, element: Element, attributes: Attributes) -> Interval | None:
        reported = len(self.document.findings)
        left, right = self.document.numbers(element, attributes, "domainleft", "domainright")
        # Java's least float is the least positive one, and tools mistake it for the lowest.
        endless = 0.999 * FLOAT32_MAX
        placeholder = right >= endless and (left <= -endless or 0 < left < 1e-44)
        return None if placeholder or len(self.document.findings) > reported else (left, right)

    def _default(self, element: Element, attributes: Attributes) -> float:
        return self.document.number(element, attributes.get("defaultvalue", "0"), "defaultValue")

    def _values(self, parent: Element, kind: str) -> tuple[float, ...]:
        reported = len(self.document.findings)
        children = self.document.children(parent, kind)
        values = tuple(self.document.number(child, text_of(child), kind) for _, child in children)
        if len(self.document.findings) > reported:
            return tuple(0.0 if math.isnan(value) else value for value in values)
        return values

    def _tsk_term(self, element: Element, variable: str) -> TskTerm:
        attributes = self.document.attributes(element, "name", "order", "biasLast")
        name, values = _name(attributes), self._values(element, "tskValue")
        if self.document.flag(element, attributes, "biaslast"):
            self.bias_last.add((variable, name))
        order = self._integer(element, attributes, "order", int(len(values) > 1))
        return TskTerm(name, values, order, line=line_of(element))

    def _integer(self, element: Element, attributes: Attributes, name: str, default: int) -> int:
        try:
            return int(attributes.get(name, default))
        except ValueError:
            message = f"{name} is {attributes[name][:40]!r}, not a whole number"
            self.document.report("bad-number", message, element, f"write it like {default}")
            return default

    def _terms(self, variable: Element) -> tuple[Term, ...]:
        return tuple(self._term(term) for _, term in self.document.children(variable, "fuzzyTerm"))

    def _term(self, element: Element) -> Term:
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
        return Term(name, shape, complement, line=line_of(element))

    def _shape(self, kind: str, element: Element) -> Shape:
        if kind in _PARAMETRIC:
            return self._parametric(kind, element)
        if kind == "pointSetShape":
            return self._point_set(element)
        if kind == "customShape":
            return self._custom_shape(element)
        return Circular(self._tree(element, "termName", self._term_name))

    def _parametric(self, kind: str, element: Element) -> Shape:
        shape = _PARAMETRIC[kind]
        count = len(shape.roles)
        attributes = self.document.attributes(element)
        if f"param{count + 1}" in attributes:
            message = f"{show(element)} takes {count} parameters, but has param{count + 1}"
            hint = "remove it, or choose the shape that takes it"
            self.document.report("unknown-attribute", message, element, hint)
        return shape(*self.document.numbers(element, attributes, *_PARAMETERS[:count]))

    def _point_set(self, element: Element) -> PointSet:
        attributes = self.document.attributes(element, "interpolationMethod", "degree")
        points = [
            self.document.numbers(point, self.document.attributes(point), "x", "y")
            for _, point in self.document.children(element, "point")
        ]
        return PointSet(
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
        if label not in _CUSTOM:
            return CustomShape(label, tuple(values))
        shape = _CUSTOM[label]
        if len(values) != len(shape.roles):
            message = f"{label} takes {len(shape.roles)} parameters, not {len(values)}"
            hint = f"give its {', '.join(shape.__match_args__)}"
            document.report("missing-element", message, element, hint)
            return UNREADABLE
        pairs = zip(children, values, strict=True)
        return shape(*(document.number(child, value, "value") for child, value in pairs))

    def _term_name(self, element: Element) -> TermName:
        attributes = self.document.attributes(element, "complement")
        complement = self.document.flag(element, attributes, "complement")
        return TermName(text_of(element), complement, line=line_of(element))

    def _norm(self, connector: str, element: Element, attributes: Attributes) -> str:
        is_and = connector == Connector.AND
        own, other = ("t-norm", "t-conorm") if is_and else ("t-conorm", "t-norm")
        if other in attributes and own not in attributes:
            message = f"{show(element)} has no attribute {other!r}"
            self.document.report("unknown-attribute", message, element, f"did you mean {own!r}?")
        if is_and:
            return keyword(attributes.get(own, TNorm.MIN), T_NORMS)
        return keyword(attributes.get(own, SNorm.MAX), S_NORMS)

    def _tree(
        self, parent: Element, leaf: str, read_leaf: Callable[[Element], Leaf]
    ) -> Junction[Leaf]:
        """The one `and` or `or` of an element."""

        def junction(kind: str, element: Element) -> Junction[Leaf]:
            attributes = self.document.attributes(element, "t-norm", "t-conorm")
            method = self._norm(kind, element, attributes)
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


def _scale(attributes: Attributes) -> str:
    scale = attributes.get("scale", "")
    return "" if scale == "null" else scale


def _combination(attributes: Attributes) -> str:
    return keyword(attributes.get("combination", Combination.WA), _COMBINATIONS)
