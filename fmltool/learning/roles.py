"""Choosing the columns that are the inputs and the targets."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, folded, quoted
from fmltool.errors import LearningError
from fmltool.learning.classes import output_named
from fmltool.learning.columns import Column, TableSet, read_numbers
from fmltool.learning.scoring import holds_labels, pair_names, target_columns
from fmltool.model import FuzzySystem
from fmltool.model.dependencies import used_inputs
from fmltool.tables import open_tables
from fmltool.tables.names import split_names

_UNNAMED = re.compile(r"(unnamed: ?\d+)?")
_INDEX_NAME = re.compile(
    r"(.*[ _.])?id|index|idx|level_0|#|no\.?|nr\.?|序號|編號|序号|编号"
    r"|(row|sample|record|serial)[ _.]?(id|no\.?|number)?"
)


@dataclass(frozen=True)
class Roles:
    """The column of each input and target variable, and the targets that hold labels."""

    inputs: Mapping[str, str]
    targets: Mapping[str, str]
    labelled: frozenset[str] = frozenset()

    @property
    def columns(self) -> list[str]:
        return [*self.inputs.values(), *self.targets.values()]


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


def choose_roles(
    tables: TableSet,
    system: FuzzySystem | None,
    target: Sequence[str],
    inputs: Sequence[str],
    classifies: bool | None,
    notes: list[str],
) -> Roles:
    """`classifies` is None while no method is chosen. What is left out is added to `notes`."""
    if system:
        roles = _roles_in_system(tables, system, target, inputs, notes)
    else:
        roles = _roles_in_table(tables, target, inputs, classifies, notes)
    if twice := [name for name, uses in Counter(roles.columns).items() if uses > 1]:
        hint = "a column is either one input or one target"
        raise LearningError(f"the column {twice[0]!r} is named twice", hint=hint)
    return roles


def _roles_in_system(
    tables: TableSet,
    system: FuzzySystem,
    target: Sequence[str],
    named: Sequence[str],
    notes: list[str],
) -> Roles:
    if not system.outputs:
        raise LearningError("has no output to learn", file=system.file)
    needed = used_inputs(system) if system.rules else ()
    if named:
        inputs = pair_names(named, system.input_names, "input")
        if lacking := [name for name in needed if name not in inputs]:
            raise LearningError(f"the rules use {lacking[0]!r}, so it must be among the inputs")
    else:
        variables = system.column_names
        present = tables.first.find(variables, required=needed or system.input_names)
        inputs = {name: name for name in system.input_names if name in present}
    targets = target_columns(system, tables.first, target)
    if not target and (absent := [name for name in system.output_names if name not in targets]):
        notes.append(f"the table has no column for the output {quoted(absent)}")
    columns = zip(targets, tables.columns(list(targets.values())), strict=True)
    labelled = (name for name, c in columns if holds_labels(output_named(system, name), c.parts))
    return Roles(inputs, targets, frozenset(labelled))


def _roles_in_table(
    tables: TableSet,
    target: Sequence[str],
    inputs: Sequence[str],
    classifies: bool | None,
    notes: list[str],
) -> Roles:
    header = [name.strip() for name in tables.first.header]
    places = tables.first.find([*target, *inputs], required=[*target, *inputs])
    target, inputs = ([header[places[name]] for name in names] for names in (target, inputs))
    columns = tables.surveyed() if not (target and inputs) else []
    target = target or [_default_target(columns, inputs)]
    if not inputs:
        inputs, left_out = default_inputs([c for c in columns if c.name not in target])
        reasons = [f"{repr(name) if name else 'a column'} {why}" for name, why in left_out.items()]
        because = abridged(reasons, 10, "; ")
        if not inputs:
            message = f"has no column to learn {target[0]!r} from"
            raise LearningError(message, file=tables.first.source, hint=because or None)
        if left_out:
            notes.append(f"not learned from: {because}")
    labelled = (c.name for c in tables.columns(target) if _is_class(c, classifies, notes))
    return Roles({name: name for name in inputs}, {n: n for n in target}, frozenset(labelled))


def _is_class(column: Column, classifies: bool | None, notes: list[str]) -> bool:
    if classifies or column.is_text:
        return True
    # `fmltool features` makes such a column of folders called 1, 2, 3, …
    numbered = folded(column.name) == "class" and column.is_whole
    if classifies is None and (numbered or column.is_boolean):
        notes.append(f"{column.name!r} is taken as labels; for a quantity, choose --method ga")
        return True
    return False


def _default_target(columns: Sequence[Column], inputs: Sequence[str]) -> str:
    """The last column that has a name and is no input."""
    taken = set(map(folded, inputs))
    names = [c.name for c in columns if not _is_unnamed(c.name) and folded(c.name) not in taken]
    if not names:
        raise LearningError("the table has no named column to take as the target")
    return names[-1]


def _is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(folded(name)))


def default_inputs(columns: Sequence[Column]) -> tuple[list[str], dict[str, str]]:
    """The names of those columns that can be learned from, and why each other is left out."""
    left_out = {column.name: why for column in columns if (why := _why_no_input(column))}
    usable = [column for column in columns if column.name not in left_out]
    # A lone counter is the input, such as the time; beside others and first, it numbers the rows.
    if len(usable) > 1 and usable[0].parts[0][1] == 0 and usable[0].counts_rows:
        left_out[usable.pop(0).name] = "numbers the rows"
    return [column.name for column in usable], left_out


def _why_no_input(column: Column) -> str | None:
    if _is_unnamed(column.name):
        return "has no name"
    if folded(column.name) == "file":
        return "names files"
    if column.is_text:
        return "holds text"
    if _INDEX_NAME.fullmatch(folded(column.name)) and column.identifies_rows:
        return "numbers the rows"
    return "is constant" if column.is_constant else None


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
        others = [column for column in tables.surveyed() if column.parts[0][1] not in taken]
        # A model was trained on its constant columns too, and they hold their places.
        unfit = {name for name, why in default_inputs(others)[1].items() if why != "is constant"}
        sources = [column for column in others if column.name not in unfit]
    return read_numbers([*sources, *targets])
