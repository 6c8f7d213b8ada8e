"""What fastexcel does not tell about a sheet, found in its XML."""

import io
import posixpath
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from xml.etree import ElementTree

import polars as pl

from fmltool.common.arrays import Ints
from fmltool.tables.workbook_limits import _PLACE, _TAG, _column_number

_HIDDEN = re.compile(r"""\s(?:hidden=["'](?:1|true)|(?:ht|width)=["']0(?:\.0*)?["'])""")
_FORMULA_CELL = rf"{_TAG}c\s[^>]*>\s*{_TAG}f(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*(?:{_TAG}v>[^<]*)?"


@dataclass(frozen=True)
class SheetMarkup:
    """`stale` says that the workbook asks to be recalculated when it is opened."""

    xml: str
    stale: bool

    @classmethod
    def of(cls, data: bytes, name: str) -> "SheetMarkup":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {m.filename.lower().replace("\\", "/"): m for m in archive.infolist()}
            book = archive.read(members["xl/workbook.xml"])
            links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
            sheets = {x.get("name"): x for x in ElementTree.fromstring(book).iterfind("*/{*}sheet")}
            keys = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
            target = {link.get("Id"): link.attrib["Target"] for link in links}[keys["id"]]
            xml = archive.read(members[posixpath.join("xl", target).lstrip("/").lower()])
        return cls(xml.decode("utf-8", "replace"), b'fullCalcOnLoad="1"' in book)

    def uncalculated_cell(self) -> str | None:
        """A formula without a value. Some libraries write 0 for all, and mark the book as stale."""
        cells = self._all(_FORMULA_CELL)
        values = cells.str.extract(rf"{_TAG}v>([^<]+)$")
        lacking = values.is_null() & ~cells.str.contains(r"""^[^>]*\st=["'](str|inlineStr)""")
        found = (
            cells if self.stale and (values.fill_null("") == "0").all() else cells.filter(lacking)
        )
        return "".join(found.str.extract_groups(_PLACE)[0].values()) if len(found) else None

    def hidden_rows(self) -> list[int]:
        rows = self._all(rf"{_TAG}row\s[^>]*>")
        hidden = rows.filter(rows.str.contains(_HIDDEN.pattern))
        return hidden.str.extract(_PLACE, 2).cast(pl.Int64, strict=False).drop_nulls().to_list()

    def hides_column(self, column: int) -> bool:
        return any(first <= column + 1 <= last for first, last in self._hidden_spans)

    @cached_property
    def _hidden_spans(self) -> list[list[int]]:
        hidden = filter(_HIDDEN.search, self._all(rf"{_TAG}col\s[^>]*>"))
        spans = (sorted(map(int, re.findall(r"""\s(?:min|max)=["'](\d+)""", x))) for x in hidden)
        return [span for span in spans if len(span) == 2]

    def number_rows(self, columns: Sequence[int], below: int) -> dict[int, Ints]:
        """For those of these columns that have any, the rows in which a number is stored."""
        if not columns:
            return {}
        cells = self._all(rf"{_TAG}c\s[^>]*[^/]>")
        cells = cells.filter(~cells.str.contains(r"""\st=["'][^n]"""))
        places = cells.str.extract_groups(_PLACE).struct.unnest().cast({"2": pl.Int64})
        groups = places.filter(pl.col("2") > below).partition_by("1")
        rows = {_column_number(group["1"][0]) - 1: group["2"].to_numpy() for group in groups}
        return {column: rows[column] for column in columns if column in rows}

    def _all(self, pattern: str) -> pl.Series:
        found: pl.Series = pl.Series([self.xml]).str.extract_all(pattern).item()
        return found
