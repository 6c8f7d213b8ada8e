from dataclasses import replace

import pytest
from places import PROBES, SAMPLES, WORKLOADS, corpus

import fmltool
from fmltool.common.text import number
from fmltool.model import (
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Gaussian,
    Rule,
    RuleBase,
    Term,
    TskTerm,
    TskVariable,
)
from fmltool.views.description import WHOLE, as_html, as_text, describe
from fmltool.views.formatting import aligned


def test_variables_terms_and_sentences(run):
    text = run("show", SAMPLES / "tipper.fml").stdout
    assert text.startswith("tipper: 2 inputs, 1 output, 3 rules\n")
    assert "Output tip  0 to 30 per cent; centroid, accumulation MAX, default 0" in text
    assert "  rancid     trapezoid(0, 0, 2, 7)\n" in text
    assert "  rule1  IF food is rancid OR service is poor THEN tip is cheap\n" in text


def test_rules_that_share_a_name_are_numbered_for_edits():
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    (base,) = tipper.rule_bases
    rules = tuple(replace(rule, name="same") for rule in base.rules)
    system = replace(tipper, rule_bases=(replace(base, rules=rules),))
    assert "  #2 same  IF service is good" in str(system)
    assert "service is good" not in str(system.without_rules("#2"))


def test_a_tsk_term_is_a_formula(run):
    assert "-10 + 1.4·temperature + 0.2·humidity" in run("show", SAMPLES / "fan.fml").stdout


def test_thousands_of_rules_are_cut_unless_all_are_asked_for(run):
    brief = run("show", WORKLOADS / "mamdani-3125.fml").stdout
    assert brief.count(" IF ") == 100
    assert "3,025 more rules" in brief
    assert run("show", WORKLOADS / "mamdani-3125.fml", "--all").stdout.count(" IF ") == 3125


def test_hundreds_of_inputs_stay_readable():
    inputs = [FuzzyVariable(f"x{i}", (Term("near", Gaussian(0, 1)),), (-3, 3)) for i in range(400)]
    output = TskVariable("y", (TskTerm("line", (1.0,) * 401),))
    rule = Rule(tuple(Clause(v.name, "near") for v in inputs), (Clause("y", "line"),))
    lines = as_text(FuzzySystem((*inputs, output), (RuleBase((rule,), "tsk"),))).splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) < 200
    assert lines[-1].endswith("AND … 392 more THEN y is line")


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
def test_every_readable_file_shows_each_rule():
    probes = [path for path in PROBES if path.stem != "shape_pi_reversed"]
    for path in probes + corpus("evaluates", "no rules"):
        system = fmltool.load(path)
        text = describe(system, most=WHOLE)
        assert text.count(" THEN ") + text.count("  ALWAYS ") == len(system.rules), path


@pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
def test_names_are_only_text(tipper_naming):
    system = fmltool.load(tipper_naming("<b>[red]\x9b31m"))
    assert r"service is <b>[red]\x9b31m" in as_text(system)
    assert "<b>" not in as_html(system)
    assert "&lt;b&gt;[red]" in system._repr_html_()


def test_columns_allow_for_wide_characters():
    assert aligned([("溫暖", "1"), ("hot", "22")], right={1}) == ["溫暖   1", "hot   22"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(-0.0, "0"), (1 / 3, "0.333333"), (12345678.9, "12345679"), (1e-20, "1e-20")],
)
def test_numbers(value, text):
    assert number(value) == text
