"""FML, in IEEE 1855 and in the dialects around it."""

from typing import cast

from fmltool.errors import raise_errors
from fmltool.formats.fml.dialects import Dialect
from fmltool.formats.fml.reader import ReadResult, examine
from fmltool.formats.registry import Exported, Imported
from fmltool.model import FuzzySystem

__all__ = ["Dialect", "ReadResult", "examine", "read", "write"]


def read(
    data: bytes,
    *,
    shapes: str | None = None,
    tsk_constant: str | None = None,
    encoding: str | None = None,
) -> Imported:
    """The system in a document. `examine` also gives its warnings, and never raises."""
    reading = examine(data, shapes=shapes, tsk_constant=tsk_constant, encoding=encoding)
    raise_errors(reading.findings, None)
    return Imported(cast(FuzzySystem, reading.system))


def write(system: FuzzySystem, *, strict: bool = False, dialect: str | None = None) -> Exported:
    """The document that a system came from, with its changes; or else a new one."""
    from fmltool.formats.fml.writer import write_document  # loading must start quickly

    return write_document(system, strict=strict, dialect=dialect)
