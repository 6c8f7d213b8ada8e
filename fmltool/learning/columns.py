"""The columns of the user's tables, and the choice of how their cells become an input's numbers."""

import calendar
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import UniqueNames, folded, natural_order, quoted
from fmltool.errors import LearningError
from fmltool.learning.task import Dataset
from fmltool.model import Encoding, Part
from fmltool.model.encoding import MONTHS, PART_LABELS, encode, label_of
from fmltool.tables import Chunk, Table
from fmltool.tables.numbers import ParsedNumbers

MOST_CELLS = 50_000_000
_FEW_LABELS = 20
MOST_LABELS = 250
COMMON_BLANKS = 10  # with so many, being blank can be a condition
SAMPLE_ROWS = 20_000

_YEAR = r"\d{4}[-/.]\d+[-/.]\d|\d[-/., ]+\w+[-/., ]+\d\d|\d, ?\d{4}"
_DATE = rf"\b(\d{{1,4}}[-/. ]+\d\d?|(\d\d?[-/. ]+)?({'|'.join(MONTHS)})\w*)[-/., ]+\d+"


@dataclass
class Column:
    """One column over all chunks of all tables: each chunk, and the column's place in it."""

    name: str
    parts: Sequence[tuple[Chunk, int]]

    @cached_property
    def _parsed(self) -> list[ParsedNumbers]:
        return [chunk.parsed(place) for chunk, place in self.parts]

    @property
    def rough_values(self) -> Floats:
        """Good enough to classify the column, though 8,500 may stand as 8.5."""
        return np.concatenate([numbers.values for numbers in self._parsed])

    @cached_property
    def _fault_count(self) -> int:
        return sum(len(numbers.words()) for numbers in self._parsed)

    @property
    def distinct(self) -> Floats:
        """Its different numbers, in rising order."""
        values = np.unique(self.rough_values)
        return values[~np.isnan(values)]

    @cached_property
    def is_text(self) -> bool:
        """A few words among numbers are faults. Grades such as 1, 2, 3+, or codes, are text."""
        if self.has_type(pl.Boolean, pl.Categorical, pl.Enum):
            return True
        if not (faults := self._fault_count):
            return False
        numbers = int(np.count_nonzero(~np.isnan(self.rough_values)))
        common = max(5, (faults + numbers) / 20)
        if faults <= numbers and faults < common:
            return False
        kinds = len(self.distinct)
        words = self.labels().drop_nulls().n_unique() - kinds
        return words >= min(common, kinds) or words + kinds <= _FEW_LABELS

    @cached_property
    def holds_dates(self) -> bool:
        if not self.is_text:
            return False
        cells = self.labels().drop_nulls().head(SAMPLE_ROWS)
        has_year = cells.str.contains(_YEAR)
        return 2 * (cells.str.contains(rf"(?i)^\s*(\w+,? )?{_DATE}") & has_year).sum() > len(cells)

    @property
    def unit(self) -> str:
        """The symbol that its numbers carry, such as $ or %."""
        symbols = sorted({numbers.symbol for numbers in self._parsed} - {""})
        if len(symbols) > 1:
            message = f"the column {self.name!r} holds numbers in {quoted(symbols, last='and')}"
            raise LearningError(message, hint="give them all in one unit")
        return "".join(symbols)

    @property
    def has_numbers_and_words(self) -> bool:
        return bool(self._fault_count and len(self.distinct))

    @property
    def is_empty(self) -> bool:
        return not self._fault_count and bool(np.isnan(self.rough_values).all())

    @property
    def is_constant(self) -> bool:
        return not self._fault_count and bool(
            np.nanmin(self.rough_values) == np.nanmax(self.rough_values)
        )

    def has_type(self, *types: type[pl.DataType]) -> bool:
        return all(chunk.frame.dtypes[place] in types for chunk, place in self.parts)

    @property
    def is_whole(self) -> bool:
        return not self._fault_count and not np.any(self.rough_values % 1 > 0)

    @property
    def counts_rows(self) -> bool:
        """Whether it runs 0, 1, 2, … or 1, 2, 3, …, perhaps anew in each table."""
        tables = np.concatenate([np.full(len(chunk), id(chunk.table)) for chunk, _ in self.parts])
        steps = np.diff(self.rough_values)[np.diff(tables) == 0]
        return bool(self.rough_values[0] in (0, 1) and len(steps) > 1 and np.all(steps == 1))

    @property
    def identifies_rows(self) -> bool:
        """Whether no whole number occurs twice in a chunk."""
        return self.is_whole and all(
            len(np.unique(x.values)) == len(x.values) for x in self._parsed
        )

    def labels(self, known: Collection[str] = ()) -> pl.Series:
        return pl.concat(chunk.labels(place, known) for chunk, place in self.parts)

    def numbers(self, lenient: bool = True) -> Floats:
        return np.concatenate([chunk.numbers(n, lenient=lenient) for chunk, n in self.parts])

    @property
    def blank_count(self) -> int:
        return (
            self.labels().null_count() if self.is_text else int(np.isnan(self.rough_values).sum())
        )


