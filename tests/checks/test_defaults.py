"""A default outside its output's domain is flagged where, and only where, it can be the result."""

import pytest
from checks.documents import RULES, X, Z, document, line_with, rule, variable

import fmltool

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
CODE = "default-outside"


def output(default, name="z", **terms):
    attributes = f'type="output" defaultValue="{default}"'
    return variable(name, attributes, **(terms or {"small": (0, 2, 5), "large": (5, 8, 10)}))


def test_a_reachable_default_comes_with_its_region(check):
    text = document([X, output(-1)], [rule("x low")])
    (found,) = check(text, CODE)
    assert (found.severity, found.line) == ("warning", line_with(text, 'name="z"'))
    assert found.message == (
        "the default -1 of 'z' lies outside its domain, 0 to 10, "
        "and is the result where 6 <= x <= 10; for example x=8"
    )


@pytest.mark.parametrize(
    ("variables", "rules", "result"),
    [
        ([output(11)], [rule("x low")], 11),
        ([Z.replace('domainleft="0"', 'domainleft="1"')], [rule("x low")], 0),
        ([output(-1)], [rule("x low"), rule("x high", attributes='weight="0"')], -1),
        ([output(-1, small=(0, 2, 5), large=(10, 11, 12))], RULES, -1),
        ([Z, output(99, "w", some=(0, 5, 10))], RULES, 99),
        ([Z, output(99, "w", some=(0, 5, 10))], [*RULES, rule("z small", "w some")], 99),
    ],
    ids=["above", "implied", "weightless", "term outside", "no rules", "chained"],
)
def test_the_example_gives_the_default(check, tmp_path, variables, rules, result):
    (found,) = check(document([X, *variables], rules), CODE)
    *_, value = fmltool.load(tmp_path / "system.fml")(found.example).values()
    assert value == result


@pytest.mark.parametrize("default", [0, 10, 5, "NaN"])
def test_a_default_within_the_domain_or_without_a_value_passes(check, default):
    assert check(document([X, output(default)], [rule("x low")]), CODE) == []


@pytest.mark.parametrize("rules", [RULES, [rule("x low", otherwise="z large")]])
def test_a_default_that_is_never_the_result_passes(check, rules):
    assert check(document([X, output(-1)], rules), CODE) == []


@pytest.mark.parametrize("suffix", [".fml", ".fll"])
def test_a_tsukamoto_output_in_any_format(tmp_path, suffix):
    x = fmltool.Input("x", (0, 10), {"low": (0, 0, 4)})
    y = fmltool.TsukamotoOutput("y", (5, 9), {"up": fmltool.model.RisingRamp(5, 9)}, default=2)
    fmltool.build([x, y], ["if x is low then y is up"]).save(tmp_path / f"system{suffix}")
    assert CODE in {each.code for each in fmltool.validate(tmp_path / f"system{suffix}")}
