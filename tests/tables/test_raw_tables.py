"""Learning from tables as they come: categories, blanks, dates, ids, weights and folds."""

import json
from itertools import cycle, repeat
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from places import SAMPLES

import fmltool
from fmltool.engine import Engine
from fmltool.errors import FmlError, FmlWarning
from fmltool.learning.plan import make_plan
from fmltool.learning.task import fold_numbers
from fmltool.model import Encoding
from fmltool.model.encoding import encode
from fmltool.tables import open_tables, write
from fmltool.tables.inference import infer_tables

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
BOOKINGS = SAMPLES / "appointments.csv"
QUICK = {"population": 4, "generations": 1}
ROWS = 120
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, ROWS))
COUNTER = np.arange(1, ROWS + 1)
KIND = np.array(["b", "c", "a"] * 40)
TABLE = {"x": X, "kind": KIND, "y": X + 5.0 * (KIND == "b") + 2 * (KIND == "a")}
DAYS = pd.date_range("2023-11-01", periods=ROWS)


def data_with(name, cells, **options):
    return make_plan({"x": X, name: cells, "y": NOISE}, **options).task.data


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PassengerId", COUNTER * 977),
        ("rownames", COUNTER / 2),
        ("patient", COUNTER // 2),
        ("anything", RANDOM.permutation(ROWS * 2)[:ROWS] + 5000),
        ("who", [f"person {n}" for n in COUNTER]),
        ("ticket", [f"{'PC ' * (n % 4 == 0)}{n * 31}" for n in COUNTER.tolist()]),
        ("remark", [f"called about bill {n % 40} and was told to wait" for n in COUNTER]),
        ("share", [f"{n % 40} km" for n in COUNTER]),
        ("day", [f"{1 + n % 12}/{1 + n % 11}/2020" for n in COUNTER]),
    ],
)
def test_ids_free_text_and_ambiguous_dates_are_left_out_and_named(name, cells):
    plan = make_plan({"x": X, name: cells, "y": NOISE})
    assert plan.task.data.input_names == ("x",)
    assert repr(name) in plan.data.notes[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Jahr", COUNTER + 1900),
        ("time_s", COUNTER),
        ("paid", RANDOM.permutation(500_000)[:ROWS]),
        ("lipid", COUNTER // 2),
        ("smoker", COUNTER % 2),
    ],
)
def test_measurements_stay_numeric_inputs(name, cells):
    assert not data_with(name, cells).encodings[name].labels


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (KIND, ("a", "b", "c")),
        (X > 0, ("false", "true")),
        (pd.Series(COUNTER % 2 + 9, dtype="category"), ("9", "10")),
        (["Sun", "Thur", "Fri"] * 40, ("Thur", "Fri", "Sun")),
        (["april", "jan", "Sept."] * 40, ("jan", "april", "Sept.")),
        (["Separated", "Decided", "Married"] * 40, ("Decided", "Married", "Separated")),
        (pd.Categorical(KIND, ["c", "unused", "a", "b"]), ("c", "a", "b")),
        (pl.Series(KIND, dtype=pl.Enum(["b", "a", "c"])), ("b", "a", "c")),
        (pd.Categorical(["g10", "g2"] * 60), ("g2", "g10")),
        (["1", "2", "3+"] * 40, ("1", "2", "3+")),
        (["a ", "a", "b", None] * 30, ("a", "b", "blank")),
        ([None, *KIND[1:]], ("a", "b", "c")),
        (["10 to 20", "20 to 30"] * 60, ("10 to 20", "20 to 30")),
    ],
)
def test_categories_get_their_labels(cells, labels):
    data = data_with("c", cells)
    assert (data.encodings["c"].labels, len(data)) == (labels, ROWS)


@pytest.mark.parametrize("numbers", [X, COUNTER % 2])
def test_typos_among_numbers_make_no_category(numbers):
    with pytest.raises(FmlError, match="holds '1o', which is not a number"):
        data_with("n", ["1o", "l", *numbers[2:]])


