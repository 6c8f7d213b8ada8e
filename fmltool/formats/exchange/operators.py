"""What each format calls FML's operators."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fmltool.model import Combination, Defuzzifier, Modifier, SNorm, TNorm


class Spellings(NamedTuple):
    """An operator's name in each format, if any. Further names after a blank are only read."""

    fll: str
    iec: str = ""
    fuzzylite: str = ""
    jfuzzylogic: str = ""
    matlab: str = ""
    octave: str = ""
    other_fis: str = ""


T_NORMS: Mapping[str, Spellings] = {
    TNorm.MIN: Spellings("Minimum", "MIN", "MIN", "MIN", "min", "min"),
    TNorm.PROD: Spellings(
        "AlgebraicProduct", "PROD", "PROD", "PROD", "prod", "prod algebraic_product"
    ),
    TNorm.BDIF: Spellings("BoundedDifference", "BDIF", "BDIF", "BDIF", "", "bounded_difference"),
    TNorm.DRP: Spellings("DrasticProduct", "", "DPROD", "DMIN", "", "", "drastic_product"),
    TNorm.EPROD: Spellings("EinsteinProduct", "", "EPROD", "", "", "einstein_product"),
    TNorm.HPROD: Spellings("HamacherProduct", "", "HPROD", "HAMACHER", "", "hamacher_product"),
    TNorm.NILMIN: Spellings("NilpotentMinimum", "", "NMIN", "NIPMIN", "", "", "nilpotent_minimum"),
}
S_NORMS: Mapping[str, Spellings] = {
    SNorm.MAX: Spellings("Maximum", "MAX", "MAX", "MAX", "max", "max"),
    SNorm.PROBOR: Spellings(
        "AlgebraicSum", "ASUM", "ASUM", "ASUM PROBOR", "probor", "algebraic_sum"
    ),
    SNorm.BSUM: Spellings(
        "BoundedSum NormalizedSum", "BSUM", "BSUM", "BSUM", "", "bounded_sum", "normalized_sum"
    ),
    SNorm.DRS: Spellings("DrasticSum", "", "DSUM", "DMAX", "", "", "drastic_sum"),
    SNorm.ESUM: Spellings("EinsteinSum", "", "ESUM", "EINSTEIN", "", "einstein_sum"),
    SNorm.HSUM: Spellings("HamacherSum", "", "HSUM", "", "", "hamacher_sum"),
    SNorm.NILMAX: Spellings("NilpotentMaximum", "", "NMAX", "NIPMAX", "", "", "nilpotent_maximum"),
    # The standard's NSUM rescales the whole summed set, which no defuzzifier notices.
    SNorm.SUM: Spellings("UnboundedSum", "NSUM", "UnboundedSum", "SUM", "sum", "sum"),
}
DEFUZZIFIERS: Mapping[str, Spellings] = {
    Defuzzifier.COG: Spellings(
        "Centroid", "COG", "COG", "COG", "centroid", "centroid centroid_integral"
    ),
    Defuzzifier.COA: Spellings("Bisector", "COA", "COA", "COA", "bisector", "bisector"),
    Defuzzifier.LM: Spellings("SmallestOfMaximum", "LM", "LM", "LM", "som", "som"),
    Defuzzifier.RM: Spellings("LargestOfMaximum", "RM", "RM", "RM", "lom", "lom"),
    Defuzzifier.MOM: Spellings("MeanOfMaximum", "", "MM MOM", "MM", "mom", "mom"),
    Combination.WA: Spellings("WeightedAverage", "COGS", "COGS", "COGS COGF", "wtaver", "wtaver"),
    Combination.WTSUM: Spellings("WeightedSum", "", "COGSS", "", "wtsum", "wtsum"),
}

WEIGHTED = frozenset(Combination)

_PAIRS = dict(zip(T_NORMS, S_NORMS, strict=False))
DUALS: Mapping[str, str] = _PAIRS | {s_norm: t_norm for t_norm, s_norm in _PAIRS.items()}
"""The partners in De Morgan's laws, which stand in the same order above."""

FUZZYLITE_HEDGES: Mapping[str, str] = {
    "not": Modifier.NOT,
    "very": Modifier.VERY,
    "somewhat": Modifier.SOMEWHAT,
    "seldom": Modifier.SELDOM,
    "extremely": Modifier.INTENSIFY,
    "any": Modifier.ANY,
}


def meanings(*columns: str) -> list[dict[str, str | None]]:
    """FML's keyword for each name in these columns: of the t-norms, s-norms and defuzzifiers."""
    return [
        {name: keyword for keyword, row in table.items() for name in _names(row, columns)}
        | {"none": None, "": None}
        for table in (T_NORMS, S_NORMS, DEFUZZIFIERS)
    ]


def spellings(*columns: str) -> dict[str, str]:
    """For each of FML's keywords, its first name in these columns, if it has any."""
    rows = {**T_NORMS, **S_NORMS, **DEFUZZIFIERS}
    return {keyword: names[0] for keyword, row in rows.items() if (names := _names(row, columns))}


def _names(row: Spellings, columns: Iterable[str]) -> list[str]:
    return [name for column in columns for name in getattr(row, column).split()]
