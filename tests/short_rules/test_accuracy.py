"""Short rules on held-out rows of generated tables, and the options around them."""

from itertools import pairwise

import numpy as np
import pytest

import fmltool
from fmltool.errors import LearningError
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.short_rules import fit
from fmltool.learning.short_rules.conditions import (
    Edge,
    InputColumn,
    Side,
    TrainingRows,
    corners_for,
    roundest,
)
from fmltool.learning.short_rules.inference import Centroid, Softmax, Votes
from fmltool.learning.short_rules.rule_set import Limits, Problem, ShortRule
from fmltool.learning.short_rules.search import Search
from fmltool.learning.task import Dataset, Task

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")


def patients(count, seed):
    """A table, and each row's true chance of being ill."""
    random = np.random.default_rng(seed)
    age, dose, noise = random.uniform(20, 80, (3, count)).round()
    ward = random.choice(list("ABCDEF"), count)
    odds = -1.5 + 3 * (age > 60) * np.isin(ward, ["B", "E"]) + (dose - 50) / 15
    chance = 1 / (1 + np.exp(-odds))
    ill = np.where(random.random(count) < chance, "yes", "no")
    return {"age": age, "dose": dose, "noise": noise, "ward": ward, "ill": ill}, chance


def test_probabilities_are_near_the_true_ones_and_the_rules_are_those_of_the_data():
    system = fmltool.learn(patients(3000, 0)[0], generations=10).system
    test, chance = patients(3000, 1)
    assert np.abs(system.class_scores(test)["ill"]["yes"] - chance).mean() < 0.035
    assert len(system.rules) <= 10
    assert any("B or E" in str(rule) and "age" in str(rule) for rule in system.rules)


def test_a_few_rows_justify_no_certainty():
    x = np.arange(24.0)
    system = fmltool.learn({"x": x % 12, "y": np.where(x % 12 < 6, "a", "b")}).system
    assert 0.75 < system.class_scores({"x": [11]})["y"]["b"][0] < 25 / 26


def waves(count, seed):
    random = np.random.default_rng(seed)
    a, b, unrelated = random.uniform(0, 10, (3, count))
    y = 4 * np.sin(a / 2) + a * b / 10 + random.normal(0, 0.3, count)
    return {"a": a, "b": b, "unrelated": unrelated, "y": y}


def test_a_number_is_predicted_nearly_as_well_as_the_noise_allows():
    result = fmltool.learn(waves(600, 0), test=waves(600, 1), generations=20)
    assert result.scores["test"]["after"]["y"].rmse < 0.45
    assert result.system.rule_bases[0].kind == "mamdani"


def test_mutation_improves_on_the_mined_start():
    options = {"generations": 14, "rules": 8, "refine": False, "crossover_rate": 0}
    history = fmltool.learn(waves(2500, 0), **options).history
    assert all(later.best <= earlier.best for earlier, later in pairwise(history))
    assert history[-1].best < 0.95 * history[0].best


def test_crossover_joins_what_each_parent_knows():
    random = np.random.default_rng(0)
    xs = random.random((2, 500))
    columns = [InputColumn(x, corners_for(x), np.zeros(0)) for x in xs]
    labels = (xs.sum(axis=0) > 1).astype(int)
    rows = TrainingRows(columns, np.array([0.5 - labels, labels - 0.5], np.float32), np.ones(500))
    problem = Problem(rows, Softmax(labels, 2, np.ones(500)), Limits(30, 3, 5))
    bases = problem.base_rules(())
    rules = [ShortRule(frozenset([Side(Edge(n, 0, 20), True)]), 1, 1.0) for n in (0, 1)]
    search = Search(problem, GeneticOptions(crossover_rate=1), random)
    parents = search.evaluate([problem.fitted(bases.having([*bases.rules, r])) for r in rules])
    best = search.evaluate(search.mate(parents, np.tile([0, 1], (10, 1)))).errors.min()
    assert best < 0.8 * parents.errors.min()


def test_noise_gets_hardly_a_rule():
    columns = np.random.default_rng(0).normal(size=(6, 2500))
    assert len(fmltool.learn(dict(zip("abcdey", columns, strict=True))).system.rules) <= 3


def dataset(table, **fields):
    *inputs, target = table.values()
    return Dataset(tuple(table)[:-1], ("y",), np.column_stack(inputs), target[:, None], **fields)


