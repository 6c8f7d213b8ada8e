"""From users' cells to the numbers of an input, for learning and inference alike.

`encode_cell` says what one cell means. `encode` applies it to each distinct cell of a column.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import listed, quoted, shortened
from fmltool.errors import InputError
from fmltool.model.system import FuzzySystem
from fmltool.model.variables import Encoding, Part

BLANKS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "nan", "NaN", "NAN", "NaT"})
MISSING_NUMBERS = frozenset({*map(str.lower, BLANKS), "?", ".", "..", "n.a.", "missing"})
"""Blanks among numbers, in any case. A dash and `None` are not, since they may stand for 0."""
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
PART_LABELS: dict[Part | None, tuple[str, ...]] = {
    Part.MONTH: MONTHS,
    Part.WEEKDAY: WEEKDAYS,
    Part.ENTRY: ("filled", "blank"),
}
DATE_PARTS = frozenset(Part) - {Part.ENTRY}

SYMBOL = "%|[A-Z]{0,2}[$¢£¥฿\u20a0-\u20c0]"
"""A percent sign or a currency's, as a pattern. It is the number's unit: 12% is 12."""
POINT, COMMA = ".", ","
OTHER_MARK = {POINT: COMMA, COMMA: POINT}

_POINT_CURRENCIES = ("$", "£", "¥")
_DAY_AND_MONTH = re.compile(r"(?<![\d:])(\d\d?)([-/. ]) ?(\d\d?)\2 ?\d\d")


class Encoded(NamedTuple):
    """A column's numbers, where they are the fill, and how often each unseen label occurs.

    `symbols` are the percent and currency signs that numbers in text carried.
    """

    values: Floats
    blank: Bools
    unseen: Counter[str]
    symbols: Sequence[str] = ()


def encode(cells: Any, encoding: Encoding, name: str = "a column") -> Encoded:
    """Encode one value, or a list, array or Series of any shape. `name` is for messages."""
    if not hasattr(cells, "dtype"):
        cells = np.array(cells, dtype=object)
    elif hasattr(cells, "mask") and np.ma.isMaskedArray(cells):
        cells = np.where(cells.mask, np.array(None), cells.data)
    if encoding.is_numeric and (numbers := _as_numbers(cells)) is not None:
        blank = np.isnan(numbers)
        return Encoded(np.where(blank, encoding.fill, numbers), blank, Counter())
    if (
        encoding.part in DATE_PARTS
        and isinstance(cells.dtype, np.dtype)
        and cells.dtype.kind == "M"
    ):
        cells = np.asarray(cells, "datetime64[h]")  # few of these are distinct
    symbols = []
    try:
        kinds, codes = distinct(cells)
        if encoding.part in DATE_PARTS:
            kinds = dates_of(kinds)
        elif encoding.is_numeric:
            symbols = sorted(set(re.findall(SYMBOL, " ".join(map(str, kinds)))))
            kinds = _numbers_of(kinds)
        meanings = [encode_cell(cell, encoding) for cell in kinds]
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    unseen: Counter[str] = Counter()
    for meaning, count in zip(meanings, np.bincount(codes.ravel()).tolist(), strict=True):
        if isinstance(meaning, str):
            unseen[meaning] += count
    numbers = np.array([x if isinstance(x, float) else np.nan for x in meanings])[codes]
    blank = np.isnan(numbers)
    return Encoded(np.where(blank, encoding.fill, numbers), blank, unseen, symbols)


def encode_cell(cell: Any, encoding: Encoding) -> float | str | None:
    """A cell's number; None for a blank; its label if that is unseen. May raise a ValueError."""
    if encoding.part:
        cell = _part_of(cell, encoding.part)
        if cell and encoding.labels and encoding.part in PART_LABELS:
            cell = PART_LABELS[encoding.part][cell - 1]
    if isinstance(cell, str) and cell in encoding.numbers:
        return encoding.numbers[cell]
    if type(cell) in (int, float) and not encoding.labels:
        return None if math.isnan(cell) else float(cell)
    if (label := label_of(cell)) is None:
        return None
    if not encoding.labels:  # decimal marks and units are left to `encode`
        return float(label)
    if label in encoding.numbers:
        return encoding.numbers[label]
    respelled = [x for known, x in encoding.numbers.items() if _same(known, label)]
    return respelled[0] if len(respelled) == 1 else label


