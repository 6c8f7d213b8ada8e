"""How good a candidate is: its error on a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine import Engine
from fmltool.engine.threads import even_slices, share, thread_count
from fmltool.errors import LearningError
from fmltool.learning.genetic.chance import Mistakes
from fmltool.learning.genetic.charges import Charges, add_up
from fmltool.learning.genetic.evidence import evidence_of
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.rows import count_silent, engine_rows
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem, FuzzyVariable

_MOST_VALUES = 2_000_000  # evaluated in one call
_WORTH_A_THREAD = 12  # candidates
_SILENCE = 6.0  # the charge for a row on which no rule fires


class Scores(NamedTuple):
    """For each candidate, the error that the user is shown and the cost that is minimised."""

    errors: Floats
    costs: Floats


class Objective(Protocol):
    def score(self, candidates: Floats) -> Scores: ...

    def mistakes(self, genes: Floats) -> Mistakes: ...


@dataclass(frozen=True)
class Guesses:
    """Made-up rows, and the factor for each one's residual."""

    data: Dataset
    trust: Floats


@dataclass(frozen=True)
class Setting:
    """What all objectives of one run on a table share.

    `importances` weigh the targets' errors, and `probes` are made-up rows on which some rule
    must go on firing. `guesses` are made-up rows that count in the cost, but not in the error.
    """

    genome: Genome
    charges: Charges
    importances: Floats
    probes: Floats
    threads: int | None
    guesses: Guesses | None = None
    independence: float = 1.0


