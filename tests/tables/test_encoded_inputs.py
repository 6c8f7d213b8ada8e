"""`infer` and `convert` with a system whose inputs are categories, dates and blanks."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from mixed_system import rescue

import fmltool
from fmltool.model import Component, Encoding, Part, Projection

FRAME = pl.DataFrame(
    {
        "sex": ["female", " male", None, "other"],
        "age": [None, 60.5, 20, 20],
        "date": [date(2024, 6, 1), None, date(2024, 6, 3), date(2024, 6, 2)],
    }
)
ENCODINGS = {"food": Encoding(("bad", "good"), 2), "service": Encoding((), 5, "date", Part.DAY)}


@pytest.fixture(autouse=True)
def saved(run):
    rescue().save("rescue.fml")


def test_words(run):
    result = run("infer", "rescue.fml", "sex=female", "age=", "date=2024-06-01")
    assert (result.stdout, result.stderr) == ("saved = yes\n", "")
    assert "'a=b'" in run("infer", "rescue.fml", "sex=a=b", "age=1", "date=").stderr


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("people.csv", FRAME.write_csv, pl.read_csv),
        ("people.xlsx", FRAME.write_excel, pl.read_excel),
        ("people.parquet", FRAME.write_parquet, pl.read_parquet),
    ],
    ids=["csv", "xlsx", "parquet"],
)
def test_cells_pass_through(run, name, write, read):
    write(name)
    result = run("infer", "rescue.fml", name, "-o", f"new_{name}")
    written = read(f"new_{name}")
    assert written["saved"].to_list() == ["yes", "no", "no", "no"]
    assert written.drop("saved").equals(read(name))
    assert result.stderr.count("\n") == 1
    assert "'other', taken as a blank in 1 row" in result.stderr


@pytest.fixture
def tsk():
    return fmltool.learn("tipper.csv", method="tsk", rules=2).system.with_encodings({})


@pytest.mark.parametrize("suffix", ["fis", "fll", "mat"])
def test_other_formats_say_how_inputs_are_encoded(tsk, suffix):
    notes = "\n".join(tsk.with_encodings(ENCODINGS).save(f"tsk.{suffix}"))
    for said in "'bad' = 1, 'good' = 2", "the day of 'date'", "food = 2":
        assert said in notes


def test_the_pre_standard_dialect_says_so_too(run):
    tipper = fmltool.load("tipper.fml").with_encodings(ENCODINGS)
    assert "'bad' = 1" in "".join(tipper.save("old.fml", dialect="pre-standard"))


@pytest.mark.parametrize("suffix", ["npz", "fml"])
def test_encodings_are_kept_under_a_projection_too(tsk, suffix):
    components = (Component("food", 0, (1, 0)), Component("service", 1, (0, 0.5)))
    for system in tsk, replace(tsk, projection=Projection(("food", "service"), components)):
        system.with_encodings(ENCODINGS).save(f"tsk.{suffix}")
        copy = fmltool.load(f"tsk.{suffix}")
        assert copy.encodings == ENCODINGS
        assert copy(food=None, date="2020-01-07") == pytest.approx(system(food=2, service=7))
