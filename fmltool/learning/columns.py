"""Tables that are held whole, column by column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats
from fmltool.errors import LearningError
from fmltool.tables import Chunk, Table
from fmltool.tables.numbers import Numbers

MOST_CELLS = 50_000_000


class Column:
    """One column over all chunks of all tables."""

    def __init__(self, name: str, parts: Sequence[tuple[Chunk, int]]) -> None:
        self.name = name
        self.parts = parts

    @cached_property
    def _parsed(self) -> list[Numbers]:
        return [chunk.parsed(place) for chunk, place in self.parts]

    @cached_property
    def _values(self) -> Floats:
        """Good enough to classify the column, though 8,500 may stand as 8.5."""
        return np.concatenate([numbers.values for numbers in self._parsed])

    @cached_property
    def _fault_count(self) -> int:
        return sum(len(numbers.faulty) for numbers in self._parsed)

    @property
    def is_text(self) -> bool:
        """A few words among numbers are faults, and do not make a column text."""
        return self._fault_count > np.count_nonzero(~np.isnan(self._values))

    @property
    def is_empty(self) -> bool:
        return not self._fault_count and bool(np.isnan(self._values).all())

    @property
    def is_constant(self) -> bool:
        return not self._fault_count and bool(np.nanmin(self._values) == np.nanmax(self._values))

    @property
    def is_boolean(self) -> bool:
        return all(chunk.frame.dtypes[place] == pl.Boolean for chunk, place in self.parts)

    @property
    def is_whole(self) -> bool:
        return not self._fault_count and not np.any(self._values % 1 > 0)

    @property
    def counts_rows(self) -> bool:
        """Whether it runs 0, 1, 2, … or 1, 2, 3, …, perhaps anew in each table."""
        values = self._values
        tables = np.concatenate([np.full(len(chunk), id(chunk.table)) for chunk, _ in self.parts])
        steps = np.diff(values)[np.diff(tables) == 0]
        return values[0] in (0, 1) and len(steps) > 1 and bool(np.all(steps == 1))

    @property
    def identifies_rows(self) -> bool:
        """Whether no whole number occurs twice in a chunk."""
        return self.is_whole and all(
            len(np.unique(x.values)) == len(x.values) for x in self._parsed
        )

    def labels(self, known: Collection[str] = ()) -> pl.Series:
        return pl.concat(chunk.labels(place, known) for chunk, place in self.parts)


def read_numbers(columns: Sequence[Column]) -> dict[str, Floats]:
    """The values of these columns, which together decide each table's decimal mark."""
    for chunk, place in (part for column in columns for part in column.parts):
        chunk.observe([place])
    return {c.name: np.concatenate([x.numbers(place) for x, place in c.parts]) for c in columns}


@dataclass
class TableSet:
    """Tables that are read whole and used as one. The first gives the names of the columns."""

    members: Sequence[Table]

    @cached_property
    def chunks(self) -> list[Chunk]:
        chunks, cells = [], 0
        for chunk in (chunk for table in self.members for chunk in table.chunks()):
            chunks.append(chunk)
            if (cells := cells + len(chunk) * chunk.frame.width) > MOST_CELLS:
                message = f"learning takes at most {MOST_CELLS:,} cells"
                raise LearningError(
                    message, file=chunk.table.source, hint="give a sample of the rows"
                )
        if not chunks:
            raise LearningError("has no data rows", file=self.first.source)
        return chunks

    @property
    def first(self) -> Table:
        return self.members[0]

    def place(self, row: int) -> str:
        ends = np.cumsum([len(chunk) for chunk in self.chunks])
        number = int(np.searchsorted(ends, row, side="right"))
        return self.chunks[number].place(row - int(ends[number]))

    def columns(self, names: Sequence[str]) -> list[Column]:
        """The columns of these names, which every table must have."""
        places = {id(table): table.find(names, required=names) for table in self.members}
        return [
            Column(name, [(chunk, places[id(chunk.table)][name]) for chunk in self.chunks])
            for name in names
        ]

    def surveyed(self) -> list[Column]:
        """Each column of the first table that holds something, over the tables that have it."""
        names = [name.strip() for name in self.first.header]
        places = {
            id(table): dict(enumerate(range(len(names))))
            if table.header == self.first.header
            else {names.index(name): place for name, place in table.find(names).items()}
            for table in self.members
        }
        columns = (
            Column(name, [(c, own[n]) for c in self.chunks if n in (own := places[id(c.table)])])
            for n, name in enumerate(names)
        )
        return [column for column in columns if not column.is_empty]
