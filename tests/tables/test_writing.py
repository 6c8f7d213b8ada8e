import datetime
import zipfile
from pathlib import Path

import polars as pl
import pytest

from fmltool.errors import FmlError, TableError
from fmltool.tables import open_tables, write, writing
from fmltool.tables.writing import Block, write_blocks

TEXTS = ["007", "1.10", "=1+1", "{=A1}", "http://example.org", 'a,"b"\nc', "氣溫", "1" * 20]


def read_back(path):
    (table,) = open_tables(path, ["text"])
    return table.header, pl.concat(chunk.frame for chunk in table.chunks())


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".CSV"])
def test_text_comes_back_as_it_was(tmp_path, suffix):
    write(pl.DataFrame({"text": TEXTS, "=x": 0.125}), path := tmp_path / f"out{suffix}")
    header, frame = read_back(path)
    assert header == ("text", "=x")
    assert frame.to_series(0).to_list() == TEXTS
    assert frame.to_series(1).cast(pl.Float64).to_list() == [0.125] * len(TEXTS)


def test_text_never_becomes_a_formula_or_a_link(tmp_path):
    write(pl.DataFrame({"=text": TEXTS}), tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_a_sheet_gets_numbers_and_dates(tmp_path):
    day = datetime.date(2024, 5, 1)
    frame = pl.DataFrame({"text": ["7", "2.5"], "day": day, "x": [float("nan"), 1.5], "id": 10**17})
    write(frame, tmp_path / "out.xlsx")
    assert read_back(tmp_path / "out.xlsx")[1].rows() == [
        (7, day, None, str(10**17)),
        (2.5, day, 1.5, str(10**17)),
    ]


def test_a_parquet_column_takes_the_type_that_suits_all_parts(tmp_path):
    parts = [{"a": "1", "b": "1", "c": "1", "d": 1}, {"a": "2", "b": "2.5", "c": "02", "d": 0.5}]
    write_blocks(
        ["x", "x", "", "d"], [Block(pl.DataFrame(part)) for part in parts], tmp_path / "out.parquet"
    )
    frame = pl.read_parquet(tmp_path / "out.parquet")
    assert frame.columns == ["x", "x_2", "", "d"]
    assert frame.dtypes == [pl.Int64, pl.Float64, pl.String, pl.Float64]
    assert frame.rows() == [(1, 1, "1", 1), (2, 2.5, "02", 0.5)]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_fault_half_way_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    def parts():
        yield Block(pl.DataFrame({"a": [1]}))
        raise TableError("half way")

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(TableError, match="half way"):
        write_blocks(["a"], parts(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_full_disk_is_a_message(tmp_path, suffix):
    (path := tmp_path / f"out{suffix}").symlink_to("/dev/full")
    with pytest.raises(FmlError, match=r"cannot be written.*No space left"):
        write(pl.DataFrame({"a": [1]}), path)


def test_what_a_sheet_would_cut_off_is_refused(tmp_path, monkeypatch):
    with pytest.raises(TableError, match="32,767 characters"):
        write(pl.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")
    monkeypatch.setattr(writing, "MOST_SHEET_ROWS", 2)
    with pytest.raises(TableError, match="at most 2 rows"):
        write(pl.DataFrame({"a": [1, 2, 3]}), tmp_path / "out.xlsx")
