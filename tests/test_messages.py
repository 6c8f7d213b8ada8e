"""The pieces that all messages are made of."""

from dataclasses import replace

import pytest

import fmltool
from fmltool.common.text import abridged, listed, quoted
from fmltool.errors import FmlWarning, ModelError
from fmltool.model import CustomShape


@pytest.mark.parametrize(
    ("text", "right"),
    [
        (listed(""), ""),
        (listed("a", last="or"), "a"),
        (listed("abc", 3), "a, b, c"),
        (listed("abc", last="or"), "a, b or c"),
        (listed("abcd", 2), "a, b and 2 more"),
        (listed("abcd", 2, last="or"), "a, b or 2 more"),
        (quoted("a" * 1002, 1), "'a' and 1,001 more"),
        (abridged("abc", 2, " AND "), "a AND b AND … 1 more"),
    ],
)
def test_lists(text, right):
    assert text == right


@pytest.fixture
def system():
    variables = [fmltool.Input("x", (0, 1), ["low", "high"]), fmltool.TskOutput("y", {"one": 1})]
    return fmltool.build(variables, "if x is low then y is one")


def test_a_warning_points_at_the_users_own_line(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("".join(f"{x / 10},{x % 3}\n" for x in range(10)))
    with pytest.warns(FmlWarning, match="has no header") as caught:
        fmltool.learn(path, method="mbgd-rda", generations=1)
    assert {warning.filename for warning in caught if warning.category is FmlWarning} == {__file__}


def test_a_custom_shape_is_refused_by_its_term(system):
    (x,) = system.inputs
    terms = (replace(x.terms[0], shape=CustomShape("custom_wave")), x.terms[1])
    with pytest.raises(ModelError, match="'custom_wave' of term 'low' of 'x' cannot be evaluated"):
        system.with_variables(replace(x, terms=terms))(x=0.5)
