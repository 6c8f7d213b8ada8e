"""The search for inputs that fire no rule."""

import itertools
import random

import numpy as np
import pytest
from checks.documents import X, Y, Z, clauses, document, rule, shape, variable

from fmltool import formats
from fmltool.engine import Engine, Flag

UNCOVERED = "no-rule-fires"
GRID = ["x low, y cold", "x low, y hot", "x high, y cold", "x high, y hot"]


def test_a_missing_rule_gives_its_region_and_a_round_example(check):
    (found,) = check(document([X, Y, Z], map(rule, GRID[:3])), UNCOVERED)
    assert found.message == (
        "no rule for 'z' fires where 6 <= x <= 10 and 3 <= y <= 10; for example x=8 y=6"
    )
    assert found.example == {"x": 8, "y": 6}


@pytest.mark.parametrize(
    "rules",
    [
        map(rule, GRID),
        [rule("x low, y cold", attributes='connector="or"'), rule("x high, y hot")],
        [rule("x low"), rule("x not low")],
        [rule("x low", otherwise="z large")],
        [rule("x any low")],
    ],
)
def test_covering_rules(check, rules):
    assert {each.code for each in check(document([X, Y, Z], rules))} <= {
        "unused-term",
        "unused-variable",
    }


@pytest.mark.parametrize(
    ("low", "high", "region"),
    [
        ((0, 0, 1, 1 / 3 + 1), (1 / 3 + 1, 2, 10, 10), "x = 1.3333333333333333"),
        ((0, 0, 5, 5), (5.000001, 5.000001, 10, 10), "5 < x < 5.000001"),
        ((0, 0, 5, 5), (6, 7, 10, 10), "5 < x <= 6"),
    ],
)
def test_the_narrowest_regions_are_found(check, low, high, region):
    text = document([variable("x", low=low, high=high), Z], [rule("x low"), rule("x high")])
    (found,) = check(text, UNCOVERED)
    assert f"where {region};" in found.message


def test_a_gaussian_always_fires(check):
    text = document([variable("x", narrow=(0, 0.001)), Z], [rule("x narrow")])
    assert check(text, UNCOVERED) == []


def test_each_output_has_its_own_rules(check):
    w = variable("w", 'type="output"', some=(0, 5, 10))
    (found,) = check(
        document([X, Z, w], [rule("x low", "z small, w some"), rule("x high")]), UNCOVERED
    )
    assert found.message.startswith("no rule for 'w' fires where 6 <= x <= 10")


def test_aggregated_terms_are_searched_exactly(check):
    both = f"""<aggregatedFuzzyVariable name="both"><aggregatedFuzzyTerm name="mild">
        <or>{clauses("x low, y cold")}</or></aggregatedFuzzyTerm></aggregatedFuzzyVariable>"""
    found = check(document([X, Y, both, Z], [rule("both mild")]))
    assert [each.example for each in found if each.code == UNCOVERED] == [{"x": 8, "y": 6}]
    assert "partial-search" not in {each.code for each in found}


def test_a_norm_that_cuts_off_weak_degrees_is_sampled(check):
    x, y = (variable(name, **{f"{name}_any": (-5, 5, 15)}) for name in "xy")
    found = check(document([x, y, Z], [rule("x x_any, y y_any", attributes='andMethod="DRS"')]))
    assert {UNCOVERED, "partial-search"} <= {each.code for each in found}


def test_a_chain_is_sampled(check):
    w = variable("w", 'type="output"', some=(0, 5, 10))
    rules = [rule("x low"), rule("x high", "z large"), rule("z small", "w some")]
    (found,) = check(document([X, Z, w], rules), UNCOVERED)
    assert "'w'" in found.message
    assert found.example["x"] >= 5


def test_a_long_search_stops_and_says_so(check, monkeypatch):
    for allowance in ("_SPARE_STEPS", "_LEAST_STEPS", "_STEPS_PER_BOX"):
        monkeypatch.setattr(f"fmltool.checks.regions.{allowance}", 0)
    (found,) = check(document([X, Y, Z], map(rule, GRID)), "partial-search")
    assert found.severity == "note"
    assert "was partial: there are too many combinations" in found.message


def test_many_inputs(check):
    names = [f"x{number}" for number in range(60)]
    inputs = [variable(n, **{f"{n}a": (0, 0, 4, 6), f"{n}b": (4, 6, 10, 10)}) for n in names]
    rng = random.Random(0)
    rules = [rule(", ".join(f"{n} {n}{rng.choice('ab')}" for n in names)) for _ in range(10)]
    found = check(document([*inputs, Z], rules))
    assert all(len(each.example) == 60 for each in found if each.code == UNCOVERED)
    assert {UNCOVERED, "partial-search"} <= {each.code for each in found}


def random_document(rng):
    def random_shape():
        kind, count = rng.choice(
            [("trapezoid", 4), ("triangular", 3), ("rectangular", 2), ("s", 2), ("z", 2)]
        )
        return shape(*sorted(rng.sample(range(-2, 13), count)), kind=kind)

    def random_rule():
        hedges = ["", "", "not", "very", "slightly", "above"]
        names = rng.choices("xy", k=rng.randint(1, 3))
        conditions = [f"{n} {rng.choice(hedges)} {n}{rng.randrange(3)}" for n in names]
        return rule(", ".join(conditions), attributes=f'connector="{rng.choice(["and", "or"])}"')

    inputs = [variable(n, **{f"{n}{k}": random_shape() for k in range(3)}) for n in "xy"]
    return document([*inputs, Z], [random_rule() for _ in range(rng.randint(1, 5))])


@pytest.mark.parametrize("seed", range(60))
def test_the_search_agrees_with_trying_every_cell(check, tmp_path, seed):
    found = check(random_document(random.Random(seed)))
    system = formats.load(tmp_path / "system.fml")
    engine = Engine(system)
    # All knots are whole numbers, so the halves visit every cell.
    rows = np.array(list(itertools.product(np.arange(21) / 2, repeat=2)))
    strengths = engine.trace(rows).strengths
    regions = [each for each in found if each.code == UNCOVERED]
    assert bool(regions) == (strengths == 0).all(axis=0).any()
    for region in regions:
        assert engine.evaluate(engine.rows_of(region.example)).flags[0] & Flag.NO_RULE_FIRES
    dead = [rule.line for rule, row in zip(system.rules, strengths, strict=True) if not row.any()]
    assert [each.line for each in found if each.code == "dead-rule"] == dead
