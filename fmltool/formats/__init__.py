"""Reading and writing fuzzy systems as files, in the format that the suffix names."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from fmltool.common.decoding import find_encoding
from fmltool.common.files import PathLike, replacing
from fmltool.errors import (
    ConversionError,
    FmlError,
    FormatError,
    ModelError,
    naming,
    note,
    raise_errors,
    warn_once,
)
from fmltool.formats import fml
from fmltool.formats.registry import CODE, FML, Exported, Format, Imported, format_of
from fmltool.model import FuzzySystem
from fmltool.model.faults import find_faults

MOST_BYTES = 512 * 2**20
_SWITCHES = ("encoding", "dialect", "shapes", "tsk_constant")
"""Options that every command offers. A format that has no use for one ignores it."""


def load(path: PathLike, **options: Any) -> FuzzySystem:
    """Read a system in the format that the suffix names."""
    return import_file(path, **options).system


def import_file(path: PathLike, **options: Any) -> Imported:
    """Read a system; raise its errors, and warn of the rest."""
    file = str(path)
    with naming(file):
        result = examine(path, read_file(path), **options)
        if result.system is None:
            _refuse_table(path)
    raise_errors(result.findings, file)
    warn_once(result.findings, file)
    return Imported(replace(cast(FuzzySystem, result.system), file=file), checks=result.checks)


def examine(path: PathLike, data: bytes, **options: Any) -> fml.ReadResult:
    """The system in the bytes of a file, with all its faults. None stands for an absent option.

    A wrong option raises an `FmlError`, and so does a file other than FML that cannot be parsed.
    """
    file_format = format_of(path)
    unused = set(_SWITCHES) - set(file_format.options("read"))
    if options.get("encoding") and not find_encoding(data)[1]:
        unused.add("encoding")  # it is meant for a table, since this file is Unicode
    options = {k: value for k, value in options.items() if value is not None and k not in unused}
    if file_format is FML:
        FML.check_options("read", options)
        return fml.examine(data, **options)
    imported = file_format.read(data, **options)
    findings = [
        *find_faults(imported.system),
        *(note("import-note", n, None) for n in imported.notes),
    ]
    return fml.ReadResult(imported.system, findings, checks=imported.checks)


def _refuse_table(path: PathLike) -> None:
    """Swapped arguments are likelier than broken FML under a table's suffix."""
    from fmltool.tables.reading import SUFFIXES

    if Path(path).suffix.lower() in SUFFIXES:
        hint = "name the system first, or learn one from this table"
        raise FormatError("is a table, where a system is expected", hint=hint)


def read_file(path: PathLike) -> bytes:
    """The bytes of a file that holds a system. Even an endless device is soon refused."""
    try:
        with Path(path).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size or MOST_BYTES  # a pipe has none
            data = stream.read(min(size, MOST_BYTES) + 1)
    except OSError as error:
        raise FormatError(f"cannot be read: {error.strerror or error}", file=path) from error
    if len(data) > MOST_BYTES:
        raise FormatError(
            f"is larger than {MOST_BYTES >> 20} MB", file=path, hint="split the system"
        )
    return data


def save(
    system: FuzzySystem, path: PathLike, *, sample_shapes: bool = False, **options: Any
) -> list[str]:
    """Write a system in the format that the suffix names, and return notes on what changed.

    Nothing is written unless the file reads back with the same outputs or, if it is code,
    computes them within a stated error.
    """
    file_format = format_of(path)
    if str(path).lower().endswith(".t2fis"):
        raise ConversionError("a .t2fis file is for a type-2 system", file=path, hint="use .fis")
    options |= {switch: options.get(switch) or None for switch in ("strict", "self_test")}
    options = {name: value for name, value in options.items() if value is not None}
    raise_errors(find_faults(system), system.file)
    notes: list[str] = []
    with naming(system.file):
        if sample_shapes:
            system, notes = _sampled(system)
        named = [path] * (file_format is CODE)  # it names the language and the functions
        exported = file_format.write(system, *named, **options)
        notes += exported.notes
        converting = bool(options) or {file_format, format_of(system.file or "")} != {FML}
        unchanged = system.source and exported.data is system.source.data
        if file_format is not CODE and (converting or not unchanged):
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
    from fmltool.formats.exchange.sampling import FINE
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
        sampled = " with points in place of its curves" * (exported.tolerance >= FINE)
        raise _refusal(file_format, f"gives other outputs{sampled} ({difference})")
    return str(difference)


def _refusal(file_format: Format, cause: str) -> ConversionError:
    message = f"nothing was written, since as {file_format.title} the system {cause}"
    return ConversionError(message, hint="choose another format or dialect")
