"""The ways in which users hand values to a system, and what they are told."""

import multiprocessing
import pickle
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from places import WORKLOADS

import fmltool
from fmltool import FmlError, FmlWarning, Input, Output, build
from fmltool.engine import Engine

COLUMNS = {"heat": [2.0, 9.0], "spare": [0.0, 0.0]}


@pytest.fixture
def fan():
    heat = Input("heat", (0, 10), {"low": (0, 0, 2, 4), "high": (7, 8, 10, 10)})
    speed = Output("speed", (0, 10), {"slow": (0, 1, 2), "fast": (8, 9, 10)}, default=5)
    rules = ["if heat is low then speed is slow", "if heat is high then speed is fast"]
    return build([heat, Input("spare", (0, 1), {"any": (0, 0, 1)}), speed], rules)


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        {"heat": (2, 9), "note": ["a", "b"]},
        pd.DataFrame(COLUMNS)[["spare", "heat"]],
        pl.DataFrame(COLUMNS),
        np.array([[2, np.nan], [9, 0]]),
        np.array([[2, 0], [9, 0]], dtype=">f4", order="F"),
        np.array([[9.0, 0], [2, 0]])[::-1],
        [[2, 0], [9, 0]],
    ],
)
def test_any_kind_of_table(fan, table):
    assert fan.predict(table)["speed"] == pytest.approx([1, 9])


def test_a_call_takes_any_mapping_and_no_list(fan):
    assert fan(pd.Series({"heat": 2}), spare=0) == fan(heat=2)
    with pytest.raises(FmlError, match="by name"):
        fan([2, 0])


def test_no_rows(fan):
    assert fan.predict(np.empty((0, 2)))["speed"].shape == (0,)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "no value is given for 'heat'"),
        ({"Heat": 1}, "no input 'Heat'; did you mean 'heat'"),
        ({"heat": 1, "wind": 2}, "no input 'wind'"),
        ({"heat": "warm"}, "'heat' must hold real numbers"),
        ({"heat": 1j}, "'heat' must hold real numbers"),
        ({"heat": [1, 2]}, "use predict"),
    ],
)
def test_bad_calls(fan, values, message):
    with pytest.raises(FmlError, match=message):
        fan(**values)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones((2, 3)), "2 columns"),
        (np.ones(2), "2-D"),
        ("rows.csv", "not the path"),
        ({"heats": [1]}, "did you mean 'heats'"),
        (np.ones((2, 2, 3)), "2 columns"),
    ],
)
def test_bad_tables(fan, table, message):
    with pytest.raises(FmlError, match=message):
        fan.predict(table)


def test_one_warning_counts_unusual_rows_and_names_the_first(fan):
    with pytest.warns(FmlWarning) as caught:
        speeds = fan.predict({"heat": [1, 10.2, None, 5, 11, 6]})["speed"]
    assert speeds == pytest.approx([1, 9, np.nan, 5, 9, 5], nan_ok=True)
    (warning,) = caught
    assert warning.filename == __file__
    outside, blank, unfired = str(warning.message).splitlines()
    assert "2 of 6 rows, first at index 1 (heat = 10.2, not in 0 to 10)" in outside
    assert "1 of 6 rows, first at index 2 (heat)" in blank
    assert unfired == (
        "no rule fires for 'speed' in 2 of 6 rows, first at index 3 (heat = 5), "
        "so it is given the default 5"
    )


def test_a_call_in_which_no_rule_fires_names_the_output_the_inputs_and_the_value(fan):
    with pytest.warns(FmlWarning) as caught:
        assert fan(heat=5.5) == {"speed": 5}
    message = "no rule fires for 'speed' (heat = 5.5), so it is given the default 5"
    assert [str(warning.message) for warning in caught] == [message]


