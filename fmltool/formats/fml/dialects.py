"""The dialects of FML: their element names, and the conventions on which they disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache

from fmltool import model
from fmltool.errors import Diagnostic, Severity, error, note
from fmltool.model import SHAPES, Inference, Parametric, PiCurve, Shape, TNorm, Variable
from fmltool.model.operators import CUSTOM_PREFIX

NAMESPACE = "http://www.ieee1855.org"


class Dialect(StrEnum):
    IEEE = "ieee1855"
    NO_NAMESPACE = "no-namespace"
    """The standard's words, outside its namespace."""
    PRE_STANDARD = "pre-standard"


SHAPE_TAGS = {shape.fml: shape for shape in SHAPES if not shape.fml.startswith(CUSTOM_PREFIX)}
"""The shapes that have an element of their own, as JFML means them."""
CUSTOM_SHAPES = {shape.fml: shape for shape in SHAPES if shape.fml not in SHAPE_TAGS}

VARIABLE_TAGS = (
    *("fuzzyVariable", "tskVariable", "tsukamotoVariable"),
    *("aggregatedFuzzyVariable", "anYaDataCloud"),
)
RULE_BASE_TAGS: dict[str, str] = {
    Inference.MAMDANI: "mamdaniRuleBase",
    Inference.TSK: "tskRuleBase",
    Inference.TSUKAMOTO: "tsukamotoRuleBase",
    Inference.ANYA: "anYaRuleBase",
}

MISPRINTS: dict[str, str] = {TNorm.BDIF: "BSUM", TNorm.DRP: "DRS"}
"""How the IEEE schema spells two of its t-norms."""

FLOAT32_MAX = 3.4028235e38
"""Java tools write this as the end of a domain that they do not know."""

_SYNONYMS = {
    "fuzzySystem": ("FuzzyController",),
    "ruleBase": tuple(RULE_BASE_TAGS.values()),
    "rule": ("tskRule", "anYaRule"),
    "antecedent": ("anYaAntecedent",),
    "consequent": ("tskConsequent",),
    "then": ("tskThen",),
    "else": ("tskElse",),
    "clause": ("tskClause",),
    "fuzzyTerm": ("tsukamotoTerm",),
    "pointSetShape": ("pointSetMonotonicShape", "UserShape"),
    "customShape": ("customMonotonicShape",),
}
_WITHOUT_SYNONYMS = (
    *(*VARIABLE_TAGS, "knowledgeBase", "aggregatedFuzzyTerm", "tskTerm", "tskValue", "datum"),
    *("point", "parameter", "circularDefinition", "and", "or", "termName"),
    *("variable", "term", "dataCloudName", *SHAPE_TAGS),
)
KINDS = {
    **{tag.lower(): tag for tag in (*_WITHOUT_SYNONYMS, *_SYNONYMS)},
    **{tag.lower(): kind for kind, tags in _SYNONYMS.items() for tag in tags},
}
"""For each element name of any dialect, in lower case, the one name that stands for its kind."""

ATTRIBUTES = frozenset(
    """name networkaddress ip scale domainleft domainright type accumulation defuzzifier combination
    defaultvalue complement order biaslast param1 param2 param3 param4 interpolationmethod degree
    x y value t-norm t-conorm activationmethod andmethod ormethod operator connector weight modifier
    """.split()  # noqa: SIM905
)
"""The attribute names of all dialects, in lower case."""


def local_name(tag: str) -> str:
    """A tag without its `{namespace}` or `prefix:`."""
    return tag.rpartition("}")[2].rpartition(":")[2]


@lru_cache(maxsize=256)
def kind_of(tag: str) -> str:
    """The kind of an element or, if FML has none such, its name."""
    name = local_name(tag)
    return KINDS.get(name.lower(), name)


JFML, CLASSIC = "jfml", "classic"
FIRST, LAST = "first", "last"
MARKED = "marked"
"""The constant stands first, except in terms with the attribute `biasLast`."""

_MIRRORED: dict[type, type[Parametric]] = {
    shape: SHAPE_TAGS[tag.replace(side, other)]
    for tag, shape in SHAPE_TAGS.items()
    for side, other in (("left", "right"), ("right", "left"))
    if tag.startswith(side)
}
_SHAPES_HINT = (
    "say which with --shapes jfml (left shapes fall, right shapes rise) "
    "or --shapes classic (the reverse)"
)


