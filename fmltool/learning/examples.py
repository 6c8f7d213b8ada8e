"""From the user's tables to the rows that a learner is given and judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from fmltool.arrays import Floats
from fmltool.engine import Engine
from fmltool.errors import LearningError, did_you_mean
from fmltool.learning.classes import (
    classes_of,
    labels_of,
    marked_as_classes,
    output_named,
    term_centres,
)
from fmltool.learning.columns import Column, Sheaf, default_inputs, default_target
from fmltool.learning.metrics import least_squares
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.learning.scoring import Scorer, holds_labels, pair_names, respelled, target_columns
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem
from fmltool.model.dependencies import used_inputs
from fmltool.tables import open_tables
from fmltool.tables.names import match_names, split_names

FEWEST_ROWS = 4
LARGEST_VALUE = 1e150
"""The square of anything larger is past the range of a float."""

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """The column of each input and target variable, and the targets that hold labels."""

    inputs: Mapping[str, str]
    targets: Mapping[str, str]
    labelled: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        return [*self.inputs.values(), *self.targets.values()]


@dataclass(frozen=True)
class Examples:
    """Rows without blanks. `left_out` counts those that had one."""

    input_names: tuple[str, ...]
    inputs: Floats
    truth: Mapping[str, Floats | pl.Series]
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def labels(self) -> dict[str, pl.Series]:
        return {name: right for name, right in self.truth.items() if isinstance(right, pl.Series)}

    def score(self, system: FuzzySystem, threads: int | None) -> dict[str, Score]:
        engine = Engine(marked_as_classes(system, self.labels))
        columns = dict(zip(self.input_names, self.inputs.T, strict=True))
        rows = engine.rows_of({name: columns[name] for name in engine.inputs if name in columns})
        scorer = Scorer(engine)
        scorer.add(engine.evaluate(rows, threads=threads), self.truth)
        return scorer.scores

    def baseline(self, train: "Examples") -> dict[str, Score]:
        """The scores of least squares, or of the commonest class, fitted to `train`."""
        scores: dict[str, Score] = {}
        for name, right in self.truth.items():
            known = train.truth[name]
            if isinstance(right, pl.Series) and isinstance(known, pl.Series):
                guess = known.mode().sort()[0]
                score = scores[name] = ClassScore((guess,))
                score.counts.update(
                    {(true, guess): n for true, n in right.alias("").value_counts().rows()}
                )
            else:
                predicted = least_squares(train.inputs, np.asarray(known), self.inputs)
                scores[name] = NumericScore().add(predicted, np.asarray(right))
        return scores


@dataclass
class Material:
    """What was read for learning, and what the user should know about it."""

    roles: Roles
    train: Examples
    test: Examples | None = None
    notes: list[str] = field(default_factory=list)


def gather(
    table: Any,
    test: Any,
    *,
    system: FuzzySystem | None,
    target: Names,
    inputs: Names,
    classifies: bool | None,
    encoding: str | None,
) -> Material:
    """Choose the columns and read the rows. `classifies` is None while no method is chosen."""
    variables = (*system.input_names, *system.output_names) if system else ()
    looked_for = [*variables, *(name for x in (target, inputs) for name in split_names(x, ()))]
    sheaf, notes = Sheaf(open_tables(table, looked_for, encoding=encoding)), list[str]()
    target, inputs = (split_names(names, sheaf.first.header) for names in (target, inputs))
    _name_columns(sheaf, system, target, inputs)
    _check_row_count(sum(map(len, sheaf.chunks)), 0, sheaf.first.source)
    if system:
        roles = _roles_in_system(sheaf, system, target, inputs, notes)
    else:
        roles = _roles_in_table(sheaf, target, inputs, classifies, notes)
    if twice := [name for name in roles.columns if roles.columns.count(name) > 1]:
        mend = "a column is either one input or one target"
        raise LearningError(f"the column {twice[0]!r} is named twice", mend=mend)

    known = {name: labels_of(output_named(system, name)) for name in roles.labelled if system}
    material = Material(roles, _examples(sheaf, roles, known, notes), notes=notes)
    _check(material, sheaf.first.source)
    if test is not None:
        tests = Sheaf(open_tables(test, roles.columns, encoding=encoding))
        for each in tests.tables:
            same_width = len(each.header) == len(sheaf.first.header)
            each.name_by_place(sheaf.first.header if same_width else roles.columns)
        seen = {name: labels.unique().to_list() for name, labels in material.train.labels.items()}
        material.test = _examples(tests, roles, {**seen, **known}, notes)
        if not len(material.test):
            raise LearningError("has no row without blanks", file=tests.first.source)
    return material


def _name_columns(
    sheaf: Sheaf, system: FuzzySystem | None, target: Sequence[str], inputs: Sequence[str]
) -> None:
    """Tables without a header hold the inputs and then the targets."""
    for table in sheaf.tables:
        targets = list(target or (system.output_names if system else ["y"]))
        numbered = [f"x{place + 1}" for place in range(len(table.header) - len(targets))]
        if not system and set(inputs) <= {*numbered, "y"} and set(target) <= {*numbered, "y"}:
            table.name_by_place([*(f"x{n}" for n in range(1, len(table.header))), "y"])
        table.name_by_place([*(inputs or (system.input_names if system else numbered)), *targets])


def _roles_in_system(
    sheaf: Sheaf, system: FuzzySystem, target: Sequence[str], named: Sequence[str], notes: list[str]
) -> Roles:
    if not system.outputs:
        raise LearningError("has no output to learn", file=system.file)
    needed = used_inputs(system) if system.rules else ()
    if named:
        inputs = pair_names(named, system.input_names, "input")
        for name in (name for name in needed if name not in inputs):
            raise LearningError(f"the rules use {name!r}, so it must be among the inputs")
    else:
        variables = (*system.input_names, *system.output_names)
        present = sheaf.first.find(variables, required=needed or system.input_names)
        inputs = {name: name for name in system.input_names if name in present}
    targets = target_columns(system, sheaf.first, target)
    if not target and (absent := [name for name in system.output_names if name not in targets]):
        notes.append(f"the table has no column for the output {', '.join(map(repr, absent))}")
    columns = zip(targets, sheaf.columns(list(targets.values())), strict=True)
    labelled = (name for name, c in columns if holds_labels(output_named(system, name), c.parts))
    return Roles(inputs, targets, frozenset(labelled))


def _roles_in_table(
    sheaf: Sheaf,
    target: Sequence[str],
    inputs: Sequence[str],
    classifies: bool | None,
    notes: list[str],
) -> Roles:
    header = [name.strip() for name in sheaf.first.header]
    places = sheaf.first.find([*target, *inputs], required=[*target, *inputs])
    target, inputs = ([header[places[name]] for name in names] for names in (target, inputs))
    columns = sheaf.surveyed() if not (target and inputs) else []
    target = target or [default_target(columns, inputs)]
    if not inputs:
        inputs, left_out = default_inputs([c for c in columns if c.name not in target])
        reasons = [f"{repr(name) if name else 'a column'} {why}" for name, why in left_out.items()]
        because = "; ".join(reasons[:10]) + (f"; {len(reasons) - 10} more" if reasons[10:] else "")
        if not inputs:
            message = f"has no column to learn {target[0]!r} from"
            raise LearningError(message, file=sheaf.first.source, mend=because or None)
        if left_out:
            notes.append(f"not learned from: {because}")
    labelled = (c.name for c in sheaf.columns(target) if _is_class(c, classifies, notes))
    return Roles({name: name for name in inputs}, {n: n for n in target}, frozenset(labelled))


def _is_class(column: Column, classifies: bool | None, notes: list[str]) -> bool:
    if classifies or column.is_text:
        return True
    # This is what `fmltool features` makes of folders called 1, 2, 3, …
    if classifies is None and match_names(["class"], [column.name]) and column.is_whole:
        notes.append(f"{column.name!r} is taken as labels; for a quantity, choose --method ga")
        return True
    return False


def _examples(
    sheaf: Sheaf, roles: Roles, known: Mapping[str, Sequence[str]], notes: list[str]
) -> Examples:
    columns = {column.name: column for column in sheaf.columns(roles.columns)}
    values: dict[str, Any] = {}
    for variable, name in (*roles.inputs.items(), *roles.targets.items()):
        column = columns.pop(name)
        if variable not in roles.labelled:
            values[variable] = column.numbers()
        else:
            labels = column.labels()
            values[variable] = (
                respelled(labels, known[variable]) if variable in known else _merged(labels)
            )
    blanks = {
        name: cells.is_null().to_numpy() if isinstance(cells, pl.Series) else np.isnan(cells)
        for name, cells in values.items()
    }
    whole = ~np.logical_or.reduce(list(blanks.values()))
    if left_out := int(np.count_nonzero(~whole)):
        worst = max(blanks, key=lambda name: np.count_nonzero(blanks[name]))
        notes.append(
            f"{left_out:,} of {len(whole):,} rows have blanks and are left out "
            f"(most in {worst!r}; the first is {sheaf.place(int(whole.argmin()))})"
        )
    inputs = np.column_stack([values.pop(name)[whole] for name in roles.inputs])
    truth = {
        name: cells.filter(pl.Series(whole)) if isinstance(cells, pl.Series) else cells[whole]
        for name, cells in values.items()
    }
    return Examples(tuple(roles.inputs), inputs, truth, left_out)


def _merged(labels: pl.Series) -> pl.Series:
    """A label with stray blanks is the one without them, where that occurs too."""
    bare = labels.str.strip_chars()
    return bare.zip_with(bare.is_in(labels.unique().implode()).fill_null(False), labels)


def _check_row_count(rows: int, left_out: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        blanks = f", and {left_out:,} with blanks" if left_out else ""
        message = f"has too few rows to learn from: {rows}{blanks}"
        raise LearningError(message, file=source, mend=f"at least {FEWEST_ROWS} are needed")


def _check(material: Material, source: str) -> None:
    train = material.train
    _check_row_count(len(train), train.left_out, source)
    numeric = dict(zip(train.input_names, train.inputs.T, strict=True))
    for name, right in train.truth.items():
        if isinstance(right, pl.Series) and right.n_unique() == 1:
            message = f"the target {name!r} has only one class, {right[0]!r}"
            raise LearningError(message, file=source, mend="a classifier needs at least two")
        if not isinstance(right, pl.Series):
            numeric[name] = right
    for name, values in numeric.items():
        if np.abs(values).max() > LARGEST_VALUE:
            message = f"{name!r} has values beyond ±{LARGEST_VALUE:g}"
            raise LearningError(message, file=source, mend="give it in a larger unit")
        if values.min() == values.max():
            message = f"{name!r} is constant: {values[0]:g} in every row"
            if name in train.truth:
                raise LearningError(f"the target {message}", file=source, mend="choose another")
            material.notes.append(f"the input {message}")


def as_dataset(examples: Examples, start: FuzzySystem | None) -> Dataset:
    """The rows as a learner takes them. The outputs of `start` that can be classes are marked."""
    targets, labels = [], None
    for name, right in examples.truth.items():
        if not isinstance(right, pl.Series):
            targets.append(right)
            continue
        output = output_named(start, name) if start else None
        known = labels_of(output) if output else _ordered(right.unique())
        for stranger in right.filter(~right.is_in(known)).head(1):
            mend = did_you_mean(stranger, known) or f"its classes are {', '.join(known)}"
            raise LearningError(f"{name!r} has no class {stranger!r}", mend=mend)
        indexes = right.replace_strict(known, range(len(known))).to_numpy()
        if output and not classes_of(output):
            targets.append(term_centres(output)[indexes])
        else:
            targets.append(indexes.astype(np.float64))
            labels = known
    if labels and len(targets) > 1:
        mend = "name one with --target"
        raise LearningError("a class cannot be learned together with other targets", mend=mend)
    names = tuple(examples.truth)
    return Dataset(examples.input_names, names, examples.inputs, np.column_stack(targets), labels)


def _ordered(labels: pl.Series) -> tuple[str, ...]:
    """Numbers by their value, then words."""
    keys = pl.DataFrame({"value": labels.cast(pl.Float64, strict=False), "label": labels})
    return tuple(keys.sort("value", "label", nulls_last=True)["label"])
