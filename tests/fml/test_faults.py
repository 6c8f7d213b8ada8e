"""Each fault is found, once, at its line."""

from dataclasses import replace

import pytest
from fml.documents import HEATER, PRE_STANDARD, codes, edited, findings, read, shape, with_terms
from places import PROBES

from fmltool.model import Circular, Classes, Component, Junction, Projection, Term, TermName
from fmltool.model.faults import find_faults

HIGH = "power</variable><term>high"
LOW = '<triangularShape param1="0.0" param2="2.0" param3="6.0" />'
WARM = '<triangularShape param1="10.0" param2="30.0" param3="30.0" />'


def probe(name):
    return next(path for path in PROBES if path.stem == name).read_text()


def points(method, *pairs, tag="pointSetShape"):
    inner = "".join(f'<point x="{x}" y="{y}"/>' for x, y in pairs)
    return f'<{tag} interpolationMethod="{method}">{inner}</{tag}>'


def circular(*names):
    leaves = "".join(f"<termName>{name}</termName>" for name in names)
    return f"<circularDefinition><and>{leaves}</and></circularDefinition>"


@pytest.mark.parametrize(
    ("old", "new", "severity", "code", "line"),
    [
        (">cold<", ">colt<", "error", "undefined-term", 31),
        (">air<", ">aire<", "error", "undefined-variable", 30),
        ("<term>cold</term>", "", "error", "undefined-term", 29),
        (HIGH, "air</variable><term>warm", "error", "input-in-consequent", 35),
        (f"<clause><variable>{HIGH}</term></clause>", "", "error", "empty-rule", 27),
        ('domainright="30.0"', 'domainright="0"', "error", "bad-domain", 5),
        ('domainright="30.0"', "", "error", "missing-attribute", 5),
        ('"10.0" param2', '"10,5" param2', "error", "bad-number", 12),
        ('"10.0" param2', '"1_0" param2', "error", "bad-number", 12),
        ('"10.0" param2', '"NaN" param2', "error", "bad-parameter", 12),
        ('"10.0" param2', '"31" param2', "error", "parameter-order", 12),
        ('"10.0" param2', '"30" param2', "warning", "zero-width", 12),
        ('"10.0" param2', '"10" param4="30" param2', "error", "unknown-attribute", 12),
        (WARM, shape("trapezoid", 3, 3, 3, 3), "error", "zero-width", 12),
        (WARM, "", "error", "missing-shape", 11),
        (WARM, WARM * 2, "error", "repeated-element", 11),
        (WARM, WARM.replace("triangular", "triangle"), "error", "unknown-element", 12),
        (WARM, shape("gaussian", 1, 0), "error", "bad-parameter", 12),
        (WARM, shape("gaussian", 1, -2), "warning", "negative-width", 12),
        (WARM, shape("z", 2, 1), "warning", "step-curve", 12),
        (WARM, shape("pi", 5, 4), "error", "parameter-order", 12),
        (WARM, '<customShape name="custom_wave"/>', "warning", "custom-label", 11),
        (WARM, '<customShape name="custom_bell"/>', "error", "missing-element", 12),
        (WARM, points("linear"), "error", "bad-point-set", 11),
        (WARM, points("spline", (1, 0), (1, 1), (2, 0)), "error", "bad-point-set", 11),
        (WARM, points("smooth", (1, 0)), "error", "unknown-keyword", 11),
        (WARM, circular("cold", "warm"), "error", "cycle", 12),
        (WARM, circular("cold", "hot"), "error", "undefined-term", 12),
        (
            WARM,
            circular("cold").replace("<and", '<and t-conorm="MAX"'),
            "error",
            "unknown-attribute",
            12,
        ),
        (WARM, circular(), "error", "empty-tree", 12),
        ('"warm" complement="false"', '"warm" complement="no"', "error", "unknown-keyword", 11),
        ('"warm" complement', '"warm" complment', "error", "unknown-attribute", 11),
        ('"MIN"', '"MAX"', "error", "unknown-keyword", 27),
        ('"MIN"', '"custom_yager"', "warning", "custom-label", 27),
        ('"AND"', '"XOR"', "error", "unknown-keyword", 27),
        ('"AND"', '"AND" weight="1.5"', "error", "bad-weight", 27),
        ('"AND"', '"AND" weight="heavy"', "error", "bad-number", 27),
        ('"AND"', '"AND" wieght="0.5"', "error", "unknown-attribute", 27),
        ("<clause>", '<clause modifier="vrey">', "error", "unknown-keyword", 29),
        ("<else/>", "<otherwise><clause/></otherwise>", "error", "unknown-element", 36),
        ("<else/>", "<remark>see the manual</remark>", "warning", "ignored-element", 36),
        (LOW, shape("singleton", 2), "warning", "singleton-beside-area", 17),
    ],
)
def test_one_change_gives_one_finding(old, new, severity, code, line):
    (finding,) = findings(edited(HEATER, old, new))
    assert (finding.severity, finding.code, finding.line) == (severity, code, line)
    assert finding.hint


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (edited(PRE_STANDARD, "<TSKValue>2</TSKValue>", ""), ["tsk-missing-values"]),
        (
            edited(PRE_STANDARD, "</TSKTerm>", "<TSKValue>3</TSKValue></TSKTerm>"),
            ["tsk-coefficients"],
        ),
        (edited(PRE_STANDARD, 'order="1"', 'order="0"'), ["tsk-ignored-values"]),
        (edited(PRE_STANDARD, 'order="1"', 'order="2"'), ["tsk-order"]),
        (edited(PRE_STANDARD, '"half"', '"low"'), ["duplicate-term"]),
        (edited(PRE_STANDARD, ' name="half"', ""), ["missing-name"]),
        (edited(PRE_STANDARD, '"mamdani"', '"tsk"'), ["wrong-variable-kind"]),
        (edited(PRE_STANDARD, ">level<", ">cost<", ">low<", ">line<"), ["wrong-variable-kind"]),
        (edited(PRE_STANDARD, ">level<", ">flow<", ">low<", ">some<"), ["cycle"]),
        (
            with_terms(shape("singleton", 1), more='<anYaDataCloud name="x"/>'),
            ["duplicate-variable", "bad-data-cloud"],
        ),
        (with_terms(more='<tskVariable name="y"/>'), ["no-terms", "no-terms"]),
        (probe("anya_tsk").replace("tskClause", "clause"), ["wrong-variable-kind"] * 2),
        (edited(probe("tsukamoto_s"), "sShape", "gaussianShape"), ["not-monotonic"]),
    ],
    ids=range(13),
)
def test_faults_of_other_kinds_of_system(text, expected):
    assert codes(text) == expected


