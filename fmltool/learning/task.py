"""What every learner is given, and what it gives back."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import number
from fmltool.model import Encoding, FuzzySystem

_MOST_REPEATS = 10


@dataclass(frozen=True)
class Dataset:
    """Finite rows to learn from. With `labels`, the one target holds indexes into them.

    `encodings` tell how inputs came from the table's columns. `weights` are the user's, above 0.
    """

    input_names: tuple[str, ...]
    target_names: tuple[str, ...]
    inputs: Floats  # rows × inputs
    targets: Floats  # rows × targets
    labels: tuple[str, ...] | None = None
    encodings: Mapping[str, Encoding] = field(default_factory=dict)
    weights: Floats | None = None
    balanced: bool = False

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Ints | Bools | slice) -> "Dataset":
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, inputs=self.inputs[rows], targets=self.targets[rows], weights=weights)

    def as_repeats(self) -> "Dataset":
        """Small whole weights as repeated rows, and all rows in an order that their values fix."""
        counts, weights = np.ones(len(self), np.int64), self.weights
        if weights is not None and not (weights % 1).any() and weights.mean() <= _MOST_REPEATS:
            counts, weights = weights.astype(np.int64), None
        columns = (*self.inputs.T, *self.targets.T)
        keys = sum(np.sqrt(place) * column for place, column in enumerate(columns, 2))
        order = np.argsort(np.sin(1e4 * np.asarray(keys)))  # which looks random
        return replace(self, weights=weights).take(order.repeat(counts[order]))

    def row_weights(self) -> Floats:
        """How much each row counts, 1 on average. If `balanced`, all classes count alike."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        if self.balanced and self.labels:
            classes = self.targets[:, 0].astype(np.int64)
            weights = weights / np.bincount(classes, weights)[classes]
        return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class Generation:
    """The errors at one step. A learner with a single model gives the same for all three."""

    generation: int
    best: float
    mean: float
    worst: float


class Progress:
    """Keeps the history in a DEAP logbook. Once `stopped` is set, a learner returns its best."""

    def __init__(self, on_step: Callable[[Generation, int], None] | None = None) -> None:
        from deap.tools import Logbook

        self.logbook, self.stopped, self.on_step = Logbook(), False, on_step

    @property
    def history(self) -> list[Generation]:
        return [Generation(**entry) for entry in self.logbook]

    def record(
        self, best: float, mean: float | None = None, worst: float | None = None, *, of: int
    ) -> None:
        """Note one step out of about `of`."""
        errors = (best, best if mean is None else mean, best if worst is None else worst)
        step = Generation(len(self.logbook), *map(float, errors))
        self.logbook.record(**vars(step))
        if self.on_step:
            self.on_step(step, of)


@contextmanager
def progress_bar(progress: Progress, title: str) -> Iterator[None]:
    """Show the steps, on a terminal or in a notebook."""
    if not ((sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules):
        yield
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn(title),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.description}"),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        line = bar.add_task("", total=None)

        def show(step: Generation, of: int) -> None:
            done, best = step.generation + 1, f"best error {number(step.best, 4)}"
            bar.update(line, completed=done, total=max(of, done), description=best)

        progress.on_step = show
        yield


@contextmanager
def stopping_on_interrupt(progress: Progress) -> Iterator[None]:
    """The first Ctrl-C asks the learner for its best system so far; the second gives up."""

    def stop(*_signal: Any) -> None:
        if progress.stopped:
            raise KeyboardInterrupt
        progress.stopped = True

    # Only the main thread may set a handler, and one that the program set itself is left alone.
    ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass(frozen=True)
class Task:
    """`data` is None only when a loss function stands in for a table."""

    data: Dataset | None
    start: FuzzySystem | None = None
    seed: int = 0
    threads: int | None = None
    progress: Progress = field(default_factory=Progress)
    wants_front: bool = False


@dataclass(frozen=True)
class Fit:
    """The learned system, the one that learning began from, and what the user should be told."""

    system: FuzzySystem
    start: FuzzySystem | None = None
    notes: tuple[str, ...] = ()
    rivals: tuple[FuzzySystem, ...] = ()
    """If the task wants the front, the other systems that none beats in both size and error."""


def validation_rows(data: Dataset, share: float, seed: int | np.random.Generator) -> Bools:
    """Mark about `share` of the rows at random: of each class alike, and never all of one."""
    classes = data.targets[:, 0].astype(np.int64) if data.labels else np.zeros(len(data), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(data))
    marked = np.zeros(len(data), dtype=np.bool_)
    for label in np.unique(classes):
        members = shuffled[classes[shuffled] == label]
        marked[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return marked


def validation_split(
    data: Dataset, share: float, seed: int | np.random.Generator
) -> tuple[Dataset, Dataset]:
    """The rows to train on and the validation rows. With very few rows the second is empty."""
    marked = validation_rows(data, share, seed)
    return data.take(~marked), data.take(marked)


def one_blas_thread() -> AbstractContextManager[object]:
    """A sum that is split between threads rounds differently, and a seed must fix every bit."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limits


def fold_numbers(data: Dataset, folds: int, seed: int) -> Ints:
    """A fold for each row, with each class spread evenly. A class's only row gets -1."""
    order = np.random.default_rng(seed).permutation(len(data))
    if data.labels:
        classes = data.targets[:, 0].astype(np.int64)
        order = order[np.bincount(classes)[classes[order]] > 1]
        order = order[np.argsort(classes[order], kind="stable")]
    numbers = np.full(len(data), -1)
    numbers[order] = np.arange(len(order)) % folds
    return numbers
