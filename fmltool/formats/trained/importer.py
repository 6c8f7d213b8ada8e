"""What the readers of trained models share.

A file may be damaged or hostile, so its arrays are checked for size, shape and values. The decoded
model then becomes a named system in the original units, which is compared with the model.
"""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling, varies
from fmltool.common.text import UniqueNames, listed, quoted
from fmltool.engine import Engine
from fmltool.errors import ConversionError, FmlError, FormatError, did_you_mean
from fmltool.formats.registry import Exported, Imported
from fmltool.formats.trained.gaussian_tsk import GaussianTsk, domains_of, system_of
from fmltool.formats.verify import POINTS, Difference, output_difference
from fmltool.model import FuzzySystem
from fmltool.model.encoding import notes_on_inputs
from fmltool.model.sampling import sample_inputs

MOST_BYTES = 64 * 2**20
_MOST_NUMBERS = 1_000_000  # in one array
_TOLERANCE = 1e-6  # folding a scaling in rounds the centres, which narrow Gaussians magnify
_MOST_CHECKED = 10_000_000  # points × coefficients
ScalingOption = str | tuple[Any, Any] | None
"""A kind that is measured on the table, or the offsets and the scales themselves."""
NamedColumns = dict[str, Floats]


@contextmanager
def unpacking(what: str, hint: str = "save the model again") -> Iterator[None]:
    """Other projects' readers raise errors of every type for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FmlError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:100] or type(error).__name__
        raise FormatError(f"is damaged, or is not {what} ({cause!r})", hint=hint) from error


def check_archive(data: bytes) -> None:
    """Refuse a zip archive that expands too far, or fails the checksums that PyTorch ignores."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.CRC:  # PyTorch can be told to write none
                archive.read(member)


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise FormatError(
            f"unpacks to more than the limit of {MOST_BYTES >> 20} MB",
            hint="save the model's arrays alone",
        )


def check_size(name: str, shape: tuple[int, ...]) -> None:
    if prod(shape) > _MOST_NUMBERS:
        raise FormatError(
            f"{name!r} is {shape_text(shape)}; the limit is {_MOST_NUMBERS:,} numbers"
        )


def finite_array(arrays: Mapping[str, Any], name: str, *dimensions: int) -> Floats:
    """A finite array that is not empty, with one of these numbers of dimensions."""
    if name not in arrays:
        found = quoted(arrays, 10) or "none"
        hint = did_you_mean(name, map(str, arrays))
        raise FormatError(
            f"there is no array {name!r}; those found are {found}",
            hint=hint and f"rename it ({hint})",
        )
    array = _as_floats(name, arrays[name])
    if array.ndim not in dimensions or not array.size:
        wanted = " or ".join(map(str, dimensions))
        raise FormatError(
            f"{name!r} must have {wanted} dimensions, none of them empty, "
            f"but is {shape_text(array.shape)}"
        )
    _refuse_any(~np.isfinite(array), name, "is not a finite number", "train the model again")
    return array


def sigma_array(arrays: Mapping[str, Any], name: str, shape: tuple[int, ...]) -> Floats:
    """Widths that go with centres of this shape. Only their squares count, so signs are dropped."""
    array = shaped_array(arrays, name, shape, "like the centres")
    _refuse_any(array == 0, name, "is a width of zero", "give that Gaussian a positive width")
    return np.abs(array)


def shaped_array(arrays: Mapping[str, Any], name: str, shape: tuple[int, ...], why: str) -> Floats:
    array = finite_array(arrays, name, len(shape))
    if array.shape != shape:
        raise FormatError(
            f"{name!r} must be {shape_text(shape)} ({why}), but is {shape_text(array.shape)}"
        )
    return array


