"""The options of the two trainers. The command line reads them without importing the trainers."""

import math
from dataclasses import dataclass, field
from typing import Literal

from fmltool.errors import LearningError


@dataclass(frozen=True, kw_only=True)
class TskOptions:
    """The trainer takes everything else from the data."""

    rules: int | None = field(
        default=None, metadata={"help": "The number of rules. Default: at most 32."}
    )
    generations: int | None = field(
        default=None, metadata={"help": "The number of mini-batches. Default: 1,500 to 12,000."}
    )

    def __post_init__(self) -> None:
        _require_at_least(self, rules=1, generations=1)


@dataclass(frozen=True, kw_only=True)
class MbgdRdaOptions:
    """The defaults are those of Wu, Yuan, Huang and Tan (2020)."""

    terms: int | None = field(
        default=None, metadata={"help": "Gaussians for each input of the grid. Default: 2."}
    )
    rules: int | None = field(
        default=None, metadata={"help": "Train this many independent rules, and no grid."}
    )
    generations: int = field(default=500, metadata={"help": "The number of mini-batches."})
    batch_size: int = field(default=64, metadata={"help": "Rows in a mini-batch."})
    learning_rate: float = field(default=0.01, metadata={"help": "The first step size."})
    penalty: float = field(default=0.05, metadata={"help": "The L2 penalty on the slopes."})
    drop: Literal["rule", "mf", "membership", "none"] = field(
        default="rule",
        metadata={"help": "What training leaves out at random: DropRule, DropMF, DropMembership."},
    )
    keep: float = field(default=0.5, metadata={"help": "The chance of not being dropped."})
    optimizer: Literal["adabound", "adam", "descent"] = field(
        default="adabound", metadata={"help": "How gradients become steps."}
    )
    components: int | None = field(
        default=None,
        metadata={
            "help": "With more inputs than this, train on so many principal components. "
            "Default: 5 for the grid; independent rules take the columns themselves."
        },
    )

    def __post_init__(self) -> None:
        _require_at_least(
            self, terms=2, rules=1, generations=1, batch_size=1, penalty=0, components=1
        )
        if not 0 < self.learning_rate < math.inf:
            raise LearningError(f"learning_rate must be above 0, not {self.learning_rate}")
        if not 0 < self.keep <= 1:
            raise LearningError(f"keep must be above 0 and at most 1, not {self.keep}")
        if self.terms and self.rules:
            raise LearningError(
                "terms sets the size of a grid, and rules asks for no grid", mend="give only one"
            )


def _require_at_least(options: object, **least: int) -> None:
    for name, bound in least.items():
        value = getattr(options, name)
        if value is not None and not bound <= value < math.inf:
            raise LearningError(f"{name} must be at least {bound}, not {value}")