def unit_fault(symbol: str, unit: str, may_be_share: bool = True) -> str:
    """Why numbers with this symbol do not fit the unit: euros are not dollars, and 12% is 12."""
    if symbol in ("", unit) or not (re.fullmatch(SYMBOL, unit) or (symbol == "%" and may_be_share)):
        return ""
    return f"is in {symbol}, but the input is {f'in {unit}' if unit else 'a plain number'}"


def input_unit(system: FuzzySystem, name: str) -> tuple[str, bool]:
    """An input's unit, and whether it may take 12% as 0.12."""
    variable = system.by_name.get(name)
    top = (getattr(variable, "domain", None) or (0, 100))[1]
    return getattr(variable, "scale", ""), top <= 1 or name in system.encodings


def around_number(symbol: str) -> str:
    """The pattern of a symbol at either end of a number. Its two groups are what lies beyond."""
    return rf"^([-+(]?) *(?:{symbol}) *| *(?:{symbol})(\)?)$"


def number_pattern(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose thousands may be set apart."""
    groups = (rf"[1-9]\d{{0,2}}([{gap}]\d{{3}})+" for gap in (OTHER_MARK[mark], " ’'"))
    return rf"^[+-]?(\d*|{'|'.join(groups)})([{mark}]\d*)?([eE][+-]?\d+)?$"


def _numbers_of(cells: Sequence[Any]) -> list[float | None]:
    """Cells as numbers, or a ValueError. Together they must show whether 1,200 is 1200."""
    readings = list(map(_readings, cells))
    shown = {mark for each in readings if len(each) == 1 for mark in each}
    numbers: list[float | None] = []
    for cell, each in zip(cells, readings, strict=True):
        if len(set(each.values())) > 1:
            marks = shown or usual_marks("".join(re.findall(SYMBOL, cell)), set(cell))
            if len(marks) != 1:
                raise ValueError(
                    f"{str(cell)!r} could have a decimal mark or a thousands separator"
                )
            each = {mark: each[mark] for mark in marks}
        numbers.append(next(iter(each.values()), None))
    return numbers


def _readings(cell: Any) -> dict[str, float]:
    """A cell's number under each decimal mark that it fits, or a ValueError. A blank has none."""
    if (label := label_of(cell) or "").lower() in MISSING_NUMBERS:
        return {}
    plain = " ".join(label.replace("−", "-").split())
    bare, symbols = re.subn(around_number(SYMBOL), r"\1\2", plain, count=1)
    if symbols:  # accountants write ($5) for -5, and $- for 0
        bare = "0" if bare == "-" else re.sub(r"^\((.*)\)$", r"-\1", bare)
    bare = {"true": "1", "false": "0"}.get(bare, bare)
    try:
        return {
            mark: float(re.sub(f"[ ’'{other}]", "", bare).replace(COMMA, POINT))
            for mark, other in OTHER_MARK.items()
            if isinstance(cell, str) and re.match(number_pattern(mark), bare)
        } or dict.fromkeys(OTHER_MARK, float(bare))
    except ValueError:
        raise ValueError(f"{shortened(label, 40)!r} is not a number") from None


def usual_marks(symbol: str, signs: Set[str]) -> set[str]:
    """The decimal mark, if any, to assume in 1.200 or 1,200 where no other number shows one."""
    is_point = symbol in _POINT_CURRENCIES or (symbol in ("", "%") and COMMA not in signs)
    return {POINT} if is_point else set()


def label_of(cell: Any) -> str | None:
    """The one spelling of a cell as a label, or None for a blank."""
    if isinstance(cell, float | np.floating):
        cell = str(cell).removesuffix(".0")
    text = "" if cell is None else unicodedata.normalize("NFC", str(cell)).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return None if text in BLANKS else text


def spelled(number: float, encoding: Encoding | None) -> str:
    """An encoded number as the user would write it."""
    if encoding and encoding.labels:
        return next((label for label, x in encoding.numbers.items() if x == number), "blank")
    return f"{number:.15g}"


def notes_on_inputs(system: FuzzySystem, *, can_clip: bool = False) -> list[str]:
    """What the user of a file that holds no encodings must do to the inputs."""
    notes, fills = [], []
    for name, encoding in system.encodings.items():
        fills.append(f"{name} = {encoding.fill:.15g}")
        labels = encoding.labels or PART_LABELS.get(encoding.part, ())
        numbers = ", ".join(f"{label!r} = {place}" for place, label in enumerate(labels, 1))
        source = f"the {encoding.part} of {encoding.column!r}" if encoding.part else "its label"
        if not encoding.is_numeric:
            notes.append(
                f"for {name!r} the file takes {source} as a number: {numbers}".rstrip(": ")
            )
    if fills:
        notes.append(f"the file does not fill in blanks; give {listed(fills, 40)} for them")
    if system.outside and not (can_clip and system.outside == "clip"):
        notes.append(f"the file does not say to {system.outside} an input outside its domain")
    if system.clipped_names and not (can_clip or system.outside == "clip"):
        notes.append(f"the file does not say to clip {quoted(system.clipped_names, 40)}")
    return notes


def distinct(cells: Any) -> tuple[list[Any], Ints]:
    """The distinct cells of an array or Series, and the place of each cell among them."""
    if hasattr(cells, "factorize"):  # pandas
        codes, kinds = cells.factorize(use_na_sentinel=False)
        return list(kinds), codes
    if hasattr(cells, "replace_strict") and cells.null_count() < len(cells):  # polars
        if not (cells.dtype.is_numeric() or cells.dtype.is_temporal() or cells.dtype.is_object()):
            cells = cells.cast(str)
            kinds = cells.unique(maintain_order=True)
            return kinds.to_list(), cells.replace_strict(kinds, range(len(kinds))).to_numpy()
        if getattr(cells.dtype, "time_zone", None):
            cells = cells.dt.replace_time_zone(None)  # the local time, which NumPy would lose
    array = np.asarray(cells)
    if array.dtype != object:
        kinds, codes = np.unique(array, return_inverse=True)
        return list(kinds), codes.reshape(array.shape)
    places: dict[tuple[type, Any], int] = {}  # by type too, since True equals 1
    codes = [places.setdefault((type(cell), cell), len(places)) for cell in array.flat]
    return [cell for _, cell in places], np.array(codes, dtype=np.int64).reshape(array.shape)


def dates_of(cells: Sequence[Any]) -> list[datetime | None]:
    """Cells as dates, or a ValueError. Together they must show whether 3/4/2020 is in March."""
    found = [_DAY_AND_MONTH.search(cell) for cell in cells if isinstance(cell, str)]
    orders = {
        int(match[3]) <= 12
        for match in filter(None, found)
        if match[2] == "." or max(int(match[1]), int(match[3])) > 12
    }
    day_first = orders.pop() if len(orders) == 1 else None
    return [_date_of(cell, day_first) for cell in cells]


def _date_of(cell: Any, day_first: bool | None) -> datetime | None:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[s]")
    if (text := label_of(cell)) is None:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil.parser import parse

    match = _DAY_AND_MONTH.search(text)
    orders = [False] if not match else [False, True] if day_first is None else [day_first]
    try:  # a default shows in the result if the text lacks a year, a month or a day
        defaults = datetime(2000, 1, 1), datetime(2004, 3, 2)
        readings: list[set[datetime]] = [
            {parse(text, default=default, dayfirst=order, ignoretz=True) for default in defaults}
            for order in orders
        ]
    except (ValueError, OverflowError):
        readings = [set()]
    if len(readings[0]) != 1:
        raise ValueError(f"{shortened(text, 40)!r} is not a date")
    if readings[0] != readings[-1]:
        raise ValueError(f"in {text!r} the day or the month may be first; write it as YYYY-MM-DD")
    return readings[0].pop()


def _part_of(cell: Any, part: Part) -> int | None:
    """Months, weekdays and entries count from 1."""
    if part == Part.ENTRY:
        return 2 if (label_of(cell) or "").lower() in MISSING_NUMBERS else 1
    moment = cell if type(cell) is datetime else dates_of([cell])[0]
    if moment is None:
        return None
    return moment.isoweekday() if part == Part.WEEKDAY else int(getattr(moment, part))


def _same(known: str, label: str) -> bool:
    """Whether a label is a known one in another spelling: 1 for 1.0, or Female for female."""
    try:
        return float(known) == float(label) and abs(float(label)) < 2**53
    except ValueError:
        return (label_of(known) or "").casefold() == label.casefold()


def _as_numbers(cells: Any) -> Floats | None:
    array = np.asarray(cells)
    if array.dtype.kind in "biufO":
        with suppress(ValueError, TypeError, OverflowError):
            return array.astype(float, copy=False)
    return None
