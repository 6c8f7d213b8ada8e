"""Counting the rows that were unusual, for one warning at the end."""

from collections import Counter
from collections.abc import Callable, Container
from typing import Literal

import numpy as np

from fmltool.common.arrays import Bytes, Floats
from fmltool.common.text import counted
from fmltool.engine.program import Flag
from fmltool.errors import InputError, warn
from fmltool.model import FuzzySystem, classes_of

Outside = Literal["hold", "extend", "refuse"]
"""What an input outside its domain does."""


_MESSAGES = {
    Flag.OUTSIDE: "an input is outside its domain",
    Flag.BLANK: "an input is blank, so there is no result",
    Flag.SILENT: "no rule fires, so an output has its default value",
}


class RowTally:
    """Collects the flags of one or more batches."""

    def __init__(self, system: FuzzySystem, needed: Container[str], outside: Outside) -> None:
        self._system, self._needed, self._outside = system, needed, outside
        self._rows = 0
        self._counts: Counter[Flag] = Counter()
        self._firsts: dict[Flag, tuple[str, str]] = {}  # the row, and what is unusual in it

    def add(self, rows: Floats, flags: Bytes, name_row: Callable[[int], str] | None = None) -> None:
        """`name_row` says how to refer to a row of this batch."""
        earlier, self._rows = self._rows, self._rows + len(flags)
        if not flags.any():
            return
        for flag in Flag:
            flagged = flags & flag.value
            if (flag, self._outside) == (Flag.OUTSIDE, "extend") or not flagged.any():
                continue
            self._counts[flag] += int(np.count_nonzero(flagged))
            if flag not in self._firsts:
                first = int(flagged.argmax())
                place = name_row(first) if name_row else f"index {earlier + first}"
                self._firsts[flag] = place, self._cause(flag, rows[first])
        if self._outside == "refuse" and Flag.OUTSIDE in self._firsts:
            place, cause = self._firsts[Flag.OUTSIDE]
            raise InputError(f"{_MESSAGES[Flag.OUTSIDE]} in {place}{cause}")

    def warn(self) -> None:
        warn(*map(self._line, self._counts))

    def _line(self, flag: Flag) -> str:
        message, (place, cause) = _MESSAGES[flag], self._firsts[flag]
        if flag == Flag.SILENT and all(map(classes_of, self._system.outputs)):
            message = "no class is recognised"
        if self._rows == 1 and place == "index 0":
            return message + cause
        rows = f"{self._counts[flag]:,} of {counted(self._rows, 'row')}"
        return f"{message}{',' if ',' in message else ''} in {rows}, first at {place}{cause}"

    def _cause(self, flag: Flag, row: Floats) -> str:
        for name, value in zip(self._system.input_names, row.tolist(), strict=True):
            left, right = _domain(self._system, name)
            if name not in self._needed:
                continue
            if flag == Flag.BLANK and np.isnan(value):
                return f" ({name})"
            if flag == Flag.OUTSIDE and not left <= value <= right:
                return f" ({name} = {value:.15g}, not in {left:.15g} to {right:.15g})"
        return ""


def _domain(system: FuzzySystem, name: str) -> tuple[float, float]:
    return getattr(system.by_name.get(name), "domain", None) or (-np.inf, np.inf)
