"""Tuning never leaves a place where no rule fires, if one fired there before."""

from dataclasses import replace

import numpy as np
import pytest
from random_systems import drifted, random_task

import fmltool
from fmltool import Input, Output, model
from fmltool.checks.coverage import outlines_of
from fmltool.learning.genetic.coverage import Anchors, Coverage
from fmltool.learning.genetic.fitness import answered

WORDS = ["NB", "NS", "ZE", "PS", "PB"]
TABLE = {
    (a, b): f"if e is {a} and de is {b} then u is {WORDS[min(max(i + j - 2, 0), 4)]}"
    for i, a in enumerate(WORDS)
    for j, b in enumerate(WORDS)
}


def controller(without=(), more=()):
    variables = [Input("e", (-1, 1), WORDS), Input("de", (-1, 1), WORDS)]
    rules = [rule for cell, rule in TABLE.items() if cell not in without]
    return fmltool.build([*variables, Output("u", (-1, 1), WORDS)], [*rules, *more])


def lost_points(start, tuned):
    """Points at and between all corners of both systems, so that no sliver is missed."""
    axes = []
    for old, new in zip(start.inputs, tuned.inputs, strict=True):
        knots = [each.xs for v in (old, new) for each in outlines_of(v).values()]
        knots = np.unique(np.concatenate([old.span, *knots]).clip(*old.span))
        axes.append(np.concatenate([knots, (knots[1:] + knots[:-1]) / 2]))
    rows = answered(start, np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)))
    return len(rows) - len(answered(tuned, rows))


def sparse_task(seed):
    """A grid with cells missing, and some rules that are short, negated, or joined otherwise."""
    system, data = random_task(seed)
    random = np.random.default_rng(seed)
    if seed % 2:  # a regular partition, on which only a few feet are anchored
        inputs = [Input(v.name, v.domain, [t.name for t in v.terms]) for v in system.inputs]
        regular = fmltool.build([*inputs, Output("z", (0, 1), ["a", "b"])], [])
        system = system.with_variables(*regular.inputs)
    oddness, rules = random.choice([0, 0.3]), {}
    for rule in system.rules:
        first, second = rule.conditions
        variants = [
            replace(rule, conditions=(first,)),
            replace(rule, connector="or"),
            replace(rule, conditions=(replace(first, modifier="not"), second)),
            replace(rule, conditions=(replace(first, modifier="very"), second)),
            replace(rule, and_method="BDIF"),
        ]
        rule = variants[random.integers(5)] if random.random() < oddness else rule
        if not rules or random.random() < 0.75:
            rules[rule.conditions] = rule
    return replace(system, rule_bases=(model.RuleBase(tuple(rules.values())),)), data


@pytest.mark.parametrize("seed", range(30))
def test_no_candidate_loses_coverage(seed):
    start, candidates = drifted(*sparse_task(seed), seed, rounds=2)
    assert [lost_points(start, candidate) for candidate in candidates] == [0] * 6
    assert candidates[-1].variables != start.variables


def test_a_complete_table_leaves_its_terms_free_and_needs_every_rule():
    coverage = Coverage(controller())
    assert coverage.anchors == Anchors()
    assert not any(map(coverage.is_redundant, range(25)))


def test_only_the_feet_around_a_missing_cell_are_anchored():
    anchors = Coverage(controller(without=[("ZE", "PB")])).anchors
    assert anchors == Anchors(left={("e", "PS")}, right={("e", "NS"), ("de", "PS")})


def test_of_two_rules_for_one_cell_either_may_go_but_not_both():
    coverage = Coverage(controller(more=["if e is NB and de is NB then u is PB"]))
    assert coverage.release(0) and not coverage.release(25)


def wants_no_force_at_rest(system):
    return -abs(system(e=0.9, de=0.9)["u"]) + abs(system(e=0.5, de=0)["u"] - 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_under_a_loss_rules_keep_their_conditions(tune, seed):
    start = controller()
    tuned = tune(system=start, loss=wants_no_force_at_rest, generations=15, seed=seed).system
    assert [rule.conditions for rule in tuned.rules] == [rule.conditions for rule in start.rules]
    assert wants_no_force_at_rest(tuned) < wants_no_force_at_rest(start)
    assert lost_points(start, tuned) == 0


def rows_near_rest():
    e, de = np.random.default_rng(0).normal(0, 0.2, (2, 300)).clip(-1, 1)
    return {"e": e, "de": de, "u": np.tanh(3 * e) / 2}


@pytest.mark.parametrize("without", [(), [("ZE", "ZE"), ("PB", "PB")]])
def test_rules_that_the_rows_do_not_need_stay(tune, without):
    start = controller(without)
    assert lost_points(start, tune(rows_near_rest(), system=start).system) == 0


def test_a_rule_limit_drops_redundant_rules_first_and_says_when_it_costs_coverage(tune):
    start = controller(more=["if e is PS then u is PB", "if e is NS then u is NB"])
    enough = tune(rows_near_rest(), system=start, rules=25, generations=5)
    assert lost_points(start, enough.system) == 0
    assert enough.notes == ("dropped 2 of the 27 rules to keep within the limit",)
    too_few = tune(rows_near_rest(), system=start, rules=10, generations=5)
    assert len(too_few.system.rules) <= 10 and "no rule may fire" in too_few.notes[0]


def test_a_chain_keeps_its_later_rules_firing(tune):
    words = ["low", "medium", "high"]
    variables = [Input("x", (0, 1), words), *(Output(name, (0, 1), words) for name in "yz")]
    rules = [f"if x is {word} then y is low" for word in words] + ["if y is low then z is high"]
    start, xs = fmltool.build(variables, rules), np.linspace(0, 0.3, 50)
    tuned = tune({"x": xs, "y": 3 * xs}, system=start, target="y").system
    rows = np.linspace(0, 1, 2000)[:, np.newaxis]
    assert len(answered(start, rows)) == 2000
    assert len(answered(tuned, rows)) > 1990  # chains are checked on sampled inputs