@pytest.mark.parametrize("every", [50, 4])
def test_a_word_for_a_missing_number_is_a_blank_in_learn_infer_and_score(run, every):
    words = cycle(["N/A", "#N/A", "NULL", "?", " null ", "."])
    missing, outputs = COUNTER % every == 0, []
    for name, blank in (("plain.csv", repeat("")), ("words.csv", words)):
        cells = [next(blank) if gone else str(x) for x, gone in zip(X, missing, strict=True)]
        right = [next(blank), *(str(int(x)) for x in ((X > 0) | missing)[1:])]
        pl.DataFrame({"x": cells, "noise": NOISE, "y": right}).write_csv(name)
        run("learn", name, "-o", "a.fml", "--generations", 0)
        run("infer", "a.fml", name, "-o", "a.parquet")
        in_memory = fmltool.load("a.fml").predict({"x": cells, "noise": NOISE})["y"].tolist()
        assert pl.read_parquet("a.parquet")["y_predicted"].cast(str).to_list() == in_memory
        score = run("score", "a.fml", name, "--json").stdout
        outputs.append((Path("a.fml").read_text(), in_memory, score))
    assert outputs[0] == outputs[1]


def test_a_label_that_only_dropped_rows_have_gets_no_note():
    plan = make_plan(TABLE | {"kind": ["z", *KIND[1:]], "y": [None, *X[1:]]})
    assert "'z'" not in " ".join(plan.data.notes)


def test_weights_and_balance_steer_the_tuning_of_a_system(sorter):
    system, x = fmltool.load(sorter()), np.linspace(0, 10, ROWS)
    big = (x > 8) | ((x > 4) & (COUNTER % 3 == 0))
    table = {"x": x, "size": np.where(big, "big", "small")}
    recalls = [
        fmltool.learn(table, system=system, population=8, generations=5, **options)
        .scores["train"]["after"]["size"]
        .recall["big"]
        for options in ({}, {"balanced": True}, {"weights": 1 + 9 * big})
    ]
    assert min(recalls[1:]) > recalls[0]


@pytest.mark.parametrize(
    ("cells", "parts"),
    [
        (DAYS, "weekday month year day"),
        (DAYS.strftime("%d/%m/%Y"), "weekday month year day"),
        (DAYS.strftime("%b %d, %Y"), "weekday month year day"),
        (DAYS.strftime("%d-%b-%y"), "weekday month year day"),
        (pd.date_range("2000-01-31", periods=ROWS, freq="ME"), "month year"),
        (pd.date_range("2000-01-01", periods=ROWS, freq="10min"), "hour"),
    ],
)
def test_dates_give_the_parts_that_vary(cells, parts):
    assert data_with("d", cells).input_names[1:] == tuple(f"d_{part}" for part in parts.split())


def test_a_column_of_ticks_gives_its_entry():
    assert data_with("tick", np.where(X > 0, 1, np.nan)).input_names == ("x", "tick_entry")


def test_a_part_that_another_column_holds_is_left_out():
    data = make_plan({"d": DAYS, "wday": DAYS.day_name(), "m": DAYS.month, "y": X}).task.data
    assert data.input_names == ("d_year", "d_day", "wday", "m")


@pytest.mark.parametrize("kind", ["pandas", "polars", ".xlsx", ".parquet"])
def test_every_kind_of_table_gives_the_same_rows(kind, tmp_path):
    table = pl.read_csv(BOOKINGS, try_parse_dates=True)
    if kind == "pandas":
        table = pd.read_csv(BOOKINGS, parse_dates=["date"], dtype={"visit": "category"})
    elif kind != "polars":
        write(table, tmp_path / f"t{kind}")
        table = tmp_path / f"t{kind}"
    data, expected = make_plan(table).task.data, make_plan(BOOKINGS).task.data
    assert "distance_km_entry" in data.encodings
    assert data.encodings == expected.encodings
    np.testing.assert_array_equal(data.inputs, expected.inputs)


def test_test_rows_take_the_training_encodings():
    data = make_plan(TABLE, test={"x": [None, 1.0], "kind": ["c", "z"], "y": [1, 2]}).data
    assert data.test.inputs.tolist() == [[np.sort(X)[59], 3], [1, 0]]
    assert "'z'" in data.notes[-1]
    assert data.train.baseline(data.train)["y"].rmse < 1e-9


