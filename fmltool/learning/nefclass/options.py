"""The options of the two classifiers."""

import math
from dataclasses import dataclass, field
from typing import Literal

from fmltool.errors import LearningError

Selection = Literal["simple", "best", "best-per-class"]
Objective = Literal["cross-entropy", "squared-error"]

MAX_RULES = 2000
MAX_TERMS = 100

_TERMS = {"help": "Terms for each input."}
_RULES = {"help": "The most rules, of all classes together."}
_SELECTION = {"help": "How a classifier's rules are chosen."}
_GENERATIONS = {"help": "The most steps of tuning."}
_PRUNE = {"help": "Drop the conditions and rules that a classifier does not need."}
_THRESHOLD = {"help": "Leave a row unrecognised if the best class has less than this share."}
_RANGES = {
    "terms": (2, MAX_TERMS),
    "rules": (1, MAX_RULES),
    "generations": (0, math.inf),
    "threshold": (0, 1),
}


@dataclass(frozen=True, kw_only=True)
class NefclassOptions:
    """Options of `nefclass`. None leaves the choice to the learner."""

    terms: int = field(default=3, metadata=_TERMS)
    rules: int | None = field(default=None, metadata=_RULES)
    selection: Selection = field(default="best-per-class", metadata=_SELECTION)
    generations: int = field(default=90, metadata=_GENERATIONS)
    prune: bool = field(default=True, metadata=_PRUNE)
    threshold: float = field(default=0.0, metadata=_THRESHOLD)

    def __post_init__(self) -> None:
        _check_ranges(self)


@dataclass(frozen=True, kw_only=True)
class NefclassMOptions:
    """Options of `nefclass-m`. None leaves the choice to the learner."""

    terms: int | None = field(default=None, metadata=_TERMS)
    rules: int | None = field(default=None, metadata=_RULES)
    selection: Literal["clusters", Selection] = field(default="clusters", metadata=_SELECTION)
    objective: Objective = field(
        default="cross-entropy", metadata={"help": "What the tuning of nefclass-m minimises."}
    )
    generations: int = field(default=100, metadata=_GENERATIONS)
    prune: bool = field(default=True, metadata=_PRUNE)
    threshold: float = field(default=0.0, metadata=_THRESHOLD)

    def __post_init__(self) -> None:
        _check_ranges(self)


def _check_ranges(options: NefclassOptions | NefclassMOptions) -> None:
    for name, (least, most) in _RANGES.items():
        value = getattr(options, name)
        if value is not None and not least <= value <= most:
            allowed = f"from {least} to {most}" if most < math.inf else f"at least {least}"
            raise LearningError(f"{name} must be {allowed}, not {value}")
