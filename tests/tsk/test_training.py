from itertools import product

import numpy as np
import pytest
from places import REFERENCE, SAMPLES, needs_reference
from threadpoolctl import threadpool_limits

import fmltool
from fmltool.errors import LearningError
from fmltool.learning.methods import METHODS
from fmltool.learning.task import Dataset, Progress, Task
from fmltool.model import Bell

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning", "error::RuntimeWarning")
both_methods = pytest.mark.parametrize("method", ["tsk", "mbgd-rda"])


def hills(count=120, seed=0, inputs=2):
    rows = np.random.default_rng(seed).uniform(-2, 2, (count, inputs))
    columns = {f"x{number + 1}": column for number, column in enumerate(rows.T)}
    return columns | {"y": np.sin(1.5 * rows[:, 0]) + rows[:, 0] * rows[:, 1]}


def relative_error(system, table, target="y"):
    misses = (system.predict(table)[target] - table[target]) / np.abs(table[target]).max()
    return np.sqrt(np.mean(misses**2)) / np.std(table[target] / np.abs(table[target]).max())


def learn(table, method, generations=200, **options):
    return fmltool.learn(table, method=method, generations=generations, **options)


@pytest.mark.parametrize(
    ("method", "options", "bound"),
    [("tsk", {}, 0.01), ("mbgd-rda", {}, 0.52), ("mbgd-rda", {"rules": 16, "drop": "none"}, 0.1)],
)
def test_held_out_error_on_a_surface(method, options, bound):
    """A straight line has a relative error of 0.93 here."""
    system = fmltool.learn(hills(200), method=method, **options).system
    assert len(system.rules) <= 32
    assert relative_error(system, hills(500, seed=1)) < bound


def test_tsk_does_not_learn_the_noise(random):
    table = hills(150, inputs=4)
    table["y"] = table["y"] + 0.5 * random.normal(size=150)
    system = fmltool.learn(table, method="tsk").system
    assert relative_error(system, hills(seed=1, inputs=4)) < 0.25  # the noise is 0.33


@both_methods
@pytest.mark.parametrize("inputs", [2, 7])
def test_the_saved_file_is_valid_and_gives_the_trainers_own_error(method, inputs, tmp_path):
    table = hills(inputs=inputs)
    table["x1"] = 1000 * table["x1"] + 5e4
    result = learn(table, method)
    result.system.save(tmp_path / "model.fml")
    findings = fmltool.validate(tmp_path / "model.fml", strict=True)
    assert [finding for finding in findings if finding.severity == "error"] == []
    misses = fmltool.load(tmp_path / "model.fml").predict(table)["y"] - table["y"]
    assert np.sqrt(np.mean(misses**2)) == pytest.approx(result.history[-1].best, rel=1e-8)


def test_the_grid_starts_as_published():
    table = hills()
    data = Dataset(("x1", "x2"), ("y",), np.c_[table["x1"], table["x2"]], table["y"][:, None])
    method = METHODS["mbgd-rda"]
    fit = method.fit(Task(data), method.options(terms=3, generations=1))
    low, high, spread = table["x1"].min(), table["x1"].max(), table["x1"].std()
    shapes = [term.shape.parameters for term in fit.start.inputs[0].terms]
    np.testing.assert_allclose(shapes, [(low, spread), ((low + high) / 2, spread), (high, spread)])
    assert [len(variable.terms) for variable in fit.system.inputs] == [3, 3]
    assert len(fit.system.rules) == 9


def test_more_than_five_inputs_become_components():
    result = learn(hills(inputs=8), "mbgd-rda", 5)
    assert (len(result.system.inputs), len(result.system.input_names)) == (5, 8)
    assert "other tools will see only the components" in " ".join(result.notes)
    assert learn(hills(inputs=8), "mbgd-rda", 5, rules=4).system.projection is None


@pytest.mark.parametrize(
    "options",
    [
        {"drop": "mf"},
        {"drop": "membership"},
        {"drop": "none"},
        {"optimizer": "adam"},
        {"optimizer": "descent"},
        {"rules": 6},
        {"penalty": 1.0},
    ],
    ids=str,
)
def test_each_variant_learns_in_its_own_way(options):
    result = learn(hills(), "mbgd-rda", **options)
    assert result.history[-1].best < 0.75 * result.history[0].best
    assert result.history != learn(hills(), "mbgd-rda").history