@pytest.mark.parametrize(
    ("options", "method", "labels"),
    [
        ({}, "ga", ("0", "1")),
        ({"task": "regression"}, "ga", None),
        ({"method": "tsk"}, "tsk", None),
        ({"threshold": 0.5}, "nefclass-m", ("0", "1")),
    ],
)
def test_a_target_of_two_values_is_a_class(options, method, labels):
    plan = make_plan(TABLE | {"y": COUNTER % 2}, **options)
    assert (plan.method.name, plan.task.data.labels) == (method, labels)


def test_nefclass_m_takes_many_classes_and_many_inputs():
    wide = {f"x{n}": RANDOM.normal(size=ROWS) for n in range(200)}
    assert make_plan(wide | {"y": KIND}).method.name == "nefclass-m"
    assert make_plan({"x": X, "y": COUNTER % 31}, task="classification").method.name == "nefclass-m"


@pytest.mark.parametrize(
    "options",
    [
        QUICK,
        {"method": "nefclass", "generations": 2},
        {"method": "nefclass-m", "rules": 4},
        {"method": "tsk", "rules": 2, "target": "age"},
        {"method": "mbgd-rda", "generations": 5, "components": 2, "target": "age"},
    ],
)
def test_every_saved_system_answers_every_row_as_reported_and_can_be_tuned(options, tmp_path):
    table = pl.read_csv(BOOKINGS).head(200)
    result = fmltool.learn(table, **options)
    result.system.save(tmp_path / "s.fml")
    system, target = fmltool.load(tmp_path / "s.fml"), result.targets[0]
    given, right = system.predict(table)[target], table[target].to_numpy()
    score = result.scores["train"]["after"][target]
    if target == "age":
        assert np.mean((given - right) ** 2) == pytest.approx(score.mse)
    else:
        assert np.mean(given == right) == pytest.approx(score.accuracy)
    tuning = {"method": "mbgd-rda", "generations": 1} if target == "age" else QUICK
    tuned = fmltool.learn(table, system=system, **tuning)
    assert tuned.scores["train"]["before"][target].as_dict() == pytest.approx(score.as_dict())
    assert tuned.system.encodings == system.encodings
    if target == "missed":
        assert tuned.system.by_name["visit"] == system.by_name["visit"]


def test_learners_of_numbers_get_labels_in_the_order_of_the_target():
    system = fmltool.learn(TABLE, method="tsk", rules=1).system
    assert system.encodings["kind"].labels == ("c", "a", "b")


def test_weights_come_from_a_column_or_an_array_and_0_drops_a_row():
    weights = COUNTER % 3 / 2
    for plan in (make_plan(TABLE | {"w": weights}, weights="W"), make_plan(TABLE, weights=weights)):
        assert plan.task.data.input_names == ("x", "kind")
        assert plan.task.data.weights.tolist() == [0.5, 1] * 40


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": X}, "the weight is -"),
        ({"weights": X * np.nan}, "the weight is blank"),
        ({"weights": X * 0}, "all weights are zero"),
        ({"weights": [1, 2]}, "120 numbers"),
        ({"weights": "y", "target": "y"}, "named twice"),
        ({"weights": COUNTER, "method": "tsk"}, "only ga takes 'weights'"),
        ({"balanced": True}, "balanced is for classes"),
        ({"rising": "kind"}, "no numeric input"),
        ({"rising": "X", "falling": ["x"]}, "both rising and falling"),
        ({"task": "regression", "target": "kind"}, "regression needs numbers"),
        ({"task": "classification", "method": "tsk"}, "no method for classification"),
        ({"cv": 1}, "from 2 to 120"),
        ({"path": BOOKINGS}, "is a file"),
    ],
)
def test_a_wrong_request_is_refused(options, message):
    with pytest.raises(FmlError, match=message):
        make_plan(TABLE, **options)


def test_folds_hold_each_class_alike():
    data = make_plan(TABLE, target="kind").task.data
    folds = fold_numbers(data, 4, seed=0)
    assert np.bincount(folds * 3 + data.targets[:, 0].astype(int)).tolist() == [10] * 12


