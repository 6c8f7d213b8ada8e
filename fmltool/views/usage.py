"""What each rule and each input does on a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import counted, finite_or_none, number, percent
from fmltool.engine import Engine
from fmltool.model import AxisVariable, Clause, classes_of
from fmltool.views.explanation import shares_of
from fmltool.views.formatting import (
    aligned,
    has_base_rules,
    rule_data,
    rule_label,
    sentence,
    used_variables,
)

_CELLS_AT_ONCE = 2_000_000  # of (rules + terms) × rows, which a trace holds
_SAMPLED_ROWS = 2000
_MOST_SHUFFLED = 200  # inputs, each of which takes a run of the whole sample


class RuleUsage:
    """The support, confidence and error of each rule, over a table that may come in chunks.

    A row counts for a rule with the rule's share of the row's total strength. Where rules add their
    votes to base rules, it counts with the degree of the rule's antecedent.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._rules = engine, engine.system.rules
        self._outputs = {output.name: classes_of(output) for output in engine.system.outputs}
        inputs = [v for v in used_variables(engine.system) if isinstance(v, AxisVariable)]
        # Some terms never reach 0, as Gaussians do not.
        self._all_rules_fire = bool(inputs) and all(t.endless for v in inputs for t in v.terms)
        self.rows = 0
        self._fired, self._covered, self._strength, self._support = np.zeros((4, len(self._rules)))
        # By output, for each rule and then for the whole table: the weight of the rows whose right
        # value is known, their loss, and their sum (for classes, one for each class).
        self._sums: dict[str, Floats] = {}
        self._random = np.random.default_rng(0)
        self._sample: list[Floats] = []
        self._keys: Floats = np.empty(0)

    def add(self, rows: Floats, truth: Mapping[str, ArrayLike]) -> None:
        """Count rows. In `truth`, NaN or None marks an unknown value."""
        columns = {name: np.asarray(column) for name, column in truth.items()}
        terms = sum(len(each.terms) for each in self._engine.system.variables)
        step = max(1, _CELLS_AT_ONCE // (len(self._rules) + terms))
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            self._add(rows[part], {name: column[part] for name, column in columns.items()})
        if rows.shape[1] <= _MOST_SHUFFLED:  # the rows with the least random keys are a fair sample
            keys = np.append(self._keys, self._random.random(len(rows)))
            kept = keys.argsort()[:_SAMPLED_ROWS]
            self._keys, self._sample = keys[kept], [np.vstack([*self._sample, rows])[kept]]

    def _add(self, rows: Floats, truth: Mapping[str, NDArray[Any]]) -> None:
        trace = self._engine.trace(rows)
        firing = trace.log_strengths > -np.inf  # False in a blank row, whose strengths are NaN
        if has_base_rules(self._engine.system):
            weights = np.where(firing, trace.strengths, 0) / [[r.weight or 1] for r in self._rules]
        else:
            weights = shares_of(trace.log_strengths)
        self.rows += len(rows)
        self._fired += (counts := firing.sum(axis=1))
        if self._all_rules_fire:
            counts = (firing & (weights == weights.max(axis=0, initial=0))).sum(axis=1)
        self._covered += counts
        self._strength += trace.strengths.sum(axis=1, where=firing)
        self._support += weights.sum(axis=1)
        answers = self._engine.named(self._engine.evaluate(rows))
        for name, right in truth.items():
            if classes := self._outputs[name]:
                loss = np.where(np.equal(right, np.array(None)), np.nan, answers[name] != right)
                values = [right == label for label in classes.labels]
            else:
                loss, values = np.square(answers[name] - right.astype(float)), [right]
            known = np.isfinite(loss)
            summands = np.where(known, [known, loss, *values], 0).astype(float).T
            sums = np.vstack([weights @ summands, summands.sum(axis=0)])
            self._sums[name] = self._sums.get(name, 0) + sums

    def _measures(self, index: int, conclusion: Clause) -> dict[str, float]:
        """The error and the confidence or mean of a rule, and the latter for the whole table."""
        name = conclusion.variable
        with np.errstate(invalid="ignore"):
            own, whole = (row[1:] / row[0] for row in self._sums[name][[index, -1]])
        if not self._outputs[name]:
            return {"error": own[0] ** 0.5, "mean": own[1], "overall": whole[1]}
        place = 1 + self._engine.system.by_name[name].term_index[conclusion.term]
        return {"error": own[0], "confidence": own[place], "overall": whole[place]}

    def as_list(self) -> list[dict[str, Any]]:
        """One entry for each rule, in the system's order."""
        entries = []
        for index, rule in enumerate(self._rules):
            entry: dict[str, Any] = rule_data(rule, index) | {
                "rows": int(self._covered[index]),
                "strength": float(self._strength[index] / max(self.rows, 1)),
                "support": float(self._support[index] / max(self.rows, 1)),
            }
            entry |= {key: {} for key in ("error", "confidence", "mean", "overall")}
            for clause in (c for c in rule.conclusions if c.variable in self._sums):
                for key, value in self._measures(index, clause).items():
                    entry[key][clause.variable] = finite_or_none(float(value))
            entries.append(entry)
        return entries

    def columns(self, errors: bool = False) -> dict[str, list[str]]:
        """By heading, a cell for each rule."""
        entries = self.as_list()
        columns = {
            "rows": [f"{entry['rows']:,}" for entry in entries],
            "support": [percent(entry["support"]) for entry in entries],
        }
        for name in self._sums:
            classes, of = self._outputs[name], f" {name}" if len(self._sums) > 1 else ""
            headings = {key: key + of for key in ("confidence" if classes else "mean", "overall")}
            if errors:
                headings["error"] = f"{'wrong' if classes else 'RMSE'} {name}"
            for key, heading in headings.items():
                values = (entry[key].get(name) for entry in entries)
                columns[heading] = [
                    "-" if x is None else percent(x) if classes else number(x, 4) for x in values
                ]
        return columns

    def importances(self) -> dict[str, float]:
        """How far the outputs move when one input is shuffled among the rows, as a share of all."""
        if not self._sample:
            return {}
        (rows,), moves = self._sample, {}
        before = self._responses(rows)
        for place, name in enumerate(self._engine.inputs):
            shuffled = rows.copy()
            shuffled[:, place] = np.roll(rows[:, place], 1)  # the sample is in random order
            pairs = zip(before, self._responses(shuffled), strict=True)
            moves[name] = sum(np.nansum(np.abs(a - b)) / _spread(a) for a, b in pairs)
        total = sum(moves.values()) or 1
        return {name: float(moves[name] / total) for name in sorted(moves, key=lambda n: -moves[n])}

    def _responses(self, rows: Floats) -> list[Floats]:
        """For each output, its values or the scores of its classes."""
        values = zip(self._outputs.items(), self._engine.evaluate(rows).values, strict=True)
        return [
            np.array([*self._engine.class_scores(rows)[name].values()] if classes else [y])
            for (name, classes), y in values
        ]

    def __str__(self) -> str:
        columns, system = self.columns(errors=True), self._engine.system
        rows = [[*columns, "rule", ""]]
        for index in np.argsort(-self._support, kind="stable").tolist():
            rule = rule_label(self._rules[index], index), sentence(system, self._rules[index])
            rows.append([*(cells[index] for cells in columns.values()), *rule])
        lines = aligned(rows, right=range(len(columns)))
        if idle := int(np.sum(self._fired == 0)):
            lines.append(f"{counted(idle, 'rule')} never fired on {counted(self.rows, 'row')}.")
        return "\n".join(lines)


def _spread(responses: Floats) -> float:
    """The scale on which outputs in different units can be added."""
    return float(np.ma.filled(np.ma.masked_invalid(responses).std(axis=1).sum(), 0)) or 1.0
