import json

import numpy as np
import pytest

from fmltool.learning.scores import NumericScore
from fmltool.model import Triangle

SIZES = "x,size\n1,small\n2, Small\n9,big\n9,small\n5,big\n1,\n"


def scored(run, *words, stdin):
    return json.loads(run("score", *words, "-", "--json", stdin=stdin).stdout)["outputs"]


def test_the_errors_of_a_number(run):
    table = "food,service,tip\n10,5,12\n10,5,19\n,5,1\n10,5,\n"  # the system says 15
    assert scored(run, "tipper.fml", stdin=table)["tip"] == pytest.approx(
        {
            "rows": 2,
            "mse": 12.5,
            "rmse": 12.5**0.5,
            "mae": 3.5,
            "r2": 1 - 12.5 / 12.25,
            "baseline_mse": 12.25,
            "baseline_rmse": 3.5,
        }
    )
    result = run("score", "tipper.fml", "-", "--rules", stdin=table)
    assert "guessing the mean" in result.stdout
    assert "rule2" in result.stdout
    assert "2 of 4 rows have blanks" in result.stderr


def test_chunks_add_up_to_the_whole_far_from_zero():
    right = 1e9 + np.random.default_rng(0).normal(size=100).cumsum()
    score = NumericScore()
    for part in np.array_split(right, 7):
        score.add(part + 1, part)
    assert (score.rows, score.mse) == (100, pytest.approx(1))
    assert score.baseline_mse == pytest.approx(right.var())


def test_the_right_values_may_have_another_name(run):
    table = "food,service,paid\n10,5,12\n"
    assert "--target" in run("score", "tipper.fml", "-", stdin=table, status=1).stderr
    score = scored(run, "tipper.fml", "--target", "paid", stdin=table)["tip"]
    assert (score["mae"], score["r2"]) == (pytest.approx(3), None)


@pytest.mark.parametrize(
    ("rows", "message"), [("", "no data rows"), ("1,2,\n", "no row with"), ("1,2,lots\n", "'lots'")]
)
def test_nothing_to_score(run, rows, message):
    result = run("score", "tipper.fml", "-", stdin=f"food,service,tip\n{rows}", status=1)
    assert message in result.stderr


@pytest.mark.parametrize(
    "kind",
    [{}, {"marked": False}, {"marked": False, "shape": lambda x: Triangle(x - 0.5, x, x + 0.5)}],
    ids=["marked", "singletons", "triangles"],
)
def test_a_classifier_is_scored_by_its_labels(run, sorter, kind):
    score = scored(run, sorter(**kind), stdin=SIZES)["size"]
    assert [score[name] for name in ("right", "wrong", "unrecognised")] == [3, 1, 1]
    assert score["confusion"] == {"small": [2, 1, 0], "big": [0, 1, 1]}
    assert "60.0%" in run("score", sorter(**kind), "-", stdin=SIZES).stdout


def test_numeric_labels_stay_labels(run, sorter):
    system, table = sorter(labels=("20", "3")), "x,size\n1,20\n9,3.0\n9,4\n"
    assert scored(run, system, stdin=table)["size"]["confusion"] == {
        "20": [1, 0, 0],
        "3": [0, 1, 0],
        "4": [0, 1, 0],
    }
    assert "does not know the label '4'" in run("score", system, "-", stdin=table).stderr


def test_an_unmarked_file_is_scored_as_numbers_against_numbers(run, sorter):
    assert scored(run, sorter(marked=False), stdin="x,size\n1,1\n9,4\n")["size"]["mae"] == 1
