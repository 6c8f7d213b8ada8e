"""Numbers as people write them: 2.5, 2,5, 1 234,5, −3, ３, $272 or 12%."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.model.encoding import (
    COMMA,
    MISSING_NUMBERS,
    OTHER_MARK,
    POINT,
    SYMBOL,
    around_number,
    number_pattern,
    usual_marks,
)

_BLANKS = ["", "NA"]  # R saves a blank as NA
MARK_NAMES = {"point": POINT, "comma": COMMA, POINT: POINT, COMMA: COMMA}
_NO_DIGIT = r"\p{No}"  # normalising would make 103 of 10³, and 51 of 5 with a footnote mark


def _fits(cells: pl.Series, mark: str) -> pl.Series:
    """The cells that are numbers if `mark` is the decimal mark."""
    return cells.str.contains(number_pattern(mark))


def normalized(cells: pl.Series) -> pl.Series:
    """Text cells in plain characters, with null for a blank."""
    plain = cells.str.normalize("NFKC").str.replace("−", "-", literal=True).str.strip_chars()
    cells = cells.zip_with(cells.str.contains(_NO_DIGIT).fill_null(False), plain)
    return cells.set(cells.is_in(_BLANKS).fill_null(False), None)


def _commonest_symbol(cells: pl.Series) -> str:
    """That which is read as the column's unit. Cells with another are no numbers."""
    amounts = cells.filter(cells.str.contains(r"\d") & cells.str.contains(around_number(SYMBOL)))
    symbol = str(amounts.str.extract(SYMBOL, 0).mode().min() or "")
    if symbol == "%" and cells.str.contains(r"^[-+]?[0.,]*[1-9][\d.,]*$").any():
        return ""  # beside 12%, a plain 0.15 may mean 15%
    return symbol


