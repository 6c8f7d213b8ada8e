import random
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from places import EVALUATING_PROBES, SAMPLES

import fmltool
from fmltool import Input, Linear, Output, TskOutput, model
from fmltool.checks.coverage import find_gaps
from fmltool.errors import LearningError
from fmltool.learning.genetic.tuning import fit
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset, Progress, Task

XS = np.linspace(0, 10, 101)
WORDS = ["low", "medium", "high"]
RISING = [f"if x is {word} then y is {word}" for word in WORDS]


def line(rules=RISING, terms=WORDS, **output):
    return fmltool.build([Input("x", (0, 10), terms), Output("y", (0, 10), WORDS, **output)], rules)


def rows_from(system, xs=XS):
    return {"x": xs, **system.predict({"x": xs})}


def mse(answers, right):
    return np.mean(np.square(answers - right))


def error(result, stage, target="y"):
    return result.scores["train"][stage][target].rmse


def test_tuning_lowers_the_error_and_the_best_never_rises(tune, tipper, tips):
    result = tune(tips, system=tipper)
    assert error(result, "after", "tip") < 0.6 * error(result, "before", "tip")
    assert len(result.history) == 41
    assert all(later.best <= earlier.best for earlier, later in pairwise(result.history))
    assert all(step.best <= step.mean <= step.worst for step in result.history)


def test_evolution_works_without_refinement(tune, tipper, tips):
    result = tune(tips, system=tipper, refine=False)
    assert error(result, "after", "tip") < 0.8 * error(result, "before", "tip")


def test_with_both_rates_at_zero_no_child_differs_from_its_parent(tune, tipper, tips):
    result = tune(tips, system=tipper, refine=False, crossover_rate=0, mutation_rate=0)
    assert len({step.best for step in result.history}) == 1


def test_a_perfect_start_comes_back_unchanged(tune):
    system = line()
    assert tune(rows_from(system), system=system).system == system


def test_tuned_numbers_are_short(tune, tipper, tips):
    tuned = tune(tips, system=tipper).system
    numbers = [x for v in tuned.variables for term in v.terms for x in term.shape.parameters]
    assert all(x == round(x, 2) for x in numbers)


def test_a_contradicted_consequent_is_changed(tune):
    wrong = line([*RISING[:2], "if x is high then y is low"])
    tuned = tune(rows_from(line()), system=wrong, tune="rules").system
    assert list(map(str, tuned.rules)) == RISING
    assert tuned.variables == wrong.variables


def test_a_rule_is_created_for_rows_that_none_covers(tune):
    tuned = tune(rows_from(line()), system=line(RISING[:2]), tune="rules").system
    assert list(map(str, tuned.rules)) == RISING
    assert tuned.rules[2].name == "rule3"


def test_a_rule_that_does_not_help_is_dropped(tune):
    cluttered = line([*RISING, "if x is not low then y is low"])
    tuned = tune(rows_from(line()), system=cluttered, tune="rules").system
    assert list(map(str, tuned.rules)) == RISING


def test_what_the_rows_do_not_reach_is_left_as_the_author_wrote_it(tune):
    xs = XS[XS < 4]
    tuned = tune({"x": xs, "y": 2 + xs / 2}, system=line()).system
    assert tuned.rules[2] == line().rules[2]
    assert tuned(x=10)["y"] > 6


def test_only_weights_change_when_only_they_are_tuned(tune, tipper, tips):
    tuned = tune(tips, system=tipper, tune=["weights"]).system
    assert [v.terms for v in tuned.variables] == [v.terms for v in tipper.variables]
    assert tuple(replace(rule, weight=1) for rule in tuned.rules) == tipper.rules
    assert 0 < min(rule.weight for rule in tuned.rules) < 1


def test_frozen_parts_stay(tune, tipper, tips):
    tuned = tune(tips, system=tipper, freeze=["food", "tip.cheap", "rule2"]).system
    assert tuned.by_name["food"] == tipper.by_name["food"]
    assert tuned.by_name["tip"].term("cheap") == tipper.by_name["tip"].term("cheap")
    assert tipper.rules[1] in tuned.rules
    assert tuned.by_name["service"] != tipper.by_name["service"]


def test_the_rule_limit_holds_even_below_the_starting_count(tune, tipper, tips):
    assert len(tune(tips, system=tipper, rules=2).system.rules) <= 2


GAPPY = {"low": (1, 2, 3), "medium": (4, 5, 6), "high": (6, 10, 10)}


def test_gaps_are_closed_and_the_user_is_told(tune):
    result = tune(rows_from(line()), system=line(terms=GAPPY), generations=0)
    assert find_gaps(result.system.by_name["x"]) == []
    assert "closed the gap in x from 0 to 1 and from 3 to 4 and at 6" in result.notes


def test_a_frozen_gap_stays(tune):
    result = tune(rows_from(line()), system=line(terms=GAPPY), freeze="x")
    assert find_gaps(result.system.by_name["x"]) == [(0, 1), (3, 4), (6, 6)]
    assert any("frozen" in note for note in result.notes)


def test_covers_that_the_author_meant_are_left_alone(tune):
    x, y = line().variables
    meant = (
        model.Term("whatever", model.Trapezoid(0, 0, 10, 10)),
        model.Term("not_tiny", model.Triangle(0, 0, 1), complement=True),
    )
    system = line().with_variables(replace(x, terms=x.terms + meant), y)
    tuned = tune({"x": XS, "y": 2 + XS**2 / 16}, system=system).system
    assert tuned.by_name["x"].terms[3:] == meant
    assert tuned.by_name["x"].terms[:3] != x.terms


