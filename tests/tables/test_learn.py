"""What all learners share. Each learner's own behaviour is tested beside it."""

import json
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from places import SAMPLES

import fmltool
from fmltool.errors import FmlError, FmlWarning
from fmltool.learning import learn
from fmltool.learning.plan import RuleChanges, make_plan
from fmltool.learning.task import Dataset, Progress, validation_rows
from fmltool.model import Clause, FuzzySystem, Rule, RuleBase, Triangle
from fmltool.tables import write

QUICK = ("--population", 8, "--generations", 3)
A, B, Y = [3.5, 1, 4, 1, 5, 9], [2, 7, 1, 8, 2, 8], [1.5, 4, 1, 4, 2, 1]
TABLE = {"a": A, "b": B, "y": Y}


def data_of(table, **options):
    return make_plan(table, **options).task.data


def test_columns_that_are_no_inputs_are_left_out_and_named():
    extras = {
        "": range(6),
        "ID": [9, 4, 7, 1, 2, 30],
        "file": A,
        "town": list("abcdef"),
        "k": [1] * 6,
    }
    plan = make_plan(
        {key: list(cells) for key, cells in (extras | TABLE).items()} | {"z": [None] * 6}
    )
    assert (plan.task.data.input_names, plan.task.data.target_names) == (("a", "b"), ("y",))
    for reason in (
        "has no name",
        "'ID' numbers",
        "'file' names",
        "'town' holds ids or free text",
        "'k' is const",
        "'z' is empty",
    ):
        assert reason in plan.data.notes[0]


def test_a_counter_is_an_input_only_if_it_is_named_or_alone():
    table = {"n": np.arange(1, 7), **TABLE}
    assert data_of(table).input_names == ("a", "b")
    assert data_of(table, inputs="n, A").input_names == ("n", "a")
    assert data_of({"n": np.arange(6), "y": Y}).input_names == ("n",)


def test_a_name_may_hold_a_comma():
    assert data_of({"size, m": A, **TABLE}, target="size, m").target_names == ("size, m",)
    assert data_of(TABLE, target="y,a").target_names == ("y", "a")


def test_only_a_blank_target_drops_a_row():
    plan = make_plan(pd.DataFrame(TABLE | {"b": [*B[:5], None], "y": [None, *Y[1:]]}))
    assert plan.task.data.targets[:, 0].tolist() == Y[1:]
    assert plan.task.data.inputs[:, 1].tolist() == [7, 1, 8, 2, 2]
    assert "1 of 6 rows have blanks" in plan.data.notes[-1]


def test_an_array_holds_the_inputs_and_then_the_target():
    array = np.column_stack([A, B, Y])
    assert data_of(array).input_names == ("x1", "x2")
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    assert data_of(array, system=tipper).target_names == ("tip",)
    renamed = data_of(TABLE, system=tipper, inputs="b,a", target="y")
    assert (renamed.input_names, renamed.inputs[0].tolist()) == (("food", "service"), [2, 3.5])


@pytest.mark.parametrize(
    ("column", "options", "method", "labels"),
    [
        (Y, {}, "ga", None),
        (np.array(Y) > 1, {}, "nefclass-m", ("false", "true")),
        (["b", "NA", "b "] * 2, {}, "nefclass-m", ("NA", "b", "b ")),
        ([10, 2, 2, 10, 2, 1], {"method": "nefclass"}, "nefclass", ("1", "2", "10")),
        (np.array([1.0, 0.5] * 3), {"method": "nefclass-m"}, "nefclass-m", ("0.5", "1")),
        (["01", "1.0"] * 3, {"method": "nefclass-m"}, "nefclass-m", ("01", "1.0")),
    ],
)
def test_the_target_chooses_the_method(column, options, method, labels):
    plan = make_plan(TABLE | {"y": column}, **options)
    assert (plan.method.name, plan.task.data.labels) == (method, labels)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"target": "yy"}, "no column 'yy'; did you mean 'y'"),
        (TABLE, {"target": "y", "inputs": "a,y"}, "'y' is named twice"),
        (TABLE | {"y": [2] * 6}, {}, "target 'y' is constant"),
        (TABLE | {"y": ["p"] * 6}, {}, "only one class"),
        (TABLE | {"y": list("pqpqpq")}, {"method": "tsk"}, "holds labels, and tsk needs numbers"),
        (TABLE | {"a": [*A[:5], "tall"]}, {}, "row 5: column 'a' holds 'tall'"),
        (TABLE | {"a": [*A[:5], 1e200]}, {}, "larger unit"),
        ({"a": list("pqrstu"), "y": Y}, {}, "no column to learn 'y' from; 'a' holds ids"),
        ({"a": A[:3], "y": Y[:3]}, {}, "too few rows"),
        ({"a": A[:1], "y": Y[:1]}, {}, "too few rows"),
        ({"a": A[:3], "y": Y}, {}, "differ in length"),
        (TABLE, {"test": {"a": A, "y": Y}}, "no column 'b'"),
        (TABLE, {"method": "tsk", "population": 5}, "tsk does not take 'population'.* ga"),
        (TABLE, {"generatons": 5}, "did you mean 'generations'"),
        (TABLE, {"method": "mbgd-rda", "drop": "all"}, "one of rule, mf"),
        (TABLE, {"rules": 2.5}, "whole number"),
        (TABLE, {"method": "forest"}, "choose from ga"),
        (TABLE, {"seed": -1}, "at least 0"),
        (TABLE, {"system": "tipper.fml"}, "fmltool.load"),
        (None, {}, "either a table"),
        (None, {"loss": abs}, "needs a system"),
    ],
)
def test_a_fault_shows_before_any_work(table, options, message):
    with pytest.raises(FmlError, match=message):
        make_plan(table, **options)