def test_the_front_grows_in_size_and_falls_in_error():
    table = waves(2500, 0)
    result = fit(Task(dataset(table), wants_front=True), GeneticOptions(generations=3, rules=12))
    front = sorted([result.system, *result.rivals], key=lambda system: len(system.rules))
    sizes = [len(system.rules) for system in front]
    errors = [np.std(fmltool.System.of(s).predict(table)["y"] - table["y"]) for s in front]
    assert sizes == sorted(set(sizes)) and len(sizes) > 8
    assert all(later < 1.01 * earlier for earlier, later in pairwise(errors))


def test_weights_decide_between_rows_that_disagree():
    x = np.tile(np.linspace(0, 10, 100), 2)
    table = {"x": x, "y": np.append(x[:100], 10 - x[:100])}
    for weights, answer in (([50, 1], 9), ([1, 50], 1)):
        data = dataset(table, weights=np.repeat(weights, 100).astype(float))
        system = fmltool.System.of(fit(Task(data), GeneticOptions(generations=5)).system)
        assert system(x=9)["y"] == pytest.approx(answer, abs=0.5)


def test_several_targets_share_the_terms_and_the_rule_limit():
    table = waves(400, 0)
    table["z"] = np.cos(table["a"] / 3) / 1000
    result = fmltool.learn(table, target=["y", "z"], generations=8, rules=20)
    assert len(result.system.rules) <= 22
    scores = result.scores["train"]["after"]
    assert all(scores[name].rmse < 0.3 * table[name].std() for name in "yz")


def test_held_back_rows_choose_the_size_and_terms_are_as_many_as_asked():
    result = fmltool.learn(waves(500, 0), generations=3, validation=0.3, terms=3)
    assert result.scores["train"]["after"]["y"].rmse < 0.9
    assert [term.name for term in result.system.inputs[2].terms] == ["low", "medium", "high"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rising": "ward"}, "no numeric input"),
        ({"rising": "age", "falling": "age"}, "both rising and falling"),
        ({"symmetric": True}, "need a system"),
        ({"freeze": "agee"}, "did you mean 'age'"),
    ],
)
def test_impossible_requests_are_explained(options, message):
    with pytest.raises(LearningError, match=message):
        fmltool.learn(patients(50, 0)[0], **options)


@pytest.mark.parametrize("is_class", [True, False])
def test_the_gradient_is_that_of_the_loss(is_class):
    random = np.random.default_rng(0)
    strengths = np.vstack([np.ones(200), random.random((5, 200))]).astype(np.float32)
    positions, weights = np.array([-2.0, -1, 0, 1, 2]), random.uniform(0.5, 2, 200)
    inference = Centroid(random.normal(size=200), weights, positions, 1, 1)
    votes = Votes(strengths, np.array([2, 1, 3, 1, 2, 3]), random.uniform(0.5, 2, 6), positions)
    if is_class:
        inference = Softmax(random.integers(4, size=200), 4, weights)

    def cost(step):
        moved = inference.moved(votes, step)
        sums = inference.channels(moved) @ strengths
        return inference.losses(sums) + inference.prior(moved.weights)

    gradient = inference.slopes(votes).gradient
    steps = 0.02 * np.eye(len(gradient))
    numeric = [(cost(step) - cost(-step)) / 0.04 for step in steps]
    assert numeric == pytest.approx(gradient, rel=0.02, abs=0.02)


@pytest.mark.parametrize(
    ("low", "high", "number"),
    [(17.2, 23, 20), (0.0412, 0.0449, 0.043), (-8, 3, 0), (-1260, -1240, -1250), (7.3, 7.3, 7.3)],
)
def test_the_roundest_number(low, high, number):
    assert roundest(low, high) == number


def test_rules_from_a_small_table_conclude_about_the_mean_of_their_rows():
    distances = []
    for seed in range(4):
        a, b, c, noise = np.random.default_rng(seed).normal(size=(4, 100))
        table = {"a": a, "b": b, "c": c, "y": np.exp((a + b + c + noise) / 3)}
        system = fmltool.learn(table, generations=5).system
        for rule, strengths in zip(system.rules, system.strengths(table).T, strict=True):
            (concluded,) = system.outputs[0].term(rule.conclusions[0].term).shape.parameters
            mean = np.average(table["y"], weights=strengths)
            distances.append(abs(concluded - mean) / table["y"].std())
    assert np.mean(distances) < 0.75
