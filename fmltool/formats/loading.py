"""From a file to a sound system."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from fmltool.common.decoding import find_encoding
from fmltool.common.files import PathLike
from fmltool.errors import FormatError, naming
from fmltool.formats import fml
from fmltool.formats.registry import FML, Imported, format_of
from fmltool.model import Diagnostic, FuzzySystem, Severity
from fmltool.model.diagnostics import raise_errors, warn_once
from fmltool.model.faults import find_faults

MOST_BYTES = 512 * 2**20
_SWITCHES = ("encoding", "dialect", "shapes", "tsk_constant")
"""Options that every command offers. A format that has no use for one ignores it."""


def load(path: PathLike, **options: Any) -> FuzzySystem:
    """Read a system in the format that the suffix names."""
    return import_file(path, **options).system


def import_file(path: PathLike, **options: Any) -> Imported:
    """Read a system; raise its errors, and warn of the rest."""
    file, file_format = str(path), format_of(path)
    unused = set(_SWITCHES) - set(file_format.options("read"))
    options = {k: value for k, value in options.items() if value is not None and k not in unused}
    checks: tuple[str, ...] = ()
    with naming(file):
        data = read_file(path)
        if "encoding" in options and not find_encoding(data)[1]:
            del options["encoding"]  # it is meant for a table, since this file is Unicode
        if file_format is FML:
            FML.check_options("read", options)
            reading = fml.examine(data, **options)
            system, findings = reading.system, reading.findings
            if system is None:
                _refuse_table(path)
        else:
            imported = file_format.read(data, **options)
            system, findings = imported.system, list(find_faults(imported.system))
            findings += [Diagnostic(Severity.NOTE, note, note) for note in imported.notes]
            checks = imported.checks
    raise_errors(findings, file)
    warn_once(findings, file)
    return Imported(replace(cast(FuzzySystem, system), file=file), checks=checks)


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
