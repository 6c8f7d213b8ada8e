"""Running a system over tables, chunk by chunk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats
from fmltool.common.files import PathLike
from fmltool.common.text import UNRECOGNISED, folded
from fmltool.engine import Engine, Evaluation, Flag, Rows
from fmltool.errors import TableError
from fmltool.model import FuzzySystem, classes_of
from fmltool.model.encoding import input_unit, unit_fault
from fmltool.tables.delimited import DelimitedTable, append_columns
from fmltool.tables.header import match_names
from fmltool.tables.table import Chunk, Part, Table
from fmltool.tables.writing import Block, keeps_types, unique_names, write_blocks


@dataclass(frozen=True)
class Evaluated:
    """A chunk, and what the system made of its rows.

    `numeric` are the places of the inputs that were read as numbers, and `rows` are encoded.
    """

    chunk: Chunk
    numeric: Sequence[int]
    rows: Floats
    evaluation: Evaluation


def evaluate_tables(
    engine: Engine,
    tables: Sequence[Table],
    threads: int | None = None,
    also_numeric: Mapping[Table, Sequence[int]] | None = None,
) -> Iterator[Evaluated]:
    """Evaluate every chunk. One warning at the end counts the flagged rows.

    `also_numeric` has other columns that the caller reads as numbers.
    """
    tally = engine.tally()
    for table, places in [(table, _input_places(engine, table)) for table in tables]:
        numeric_names = [name for name in places if _is_numeric(engine.system, name)]
        numeric = [places[name] for name in numeric_names]
        for chunk in table.chunks():
            chunk.observe([*numeric, *(also_numeric[table] if also_numeric else ())])
            for name in numeric_names:
                _check_unit(engine.system, name, chunk, places[name])
            encodings = engine.system.encodings
            columns = {
                name: chunk.encoded(place, encodings[name])
                if name in encodings
                else chunk.numbers(place)
                for name, place in places.items()
            }
            rows = Rows.of(columns, engine.inputs)
            evaluation = engine.evaluate(rows.numbers, threads=threads)
            tally.add(rows, evaluation.flags, name_row=chunk.place)
            yield Evaluated(chunk, numeric, rows.numbers, evaluation)
    tally.warn()


def _check_unit(system: FuzzySystem, name: str, chunk: Chunk, place: int) -> None:
    cells, (unit, may_be_share) = chunk.parsed(place), input_unit(system, name)
    fault = unit_fault(cells.symbol, unit, may_be_share)
    if unit == "%" and chunk.table.format == "xlsx" and not cells.symbol:  # it stores 12% as 0.12
        top = (getattr(system.by_name[name], "domain", None) or (0, 100))[1]
        largest = np.fmax.reduce(np.abs(cells.values), initial=0)
        fault = "may hold fractions, but the input is in %" if 0 < largest < top / 50 else ""
    if fault:
        message = f"column {chunk.table.header[place].strip()!r} {fault}"
        hint = "convert the column, or save the table as CSV" if unit == "%" else "convert it"
        raise TableError(message, file=chunk.table.source, hint=hint)


def needed_inputs(engine: Engine) -> Sequence[str]:
    """The columns to read. Even a constant system has to count rows."""
    return engine.needed_columns or engine.system.input_names[:1]


def _input_places(engine: Engine, table: Table) -> dict[str, int]:
    """The place of the column from which each needed input comes."""
    system = engine.system
    table.name_by_place(system.input_names)
    places = table.find(system.column_names, required=needed_inputs(engine))
    return {name: places[system.column_of(name)] for name in engine.needed or engine.inputs[:1]}


def _is_numeric(system: FuzzySystem, name: str) -> bool:
    return name not in system.encodings or system.encodings[name].is_numeric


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
        _input_places(engine, table)
    header, sources = _joined_columns(tables)
    added = _added_names(engine, header, scores)

    def blocks() -> Iterator[Block]:
        for part in evaluate_tables(engine, tables, threads):
            table, own = part.chunk.table, sources[part.chunk.table]
            kept = _kept_columns(part, own, keeps_types(path))
            yield Block(
                _frame([*kept, *_output_columns(engine, part, scores)]),
                text_columns={n for n, place in enumerate(own) if not _untyped(table, place)},
                hidden_rows=np.flatnonzero(np.isin(part.chunk.lines, table.hidden_lines)).tolist(),
                hidden_columns=[own.index(place) for place in table.hidden_columns],
            )

    write_blocks([*header, *added], blocks(), path, tables)


def infer_in_place(
    engine: Engine, table: Table, *, scores: bool = False, threads: int | None = None
) -> None:
    """Add a column for each output to a table's own file, and keep all else that is in it."""
    if isinstance(table, DelimitedTable):
        _input_places(engine, table)
        parts = (
            (_frame(_output_columns(engine, part, scores)), part.chunk.lines)
            for part in evaluate_tables(engine, [table], threads)
        )
        append_columns(table, _added_names(engine, table.header, scores), parts)
        return

    is_empty = not table.peek()

    def checked(parts: Iterator[Part]) -> Iterator[Part]:
        yield from parts
        if table.rows_left_out or is_empty:
            cause = "its column types, as it has no rows" if is_empty else "its totals"
            raise TableError(f"would lose {cause}", file=table.source, hint="give -o another name")

    table.parts = checked(table.parts)
    infer_tables(engine, [table], table.source, scores=scores, threads=threads)


