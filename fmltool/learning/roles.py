"""Choosing the inputs and targets among a table's columns, and saying why others are left out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, folded, quoted
from fmltool.errors import LearningError, TableError
from fmltool.learning.columns import (
    COMMON_BLANKS,
    MOST_LABELS,
    SAMPLE_ROWS,
    Column,
    TableSet,
    observe,
)
from fmltool.learning.variables import labels_of, output_named, spelled_as
from fmltool.model import FuzzySystem, Output, classes_of
from fmltool.model.encoding import MISSING_NUMBERS, dates_of
from fmltool.model.system import used_inputs
from fmltool.tables import Chunk, Table, open_tables
from fmltool.tables.header import match_names, split_names
from fmltool.tables.numbers import looks_numeric

_FEW_VALUES = 30  # an id with more stands for individuals, and with fewer for groups
_UNLIKELY_REPEATS = 8  # where chance gives so many repeats, it gives none once in 3,000 times
_SWEEP_CORRELATION = 0.8  # of a target with its own next value, along a swept input

_NO_NAME = r"(unnamed \d+)?"
_ID = r"(.* )?(id|uid|uuid|guid)|id .*|(patient|subject|participant|respondent)(id| no| number)?"
_ROW_NUMBER = (
    r"index|idx|level 0|#|key|(.* )?(no|nr)|序號|編號|序号|编号"
    r"|(row|sample|record|serial|case|obs|observation|customer|account|order|user|person|ticket)"
    r" ?(id|no|num|number|names?)?"
)
_MEASUREMENT = (
    r"t|(.* )?(time\w*|year|yr|quarter|month|week|day|date|hour|minute|second|period|step|trial"
    r"|epoch|age|rank|price|cost|income|salary|amount|dose|size|height|weight|temp\w*"
    r"|angle|position|distance|depth|speed|voltage|frequency)s?( .*)?"
)
_WITH_UNIT = r"^\s*(-?\p{Sc}\s*-?[\d.,]+|-?[\d.,]+\s*[\p{L}\p{Sc}%°/²³]{1,8})\s*$"
_UNIT_HINT = "give plain numbers in one unit"


@dataclass(frozen=True)
class Roles:
    """The column of each input and target variable, and the targets that hold labels."""

    inputs: Mapping[str, str]
    targets: Mapping[str, str]
    labelled: frozenset[str] = frozenset()
    weights: str | None = None

    def __post_init__(self) -> None:
        if twice := [name for name, uses in Counter(self.columns).items() if uses > 1]:
            hint = "a column is one input, one target or the weights"
            raise LearningError(f"the column {twice[0]!r} is named twice", hint=hint)

    @property
    def columns(self) -> list[str]:
        return [*self.inputs.values(), *self.targets.values(), *filter(None, [self.weights])]


def name_columns(
    tables: TableSet, system: FuzzySystem | None, target: Sequence[str], inputs: Sequence[str]
) -> None:
    """Tables without a header hold the inputs and then the targets."""
    for table in tables.members:
        numbered = [*(f"x{number}" for number in range(1, len(table.header))), "y"]
        if system:
            table.name_by_place([*(inputs or system.input_names), *(target or system.output_names)])
        elif {*inputs, *target} <= set(numbered):
            table.name_by_place(numbered)
        else:
            targets = target or ["y"]
            table.name_by_place([*(inputs or numbered[: -len(targets)]), *targets])


def roles_in_system(
    tables: TableSet, system: FuzzySystem, target: Sequence[str], named: Sequence[str]
) -> Roles:
    """The columns for the variables of a given system."""
    if not system.outputs:
        raise LearningError("has no output to learn", file=system.file)
    needed = used_columns(system) if system.rules else ()
    if named:
        inputs = _pair_names(named, system.input_names, "input")
        if lacking := [name for name in needed if name not in inputs]:
            raise LearningError(f"the rules use {lacking[0]!r}, so it must be among the inputs")
    else:
        variables = system.column_names
        present = tables.first.find(variables, required=needed or system.input_names)
        inputs = {name: name for name in system.input_names if name in present}
    targets = target_columns(system, tables.first, target)
    if not target and (absent := [name for name in system.output_names if name not in targets]):
        tables.notes.append(f"the table has no column for the output {quoted(absent)}")
    columns = zip(targets, tables.columns(list(targets.values())), strict=True)
    labelled = (name for name, c in columns if holds_labels(output_named(system, name), c.parts))
    return Roles(inputs, targets, frozenset(labelled))


def used_columns(system: FuzzySystem) -> list[str]:
    return list(dict.fromkeys(map(system.column_of, used_inputs(system))))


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
    """Labels in the spelling of the known ones. If those are all numbers, "?" is a blank."""
    found = labels.drop_nulls().unique()
    words = MISSING_NUMBERS if looks_numeric(pl.Series(known, dtype=pl.String)).all() else ()
    missing = dict.fromkeys(label for label in found if label.strip().lower() in words)
    return labels.replace(missing | spelled_as(known, found))


def _pair_names(columns: Sequence[str], variables: Sequence[str], role: str) -> dict[str, str]:
    """The column for each variable: that of its name or, if none has, one each in their order."""
    found = {variables[places[0]]: name for name, places in match_names(columns, variables).items()}
    unknown = [name for name in columns if name not in found.values()]
    unpaired = [name for name in variables if name not in found]
    if unknown and len(unknown) != len(unpaired):
        hint = f"choose from {', '.join(variables)}, or name one column for each, in that order"
        raise TableError(f"the system has no {role} {unknown[0]!r}", hint=hint)
    found |= dict(zip(unpaired, unknown, strict=False))
    return {name: found[name] for name in variables if name in found}


def target_columns(system: FuzzySystem, table: Table, named: Sequence[str]) -> dict[str, str]:
    """The column for each output that can be scored: those named, or else all that are there."""
    if named:
        return _pair_names(named, system.output_names, "output")
    places = table.find(system.column_names)
    present = {name: name for name in system.output_names if name in places}
    if not present:
        error = table.missing(system.output_names[0], set(places.values()))
        error.hint = f"name the column of right values with --target; {error.hint}"
        raise error
    return present


def roles_in_table(
    tables: TableSet,
    target: Sequence[str],
    inputs: Sequence[str],
    weights: str | None,
    classifies: bool | None,
) -> Roles:
    """The columns to build a system from. `classifies` is None if the target decides the task."""
    notes = tables.notes
    header = [name.strip() for name in tables.first.header]
    places = tables.first.find([*target, *inputs], required=[*target, *inputs])
    target, inputs = ([header[places[name]] for name in names] for names in (target, inputs))
    columns = tables.filled_columns() if not (target and inputs) else []
    target = target or [_default_target(columns, [*inputs, weights or ""])]
    targets = tables.columns(target)
    if not inputs:
        others = [column for column in columns if column.name not in (*target, weights)]
        inputs, left_out = _default_inputs(others, targets)
        filled = {column.name for column in columns}
        left_out |= {name: "is empty" for name in header if name and name not in filled}
        reasons = [f"{repr(name) if name else 'a column'} {why}" for name, why in left_out.items()]
        because = abridged(reasons, 10, "; ")
        if not inputs:
            message = f"has no column to learn {target[0]!r} from"
            raise LearningError(message, file=tables.first.source, hint=because or None)
        if left_out:
            notes.append(f"not learned from: {because}")
    labelled = frozenset(c.name for c in targets if _is_class(c, classifies, len(targets), notes))
    return Roles({name: name for name in inputs}, {n: n for n in target}, labelled)


def _is_class(column: Column, classifies: bool | None, targets: int, notes: list[str]) -> bool:
    if not classifies and column.is_text and (cause := _holds_units(column.labels().drop_nulls())):
        hint = f"{_UNIT_HINT} or, if they are classes, --task classification"
        raise LearningError(f"the target {column.name!r} {cause}", hint=hint)
    if classifies or (column.is_text and not len(column.distinct)):
        return True
    if classifies is False or targets > 1:
        return False
    if column.is_text:
        return True
    # `fmltool features` makes such a column of folders called 1, 2, 3, …
    numbered = folded(column.name) == "class" and column.is_whole
    if numbered or (len(column.distinct) == 2 and not column.has_numbers_and_words):
        notes.append(f"{column.name!r} is taken as classes; for a quantity, give --task regression")
        return True
    return False


def _default_target(columns: Sequence[Column], inputs: Sequence[str]) -> str:
    """The last column that has a name and is no input."""
    taken = set(map(folded, inputs))
    names = [c.name for c in columns if folded(c.name) not in taken]
    names = [name for name in names if not _named(_NO_NAME, name)]
    if not names:
        raise LearningError("the table has no named column to take as the target")
    return names[-1]


def _named(pattern: str, name: str) -> bool:
    """Whether a name's words fit. `PassengerId` and `passenger_id` both give "passenger id"."""
    return bool(re.fullmatch(pattern, folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.:()-]", " ", name))))


def _default_inputs(
    columns: Sequence[Column], targets: Sequence[Column] = ()
) -> tuple[list[str], dict[str, str]]:
    """The names of those columns that can be learned from, and why each other is left out."""
    left_out = {column.name: why for column in columns if (why := _why_no_input(column))}
    usable = [column for column in columns if column.name not in left_out]
    # Without other inputs a counter is the input, such as the time.
    counters = [c for c in usable if _counts_rows(c) and not any(_sweeps(c, t) for t in targets)]
    if len(counters) < len(usable):
        left_out |= {column.name: "numbers the rows" for column in counters}
    return [column.name for column in usable if column.name not in left_out], left_out


def _why_no_input(column: Column) -> str | None:
    if _named(_NO_NAME, column.name):
        return "has no name"
    if folded(column.name) == "file" and not column.has_type(pl.Float32, pl.Float64):
        return "names files"
    if _named("row ?names?", column.name):
        return "names the rows"
    if column.is_text:
        return _why_no_category(column)
    if column.is_constant:
        return "is constant" if column.blank_count < COMMON_BLANKS else None
    if _named(f"{_ID}|{_ROW_NUMBER}", column.name) and column.identifies_rows:
        return "numbers the rows"
    is_id = _named(_ID, column.name) and column.is_whole and len(column.distinct) > _FEW_VALUES
    return "is an id" if is_id else None


def _why_no_category(column: Column) -> str | None:
    cells = column.labels().drop_nulls()
    if column.holds_dates:
        try:
            dates_of(cells.unique(maintain_order=True).head(SAMPLE_ROWS).to_list())
        except ValueError as error:
            return f"cannot be read as dates ({error})"
        return None
    counts = cells.alias("").value_counts(sort=True)["count"]
    if len(counts) < 2 and column.blank_count < COMMON_BLANKS:
        return "is constant"
    if cause := _holds_units(cells):
        return f"{cause} ({_UNIT_HINT})"
    if 2 * len(counts) > len(cells) + 1 or 2 * counts.head(MOST_LABELS).sum() < len(cells):
        return f"holds ids or free text ({len(counts):,} different in {len(cells):,} rows)"
    is_prose = 2 * (cells.str.count_matches(r"\S+") > 5).sum() > len(cells)
    if len(counts) > _FEW_VALUES and (is_prose or _named(_ID, column.name)):
        return "holds free text" if is_prose else "is an id"
    return None


def _holds_units(cells: pl.Series) -> str | None:
    with_units = cells.filter(cells.str.contains(_WITH_UNIT))
    if cells.n_unique() > _FEW_VALUES and 2 * len(with_units) > len(cells):
        return f"holds numbers with a unit, such as {with_units[0]!r}"
    return None


def _counts_rows(column: Column) -> bool:
    """Whether its whole numbers lie so close, without a repeat, that no measuring gave them."""
    if column.is_text or _named(_MEASUREMENT, column.name) or not column.identifies_rows:
        return False
    values = column.distinct
    if values[0] >= 1500 and values[-1] <= 2200:  # years
        return False
    chance_repeats = len(values) ** 2 / (2 * (values[-1] - values[0] + 1))
    return chance_repeats >= _UNLIKELY_REPEATS or (column.parts[0][1] == 0 and column.counts_rows)


def _sweeps(counter: Column, target: Column) -> bool:
    """Whether a number follows the counter smoothly, though the rows are not sorted by it."""
    places, values = counter.rough_values, target.rough_values
    if len(places) != len(values) or target.is_text:
        return False
    values = values[np.argsort(places)]
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if min(np.sum(steps > 0), np.sum(steps < 0)) < max(len(steps) / 10, 3):
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(values[1:], values[:-1])[0, 1] > _SWEEP_CORRELATION)


def training_columns(
    path: str,
    inputs: str | None = None,
    target: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> dict[str, Floats]:
    """The numeric columns of the table on which a model was trained: inputs, then targets."""
    looked_for = [*split_names(inputs, ()), *split_names(target, ())]
    tables = TableSet(open_tables(path, looked_for, encoding=encoding, decimal=decimal))
    tables.first.name_by_place([f"x{place + 1}" for place in range(len(tables.first.header))])
    sources, targets = (
        tables.columns(split_names(x, tables.first.header)) for x in (inputs, target)
    )
    if not sources:
        taken = {column.parts[0][1] for column in targets}
        others = [column for column in tables.filled_columns() if column.parts[0][1] not in taken]
        # A model was trained on its constant columns too, and they hold their places.
        unfit = {name for name, why in _default_inputs(others)[1].items() if why != "is constant"}
        sources = [column for column in others if column.name not in unfit]
        sources = [column for column in sources if len(column.distinct)]
    observe([*sources, *targets])
    return {column.name: column.numbers() for column in (*sources, *targets)}
