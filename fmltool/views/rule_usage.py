"""How much each rule takes part in the answers for a table, and how wrong those answers are."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import counted, number, percent
from fmltool.engine import Engine
from fmltool.model import classes_of
from fmltool.views import phrases
from fmltool.views.explanation import shares_of
from fmltool.views.terminal import aligned

_CELLS_AT_ONCE = 2_000_000  # of (rules + terms) × rows, which a trace holds


class RuleUsage:
    """Sums over the rows of a table, which may come in chunks.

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
                "rule": phrases.rule_label(rule, index),
                "index": index,
                "text": phrases.sentence(rule, None),
                "rows": int(self._fired[index]),
                "strength": float(self._strength[index] / rows),
                "support": float(self._share[index] / rows),
                "error": {
                    clause.variable: self._error(clause.variable, index)
                    for clause in rule.conclusions
                    if clause.variable in self._losses
                },
            }
            for index, rule in enumerate(self._rules)
        ]

    def __str__(self) -> str:
        entries = sorted(self.as_list(), key=lambda entry: -entry["support"])
        errors = [
            f"{'wrong' if name in self._classifiers else 'RMSE'} {name}" for name in self._losses
        ]
        header = ["rows", "support", *errors, "rule", ""]
        lines = aligned([header, *map(self._cells, entries)], right=range(len(header) - 2))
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

    def _error(self, output: str, index: int) -> float | None:
        loss, weight = self._losses[output][index].tolist()
        if not weight:
            return None
        return float(loss / weight) if output in self._classifiers else math.sqrt(loss / weight)

    def _cells(self, entry: Mapping[str, Any]) -> list[str]:
        def error_text(name: str) -> str:
            error = entry["error"].get(name)
            if error is None:
                return "-"
            return percent(error) if name in self._classifiers else number(error, 4)

        counts = [f"{entry['rows']:,}", percent(entry["support"])]
        rule = [entry["rule"], phrases.sentence(self._rules[entry["index"]])]
        return [*counts, *map(error_text, self._losses), *rule]
