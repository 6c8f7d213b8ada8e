"""What makes learned rules readable holds on generated tables, judged by the saved system."""

import warnings
from itertools import combinations

import numpy as np
import pytest

import fmltool

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

MAKERS = [
    lambda random, n: random.normal(random.normal(0, 50), 10.0 ** random.integers(-3, 3), n),
    lambda random, n: random.lognormal(3, 1.5, n),
    lambda random, n: random.poisson(1.5, n).astype(float),
    lambda random, n: random.integers(2, size=n) * 5.0,
    lambda random, n: (random.random(n) < 0.3) * random.exponential(900, n).round(),
    lambda random, n: 1.7e9 + random.uniform(0, 1e4, n).round(),
    lambda random, n: np.where(random.random(n) < 0.15, np.nan, random.uniform(0, 90, n).round(1)),
    lambda random, n: random.choice(list("abcdefghi")[: random.integers(2, 10)], n),
    lambda random, n: random.choice(np.array(["red", "green", "blue", None]), n),
    lambda random, n: random.random(n) < 0.4,
]


def generated(seed):
    """Columns of every kind, and a target that is a skewed number or a class, one of them rare."""
    random = np.random.default_rng(seed)
    rows = int(random.choice([40, 150, 600]))
    kinds = random.integers(len(MAKERS), size=random.integers(2, 7))
    table = {f"x{n}": MAKERS[kind](random, rows) for n, kind in enumerate(kinds)}
    effects = []
    for column in table.values():
        keys = np.nan_to_num(column) if column.dtype == float else column.astype(str)
        values, ranks = np.unique(keys, return_inverse=True)
        effects.append(np.sin(random.uniform(1, 5) * ranks / len(values)) * random.normal(0, 2))
    score = sum(effects) + effects[0] * effects[1] + random.normal(0, 0.5, rows)
    if seed % 2:
        return table | {"y": np.exp(score / (2 * score.std())) * 100}
    cuts = np.quantile(score, [0.4, 0.97][: 1 + seed // 2 % 2])
    return table | {"y": np.array(["cold", "warm", "hot"])[np.searchsorted(cuts, score)]}


def learned(table, folder, **options):
    fmltool.learn(table, **{"generations": 6, **options}).system.save(folder / "learned.fml")
    return fmltool.load(folder / "learned.fml")


def is_base(rule):
    return rule.conditions[0].modifier == "any"


def assert_short(system, rules=30, conditions=3):
    antecedents = [frozenset(rule.conditions) for rule in system.rules if not is_base(rule)]
    assert len(set(antecedents)) == len(antecedents) <= rules
    assert all(len(each) <= conditions for each in antecedents)
    bases = [rule.conclusions for rule in system.rules if is_base(rule)]
    assert len(set(bases)) == len(bases)


def assert_true_names(system, table):
    for name, by_term in system.degrees(table).items():
        column = table.get(name)
        if column is None or column.dtype != float:
            continue
        degrees = np.array([by_term[t.name] for t in system.by_name[name].terms])
        assert degrees[0, np.nanargmin(column)] == degrees[-1, np.nanargmax(column)] == 1
        words = [row for term, row in zip(by_term, degrees, strict=True) if term[:3] != "at_"]
        assert np.sum(words, axis=0) == pytest.approx(1)
        middles = np.array(words) @ np.where(np.isnan(column), np.nanmedian(column), column)
        assert (np.diff(middles / np.sum(words, axis=1)) > 0).all()
        assert all(abs(a - b).max() > 0.5 for a, b in combinations(degrees, 2))
        if len(np.unique(column)) == 2:
            assert list(by_term) == [f"{value:g}" for value in np.unique(column)]


def assert_true_rules(system, table):
    (output,), target = system.outputs, table["y"]
    for rule, strengths in zip(system.rules, system.strengths(table).T, strict=True):
        term = output.term(rule.conclusions[0].term)
        if not output.classes:
            assert target.min() <= term.shape.position <= target.max()
        if is_base(rule):
            continue
        assert strengths.sum() >= 5
        if output.classes:
            is_class = target == term.name
            assert np.average(is_class, weights=strengths) >= is_class.mean()
        elif term.name != "medium":
            rows_side = np.average(target, weights=strengths) - target.mean()
            assert rows_side * (term.shape.position - target.mean()) >= 0


@pytest.mark.parametrize("seed", range(16))
def test_rules_are_short_and_true_and_so_are_their_names(seed, tmp_path):
    table = generated(seed)
    system = learned(table, tmp_path, seed=seed)
    assert_short(system)
    assert_true_names(system, table)
    assert_true_rules(system, table)
    assert all(answer == answer and answer is not None for answer in system.predict(table)["y"])
    assert not [
        each
        for each in fmltool.validate(tmp_path / "learned.fml", strict=True)
        if each.severity == "error"
    ]


@pytest.mark.parametrize("seed", [3, 4])
def test_tighter_limits_hold(seed, tmp_path):
    assert_short(learned(generated(seed), tmp_path, rules=4, max_conditions=1), 4, 1)


def test_rules_from_a_sample_are_true_of_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("fmltool.learning.short_rules.settings.SEARCH_ROWS", 60)
    for seed in range(4):
        table = generated(seed)
        assert_true_rules(learned(table, tmp_path), table)


def test_a_rare_class_gets_a_rule(tmp_path):
    x = np.random.default_rng(0).uniform(0, 100, 2000).round(1)
    labels = np.where(x < 50, "small", "large")
    labels[np.argsort(x)[-3:]] = "huge"
    rules = learned({"x": x, "y": labels}, tmp_path).rules
    assert {r.conclusions[0].term for r in rules if not is_base(r)} == {"small", "large", "huge"}


def test_corners_are_round_and_follow_skewed_data(tmp_path):
    x = np.random.default_rng(0).lognormal(7, 1.2, 3000)
    system = learned({"x": x, "y": np.where(x > 1000, "dear", "cheap")}, tmp_path)
    corners = {corner for term in system.inputs[0].terms for corner in term.shape.positions}
    assert all(float(f"{corner:.3g}") == corner for corner in corners)
    assert np.median(list(corners)) < x.mean()
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert system(x=100 * x.max())["y"] == "dear"
    assert "outside" in str(caught[0].message)


@pytest.mark.parametrize("seed", range(4))
def test_rising_and_falling_hold_on_random_pairs(seed, tmp_path):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(0, 10, (3, 400))
    score = a + 3 * np.sin(a) - b * (c > 5) + 2 * np.cos(b) + random.normal(size=400)
    table = {"a": a, "b": b, "c": c, "y": score if seed % 2 else np.where(score > 3, "yes", "no")}
    system = learned(table, tmp_path, rising="a", falling="b")

    def output(rows):
        return system.predict(rows)["y"] if seed % 2 else system.class_scores(rows)["y"]["yes"]

    rows = random.uniform(-1, 11, (3000, 3))
    for direction in ([1, 0, 0], [0, -1, 0]):
        change = output(rows + random.exponential(2, (3000, 1)) * direction) - output(rows)
        assert change.min() > -1e-9 and change.mean() > 0.01