@dataclass(frozen=True)
class Convention:
    """How one document means left, right and pi shapes, and where its TSK constants stand."""

    shapes: str = JFML
    tsk_constant: str = FIRST
    bias_last: frozenset[tuple[str, str]] = frozenset()
    """The terms that carry `biasLast`, as (variable, term)."""

    def convert(self, variable: Variable, *, writing: bool = False) -> Variable:
        """From the numbers in the document, read as JFML would, to their meaning; or back."""
        if isinstance(variable, model.AxisVariable) and self.shapes == CLASSIC:
            terms = (replace(t, shape=_classic(t.shape, writing)) for t in variable.terms)
            return replace(variable, terms=tuple(terms))
        if isinstance(variable, model.TskVariable) and self.tsk_constant != FIRST:
            steps = 1 if writing else -1
            rotated = (
                replace(term, values=term.values[steps:] + term.values[:steps])
                if term.order
                and (self.tsk_constant == LAST or (variable.name, term.name) in self.bias_last)
                else term
                for term in variable.terms
            )
            return replace(variable, terms=tuple(rotated))
        return variable

    def settings_to_state(self, meant: tuple[Variable, ...], dialect: Dialect) -> dict[str, str]:
        """The settings that a document must state, since a reader would not detect them."""
        written = tuple(self.convert(variable, writing=True) for variable in meant)

        def misleads(detected: Convention, doubt: Diagnostic | None) -> bool:
            if doubt and doubt.severity == Severity.ERROR:
                return True
            return detected != self and any(detected.convert(v) != self.convert(v) for v in written)

        settings = {}
        shapes, doubt = detect_shapes(dialect, written)
        if misleads(replace(self, shapes=shapes), doubt):
            settings["shapes"] = self.shapes
        constant, doubt = detect_constant(dialect, written, self.bias_last)
        if misleads(replace(self, tsk_constant=constant), doubt):
            settings["tskConstant"] = self.tsk_constant
        return settings


def _classic(shape: Shape, writing: bool) -> Shape:
    """Classically, left and right are swapped, and a pi shape has a centre and a half-width."""
    if isinstance(shape, PiCurve) and writing:
        difference = shape.peak - shape.foot
        rounded = (float(f"{difference:.{digits}g}") for digits in range(1, 18))
        half_width = next((w for w in rounded if shape.peak - w == shape.foot), difference)
        return PiCurve(shape.peak, half_width)
    if isinstance(shape, PiCurve):
        center, half_width = shape.parameters
        return PiCurve(center - half_width, center)
    if isinstance(shape, Parametric) and type(shape) in _MIRRORED:
        return _MIRRORED[type(shape)](*shape.parameters)
    return shape


def detect_shapes(dialect: Dialect, written: tuple[Variable, ...]) -> tuple[str, Diagnostic | None]:
    """How a document means its shapes, with an error if that cannot be detected."""
    if dialect == Dialect.PRE_STANDARD:
        return CLASSIC, None
    terms = (term for v in written if isinstance(v, model.AxisVariable) for term in v.terms)
    first = next((term for term in terms if type(term.shape) in (*_MIRRORED, PiCurve)), None)
    if first is None:
        return JFML, None
    inward = [
        faces for v in written if isinstance(v, model.FuzzyVariable) for faces in _facing_inward(v)
    ]
    if dialect == Dialect.IEEE:
        if len(inward) < 2 or not all(inward):
            return JFML, None
        message = "as JFML reads them, all left and right shapes face inward: they may be mirrored"
        return JFML, error("ambiguous-shapes", message, first.line, _SHAPES_HINT)
    evidence = set(inward) - {None}
    if len(evidence) != 1:
        message = "tools disagree on left, right and pi shapes, and this file does not show its way"
        return JFML, error("ambiguous-shapes", message, first.line, _SHAPES_HINT)
    shapes = CLASSIC if evidence.pop() else JFML
    message = f"left, right and pi shapes are read the {shapes} way, in which they face outward"
    return shapes, note("shapes-told", message, first.line, "see --shapes")


def _facing_inward(variable: model.FuzzyVariable) -> Iterator[bool | None]:
    """For each one-sided term: is it high towards the middle? None if it is not outermost."""
    if not any(type(term.shape) in _MIRRORED for term in variable.terms):
        return
    placed = [(term.shape, at) for term in variable.terms if (at := _position(term)) is not None]
    least, greatest = min(at for _, at in placed), max(at for _, at in placed)
    for shape, position in placed:
        if isinstance(shape, Parametric) and type(shape) in _MIRRORED and least < greatest:
            outermost = position in (least, greatest)
            yield shape.open_right == (position == least) if outermost else None


def _position(term: model.Term) -> float | None:
    positions = term.shape.positions if isinstance(term.shape, model.Plain) else ()
    return sum(positions) / len(positions) if positions else None


def detect_constant(
    dialect: Dialect, written: tuple[Variable, ...], bias_last: frozenset[tuple[str, str]]
) -> tuple[str, Diagnostic | None]:
    """Where a document puts its TSK constants, with an error if that cannot be detected."""
    place = MARKED if bias_last else FIRST
    if dialect == Dialect.NO_NAMESPACE:
        for variable in written:
            for term in variable.terms if isinstance(variable, model.TskVariable) else ():
                if len(term.coefficients) > 1 and (variable.name, term.name) not in bias_last:
                    message = f"tools disagree on which value of term {term.name!r} is the constant"
                    hint = "say which with --tsk-constant first or --tsk-constant last"
                    return place, error("ambiguous-tsk-constant", message, term.line, hint)
    return place, None
