"""One run of learning: the checked request, and its result."""

import signal
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fmltool.errors import LearningError, warn
from fmltool.learning.classes import marked_as_classes, with_marks_of
from fmltool.learning.methods import METHODS, Method, method_named
from fmltool.learning.options import OptionError, check_value
from fmltool.learning.scores import Score
from fmltool.learning.task import Fit, Generation, Progress, Task
from fmltool.model import FuzzySystem, Rule

if TYPE_CHECKING:
    from fmltool.learning.examples import Names, TrainingData
Scores = Mapping[str, Mapping[str, Mapping[str, Score]]]
"""By rows ("train", "test"), then by system, then by target.

The systems are "before", "repaired" (the start once it met the constraints, if that changed it),
"after" and "baseline" (least squares, or the commonest class).
"""


@dataclass(frozen=True)
class RuleChanges:
    total: int
    changed: int = 0
    added: int = 0
    dropped: int = 0

    @classmethod
    def between(cls, before: FuzzySystem | None, after: FuzzySystem) -> "RuleChanges":
        """A rule with the antecedent of an earlier one, but another consequent, is changed."""
        old, new = (Counter(map(_nameless, s.rules if s else ())) for s in (before, after))
        gone = Counter(rule.conditions for rule in (old - new).elements())
        come = Counter(rule.conditions for rule in (new - old).elements())
        counts = (gone & come, come - gone, gone - come)
        return cls(len(after.rules), *(count.total() for count in counts))


def _count_tuned_terms(before: FuzzySystem | None, after: FuzzySystem) -> int:
    """The terms that both systems have, but with other numbers."""
    old, new = (
        {(v.name, term.name): term for v in system.variables for term in v.terms}
        for system in (before or after, after)
    )
    return sum(old.get(key, term) != term for key, term in new.items())


def _nameless(rule: Rule) -> Rule:
    return replace(rule, name="")


@dataclass(frozen=True)
class Result:
    """The learned system and how it came about. `stopped` says that Ctrl-C cut learning short."""

    system: Any = field(repr=False)
    """A `FuzzySystem`; from `fmltool.learn`, a `fmltool.System`."""
    history: tuple[Generation, ...] = field(repr=False)
    method: str
    rules: RuleChanges
    terms_tuned: int = 0
    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    scores: Scores = field(default_factory=dict, repr=False)
    rows_left_out: int = 0
    notes: tuple[str, ...] = ()
    stopped: bool = False

    def as_dict(self) -> dict[str, Any]:
        """Everything but the system and the history, ready for JSON."""
        scores = {
            part: {
                stage: {name: score.as_dict() for name, score in by_target.items()}
                for stage, by_target in by_stage.items()
            }
            for part, by_stage in self.scores.items()
        }
        return {
            "method": self.method,
            "inputs": list(self.inputs),
            "targets": list(self.targets),
            "rows_left_out": self.rows_left_out,
            **scores,
            "rules": asdict(self.rules),
            "terms_tuned": self.terms_tuned,
            "steps": len(self.history),
            "stopped": self.stopped,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class Plan:
    """A checked request. `system` is the user's own; the task's start may be marked as classes."""

    method: Method
    options: Any
    task: Task
    system: FuzzySystem | None
    data: "TrainingData | None"

    def run(self) -> Result:
        with stopping_on_interrupt(self.task.progress):
            fit = self.fit()
        result = self.measure(fit)
        stopped = ["interrupted: this is the best system so far"] if result.stopped else []
        warn(*result.notes, *stopped)
        return result

    def fit(self) -> Fit:
        fit = self.method.fit(self.task, self.options)
        if not self.system:
            return fit
        start = fit.start and with_marks_of(fit.start, self.system)
        return replace(fit, system=with_marks_of(fit.system, self.system), start=start)

    def measure(self, fit: Fit) -> Result:
        progress, data = self.task.progress, self.data
        return Result(
            fit.system,
            tuple(progress.history),
            self.method.name,
            RuleChanges.between(self.system, fit.system),
            _count_tuned_terms(self.system, fit.system),
            inputs=tuple(data.roles.inputs) if data else (),
            targets=tuple(data.roles.targets) if data else (),
            scores=self._scores(fit, data) if data else {},
            rows_left_out=data.train.left_out if data else 0,
            notes=(*(data.notes if data else ()), *fit.notes),
            stopped=progress.stopped,
        )

    def _scores(self, fit: Fit, data: "TrainingData") -> Scores:
        before = self.system if self.system and self.system.rules else fit.start
        repaired = fit.start if _differ(fit.start, before) else None
        systems = {"before": before, "repaired": repaired, "after": fit.system}
        return {
            part: {
                **{stage: rows.score(s, self.task.threads) for stage, s in systems.items() if s},
                "baseline": rows.baseline(data.train),
            }
            for part, rows in (("train", data.train), ("test", data.test))
            if rows
        }


def _differ(one: FuzzySystem | None, other: FuzzySystem | None) -> bool:
    return bool(one and other and (one.variables, one.rules) != (other.variables, other.rules))


def make_plan(
    table: Any = None,
    *,
    system: FuzzySystem | None = None,
    method: str | None = None,
    target: "Names" = None,
    inputs: "Names" = None,
    test: Any = None,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    **options: Any,
) -> Plan:
    """Read the tables and check the request, so that every fault shows before any work starts."""
    options = {name: value for name, value in options.items() if value is not None}
    _check_request(table, system, seed, threads, options)
    chosen = method_named(method) if method else METHODS["ga"] if system else None
    if chosen:
        chosen.make_options(options)  # before a long read
    if chosen and chosen.classifies and system:
        hint = "leave out the system, or leave out the method to tune it with ga"
        raise OptionError(f"{chosen.name} builds a classifier from the table alone", hint=hint)
    if table is None:
        if any(given is not None for given in (target, inputs, test)):
            raise OptionError("target, inputs and test need a table; a loss function takes none")
        assert chosen
        task = Task(None, system, seed, threads)
        return Plan(chosen, chosen.make_options(options), task, system, None)

    from fmltool.learning.examples import read_training_data
    from fmltool.tables import open_tables

    opener = partial(open_tables, encoding=encoding, decimal=decimal)
    classifies = chosen.classifies if chosen else None
    data = read_training_data(opener, table, test, system, target, inputs, classifies)
    labelled = data.roles.labelled
    chosen = chosen or METHODS["nefclass-m" if labelled else "ga"]
    if labelled and not chosen.classifies and not (system and chosen.name == "ga"):
        raise LearningError(
            f"the target {min(labelled)!r} holds labels, and {chosen.name} needs numbers",
            hint="leave out the method, or name another target",
        )
    start = system and marked_as_classes(system, labelled)
    task = Task(data.train.as_dataset(start), start, seed, threads)
    return Plan(chosen, chosen.make_options(options), task, system, data)


def _check_request(
    table: Any, system: Any, seed: int, threads: int | None, options: dict[str, Any]
) -> None:
    if system is not None and not isinstance(system, FuzzySystem):
        hint = "read a file with fmltool.load first"
        raise OptionError(f"system must be a fuzzy system, not {type(system).__name__}", hint=hint)
    if (table is None) == ("loss" not in options):
        raise OptionError("give either a table to learn from, or a system and a loss function")
    if table is None and system is None:
        raise OptionError("a loss function needs a system to tune", hint="give system=")
    check_value("seed", seed, int, least=0)
    if threads is not None:
        check_value("threads", threads, int, least=1)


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
