"""The learning methods, and the options that each takes. A learner is imported when it runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, Literal

from fmltool.common.text import listed
from fmltool.errors import did_you_mean
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.options import MethodOptions, OptionError, option
from fmltool.learning.task import Fit, Task

Selection = Literal["simple", "best", "best-per-class"]
Objective = Literal["cross-entropy", "squared-error"]

_MOST_RULES = 2000
_MOST_TERMS = 100

_TERMS = "Terms for each input."
_SELECTION = "How a classifier's rules are chosen."
_GENERATIONS = "The most steps of tuning."


@dataclass(frozen=True, kw_only=True)
class TskOptions(MethodOptions):
    """The trainer takes everything else from the data."""

    rules: int | None = option(None, "The number of rules. Default: at most 32.", least=1)
    generations: int | None = option(
        None, "The number of mini-batches. Default: 1,500 to 12,000.", least=1
    )


@dataclass(frozen=True, kw_only=True)
class MbgdRdaOptions(MethodOptions):
    """The defaults are those of Wu, Yuan, Huang and Tan (2020)."""

    terms: int | None = option(None, "Gaussians for each input of the grid. Default: 2.", least=2)
    rules: int | None = option(None, "Train this many independent rules, and no grid.", least=1)
    generations: int = option(500, "The number of mini-batches.", least=1)
    batch_size: int = option(64, "Rows in a mini-batch.", least=1)
    learning_rate: float = option(0.01, "The first step size.")
    penalty: float = option(0.05, "The L2 penalty on the slopes.", least=0)
    drop: Literal["rule", "mf", "membership", "none"] = option(
        "rule", "What training leaves out at random: DropRule, DropMF, DropMembership."
    )
    keep: float = option(0.5, "The chance of not being dropped.")
    optimizer: Literal["adabound", "adam", "descent"] = option(
        "adabound", "How gradients become steps."
    )
    components: int | None = option(
        None,
        "With more inputs than this, train on so many principal components. "
        "Default: 5 for the grid; independent rules take the columns themselves.",
        least=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.learning_rate < math.inf:
            raise OptionError(f"learning_rate must be above 0, not {self.learning_rate}")
        if not 0 < self.keep <= 1:
            raise OptionError(f"keep must be above 0 and at most 1, not {self.keep}")
        if self.terms and self.rules:
            raise OptionError(
                "terms sets the size of a grid, and rules asks for no grid", hint="give only one"
            )


@dataclass(frozen=True, kw_only=True)
class _ClassifierOptions(MethodOptions):
    rules: int | None = option(None, "The most rules, of all classes together.", 1, _MOST_RULES)
    prune: bool = option(True, "Drop the conditions and rules that a classifier does not need.")
    threshold: float = option(
        0.0, "Leave a row unrecognised if the best class has less than this share.", 0, 1
    )


@dataclass(frozen=True, kw_only=True)
class NefclassOptions(_ClassifierOptions):
    terms: int = option(3, _TERMS, 2, _MOST_TERMS)
    selection: Selection = option("best-per-class", _SELECTION)
    generations: int = option(90, _GENERATIONS, least=0)


@dataclass(frozen=True, kw_only=True)
class NefclassMOptions(_ClassifierOptions):
    terms: int | None = option(None, _TERMS, 2, _MOST_TERMS)
    selection: Literal["clusters", Selection] = option("clusters", _SELECTION)
    objective: Objective = option("cross-entropy", "What the tuning of nefclass-m minimises.")
    generations: int = option(100, _GENERATIONS, least=0)


@dataclass(frozen=True)
class LearningMethod:
    """A method that `classifies` does nothing else, and builds its own start."""

    name: str
    module: str
    options: Any
    classifies: bool = False
    makes_tsk: bool = False

    @property
    def option_names(self) -> list[str]:
        return [each.name for each in fields(self.options)]

    def fit(self, task: Task, options: Any) -> Fit:
        fit: Fit = import_module(f"fmltool.learning.{self.module}").fit(task, options)
        return fit

    def make_options(self, given: Mapping[str, Any]) -> Any:
        for name in given:
            if name not in self.option_names:
                raise self._not_taken(name)
        return self.options(**given)

    def _not_taken(self, name: str) -> OptionError:
        takers = [method.name for method in METHODS.values() if name in method.option_names]
        if takers:
            hint = f"leave it out, or choose the method {listed(takers, last='or')}"
            return OptionError(f"the method {self.name} does not take {name!r}", hint=hint)
        known = self.option_names
        hint = did_you_mean(name, known) or f"{self.name} takes {', '.join(known)}"
        return OptionError(f"there is no option {name!r}", hint=hint)


METHODS = {
    method.name: method
    for method in (
        LearningMethod("ga", "genetic.tuning", GeneticOptions),
        LearningMethod("tsk", "tsk.auto", TskOptions, makes_tsk=True),
        LearningMethod("mbgd-rda", "tsk.mbgd_rda", MbgdRdaOptions, makes_tsk=True),
        LearningMethod("nefclass", "nefclass.classic", NefclassOptions, classifies=True),
        LearningMethod("nefclass-m", "nefclass.gaussian", NefclassMOptions, classifies=True),
    )
}
SHORT_RULES = LearningMethod("ga", "short_rules", GeneticOptions)
"""What `ga` is without a system."""


def method_named(name: str) -> LearningMethod:
    if name not in METHODS:
        raise OptionError(f"there is no method {name!r}", hint=f"choose from {', '.join(METHODS)}")
    return METHODS[name]