def test_the_only_row_of_a_class_is_never_held_out():
    result = fmltool.learn({"x": X, "y": ["rare", *KIND[1:]]}, cv=2, **QUICK)
    assert result.cv["after"]["y"]["rows"].mean == (ROWS - 1) / 2


def test_the_command_cross_validates_and_saves_the_front(run):
    words = ("--cv", 2, "--path", "front", "--generations", 1, "--test", "appointments.csv")
    report = json.loads(run("learn", "appointments.csv", "-o", "a.fml", *words, "--json").stdout)
    after, baseline = (report["cv"][x]["missed"]["accuracy"] for x in ("after", "baseline"))
    assert after["mean"] > baseline["mean"] + baseline["deviation"]
    assert {Path(entry["file"]) for entry in report["front"]} == set(Path("front").iterdir())
    for entry in report["front"]:
        score = json.loads(run("score", entry["file"], "appointments.csv", "--json").stdout)
        assert score["outputs"]["missed"]["accuracy"] == entry["test"]["missed"]["accuracy"]


@pytest.mark.parametrize("target", [NOISE, NOISE > 0.5])
@pytest.mark.parametrize("options", [{}, {"cv": 3}])
def test_learning_noise_is_no_better_than_the_baseline(target, options):
    with pytest.warns(FmlWarning, match="no better than the baseline"):
        fmltool.learn(TABLE | {"y": target}, **QUICK, **options)


def test_learning_a_pattern_is_better_than_the_baseline():
    assert not fmltool.learn({"x": X, "y": np.abs(X)}, **QUICK).notes


AMOUNTS = np.round(X * 1500)


@pytest.mark.parametrize(
    ("unit", "spell"),
    [
        ("$", lambda x: f"${x:,.0f}"),
        ("$", lambda x: f"(${-x:,.2f})" if x < 0 else f" $ {x:,.2f} "),
        ("£", lambda x: f"{'-' * (x < 0)}£{abs(x):,.0f}"),
        ("€", lambda x: f"{x:,.0f} €".replace(",", "\u202f")),
        ("R$", lambda x: f"R$ {x:.1f}"),
        ("%", lambda x: f"{x:.0f}%"),
    ],
)
def test_numbers_with_a_symbol_give_what_plain_ones_give(run, unit, spell):
    clean = {"x": AMOUNTS, "y": 2 * abs(AMOUNTS)}
    raw = {name: [*map(spell, values.tolist())] for name, values in clean.items()}
    pl.DataFrame(raw).write_csv("raw.csv")
    learned, expected = (fmltool.learn(x, **QUICK).system for x in ("raw.csv", clean))
    assert learned.rules == expected.rules
    assert [variable.scale for variable in learned.variables] == [unit, unit]
    answers = expected.predict(clean)["y"]
    np.testing.assert_allclose(learned.predict(pd.DataFrame(raw))["y"], answers)
    assert learned(x=raw["x"][0])["y"] == pytest.approx(answers[0])
    learned.save("learned.fml")
    run("infer", "learned.fml", "raw.csv", "-o", "out.csv")
    np.testing.assert_allclose(pl.read_csv("out.csv")["y_predicted"], answers)


def test_a_decimal_comma_is_read_beside_a_symbol():
    cells, numbers = ["1.200,50 €", "3,25 €", "1.500 €"] * 40, [1200.5, 3.25, 1500] * 40
    assert data_with("paid", cells).inputs[:, 1].tolist() == numbers
    assert encode(cells, Encoding()).values.tolist() == numbers


def test_an_amount_whose_mark_nothing_shows_is_refused():
    cells, cause = ["1.500 €", "950 €", "20 €"] * 40, "'1.500 €'.* decimal mark or a thousands"
    with pytest.raises(FmlError, match=cause):
        data_with("paid", cells)
    with pytest.raises(FmlError, match=cause):
        encode(cells, Encoding())
    assert data_with("paid", cells, decimal="comma").inputs[0, 1] == 1500
    assert encode([1.234, "2,5"], Encoding()).values.tolist() == [1.234, 2.5]


