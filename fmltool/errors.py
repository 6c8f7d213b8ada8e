"""The faults that fmltool reports, as errors and as warnings."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

from fmltool.common.text import listed

_NOT_THE_USER = ("fmltool.", "contextlib", "functools")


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
