import json
from dataclasses import replace

import pytest
from places import EVALUATING_PROBES, SAMPLES, corpus

import fmltool
from fmltool.model import Clause, FallingGaussian, Modifier, PointSet, Rule, Term
from fmltool.views.difference import compare

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
MOVED = {'param1="3" param2="8"': 'param1="3" param2="6.5"'}


@pytest.fixture(scope="module")
def tipper():
    return fmltool.load(SAMPLES / "tipper.fml")


def with_rules(system, rules, **methods):
    return replace(
        system, rule_bases=(replace(system.rule_bases[0], rules=tuple(rules), **methods),)
    )


def test_a_moved_term_and_the_largest_gap(tipper, tipper_with):
    moved = fmltool.load(tipper_with(MOVED))
    difference = compare(tipper, moved)
    (change,), (gap,) = difference.changes, difference.gaps
    assert (change.name, change.moved, change.share) == ("food: delicious", -1.5, 0.15)
    assert change.degree == pytest.approx(0.3)
    assert (gap.before, gap.after) == (tipper(gap.at)["tip"], moved(gap.at)["tip"])
    grid = [[food / 10, service / 10] for food in range(101) for service in range(101)]
    on_grid = abs(tipper.predict(grid)["tip"] - moved.predict(grid)["tip"]).max()
    assert gap.largest >= 0.99 * on_grid


def test_a_term_that_was_moved_and_renamed_leaves_its_rules_alone(tipper, tipper_with):
    difference = compare(tipper, fmltool.load(tipper_with(MOVED | {"delicious": "tasty"})))
    assert [(change.name, change.moved) for change in difference.changes] == [
        ("food: delicious", -1.5)
    ]
    assert difference.notes == ("renamed terms: delicious → tasty",)


def test_rules_that_changed_came_and_went(tipper):
    first, second, _ = tipper.rules
    new = Rule((Clause("food", "delicious"),), (Clause("tip", "average"),), name="new")
    changes = compare(tipper, with_rules(tipper, [new, replace(second, weight=0.5), first])).changes
    assert [(change.name, bool(change.before), bool(change.after)) for change in changes] == [
        ("rule2", True, True),
        ("rule3", True, False),
        ("new", False, True),
    ]


def test_base_rules_are_paired_by_their_conclusions_whatever_term_they_are_stored_on(tipper):
    def base(term, conclusion, weight):
        return Rule(
            (Clause("food", term, Modifier.ANY),), (Clause("tip", conclusion),), weight=weight
        )

    old = with_rules(tipper, [base("rancid", "cheap", 1), base("rancid", "generous", 1)])
    new = with_rules(tipper, [base("delicious", "generous", 0.5), base("delicious", "cheap", 0.2)])
    assert [(change.before, change.after) for change in compare(old, new).changes] == [
        ("ALWAYS tip is cheap", "ALWAYS tip is cheap WITH 0.2"),
        ("ALWAYS tip is generous", "ALWAYS tip is generous WITH 0.5"),
    ]


def test_a_dropped_condition_is_no_change_of_method(tipper):
    shorter = tipper.with_rules("if food is delicious then tip is generous", replacing="rule3")
    (change,) = compare(tipper, shorter).changes
    assert change.after == "IF food is delicious THEN tip is generous"


def test_a_repeated_rule_counts(tipper):
    (change,) = compare(tipper, with_rules(tipper, [*tipper.rules, tipper.rules[0]])).changes
    assert change.before is None


def test_a_method_is_one_change_for_all_its_rules():
    fan = fmltool.load(SAMPLES / "fan.fml")
    rules = [replace(rule, and_method="MIN") for rule in fan.rules]
    (change,) = compare(fan, with_rules(fan, rules)).changes
    assert (change.name, change.before, change.after) == (
        "methods of 4 rules",
        "and PROD",
        "and MIN",
    )


