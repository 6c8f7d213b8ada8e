"""What `infer` does not compute comes out as it went in, and no input is lost."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from fmltool.tables import delimited, open_tables

MEAL = {"food": [10.0], "service": [5]}  # the tip is 15
COMMAND = [sys.executable, "-m", "fmltool"]


def rows_of(path):
    (table,) = open_tables(path, ["food"])
    return [row for chunk in table.chunks() for row in chunk.frame.rows()]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8-sig", "utf-16"])
def test_a_text_file_keeps_every_character_in_place(run, encoding):
    lines = [
        ("Survey; Москва", ""),
        ("", ""),
        ('"who";food;service;note', ";tip"),
        ('"Казань";10,0;5;"two\nlines"', ";15,0"),
        ("", ""),
        ("Омск;10;5", ";;15,0"),
        ("Total;20;10", ""),
        ("Source: till", ""),
    ]
    tip = json.loads(run("infer", "tipper.fml", "food=10", "service=5", "--json").stdout)["tip"]
    lines = [(old, new.replace("15,0", str(tip).replace(".", ","))) for old, new in lines]
    Path("t.csv").write_bytes("\r\n".join(old for old, _ in lines).encode(encoding))
    run("infer", "tipper.fml", "t.csv", "-o", "t.csv")
    assert Path("t.csv").read_bytes() == "\r\n".join(map("".join, lines)).encode(encoding)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs to give files away")
def test_a_replaced_file_keeps_its_owner(run):
    os.chown("tipper.csv", 1234, 4321)
    run("infer", "tipper.fml", "tipper.csv", "-o", "tipper.csv")
    assert (Path("tipper.csv").stat().st_uid, Path("tipper.csv").stat().st_gid) == (1234, 4321)


def test_parquet_keeps_types_rows_and_metadata_in_place(run):
    columns = {"food": ["10", None], "service": [5, None], "zip": ["10115", None]}
    frame = pl.DataFrame(columns).with_columns(none=pl.lit(None, pl.Int8))
    frame.write_parquet("t.parquet", metadata={"owner": "x"})
    run("infer", "tipper.fml", "t.parquet", "-o", "t.parquet")
    written = pl.read_parquet("t.parquet").drop("tip")
    assert (written.schema, written.rows()) == (frame.schema, frame.rows())
    assert pl.read_parquet_metadata("t.parquet")["owner"] == "x"


def test_parquet_with_totals_is_not_replaced(run):
    columns = {"who": ["a", "b", "Total"], "food": [1, 2, 3], "service": [1, 2, 3]}
    pl.DataFrame(columns).write_parquet("t.parquet")
    assert "totals" in run("infer", "tipper.fml", "t.parquet", "-o", "t.parquet", status=1).stderr
    assert pl.read_parquet("t.parquet").shape == (3, 3)


@pytest.mark.parametrize(
    ("other", "ids"),
    [(None, [2**53 + 1, None]), (0.5, ["9007199254740993", "0.5"])],
)
def test_stacked_columns_keep_every_digit(run, other, ids):
    pl.DataFrame(MEAL | {"id": [2**53 + 1]}).write_parquet("a.parquet")
    pl.DataFrame(MEAL | {"id": pl.Series([other], dtype=pl.Float64)}).write_parquet("b.parquet")
    run("infer", "tipper.fml", "a.parquet", "b.parquet", "-o", "o.parquet")
    assert pl.read_parquet("o.parquet")["id"].to_list() == ids


def test_what_a_sheet_would_change_is_written_as_text(run):
    pairs = [
        (Decimal("12345678901234567.89"), "12345678901234567.89"),
        (Decimal("2.50"), 2.5),
        (0.1 + 0.2, 0.1 + 0.2),
        ("10115", "10115"),
        (timedelta(hours=30), timedelta(hours=30)),
        (date(1850, 1, 1), "1850-01-01"),
        (datetime(2024, 5, 1, 12, tzinfo=UTC), "2024-05-01 12:00:00.000000+00:00"),
    ]
    pl.DataFrame(MEAL | {f"c{n}": [x] for n, (x, _) in enumerate(pairs)}).write_parquet("a.parquet")
    run("infer", "tipper.fml", "a.parquet", "-o", "a.xlsx")
    run("infer", "tipper.fml", "a.xlsx", "-o", "b.xlsx")
    assert rows_of("b.xlsx")[0][2:-2] == tuple(shown for _, shown in pairs)


@pytest.mark.parametrize("block", [16, 2**22])
@pytest.mark.parametrize(
    ("city", "encoding"),
    [("Москва", "cp1251"), ("Łódź", "cp1250"), ("北京", "gbk"), ("ΑΒ", "cp737")],
)
def test_a_guessed_code_page_is_written_back(run, sorter, monkeypatch, block, city, encoding):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    cities = ["Lima"] * 20 + [city]
    table = "city,x\n" + "".join(f"{name},1\n" for name in cities)
    written = "city,x,size\n" + "".join(f"{name},1,small\n" for name in cities)
    words, data = ("infer", sorter(), "-"), table.encode(encoding)
    assert run(*words, stdin=data).stdout_bytes == written.encode(encoding)
    assert run(*words, "--encoding", encoding, stdin=data).stdout_bytes == written.encode()


def test_text_that_does_not_fit_a_guessed_code_page_stops(run, sorter):
    Path("a.csv").write_bytes("city,x\nМосква,1\n".encode("cp1251"))
    for out in ("o.csv", "a.csv"):
        result = run("infer", sorter(labels=("小", "大")), "a.csv", "-o", out, status=1)
        assert "cannot hold '小'" in result.stderr
    Path("b.csv").write_text("city,x\nŁódź,1\n", encoding="utf-8")
    assert "would mix" in run("infer", sorter(), "a.csv", "b.csv", status=1).stderr
    both = run("infer", sorter(), "a.csv", "b.csv", "--encoding", "cp1251").stdout
    assert both.split()[1:] == ["Москва,1,small", "Łódź,1,small"]


def test_hidden_cells_stay_hidden(run):
    run("infer", "tipper.fml", "hidden.xlsx", "-o", "o.xlsx")
    (table,) = open_tables("o.xlsx")
    assert (table.hidden_lines, table.hidden_columns) == ([3], [2])
    result = run("infer", "tipper.fml", "hidden.xlsx", status=1)
    assert "would show" in result.stderr and not result.stdout


def test_a_hidden_column_is_found_in_a_table_that_begins_further_right(run):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("C3", ["food", "salary", "service"])
        sheet.write_row("C4", [10, 41_000, 5])
        sheet.set_column("D:D", 0)
        sheet.set_column("H:XFD", None, None, {"hidden": True})
    run("infer", "tipper.fml", "t.xlsx", "-o", "o.xlsx")
    assert b'<col min="2" max="2" width="0" hidden="1"' in zipfile.ZipFile("o.xlsx").read(
        "xl/worksheets/sheet1.xml"
    )


def test_a_formula_needs_its_saved_value(run):
    assert "cell C2 has no saved" in run("infer", "tipper.fml", "formula.xlsx", status=1).stderr
    for value, status in ((0, 1), (5, 0)):
        with xlsxwriter.Workbook("t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row("A1", ["food", "service"])
            sheet.write("A2", 10)
            sheet.write_formula("B2", "=A2/2", None, value)
        result = run("infer", "tipper.fml", "t.xlsx", status=status)
    assert "\n10,5," in result.stdout


def test_a_time_stays_a_time(run):
    assert "\n01:02:00,8,3," in run("infer", "tipper.fml", "times.xlsx").stdout
    with xlsxwriter.Workbook("t.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["food", "service", "at"])
        sheet.write_row("A2", [8, 3])
        sheet.write("C2", 0.25, book.add_format({"num_format": "hh:mm"}))
    assert "\n8,3,06:00:00," in run("infer", "tipper.fml", "t.xlsx").stdout


@pytest.mark.parametrize(
    "words",
    [
        "infer tipper.fml meals -o meals/a.csv",
        "infer tipper.fml meals/a.csv tipper.csv -o meals/a.csv",
        "learn meals -o t.fml --history meals/a.csv",
        "learn tipper.csv --test meals -o t.fml --history meals/a.csv",
        "infer tipper.fml - -o meals/a.csv",
        "learn - -o t.fml --history meals/a.csv",
    ],
)
def test_no_output_replaces_an_input(run, words):
    Path("meals").mkdir()
    Path("meals/a.csv").write_text(text := "food,service,tip\n10,5,15\n")
    with Path("meals/a.csv").open() as file:
        done = subprocess.run([*COMMAND, *words.split()], stdin=file, capture_output=True)
    assert b"would overwrite" in done.stderr
    assert Path("meals/a.csv").read_text() == text


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_sigterm_leaves_no_rows_behind(tmp_path, suffix):
    script = f"""
import time, polars as pl
from fmltool.tables.writing import Block, write_blocks
def blocks():
    yield Block(pl.DataFrame({{"a": [1, 2]}}))
    time.sleep(600)
write_blocks(["a"], blocks(), {str(tmp_path / f"out.{suffix}")!r})
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment) as writer:
        while writer.poll() is None and not list(tmp_path.glob("tmp*/*")):
            time.sleep(0.05)
        time.sleep(0.5)
        writer.terminate()
    assert writer.returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_the_decimal_option(run):
    table = "income;service\n8.500;9\n950;9\n"
    assert "--decimal" in run("infer", "loan.fml", "-", stdin=table, status=1).stderr
    result = run("infer", "loan.fml", "-", "--decimal", "comma", stdin=table).stdout
    assert float(result.split()[1].split(",")[-1]) == pytest.approx(25.51, abs=0.005)
