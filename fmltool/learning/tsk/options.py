"""The options of the two trainers. The command line reads them without importing the trainers."""

import math
from dataclasses import dataclass
from typing import Literal

from fmltool.learning.options import MethodOptions, OptionError, option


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
