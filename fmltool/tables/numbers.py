"""Numbers as people write them: 2.5, 2,5, 1 234,5, −3 or ３."""

import polars as pl

POINT, COMMA = ".", ","
_BLANKS = ["", "NA"]  # R saves a blank as NA
_OTHER = {POINT: COMMA, COMMA: POINT}
_NO_DIGIT = r"\p{No}"  # normalising would make 103 of 10³, and 51 of 5 with a footnote mark
_EXPONENT = r"([eE][+-]?\d+)?$"


def _grouped(separators: str) -> str:
    return rf"[1-9]\d{{0,2}}([{separators}]\d{{3}})+"


def _fits(cells: pl.Series, mark: str) -> pl.Series:
    """The cells that are numbers if `mark` is the decimal mark."""
    whole = rf"\d*|{_grouped(_OTHER[mark])}|{_grouped(' ’' + chr(39))}"
    return cells.str.contains(rf"^[+-]?({whole})([{mark}]\d*)?{_EXPONENT}")


def tidied(cells: pl.Series) -> pl.Series:
    """Text cells in plain characters, with null for a blank."""
    plain = cells.str.normalize("NFKC").str.replace("−", "-", literal=True).str.strip_chars()
    cells = cells.zip_with(cells.str.contains(_NO_DIGIT).fill_null(False), plain)
    return cells.set(cells.is_in(_BLANKS).fill_null(False), None)


def decimal_marks(cells: pl.Series) -> set[str]:
    """The decimal marks of those tidied cells that can be read in only one way."""
    cells = cells.filter(cells.str.contains(r"\d"))
    return {mark for mark in _OTHER if (_fits(cells, mark) & ~_fits(cells, _OTHER[mark])).any()}


def ambiguous(cells: pl.Series) -> pl.Series:
    """The cells, such as 1,234, whose value depends on the decimal mark."""
    return cells.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$").fill_null(False)


def parse(cells: pl.Series, marks: set[str]) -> pl.Series:
    """The values of tidied cells; null for one that is no number, or that `marks` leave in doubt.

    1,234 follows the one decimal mark in use. 1.234 is a fraction unless only commas are in use;
    among those it is as likely to be a slip as a thousand, and stays in doubt.
    """
    values = cells.cast(pl.Float64, strict=False)
    for mark in (COMMA, POINT) if marks == {COMMA} else (POINT, COMMA):
        bare = cells.str.replace_all(f"[ ’'{_OTHER[mark]}]", "").str.replace(COMMA, POINT)
        fitting = values.is_null() & _fits(cells, mark).fill_null(False)
        values = bare.cast(pl.Float64, strict=False).zip_with(fitting, values)
    doubtful = {POINT: marks == {COMMA}, COMMA: len(marks) != 1}
    for sign in (sign for sign, in_doubt in doubtful.items() if in_doubt):
        values = values.set(ambiguous(cells) & cells.str.contains(sign, literal=True), None)
    return values


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Which text cells are numbers under some decimal mark; null for blanks."""
    plain = tidied(cells)
    spelled = plain.str.contains(r"\d") & (_fits(plain, POINT) | _fits(plain, COMMA))
    return spelled | plain.cast(pl.Float64, strict=False).is_not_null()


def read(cells: pl.Series, marks: set[str]) -> tuple[pl.Series, pl.Series]:
    """The values of text cells, and which cells are blank. Their own marks join `marks`."""
    commas = marks == {COMMA}
    if not (commas and cells.str.contains(POINT, literal=True).any()):
        # The usual column, which needs no patterns.
        plain = cells.str.replace(COMMA, POINT, literal=True) if commas else cells
        values = plain.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values, cells.is_null()
    cells = tidied(cells)
    own = decimal_marks(cells)
    marks |= own
    return parse(cells, own or marks), cells.is_null()
