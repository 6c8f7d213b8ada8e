"""Firing: the order of rules, the sparse walk, underflow, and versions for tuning."""

from dataclasses import replace

import numpy as np
import pytest
from places import EVALUATING_PROBES, WORKLOADS, right_values

import fmltool
from fmltool import System
from fmltool.engine import Engine, Variants, rules as rule_steps
from fmltool.model import (
    Classes,
    Clause,
    FuzzyVariable,
    Gaussian,
    RisingGaussian,
    Rule,
    RuleBase,
    Singleton,
    Term,
    Triangle,
    TskTerm,
    TskVariable,
    TsukamotoVariable,
)

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
CONSTANTS = TskVariable("y", (TskTerm("t0", (0.0,), 0), TskTerm("t1", (1.0,), 0)))


@pytest.mark.parametrize(
    "path", [*EVALUATING_PROBES, WORKLOADS / "tsk-32.fml"], ids=lambda p: p.stem
)
def test_the_order_of_rules_never_matters(path):
    system, table, random = fmltool.load(path), right_values(path), np.random.default_rng(0)
    bases = [replace(b, rules=tuple(random.permutation(b.rules))) for b in system.rule_bases]
    shuffled = replace(system, rule_bases=tuple(reversed(bases))).predict(table)
    for name, values in system.predict(table).items():
        assert shuffled[name] == pytest.approx(values, abs=1e-12)


def sparse_system(random, method, output):
    terms = tuple(Term(f"t{k}", Triangle(k - 1, k, k + 1)) for k in range(4))
    inputs = tuple(FuzzyVariable(f"x{i}", terms, (0, 3)) for i in range(4))
    rules = tuple(
        Rule(
            tuple(
                Clause(f"x{i}", f"t{random.integers(4)}", random.choice([None] * 6 + ["not"]))
                for i in random.permutation(4)[: random.integers(1, 5)]
            ),
            (Clause("y", f"t{random.integers(2)}"),),
            weight=random.uniform(),
        )
        for _ in range(40)
    )
    kind = "tsk" if output is CONSTANTS else "mamdani"
    return System((*inputs, output), (RuleBase(rules, kind, and_method=method),))


SETS = FuzzyVariable(
    "y", (Term("t0", Triangle(0, 1, 3)), Term("t1", Triangle(1, 3, 4))), (0, 4), is_output=True
)


@pytest.mark.parametrize("method", ["MIN", "PROD"])
@pytest.mark.parametrize("output", [CONSTANTS, SETS, replace(SETS, accumulation="PROBOR")])
def test_walking_and_firing_every_rule_agree(method, output, monkeypatch):
    random = np.random.default_rng(1)
    system, rows = sparse_system(random, method, output), random.uniform(0, 3, (200, 4))
    results = []
    for cost in (0, np.inf):
        monkeypatch.setattr(rule_steps, "_STEP_IN_A_BLOCK", cost)
        results.append(Engine(system).evaluate(rows).values)
    assert results[0] == pytest.approx(results[1], abs=1e-12)
    assert np.ptp(results[0]) > 0.1


@pytest.mark.parametrize("method", ["MIN", "PROD"])
@pytest.mark.parametrize("output", [CONSTANTS, SETS, replace(SETS, defuzzifier="COA")])
def test_a_version_evaluates_like_the_system_that_it_stands_for(method, output):
    random = np.random.default_rng(2)
    system, rows = sparse_system(random, method, output), random.uniform(0, 3, (50, 4))
    variants = Variants(system, conditions=range(20))
    versions = np.tile(variants.numbers, (3, 1))
    for version in versions:
        for where in variants.terms.values():
            version[where] += random.uniform(-0.2, 0.2)
        version[list(variants.weights.values())] = random.choice([0, 0.5, 1], 40)
        version[list(variants.choices.values())] = random.integers(2, size=40)
        for (_, place), address in variants.conditions.items():
            version[address] = random.integers(-1 if place else 0, 4)
    for version, values in zip(versions, variants.evaluate(versions, rows).values, strict=True):
        assert values[0] == pytest.approx(variants.system_of(version).predict(rows)["y"], abs=1e-9)