def test_typed_labels_that_look_alike_are_one_class(tmp_path):
    labels = ["b", "e\u0301 ", "B", "b ", "é", "é"]
    pl.DataFrame({"a": A, "y": labels}).write_csv(tmp_path / "typed.csv")
    plan = make_plan(tmp_path / "typed.csv")
    assert plan.task.data.labels == ("B", "b", "é")
    assert "'B' and 'b' are taken as different classes" in plan.data.notes


def test_validation_rows_are_seeded_and_leave_every_class_something_to_train_on():
    classes = np.repeat([0.0, 1, 2], [20, 10, 1])[:, None]
    data = Dataset(("x",), ("y",), classes, classes, ("a", "b", "c"))
    marked = validation_rows(data, 0.6, seed=1)
    assert classes[marked, 0].tolist() == [0] * 12 + [1] * 6
    assert (marked == validation_rows(data, 0.6, seed=1)).all()


def test_rule_changes_are_counted():
    def system(*rules):
        return FuzzySystem(
            (), (RuleBase(tuple(Rule((Clause("x", a),), (Clause("y", b),)) for a, b in rules)),)
        )

    changes = RuleChanges.between(system("ap", "bq", "cr"), system("bq", "aq", "dp", "ep"))
    assert changes == RuleChanges(total=4, changed=1, added=2, dropped=1)


def test_the_summary_has_the_errors_of_the_saved_file(run):
    words = ("tipper.fml", "tipper.csv", "--test", "tipper-test.csv", "-o", "tuned.fml", *QUICK)
    report = json.loads(run("learn", *words, "--json", "--history", "history.csv").stdout)
    assert (report["inputs"], report["targets"]) == (["food", "service"], ["tip"])
    for part, table in (("train", "tipper.csv"), ("test", "tipper-test.csv")):
        for stage, system in (("before", "tipper.fml"), ("after", "tuned.fml")):
            score = json.loads(run("score", system, table, "--json").stdout)["outputs"]
            assert report[part][stage]["tip"] == pytest.approx(score["tip"], rel=1e-12)
    assert report["terms_tuned"] > 0
    rows = pl.read_csv("tipper.csv").to_numpy()
    residual = np.linalg.lstsq(np.c_[rows[:, :2], np.ones(len(rows))], rows[:, 2])[1][0]
    assert report["train"]["baseline"]["tip"]["mse"] == pytest.approx(residual / len(rows))
    history = pl.read_csv("history.csv")
    assert (history.columns, len(history)) == (
        ["generation", "best", "mean", "worst"],
        report["steps"],
    )

    text = run("learn", *words, "--plot", "curve.svg").stdout
    for expected in ("inputs  food, service", "test RMSE", "least squares", "changed", "tuned.fml"):
        assert expected in text
    assert "<svg" in Path("curve.svg").read_text()


def test_labels_survive_from_the_table_to_the_saved_file(run):
    names = {"apple": "007", "lemon": "<é & 檸檬>", "mandarin": 'a, "b"'}
    pl.read_csv("fruit.csv").with_columns(pl.col("fruit").replace(names)).write_csv("odd.csv")
    assert "commonest class" in run("learn", "odd.csv", "-o", "odd.fml").stdout
    score = json.loads(run("score", "odd.fml", "odd.csv", "--json").stdout)["outputs"]["fruit"]
    assert set(score["labels"]) == set(names.values())
    assert score["accuracy"] > 0.9
    strict = run("score", "odd.fml", "odd.csv", "--json", "--threshold", 0.999).stdout
    assert json.loads(strict)["outputs"]["fruit"]["unrecognised"] > 0


@pytest.mark.parametrize(
    ("marked", "shape"), [(True, None), (False, None), (False, lambda x: Triangle(x - 1, x, x + 1))]
)
def test_a_classifier_is_tuned_and_gains_no_mark(run, sorter, marked, shape):
    system = sorter(marked=marked, shape=shape)
    table = "x,size\n" + "".join(f"{x / 4},{'small' if x < 28 else 'big'}\n" for x in range(41))
    report = json.loads(
        run("learn", system, "-", "-o", "t.fml", "--json", *QUICK, stdin=table).stdout
    )
    accuracy = {stage: scores["size"]["accuracy"] for stage, scores in report["train"].items()}
    assert accuracy["after"] > accuracy["before"]
    assert bool(fmltool.load("t.fml").outputs[0].classes) == marked
    stranger = run("learn", system, "-", "-o", "t.fml", stdin=table + "1,smal\n", status=1)
    assert "did you mean 'small'" in stranger.stderr


