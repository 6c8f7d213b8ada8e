"""Symmetry, partitions, gains, budgets and vectorized losses."""

import random
from itertools import pairwise

import numpy as np
import pytest

import fmltool
from fmltool import Gaussian, Input, Linear, Output, TskOutput
from fmltool.engine import memberships
from fmltool.errors import InputError, LearningError
from fmltool.learning.genetic.tuning import fit
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset, Task

WORDS = ["NB", "NS", "ZE", "PS", "PB"]
RULES = [
    f"if e is {a} and de is {b} then u is {WORDS[min(max(i + j - 2, 0), 4)]}"
    for i, a in enumerate(WORDS)
    for j, b in enumerate(WORDS)
]
OFFSETS = np.random.default_rng(0).uniform(-1, 1, (200, 2))


def mamdani(rules=RULES, middle=0, terms=WORDS):
    domain = (middle - 1, middle + 1)
    inputs = [Input("e", domain, terms), Input("de", domain, WORDS)]
    return fmltool.build([*inputs, Output("u", domain, WORDS)], rules)


def tsk(middle=0):
    bells = {word: Gaussian(middle + (n - 2) / 2, 0.2) for n, word in enumerate(WORDS)}
    lines = {word: Linear(n - 2 + middle / 2, e=0.5) for n, word in enumerate(WORDS)}
    inputs = [Input(name, (middle - 1, middle + 1), bells) for name in ("e", "de")]
    return fmltool.build([*inputs, TskOutput("u", lines)], RULES, and_method="PROD")


def asymmetry(system, middle=0):
    one, other = (system.predict(middle + side * OFFSETS)["u"] for side in (1, -1))
    return abs(one + other - 2 * middle).max()


def lopsided(system, middle=0):
    """A loss that only a controller without symmetry could bring to 0."""
    e, de = OFFSETS.T
    answers = system.predict(middle + OFFSETS)["u"] - middle
    return np.mean((answers - np.tanh(3 * e + de / 2) / 2 - 0.2) ** 2)


def run(tune, system, loss=lopsided, /, **options):
    return tune(system=system, loss=loss, **{"generations": None, "population": None} | options)


@pytest.mark.parametrize("middle", [0, 7.5])
@pytest.mark.parametrize("kind", [mamdani, tsk])
def test_every_candidate_of_a_symmetric_start_is_symmetric(tune, kind, middle):
    def loss(system):
        assert asymmetry(system, middle) < 1e-9
        return lopsided(system, middle)

    start = kind(middle=middle)
    result = run(tune, start, loss, evaluations=120)
    assert loss(result.system) < 0.8 * loss(start)
    assert result.system(e=middle, de=middle)["u"] == pytest.approx(middle, abs=1e-12)
    assert "kept the controller symmetric" in result.notes[0]


def test_symmetry_can_be_freed(tune):
    result = run(tune, mamdani(), evaluations=120, symmetric=False)
    assert asymmetry(result.system) > 0.05 and not result.notes


def test_only_a_request_makes_a_lopsided_start_symmetric(tune):
    start = mamdani([RULES[0].replace("u is NB", "u is ZE"), *RULES[1:]])
    start = start.with_term("e", "NS", (-1, -0.6, 0))
    assert asymmetry(run(tune, start, evaluations=30).system) > 0.05
    result = run(tune, start, evaluations=30, symmetric=True)
    assert asymmetry(result.system) < 1e-9
    assert result.notes == ("changed the start so that it is symmetric",)


def test_a_rule_without_a_mirror_image_is_named(tune):
    with pytest.raises(LearningError, match="mirror image of 'if e is PB and de is PB"):
        run(tune, mamdani(RULES[1:]), symmetric=True)


def test_mirrored_rules_change_together_and_frozen_ones_not_at_all(tune):
    start = mamdani()
    tuned = run(tune, start, evaluations=80, tune="consequents", freeze=4).system
    assert tuned.variables == start.variables and tuned.rules != start.rules
    assert (tuned.rules[3], tuned.rules[21]) == (start.rules[3], start.rules[21])
    assert asymmetry(tuned) < 1e-9


@pytest.mark.parametrize("sum_to_one", [False, True])
def test_tuning_on_a_table_can_keep_symmetry_and_partitions(tune, sum_to_one):
    e, de = OFFSETS.T
    table = {"e": e, "de": de, "u": np.tanh(3 * e + de / 2) / 2 + 0.05}
    result = tune(table, system=mamdani(), symmetric=True, sum_to_one=sum_to_one)
    assert asymmetry(result.system) < 1e-9
    scores = result.scores["train"]
    assert scores["after"]["u"].rmse < 0.6 * scores["before"]["u"].rmse
    sums = [memberships(v, OFFSETS[:, 0]).sum(axis=0) for v in result.system.variables]
    assert np.allclose(sums, 1, atol=1e-9) == sum_to_one