def shape_text(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"a list of {shape[0]}"
    return " x ".join(map(str, shape)) or "a single value"


def _as_floats(name: str, value: Any) -> Floats:
    try:
        check_size(name, tuple(getattr(value, "shape", ())))
        if hasattr(value, "detach"):  # a PyTorch tensor, which may be on a GPU or have 16 bits
            value = value.detach().cpu()
            value = (value.double() if value.is_floating_point() else value).numpy()
        with np.errstate(all="ignore"):
            return np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise FormatError(f"{name!r} is not an array of real numbers") from error


def _refuse_any(faulty: Any, name: str, cause: str, hint: str) -> None:
    if faulty.any():
        place = ", ".join(map(str, np.argwhere(faulty)[0]))
        raise FormatError(f"{name}[{place}] (counting from 0) {cause}", hint=hint)


@dataclass(frozen=True)
class DecodedModel:
    """A model in the common form, with whatever else its file says."""

    model: GaussianTsk
    original: Callable[[Floats], Floats] | None = None
    """The outputs by the file's own formula, where that is not the common one."""
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    domains: Floats | None = None
    notes: tuple[str, ...] = ()


def exported_without_names(system: FuzzySystem, data: bytes, note: str) -> Exported:
    """The export to a file that holds only numbers."""
    inputs, outputs = _plain_names(len(system.inputs), len(system.outputs))
    pairs = zip(system.encoded_names + system.output_names, inputs + outputs, strict=True)
    lost = (
        f"the file holds no names or domains: it takes {listed(system.encoded_names, 12)} in this "
        f"order, and gives {listed(system.output_names, 12)}"
    )
    notes = (note, lost, *notes_on_inputs(system))
    return Exported(data, notes, renamed={old: new for old, new in pairs if old != new})


@np.errstate(all="ignore")  # numbers that overflow fail the check
def imported(
    decoded: DecodedModel,
    table: Any,
    scaling: ScalingOption,
    target_scaling: ScalingOption,
    ddof: int = 0,
) -> Imported:
    """Name the model, fold its scaling in, and compare the system with the file.

    The training tool's variance divides by the number of rows less `ddof`.
    """
    inputs, outputs = _plain_names(decoded.model.input_count, decoded.model.output_count)
    inputs, outputs = decoded.input_names or inputs, decoded.output_names or outputs
    columns, targets = ({}, {}) if table is None else _training_columns(table, inputs, outputs)
    scalings = (
        _scaling("scaling", scaling, columns, len(inputs), ddof),
        _scaling("target_scaling", target_scaling, targets, len(outputs), ddof),
    )
    model = decoded.model.unscaled(*scalings)
    if columns:
        domains = domains_of(_complete_rows(columns))
    elif decoded.domains is not None:
        domains = np.sort(scalings[0].undo(decoded.domains.T).T)
    else:
        reach = 3 * model.sigmas
        domains = domains_of(np.vstack([model.centers - reach, model.centers + reach]))
    if not (model.is_sound() and np.isfinite(np.ptp(domains, axis=1)).all()):
        raise ConversionError("the model's numbers are too large or too small to compute with")
    inputs = tuple(columns or inputs)
    names = UniqueNames(inputs)
    system = system_of(model, inputs, [names.claim(name) for name in targets or outputs], domains)
    difference = _compare(system, decoded, *scalings)
    if difference.exceeds(_TOLERANCE):
        raise ConversionError(
            f"the converted system does not give the model's outputs ({difference})",
            hint="check the model for extreme widths or coefficients",
        )
    checks = [f"against the trained model's own formula, the {difference}"]
    if columns:
        named_outputs = f"; the outputs {listed(list(targets), 12)}" if targets else ""
        checks.insert(0, f"from the table: the inputs are {listed(inputs, 12)}{named_outputs}")
    return Imported(system, decoded.notes, tuple(checks))


def _plain_names(inputs: int, outputs: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What the inputs and the outputs are called when a file has no names."""
    output_names = tuple(f"y{n + 1}" for n in range(outputs)) if outputs > 1 else ("y",)
    return tuple(f"x{n + 1}" for n in range(inputs)), output_names


def _compare(
    system: FuzzySystem, decoded: DecodedModel, inputs: Scaling, outputs: Scaling
) -> Difference:
    count = min(POINTS, _MOST_CHECKED // decoded.model.coefficients.size)
    rows = sample_inputs(system, count, np.random.default_rng(0))
    wanted = outputs.undo((decoded.original or decoded.model.predict)(inputs.apply(rows)))
    found = Engine(system).evaluate(rows, threads=1).values
    differences = list(map(output_difference, system.outputs, wanted.T, found))
    if not np.isfinite(wanted).all():
        return replace(differences[0], share=np.inf, absolute=np.inf)
    return max(differences, key=lambda difference: difference.share)


def _training_columns(
    source: Any, inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[NamedColumns, NamedColumns]:
    """The table's inputs and targets: by name if the model has names, or else in order."""
    table = _numeric_columns(source)
    plain_inputs, plain_outputs = _plain_names(len(inputs), len(outputs))
    missing = [name for name in inputs if name not in table]
    if inputs != plain_inputs and len(missing) < len(inputs):
        if missing:
            raise ConversionError(f"the table has no column for the model's input {missing[0]!r}")
        others = [name for name in table if name not in inputs]
        targets = outputs if set(outputs) <= set(others) else ()
        if not targets and outputs == plain_outputs and len(others) == len(outputs):
            targets = others
        return {name: table[name] for name in inputs}, {name: table[name] for name in targets}
    if len(table) not in (len(inputs), len(inputs) + len(outputs)):
        raise ConversionError(
            f"the model has {len(inputs)} inputs and {len(outputs)} outputs, but the table has "
            f"{len(table)} numeric columns",
            hint="name the right ones, in the model's order, with --inputs and --target",
        )
    pairs = list(table.items())
    return dict(pairs[: len(inputs)]), dict(pairs[len(inputs) :])


def _scaling(
    option: str, given: ScalingOption, columns: NamedColumns, count: int, ddof: int
) -> Scaling:
    """What the value of this option means for so many columns."""
    if given is None:
        return Scaling.none(count)
    if not isinstance(given, str):
        return _given_scaling(option, given, count)
    if given not in ("standard", "minmax", "center"):
        raise ConversionError(f"{option} must be one of standard, minmax, center, not {given!r}")
    if not columns:
        role = "inputs" if option == "scaling" else "targets"
        raise ConversionError(
            f"the scaling of the {role} is measured on the training table's {role}",
            hint="give that table with --table, and name them with --inputs and --target",
        )
    rows = _complete_rows(columns)
    if given == "minmax":
        return Scaling(rows.min(axis=0), np.where(varies(rows), np.ptp(rows, axis=0), 1.0))
    standard = Scaling.standard(rows, ddof)
    return standard if given == "standard" else replace(standard, scale=np.ones(count))


def _complete_rows(columns: NamedColumns) -> Floats:
    """The rows without blanks, since no others can have been trained on."""
    rows = np.column_stack(list(columns.values()))
    complete: Floats = rows[np.isfinite(rows).all(axis=1)]
    if len(complete) < 2:
        raise ConversionError("the table has fewer than 2 rows without blank cells")
    return complete


def _given_scaling(option: str, given: Any, count: int) -> Scaling:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise ConversionError(f"{option} must be a kind, such as 'standard', or (offsets, scales)")
    parts = {"offsets": np.atleast_1d(given[0]), "scales": np.atleast_1d(given[1])}
    scaling = Scaling(
        *(shaped_array(parts, name, (count,), "one for each column") for name in parts)
    )
    if not scaling.scale.all():
        raise ConversionError(f"{option} has a scale of zero")
    return scaling


def _numeric_columns(source: Any) -> NamedColumns:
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
            parsed = [chunk.parsed(place).values for place in range(len(table.header))]
            numeric = [place for place, values in enumerate(parsed) if not np.isnan(values).all()]
            chunk.observe(numeric)
            for place, name in enumerate(table.header):
                values = chunk.numbers(place) if place in numeric else parsed[place]
                parts.setdefault(name, []).append(values)
    columns = {name: np.concatenate(values) for name, values in parts.items()}
    return {name: values for name, values in columns.items() if not np.isnan(values).all()}
