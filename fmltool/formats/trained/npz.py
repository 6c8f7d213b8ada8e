"""Our own arrays: `centers`, `sigmas` and `coefficients`, with optional names and domains."""

import io
import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import quoted
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.fml.extensions import from_json, to_json
from fmltool.formats.registry import Exported, Imported
from fmltool.formats.trained import importer
from fmltool.formats.trained.gaussian_tsk import GaussianTsk, check_model_size, model_of
from fmltool.model import Component, Encoding, FuzzySystem, Projection
from fmltool.model.encoding import notes_on_inputs

_KEYS = (
    *("centers", "sigmas", "coefficients"),
    *("input_names", "output_names", "domains"),
    *("projection", "column_names", "encodings"),
)
_PRINTABLE = re.compile(r"[^\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


def read(
    source: bytes | Mapping[str, Any],
    table: Any = None,
    scaling: importer.ScalingOption = None,
    target_scaling: importer.ScalingOption = None,
) -> Imported:
    arrays = _read_archive(source) if isinstance(source, bytes) else source
    decoded, options = _decode(arrays), (table, scaling, target_scaling)
    if "projection" in arrays and any(option is not None for option in options):
        raise ConversionError("a model with a projection takes no table and no scaling")
    result = importer.imported(decoded, *options)
    system = result.system
    if "projection" in arrays:
        system = replace(system, projection=_projection(arrays, system.input_names))
    if "encodings" in arrays:
        with importer.unpacking("a model: 'encodings' is not the JSON that fmltool writes"):
            encodings = from_json(
                json.loads(np.asarray(arrays["encodings"]).item()), dict[str, Encoding]
            )
            system = system.with_encodings(encodings)
    return replace(result, system=system)


def write(system: FuzzySystem) -> Exported:
    stream = io.BytesIO()
    np.savez(stream, **to_arrays(system))  # type: ignore[arg-type]  # no key is "allow_pickle"
    notes = notes_on_inputs(system.with_encodings({}))
    if system.projection:
        notes.append(
            "the inputs are components, which the array 'projection' computes from the columns"
        )
    return Exported(stream.getvalue(), tuple(notes))


def to_arrays(system: FuzzySystem) -> dict[str, NDArray[Any]]:
    model = model_of(replace(system, projection=None))
    inputs = system.fuzzy_inputs
    arrays = {
        "centers": model.centers,
        "sigmas": model.sigmas,
        "coefficients": model.coefficients[0] if model.output_count == 1 else model.coefficients,
        "input_names": np.array([variable.name for variable in inputs]),
        "output_names": np.array(system.output_names),
        "domains": np.array([variable.span for variable in inputs], dtype=np.float64),
    }
    if system.projection:
        lines = {c.variable: (c.offset, *c.weights) for c in system.projection.components}
        arrays["projection"] = np.array([lines[variable.name] for variable in inputs])
        arrays["column_names"] = np.array(system.projection.columns)
    if system.encodings:
        arrays["encodings"] = np.array(json.dumps(to_json(system.encodings)))
    return arrays


def _read_archive(data: bytes) -> dict[str, Any]:
    with importer.unpacking("an .npz archive", "save the arrays with numpy.savez"):
        importer.check_archive(data)
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
            return {name: _member(archive, name) if name in _KEYS else None for name in archive}


def _member(archive: Mapping[str, Any], name: str) -> Any:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise FormatError(
            f"{name!r} holds pickled Python objects, which are never loaded",
            hint="save numbers with dtype=float, and names with dtype=str",
        ) from error


def _decode(arrays: Mapping[str, Any]) -> importer.DecodedModel:
    centers = importer.finite_array(arrays, "centers", 2)
    rules, inputs = centers.shape
    sigmas = importer.sigma_array(arrays, "sigmas", centers.shape)
    outputs = importer.finite_array(arrays, "coefficients", 2, 3).shape[:-2]
    coefficients = importer.shaped_array(
        arrays, "coefficients", (*outputs, rules, 1 + inputs), "a constant and slopes for each rule"
    )
    model = GaussianTsk(centers, sigmas, coefficients.reshape(-1, rules, 1 + inputs))
    check_model_size(rules, inputs, model.output_count)
    unknown = quoted((name for name in arrays if name not in _KEYS), 10)
    return importer.DecodedModel(
        model,
        input_names=_names(arrays, "input_names", inputs),
        output_names=_names(arrays, "output_names", model.output_count),
        domains=_domains(arrays, inputs) if "domains" in arrays else None,
        notes=(f"these arrays are not used: {unknown}",) if unknown else (),
    )


def _names(arrays: Mapping[str, Any], key: str, count: int) -> tuple[str, ...] | None:
    if key not in arrays:
        return None
    given = np.asarray(arrays[key])
    if given.size != count:
        raise FormatError(f"{key!r} has {given.size} names, but the model needs {count}")
    with importer.unpacking(f"a model: {key!r} is not text"):
        names = [n.decode() if isinstance(n, bytes) else n for n in given.ravel().tolist()]
    if not all(isinstance(n, str) and n.strip() and _PRINTABLE.fullmatch(n) for n in names):
        raise FormatError(f"{key!r} must hold printable text, and no empty name")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise FormatError(f"{key!r} has {name!r} more than once", hint="give each its own name")
    return tuple(names)


def _domains(arrays: Mapping[str, Any], inputs: int) -> Floats:
    domains = importer.shaped_array(arrays, "domains", (inputs, 2), "two ends for each input")
    for number, (left, right) in enumerate(domains):
        if left > right:
            raise FormatError(f"domains[{number}] runs from {left:g} down to {right:g}")
    return domains


def _projection(arrays: Mapping[str, Any], inputs: tuple[str, ...]) -> Projection:
    count = importer.finite_array(arrays, "projection", 2).shape[1] - 1
    columns = _names(arrays, "column_names", count) if count else None
    if not columns:
        raise FormatError("'projection' needs 'column_names', one for each of its weights")
    shape = len(inputs), 1 + count
    lines = importer.shaped_array(arrays, "projection", shape, "a line for each input").tolist()
    components = (
        Component(name, offset, tuple(weights))
        for name, (offset, *weights) in zip(inputs, lines, strict=True)
    )
    return Projection(columns, tuple(components))
