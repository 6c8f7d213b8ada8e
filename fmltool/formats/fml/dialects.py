"""The dialects of FML, and the words that they use for the same things."""

from enum import StrEnum
from functools import lru_cache

from fmltool.model import (
    Bell,
    FallingGaussian,
    FallingRamp,
    Gaussian,
    Inference,
    Parametric,
    PiCurve,
    Rectangle,
    RisingGaussian,
    RisingRamp,
    SCurve,
    Sigmoid,
    Singleton,
    TNorm,
    Trapezoid,
    Triangle,
    ZCurve,
)

NAMESPACE = "http://www.ieee1855.org"


class Dialect(StrEnum):
    IEEE = "ieee1855"
    NO_NAMESPACE = "no-namespace"
    """The standard's words, outside its namespace."""
    PRE_STANDARD = "pre-standard"


SHAPE_TAGS: dict[type[Parametric], str] = {
    Triangle: "triangularShape",
    Trapezoid: "trapezoidShape",
    Rectangle: "rectangularShape",
    Singleton: "singletonShape",
    Gaussian: "gaussianShape",
    SCurve: "sShape",
    ZCurve: "zShape",
    RisingRamp: "rightLinearShape",
    FallingRamp: "leftLinearShape",
    RisingGaussian: "rightGaussianShape",
    FallingGaussian: "leftGaussianShape",
    PiCurve: "piShape",
}
"""As JFML means them; `contested` has the other reading."""

CUSTOM_SHAPES: dict[type[Parametric], str] = {Bell: "custom_bell", Sigmoid: "custom_sigmoid"}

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
    *("knowledgeBase", "fuzzyVariable", "tsukamotoVariable", "tskVariable", "anYaDataCloud"),
    *("aggregatedFuzzyVariable", "aggregatedFuzzyTerm", "tskTerm", "tskValue", "datum"),
    *("point", "parameter", "circularDefinition", "and", "or", "termName"),
    *("variable", "term", "dataCloudName", *SHAPE_TAGS.values()),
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