def test_the_warning_names_just_the_outputs_for_which_no_rule_fires():
    heat = Input("heat", (0, 10), {"low": (0, 0, 2, 4), "high": (7, 8, 10, 10)})
    damp = Input("damp", (0, 1), {"any": (0, 0, 1, 1)})
    speed = Output("speed", (0, 10), {"slow": (0, 1, 2)}, default=1)  # also its value if fired
    valve = Output("valve", (0, 10), {"open": (8, 9, 10)}, default=0.25)
    rules = [
        "if heat is low then speed is slow",
        "if heat is high and damp is any then valve is open",
    ]
    system = build([heat, damp, speed, valve], rules)
    with pytest.warns(FmlWarning) as caught:
        system(heat=1, damp=0.5)
        system.predict({"heat": [9, 1, 5, 9], "damp": 0.5})
    assert "\n".join(str(warning.message) for warning in caught).splitlines() == [
        "no rule fires for 'valve' (heat = 1, damp = 0.5), so it is given the default 0.25",
        "no rule fires for 'speed' in 3 of 4 rows, first at index 0 (heat = 9, damp = 0.5), "
        "so it is given the default 1",
        "no rule fires for 'valve' in 2 of 4 rows, first at index 1 (heat = 1, damp = 0.5), "
        "so it is given the default 0.25",
    ]


def test_the_command_names_the_line_in_which_no_rule_fires(fan, tmp_path):
    fan.save(tmp_path / "fan.fml")
    (tmp_path / "rows.csv").write_text("heat\n1\n6\n")
    command = [sys.executable, "-m", "fmltool", "infer", "fan.fml", "rows.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "no rule fires for 'speed' in 1 of 2 rows, first at " in done.stderr
    assert "3 (heat = 6), so it is given the default 5" in done.stderr.replace(" of rows.csv", "")


def test_a_program_has_a_listing(fan):
    listing = str(Engine(fan).program)
    assert re.search(r"UNARY +s\d+ = trapezoid\(s\d+, 7, 8, 10, 10\)  # heat is high", listing)
    ops = [line.split()[0] for line in listing.splitlines()]
    assert (ops.count("FIRE"), ops[-3:]) == (2, ["DEFUZZIFY", "DEFAULT", "STORE"])


def test_a_single_call_warns_too(fan):
    with pytest.warns(FmlWarning, match=r"outside its domain \(heat = 11, not in 0 to 10\)"):
        assert fan(heat=11) == {"speed": pytest.approx(9)}


def test_the_other_ways_to_treat_rows_outside_the_domain(fan):
    with pytest.warns(FmlWarning, match="^no rule fires"):
        assert fan.predict({"heat": [11]}, outside="extend")["speed"] == [5]
    with pytest.raises(FmlError, match="index 1"):
        fan.predict({"heat": [1, 11]}, outside="refuse")


@pytest.mark.parametrize("name", ["mamdani-81", "gaussian-125", "tsk-32"])
def test_the_number_of_threads_changes_no_bit(name):
    system = fmltool.load(WORKLOADS / f"{name}.fml")
    rows = np.random.default_rng(0).uniform(0, 10, (50_001, len(system.inputs)))
    one, *several = (system.predict(rows, threads=count)["y"] for count in (1, 2, 7))
    assert all(np.array_equal(one, other) for other in several)


def test_threads_share_a_system():
    system = fmltool.load(WORKLOADS / "mamdani-3.fml")
    points = [{"x0": x, "x1": 10 - x} for x in np.linspace(0, 10, 5000)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(system, points)) == [system(point) for point in points]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_worker_processes(fan, method):
    right, rows = fan(heat=3), np.tile([3.0, 0], (200_000, 1))
    batch = fan.predict(rows, threads=2)["speed"]
    assert pickle.loads(pickle.dumps(fan)) == fan
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(fan, heat=3).result() == right
        assert np.array_equal(pool.submit(fan.predict, rows, threads=2).result()["speed"], batch)


def test_a_command_on_one_row_imports_nothing_heavy():
    arguments = ["infer", WORKLOADS / "mamdani-81.fml", "x0=1", "x1=2", "x2=3", "x3=4"]
    command = [sys.executable, "-X", "importtime", "-m", "fmltool", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "polars", "rich", "scipy", "xmlschema", "deap", "matplotlib"}


def test_a_call_in_which_no_rule_fires_warns_as_a_table_does():
    variables = [
        fmltool.Input("x", (0, 10), {"low": (0, 1, 2)}),
        fmltool.Output("y", (0, 1), {"some": (0, 0.5, 1)}),
    ]
    system = fmltool.build(variables, "if x is low then y is some")
    with pytest.warns(fmltool.FmlWarning, match=r"no rule fires for 'y' \(x = 5.5\)") as caught:
        answer, table = system(x=5.5), system.predict({"x": [5.5]})
    assert str(caught[0].message) == str(caught[1].message) and caught[0].filename == __file__
    assert answer["y"] == pytest.approx(table["y"][0], nan_ok=True)