def test_gaussians_cannot_sum_to_one(tune):
    with pytest.raises(LearningError, match="cannot sum to 1"):
        run(tune, tsk(), sum_to_one=True)


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize("kind", [mamdani, tsk])
def test_gains_are_recovered(tune, kind):
    def loss(system):
        return np.mean((system.predict(rows + 2)["u"] - wanted) ** 2)

    start, rows = kind(middle=2), OFFSETS / 2
    wanted = 2 + 1.5 * (start.predict(2 + rows * [2, 0.8])["u"] - 2)
    result = run(tune, start, loss, tune="gains", evaluations=300)
    assert loss(result.system) < 1e-3 * loss(start)
    assert result.system.rules == start.rules and "stretched e by 0." in result.notes[0]


@pytest.mark.parametrize("options", [{}, {"rules": 20}, {"tune": "gains"}, {"population": 40}])
@pytest.mark.parametrize("evaluations", [1, 2, 33])
@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
def test_the_budget_is_hard_and_the_best_never_rises(tune, evaluations, options):
    losses = []

    def loss(system):
        losses.append(lopsided(system))
        return losses[-1]

    result = run(tune, mamdani(), loss, evaluations=evaluations, **options)
    assert 0.7 * evaluations <= len(losses) <= evaluations
    assert all(later.best <= earlier.best for earlier, later in pairwise(result.history))
    assert lopsided(result.system) <= result.history[-1].best


def test_a_vectorized_loss_gives_the_same_result_and_leaves_global_state_alone(tune):
    def one(system):
        return round(abs(system(e=0.3, de=0.1)["u"] - 0.1) + system(e=0.7, de=0.1)["u"], 9)

    def many(batch):
        sizes.append(len(batch))
        u = batch(e=np.tile([0.3, 0.7], (len(batch), 1)), de=0.1)["u"]
        assert batch({"e": 0.3}, de=np.full(len(batch), 0.1))["u"] == pytest.approx(u[:, 0])
        return (abs(u[:, 0] - 0.1) + u[:, 1]).round(9)

    sizes, states = [], (random.getstate(), np.random.get_state()[1].tolist())
    options = {"evaluations": 60, "population": 8}
    tuned = run(tune, mamdani(), many, vectorized=True, **options).system
    assert tuned == run(tune, mamdani(), one, **options).system != mamdani()
    assert sum(sizes) <= 60 and max(sizes) == 8
    assert states == (random.getstate(), np.random.get_state()[1].tolist())


@pytest.mark.parametrize(
    ("loss", "error", "message"),
    [
        (lambda batch: 1.0, LearningError, "one number for each"),
        (lambda batch: batch(e=0.1), InputError, "give the inputs"),
        (lambda batch: batch(e=np.zeros(99), de=0), InputError, "a row for each"),
    ],
)
def test_a_faulty_vectorized_loss_is_explained(tune, loss, error, message):
    with pytest.raises(error, match=message):
        run(tune, mamdani(), loss, vectorized=True)


def test_a_callback_sees_each_generation_and_can_stop(tune):
    seen = []
    result = run(tune, mamdani(), callback=lambda step: seen.append(step) or len(seen) == 3)
    assert tuple(seen) == result.history and len(seen) == 3


def test_heavy_rows_count_for_more():
    is_heavy = np.arange(400) < 200
    rows, targets = np.tile(OFFSETS, (2, 1)), np.where(is_heavy, 0.4, -0.4)[:, np.newaxis]
    data = Dataset(("e", "de"), ("u",), rows, targets, weights=is_heavy + 0.01)
    tuned = fmltool.System.of(fit(Task(data, tsk()), GeneticOptions(generations=30)).system)
    assert tuned.predict(OFFSETS)["u"].mean() == pytest.approx(0.39, abs=0.05)


def test_a_learned_classifier_keeps_its_base_rules_and_categories(tune):
    e, de = OFFSETS.T
    table = {"e": e, "kind": np.where(de > 0, "a", "b"), "y": np.where(e + de > 0.4, "yes", "no")}
    start = tune(table, method="ga", generations=3).system
    result = tune(table, system=start, generations=10)
    base = [rule for rule in start.rules if rule.conditions[0].modifier == "any"]
    assert base and all(rule in result.system.rules for rule in base)
    assert result.system.by_name["kind"] == start.by_name["kind"]
    scores = result.scores["train"]
    assert scores["after"]["y"].accuracy >= scores["before"]["y"].accuracy
