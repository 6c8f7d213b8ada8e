import pytest
from places import SAMPLES

import fmltool


@pytest.fixture(scope="module")
def pendulum():
    return fmltool.load(SAMPLES / "pendulum.fml")


def test_the_matrix_reads_back_as_the_same_rules(pendulum):
    header, *rows = str(pendulum).split("Matrix of u  e down, de across\n")[1].splitlines()
    matrix = "\n".join([header.removesuffix("rules"), *(row.split("#")[0] for row in rows)])
    emptied = pendulum.without_rules(*range(1, 49))
    retyped = emptied.with_rules(fmltool.rule_table("e", "de", "u", matrix)).without_rules(1)
    assert list(map(str, retyped.rules)) == list(map(str, pendulum.rules))
    assert rows[1].endswith("#8 to #14")
    assert " IF " not in str(pendulum)
    assert pendulum._repr_html_().count(">ZE</td>") == 7


@pytest.mark.parametrize(
    "rule",
    [
        "if e is PB then u is PB",
        "if e is PB or de is PB then u is PB",
        "if e is very PB and de is PB then u is PB",
        "if e is NB and de is NB then u is PB",
    ],
)
def test_a_rule_that_fits_no_cell_is_listed(pendulum, rule):
    matrix, others = str(pendulum.without_rules(49).with_rules(rule)).split("\n\nOther rules\n")
    assert matrix.endswith("-   #43 #44 #45 #46 #47 #48 -")
    assert others.lower().endswith(rule.lower())


def test_diff_marks_the_cells_that_changed(pendulum):
    changed = pendulum.without_rules(25, 49).with_rules("if e is ZE and de is ZE then u is PS")
    difference = fmltool.diff(pendulum, changed)
    text = str(difference)
    assert ("[ZE → PS]" in text, "[PB → -]" in text, text.count("[")) == (True, True, 2)
    assert " IF " not in text
    assert " IF " in difference.as_text(None)
    assert list(difference.as_dict()) == ["same", "changes", "gaps", "notes"]
