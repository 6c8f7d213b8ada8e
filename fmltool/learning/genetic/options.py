"""The genetic algorithm's options."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from fmltool.errors import LearningError, did_you_mean

TUNABLE = ("terms", "rules", "weights")

_RANGES = {
    "terms": (2, 25),
    "rules": (1, 10_000),
    "population": (2, 10_000),
    "generations": (0, 1_000_000),
    "crossover_rate": (0, 1),
    "mutation_rate": (0, 1),
    "validation": (0, 0.5),
}


def _option(default: Any, help_text: str) -> Any:
    return field(default=default, metadata={"help": help_text})


@dataclass(frozen=True, kw_only=True)
class GeneticOptions:
    """An option left at None is chosen to suit the data and the system."""

    terms: int | None = _option(None, "Terms for each input of a system built from the data.")
    rules: int | None = _option(None, "The most rules that the result may have.")
    population: int | None = _option(None, "Candidates in each generation.")
    generations: int | None = _option(None, "Generations to breed.")
    crossover_rate: float = _option(0.75, "The chance that a child comes from a crossover.")
    mutation_rate: float = _option(0.9, "The chance that a child is mutated.")
    tune: tuple[str, ...] | None = _option(None, "What to tune: any of terms, rules, weights.")
    freeze: tuple[str, ...] = _option((), "What must not change: VARIABLE, VARIABLE.TERM or RULE.")
    validation: float = _option(0.15, "The share of rows held back to choose the result.")
    refine: bool = _option(True, "Refine the best candidate by least squares now and then.")

    loss: Callable[[Any], float] | None = None
    """A function of a system to minimise, in place of the error on a table."""
    executor: Executor | None = None
    """Where to run `loss`."""

    def __post_init__(self) -> None:
        for name in ("tune", "freeze"):
            names = getattr(self, name)
            if names is not None:
                object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        for name, (least, most) in _RANGES.items():
            self._check_range(name, least, most)
        if self.tune == ():
            raise LearningError("tune names nothing", mend=f"choose from {', '.join(TUNABLE)}")
        for part in self.tune or ():
            if part not in TUNABLE:
                mend = did_you_mean(part, TUNABLE) or f"choose from {', '.join(TUNABLE)}"
                raise LearningError(f"cannot tune {part!r}", mend=mend)
        if self.loss is not None and not callable(self.loss):
            raise LearningError(f"loss must be a function of a system, not {self.loss!r}")
        if self.executor is not None and self.loss is None:
            raise LearningError(
                "an executor runs a loss function, and none was given",
                mend="give loss=, or use threads= to learn from a table on several cores",
            )

    def _check_range(self, name: str, least: float, most: float) -> None:
        value, is_count = getattr(self, name), most > 1
        if value is None and is_count:
            return
        is_number = hasattr(value, "__index__" if is_count else "__float__")
        if not (is_number and least <= value <= most):
            kind = "a whole number" if is_count else "a number"
            raise LearningError(f"{name} must be {kind} from {least} to {most:,}, not {value!r}")
