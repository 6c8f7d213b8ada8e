"""Tables that are held whole, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats, Ints
from fmltool.errors import LearningError
from fmltool.tables import Chunk, Table
from fmltool.tables.numbers import looks_numeric

MOST_CELLS = 50_000_000


class Column:
    """One column over all chunks of all tables."""

    def __init__(self, name: str, parts: Sequence[tuple[Chunk, int]]) -> None:
        self.name = name
        self.parts = parts

    @cached_property
    def _attempts(self) -> list[tuple[Floats, Ints]]:
        return [chunk.attempt_numbers(place) for chunk, place in self.parts]

    @cached_property
    def _number_count(self) -> int:
        return sum(int(np.count_nonzero(~np.isnan(values))) for values, _ in self._attempts)

    @property
    def is_text(self) -> bool:
        """A few words among numbers are faults, and do not make a column text."""
        faults = sum(len(faulty) for _, faulty in self._attempts)
        if faults <= self._number_count:
            return False
        cells = self.labels().drop_nulls().head(1000)
        return not 2 * looks_numeric(cells).sum() > len(cells)  # they may be numbers in doubt

    @property
    def is_empty(self) -> bool:
        return not self._number_count and not any(len(faulty) for _, faulty in self._attempts)

    @property
    def is_boolean(self) -> bool:
        return all(chunk.frame.dtypes[place] == pl.Boolean for chunk, place in self.parts)

    @property
    def is_whole(self) -> bool:
        return all(not len(faulty) and not np.any(x % 1 > 0) for x, faulty in self._attempts)

    @property
    def counts_rows(self) -> bool:
        """Whether it runs 0, 1, 2, … or 1, 2, 3, …, perhaps anew in each table."""
        values = np.concatenate([values for values, _ in self._attempts])
        tables = np.concatenate([np.full(len(chunk), id(chunk.table)) for chunk, _ in self.parts])
        steps = np.diff(values)[np.diff(tables) == 0]
        return values[0] in (0, 1) and len(steps) > 1 and bool(np.all(steps == 1))

    @property
    def identifies_rows(self) -> bool:
        """Whether no whole number occurs twice in a chunk."""
        return self.is_whole and all(len(np.unique(x)) == len(x) for x, _ in self._attempts)

    def numbers(self) -> Floats:
        for (chunk, place), (_, faulty) in zip(self.parts, self._attempts, strict=True):
            if len(faulty):
                raise chunk.not_a_number(int(faulty[0]), place)
        return np.concatenate([values for values, _ in self._attempts])

    def labels(self) -> pl.Series:
        return pl.concat(chunk.labels(place) for chunk, place in self.parts)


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
