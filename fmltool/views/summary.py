"""What `score` and `learn` print."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import UNRECOGNISED, abridged, counted, number, percent, printable
from fmltool.engine import Engine
from fmltool.learning.plan import Plan, Result, RuleChanges
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.model import classes_of
from fmltool.views.explanation import shares_of
from fmltool.views.formatting import aligned, rule_data, rule_text

_WIDEST_MATRIX = 12
_MOST_CONFUSIONS = 20
_MOST_NAMES = 30
_CELLS_AT_ONCE = 2_000_000  # of (rules + terms) × rows, which a trace holds


def describe_scores(scores: Mapping[str, Score]) -> str:
    blocks = []
    for name, score in scores.items():
        lines = _errors(score) if isinstance(score, NumericScore) else _accuracy(score)
        blocks.append("\n".join([f"{printable(name)}: {counted(score.rows, 'row')}", *lines]))
    return "\n\n".join(blocks)


def scores_as_dict(scores: Mapping[str, Score]) -> dict[str, Any]:
    outputs = {name: score.as_dict() for name, score in scores.items()}
    for name, score in scores.items():
        if isinstance(score, ClassScore):
            outputs[name] |= {"labels": list(score.labels), "confusion": score.confusion()}
    return {"outputs": outputs}


def _errors(score: NumericScore) -> list[str]:
    r2 = "undefined" if math.isnan(score.r2) else number(score.r2)
    rows = [
        ("", "system", "guessing the mean"),
        ("RMSE", number(score.rmse), number(score.baseline_rmse)),
        ("MSE", number(score.mse), number(score.baseline_mse)),
        ("MAE", number(score.mae), ""),
        ("R²", r2, ""),
    ]
    return aligned(rows, right={1, 2}, indent="  ")


def _accuracy(score: ClassScore) -> list[str]:
    counts = {"right": score.right, "wrong": score.wrong, UNRECOGNISED: score.unrecognised}
    rows = [(word, f"{count:,}", percent(count / score.rows)) for word, count in counts.items()]
    rows.append(("guessing the commonest class", "", percent(score.baseline_accuracy)))
    table = _matrix(score) if len(score.class_sizes) <= _WIDEST_MATRIX else _confusions(score)
    return [*aligned(rows, right={1, 2}, indent="  "), "", *table]


def _matrix(score: ClassScore) -> list[str]:
    header = ("true ↓  given →", *score.labels, UNRECOGNISED)
    rows = [(true, *map(str, counts)) for true, counts in score.confusion().items()]
    return aligned([header, *rows], right=range(1, len(header)), indent="  ")


def _confusions(score: ClassScore) -> list[str]:
    """The cells off the diagonal, of a confusion matrix that is too wide to read."""
    rows = [
        (true, UNRECOGNISED if given is None else given, str(count))
        for (true, given), count in score.counts.most_common()
        if true != given
    ]
    shown = aligned([("true", "given", "rows"), *rows[:_MOST_CONFUSIONS]], right={2}, indent="  ")
    rest = f"{len(rows) - _MOST_CONFUSIONS:,} more; " if rows[_MOST_CONFUSIONS:] else ""
    return [*(shown if rows else ()), f"  ({rest}--json has the whole confusion matrix)"]


def describe_plan(plan: Plan) -> str:
    """What was chosen, which is said before the work starts."""
    assert plan.data
    roles, train, test = plan.data.roles, plan.data.train, plan.data.test
    sizes = f"{len(train):,} to learn from" + (f", {len(test):,} to test on" if test else "")
    rows = [
        ("method", plan.method.name),
        ("target" if len(roles.targets) == 1 else "targets", _columns(roles.targets)),
        ("inputs", _columns(roles.inputs)),
        ("rows", sizes),
    ]
    return "\n".join(aligned(rows))


def _columns(of_variables: Mapping[str, str]) -> str:
    names = [v if v == column else f"{v} (column {column})" for v, column in of_variables.items()]
    return abridged(names, _MOST_NAMES)


def describe_result(result: Result, file: str) -> str:
    lines = [line for target in result.targets for line in (*_comparison(result, target), "")]
    saved = "Interrupted; saved the best system so far as" if result.stopped else "Saved"
    terms = f", {counted(result.terms_tuned, 'term')} tuned" if result.terms_tuned else ""
    return "\n".join([*lines, f"{saved} {printable(file)}: {_rules(result.rules)}{terms}"])


def _comparison(result: Result, target: str) -> list[str]:
    numeric = isinstance(result.scores["train"]["after"][target], NumericScore)
    measures = ("RMSE", "MSE") if numeric else ("right", "wrong", UNRECOGNISED)
    header = (target, *(f"{part} {measure}" for part in result.scores for measure in measures))
    titles = {"baseline": "least squares" if numeric else "commonest class"}
    rows = []
    for stage in result.scores["train"]:
        cells = (cell for part in result.scores.values() for cell in _cells(part[stage][target]))
        rows.append((titles.get(stage, stage), *cells))
    return aligned([header, *rows], right=range(1, len(header)))


def _cells(score: Score) -> list[str]:
    if isinstance(score, NumericScore):
        return [number(score.rmse), number(score.mse)]
    return [percent(count / score.rows) for count in (score.right, score.wrong, score.unrecognised)]


def _rules(rules: RuleChanges) -> str:
    total = counted(rules.total, "rule")
    if rules == RuleChanges(rules.total, added=rules.total):
        return total
    return f"{total} ({rules.changed} changed, {rules.added} added, {rules.dropped} dropped)"


class RuleUsage:
    """How much each rule takes part in the outputs for a table, which may come in chunks.

    A rule's support is its mean share of a row's total strength. Its error is that of the system,
    with each row weighted by this share: the RMSE, or the part that is wrongly classified.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._rules = engine.system.rules
        self._rows = 0
        self._fired = np.zeros(len(self._rules), dtype=np.int64)
        self._strength, self._share = np.zeros((2, len(self._rules)))
        self._losses: dict[str, Floats] = {}  # for each output: Σ share × loss, and Σ share
        outputs = engine.system.outputs
        self._classifiers = {output.name for output in outputs if classes_of(output)}

    def add(self, rows: Floats, truth: Mapping[str, ArrayLike]) -> None:
        """Count rows. In `truth`, NaN or None marks an unknown value."""
        columns = {name: np.asarray(column) for name, column in truth.items()}
        terms = sum(len(each.terms) for each in self._engine.system.variables)
        step = max(1, _CELLS_AT_ONCE // (len(self._rules) + terms))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            self._add(rows[part], {name: column[part] for name, column in columns.items()})

    def as_list(self) -> list[dict[str, Any]]:
        """One entry for each rule, in the system's order."""
        rows = max(self._rows, 1)
        return [
            {
                **rule_data(rule, index),
                "rows": int(self._fired[index]),
                "strength": float(self._strength[index] / rows),
                "support": float(self._share[index] / rows),
                "error": self._errors(index),
            }
            for index, rule in enumerate(self._rules)
        ]

    def __str__(self) -> str:
        errors = [f"{'wrong' if n in self._classifiers else 'RMSE'} {n}" for n in self._losses]
        rows = [["rows", "support", *errors, "rule", ""]]
        for entry in sorted(self.as_list(), key=lambda entry: -entry["support"]):
            errors = [self._error_text(name, entry["error"].get(name)) for name in self._losses]
            rule = entry["rule"], rule_text(self._rules[entry["index"]])
            rows.append([f"{entry['rows']:,}", percent(entry["support"]), *errors, *rule])
        lines = aligned(rows, right=range(len(errors) + 2))
        if idle := int(np.sum(self._fired == 0)):
            lines.append(f"{counted(idle, 'rule')} never fired on {counted(self._rows, 'row')}.")
        return "\n".join(lines)

    def _add(self, rows: Floats, truth: Mapping[str, NDArray[Any]]) -> None:
        trace = self._engine.trace(rows)
        firing = trace.log_strengths > -np.inf  # False in a blank row, whose strengths are NaN
        shares = shares_of(np.where(firing, trace.log_strengths, -np.inf))
        self._rows += len(rows)
        self._fired += firing.sum(axis=1)
        self._strength += trace.strengths.sum(axis=1, where=firing)
        self._share += shares.sum(axis=1)
        answers = self._engine.named(self._engine.evaluate(rows))
        for name, right in truth.items():
            if name in self._classifiers:
                loss = np.where(np.equal(right, np.array(None)), np.nan, answers[name] != right)
            else:
                loss = np.square(answers[name] - right.astype(float))
            known = np.isfinite(loss)
            sums = self._losses.setdefault(name, np.zeros((len(self._rules), 2)))
            sums += shares @ np.column_stack([np.where(known, loss, 0), known])

    def _errors(self, index: int) -> dict[str, float | None]:
        errors: dict[str, float | None] = {}
        for name in (c.variable for c in self._rules[index].conclusions):
            if name in self._losses:
                loss, weight = self._losses[name][index].tolist()
                power = 1 if name in self._classifiers else 0.5
                errors[name] = (loss / weight) ** power if weight else None
        return errors

    def _error_text(self, output: str, error: float | None) -> str:
        if error is None:
            return "-"
        return percent(error) if output in self._classifiers else number(error, 4)