def far_apart(output, connector="and", method="PROD", modifier=None, inputs=2):
    """Near 0.5, both terms have a degree of about e to the −1250."""
    terms = (Term("t0", Gaussian(0, 0.01)), Term("t1", Gaussian(1, 0.01)))
    variables = tuple(FuzzyVariable(f"x{i}", terms, (0, 1)) for i in range(inputs))
    rules = tuple(
        Rule(
            tuple(Clause(variable.name, term.name, modifier) for variable in variables),
            (Clause("y", term.name),),
            connector=connector,
            **{f"{connector}_method": method},
        )
        for term in terms
    )
    return System(
        (*variables, output), (RuleBase(rules, "tsk" if output is CONSTANTS else "mamdani"),)
    )


@pytest.mark.parametrize(
    ("connector", "method", "modifier", "power"),
    [
        ("and", "PROD", None, 2),
        ("and", "PROD", "very", 4),
        ("and", "MIN", None, 1),
        ("and", "MIN", "somewhat", 0.5),
        ("and", "EPROD", None, 2),
        ("and", "HPROD", None, 1),
        *(("or", method, None, 1) for method in ("MAX", "PROBOR", "BSUM", "ESUM", "HSUM")),
    ],
)
def test_strengths_that_underflow_still_give_their_average(connector, method, modifier, power):
    lead = (0.5001**2 - 0.4999**2) / (2 * 0.01**2)
    found = far_apart(CONSTANTS, connector, method, modifier)(x0=0.5001, x1=0.5001)
    assert found["y"] == pytest.approx(1 / (1 + np.exp(-power * lead)), abs=1e-9)


@pytest.mark.parametrize("inputs", [2, 400])
def test_strengths_that_underflow_still_give_their_class(inputs):
    terms = (Term("t0", Singleton(1)), Term("t1", Singleton(2)))
    options = {"accumulation": "BSUM", "defuzzifier": "LM", "classes": Classes(("no", "yes"), 0.6)}
    system = far_apart(FuzzyVariable("y", terms, (0, 3), is_output=True, **options), inputs=inputs)
    rows = np.repeat([[0.49], [0.5], [0.51], [np.nan]], inputs, axis=1)
    assert system.predict(rows)["y"].tolist() == ["no", None, "yes", None]
    assert system(dict.fromkeys(system.input_names, 0.51)) == {"y": "yes"}
    assert system.class_scores(rows[:3])["y"]["yes"] == pytest.approx([0, 0.5, 1])


def test_strengths_that_underflow_still_give_their_centroid():
    assert far_apart(SETS, method="MIN")(x0=0.51, x1=0.51)["y"] == pytest.approx(2.5)


@pytest.mark.parametrize("x", [3, 30, 60])
def test_a_tiny_tsukamoto_firing_is_inverted_at_its_true_strength(x):
    near = FuzzyVariable("x", (Term("t", Gaussian(0, 1)),), (0, 100))
    output = TsukamotoVariable("y", (Term("t", RisingGaussian(5, 1)),), (0, 10))
    rule = Rule((Clause("x", "t"),), (Clause("y", "t"),))
    assert System((near, output), (RuleBase((rule,), "tsukamoto"),))(x=x)["y"] == pytest.approx(
        5 - x
    )


@pytest.mark.parametrize(("activation", "right"), [("MIN", 15.5163), ("PROD", 1.2876)])
def test_a_tiny_firing_clips_at_its_true_strength(activation, right):
    near = FuzzyVariable("x", (Term("t", Gaussian(0, 1)),), (0, 100))
    output = FuzzyVariable("y", (Term("t", Gaussian(1, 1)),), (0, 100), is_output=True)
    base = RuleBase((Rule((Clause("x", "t"),), (Clause("y", "t"),)),), activation=activation)
    assert System((near, output), (base,))(x=30)["y"] == pytest.approx(right, abs=1e-3)
