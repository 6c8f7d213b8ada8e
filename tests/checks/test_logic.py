"""Warnings on terms and rules."""

import pytest
from checks.documents import RULES, X, Y, Z, document, line_with, rule, variable


@pytest.mark.parametrize(
    ("low", "high", "places"),
    [
        ((0, 0, 3, 4.25), (5.123456789, 6, 10, 10), ["between 4.25 and 5.123456789"]),
        ((0, 0, 3, 5), (5, 6, 10, 10), ["above 0 at 5"]),
        ((1, 2, 6), (4, 8, 10), ["between 0 and 1", "at 10"]),
        ((0, 0, 5, 5), (5, 6, 10, 10), []),
        ((0, 0.5), (10, 0.5), ["0.01 or more between 1.51743 and 8.48257"]),
    ],
)
def test_gaps_with_their_intervals(check, low, high, places):
    found = check(document([variable("x", low=low, high=high), Z], RULES), "gap")
    assert len(found) == len(places)
    assert all(each.message.endswith(place) for each, place in zip(found, places, strict=True))


def test_a_covered_term(check):
    text = document([variable("x", low=(0, 0, 9, 12), high=(5, 6, 7)), Z], RULES)
    (found,) = check(text)
    assert (found.code, found.line) == ("covered-term", line_with(text, '"high"'))
    assert found.message == "the term 'high' of 'x' lies wholly under 'low'"


def test_unused_terms_and_variables(check):
    idle_output = variable("w", 'type="output"', some=(0, 5, 10))
    found = check(document([X, Y, Z, idle_output], [rule("x low"), rule("x high")]))
    assert [(each.code, each.message) for each in found] == [
        ("unused-variable", "no rule uses the variable 'y'"),
        ("unused-term", "no rule uses the term 'large' of 'z'"),
        ("unused-variable", "no rule concludes on the output 'w', so it is always its default"),
    ]


def test_a_term_inside_another_is_used(check):
    either = "<or><termName>low</termName><termName>high</termName></or>"
    shapes = {"low": (0, 0, 4, 6), "high": (4, 6, 10, 10)}
    x = variable("x", **shapes, either=f"<circularDefinition>{either}</circularDefinition>")
    assert check(document([x, Z], [rule("x either", "z small, z large")])) == []


@pytest.mark.parametrize(
    ("second", "codes"),
    [
        (rule("y hot, x low"), ["duplicate-rule"]),
        (rule("x low, y hot", attributes='weight="0.5"'), ["duplicate-rule"]),
        (rule("y hot, x low", "z large"), ["conflicting-rules"]),
        (rule("x low, y hot", "z large", 'connector="or"'), []),
        (rule("x low, y very hot", "z large"), []),
    ],
)
def test_repeats(check, second, codes):
    text = document([X, Y, Z], [rule("x low, y hot"), second])
    found = [each for each in check(text) if each.code in ("duplicate-rule", "conflicting-rules")]
    assert [each.code for each in found] == codes
    for each in found:
        assert each.line == line_with(text, '"r2"')
        assert f"rule 'r1' (line {each.line - 1})" in each.message


@pytest.mark.parametrize(
    ("suspect", "cause"),
    [
        (rule("x low", attributes='weight="0"'), "its weight is 0"),
        (rule("x beyond, x low"), "'x is beyond' holds nowhere in the domain"),
        (rule("x not everything"), "'x is not everything' holds nowhere in the domain"),
        (rule("x low, y hot, x high"), "'x is low' and 'x is high' never hold together"),
        (rule("x low, x high", attributes='connector="or"'), None),
        (rule("x low, x point"), None),
        (rule("x low, x not low"), None),
        (rule("x low, x far"), None),
        (rule("x any beyond"), None),
    ],
)
def test_rules_that_can_never_fire(check, suspect, cause):
    shapes = {"low": (0, 0, 3, 5), "high": (5, 7, 10, 10), "beyond": (10, 11, 12)}
    x = variable("x", **shapes, everything=(0, 0, 10, 10), point=(4.999,), far=(10, 0.01))
    found = check(document([x, Y, Z], [suspect]), "dead-rule")
    expected = [f"rule 'r1' can never fire: {cause}"] if cause else []
    assert [each.message for each in found] == expected


def test_rules_that_always_fire_do_not_conflict(check):
    text = document([X, Z], [rule("x any low"), rule("x any low", "z large"), rule("x any low")])
    assert [each.code for each in check(text) if "rule" in each.code] == ["duplicate-rule"]


def test_errors_do_not_hide_the_logic_of_the_sound_parts(check):
    x = variable("x", low=(0, 0, 3, 4), high=(5, 6, 10, 10))
    y = variable("y", cold=(0, 0, 3, 2), hot=(2, 3, 10, 10))
    rules = [*RULES, rule("x low"), rule("y cold"), rule("y hot, x hihg")]
    found = check(document([x, y, Z], rules))
    assert [each.code for each in found] == [
        "gap",
        "parameter-order",
        "duplicate-rule",
        "undefined-term",
    ]
    assert found[-1].hint == "did you mean 'high'?"
