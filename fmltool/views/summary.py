"""What `score` and `learn` print."""

import math
from collections.abc import Mapping
from typing import Any

from fmltool.common.text import UNRECOGNISED, abridged, counted, number, percent, printable
from fmltool.learning.plan import Plan
from fmltool.learning.result import Result, RuleChanges
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.views.terminal import aligned

_WIDEST_MATRIX = 12
_MOST_CONFUSIONS = 20
_MOST_NAMES = 30


def describe_scores(scores: Mapping[str, Score]) -> str:
    blocks = (
        [
            f"{printable(name)}: {counted(score.rows, 'row')}",
            *(_errors(score) if isinstance(score, NumericScore) else _verdicts(score)),
        ]
        for name, score in scores.items()
    )
    return "\n\n".join("\n".join(lines) for lines in blocks)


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


def _verdicts(score: ClassScore) -> list[str]:
    counts = {"right": score.right, "wrong": score.wrong, UNRECOGNISED: score.unrecognised}
    rows = [(word, f"{count:,}", percent(count / score.rows)) for word, count in counts.items()]
    rows.append(("guessing the commonest class", "", percent(score.baseline_accuracy)))
    fits = len(score.class_sizes) <= _WIDEST_MATRIX
    return [*aligned(rows, right={1, 2}, indent="  "), "", *(_matrix if fits else _mix_ups)(score)]


def _matrix(score: ClassScore) -> list[str]:
    header = ("true ↓  given →", *score.labels, UNRECOGNISED)
    rows = [(true, *map(str, counts)) for true, counts in score.confusion().items()]
    return aligned([header, *rows], right=range(1, len(header)), indent="  ")


def _mix_ups(score: ClassScore) -> list[str]:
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
    assert plan.material
    roles, train, test = plan.material.roles, plan.material.train, plan.material.test
    sizes = f"{len(train):,} to learn from" + (f", {len(test):,} to test on" if test else "")
    rows = [
        ("method", plan.method.name),
        ("target" if len(roles.targets) == 1 else "targets", _columns(roles.targets)),
        ("inputs", _columns(roles.inputs)),
        ("rows", sizes),
    ]
    return "\n".join(aligned(rows))


def _columns(of_variables: Mapping[str, str]) -> str:
    pairs = of_variables.items()
    return abridged(
        [v if v == column else f"{v} (column {column})" for v, column in pairs], _MOST_NAMES
    )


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
    rows = [
        (
            titles.get(stage, stage),
            *(cell for part in result.scores.values() for cell in _cells(part[stage][target])),
        )
        for stage in result.scores["train"]
    ]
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
