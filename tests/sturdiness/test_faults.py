"""Faults of the machine and slips of the user leave existing files whole."""

import io
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner

from fmltool import FmlError, tables
from fmltool.cli import main
from fmltool.common.files import replacing
from fmltool.tables import reading

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

SLOW_WRITER = """
import sys
from fmltool.common.files import replacing
with replacing("kept.csv") as stream:
    stream.write(b"x" * 100_000)
    print("writing", flush=True)
    sys.stdin.read()
"""


def invoke(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def command(*words, **options):
    return subprocess.run([sys.executable, "-m", "fmltool", *words], check=False, **options)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_in_mid_write_leaves_the_old_file(folder, name):
    Path("kept.csv").write_text("old")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SLOW_WRITER
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        writer.stdout.readline()
        writer.send_signal(getattr(signal, name))
        writer.wait()
    assert Path("kept.csv").read_text() == "old"
    assert name == "SIGKILL" or not list(folder.glob(".*.part"))


@posix
@pytest.mark.parametrize(
    "words",
    [
        ("convert", "tipper.fml", "kept.fml"),
        ("infer", "watering.fml", "watering.csv", "-o", "kept.xlsx"),
        ("infer", "watering.fml", "watering.csv", "-o", "kept.parquet"),
    ],
)
def test_a_disk_that_fills_leaves_the_old_file(folder, words):
    import resource

    Path(words[-1]).write_text("old")
    before = set(folder.iterdir())

    def allow_tiny_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    result = command(*words, preexec_fn=allow_tiny_files, capture_output=True, text=True)
    assert result.returncode == 1 and "cannot be written" in result.stderr
    assert "Traceback" not in result.stderr
    assert Path(words[-1]).read_text() == "old" and set(folder.iterdir()) == before


@posix
@pytest.mark.parametrize(
    "words", [("show", "tipper.fml"), ("infer", "watering.fml", "watering.csv")]
)
def test_a_closed_pipe_ends_quietly(folder, words):
    reading, writing = os.pipe()
    os.close(reading)
    result = command(*words, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.stderr == b""


@posix
def test_a_file_that_the_shell_appends_to_keeps_its_start(tmp_path):
    (log := tmp_path / "log").write_text("old ")
    with log.open("ab") as opened, replacing(f"/dev/fd/{opened.fileno()}") as stream:
        stream.write(b"new")
    assert log.read_text() == "old new"


@pytest.mark.parametrize(
    "words",
    [
        ("infer", "tipper.fml", "tipper.csv", "-o", "./tipper.fml"),
        ("infer", "tipper.fml", "tipper.csv", "tipper-test.csv", "-o", "tipper.csv"),
        ("learn", "tipper.csv", "-o", "new.fml", "--history", "tipper.csv"),
    ],
)
def test_an_output_does_not_replace_an_input(folder, words):
    before = Path(words[-1]).read_bytes()
    assert invoke(*words).exit_code == 2
    assert Path(words[-1]).read_bytes() == before


def test_text_never_becomes_a_formula(tmp_path):
    texts = ["=1+1", "{=A1}", "+A1", "<r><t>x</t></r></is><f>1</f><is><r></r>", "http://a.example"]
    tables.write(pl.DataFrame(dict.fromkeys(texts, texts)), tmp_path / "x.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "x.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet and b"<f" not in sheet and b"<hyperlink" not in sheet


def test_a_table_on_a_terminal_has_its_control_characters_spelled_out(monkeypatch):
    screen = io.TextIOWrapper(io.BytesIO())
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", screen)
    tables.write(pl.DataFrame({"a\x1b[2J": ["\x1b]0;b\x07", None], "n": [1, 2]}), None)
    assert screen.buffer.getvalue() == b"a\\x1b[2J,n\n\\x1b]0;b\\x07,1\n,2\n"


def test_a_message_has_its_control_characters_spelled_out(folder):
    assert "no\\x1b]0;such.fml" in invoke("show", "no\x1b]0;such.fml").stderr


@pytest.mark.parametrize("cell", ["10³", "5¹", "②"])
def test_a_raised_or_circled_digit_is_no_digit(folder, cell):
    Path("x.csv").write_text(f"food,service\n{cell},3\n", "utf-8")
    assert "is not a number" in invoke("infer", "tipper.fml", "x.csv").stderr


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A"])
def test_an_error_cell_of_a_workbook_is_the_text_that_it_shows(folder, error):
    for column, name in enumerate(["input.xlsx", "other.xlsx"], 1):
        with xlsxwriter.Workbook(name) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([["food", "service", "cost"], [1, 2, 3], [4, 5, 6]]):
                sheet.write_row(number, 0, row)
            sheet.write_formula(2, column, "=1/0", None, error)
    refused = invoke("infer", "tipper.fml", "input.xlsx").stderr
    assert f"input.xlsx:3: column 'service' holds '{error}'" in refused
    assert f"\n4,5,{error}," in invoke("infer", "tipper.fml", "other.xlsx").stdout


def test_a_parquet_file_of_one_long_text_repeated_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_TEXT_BYTES", 10**6)
    pl.DataFrame({"note": ["x" * 2000] * 1000}).write_parquet(tmp_path / "x.parquet")
    with pytest.raises(FmlError, match="1 MB of text"):
        list(tables.open_tables(tmp_path / "x.parquet")[0].chunks())
