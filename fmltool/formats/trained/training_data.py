"""What a model's table knows and its file does not: names, domains and the scaling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling, varies
from fmltool.errors import ConversionError
from fmltool.formats.trained.checking import shaped

ScalingOption = str | tuple[Any, Any] | None
"""A kind that is measured on the table, or the offsets and the scales themselves."""

Columns = dict[str, Floats]


@dataclass(frozen=True)
class TrainingData:
    """`ddof` is what the training tool takes from the number of rows in a standard deviation."""

    table: Any = None
    scaling: ScalingOption = None
    target_scaling: ScalingOption = None
    ddof: int = 0

    def columns(
        self, inputs: Sequence[str], outputs: Sequence[str], named_inputs: bool, named_outputs: bool
    ) -> tuple[Columns, Columns]:
        """The table's inputs and targets: by name if the model has names, or else in order."""
        if self.table is None:
            return {}, {}
        table = _numeric_columns(self.table)
        missing = [name for name in inputs if name not in table]
        if named_inputs and not missing:
            others = [name for name in table if name not in inputs]
            targets = outputs if set(outputs) <= set(others) else ()
            if not (targets or named_outputs) and len(others) == len(outputs):
                targets = others
            return {name: table[name] for name in inputs}, {name: table[name] for name in targets}
        if named_inputs and len(missing) < len(inputs):
            raise ConversionError(f"the table has no column for the model's input {missing[0]!r}")
        if len(table) not in (len(inputs), len(inputs) + len(outputs)):
            raise ConversionError(
                f"the model has {len(inputs)} inputs and {len(outputs)} outputs, but the table has "
                f"{len(table)} numeric columns",
                hint="name the right ones, in the model's order, with --inputs and --target",
            )
        pairs = list(table.items())
        return dict(pairs[: len(inputs)]), dict(pairs[len(inputs) :])

    def scaling_of(self, option: str, columns: Columns, count: int) -> Scaling:
        """The scaling that the field `option` names, for so many columns."""
        given: ScalingOption = getattr(self, option)
        if given is None:
            return Scaling.none(count)
        if not isinstance(given, str):
            return _given_scaling(option, given, count)
        kinds: dict[str, Callable[[Floats], Scaling]] = {
            "standard": lambda rows: Scaling.standard(rows, self.ddof),
            "minmax": _to_unit_range,
            "center": lambda rows: replace(Scaling.standard(rows), scale=np.ones(count)),
        }
        if given not in kinds:
            raise ConversionError(f"{option} must be one of {', '.join(kinds)}, not {given!r}")
        if not columns:
            role = "inputs" if option == "scaling" else "targets"
            raise ConversionError(
                f"the scaling of the {role} is measured on the training table's {role}",
                hint="give that table with --table, and name them with --inputs and --target",
            )
        return kinds[given](complete_rows(columns))


def complete_rows(columns: Columns) -> Floats:
    """The rows without blanks, since no others can have been trained on."""
    rows = np.column_stack(list(columns.values()))
    complete: Floats = rows[np.isfinite(rows).all(axis=1)]
    if len(complete) < 2:
        raise ConversionError("the table has fewer than 2 rows without blank cells")
    return complete


def _to_unit_range(rows: Floats) -> Scaling:
    return Scaling(rows.min(axis=0), np.where(varies(rows), np.ptp(rows, axis=0), 1.0))


def _given_scaling(option: str, given: Any, count: int) -> Scaling:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ConversionError(f"{option} must be a kind, such as 'standard', or (offsets, scales)")
    parts = {"offsets": np.atleast_1d(given[0]), "scales": np.atleast_1d(given[1])}
    scaling = Scaling(*(shaped(parts, name, (count,), "one for each column") for name in parts))
    if not scaling.scale.all():
        raise ConversionError(f"{option} has a scale of zero")
    return scaling


def _numeric_columns(source: Any) -> Columns:
    """The columns that hold numbers, from whatever can be a table."""
    from fmltool.tables import open_tables

    parts: dict[str, list[Floats]] = {}
    for table in open_tables(source):
        table.name_by_place([f"x{place + 1}" for place in range(len(table.header))])
        if len(set(table.header)) < len(table.header) or (
            parts and set(table.header) != set(parts)
        ):
            raise ConversionError("the table's columns need distinct names, the same in each file")
        for chunk in table.chunks():
            for place, name in enumerate(table.header):
                values, _ = chunk.attempt_numbers(place)
                is_text = np.isnan(values).all()
                parts.setdefault(name, []).append(values if is_text else chunk.numbers(place))
    columns = {name: np.concatenate(values) for name, values in parts.items()}
    return {name: values for name, values in columns.items() if not np.isnan(values).all()}