def _frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(place): cells for place, cells in enumerate(columns)})


def _untyped(table: Table, place: int | None) -> bool:
    """Whether a column's text may stand for numbers. Parquet and xlsx know what is text."""
    return table.format == "text" or place in table.stored_numbers


def _class_labels(engine: Engine) -> dict[str, tuple[str, ...]]:
    """The labels of each output that is a class."""
    return {v.name: classes.labels for v in engine.system.outputs if (classes := classes_of(v))}


def _joined_columns(tables: Sequence[Table]) -> tuple[list[str], dict[Table, list[int | None]]]:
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
    return list(joined.values()), {table: list(map(own.get, joined)) for table, own in pairs}


def _added_names(engine: Engine, header: Sequence[str], scores: bool) -> list[str]:
    present = match_names(engine.system.column_names, header)
    names = [f"{name}_predicted" if name in present else name for name in engine.outputs]
    if scores:
        classes = _class_labels(engine).items()
        names += [f"{name}_score_{label}" for name, labels in classes for label in labels]
    return unique_names([*header, *names])[len(header) :]


def _kept_columns(part: Evaluated, sources: list[int | None], typed: bool) -> list[pl.Series]:
    """The cells as they came. Where the format has numbers, what was read as one is stored so."""
    chunk = part.chunk
    columns = chunk.frame.get_columns()
    for place in part.numeric if typed else ():
        cells = columns[place]
        is_plain = _untyped(chunk.table, place) and not chunk.parsed(place).symbol
        if is_plain and not cells.str.contains(r"^(-?\d+)?$").all():
            columns[place] = pl.Series(chunk.numbers(place, lenient=True), nan_to_null=True)
    absent = pl.Series(dtype=pl.Null).clear(len(chunk))
    return [absent if place is None else columns[place] for place in sources]


def _output_columns(engine: Engine, part: Evaluated, scores: bool) -> Iterator[pl.Series]:
    labels = _class_labels(engine)
    for name, values in engine.named(part.evaluation).items():
        if name in labels:
            mark = UNRECOGNISED
            while mark in map(folded, labels[name]):
                mark = f"({mark})"
            found = pl.Series(values.tolist(), dtype=pl.String).fill_null(mark)
            yield found.set(pl.Series(part.evaluation.flagged(Flag.BLANK)), None)
        else:
            yield pl.Series(values)
    if scores:
        for shares in engine.class_scores(part.rows).values():
            yield from map(pl.Series, shares.values())