AWKWARD = {
    "huge units": lambda t: t | {"x1": t["x1"] * 1e100, "y": t["y"] * 1e9},
    "tiny units": lambda t: t | {"x2": t["x2"] * 1e-150, "y": t["y"] * 1e-9},
    "timestamps": lambda t: t | {"x1": t["x1"] * 100 + 1.7e9},
    "a constant column": lambda t: {"x0": np.full(120, 0.1)} | t,
    "a copied column": lambda t: {f"copy{n}": t["x1"] for n in range(6)} | t,
    "duplicate rows": lambda t: {name: np.tile(column[:6], 20) for name, column in t.items()},
    "five rows": lambda t: {name: column[:5] for name, column in t.items()},
}


@pytest.mark.parametrize(
    ("method", "rules", "bound"),
    [("tsk", 12, 0.05), ("mbgd-rda", None, 0.55), ("mbgd-rda", 12, 0.3)],
)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_give_sound_models(case, method, rules, bound):
    table = AWKWARD[case](hills())
    system = learn(table, method, rules=rules, inputs=list(table)[:-1]).system
    assert system.input_names == tuple(table)[:-1]
    unseen = table if case.endswith("rows") else AWKWARD[case](hills(seed=1))
    assert relative_error(system, unseen) < bound + 0.15 * (case == "five rows")


@both_methods
def test_a_constant_column_has_no_effect(method):
    system = learn({"k": np.full(120, 3.0)} | hills(), method, 20, inputs="k,x1,x2").system
    assert system(k=3, x1=1, x2=1) == pytest.approx(system(k=4, x1=1, x2=1))


def test_far_rows_do_not_upset_mbgd_rda():
    table = hills(2000)
    table["x2"][0] = 300
    result = learn(table, "mbgd-rda", 500)
    assert "passed over 1 of the rows" in " ".join(result.notes)
    assert relative_error(result.system, hills(seed=1)) < 0.75


@both_methods
def test_several_targets_share_the_rules(method):
    table = hills()
    table["z"] = 1000 * (table["x1"] - table["x2"])
    system = learn(table, method, 400, target="y,z").system
    assert max(relative_error(system, table, name) for name in "yz") < 0.55


def test_tsk_learns_a_truth_table(random):
    rows = random.integers(2, size=(60, 3))
    table = dict(zip("abc", rows.T, strict=True)) | {"y": rows.sum(axis=1) % 2}
    assert relative_error(learn(table, "tsk", 600).system, table) < 0.05


def test_tsk_takes_hundreds_of_inputs():
    tables = (hills(150, seed, inputs=200) for seed in (0, 1))
    train, test = (table | {"y": np.sin(1.5 * table["x1"]) + table["x2"]} for table in tables)
    system = learn(train, "tsk", 300, rules=4).system
    assert len(system.inputs) == 200
    assert relative_error(system, test) < 0.15


@both_methods
def test_only_the_seed_changes_the_result(method):
    with threadpool_limits(4):
        first = learn(hills(), method, 20, threads=4).system
    assert learn(hills(), method, 20, threads=1).system == first
    assert learn(hills(), method, 20, seed=1).system != first


@both_methods
def test_a_given_system_keeps_its_structure(method, tmp_path):
    words = {"low": fmltool.Gaussian(-1, 1), "high": fmltool.Gaussian(1, 1)}
    start = fmltool.build(
        [
            fmltool.Input("x2", (-1, 1), words | {"spare": fmltool.Gaussian(0, 9)}),
            fmltool.Input("x1", (-1, 1), words),
            fmltool.TskOutput("y", {"same": 1, "other": -1}),
        ],
        [
            f"if x1 is {a} and x2 is {b} then y is {'same' if a == b else 'other'}"
            for a in words
            for b in words
        ],
        and_method="PROD",
    )
    start.save(tmp_path / "start.fml")
    result = learn(hills(), method, system=fmltool.load(tmp_path / "start.fml"))
    result.system.save(tmp_path / "trained.fml")
    trained = fmltool.load(tmp_path / "trained.fml")
    assert [len(variable.terms) for variable in trained.inputs] == [3, 2]
    assert trained.inputs[0].terms[2].shape == fmltool.Gaussian(0, 9)
    assert [rule.conditions for rule in result.system.rules] == [
        rule.conditions for rule in fmltool.load(tmp_path / "start.fml").rules
    ]
    assert result.history[0].best == pytest.approx(result.scores["train"]["before"]["y"].rmse)
    assert relative_error(trained, hills()) < 0.7 * relative_error(start, hills())


