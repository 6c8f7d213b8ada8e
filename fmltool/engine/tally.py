"""Counting the rows that were unusual, for one warning at the end."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np

from fmltool.arrays import Bytes, Floats
from fmltool.engine.program import Flag
from fmltool.errors import FmlWarning, InputError
from fmltool.model import FuzzySystem

Outside = Literal["hold", "extend", "refuse"]
"""What an input outside its domain does."""

if TYPE_CHECKING:
    from fmltool.engine.engine import Engine

_MESSAGES = {
    Flag.OUTSIDE: "an input is outside its domain in {}",
    Flag.BLANK: "an input is blank, so there is no result, in {}",
    Flag.SILENT: "no rule fires, so an output has its default value, in {}",
}
_UNRECOGNISED = "no class is recognised in {}"


class RowTally:
    """Collects the flags of one or more batches."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._rows = 0
        self._counts: Counter[Flag] = Counter()
        self._firsts: dict[Flag, str] = {}

    def add(self, rows: Floats, flags: Bytes, name_row: Callable[[int], str] | None = None) -> None:
        """`name_row` says how to refer to a row of this batch."""
        earlier, self._rows = self._rows, self._rows + len(flags)
        if not flags.any():
            return
        for flag in Flag:
            flagged = flags & flag.value
            if (flag, self._engine.outside) == (Flag.OUTSIDE, "extend") or not flagged.any():
                continue
            self._counts[flag] += int(np.count_nonzero(flagged))
            if flag not in self._firsts:
                first = int(flagged.argmax())
                place = name_row(first) if name_row else f"index {earlier + first}"
                self._firsts[flag] = place + self._cause(flag, rows[first])
        if self._engine.outside == "refuse" and Flag.OUTSIDE in self._firsts:
            raise InputError(_MESSAGES[Flag.OUTSIDE].format(self._firsts[Flag.OUTSIDE]))

    def warn(self) -> None:
        messages = dict(_MESSAGES)
        if all(getattr(output, "classes", None) for output in self._engine.system.outputs):
            messages[Flag.SILENT] = _UNRECOGNISED
        lines = [
            messages[flag].format(
                f"{count:,} of {self._rows:,} rows, first at {self._firsts[flag]}"
            )
            for flag, count in self._counts.items()
        ]
        if self._rows == 1:
            lines = [line.replace(", in 1 of", " in 1 of") for line in lines]
            lines = [line.replace(" in 1 of 1 rows, first at index 0", "") for line in lines]
        if lines:
            warnings.warn("\n".join(lines), FmlWarning, stacklevel=_callers_level())

    def _cause(self, flag: Flag, row: Floats) -> str:
        engine = self._engine
        for name, value in zip(engine.inputs, row.tolist(), strict=True):
            left, right = _domain(engine.system, name)
            if name not in engine.needed:
                continue
            if flag == Flag.BLANK and np.isnan(value):
                return f" ({name})"
            if flag == Flag.OUTSIDE and not left <= value <= right:
                return f" ({name} = {value:.15g}, not in {left:.15g} to {right:.15g})"
        return ""


def _domain(system: FuzzySystem, name: str) -> tuple[float, float]:
    return getattr(system.by_name.get(name), "domain", None) or (-np.inf, np.inf)


def _callers_level() -> int:
    """The stack level, as its caller sees it, of the nearest code outside this package."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fmltool."):
        frame, level = frame.f_back, level + 1
    return level