def _without(symbol: str, cells: pl.Series) -> pl.Series:
    """Without the symbols of this pattern. Accountants write ($5) for -5, and $- for 0."""
    bare = cells.str.replace(around_number(symbol), "${1}${2}")
    plain = bare.str.replace(r"^\((.*)\)$", "-${1}").str.replace("^-$", "0")
    return plain.zip_with((bare != cells).fill_null(False), cells)


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Which text cells are numbers under some decimal mark; null for blanks."""
    plain = _without(SYMBOL, normalized(cells))
    spelled = plain.str.contains(r"\d") & (_fits(plain, POINT) | _fits(plain, COMMA))
    return spelled | plain.cast(pl.Float64, strict=False).is_not_null()


@dataclass(frozen=True)
class ParsedNumbers:
    """A column, read without knowing the decimal mark: both 8.500 and 8,500 stand as 8.5.

    `values` has NaN for blanks and for the `faulty` rows, which hold no finite number.
    `signs` are the points and commas that occur in `text`, which is without the `symbol`.
    """

    values: Floats
    faulty: Ints
    text: pl.Series
    signs: frozenset[str]
    symbol: str = ""

    @classmethod
    def of(cls, cells: pl.Series) -> "ParsedNumbers":
        values = cells.cast(pl.Float64, strict=False)
        if cells.dtype != pl.String or values.null_count() == cells.null_count():
            floats = values.to_numpy()
            has_point = cells.dtype == pl.String and (
                (floats > np.floor(floats)).any() or cells.str.contains(POINT, literal=True).any()
            )
            signs = frozenset(POINT if has_point else ())
            return cls(floats, np.flatnonzero(np.isinf(floats)), cells, signs)
        values = cells.str.replace(COMMA, POINT, literal=True).cast(pl.Float64, strict=False)
        symbol = ""
        if values.null_count() > cells.null_count():  # only now are the slow patterns needed
            cells = normalized(cells)
            if symbol := _commonest_symbol(cells):
                cells = _without(re.escape(symbol), cells)
            values = cells.cast(pl.Float64, strict=False)
            for mark in (COMMA, POINT):
                bare = cells.str.replace_all(f"[ ’'{OTHER_MARK[mark]}]", "").str.replace(
                    COMMA, POINT
                )
                fitting = values.is_null() & _fits(cells, mark).fill_null(False)
                values = bare.cast(pl.Float64, strict=False).zip_with(fitting, values)
        faulty = (values.is_infinite().fill_null(True) & cells.is_not_null()).arg_true()
        signs = frozenset(
            sign for sign in OTHER_MARK if cells.str.contains(sign, literal=True).any()
        )
        return cls(values.to_numpy(), faulty.to_numpy().astype(np.int64), cells, signs, symbol)

    def words(self) -> Ints:
        """The faulty rows that do not stand for a blank, as N/A does."""
        if not len(self.faulty):
            return self.faulty
        cells = self.text.gather(self.faulty).cast(pl.String).str.to_lowercase()
        return self.faulty.compress(~cells.is_in(MISSING_NUMBERS).fill_null(False).to_numpy())

    def ambiguous(self, sign: str) -> Bools:
        """The cells, such as 8,500, in which this sign could also separate thousands."""
        pattern = rf"^[+-]?[1-9]\d{{0,2}}[{sign}]\d{{3}}$"
        return self.text.str.contains(pattern).fill_null(False).to_numpy()

    def with_mark(self, mark: str) -> Floats:
        """The values if `mark` is the decimal mark, so that the other sign separates thousands."""
        if OTHER_MARK[mark] not in self.signs:
            return self.values
        return np.where(self.ambiguous(OTHER_MARK[mark]), np.round(self.values * 1000), self.values)

    def marks(self) -> set[str]:
        """The decimal marks of the cells that can be read in only one way."""
        if (
            len(self.signs) == 1
            and self.text.head(999).str.contains(r"^\d+[.,](\d\d?|\d{4,})$").any()
        ):
            return set(self.signs)  # the usual column, which needs no other pattern
        cells = self.text.filter(self.text.str.contains(r"\d"))
        fits = {mark: _fits(cells, mark) for mark in OTHER_MARK}
        shown = {mark for mark, other in OTHER_MARK.items() if (fits[mark] & ~fits[other]).any()}
        return (
            usual_marks(self.symbol, self.signs) if self.signs == {COMMA} and not shown else shown
        )


@dataclass
class DecimalMarks:
    """What decides whether 8.500 and 8,500 are 8.5 or 8500 in one table.

    That is the mark that the user has `given`, else the marks that the cell's own column has
    `shown`, else those of the other columns that are read as numbers. `point_usual` says that the
    table's format suggests decimal points, so that 8.500 is 8.5 unless a cell speaks against it.
    """

    given: str | None = None
    point_usual: bool = True
    shown: dict[int, set[str]] = field(default_factory=dict)

    def observe(self, column: int, numbers: ParsedNumbers) -> None:
        if not numbers.signs <= self.shown.setdefault(column, set()):
            self.shown[column] |= numbers.marks()

    def in_use(self) -> set[str]:
        return {self.given} if self.given else set().union(*self.shown.values())

    def resolve(self, column: int, numbers: ParsedNumbers) -> tuple[Floats, list[int]]:
        """The values of an observed column, and some rows in which nothing decides the mark."""
        marks = {self.given} if self.given else self.shown[column] or self.in_use()
        point_usual = self.point_usual and usual_marks(numbers.symbol, set())  # not in 1.200 €
        if len(marks) == 1 and (self.given or POINT in marks or not point_usual):
            return numbers.with_mark(*marks), []
        # Otherwise only the format's usual point, or else the commas that are shown, are certain.
        certain = marks or ({POINT} if point_usual else set())
        unsure = numbers.signs - certain if len(certain) == 1 else numbers.signs
        rows = (np.flatnonzero(numbers.ambiguous(sign)) for sign in unsure)
        return numbers.values, [int(found[0]) for found in rows if len(found)]
