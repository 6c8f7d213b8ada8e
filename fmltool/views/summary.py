"""What `score` and `learn` print."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fmltool.common.text import UNRECOGNISED, abridged, counted, number, percent, printable
from fmltool.learning.plan import Plan, Result, RuleChanges
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.views.description import rules_text
from fmltool.views.formatting import aligned, has_base_rules, json_safe

_WIDEST_MATRIX = 12
_MOST_CONFUSIONS = 20
_MOST_NAMES = 30
_FOLD_MEASURES = {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "accuracy": "right"}
_FOLD_MEASURES |= {"balanced_accuracy": "balanced", "auc": "AUC", "log_loss": "log loss"}

Record = dict[str, str]
"""A row of a table, by heading."""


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
            outputs[name] |= json_safe({"recall": score.recall, "precision": score.precision})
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
    rows.append(("balanced accuracy", "", percent(score.balanced_accuracy)))
    measures = {"AUC": score.auc, "log loss": score.log_loss}
    rows += [(name, "", f"{x:.3f}") for name, x in measures.items() if not math.isnan(x)]
    table = _matrix(score) if len(score.class_sizes) <= _WIDEST_MATRIX else _confusions(score)
    return [*aligned(rows, right={1, 2}, indent="  "), "", *table]


def _matrix(score: ClassScore) -> list[str]:
    header = ("true ↓  given →", *score.labels, UNRECOGNISED, "recall", "precision")
    rows = [(true, *map(str, n), *_rates(score, true)) for true, n in score.confusion().items()]
    return aligned([header, *rows], right=range(1, len(header)), indent="  ")


def _rates(score: ClassScore, label: str) -> list[str]:
    rates = score.recall[label], score.precision[label]
    return ["-" if math.isnan(rate) else percent(rate) for rate in rates]


def _confusions(score: ClassScore) -> list[str]:
    """The cells off the diagonal, of a confusion matrix that is too wide to read."""
    rows = [
        (true, UNRECOGNISED if given is None else given, str(count))
        for (true, given), count in score.counts.most_common()
        if true != given
    ]
    shown = aligned([("true", "given", "rows"), *rows[:_MOST_CONFUSIONS]], right={2}, indent="  ")
    rest = f"{len(rows) - _MOST_CONFUSIONS:,} more; " if rows[_MOST_CONFUSIONS:] else ""
    return [
        *(shown if rows else ()),
        f"  ({rest}--json has the whole matrix, recall and precision)",
    ]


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
    lines = [rules_text(result.system), ""] if has_base_rules(result.system) else []
    for target in result.targets:
        lines += _table(*_comparison(result, target))
    for target in result.targets:
        lines += _table(*_cross_validation(result, target)) + _table(*_front(result, target))
    saved = "Interrupted; saved the best system so far as" if result.stopped else "Saved"
    terms = f", {counted(result.terms_tuned, 'term')} tuned" if result.terms_tuned else ""
    return "\n".join([*lines, f"{saved} {printable(file)}: {_rules(result.rules)}{terms}"])


def _table(*records: Record) -> list[str]:
    """The records under their headings, with numbers to the right, and then an empty line."""
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = [[record.get(key, "") for key in header] for record in records]
    numbers = range(len(header) - 1) if header[-1:] == ["file"] else range(1, len(header))
    return [*aligned([header, *rows], numbers), ""] if records else []


def _comparison(result: Result, target: str) -> Iterator[Record]:
    for stage, scores in result.scores["train"].items():
        record = {target: _title(stage, isinstance(scores[target], NumericScore))}
        for part, stages in result.scores.items():
            record |= {f"{part} {key}": x for key, x in _measures(stages[stage][target]).items()}
        yield record


def _title(stage: str, numeric: bool) -> str:
    return {"baseline": "least squares" if numeric else "commonest class"}.get(stage, stage)


def _measures(score: Score) -> dict[str, str]:
    if isinstance(score, NumericScore):
        return {"RMSE": number(score.rmse), "MSE": number(score.mse)}
    counts = {"right": score.right, "wrong": score.wrong, UNRECOGNISED: score.unrecognised}
    return {word: percent(count / score.rows) for word, count in counts.items()}


def _cross_validation(result: Result, target: str) -> Iterator[Record]:
    for stage, by_target in result.cv.items():
        spreads = by_target[target]
        yield {f"{result.folds} folds, mean ± deviation": _title(stage, "rmse" in spreads)} | {
            title: " ± ".join(_fold_text(key, x) for x in (spread.mean, spread.deviation))
            for key, title in _FOLD_MEASURES.items()
            if (spread := spreads.get(key))
        }


def _fold_text(measure: str, value: float) -> str:
    if measure.endswith("accuracy"):
        return percent(value)
    return number(value, 4) if measure in ("rmse", "mae") else f"{value:.3f}"


def _front(result: Result, target: str) -> Iterator[Record]:
    """The systems that no other beats in both size and error."""
    for each in result.front:
        row = {"rules": str(each.rules), "conditions": str(each.conditions)}
        for part, scores in each.scores.items():
            score = scores[target]
            measure, cell = next(iter(_measures(score).items()))
            row[f"{part} {measure}"] = cell
            if isinstance(score, ClassScore) and score.rankings:
                row[f"{part} log loss"] = f"{score.log_loss:.3f}"
        yield row | {"file": each.file}


def _rules(rules: RuleChanges) -> str:
    total = counted(rules.total, "rule")
    if rules == RuleChanges(rules.total, added=rules.total):
        return total
    return f"{total} ({rules.changed} changed, {rules.added} added, {rules.dropped} dropped)"
