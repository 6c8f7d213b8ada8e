"""Choosing how the cells of a table's columns become the numbers of inputs."""

import calendar
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import UniqueNames, folded, natural_order
from fmltool.learning.columns import COMMON_BLANKS, MOST_LABELS, SAMPLE_ROWS, Column, holds_dates
from fmltool.learning.task import Dataset
from fmltool.model import Encoding, Part
from fmltool.model.encoding import PART_LABELS, encode, label_of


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
        elif not holds_dates(column):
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
        if other is not column and not (other.is_text and holds_dates(other))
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