def observe(columns: Sequence[Column]) -> None:
    """Name the columns that are read as numbers: together they decide each decimal mark."""
    for chunk, place in (part for column in columns for part in column.parts):
        chunk.observe([place])


@dataclass
class TableSet:
    """Tables that are read whole and used as one. The first gives the names of the columns."""

    members: Sequence[Table]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def chunks(self) -> list[Chunk]:
        chunks, cells = [], 0
        for chunk in (chunk for table in self.members for chunk in table.chunks()):
            chunks.append(chunk)
            if (cells := cells + len(chunk) * chunk.frame.width) > MOST_CELLS:
                message = f"learning takes at most {MOST_CELLS:,} cells"
                hint = "give a sample of the rows"
                raise LearningError(message, file=chunk.table.source, hint=hint)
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
        places = {table: table.find(names, required=names) for table in self.members}
        return [
            Column(name, [(chunk, places[chunk.table][name]) for chunk in self.chunks])
            for name in names
        ]

    def filled_columns(self) -> list[Column]:
        """Each column of the first table that holds something, over the tables that have it."""
        names = [name.strip() for name in self.first.header]
        places = {
            table: dict(enumerate(range(len(names))))
            if table.header == self.first.header
            else {names.index(name): place for name, place in table.find(names).items()}
            for table in self.members
        }
        columns = (
            Column(name, [(c, own[n]) for c in self.chunks if n in (own := places[c.table])])
            for n, name in enumerate(names)
        )
        return [column for column in columns if not column.is_empty]


