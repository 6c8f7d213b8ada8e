"""The faults that fmltool reports, as errors, as warnings, and as diagnostics of a system."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from os import PathLike

from fmltool.common.text import abridged, listed

_NOT_THE_USER = ("fmltool.", "contextlib", "functools")
_MOST_LISTED = 20


class FmlError(Exception):
    """A fault in something that the user supplied: where it is, its cause, and how to fix it."""

    def __init__(
        self,
        message: str,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        hint: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.file = None if file is None else str(file)
        self.line = line
        self.hint = hint

    @property
    def mend(self) -> str | None:
        """Another name for `hint`."""
        return self.hint

    def __str__(self) -> str:
        return describe(self.message, self.file, self.line, self.hint)


class FormatError(FmlError):
    """A file cannot be read as a fuzzy system, or cannot be written."""


class ModelError(FmlError):
    """A system has no meaning, or cannot be evaluated."""


class InputError(FmlError):
    """The values given to a system do not fit it."""


class TableError(FmlError):
    """A table cannot be read or written."""


class ConversionError(FmlError):
    """A format cannot hold a system."""


class LearningError(FmlError):
    """The data or the options do not allow learning."""


class FmlWarning(UserWarning):
    """Something that has a defined result, but is probably not what the user meant."""


def describe(message: str, file: str | None, line: int | None, hint: str | None) -> str:
    """Join the parts of a fault as `file:line: cause; hint`."""
    place = file if line is None else f"{file}:{line}" if file else f"line {line}"
    return (f"{place}: " if place else "") + message + (f"; {hint}" if hint else "")


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Suggest the known name nearest to a mistyped one, if any is near."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f"did you mean {by_folded[matches[0]]!r}?" if matches else None


def near_or_listed(name: str, known: Collection[str]) -> str | None:
    """The hint for an unknown name: the nearest known one, or else the choices."""
    return did_you_mean(name, known) or (f"choose from {listed(known, 20)}" if known else None)


def warn(*lines: str) -> None:
    """Issue one `FmlWarning`, if there are any lines, at the user's own call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame, level = frame.f_back, level + 1
    if lines:
        warnings.warn("\n".join(lines), FmlWarning, stacklevel=level)


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Put the name of a file into the errors of code that sees only its contents."""
    try:
        yield
    except FmlError as error:
        error.file = error.file or file
        raise


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True)
class Diagnostic:
    """A finding. `code` is stable; `source` is the text of the line, where that is known."""

    severity: Severity
    code: str
    message: str
    line: int | None = None
    hint: str | None = None
    file: str | None = None
    source: str | None = None

    @property
    def mend(self) -> str | None:
        """Another name for `hint`."""
        return self.hint

    def __str__(self) -> str:
        return describe(self.message, self.file, self.line, self.hint)


def error(code: str, message: str, line: int | None, hint: str | None = None) -> Diagnostic:
    return Diagnostic(Severity.ERROR, code, message, line, hint)


def warning(code: str, message: str, line: int | None, hint: str | None = None) -> Diagnostic:
    return Diagnostic(Severity.WARNING, code, message, line, hint)


def note(code: str, message: str, line: int | None, hint: str | None = None) -> Diagnostic:
    return Diagnostic(Severity.NOTE, code, message, line, hint)


def raise_errors(findings: Iterable[Diagnostic], file: str | None) -> None:
    """Raise one `ModelError` that lists the errors among the findings, if there are any."""
    errors = [finding for finding in findings if finding.severity == Severity.ERROR]
    errors.sort(key=lambda finding: finding.line or 0)
    if len(errors) == 1:
        raise ModelError(errors[0].message, file=file, line=errors[0].line, hint=errors[0].hint)
    if errors:
        listed = _list(errors, file)
        raise ModelError(f"{len(errors)} errors:\n{listed}", file=file, line=errors[0].line)


def warn_once(findings: Iterable[Diagnostic], file: str | None) -> None:
    """Issue one warning that gives each note, and the first warning of each kind."""
    first_of_kind: dict[str, Diagnostic] = {}
    for finding in findings:
        if finding.severity != Severity.ERROR:
            is_note = finding.severity == Severity.NOTE
            first_of_kind.setdefault(finding.message if is_note else finding.code, finding)
    if first_of_kind:
        warn(_list(list(first_of_kind.values()), file))


def _list(findings: list[Diagnostic], file: str | None) -> str:
    lines = [describe(each.message, file, each.line, each.hint) for each in findings]
    return abridged(lines, _MOST_LISTED, "\n")
