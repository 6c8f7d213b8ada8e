"""The genetic algorithm's options."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from fmltool.errors import near_or_listed
from fmltool.learning.options import MethodOptions, OptionError, option

TUNABLE = ("terms", "rules", "weights")


@dataclass(frozen=True, kw_only=True)
class GeneticOptions(MethodOptions):
    """An option left at None is chosen to suit the data and the system."""

    terms: int | None = option(None, "Terms for each input of a system built from the data.", 2, 25)
    rules: int | None = option(None, "The most rules that the result may have.", 1, 10_000)
    population: int | None = option(None, "Candidates in each generation.", 2, 10_000)
    generations: int | None = option(None, "Generations to breed.", 0, 1_000_000)
    crossover_rate: float = option(0.75, "The chance that a child comes from a crossover.", 0, 1)
    mutation_rate: float = option(0.9, "The chance that a child is mutated.", 0, 1)
    tune: tuple[str, ...] | None = option(None, "What to tune: any of terms, rules, weights.")
    freeze: tuple[str, ...] = option((), "What must not change: VARIABLE, VARIABLE.TERM or RULE.")
    validation: float = option(0.15, "The share of rows held back to choose the result.", 0, 0.5)
    refine: bool = option(True, "Refine the best candidate by least squares now and then.")

    loss: Callable[[Any], float] | None = None
    """A function of a system to minimise, in place of the error on a table."""
    executor: Executor | None = None
    """Where to run `loss`."""

    def __post_init__(self) -> None:
        for name in ("tune", "freeze"):
            names = getattr(self, name)
            if names is not None:
                object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        super().__post_init__()
        if self.tune == ():
            raise OptionError("tune names nothing", hint=f"choose from {', '.join(TUNABLE)}")
        for part in self.tune or ():
            if part not in TUNABLE:
                raise OptionError(f"cannot tune {part!r}", hint=near_or_listed(part, TUNABLE))
        if self.loss is not None and not callable(self.loss):
            raise OptionError(f"loss must be a function of a system, not {self.loss!r}")
        if self.executor is not None and self.loss is None:
            raise OptionError(
                "an executor runs a loss function, and none was given",
                hint="give loss=, or use threads= to learn from a table on several cores",
            )
