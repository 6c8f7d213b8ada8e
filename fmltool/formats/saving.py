"""From a system to a file that has been shown to mean the same."""

from typing import Any

from fmltool.common.files import PathLike, replacing
from fmltool.errors import ConversionError, FmlError, ModelError, naming
from fmltool.formats.registry import FML, Exported, Format, format_of
from fmltool.model import FuzzySystem
from fmltool.model.diagnostics import raise_errors
from fmltool.model.faults import find_faults


def save(
    system: FuzzySystem,
    path: PathLike,
    *,
    strict: bool = False,
    dialect: str | None = None,
    sample_shapes: bool = False,
    **options: Any,
) -> list[str]:
    """Write a system in the format that the suffix names, and return notes on what changed.

    `strict` asks for schema-valid FML. `sample_shapes` turns bells and sigmoids, which FML lacks,
    into point sets. Nothing is written unless the file reads back with the same outputs.
    """
    file_format = format_of(path)
    if str(path).lower().endswith(".t2fis"):
        raise ConversionError("a .t2fis file is for a type-2 system", file=path, hint="use .fis")
    options |= {name: given for name, given in (("strict", strict), ("dialect", dialect)) if given}
    raise_errors(find_faults(system), system.file)
    notes: list[str] = []
    with naming(system.file):
        if sample_shapes:
            system, notes = _sampled(system)
        exported = file_format.write(system, **options)
        notes += exported.notes
        converting = bool(options) or {file_format, format_of(system.file or "")} != {FML}
        if converting or not (system.source and exported.data is system.source.data):
            verdict = _check(system, exported, file_format, options)
            if converting:
                notes.append(verdict)
    with replacing(path) as stream:
        stream.write(exported.data)
    return notes


def _sampled(system: FuzzySystem) -> tuple[FuzzySystem, list[str]]:
    from fmltool.formats.exchange.sampling import without_custom_shapes
    from fmltool.formats.verify import largest_difference

    sampled, notes = without_custom_shapes(system)
    if sampled.same_as(system) or not system.rules:
        return sampled, notes
    return sampled, [*notes, f"from sampling, the {largest_difference(system, sampled)}"]


def _check(
    system: FuzzySystem, exported: Exported, file_format: Format, options: dict[str, Any]
) -> str:
    """Refuse bytes that do not mean the system, or else say how near they come."""
    from fmltool.engine import Engine
    from fmltool.formats.verify import largest_difference

    shared = {name: options[name] for name in file_format.options("read") if name in options}
    try:
        copy = file_format.read(exported.data, **shared | dict(exported.read_options)).system
    except FmlError as error:
        raise _refusal(file_format, f"does not read back ({error.message})") from error
    if system.same_as(copy):
        return "it reads back as the very same system: the largest difference is 0"
    try:
        Engine(system)
    except ModelError:
        return "the outputs were not compared, since the system cannot be evaluated"
    difference = largest_difference(system, copy, renamed=exported.renamed)
    if difference.exceeds(exported.tolerance):
        raise _refusal(file_format, f"gives other outputs ({difference})")
    return str(difference)


def _refusal(file_format: Format, cause: str) -> ConversionError:
    message = f"nothing was written, since as {file_format.title} the system {cause}"
    return ConversionError(message, hint="choose another format or dialect")