def test_only_a_fuzzy_input_may_do_without_terms():
    found = findings(with_terms(more='<aggregatedFuzzyVariable name="both"/>'))
    assert [finding.severity for finding in found] == ["warning", "error"]


def test_a_tsukamoto_point_set_must_not_turn():
    curve = points("linear", (0, 0), (1, 1), (2, 0.5), tag="pointSetMonotonicShape")
    term = f'<tsukamotoTerm name="t">{curve}</tsukamotoTerm>'
    more = f'<tsukamotoVariable name="y" domainleft="0" domainright="2">{term}</tsukamotoVariable>'
    assert codes(with_terms(shape("singleton", 1), more=more)) == ["not-monotonic"]


@pytest.mark.parametrize(
    ("name", "modifier"), [("tsukamoto_s", "very"), ("aggregated_mamdani", "above")]
)
def test_a_modifier_that_has_no_meaning_in_its_place(name, modifier):
    system = read(probe(name))
    (base,), rule = system.rule_bases, system.rules[0]
    part = "conclusions" if modifier == "very" else "conditions"
    rule = replace(rule, **{part: (replace(getattr(rule, part)[0], modifier=modifier),)})
    faulty = replace(system, rule_bases=(replace(base, rules=(rule,)),))
    assert [fault.code for fault in find_faults(faulty)] == ["misplaced-modifier"]


def test_all_faults_are_reported_in_the_order_of_their_lines():
    text = edited(HEATER, ">high<", ">hihg<", WARM, "", '"Output"', '"output" defuzzifier="CGO"')
    assert codes(text) == ["missing-shape", "unknown-keyword", "undefined-term"]


def test_terms_that_would_expand_enormously_are_refused():
    doubling = [circular(f"t{n}", f"t{n}") for n in range(40)]
    assert codes(with_terms(shape("singleton", 1), *doubling)) == ["too-large"]
    chain = [circular(f"t{n}", "t0") for n in range(2000)]
    assert codes(with_terms(shape("singleton", 1), *chain)) == ["too-deep"]


def test_a_tree_deeper_than_python_can_walk_is_refused():
    system = read(HEATER)
    tree = TermName("cold")
    for _ in range(5000):
        tree = Junction("and", "MIN", (tree, TermName("warm")))
    air = system.variables[0]
    deep = system.with_variables(replace(air, terms=(*air.terms, Term("deep", Circular(tree)))))
    assert [fault.code for fault in find_faults(deep)] == ["too-deep"]


def test_classes_and_projections_must_fit_the_system():
    system = read(HEATER)
    classified = system.with_variables(replace(system.outputs[0], classes=Classes(("a", "b"))))
    assert [fault.code for fault in find_faults(classified)] == ["bad-classes"]
    projected = replace(system, projection=Projection(("a", "b"), (Component("air", 0, (1,)),)))
    assert [fault.code for fault in find_faults(projected)] == ["bad-projection"]
