"""The options of the two trainers. The command line reads them without importing the trainers."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class TskOptions:
    """Everything else is chosen on rows held out from training."""

    rules: int | None = field(
        default=None, metadata={"help": "The number of rules. Default: at most 32."}
    )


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