def test_ctrl_c_saves_the_best_so_far(run, monkeypatch):
    record = Progress.record

    def interrupted(progress, **errors):
        record(progress, **errors)
        if len(progress.history) == 2:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Progress, "record", interrupted)
    words = ("tipper.fml", "tipper.csv", "-o", "tuned.fml", "--generations", 100_000)
    assert "Interrupted" in run("learn", *words).stdout
    assert fmltool.load("tuned.fml").input_names == ("food", "service")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with pytest.warns(FmlWarning, match="interrupted"):
        assert learn(SAMPLES / "fan.csv", generations=100_000).stopped


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("tipper.fml -o t.fml", 2, "give a TABLE"),
        ("tipper.csv -o tipper.csv", 2, "not a table"),
        ("tipper.csv -o t.fml --history tipper.csv", 2, "would overwrite"),
        ("tipper.csv -o t.fml --method tsk --terms 3", 2, "tsk does not take 'terms'"),
        ("tipper.fml tipper.csv -o t.fml --method nefclass", 2, "from the table alone"),
        ("tipper.csv -o absent/t.fml", 1, "folder does not exist"),
        ("tipper.csv -o t.fml --plot curve.txt", 1, ".png"),
        ("tipper.fml tipper.csv -o t.npz", 1, "write FML"),
        ("fruit.csv -o t.npz", 1, "only TSK"),
        ("tipper.fml fan.csv -o t.fml", 1, "no column 'food'"),
    ],
)
def test_a_wrong_command_does_no_work(run, words, status, message):
    result = run("learn", *words.split(), status=status)
    assert message in result.stderr
    assert not result.stdout


def test_a_loss_function_stands_in_for_a_table():
    def loss(system):
        return abs(fmltool.System.of(system)(food=10, service=5)["tip"] - 20)

    with warnings.catch_warnings(action="ignore"):
        result = learn(
            system=fmltool.load(SAMPLES / "tipper.fml"), loss=loss, population=8, generations=4
        )
        assert (result.method, result.scores) == ("ga", {})
        assert loss(result.system) < 5


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_test_file_in_the_training_folder_is_not_learned_from(tmp_path, suffix):
    for name in ("train", "test"):
        write(pl.DataFrame(TABLE, strict=False), tmp_path / f"{name}{suffix}")
    plan = make_plan(tmp_path, test=tmp_path / f"test{suffix}")
    assert len(plan.data.train) == len(plan.data.test) == len(Y)
    assert "only tested on" in plan.data.notes[0]


def test_files_that_the_shell_puts_after_test_are_not_learned_from(run):
    tests = ("--test", "tipper-test.csv", "more-tests.csv")
    message = run("learn", "tipper.csv", *tests, "-o", "out.fml", status=2).stderr
    assert "more-tests.csv would be learned from" in message


def test_options_may_come_first_and_be_repeated(run):
    columns = ("--inputs", "service", "--inputs", "food")
    tables = ("--test", "tipper-test.csv", "tipper.csv")
    summary = run("learn", *columns, *tables, *QUICK, "-o", "out.fml").stdout
    assert "service, food" in summary
    assert "200 to learn from, 60 to test on" in summary


def test_na_in_a_file_is_no_class(run, sorter):
    Path("t.csv").write_text("x,size\n1,small\n2,NA\n9,big\n8,nan\n2,small\n7,big\n")
    assert data_of("t.csv").labels == ("big", "small")
    for labels, rows in ((("small", "big"), 4), (("NA", "big"), 5)):
        scores = json.loads(run("score", sorter(labels), "t.csv", "--json").stdout)
        assert scores["outputs"]["size"]["rows"] == rows


def test_the_columns_that_are_learned_from_decide_the_decimal_mark(run):
    Path("t.csv").write_text("a;b;y\n8.500;1,5;1\n950;2;2\n9.200;3;3\n700;4;5\n")
    assert data_of("t.csv").inputs[:, 0].tolist() == [8500, 950, 9200, 700]
    with pytest.raises(FmlError, match="--decimal"):
        data_of("t.csv", inputs="a")
    assert data_of("t.csv", inputs="a", decimal="point").inputs[0, 0] == 8.5


def test_a_guess_that_reaches_a_label_is_shown(run):
    rows = "".join(f"{n},{name}\n" for n, name in enumerate(["яблоко", "лимон"] * 3))
    Path("t.csv").write_bytes(f"x,фрукт\n{rows}".encode("cp1251"))
    with pytest.warns(FmlWarning, match="read as cp1251, e.g. 'фрукт'.*--encoding"):
        assert data_of("t.csv").labels == ("лимон", "яблоко")
        with pytest.raises(FmlError, match=r"no column 'kind'.*'фрукт'.*--encoding"):
            data_of("t.csv", target="kind")


FORKING = """
import multiprocessing, fmltool
def work(_):
    return fmltool.learn("tipper.csv", population=4, generations=1).method
work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(work, [0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_is_told_the_remedy(run):
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, timeout=600)
    assert b'get_context("spawn")' in done.stderr.splitlines()[-1]
