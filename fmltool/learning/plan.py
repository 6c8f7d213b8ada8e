"""One run of learning: the checked request, and its result."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fmltool.common.files import PathLike, check_writable
from fmltool.errors import LearningError, near_or_listed, warn
from fmltool.learning.methods import (
    METHODS,
    SHORT_RULES,
    LearningMethod,
    OptionError,
    check_value,
    method_named,
)
from fmltool.learning.scores import Spread, Stages, baseline_notes, spreads
from fmltool.learning.task import (
    Dataset,
    Fit,
    Generation,
    Progress,
    Task,
    fold_numbers,
    progress_bar,
    stopping_on_interrupt,
)
from fmltool.learning.variables import marked_as_classes, with_marks_of, with_units
from fmltool.model import FuzzySystem

if TYPE_CHECKING:
    from fmltool.learning.examples import Names, TrainingData

MOST_CLASSES, MOST_INPUTS, FEWEST_CLASS_ROWS = 30, 199, 5
"""Beyond these, a page of short rules cannot tell the classes apart."""
_MOST_CLASSES_ON_REQUEST = 100
Scores = Mapping[str, Stages]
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
        bases = before.rules if before else (), after.rules
        old, new = (Counter(replace(rule, name="") for rule in rules) for rules in bases)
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


def _size(system: FuzzySystem) -> tuple[int, int]:
    """The numbers of rules and of conditions, without the base rules."""
    lengths = [sum(c.modifier != "any" for c in rule.conditions) for rule in system.rules]
    return sum(map(bool, lengths)), sum(lengths)


def _plain(value: Any) -> Any:
    """Scores and spreads, however they are nested, as JSON holds them."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    return asdict(value) if isinstance(value, Spread) else value.as_dict()


