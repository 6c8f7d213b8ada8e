"""Comparing a system's outputs with the right values in tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats
from fmltool.common.text import quoted
from fmltool.engine import Engine, Evaluation, Flag, Outside
from fmltool.errors import TableError, warn
from fmltool.learning.classes import (
    labels_of,
    marked_as_classes,
    nearest_terms,
    output_named,
    spelled_as,
    with_threshold,
)
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.model import FuzzySystem, Output, classes_of
from fmltool.model.dependencies import used_inputs
from fmltool.tables import Chunk, Table, open_tables
from fmltool.tables.inference import evaluate_tables
from fmltool.tables.names import match_names, split_names
from fmltool.tables.numbers import looks_numeric

Truth = Mapping[str, Floats | pl.Series]
"""The right values of outputs: numbers with NaN for unknown, or labels with null."""


class Scorer:
    """Adds up a score for each output whose right values it is given."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.scores: dict[str, Score] = {}

    def add(self, evaluation: Evaluation, truth: Truth) -> None:
        known = ~evaluation.flagged(Flag.BLANK)
        predicted = self.engine.named(evaluation)
        for name, right in truth.items():
            output = output_named(self.engine.system, name)
            if isinstance(right, pl.Series):
                score = self.scores.setdefault(name, ClassScore(labels_of(output)))
                assert isinstance(score, ClassScore)
                given = _given_labels(output, predicted[name], evaluation)
                pairs = pl.DataFrame({"right": right, "given": given}).filter(pl.Series(known))
                counted = pairs.drop_nulls("right").group_by(pl.all(), maintain_order=True).len()
                score.counts.update({(true, label): n for true, label, n in counted.rows()})
            else:
                score = self.scores.setdefault(name, NumericScore())
                assert isinstance(score, NumericScore)
                rows = known & ~np.isnan(right)
                score.add(predicted[name][rows], right[rows])


def _given_labels(output: Output, values: Any, evaluation: Evaluation) -> pl.Series:
    if classes_of(output):
        return pl.Series(values.tolist(), dtype=pl.String)
    silent = evaluation.flagged(Flag.SILENT) & (values == output.default)
    given = pl.Series(labels_of(output)).gather(nearest_terms(output, values))
    return given.set(pl.Series(silent), None)


def holds_labels(output: Output, chunks: Sequence[tuple[Chunk, int]]) -> bool:
    """Whether a target column holds classes: the output is one, or the values name its terms."""
    if classes_of(output) or not chunks:
        return bool(classes_of(output))
    if all(chunk.frame.dtypes[place].is_float() for chunk, place in chunks):
        return False
    values = pl.concat(chunk.labels(place).head(10_000) for chunk, place in chunks).drop_nulls()
    words = values.filter(~looks_numeric(values).fill_null(False)).unique()
    if 2 * values.is_in(words.implode()).sum() > len(values):
        return bool(spelled_as(labels_of(output), words))
    return len(values) > 0 and set(values.unique()) <= set(labels_of(output))


def respelled(labels: pl.Series, known: Sequence[str]) -> pl.Series:
    """Labels in the spelling of the known ones, where they mean one of those."""
    return labels.replace(spelled_as(known, labels.drop_nulls().unique()))


def pair_names(columns: Sequence[str], variables: Sequence[str], role: str) -> dict[str, str]:
    """The column for each variable: that of its name or, if none has, one each in their order."""
    found = {variables[places[0]]: name for name, places in match_names(columns, variables).items()}
    strangers = [name for name in columns if name not in found.values()]
    unpaired = [name for name in variables if name not in found]
    if strangers and len(strangers) != len(unpaired):
        hint = f"choose from {', '.join(variables)}, or name one column for each, in that order"
        raise TableError(f"the system has no {role} {strangers[0]!r}", hint=hint)
    found |= dict(zip(unpaired, strangers, strict=False))
    return {name: found[name] for name in variables if name in found}


def target_columns(system: FuzzySystem, table: Table, named: Sequence[str]) -> dict[str, str]:
    """The column for each output that can be scored: those named, or else all that are there."""
    if named:
        return pair_names(named, system.output_names, "output")
    places = table.find(system.column_names)
    present = {name: name for name in system.output_names if name in places}
    if not present:
        error = table.missing(system.output_names[0], set(places.values()))
        error.hint = f"name the column of right values with --target; {error.hint}"
        raise error
    return present


@dataclass(frozen=True)
class Scoring:
    """Opened tables, the column of each output to score, and the labels of the classes."""

    engine: Engine
    tables: Sequence[Table]
    columns: Mapping[str, str]
    labels: Mapping[str, Sequence[str]]

    @classmethod
    def of(
        cls,
        system: FuzzySystem,
        sources: Any,
        *,
        target: str | Sequence[str] | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        outside: Outside = "hold",
        threshold: float | None = None,
    ) -> "Scoring":
        tables = open_tables(
            sources,
            used_inputs(system),
            targets=split_names(target, ()) or system.output_names,
            encoding=encoding,
            decimal=decimal,
        )
        named = split_names(target, tables[0].header)
        for table in tables:
            table.name_by_place((*system.input_names, *(named or system.output_names)))
        columns = target_columns(system, tables[0], named)
        firsts = [(_peek(table), _places(table, system, columns)) for table in tables]
        labels = {
            output.name: labels_of(output)
            for output in (output_named(system, name) for name in columns)
            if holds_labels(output, [(chunk, at[output.name]) for chunk, at in firsts if chunk])
        }
        marked = with_threshold(marked_as_classes(system, labels), threshold)
        return cls(Engine(marked, outside=outside), tables, columns, labels)

    def run(
        self, threads: int | None = None, watch: Callable[[Floats, Any], None] | None = None
    ) -> dict[str, Score]:
        """Read the tables to their end. `watch` is shown each chunk's rows and right values."""
        scorer, rows = Scorer(self.engine), 0
        for part in evaluate_tables(self.engine, self.tables, threads, self._numeric_places):
            truth = self._truth(part.chunk)
            scorer.add(part.evaluation, truth)
            rows += len(part.chunk)
            if watch:
                watch(part.rows, _comparable(self.engine, truth))
        _check_scored(scorer.scores, rows, self.tables[0].source)
        return scorer.scores

    def _numeric_places(self, table: Table) -> list[int]:
        places = _places(table, self.engine.system, self.columns)
        return [place for name, place in places.items() if name not in self.labels]

    def _truth(self, chunk: Chunk) -> Truth:
        return {
            name: respelled(chunk.labels(place, self.labels[name]), self.labels[name])
            if name in self.labels
            else chunk.numbers(place)
            for name, place in _places(chunk.table, self.engine.system, self.columns).items()
        }


def _places(table: Table, system: FuzzySystem, columns: Mapping[str, str]) -> dict[str, int]:
    found = table.find((*system.input_names, *columns.values()), required=list(columns.values()))
    return {name: found[column] for name, column in columns.items()}


def _peek(table: Table) -> Chunk | None:
    """A table's first rows, which stay in it."""
    first = list(islice(table.parts, 1))
    table.parts = chain(first, table.parts)
    return Chunk(table, *first[0]) if first else None


def _comparable(engine: Engine, truth: Truth) -> dict[str, Any]:
    """Those right values that are of the kind that the engine gives, as arrays."""
    return {
        name: right.to_numpy() if isinstance(right, pl.Series) else right
        for name, right in truth.items()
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
        strangers = (
            list(score.class_sizes)[len(score.labels) :] if isinstance(score, ClassScore) else []
        )
        if strangers:
            notes.append(f"{name}: the system does not know the label {quoted(strangers, 1)}")
    warn(*notes)
