"""Which columns of a table are inputs, and how their cells become numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import UniqueNames, folded, natural_order
from fmltool.learning.task import Dataset
from fmltool.model import Encoding, Part
from fmltool.model.encoding import MONTHS, PART_LABELS, dates_of, encode, label_of

if TYPE_CHECKING:
    from fmltool.learning.columns import Column

MOST_LABELS = 250
COMMON_BLANKS = 10  # with so many, being blank can be a condition
_FEW_VALUES = 30  # an id with more stands for individuals, and with fewer for groups
_UNLIKELY_REPEATS = 8  # where chance gives so many repeats, it gives none once in 3,000 times
_SAMPLE_ROWS = 20_000

_ID = r"(.* )?(id|uid|uuid|guid)|id .*|(patient|subject|participant|respondent)(id| no| number)?"
_ROW_NUMBER = (
    r"index|idx|level 0|#|key|(.* )?(no|nr)|序號|編號|序号|编号"
    r"|(row|sample|record|serial|case|obs|observation|customer|account|order|user|person|ticket)"
    r" ?(id|no|num|number|names?)?"
)
_MEASUREMENT = (
    r"t|(.* )?(time\w*|year|yr|quarter|month|week|day|date|hour|minute|second|period|step|trial"
    r"|epoch|age|rank|price|cost|income|salary|amount|dose|size|height|weight|temp\w*)s?( .*)?"
)
_WITH_UNIT = r"^\s*(-?\p{Sc}\s*-?[\d.,]+|-?[\d.,]+\s*[\p{L}\p{Sc}%°/²³]{1,8})\s*$"
_DATE = rf"\b(\d{{1,4}}[-/. ]+\d\d?|(\d\d?[-/. ]+)?({'|'.join(MONTHS)})\w*)[-/., ]+\d+"


def is_unnamed(name: str) -> bool:
    return _named(r"(unnamed \d+)?", name)


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` both give "passenger id"."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.:()-]", " ", name))


def _named(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, _words(name)))


def default_inputs(columns: Sequence["Column"]) -> tuple[list[str], dict[str, str]]:
    """The names of those columns that can be learned from, and why each other is left out."""
    left_out = {column.name: why for column in columns if (why := _why_no_input(column))}
    usable = [column for column in columns if column.name not in left_out]
    # Without other inputs a counter is the input, such as the time.
    if len(counters := [column for column in usable if _counts_rows(column)]) < len(usable):
        left_out |= {column.name: "numbers the rows" for column in counters}
    return [column.name for column in usable if column.name not in left_out], left_out


def _why_no_input(column: "Column") -> str | None:
    if is_unnamed(column.name):
        return "has no name"
    if folded(column.name) == "file" and not column.is_float:
        return "names files"
    if _named("row ?names?", column.name):
        return "names the rows"
    if column.is_text:
        return _why_no_category(column)
    if column.is_constant:
        return "is constant" if column.labels().null_count() < COMMON_BLANKS else None
    if _named(f"{_ID}|{_ROW_NUMBER}", column.name) and column.identifies_rows:
        return "numbers the rows"
    is_id = _named(_ID, column.name) and column.is_whole and len(column.distinct) > _FEW_VALUES
    return "is an id" if is_id else None


def _why_no_category(column: "Column") -> str | None:
    cells = column.labels().drop_nulls()
    if _holds_dates(column):
        try:
            dates_of(cells.unique(maintain_order=True).head(_SAMPLE_ROWS).to_list())
        except ValueError as error:
            return f"cannot be read as dates ({error})"
        return None
    counts = cells.alias("").value_counts(sort=True)["count"]
    if len(counts) < 2 and column.labels().null_count() < COMMON_BLANKS:
        return "is constant"
    with_units = cells.filter(cells.str.contains(_WITH_UNIT))
    if len(counts) > _FEW_VALUES and 2 * len(with_units) > len(cells):
        return f"holds numbers with a unit, such as {with_units[0]!r} (remove the unit to use it)"
    if 2 * len(counts) > len(cells) + 1 or 2 * counts.head(MOST_LABELS).sum() < len(cells):
        return f"holds ids or free text ({len(counts):,} different in {len(cells):,} rows)"
    is_prose = 2 * (cells.str.count_matches(r"\S+") > 5).sum() > len(cells)
    if len(counts) > _FEW_VALUES and (is_prose or _named(_ID, column.name)):
        return "holds free text" if is_prose else "is an id"
    return None


def _holds_dates(column: "Column") -> bool:
    cells = column.labels().drop_nulls().head(_SAMPLE_ROWS)
    has_year = cells.str.contains(r"\d{4}[-/.]\d+[-/.]\d|\d[-/., ]+\w+[-/., ]+\d\d|\d, ?\d{4}")
    return 2 * (cells.str.contains(rf"(?i)^\s*(\w+,? )?{_DATE}") & has_year).sum() > len(cells)


def _counts_rows(column: "Column") -> bool:
    """Whether its whole numbers lie so close, without a repeat, that no measuring gave them."""
    if column.is_text or _named(_MEASUREMENT, column.name) or not column.identifies_rows:
        return False
    values = column.distinct
    if values[0] >= 1500 and values[-1] <= 2200:  # years
        return False
    chance_repeats = len(values) ** 2 / (2 * (values[-1] - values[0] + 1))
    return chance_repeats >= _UNLIKELY_REPEATS or (column.parts[0][1] == 0 and column.counts_rows)


def choose_encodings(
    columns: Sequence["Column"], rows: Bools, taken: Sequence[str], notes: list[str]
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
        elif not _holds_dates(column):
            encodings[column.name] = _category(column, rows, notes)
        elif not (parts := list(_date_parts(column, columns, rows))):
            notes.append(f"not learned from: the dates in {column.name!r} add nothing")
        encodings |= {names.claim(f"{column.name}_{each.part}"): each for each in parts}
    return encodings


def _category(column: "Column", rows: Bools, notes: list[str]) -> Encoding:
    counts: dict[str | None, int] = {}
    for cell, count in column.labels().filter(rows).alias("").value_counts().rows():
        counts[label_of(cell)] = counts.get(label_of(cell), 0) + count
    commonest = sorted(filter(None, counts), key=lambda label: (-counts[label], label))
    labels = sorted(commonest[:MOST_LABELS], key=natural_order)
    if column.has_numbers_and_words:
        notes.append(f"{column.name!r} holds both numbers and words, and is taken as a category")
    if len({folded(label).rstrip(".") for label in labels}) < len(labels):
        notes.append(f"{column.name!r} has labels that differ only in case or form, kept apart")
    if counts.get(None, 0) < COMMON_BLANKS and labels:
        return Encoding(tuple(labels))
    labels = [*(label for label in labels if label != "blank"), "blank"]
    return Encoding(tuple(labels), float(len(labels)))


def _date_parts(column: "Column", columns: Sequence["Column"], rows: Bools) -> Iterator[Encoding]:
    """The parts that vary, and that no other column holds."""
    sample = np.random.default_rng(0).permutation(np.flatnonzero(rows))[:_SAMPLE_ROWS]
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
        if other is not column and not (other.is_text and _holds_dates(other))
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