@dataclass(frozen=True)
class FrontSystem:
    """A saved system of the front. Its size is without base rules; `scores` are by rows first."""

    system: Any = field(repr=False)
    file: str
    rules: int
    conditions: int
    scores: Stages = field(repr=False)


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
    folds: int = 0
    cv: Mapping[str, Mapping[str, Mapping[str, Spread]]] = field(default_factory=dict, repr=False)
    """By system ("after", "baseline"), then by target, then by measure."""
    front: tuple[FrontSystem, ...] = field(default=(), repr=False)

    def as_dict(self) -> dict[str, Any]:
        """Everything but the system and the history, ready for JSON."""
        scores = _plain(self.scores)
        if self.cv:
            scores["cv"] = {"folds": self.folds} | _plain(self.cv)
        if self.front:
            scores["front"] = [
                {"file": x.file, "rules": x.rules, "conditions": x.conditions} | _plain(x.scores)
                for x in self.front
            ]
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

    method: LearningMethod
    options: Any
    task: Task
    system: FuzzySystem | None
    data: "TrainingData | None"
    folds: int = 0
    front_folder: Path | None = None

    def run(self) -> Result:
        progress = self.task.progress
        bar = nullcontext() if self.data else progress_bar(progress, self.method.name)
        with stopping_on_interrupt(progress), bar:
            result = self.measure(self.fit())
        stopped = ["interrupted: this is the best system so far"] if result.stopped else []
        warn(*result.notes, *stopped)
        return result

    def fit(self) -> Fit:
        """Run the method. A system that is built from the table takes the columns' units."""
        fit = self._run_method()
        if self.system or not (self.data and self.data.units):
            return fit
        system, *rivals = (with_units(x, self.data.units) for x in (fit.system, *fit.rivals))
        return replace(fit, system=system, rivals=tuple(rivals))

    def _run_method(self) -> Fit:
        """Only short rules are learned from the encodings. The other learners see numbers."""
        from fmltool.learning.columns import with_ordered_labels

        task, options = self.task, self.options
        if self.method is SHORT_RULES or not task.data:
            return self.method.fit(task, options)
        if task.start:
            encodings = task.start.encodings
            task = replace(task, start=task.start.with_encodings({}) if encodings else task.start)
            if self.method.name == "ga":  # a category's terms are sets of labels, and must stay so
                categories = [name for name, encoding in encodings.items() if encoding.labels]
                options = replace(options, freeze=(*options.freeze, *categories))
        else:
            assert task.data
            data = with_ordered_labels(task.data)
            task, encodings = replace(task, data=data), dict(data.encodings)

        def restored(system: FuzzySystem) -> FuzzySystem:
            system = system.with_encodings(encodings) if encodings else system
            return with_marks_of(system, self.system) if self.system else system

        fit = self.method.fit(task, options)
        return replace(fit, system=restored(fit.system), start=fit.start and restored(fit.start))

    def measure(self, fit: Fit) -> Result:
        """Score the fit, save its front, and cross-validate."""
        progress, data = self.task.progress, self.data
        changes = RuleChanges.between(self.system, fit.system)
        tuned = _count_tuned_terms(self.system, fit.system)
        result = Result(fit.system, tuple(progress.history), self.method.name, changes, tuned)
        if not data:
            return replace(result, notes=fit.notes, stopped=progress.stopped)
        scores, front = self._scores(fit, data), tuple(self._saved_front(fit, data))
        folds = self._cross_validate(data) if self.folds else []
        return replace(
            result,
            inputs=tuple(data.roles.inputs),
            targets=tuple(data.roles.targets),
            scores=scores,
            rows_left_out=data.train.left_out,
            notes=(*data.notes, *fit.notes, *self._verdicts(fit, data, scores, folds)),
            stopped=progress.stopped,
            folds=len(folds),
            cv=spreads(folds),
            front=front,
        )

    def _saved_front(self, fit: Fit, data: "TrainingData") -> Iterator[FrontSystem]:
        from fmltool import formats

        if not self.front_folder:
            return
        self.front_folder.mkdir(exist_ok=True)
        parts = {"train": data.train, "test": data.test}
        by_size = {_size(system): system for system in (*fit.rivals, fit.system)}
        for (rules, conditions), system in sorted(by_size.items()):
            file = self.front_folder / f"{rules:02}-rules-{conditions:02}-conditions.fml"
            formats.save(system, file)
            scores = {x: rows.score(system, self.task.threads) for x, rows in parts.items() if rows}
            yield FrontSystem(system, str(file), rules, conditions, scores)

    def _cross_validate(self, data: "TrainingData") -> list[Stages]:
        """The scores on each fold, of a system learned without it. Ctrl-C gives none."""
        rows, outer = self.task.data, self.task.progress
        folds: list[Stages] = []
        assert rows

        def pass_on(step: Generation, of: int) -> None:
            inner.stopped = outer.stopped
            if outer.on_step:
                outer.on_step(step, of)

        numbers = fold_numbers(rows, self.folds, self.task.seed)
        for held in (numbers == fold for fold in range(self.folds) if not outer.stopped):
            inner, tested = Progress(pass_on), data.train.take(held)
            task = replace(self.task, data=rows.take(~held), progress=inner, wants_front=False)
            after = tested.score(replace(self, task=task).fit().system, task.threads)
            folds.append({"after": after, "baseline": tested.baseline(data.train.take(~held))})
        return [] if outer.stopped else folds

    def _verdicts(
        self, fit: Fit, data: "TrainingData", scores: Scores, folds: list[Stages]
    ) -> Iterator[str]:
        balanced = bool(self.task.data and self.task.data.balanced)
        if folds:
            return baseline_notes(folds, "in cross-validation", balanced)
        if "test" in scores:
            return baseline_notes([scores["test"]], "on the test rows", balanced)
        where, size = "on the training rows, allowing for its size", sum(_size(fit.system))
        return baseline_notes([scores["train"]], where, balanced, size, data.train.slopes)

    def _scores(self, fit: Fit, data: "TrainingData") -> Scores:
        before = self.system if self.system and self.system.rules else fit.start
        given, used = (s and (s.variables, s.rules) for s in (before, fit.start))
        repaired = fit.start if used != given else None
        systems = {"before": before, "repaired": repaired, "after": fit.system}
        return {
            part: {
                **{stage: rows.score(s, self.task.threads) for stage, s in systems.items() if s},
                "baseline": rows.baseline(data.train),
            }
            for part, rows in (("train", data.train), ("test", data.test))
            if rows
        }


