"""The faults that fmltool reports."""

from collections.abc import Iterable
from os import PathLike


class FmlError(Exception):
    """A fault in something that the user supplied: where it is, its cause and its mend."""

    def __init__(
        self,
        message: str,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        mend: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.file = None if file is None else str(file)
        self.line = line
        self.mend = mend

    def __str__(self) -> str:
        return describe(self.message, self.file, self.line, self.mend)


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


def describe(message: str, file: str | None, line: int | None, mend: str | None) -> str:
    """Join the parts of a fault as `file:line: cause; mend`."""
    place = file if line is None else f"{file}:{line}" if file else f"line {line}"
    return (f"{place}: " if place else "") + message + (f"; {mend}" if mend else "")


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Suggest the known name nearest to a mistyped one, if any is near."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f"did you mean {by_folded[matches[0]]!r}?" if matches else None
