"""One run of learning: check everything, fit, and measure the result."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fmltool.errors import LearningError, warn
from fmltool.learning.classes import marked_as_classes, with_marks_of
from fmltool.learning.methods import METHODS, Method, method_named
from fmltool.learning.options import OptionError, check_value
from fmltool.learning.result import Result, RuleChanges, Scores, count_tuned_terms
from fmltool.learning.task import Fit, Progress, Task
from fmltool.model import FuzzySystem

if TYPE_CHECKING:
    from fmltool.learning.examples import Material, Names


@dataclass(frozen=True)
class Plan:
    """A checked request. `system` is the user's own; the task's start may be marked as classes."""

    method: Method
    options: Any
    task: Task
    system: FuzzySystem | None
    material: "Material | None"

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
        progress, material = self.task.progress, self.material
        result = Result(
            fit.system,
            tuple(progress.history),
            self.method.name,
            RuleChanges.between(self.system, fit.system),
            count_tuned_terms(self.system, fit.system),
            notes=fit.notes,
            stopped=progress.stopped,
        )
        if not material:
            return result
        return replace(
            result,
            inputs=tuple(material.roles.inputs),
            targets=tuple(material.roles.targets),
            scores=self._scores(fit, material),
            rows_left_out=material.train.left_out,
            notes=(*material.notes, *fit.notes),
        )

    def _scores(self, fit: Fit, material: "Material") -> Scores:
        before = self.system if self.system and self.system.rules else fit.start
        repaired = fit.start if _differ(fit.start, before) else None
        systems = {"before": before, "repaired": repaired, "after": fit.system}
        parts = {"train": material.train, "test": material.test}
        return {
            part: {
                **{stage: rows.score(s, self.task.threads) for stage, s in systems.items() if s},
                "baseline": rows.baseline(material.train),
            }
            for part, rows in parts.items()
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

    from fmltool.learning.examples import as_dataset, gather

    classifies = chosen.classifies if chosen else None
    material = gather(
        table,
        test,
        system=system,
        target=target,
        inputs=inputs,
        classifies=classifies,
        encoding=encoding,
        decimal=decimal,
    )
    labelled = material.roles.labelled
    chosen = chosen or METHODS["nefclass-m" if labelled else "ga"]
    if labelled and not chosen.classifies and not (system and chosen.name == "ga"):
        raise LearningError(
            f"the target {min(labelled)!r} holds labels, and {chosen.name} needs numbers",
            hint="leave out the method, or name another target",
        )
    start = system and marked_as_classes(system, labelled)
    task = Task(as_dataset(material.train, start), start, seed, threads)
    return Plan(chosen, chosen.make_options(options), task, system, material)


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