def test_an_unset_default_becomes_the_mean_where_rules_can_be_silent(tune):
    xs = XS[XS < 4]
    result = tune({"x": xs, "y": 3 + xs / 4}, system=line(RISING[:1]), tune="terms")
    with pytest.warns(fmltool.FmlWarning, match="no rule"):
        assert result.system(x=10)["y"] == pytest.approx(3.49, abs=0.02)


def test_tsk_coefficients_are_recovered(tune):
    def build(low, high):
        output = TskOutput("y", {"low": low, "high": high})
        return fmltool.build([Input("x", (0, 10), ["low", "high"]), output], RISING[::2])

    truth = build(Linear(2, x=-1.5), 40)
    result = tune(rows_from(truth), system=build(Linear(0, x=0.1), 1), freeze="x", tune="terms")
    low, high = result.system.outputs[0].terms
    assert (low.coefficients, high.coefficients) == (pytest.approx((2, -1.5), abs=0.03), (40,))


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
@pytest.mark.parametrize("path", EVALUATING_PROBES, ids=lambda path: path.stem)
def test_every_system_that_evaluates_can_be_tuned(path, tmp_path):
    system = fmltool.load(path)
    spans = [getattr(system.by_name[name], "span", (0, 10)) for name in system.input_names]
    rows = np.random.default_rng(0).uniform(*np.transpose(spans), size=(24, len(spans)))

    def answers(candidate):
        return np.column_stack(list(candidate.predict(rows).values()))

    def kinds(candidate):
        terms = (term for v in candidate.variables for term in getattr(v, "terms", ()))
        return [type(getattr(term, "shape", term)) for term in terms]

    targets = 0.9 * np.nan_to_num(answers(system)) + rows[:, :1] / 20
    data = Dataset(system.input_names, system.output_names, rows, targets)
    result = fit(Task(data, system), GeneticOptions(generations=2, population=6, refine=False))
    result.system.save(tmp_path / "tuned.fml")
    saved = fmltool.load(tmp_path / "tuned.fml")
    after, before = (mse(np.nan_to_num(answers(s)), targets) for s in (saved, result.start))
    assert after <= before
    assert kinds(saved) == kinds(system)


def test_several_outputs_in_different_units_all_improve(tune):
    outputs = [Output("y", (0, 100), WORDS), Output("z", (-0.001, 0.001), WORDS)]
    start = replace(fmltool.build([*line().inputs, *outputs], RISING), rule_bases=())
    result = tune({"x": XS, "y": XS**2, "z": np.sin(XS / 2) / 1000}, system=start)
    assert all(error(result, "after", name) < error(result, "before", name) for name in "yz")


def test_a_system_without_rules_keeps_its_words_and_gains_rules(tune):
    empty = replace(line(), rule_bases=())
    tuned = tune(rows_from(line()), system=empty, tune="rules").system
    assert list(map(str, tuned.rules)) == RISING


def test_a_classifier_is_tuned(tune):
    labels = np.where(XS < 2, "small", "large")
    output = Output("y", (0, 3), {"small": 1, "large": 2}, defuzzifier="LM")
    rules = ["if x is low then y is small", "if x is high then y is large"]
    start = fmltool.build([Input("x", (0, 10), ["low", "high"]), output], rules)
    result = tune({"x": XS, "y": labels}, system=start)
    scores = result.scores["train"]
    assert scores["before"]["y"].accuracy < 0.75 and scores["after"]["y"].accuracy > 0.97
    assert result.system.outputs == start.outputs


@pytest.mark.parametrize("method", ["nefclass", "nefclass-m"])
def test_a_learned_classifier_gets_no_worse(tune, method):
    start = fmltool.learn(SAMPLES / "fruit.csv", method=method).system
    result = tune(SAMPLES / "fruit.csv", system=start, generations=10)
    scores = result.scores["train"]
    assert scores["after"]["fruit"].accuracy >= scores["before"]["fruit"].accuracy
    assert result.system.outputs == start.outputs


def test_a_seed_gives_one_result_on_any_threads_and_leaves_global_state_alone(tune, tips):
    states = random.getstate(), np.random.get_state()[1].tolist()
    many = {name: np.tile(column, 8) for name, column in tips.items()}
    one, two, other = (
        tune(many, generations=20, threads=threads, seed=seed).system
        for threads, seed in ((1, 5), (3, 5), (1, 6))
    )
    assert one == two != other
    assert states == (random.getstate(), np.random.get_state()[1].tolist())


def test_stopping_gives_the_best_so_far(tipper, tips):
    def stop_early(step, _):
        progress.stopped = step.generation == 5

    progress = Progress(on_step=stop_early)
    rows = np.column_stack(list(tips.values()))
    data = Dataset(("food", "service"), ("tip",), rows[:, :2], rows[:, 2:])
    tuned = fit(Task(data, tipper, progress=progress), GeneticOptions(generations=10_000)).system
    assert len(progress.history) == 7
    after, before = (mse(each.predict(tips)["tip"], tips["tip"]) for each in (tuned, tipper))
    assert after < before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freeze": "servce"}, "did you mean 'service'"),
        ({"tune": "weight"}, "did you mean 'weights'"),
        ({"population": 1}, "population must be from 2 to 10,000, not 1"),
        ({"mutation_rate": 1.5}, "mutation_rate must be from 0 to 1, not 1.5"),
        ({"terms": 5}, "has its own"),
        ({"tune": "terms", "freeze": ["food", "service", "tip"]}, "nothing to tune"),
        ({"tune": "terms", "rules": 2}, "cannot come down to 2 rules"),
    ],
)
def test_impossible_requests_are_explained(tune, tipper, tips, options, message):
    with pytest.raises(LearningError, match=message):
        tune(tips, system=tipper, **options)