def test_order_names_and_spelling_do_not_count(tipper, tipper_with):
    renamed = fmltool.load(tipper_with({"rancid": "stale", "service": "staff", "rule1": "first"}))
    food = renamed.by_name["food"]
    as_points = Term("stale", PointSet(((2, 1), (7, 0))))
    other = renamed.with_variables(replace(food, terms=(food.terms[1], as_points)))
    other = with_rules(
        other, [replace(r, conditions=r.conditions[::-1]) for r in other.rules[::-1]]
    )
    difference = compare(tipper, replace(other, variables=other.variables[::-1]))
    assert difference.same
    assert difference.notes == (
        "renamed variables: service → staff",
        "renamed terms: rancid → stale",
        "the inputs are in another order",
    )


def test_reordered_inputs_change_a_tsk_system():
    fan = fmltool.load(SAMPLES / "fan.fml")
    temperature, humidity, speed = fan.variables
    difference = compare(fan, replace(fan, variables=(humidity, temperature, speed)))
    assert [change.part for change in difference.changes] == ["term"] * 4
    assert difference.gaps


def test_unrelated_systems(tipper):
    difference = compare(tipper, fmltool.load(SAMPLES / "fan.fml"))
    assert sum(change.part == "variable" for change in difference.changes) == 6
    assert "no output in common" in str(difference)


@pytest.mark.parametrize("suffix", [".fis", ".fcl", ".fll"])
def test_a_system_equals_its_copy_in_another_format(tipper, tmp_path, suffix):
    tipper.save(tmp_path / f"copy{suffix}")
    assert compare(tipper, fmltool.load(tmp_path / f"copy{suffix}")).same


@pytest.mark.parametrize(
    "path", EVALUATING_PROBES[::9] + corpus("evaluates")[::3], ids=lambda p: p.stem
)
def test_a_system_equals_its_strict_copy(path, tmp_path):
    system = fmltool.load(path)
    system.save(tmp_path / "copy.fml", strict=True)
    assert compare(system, fmltool.load(tmp_path / "copy.fml")).same


def test_another_format_may_rebuild_a_shape_but_not_change_it(tipper, tmp_path):
    food = tipper.by_name["food"]
    terms = (Term("rancid", FallingGaussian(2, 2)), food.terms[1])
    curved = tipper.with_variables(replace(food, terms=terms))
    curved.save(tmp_path / "copy.fis")
    assert compare(curved, fmltool.load(tmp_path / "copy.fis")).same
    assert not compare(tipper, fmltool.load(tmp_path / "copy.fis")).same


def test_a_default_counts_and_is_found_where_it_shows(tipper_with):
    touching = {'param2="4" param3="6" param4="9"': 'param2="4" param3="5" param4="6"'}
    a = fmltool.load(tipper_with(touching))
    difference = compare(a, a.with_variables(replace(a.by_name["tip"], default=7)))
    assert [change.name for change in difference.changes] == ["tip: default"]
    assert (difference.gaps[0].largest, difference.gaps[0].at["service"]) == (7, 6)


def test_the_command(run, tipper_with):
    same = run("diff", SAMPLES / "tipper.fml", SAMPLES / "tipper.fml")
    assert (same.exit_code, same.stdout) == (0, "The systems mean the same.\n")
    moved = run("diff", SAMPLES / "tipper.fml", tipper_with(MOVED))
    assert moved.exit_code == 1
    assert "moved by -1.5 (15.0% of the range)" in moved.stdout
    data = json.loads(run("diff", SAMPLES / "tipper.fml", tipper_with(MOVED), "--json").stdout)
    assert (data["same"], data["gaps"][0]["output"]) == (False, "tip")


def test_clipping_counts_where_it_changes_an_output():
    curved = fmltool.Input("x", (0, 1), {"low": fmltool.Gaussian(0, 1)})
    variables = [curved, fmltool.Input("z", (0, 1), ["a", "b"]), fmltool.TskOutput("y", {"c": 1})]
    system = fmltool.build(variables, "if x is low and z is a then y is c")
    difference = fmltool.diff(system, system.with_outside("clip"))
    assert not difference.same
    assert [change.name for change in difference.changes] == ["x: clipped"]
