"""Inference on categories, blanks and dates, on grids, and outside the domains."""

import pickle
import warnings
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixed_system import rescue
from places import SAMPLES

import fmltool
from fmltool.engine import Engine
from fmltool.errors import InputError, ModelError
from fmltool.model import (
    Encoding,
    Part,
)
from fmltool.model.encoding import WEEKDAYS, encode

pytestmark = pytest.mark.filterwarnings("error")


TABLE = {
    "sex": ["female", " male ", None],
    "age": [None, 60, 20],
    "date": ["2024-06-01", None, "2024-06-03"],
}


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_cells_give_calibrated_scores(kind):
    system, table = rescue(), kind(TABLE)
    assert system.input_names == ("sex", "age", "date")
    assert system.predict(table)["saved"].tolist() == ["yes", "no", "no"]
    margins = np.array([0.35 - 0.15, -0.3, -0.1])
    scores = Engine(system).predict_scores(table)["saved"]
    assert scores["yes"] == pytest.approx(0.01 + 0.98 / (1 + np.exp(-10 * margins)))
    strengths = [[1, 1, 0.25, 1], [1, 0, 1, 0], [1, 0, 0, 0]]
    assert Engine(system).strengths(table).tolist() == strengths
    assert Engine(system).degrees(table)["age"]["old"].tolist() == [0.25, 1, 0]


def test_single_calls_and_arrays_agree_with_tables():
    system, rows = rescue(), list(zip(*TABLE.values(), strict=True))
    answers = [system(dict(zip(TABLE, row, strict=True)))["saved"] for row in rows]
    assert answers == system.predict(rows)["saved"].tolist() == ["yes", "no", "no"]


def test_the_threshold_applies_to_the_probability():
    best = np.max([*Engine(rescue()).predict_scores(TABLE)["saved"].values()], axis=0)
    for threshold in [*(best - 1e-9), *(best + 1e-9)]:
        with warnings.catch_warnings(action="ignore"):
            labels = rescue(threshold).predict(TABLE)["saved"]
        assert [label is not None for label in labels] == (best > threshold).tolist()


def test_only_unseen_labels_and_far_numbers_are_warned_of():
    with pytest.warns(UserWarning, match="'sex' does not know 'femal'.*'female'") as caught:
        assert rescue()(sex="femal", age=None, date=None) == {"saved": "no"}
        assert rescue()(sex="Female", age=None, date=None) == {"saved": "yes"}
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="age = 90, not in 0 to 80"):
        rescue()(sex=None, age=90, date=None)
    with pytest.raises(InputError, match="'age' cannot be read: 'old' is not a number"):
        rescue()(sex=None, age="old", date=None)
    with pytest.raises(InputError, match="no input 'date_weekday'"):
        rescue()(sex=None, age=1, date=None, date_weekday=1)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([True, "TRUE", " true", np.True_, 1, 1.0, "1.0", "NA"], [1, 1, 1, 1, 2, 2, 2, 3]),
        ([None, np.nan, pd.NA, pd.NaT, "", " ", "N/A"], [0] * 7),
        (pd.Series([1, None], dtype="category"), [2, 0]),
        (pd.Series([True, None], dtype="boolean"), [1, 0]),
        (pl.Series(["1", None], dtype=pl.Categorical), [2, 0]),
        (pl.Series([True, None]), [1, 0]),
        (np.ma.masked_array([1, 1], [False, True]), [2, 0]),
    ],
)
def test_spellings_of_labels_and_blanks(cells, numbers):
    encoded = encode(cells, Encoding(("true", "1", "NA")))
    assert (encoded.values.tolist(), encoded.unseen) == (numbers, {})


@pytest.mark.parametrize(
    "cells",
    [
        [date(2020, 3, 4), datetime(2020, 3, 4, 23), np.datetime64("2020-03-04")],
        ["2020-03-04T23:00:00-08:00", "2020/03/04", "4.3.2020", "March 4, 2020", "4 Mar 2020"],
        ["3/4/2020", "3/25/2020"],
        ["4/3/2020", "25/3/2020"],
        pd.Series(pd.to_datetime(["2020-03-04 01:00"])).dt.tz_localize("Asia/Tokyo"),
        pl.Series([datetime(2020, 3, 4, 1)]).dt.replace_time_zone("Asia/Tokyo"),
        np.array(["2020-03-04"], "datetime64[ns]"),
    ],
)
def test_spellings_of_a_wednesday(cells):
    assert set(encode(cells, Encoding(WEEKDAYS, 0, "date", Part.WEEKDAY)).values) == {3}


@pytest.mark.parametrize(
    ("cell", "cause"), [("3/4/2020", "may be first"), ("18-35", "not a date"), (5, "not a date")]
)
def test_doubtful_dates_are_refused(cell, cause):
    with pytest.raises(InputError, match=cause):
        encode(cell, Encoding((), 0, "date", Part.DAY))


@pytest.mark.parametrize(
    "encoding", [Encoding(("a", "a")), Encoding(fill=np.nan), Encoding(part=Part.YEAR)]
)
def test_faulty_encodings_are_refused(encoding):
    system = rescue()
    with pytest.raises(ModelError, match="has an encoding, so it needs"):
        Engine(system.with_variables(replace(system.by_name["age"], encoding=encoding)))


def test_grids_keep_their_shape():
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    food, service = np.meshgrid(np.linspace(1, 9, 3), np.linspace(1, 9, 4))
    flat = tipper.predict({"food": food.ravel(), "service": service.ravel()})["tip"]
    for grid in {"food": food[0], "service": service[:, :1]}, np.stack([food, service], axis=-1):
        assert np.array_equal(tipper.predict(grid)["tip"], flat.reshape(4, 3))
    raster = {"sex": [["male"], ["female"]], "age": [1, 2, None], "date": None}
    assert rescue().predict(raster)["saved"].tolist() == [["no"] * 3, ["yes"] * 3]


def test_a_flat_column_beside_an_upright_one_is_no_grid():
    tipper, column = fmltool.load(SAMPLES / "tipper.fml"), np.array([[2.0], [5.0], [8.0]])
    with pytest.raises(InputError, match="flatten the n × 1 array"):
        tipper.predict({"food": column, "service": column.ravel()})
    assert tipper.predict({"food": column, "service": column.T})["tip"].shape == (3, 3)


def test_a_system_remembers_what_to_do_outside(tmp_path):
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    tipper.with_outside("hold").save(tmp_path / "held.fml")
    held = pickle.loads(pickle.dumps(fmltool.load(tmp_path / "held.fml")))
    assert held(food=12, service=3) == tipper(food=10, service=3)
    with pytest.raises(InputError, match="outside its domain"):
        Engine(tipper.with_outside("refuse")).row_caller()({"food": 12, "service": 3})


def test_encodings_survive_strict_fml(tmp_path):
    rescue().save(tmp_path / "rescue.fml", strict=True)
    copy = fmltool.load(tmp_path / "rescue.fml")
    assert copy.encodings == rescue().encodings
    assert copy.by_name["saved"].classes == rescue().by_name["saved"].classes
