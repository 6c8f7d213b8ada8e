"""The learning methods, and the options that each takes. A learner is imported when it runs."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from importlib import import_module
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from fmltool.common.text import listed
from fmltool.errors import LearningError, did_you_mean, near_or_listed
from fmltool.learning.genetic.settings import EVALUATIONS
from fmltool.learning.task import Fit, Task

Selection = Literal["simple", "best", "best-per-class"]
Objective = Literal["cross-entropy", "squared-error"]

TUNABLE = ("terms", "gains", "consequents", "rules", "weights")
_MOST_RULES = 2000
_MOST_TERMS = 100

_TERMS = "Terms for each input."
_SELECTION = "How a classifier's rules are chosen."
_GENERATIONS = "The most steps of tuning."


class OptionError(LearningError):
    """An option is unknown, out of range, or not one of the chosen method's."""


def option(default: Any, help_text: str, least: float | None = None, most: float = math.inf) -> Any:
    """A field that the command line offers too."""
    return field(default=default, metadata={"help": help_text, "range": (least, most)})


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """An option left at None is chosen by the learner."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for each in fields(self):
            value = getattr(self, each.name)
            if each.metadata and not (value is None and each.default is None):
                check_value(each.name, value, kind_in(hints[each.name]), *each.metadata["range"])


def kind_in(hint: Any) -> Any:
    """The type that an annotation allows, apart from None."""
    parts = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return next(part for part in parts if part is not NoneType)


def check_value(
    name: str, value: Any, kind: Any, least: float | None = None, most: float = math.inf
) -> None:
    """Refuse a value of the wrong kind, or outside its range."""
    if get_origin(kind) is Literal and value not in get_args(kind):
        wanted = f"one of {', '.join(get_args(kind))}"
    elif kind in (int, float) and not isinstance(value, Integral if kind is int else Real):
        wanted = "a whole number" if kind is int else "a number"
    elif least is not None and not (least <= value <= most and value < math.inf):
        wanted = f"from {least} to {most:,}" if most < math.inf else f"at least {least}"
    else:
        return
    raise OptionError(f"{name} must be {wanted}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class GeneticOptions(MethodOptions):
    """An option left at None is chosen to suit the data and the system."""

    terms: int | None = option(None, "Terms for each input of a system built from the data.", 2, 25)
    rules: int | None = option(None, "The most rules that the result may have.", 1, 10_000)
    max_conditions: int | None = option(None, "The most conditions in a built rule.", 1, 100)
    rising: tuple[str, ...] = option((), "Inputs with which a built system's output never falls.")
    falling: tuple[str, ...] = option((), "Inputs with which a built system's output never rises.")
    population: int | None = option(None, "Candidates in each generation.", 2, 10_000)
    generations: int | None = option(None, "Generations to breed.", 0, 1_000_000)
    crossover_rate: float = option(0.75, "The chance that a child comes from a crossover.", 0, 1)
    mutation_rate: float = option(0.9, "The chance that a child is mutated.", 0, 1)
    tune: tuple[str, ...] | None = option(None, f"What to tune: any of {', '.join(TUNABLE)}.")
    freeze: tuple[str, ...] = option((), "What must not change: VARIABLE, VARIABLE.TERM or RULE.")
    symmetric: bool | None = option(None, "Keep a given system odd about its domains' middles.")
    sum_to_one: bool = option(False, "Keep the degrees of each variable's terms summing to 1.")
    validation: float | None = option(
        None, "The share of rows held back to choose the result.", 0, 0.5
    )
    refine: bool = option(True, "Refine the best candidate by least squares now and then.")

    loss: Callable[[Any], Any] | None = None
    """A function of a system to minimise, in place of the error on a table."""
    executor: Executor | None = None
    """Where to run `loss`."""
    evaluations: int | None = None
    """The most candidates that `loss` is given."""
    vectorized: bool = False
    """Whether `loss` takes a whole generation, and gives a number for each candidate."""
    callback: Callable[[Any], Any] | None = None
    """Gets each generation's entry of the history. A true result ends the search."""

    @property
    def budget(self) -> float:
        """How many candidates a loss may be given."""
        return self.evaluations or (EVALUATIONS if self.generations is None else math.inf)

    def __post_init__(self) -> None:
        for name in ("tune", "freeze", "rising", "falling"):
            if (names := getattr(self, name)) is not None:
                names = [names] if isinstance(names, str | int) else names
                object.__setattr__(self, name, tuple(map(str, names)))
        super().__post_init__()
        if self.tune == ():
            raise OptionError("tune names nothing", hint=f"choose from {', '.join(TUNABLE)}")
        for part in self.tune or ():
            if part not in TUNABLE:
                raise OptionError(f"cannot tune {part!r}", hint=near_or_listed(part, TUNABLE))
        if self.loss is not None and not callable(self.loss):
            raise OptionError(f"loss must be a function of a system, not {self.loss!r}")
        if "gains" in (self.tune or ()) and len(set(self.tune or ())) > 1:
            raise OptionError("gains are tuned alone", hint="tune them first, and then the rest")
        if self.callback is not None and not callable(self.callback):
            raise OptionError(f"callback must be a function, not {self.callback!r}")
        if self.evaluations is not None:
            check_value("evaluations", self.evaluations, int, least=1)
        if (self.evaluations or self.vectorized) and self.loss is None:
            hint = "give loss=, or use generations= to limit a run on a table"
            raise OptionError("evaluations and vectorized are for a loss function", hint=hint)
        if self.vectorized and self.executor is not None:
            hint = "leave out either executor or vectorized"
            raise OptionError("a vectorized loss takes a whole generation at once", hint=hint)
        if self.executor is not None and self.loss is None:
            hint = "give loss=, or use threads= to learn from a table on several cores"
            raise OptionError("an executor runs a loss function, and none was given", hint=hint)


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