def anfis_grid():
    """As MATLAB starts one: three bells on each input, and consequents of 0."""
    bells = {f"mf{n}": Bell(center, 1, 2) for n, center in enumerate((-2, 0, 2))}
    pairs = list(product(bells, repeat=2))
    inputs = [fmltool.Input(name, (-2, 2), bells) for name in ("x1", "x2")]
    output = fmltool.TskOutput("y", {a + b: 0 for a, b in pairs})
    rules = [f"if x1 is {a} and x2 is {b} then y is {a}{b}" for a, b in pairs]
    return fmltool.build([*inputs, output], rules, and_method="PROD")


def test_tsk_trains_the_bells_of_an_anfis_system(tmp_path):
    start = anfis_grid()
    start.save(tmp_path / "start.fis")
    result = fmltool.learn(hills(200), method="tsk", system=fmltool.load(tmp_path / "start.fis"))
    result.system.save(tmp_path / "trained.fis")
    trained = fmltool.load(tmp_path / "trained.fis")
    assert relative_error(trained, hills(500, seed=1)) < 0.03
    assert result.history[-1].best == pytest.approx(result.scores["train"]["after"]["y"].rmse)
    for before, after in zip(start.inputs[0].terms, trained.inputs[0].terms, strict=True):
        assert isinstance(after.shape, Bell)
        assert not np.isclose(before.shape.parameters, after.shape.parameters).any()


def test_mbgd_rda_leaves_bells_to_tsk():
    with pytest.raises(LearningError, match="Bell, not Gaussian; use --method tsk"):
        learn(hills(), "mbgd-rda", system=anfis_grid())


@both_methods
def test_training_goes_on_through_a_projection(method):
    start = learn(hills(inputs=6), "mbgd-rda", 5).system
    system = learn(hills(inputs=6), method, system=start).system
    assert system.projection == start.projection
    assert relative_error(system, hills(inputs=6)) < 0.9 * relative_error(start, hills(inputs=6))


@both_methods
@pytest.mark.parametrize("records", [0, 10])
def test_stopping_returns_the_best_model_so_far(method, records):
    rows = np.column_stack(list(hills().values()))
    progress = Progress()
    progress.stopped = not records
    progress.on_step = lambda step, _: setattr(progress, "stopped", step.generation >= records)
    task = Task(Dataset(("x1", "x2"), ("y",), rows[:, :2], rows[:, 2:]), progress=progress)
    fit = METHODS[method].fit(task, METHODS[method].options(generations=200))
    assert len(progress.history) == records + 1
    error = relative_error(fmltool.System.of(fit.system), hills()) * rows[:, 2].std()
    assert error == pytest.approx(min(step.best for step in progress.history))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": 9}, r"9\^5 rules.*--rules 32"),
        ({"terms": 10**9}, "too many"),
        ({"terms": 1}, "terms must be at least 2"),
        ({"terms": 2, "rules": 2}, "give only one"),
        ({"keep": 0.0}, "keep must be above 0"),
        ({"learning_rate": float("nan")}, "learning_rate must be above 0"),
        ({"optimizer": "descent", "learning_rate": 100.0}, "diverged"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(LearningError, match=message):
        learn(hills(inputs=5), "mbgd-rda", **options)


@both_methods
def test_a_mamdani_start_is_refused(method):
    with pytest.raises(LearningError, match="'tip' is a Mamdani output; use --method ga"):
        learn(SAMPLES / "tipper.csv", method, system=fmltool.load(SAMPLES / "tipper.fml"))


@needs_reference
@pytest.mark.parametrize(("method", "bound"), [("tsk", 1.62), ("mbgd-rda", 4.6)])
def test_accuracy_on_airfoil(method, bound):
    rows = np.loadtxt(REFERENCE / "data/airfoil.csv", delimiter=",", skiprows=1)
    is_test = np.isin(np.arange(len(rows)) % 10, (2, 5, 8))
    result = fmltool.learn(rows[~is_test], test=rows[is_test], method=method)
    assert result.scores["test"]["after"][result.targets[0]].rmse < bound
