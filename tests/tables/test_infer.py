import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

from fmltool.tables import delimited

# Only "average" fires, in full, and its trapezoid is symmetric about 15.
MEAL, TIP = "10,5", 15


def rows(text):
    return list(csv.reader(io.StringIO(text)))


def test_one_row(run):
    assert run("infer", "tipper.fml", "food=10", "service=5").stdout == "tip = 15\n"
    as_json = run("infer", "tipper.fml", "service=5", "food=10", "--json").stdout
    assert json.loads(as_json) == {"tip": pytest.approx(TIP)}
    assert "rule2" in run("infer", "tipper.fml", "food=10", "service=5", "--explain").stdout


@pytest.mark.parametrize("blank", ["food=nan", "food="])
def test_a_blank_input_is_null_in_json(run, blank):
    result = run("infer", "tipper.fml", blank, "service=5", "--json")
    assert json.loads(result.stdout) == {"tip": None}
    assert "blank" in result.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("food=1", 1, "'service'"),
        ("food=1 servce=2", 1, "did you mean 'service'"),
        ("food=1 service=2,5", 1, "decimal point"),
        ("food=1 service=11 --outside refuse", 1, "outside its domain"),
        ("food=1 service=2 --scores", 1, "not a classifier"),
        ("food=1 service=2 --threshold 0.5", 1, "not a classifier"),
        ("tipper.csv -o out.xls", 1, "cannot be written as .xls"),
        ("", 2, "food=… service=…"),
        ("food=1 food=2", 2, "twice"),
        ("food=1,service=2", 2, "by blanks, not commas"),
        ("food=1, service=2", 2, "by blanks, not commas"),
        ("food=1 tipper.csv", 2, "not both"),
        ("tipper.csv --explain", 2, "not for a table"),
        ("tipper.csv -o tipper.fml", 2, "would overwrite"),
    ],
)
def test_a_wrong_request(run, words, status, message):
    assert message in run("infer", "tipper.fml", *words.split(), status=status).stderr


def test_columns_come_out_as_they_went_in(run):
    table = 'Lunches\n\n;id;Food ;service;id;tip\n0;007;10,0;5;"a;""b""";1.10\n;;;;;\n1;;;5;=A1;\n'
    result = run("infer", "tipper.fml", "-", stdin=table)
    header, first, second = rows(result.stdout)
    assert header == ["", "id", "Food ", "service", "id", "tip", "tip_predicted"]
    assert first[:-1] == ["0", "007", "10,0", "5", 'a;"b"', "1.10"]
    assert float(first[-1]) == pytest.approx(TIP)
    assert second == ["1", "", "", "5", "=A1", "", "NaN"]
    assert "1 of 2 rows, first at standard input:6" in result.stderr


def test_several_tables_are_joined_by_name(run):
    Path("a.csv").write_text(f"food,service,who\n{MEAL},ann\n")
    pl.DataFrame({"day": [3], "SERVICE": [5], "food": [10]}).write_parquet("b.parquet")
    header, *data = rows(run("infer", "tipper.fml", "a.csv", "b.parquet").stdout)
    assert header == ["food", "service", "who", "day", "tip"]
    assert [row[:4] for row in data] == [["10", "5", "ann", ""], ["10", "5", "", "3"]]


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet"])
def test_each_format_can_be_written_and_read_again(run, suffix):
    run("infer", "watering.fml", "watering.csv", "-o", f"out.{suffix}")
    piped = Path(f"out.{suffix}").read_bytes()
    for source, stdin in ((f"out.{suffix}", None), ("-", piped)):
        header, *data = rows(run("infer", "watering.fml", source, stdin=stdin).stdout)
        assert header == ["花圃", "氣溫", "土壤濕度", "澆水時間", "澆水時間_predicted"]
        assert data[0][:3] == ["玫瑰", "31", "20"]
        assert [float(row[3]) for row in data] == pytest.approx([float(row[4]) for row in data])


def test_a_workbook_is_not_replaced_by_one_of_its_sheets(run):
    run("infer", "tipper.fml", "tipper.csv", "-o", "book.xlsx")
    result = run("infer", "tipper.fml", "book.xlsx", "-o", "book.xlsx", status=2)
    assert "would overwrite" in result.stderr


def test_a_header_alone_gives_a_header(run):
    assert run("infer", "tipper.fml", "-", stdin="food,service\n").stdout == "food,service,tip\n"


def test_one_warning_counts_the_rows_of_all_chunks(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 40)
    table = "food,service\n" + f"{MEAL}\n" * 40 + f"11,5\n{MEAL}\n" * 20
    result = run("infer", "tipper.fml", "-", stdin=table)
    assert len(rows(result.stdout)) == 81
    assert result.stderr.count("warning") == 1
    assert "20 of 80 rows, first at standard input:42" in result.stderr


@pytest.mark.parametrize(("last", "options"), [("x,5", []), ("11,5", ["--outside", "refuse"])])
def test_a_late_fault_leaves_the_old_file(run, monkeypatch, last, options):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 40)
    Path("out.csv").write_text("old")
    table = "food,service\n" + f"{MEAL}\n" * 50 + last
    result = run("infer", "tipper.fml", "-", "-o", "out.csv", *options, stdin=table, status=1)
    assert "standard input:52" in result.stderr
    assert Path("out.csv").read_text() == "old"


def test_a_classifier_gives_labels_and_scores(run, sorter):
    system = sorter(labels=("007", 'é, "x"'))
    table = "x,note\n1,a\n9,b\n5,c\n,d\n"
    header, *data = rows(run("infer", system, "-", "--scores", stdin=table).stdout)
    assert header[2:] == ["size", "size_score_007", 'size_score_é, "x"']
    assert [row[2] for row in data] == ["007", 'é, "x"', "unrecognised", ""]
    assert list(map(float, data[0][3:])) == [1, 0]
    assert run("infer", system, "x=5").stdout == "size = unrecognised\n"
    assert json.loads(run("infer", system, "x=5", "--json").stdout) == {"size": None}
    assert json.loads(run("infer", system, "x=1", "--json", "--scores").stdout) == {
        "size": "007",
        "size_scores": {"007": 1, 'é, "x"': 0},
    }


def test_a_class_called_unrecognised_is_told_from_no_class(run, sorter):
    result = run("infer", sorter(labels=("unrecognised", "b")), "-", stdin="x\n1\n5\n")
    assert [row[1] for row in rows(result.stdout)[1:]] == ["unrecognised", "(unrecognised)"]


def test_a_table_in_the_place_of_the_system(run):
    message = run("infer", "tipper.csv", "tipper.fml", status=1).stderr
    assert "tipper.csv: is a table, where a system is expected" in message
