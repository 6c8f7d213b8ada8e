"""The options of the two classifiers."""

from dataclasses import dataclass
from typing import Literal

from fmltool.learning.options import MethodOptions, option

Selection = Literal["simple", "best", "best-per-class"]
Objective = Literal["cross-entropy", "squared-error"]

MOST_RULES = 2000
MOST_TERMS = 100

_TERMS = "Terms for each input."
_SELECTION = "How a classifier's rules are chosen."
_GENERATIONS = "The most steps of tuning."


@dataclass(frozen=True, kw_only=True)
class _ClassifierOptions(MethodOptions):
    rules: int | None = option(None, "The most rules, of all classes together.", 1, MOST_RULES)
    prune: bool = option(True, "Drop the conditions and rules that a classifier does not need.")
    threshold: float = option(
        0.0, "Leave a row unrecognised if the best class has less than this share.", 0, 1
    )


@dataclass(frozen=True, kw_only=True)
class NefclassOptions(_ClassifierOptions):
    terms: int = option(3, _TERMS, 2, MOST_TERMS)
    selection: Selection = option("best-per-class", _SELECTION)
    generations: int = option(90, _GENERATIONS, least=0)


@dataclass(frozen=True, kw_only=True)
class NefclassMOptions(_ClassifierOptions):
    terms: int | None = option(None, _TERMS, 2, MOST_TERMS)
    selection: Literal["clusters", Selection] = option("clusters", _SELECTION)
    objective: Objective = option("cross-entropy", "What the tuning of nefclass-m minimises.")
    generations: int = option(100, _GENERATIONS, least=0)
