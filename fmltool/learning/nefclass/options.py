"""The options of the two classifiers."""

from dataclasses import dataclass, field
from typing import Literal

Selection = Literal["simple", "best", "best-per-class"]

_TERMS = {"help": "Terms for each input."}
_RULES = {"help": "The most rules, of all classes together."}
_SELECTION = {"help": "How a classifier's rules are chosen."}
_GENERATIONS = {"help": "The most steps of tuning."}
_PRUNE = {"help": "Drop the conditions and rules that a classifier does not need."}
_THRESHOLD = {"help": "Leave a row unrecognised if the best class has less than this share."}


@dataclass(frozen=True, kw_only=True)
class NefclassOptions:
    """Options of `nefclass`. None leaves the choice to the learner."""

    terms: int = field(default=3, metadata=_TERMS)
    rules: int | None = field(default=None, metadata=_RULES)
    selection: Selection = field(default="best-per-class", metadata=_SELECTION)
    generations: int = field(default=30, metadata=_GENERATIONS)
    prune: bool = field(default=True, metadata=_PRUNE)
    threshold: float = field(default=0.0, metadata=_THRESHOLD)


@dataclass(frozen=True, kw_only=True)
class NefclassMOptions:
    """Options of `nefclass-m`. None leaves the choice to the learner."""

    terms: int | None = field(default=None, metadata=_TERMS)
    rules: int | None = field(default=None, metadata=_RULES)
    selection: Literal["clusters", Selection] = field(default="clusters", metadata=_SELECTION)
    objective: Literal["cross-entropy", "squared-error"] = field(
        default="cross-entropy", metadata={"help": "What the tuning of nefclass-m minimises."}
    )
    generations: int | None = field(default=None, metadata=_GENERATIONS)
    prune: bool = field(default=True, metadata=_PRUNE)
    threshold: float = field(default=0.0, metadata=_THRESHOLD)