class TableObjective:
    """The cost is the log of the mean squared residual, plus each row's share of the charges."""

    def __init__(self, setting: Setting, data: Dataset, evidence: float | None) -> None:
        self.setting, self.genome, self.given = setting, setting.genome, len(data)
        self.evidence = evidence or evidence_of(len(data), setting.independence)
        if guesses := setting.guesses:
            inputs = np.concatenate([data.inputs, guesses.data.inputs])
            targets = np.concatenate([data.targets, guesses.data.targets])
            data = replace(data, inputs=inputs, targets=targets)
        self.data = data
        self._rows = np.concatenate([engine_rows(self.genome.system, data), setting.probes])
        self._examples = np.column_stack([data.inputs, self._target_positions()])
        self.wanted = self._wanted()
        self.floor = self._floor()

    def score(self, candidates: Floats) -> Scores:
        errors, squares, charges = np.empty((3, len(candidates)))

        def judge(shares: Iterable[slice]) -> None:
            for some in shares:
                add_up(candidates[some], self.setting.charges, self.genome.rules, charges[some])
                for part, residuals, silences in self._evaluate(candidates[some], threads):
                    squares[some][part] = _mean_squares(residuals)
                    errors[some][part] = self._errors(residuals, squares[some][part])
                    charges[some][part] += _SILENCE * silences

        # With enough candidates, each thread takes its own from the genes to the costs.
        workers = min(thread_count(self.setting.threads), len(candidates) // _WORTH_A_THREAD) or 1
        threads = self.setting.threads if workers == 1 else 1
        share(judge, even_slices(len(candidates), workers), workers)
        return Scores(errors, np.log(squares + self.floor) + charges / self.evidence)

    def residuals(self, candidates: Floats) -> Iterator[Floats]:
        """Candidates × residuals, for a few candidates at a time."""
        for _, residuals, _ in self._evaluate(candidates, self.setting.threads):
            yield residuals.reshape(len(residuals), -1)

    def mistakes(self, genes: Floats) -> Mistakes:
        _, (residuals,), _ = next(self._evaluate(genes[np.newaxis], self.setting.threads))
        wheel = np.cumsum(np.square(residuals).sum(axis=0) ** 0.75 + 1e-300)
        return Mistakes(self._examples, np.ascontiguousarray(self._misses(residuals)), wheel)

    def _evaluate(
        self, candidates: Floats, threads: int | None
    ) -> Iterator[tuple[slice, Floats, Ints]]:
        numbers, count = self.genome.numbers_of(candidates), len(self.data)
        at_once = max(_MOST_VALUES // (len(self.wanted) * len(self._rows)), 1)
        for first in range(0, len(numbers), at_once):
            part = slice(first, first + at_once)
            answers = self.genome.variants.evaluate(numbers[part], self._rows, threads)
            yield part, self._residuals(answers.values[:, :, :count]), count_silent(answers.flags)

    def _wanted(self) -> Floats:
        return np.ascontiguousarray(self.data.targets.T)

    def _floor(self) -> float:
        """Errors below this are not worth a more complex system."""
        variances = self.data.targets.var(axis=0) * self.setting.importances**2
        return 1e-7 * float(variances.mean()) + 1e-300

    def _residuals(self, values: Floats) -> Floats:
        outputs, targets = self.genome.system.output_names, self.data.target_names
        if outputs != targets:
            values = values[:, [outputs.index(name) for name in targets]]
        values -= self.wanted
        if self.setting.guesses:
            values[:, :, self.given :] *= self.setting.guesses.trust
        if len(targets) > 1:
            values *= self.setting.importances[:, np.newaxis]
        return values

    def _errors(self, residuals: Floats, squares: Floats) -> Floats:
        return np.sqrt(
            _mean_squares(residuals[:, :, : self.given]) if self.setting.guesses else squares
        )

    def _misses(self, residuals: Floats) -> Floats:
        return -residuals.T / self.setting.importances

    def _target_positions(self) -> Floats:
        return self.data.targets


def _mean_squares(residuals: Floats) -> Floats:
    """Summed row by row, so that a candidate's result does not depend on its company."""
    return np.asarray(np.vecdot(residuals, residuals).sum(axis=1) / residuals[0].size)


class ClassObjective(TableObjective):
    """The residuals are those of each class's share of the score, which unlike the count of
    wrong rows tell a near miss from a bad one.
    """

    @property
    def _output(self) -> FuzzyVariable:
        return class_output(self.genome.system, self.data)

    def _wanted(self) -> Floats:
        return np.eye(len(self._output.terms))[:, self.data.targets[:, 0].astype(np.int64)].copy()

    def _floor(self) -> float:
        return 0.02 / len(self._output.terms)

    def _residuals(self, values: Floats) -> Floats:
        values /= np.maximum(values.sum(axis=1, keepdims=True), 1e-300)
        values -= self.wanted
        return values

    def _errors(self, residuals: Floats, squares: Floats) -> Floats:
        shares, classes = residuals + self.wanted, self._output.classes
        is_right = shares.argmax(axis=1) == self.data.targets[:, 0]
        is_right &= shares.max(axis=1) >= max(classes.threshold if classes else 0, 1e-300)
        return np.asarray(1 - is_right.mean(axis=1))

    def _misses(self, residuals: Floats) -> Floats:
        return np.zeros((len(self.data), 1))

    def _target_positions(self) -> Floats:
        positions = [getattr(term.shape, "position", 0.0) for term in self._output.terms]
        return np.array(positions)[self.data.targets.astype(np.int64)]


def class_output(system: FuzzySystem, data: Dataset) -> FuzzyVariable:
    output = system.by_name[data.target_names[0]]
    if not isinstance(output, FuzzyVariable) or output.classes is None or len(system.outputs) > 1:
        raise LearningError(
            f"the target {output.name!r} holds labels, so it must be the system's only output, "
            "and a class",
            file=system.file,
            hint="leave the system out to learn a classifier from the table",
        )
    return output


def objective_for(setting: Setting, data: Dataset, evidence: float | None = None) -> TableObjective:
    """`evidence` is the number of rows that share the charges, if it is not that of `data`."""
    return (ClassObjective if data.labels else TableObjective)(setting, data, evidence)


def errors_of(system: FuzzySystem, data: Dataset, threads: int | None) -> Floats:
    """For each target, the mean squared error or the share of wrong rows."""
    engine = Engine(system)
    answers = engine.named(engine.evaluate(engine_rows(system, data), threads))
    if data.labels:
        right = np.array(data.labels, dtype=object)[data.targets[:, 0].astype(np.int64)]
        return np.array([np.mean(answers[data.target_names[0]] != right)])
    pairs = zip(data.target_names, data.targets.T, strict=True)
    errors = [np.mean(np.square(answers[name] - right)) for name, right in pairs]
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