def make_plan(
    table: Any = None,
    *,
    system: FuzzySystem | None = None,
    method: str | None = None,
    target: "Names" = None,
    inputs: "Names" = None,
    test: Any = None,
    task: str | None = None,
    weights: Any = None,
    balanced: bool = False,
    cv: int | None = None,
    path: PathLike | None = None,
    as_repeats: bool = False,
    seed: int = 0,
    threads: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    **options: Any,
) -> Plan:
    """Read the tables and check the request, so that every fault shows before any work starts.

    `as_repeats` gives weights the meaning that they have in scikit-learn: see `Dataset.as_repeats`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    _check_request(table, system, seed, threads, options)
    chosen = method_named(method) if method else METHODS["ga"] if system else None
    settings = chosen and chosen.make_options(options)  # before a long read
    if chosen and chosen.classifies and system:
        hint = "leave out the system, or leave out the method to tune it with ga"
        raise OptionError(f"{chosen.name} builds a classifier from the table alone", hint=hint)
    if table is None:
        if balanced or any(x is not None for x in (target, inputs, test, task, weights, cv, path)):
            raise OptionError(
                "target, inputs, test, task, weights, balanced, cv and path need a table; "
                "a loss function takes none"
            )
        assert chosen
        return Plan(chosen, settings, Task(None, system, seed, threads), system, None)

    from fmltool.learning.examples import FEWEST_ROWS, read_training_data
    from fmltool.tables import open_tables

    opener = partial(open_tables, encoding=encoding, decimal=decimal)
    classifies = _classifies(task, chosen)
    data = read_training_data(opener, table, test, system, target, inputs, weights, classifies)
    labelled = data.roles.labelled
    if labelled and classifies is False:
        needer = "regression" if task or not chosen else chosen.name
        raise LearningError(
            f"the target {min(labelled)!r} holds labels, and {needer} needs numbers",
            hint=f"leave out the {'task' if task else 'method'}, or name another target",
        )
    if task == "classification" and not labelled:
        raise OptionError("the system's output is a number, so it cannot learn classes")
    start = system and marked_as_classes(system, labelled)
    rows = replace(data.train.as_dataset(start), balanced=bool(balanced))
    rows = rows.as_repeats() if as_repeats else rows
    asked = {"weights": rows.weights is not None, "balanced": balanced, "path": path is not None}
    only_ga = [name for name, given in asked.items() if given]
    chosen = chosen or _default_method(rows, [*options, *only_ga])
    if only_ga and chosen.name != "ga":
        raise OptionError(f"only ga takes {only_ga[0]!r}", hint="leave it out, or the method")
    if system and path is not None:
        raise OptionError("a given system takes no 'path'", hint="leave out one of the two")
    if chosen.name == "ga" and not system:
        chosen = SHORT_RULES
    if chosen is SHORT_RULES and len(rows.labels or ()) > _MOST_CLASSES_ON_REQUEST:
        message = f"ga takes at most {_MOST_CLASSES_ON_REQUEST} classes"
        raise LearningError(message, hint="choose the method nefclass-m, or another target")
    if balanced and not rows.labels:
        raise OptionError("balanced is for classes, and the output is a number")
    if cv is not None:
        check_value("cv", cv, int, 2, max(len(rows), 2))
        if len(rows) * (cv - 1) // cv < FEWEST_ROWS or fold_numbers(rows, cv, seed).max() < cv - 1:
            raise LearningError(f"{len(rows)} rows are too few for {cv} folds")
    settings = chosen.make_options(options | _monotone_inputs(options, rows))
    folder = None if path is None else _checked_folder(path)
    work = Task(rows, start, seed, threads, wants_front=bool(folder))
    return Plan(chosen, settings, work, system, data, cv or 0, folder)


def _classifies(task: str | None, method: LearningMethod | None) -> bool | None:
    """Whether the target is a class; None if its values decide."""
    fixed = method.classifies if method and method.name != "ga" else None
    if task is None:
        return fixed
    check_value("task", task, Literal["classification", "regression"])
    if method and fixed not in (None, task == "classification"):
        raise OptionError(f"{method.name} is no method for {task}", hint="leave out one of the two")
    return task == "classification"


def _default_method(rows: Dataset, options: list[str]) -> LearningMethod:
    genetic, nefclass = METHODS["ga"], METHODS["nefclass-m"]
    particular = set(options) - set(genetic.option_names).intersection(nefclass.option_names)
    if not rows.labels:
        return genetic
    if particular:
        return nefclass if particular & set(nefclass.option_names) else genetic
    too_large = len(rows.labels) > MOST_CLASSES or len(rows.input_names) > MOST_INPUTS
    too_small = np.unique(rows.targets, return_counts=True)[1].max() < FEWEST_CLASS_ROWS
    return nefclass if too_large or too_small else genetic


def _monotone_inputs(options: Mapping[str, Any], rows: Dataset) -> dict[str, tuple[str, ...]]:
    """The options `rising` and `falling`, in the inputs' own spelling."""
    from fmltool.tables.header import match_names, split_names

    numeric = [
        x for x in rows.input_names if not (x in rows.encodings and rows.encodings[x].labels)
    ]
    found = {}
    for option in options.keys() & {"rising", "falling"}:
        names = split_names(options[option], rows.input_names)
        places = match_names(names, numeric)
        if unknown := [name for name in names if name not in places]:
            message = f"{option} names {unknown[0]!r}, which is no numeric input"
            raise OptionError(message, hint=near_or_listed(unknown[0], numeric))
        found[option] = tuple(numeric[places[name][0]] for name in names)
    if both := set(found.get("rising", ())).intersection(found.get("falling", ())):
        raise OptionError(f"{min(both)!r} cannot be both rising and falling")
    return found


def _checked_folder(path: PathLike) -> Path:
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise LearningError("is a file, and path names a folder for systems", file=path)
    check_writable(folder / "system.fml" if folder.exists() else folder)
    return folder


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