def choose_encodings(
    columns: Sequence[Column], rows: Bools, taken: Sequence[str], notes: list[str]
) -> dict[str, Encoding]:
    """The inputs that these rows of the columns give. Derived ones avoid the `taken` names."""
    encodings, names = {}, UniqueNames(taken, folded)
    for column in columns:
        parts: list[Encoding] = []
        if not column.is_text:
            values = column.numbers()[rows]
            filled = np.sort(values[~np.isnan(values)])
            # The median is a value that occurs, also in a column of 0 and 1.
            median = float(filled[(len(filled) - 1) // 2]) if len(filled) else 0.0
            encodings[column.name] = Encoding(fill=median)
            if len(values) - len(filled) >= COMMON_BLANKS:
                parts = [Encoding(PART_LABELS[Part.ENTRY], 0.0, column.name, Part.ENTRY)]
                if column.is_constant:  # a tick or a blank
                    del encodings[column.name]
        elif not column.holds_dates:
            encodings[column.name] = _category(column, rows, notes)
        elif not (parts := list(_date_parts(column, columns, rows))):
            notes.append(f"not learned from: the dates in {column.name!r} add nothing")
        encodings |= {names.claim(f"{column.name}_{each.part}"): each for each in parts}
    return encodings


def _category(column: Column, rows: Bools, notes: list[str]) -> Encoding:
    counts: Counter[str | None] = Counter()
    for cell, count in column.labels().filter(rows).alias("").value_counts().rows():
        counts[label_of(cell)] += count
    commonest = sorted(filter(None, counts), key=lambda label: (-counts[label], label))
    labels = _in_order(commonest[:MOST_LABELS], column)
    if column.has_numbers_and_words:
        notes.append(f"{column.name!r} holds both numbers and words, and is taken as a category")
    if len({folded(label).rstrip(".") for label in labels}) < len(labels):
        notes.append(f"{column.name!r} has labels that differ only in case or form, kept apart")
    if counts[None] < COMMON_BLANKS and labels:
        return Encoding(tuple(labels))
    labels = [*(label for label in labels if label != "blank"), "blank"]
    return Encoding(tuple(labels), float(len(labels)))


def _in_order(labels: list[str], column: Column) -> list[str]:
    """In a DataFrame's own order, unless that is the alphabet's; else by calendar, or by name."""
    chunk, place = column.parts[0]
    kind = chunk.frame.dtypes[place]
    own = list(kind.categories) if isinstance(kind, pl.Enum) else []
    if own != sorted(own) and set(labels) <= set(names := [label_of(label) for label in own]):
        return sorted(labels, key=names.index)
    for period in (calendar.day_name, calendar.month_name):
        # Thu, Thur and Thursday are all in use.
        places = {x[:end].lower(): n for n, x in enumerate(period) for end in range(3, len(x) + 1)}
        if all(label.lower().rstrip(".") in places for label in labels):
            return sorted(labels, key=lambda label: (places[label.lower().rstrip(".")], label))
    return sorted(labels, key=natural_order)


def _date_parts(column: Column, columns: Sequence[Column], rows: Bools) -> Iterator[Encoding]:
    """The parts that vary, and that no other column holds."""
    sample = np.random.default_rng(0).permutation(np.flatnonzero(rows))[:SAMPLE_ROWS]
    sample = sample[column.labels().gather(sample).is_not_null().to_numpy()]
    cells = column.labels().gather(sample)
    parts = {
        part: encode(cells, Encoding(part=part), repr(column.name)).values
        for part in (Part.WEEKDAY, Part.MONTH, Part.YEAR, Part.DAY, Part.HOUR)
    }
    months = 12 * parts[Part.YEAR] + parts[Part.MONTH]
    days = set(parts[Part.DAY])
    if (days <= {28, 29, 30, 31} or len(days) == 1) and _determines(months, parts[Part.DAY]):
        del parts[Part.WEEKDAY], parts[Part.DAY]  # monthly figures
    others = [
        other.labels().gather(sample).fill_null("").rank("dense").to_numpy()
        for other in columns
        if other is not column and not other.holds_dates
    ]
    for part, values in parts.items():
        held = any(_determines(other, values) and _determines(values, other) for other in others)
        if len(set(values)) > 1 and not held:
            labels = PART_LABELS.get(part, ())
            yield Encoding(
                labels, 0.0 if labels else float(np.median(values) // 1), column.name, part
            )


def _determines(keys: Floats, values: Floats) -> bool:
    return len(set(zip(keys.tolist(), values.tolist(), strict=True))) == len(set(keys.tolist()))


def recoded(values: Floats, old: Encoding, new: Encoding) -> Floats:
    """A category's numbers under another order of its labels."""
    numbers = np.array([new.fill, *(new.numbers.get(label, new.fill) for label in old.labels)])
    return numbers[values.astype(np.int64)]


def with_ordered_labels(data: Dataset) -> Dataset:
    """For learners that see only numbers: labels by their mean target, blanks as the median."""
    encodings = dict(data.encodings)
    categories = [name for name, encoding in encodings.items() if encoding.labels]
    inputs = data.inputs.copy() if categories else data.inputs
    for name in categories:
        old, values = encodings[name], inputs[:, data.input_names.index(name)]
        codes, target, size = values.astype(np.int64), data.targets[:, 0], len(old.labels) + 1
        # One row at the overall mean keeps a rare label away from the ends.
        sums = np.bincount(codes, target - target.mean(), size)
        means = (sums / (np.bincount(codes, minlength=size) + 1))[1:]
        new = Encoding(tuple(old.labels[n] for n in np.argsort(means, kind="stable")))
        known = recoded(values[values > 0], old, new)
        fill = new.numbers["blank"] if old.fill else np.median(known) // 1 if len(known) else 1
        encodings[name] = replace(old, labels=new.labels, fill=float(fill))
        values[:] = recoded(values, old, encodings[name])
    return replace(data, inputs=inputs, encodings=encodings)
