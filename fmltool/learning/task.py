"""What every learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.model import FuzzySystem


@dataclass(frozen=True)
class Dataset:
    """Finite rows to learn from. With `labels`, the one target holds indexes into them."""

    input_names: tuple[str, ...]
    target_names: tuple[str, ...]
    inputs: Floats  # rows × inputs
    targets: Floats  # rows × targets
    labels: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Ints | Bools | slice) -> "Dataset":
        return replace(self, inputs=self.inputs[rows], targets=self.targets[rows])


@dataclass(frozen=True)
class Generation:
    """The errors at one step. A learner with a single model gives the same for all three."""

    generation: int
    best: float
    mean: float
    worst: float


@dataclass
class Progress:
    """Collects the history. Once `stopped` is set, a learner returns its best system so far."""

    history: list[Generation] = field(default_factory=list)
    stopped: bool = False
    on_step: Callable[[Generation, int], None] | None = None

    def record(
        self, best: float, mean: float | None = None, worst: float | None = None, *, of: int
    ) -> None:
        """Note one step out of about `of`."""
        errors = (best, best if mean is None else mean, best if worst is None else worst)
        self.history.append(Generation(len(self.history), *map(float, errors)))
        if self.on_step:
            self.on_step(self.history[-1], of)


@dataclass(frozen=True)
class Task:
    """`data` is None only when a loss function stands in for a table."""

    data: Dataset | None
    start: FuzzySystem | None = None
    seed: int = 0
    threads: int | None = None
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Fit:
    """The learned system, the one that learning began from, and what the user should be told."""

    system: FuzzySystem
    start: FuzzySystem | None = None
    notes: tuple[str, ...] = ()