@pytest.mark.parametrize(("usual", "odd"), [("${}", "€5"), ("${}", "5$3"), ("{}", "5%")])
def test_a_number_in_another_unit_is_refused(usual, odd):
    with pytest.raises(FmlError, match="row 119: column 'paid' holds"):
        data_with("paid", [*map(usual.format, COUNTER[1:] % 50), odd])


@pytest.mark.parametrize(
    ("name", "target", "is_input"),
    [
        ("Winkel", 10 * np.sin(COUNTER / 30) + X, True),
        ("Winkel", COUNTER + X, True),
        ("row", 10 * np.sin(COUNTER / 30) + X, False),
        ("Winkel", np.sort(NOISE), False),
        ("Winkel", np.append(np.sort(NOISE[:60]), np.sort(NOISE[60:])), False),
        ("Winkel", np.sort(KIND), False),
    ],
)
def test_a_swept_input_is_told_from_the_numbers_of_sorted_rows(name, target, is_input):
    data = make_plan({name: COUNTER, "x": X, "y": target}).task.data
    assert (name in data.input_names) == is_input


@pytest.mark.parametrize("top", ["Prices\n\nx1,x2,y\n", ""])
def test_the_header_is_found_above_amounts(tmp_path, top):
    rows = (f"${n % 7}, $-   ,{n}%\n" if n % 2 else f"$0.5,$3,{n}%\n" for n in range(20))
    (tmp_path / "t.csv").write_text(top + "".join(rows))
    data = make_plan(tmp_path / "t.csv").task.data
    assert data.input_names == ("x1", "x2") and len(data) == 20
    assert data.inputs[:2].tolist() == [[0.5, 3], [1, 0]]


def test_a_target_with_a_unit_in_letters_is_not_taken_for_classes():
    with pytest.raises(FmlError, match="the target 'y' holds numbers with a unit, such as '1 km'"):
        make_plan({"x": X, "y": [f"{n} km" for n in COUNTER]})


@pytest.mark.parametrize(
    ("learned", "given", "message"),
    [("${}", "€0.5", r"is in €, but the input is in \$"), ("{}", "50%", "is a plain number")],
)
def test_cells_in_another_unit_than_the_input_are_refused(run, learned, given, message):
    shares = (COUNTER / 150).round(3)
    table = {"x": [*map(learned.format, np.roll(shares[::-1], 40))], "y": X}
    fmltool.learn(table, **QUICK).system.save("learned.fml")
    Path("new.csv").write_text(f"x\n{given}\n", encoding="utf-8")
    system, other = fmltool.load("learned.fml"), {"x": [given] * len(X), "y": X}
    for use in (
        lambda: infer_tables(Engine(system), open_tables("new.csv"), "out.csv"),
        lambda: system(x=given),
        lambda: system.predict(pd.DataFrame({"x": [table["x"][0], given]})),
        lambda: system.explain(x=given),
        lambda: fmltool.learn(other, system=system, **QUICK),
        lambda: fmltool.learn(table, test=other, **QUICK),
    ):
        with pytest.raises(FmlError, match=message):
            use()
    assert system(x=learned.format(0.5)) == system(x=0.5)


def test_a_workbook_of_fractions_is_refused_for_an_input_in_percent(run):
    table = {"x": [f"{n % 97}%" for n in 7 * COUNTER], "y": X}
    engine = Engine(fmltool.learn(table, **QUICK).system)
    for name, cells in {"whole.xlsx": [12.0, 0.5], "fractions.xlsx": [0.12, None]}.items():
        write(pl.DataFrame({"x": cells, "note": "a"}), name)
    infer_tables(engine, open_tables("whole.xlsx"), "out.csv")
    with pytest.raises(FmlError, match="may hold fractions"):
        infer_tables(engine, open_tables("fractions.xlsx"), "out.csv")


def test_a_symbol_is_kept_in_a_typed_result(run):
    Path("new.csv").write_text("food,service\n8.5%,3\n")
    run("infer", SAMPLES / "tipper.fml", "new.csv", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet")["food"].to_list() == ["8.5%"]
