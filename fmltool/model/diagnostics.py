"""One finding about a system or its file, and how findings become errors and warnings."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from fmltool.common.text import abridged
from fmltool.errors import ModelError, describe, warn

_MOST_LISTED = 20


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
