import math
import pickle

import pytest
from places import EVALUATING_PROBES

import fmltool
from fmltool import Input, Linear, Output, TskOutput, TsukamotoOutput, build
from fmltool.errors import ModelError
from fmltool.model import Clause, FallingRamp, Gaussian, PointSet, RisingRamp, Triangle

# The degree of "on" is the value itself, and a weighted sum of the constant 1 is the strength.
SWITCHES = [Input(name, (0, 1), {"on": RisingRamp(0, 1)}) for name in "abc"]
STRENGTH = TskOutput("y", {"one": 1, "ten": 10}, combination="wtsum")


@pytest.mark.parametrize(
    ("condition", "strength"),
    [
        ("a is on and b is on", 0.5),
        ("a is on or b is on and c is on", 0.8),
        ("(a is on or b is on) and c is on", 0.3),
        ("(a is on and b is on) or (a is on and c is on)", 0.5),
        ("not (a is on or b is on)", 0.2),
        ("not a is on or c is on", 0.3),
        ("a is very on", 0.64),
        ("a is not very on", 0.36),
        ("a is very not on", 0.04),
        ("a is very very on", 0.8**4),
        ("a is extremely on", 0.512),
        ("a is more or less on", 0.8 ** (1 / 3)),
        ("a is any and b is on", 0.5),
        ("A IS On AND ((b is on))", 0.5),
    ],
)
def test_conditions(condition, strength):
    system = build([*SWITCHES, STRENGTH], f"if {condition} then y is one")
    assert system(a=0.8, b=0.5, c=0.3)["y"] == pytest.approx(strength)


def test_weights_else_parts_and_methods():
    rule = "if a is on and b is on then y is one with 0.5"
    assert build([*SWITCHES, STRENGTH], rule, and_method="prod")(a=0.8, b=0.5)["y"] == 0.2
    otherwise = build([*SWITCHES, STRENGTH], "if a is on then y is one else y is ten")
    assert otherwise(a=0.75)["y"] == 0.75 + 2.5


def test_mamdani_with_shorthand_terms():
    system = build(
        [
            Input("heat", (0, 40), ["cold", "mild", "hot"]),
            Output("fan", (0, 10), {"slow": (0, 1, 5), "fast": (5, 7, 8, 10)}, default=3),
        ],
        """
        # comments and empty lines are skipped

        if heat is cold then fan is slow
        if heat is hot then fan is fast
        """,
    )
    assert system.by_name["heat"].term("mild").shape == Triangle(0, 20, 40)
    assert system(heat=0)["fan"] == pytest.approx(2)
    assert system(heat=40)["fan"] == pytest.approx(7.5)
    assert pickle.loads(pickle.dumps(system)) == system


def test_outputs_of_every_kind_in_one_rule():
    outputs = [
        TskOutput("line", {"t": Linear(1, {"b": 100}, a=10)}),
        TsukamotoOutput("ramp", (0, 8), {"t": FallingRamp(0, 8)}),
        Output("set", (0, 10), {"t": Gaussian(5, 1)}),
    ]
    system = build([*outputs, *SWITCHES], "if a is on then line is t, ramp is t and set is t")
    assert system(a=0.25, b=0.5) == pytest.approx({"line": 53.5, "ramp": 6, "set": 5})


def test_names_with_blanks_keywords_and_brackets(tmp_path):
    terms = ["very low", "low", "rock and roll", "NOT(low)", "driver's"]
    variables = [Input("air is (°C)", (0, 4), terms), Output("fan speed", (0, 1), ["off", "on"])]
    conditions = [*terms, 'very "low"']
    system = build(variables, [f"if air is (°C) is {c} then fan speed is on" for c in conditions])
    assert [rule.conditions[0] for rule in system.rules] == [
        *(Clause("air is (°C)", term) for term in terms),
        Clause("air is (°C)", "low", "very"),
    ]
    system.save(tmp_path / "fan.fml")
    assert fmltool.load(tmp_path / "fan.fml").input_names == ("air is (°C)",)


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
def test_the_text_of_a_rule_parses_back():
    for path in EVALUATING_PROBES:
        system = fmltool.load(path)
        again = build(system.variables, [str(rule) for rule in system.rules])
        assert sorted(map(str, again.rules)) == sorted(map(str, system.rules)), path
    rule = "if (a is on or b is not very on) and c is on then y is one with 0.123456789"
    system = build([*SWITCHES, STRENGTH], rule)
    assert build(system.variables, map(str, system.rules)) == system


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("if aa is on then y is one", "no variable 'aa'.*did you mean 'a'"),
        ("if a is onn then y is one", "'a' has no term 'onn'.*did you mean 'on'"),
        ("if a on then y is one", "expected 'is' after 'a'"),
        ("if a is on b is on then y is one", "expected a keyword after the term 'on'"),
        ("if (a is on then y is one", r"expected '\)', but found 'then'"),
        ("if a is on", "expected 'then', but found the end"),
        ("a is on then y is one", "expected 'if'"),
        ("if a is on then y is one or y is ten", "expected the end of the rule"),
        ("if a is on then y is one with much", "weight must be a number"),
        ("if a is on then y is one with 2", "weight"),
        ("if a is on then b is on", "'b'"),
        ("if a is on then y is not very one", "one hedge at most"),
        (f"if {'(' * 5000}a is on then y is one", "nested more than 32"),
        (f"if a is {'very ' * 5000}on then y is one", "more than 32 hedges"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_in_rules(rule, message):
    with pytest.raises(ModelError, match=message) as raised:
        build([*SWITCHES, STRENGTH], ["if a is on then y is one", rule])
    assert raised.value.line == 2


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        (Input("x", (0, 1), {"t": (0, 1)}), "not a shape"),
        (Input("x", (0, 1), {"t": "abc"}), "not a shape"),
        (Input("x", (0, 1), {"t": (2, 1, 0)}), "'t'"),
        (Input("x", (0, 1), {"t": Gaussian("5", 1)}), "must be a number"),
        (Input("x", (0, 1), {"t": PointSet([(0, 1), 2])}), "two numbers"),
        (Input("x", (0, 1), "low"), "two or more different names"),
        (Input("x", 10, ["s", "t"]), "domain of 'x'"),
        (Input("x", (0, math.inf), {"t": 1}), "domain of 'x'"),
        (Input(" x", (0, 1), ["s", "t"]), "a name must be"),
        (Input("a", (0, 1), ["s", "t"]), "'a' is defined again"),
        (Output("z", (0, 1), ["s", "t"], defuzzifier="middle"), "one of COG, COA"),
        (TskOutput("z", {"t": Linear(1, aa=2)}), "not an input.*did you mean 'a'"),
        ("x", "not a variable"),
    ],
)
def test_faults_in_variables(variable, message):
    with pytest.raises(ModelError, match=message):
        build([*SWITCHES, variable, STRENGTH], "if a is on then y is one")
