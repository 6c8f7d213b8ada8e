"""Running a system over tables, chunk by chunk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from fmltool.common.arrays import Bools, Floats
from fmltool.common.files import PathLike
from fmltool.common.text import UNRECOGNISED, folded
from fmltool.engine import Engine, Evaluation, Flag
from fmltool.model import classes_of
from fmltool.tables.names import match_names
from fmltool.tables.table import Chunk, Table
from fmltool.tables.writing import keeps_types, unique_names, write_parts


@dataclass(frozen=True)
class Evaluated:
    """A chunk, the place of each input's column, and what the system made of its rows."""

    chunk: Chunk
    places: Mapping[str, int]
    rows: Floats
    evaluation: Evaluation

    @property
    def blank(self) -> Bools:
        return self.evaluation.flagged(Flag.BLANK)


def evaluate_tables(
    engine: Engine, tables: Sequence[Table], threads: int | None = None
) -> Iterator[Evaluated]:
    """Evaluate every chunk. One warning at the end counts the doubtful rows."""
    tally = engine.tally()
    for table, places in [(table, input_places(engine, table)) for table in tables]:
        for chunk in table.chunks():
            rows = engine.rows_of({name: chunk.numbers(place) for name, place in places.items()})
            evaluation = engine.evaluate(rows, threads=threads)
            tally.add(rows, evaluation.flags, name_row=chunk.place)
            yield Evaluated(chunk, places, rows, evaluation)
    tally.warn()


def input_places(engine: Engine, table: Table) -> dict[str, int]:
    table.name_by_place(engine.inputs)
    needed = engine.needed or engine.inputs[:1]  # even a constant system has to count rows
    places = table.find(engine.system.column_names, required=needed)
    return {name: places[name] for name in needed}


def infer_tables(
    engine: Engine,
    tables: Sequence[Table],
    path: PathLike | None,
    *,
    scores: bool = False,
    threads: int | None = None,
) -> None:
    """Write the tables, one below the other, with a column added for each output."""
    for table in tables:
        input_places(engine, table)
    header, sources = _joined_columns(tables)
    added = _added_names(engine, header, scores)

    def frames() -> Iterator[pl.DataFrame]:
        for part in evaluate_tables(engine, tables, threads):
            kept = _kept_columns(part, sources[id(part.chunk.table)], keeps_types(path))
            columns = [*kept, *_output_columns(engine, part, scores)]
            yield pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})

    write_parts([*header, *added], frames(), path)


def class_labels(engine: Engine) -> dict[str, tuple[str, ...]]:
    """The labels of each output that is a class."""
    return {v.name: classes.labels for v in engine.system.outputs if (classes := classes_of(v))}


def _joined_columns(tables: Sequence[Table]) -> tuple[list[str], dict[int, list[int | None]]]:
    """The columns of all tables and, for each table, its own place of each."""
    joined: dict[str, str] = {}
    own_places = []
    for table in tables:
        keys = unique_names(table.header)
        known = list(joined)
        same = {key: known[found[0]] for key, found in match_names(keys, known).items()}
        own_places.append({same.get(key, key): place for place, key in enumerate(keys)})
        joined |= {
            key: name for key, name in zip(keys, table.header, strict=True) if key not in same
        }
    pairs = zip(tables, own_places, strict=True)
    return list(joined.values()), {id(table): list(map(own.get, joined)) for table, own in pairs}


def _added_names(engine: Engine, header: Sequence[str], scores: bool) -> list[str]:
    present = match_names(engine.system.column_names, header)
    names = [f"{name}_predicted" if name in present else name for name in engine.outputs]
    if scores:
        classes = class_labels(engine).items()
        names += [f"{name}_score_{label}" for name, labels in classes for label in labels]
    return unique_names([*header, *names])[len(header) :]


def _kept_columns(part: Evaluated, sources: list[int | None], typed: bool) -> list[pl.Series]:
    """The cells as they came. Where the format has numbers, what was read as one is stored so."""
    chunk = part.chunk
    columns = chunk.frame.get_columns()
    for place in part.places.values() if typed else ():
        cells = columns[place]
        if cells.dtype == pl.String and not cells.str.contains(r"^(-?\d+)?$").all():
            columns[place] = pl.Series(chunk.numbers(place), nan_to_null=True)
    absent = pl.repeat(None, len(chunk), eager=True)
    return [absent if place is None else columns[place] for place in sources]


def _output_columns(engine: Engine, part: Evaluated, scores: bool) -> Iterator[pl.Series]:
    labels = class_labels(engine)
    for name, values in engine.named(part.evaluation).items():
        if name in labels:
            mark = UNRECOGNISED
            while mark in map(folded, labels[name]):
                mark = f"({mark})"
            found = pl.Series(values.tolist(), dtype=pl.String).fill_null(mark)
            yield found.set(pl.Series(part.blank), None)
        else:
            yield pl.Series(values)
    if scores:
        for shares in engine.class_scores(part.rows).values():
            yield from map(pl.Series, shares.values())
