"""Comparing a system's outputs with the right values in tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import quoted
from fmltool.engine import Engine, Evaluation, Flag, Outside
from fmltool.errors import TableError, warn
from fmltool.learning.roles import holds_labels, respelled, target_columns, used_columns
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.learning.variables import (
    labels_of,
    marked_as_classes,
    nearest_terms,
    output_named,
    with_threshold,
)
from fmltool.model import FuzzySystem, Output, classes_of
from fmltool.tables import Table, open_tables
from fmltool.tables.header import split_names
from fmltool.tables.inference import evaluate_tables

Targets = Mapping[str, Floats | pl.Series]
"""The right values of outputs: numbers with NaN for unknown, or labels with null."""


def add_scores(
    scores: dict[str, Score], engine: Engine, rows: Floats, evaluation: Evaluation, targets: Targets
) -> None:
    """Add some evaluated rows to the score of each output whose right values are given."""
    known, predicted = ~evaluation.flagged(Flag.BLANK), engine.named(evaluation)
    for name, right in targets.items():
        output = output_named(engine.system, name)
        empty = ClassScore(labels_of(output)) if isinstance(right, pl.Series) else NumericScore()
        score, used = scores.setdefault(name, empty), known & ~blanks(right)
        if isinstance(score, NumericScore):
            score.add(predicted[name][used], np.asarray(right)[used])
            continue
        given = _given_labels(output, predicted[name], evaluation)
        pairs = pl.DataFrame({"right": right, "given": given}).filter(pl.Series(used))
        counted = pairs.group_by(pl.all(), maintain_order=True).len()
        score.counts.update({(true, label): n for true, label, n in counted.rows()})
        if classes_of(output):
            shares = engine.class_scores(rows[used])[name]
            score.add_scores(shares, places_among(score.labels, pairs["right"]))


def blanks(cells: Floats | pl.Series) -> Bools:
    return cells.is_null().to_numpy() if isinstance(cells, pl.Series) else np.isnan(cells)


def places_among(known: Sequence[str], labels: pl.Series) -> Ints:
    """Each label's place among the known ones, or -1."""
    return labels.replace_strict(known, range(len(known)), default=-1).to_numpy()


def _given_labels(output: Output, values: Any, evaluation: Evaluation) -> pl.Series:
    if classes_of(output):
        return pl.Series(values.tolist(), dtype=pl.String)
    unfired = evaluation.flagged(Flag.NO_RULE_FIRES) & (values == output.default)
    given = pl.Series(labels_of(output)).gather(nearest_terms(output, values))
    return given.set(pl.Series(unfired), None)


@dataclass(frozen=True)
class Scoring:
    """Opened tables, the place in each of the outputs to score, and the labels of the classes."""

    engine: Engine
    places: Mapping[Table, Mapping[str, int]]
    labels: Mapping[str, Sequence[str]]

    @classmethod
    def of(
        cls,
        system: FuzzySystem,
        tables: Sequence[Table],
        target: str | None,
        outside: Outside | None = None,
        threshold: float | None = None,
        *,
        needs_target: bool = True,
    ) -> "Scoring":
        named = split_names(target, tables[0].header)
        for table in tables:
            table.name_by_place((*system.input_names, *(named or system.output_names)))
        has_target = named or {*tables[0].find(system.column_names)} & {*system.output_names}
        columns = target_columns(system, tables[0], named) if has_target or needs_target else {}
        places, wanted = {}, list(columns.values())
        for table in tables:
            found = table.find((*system.input_names, *wanted), required=wanted)
            places[table] = {name: found[column] for name, column in columns.items()}
        firsts = [chunk for table in tables if (chunk := table.peek())]
        labels = {
            output.name: labels_of(output)
            for output in (output_named(system, name) for name in columns)
            if holds_labels(output, [(x, places[x.table][output.name]) for x in firsts])
        }
        marked = with_threshold(marked_as_classes(system, labels), threshold)
        return cls(Engine(marked, outside=outside), places, labels)

    def run(
        self, threads: int | None = None, watch: Callable[[Floats, Any], None] | None = None
    ) -> dict[str, Score]:
        """Read the tables to their end. `watch` is shown each chunk's rows and right values."""
        scores: dict[str, Score] = {}
        rows, tables = 0, list(self.places)
        numeric = {
            table: [place for name, place in places.items() if name not in self.labels]
            for table, places in self.places.items()
        }
        for part in evaluate_tables(self.engine, tables, threads, numeric):
            targets: Targets = {
                name: respelled(part.chunk.labels(place, self.labels[name]), self.labels[name])
                if name in self.labels
                else part.chunk.numbers(place, lenient=True)
                for name, place in self.places[part.chunk.table].items()
            }
            add_scores(scores, self.engine, part.rows, part.evaluation, targets)
            rows += len(part.chunk)
            if watch:
                watch(part.rows, _comparable(self.engine, targets))
        _check_scored(scores, rows, tables[0].source)
        return scores


def open_for(
    system: FuzzySystem, tables: Any, target: str | None, **reading: str | None
) -> list[Table]:
    """Open tables that hold the system's inputs, and perhaps the right values."""
    targets = split_names(target, ()) or system.output_names
    return open_tables(tables, used_columns(system), targets, **reading)


def _comparable(engine: Engine, targets: Targets) -> dict[str, Any]:
    """Those right values that are of the kind that the engine gives, as arrays."""
    return {
        name: right.to_numpy() if isinstance(right, pl.Series) else right
        for name, right in targets.items()
        if not isinstance(right, pl.Series) or classes_of(output_named(engine.system, name))
    }


def _check_scored(scores: Mapping[str, Score], rows: int, source: str) -> None:
    if not rows:
        raise TableError("has no data rows", file=source)
    notes = []
    for name, score in scores.items():
        if not score.rows:
            raise TableError(f"has no row with every input and a value for {name!r}", file=source)
        if score.rows < rows:
            notes.append(f"{name}: {rows - score.rows:,} of {rows:,} rows have blanks; not scored")
        if isinstance(score, ClassScore) and (new := list(score.class_sizes)[len(score.labels) :]):
            notes.append(f"{name}: the system does not know the label {quoted(new, 1)}")
    warn(*notes)
