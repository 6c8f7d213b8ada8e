"""FML's keywords.

The model holds keywords as strings, so that an unknown `custom_` label can be read and written
again. These enumerations are the ones that have a meaning.
"""

from enum import StrEnum

CUSTOM_PREFIX = "custom_"


class TNorm(StrEnum):
    """Ways to say "and", and to activate a consequent."""

    MIN = "MIN"
    PROD = "PROD"
    BDIF = "BDIF"
    DRP = "DRP"
    EPROD = "EPROD"
    HPROD = "HPROD"
    NILMIN = "NILMIN"


class SNorm(StrEnum):
    """Ways to say "or", and to accumulate consequents."""

    MAX = "MAX"
    PROBOR = "PROBOR"
    BSUM = "BSUM"
    DRS = "DRS"
    ESUM = "ESUM"
    HSUM = "HSUM"
    NILMAX = "NILMAX"
    SUM = "custom_SUM"
    NSUM = "custom_NSUM"


class Modifier(StrEnum):
    """Hedges."""

    ABOVE = "above"
    ANY = "any"
    BELOW = "below"
    EXTREMELY = "extremely"
    INTENSIFY = "intensify"
    MORE_OR_LESS = "more_or_less"
    NORM = "norm"
    NOT = "not"
    PLUS = "plus"
    SELDOM = "seldom"
    SLIGHTLY = "slightly"
    SOMEWHAT = "somewhat"
    VERY = "very"


AXIS_MODIFIERS = frozenset({Modifier.ABOVE, Modifier.BELOW, Modifier.NORM})
"""The hedges that look at a term's whole curve, and not only at its degree."""


POWERS: dict[str, float] = {
    Modifier.VERY: 2,
    Modifier.EXTREMELY: 3,
    Modifier.PLUS: 1.25,
    Modifier.SOMEWHAT: 1 / 2,
    Modifier.MORE_OR_LESS: 1 / 3,
}
"""The hedges that raise a degree to a power."""


class Defuzzifier(StrEnum):
    """Ways to turn a fuzzy set into a number. COG is the centroid and COA the bisector."""

    COG = "COG"
    COA = "COA"
    LM = "LM"
    RM = "RM"
    MOM = "MOM"
    COGS = "custom_COGS"


MAXIMA = frozenset({Defuzzifier.LM, Defuzzifier.RM, Defuzzifier.MOM})
"""The defuzzifiers that look only at where a set is highest."""

SYNONYMS: dict[str, str] = {SNorm.NSUM: SNorm.BSUM, Defuzzifier.COGS: Defuzzifier.COG}
"""Other tools' labels that give the same results as a standard keyword."""


class Combination(StrEnum):
    """Ways to combine TSK and Tsukamoto rules: the weighted average and the weighted sum."""

    WA = "WA"
    WTSUM = "custom_WTSUM"


METHOD_TITLES: dict[str, str] = {
    Defuzzifier.COG: "centroid",
    Defuzzifier.COGS: "centroid",
    Defuzzifier.COA: "bisector",
    Defuzzifier.LM: "leftmost maximum",
    Defuzzifier.RM: "rightmost maximum",
    Defuzzifier.MOM: "mean of maxima",
    Combination.WA: "weighted average",
    Combination.WTSUM: "weighted sum",
}

METHOD_KEYWORDS: dict[str, type[StrEnum]] = {
    "and_method": TNorm,
    "or_method": SNorm,
    "activation": TNorm,
    "accumulation": SNorm,
    "defuzzifier": Defuzzifier,
    "combination": Combination,
}
"""The keywords that each method of a rule base or an output can take."""


class Connector(StrEnum):
    AND = "and"
    OR = "or"


class Inference(StrEnum):
    """The kinds of rule base."""

    MAMDANI = "mamdani"
    TSK = "tsk"
    TSUKAMOTO = "tsukamoto"
    ANYA = "anya"
