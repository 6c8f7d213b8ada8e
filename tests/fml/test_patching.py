"""Saving a changed system changes its document only where it must."""

import re
from dataclasses import replace

import pytest
from fml.documents import (
    HEATER,
    NAMESPACE,
    PRE_STANDARD,
    assert_valid,
    edited,
    read,
    shape,
    with_terms,
    written,
)

from fmltool import FmlError
from fmltool.formats import fml
from fmltool.model import (
    Bell,
    Classes,
    Clause,
    FallingRamp,
    Gaussian,
    PiCurve,
    RisingRamp,
    Rule,
    RuleBase,
    Term,
    Trapezoid,
)

NEW_RULE = Rule((Clause("air", "warm", "very"),), (Clause("power", "high"),), weight=0.25)


def with_shapes(system, variable, **shapes):
    old = system.by_name[variable]
    terms = [replace(term, shape=shapes.get(term.name, term.shape)) for term in old.terms]
    return system.with_variables(replace(old, terms=tuple(terms)))


def with_rules(system, *rules):
    first, *others = system.rule_bases
    return replace(system, rule_bases=(replace(first, rules=rules), *others))


def colder(system):
    return with_shapes(system, "air", cold=Trapezoid(0, 0, 6, 0.1 + 20.2))


def made_colder(text):
    return edited(text, "'5.00' param4=\"20.0\"", f"'6.0' param4=\"{0.1 + 20.2}\"")


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        (HEATER, "utf-8"),
        (HEATER.replace("\n", "\r\n"), "utf-8-sig"),
        ("\ufeff" + HEATER.replace("UTF-8", "UTF-16"), "utf-16-be"),
        (HEATER.replace("UTF-8", "Big5").replace("greenhouse", "溫室"), "big5"),
        (HEATER.replace("UTF-8", "ISO-8859-1"), "latin-1"),
        (re.sub(r"<(/?)(?!editor)(?=\w)", r"<\1f:", HEATER).replace("xmlns=", "xmlns:f="), "utf-8"),
    ],
    ids=range(6),
)
def test_only_the_moved_numbers_change(text, codec):
    system = read(text.encode(codec))
    assert fml.write(system).data == text.encode(codec)
    assert fml.write(colder(system)).data == made_colder(text).encode(codec)
    extended = with_rules(system, *system.rules, NEW_RULE)
    assert str(read(fml.write(extended).data).rules[2]) == str(NEW_RULE)


def test_a_name_that_the_encoding_lacks_becomes_a_reference():
    system = read(HEATER.replace("UTF-8", "ISO-8859-1").encode("latin-1"))
    assert read(fml.write(replace(system, name="暖氣")).data).name == "暖氣"


def test_domains_defaults_weights_and_consequents():
    system = read(HEATER)
    heat, rest = system.rules
    changed = with_rules(
        system.with_variables(replace(system.outputs[0], domain=(-1.0, 10.0), default=2.5)),
        replace(heat, conclusions=rest.conclusions),
        replace(rest, weight=0.5),
    )
    assert written(changed) == edited(
        HEATER,
        *('"power" domainleft="0.0"', '"power" domainleft="-1.0"'),
        *('"Output"', '"Output" defaultValue="2.5"'),
        *(">high<", ">low<"),
        *('7">\n            <antecedent><', '7" weight="0.5">\n            <antecedent><'),
    )


def test_a_new_rule_looks_like_its_neighbour():
    system = read(HEATER)
    neighbour = re.search(r'\n *<rule name="rest".*?</rule>', HEATER, re.DOTALL)[0]
    new = edited(neighbour, '"rest"', '"rule3"', '7">', '7" weight="0.25">', ">low<", ">high<")
    new = edited(new, "<clause>", '<clause modifier="very">')
    assert written(with_rules(system, *system.rules, NEW_RULE)) == edited(
        HEATER, neighbour, neighbour + new
    )


def test_dropping_a_rule_keeps_the_comments():
    system = read(HEATER)
    dropped = re.search(r'\n *<rule name="heat".*?</rule>', HEATER, re.DOTALL)[0]
    assert written(with_rules(system, system.rules[1])) == edited(HEATER, dropped, "")


def test_a_comment_moves_with_its_rule():
    system = read(HEATER)
    text = written(with_rules(system, *reversed(system.rules)))
    assert sorted(text.splitlines()) == sorted(HEATER.splitlines())
    assert text.index('"rest"') < text.index("against frost") < text.index('"heat"')


def test_an_empty_else_is_filled():
    system = read(HEATER)
    heat, rest = system.rules
    changed = with_rules(system, replace(heat, otherwise=rest.conclusions), rest)
    assert written(changed).count("<else") == 1
    assert read(written(changed)) == changed


def test_a_shape_can_change_its_kind():
    old = '<triangularShape param1="10.0" param2="30.0" param3="30.0" />'
    text = written(with_shapes(read(HEATER), "air", warm=Gaussian(30, 5)))
    assert text == edited(HEATER, old, '<gaussianShape param1="30.0" param2="5.0"/>')


@pytest.mark.parametrize("bare", [False, True])
def test_a_first_rule_base(bare):
    text = re.sub(r"\n *<mamdaniRuleBase.*</mamdaniRuleBase>", "", HEATER, flags=re.DOTALL)
    if bare:
        text = re.sub(r"</?fuzzySystem.*\n", "", text)
    assert written(colder(read(text))) == made_colder(text)
    saved = written(replace(read(text), rule_bases=(RuleBase((NEW_RULE,)),)))
    assert [str(rule) for rule in read(saved).rules] == [str(NEW_RULE)]
    assert '\n    <mamdaniRuleBase name="rules"' in saved
    assert '\n        <rule name="rule1"' in saved
    assert "measured in May" in saved
    assert_valid(saved)


def test_a_valid_document_stays_valid():
    system = read(written(read(HEATER), strict=True))
    air = system.variables[0]
    grown = system.with_variables(replace(air, terms=(*air.terms, Term("a bit", Gaussian(9, 1)))))
    assert_valid(written(with_rules(grown, *system.rules, replace(NEW_RULE, name="air"))))


def test_classic_shapes_are_written_back_the_classic_way():
    tuned = with_shapes(read(PRE_STANDARD), "level", low=FallingRamp(1, 7), half=PiCurve(1.1, 5.3))
    saved = written(tuned)
    assert '<RightLinearShape Param1="1" Param2="7"/>' in saved
    assert '<PIShape Param1="5.3" Param2="4.' in saved
    assert read(saved).variables[0].terms[1].shape.parameters == pytest.approx((1.1, 5.3), 1e-15)


def test_an_empty_pre_standard_rule_base_gets_rules_in_its_dialect():
    system = read(PRE_STANDARD)
    flows, costs = system.rule_bases
    rule = Rule((Clause("level", "high"),), (Clause("cost", "line"),))
    saved = written(replace(system, rule_bases=(flows, replace(costs, rules=(rule,)))))
    assert '<RuleBase name="costs" type="TSK">\n    <Rule name="rule2" connector="and"' in saved
    assert read(saved).rules[1].conclusions == rule.conclusions


def test_the_first_pre_standard_rules_state_their_operator():
    system = read(re.sub(r"<Rule .*</Rule>", "", PRE_STANDARD, flags=re.DOTALL))
    rule = Rule((Clause("level", "high"),), (Clause("flow", "some"),))
    assert 'connector="and" operator="MIN" weight="1">' in written(with_rules(system, rule))


def test_a_pre_standard_classifier_keeps_its_labels_as_term_names():
    text = re.sub("<UserShape>.*</UserShape>", '<SingletonShape Param1="1"/>', PRE_STANDARD)
    system = read(text)
    marked = system.with_variables(replace(system.outputs[0], classes=Classes(("some",))))
    exported = fml.write(marked)
    assert exported.data.decode() == text
    assert "this dialect has no classes" in exported.notes[0]


def test_a_change_that_the_dialect_cannot_hold_is_refused():
    with pytest.raises(FmlError, match="cannot hold the shape bell"):
        written(with_shapes(read(PRE_STANDARD), "level", half=Bell(5, 1, 2)))


@pytest.mark.parametrize("namespace", [NAMESPACE, ""])
def test_shapes_tuned_to_face_inward_keep_their_meaning(namespace):
    text = with_terms(shape("leftLinear", 0, 6), shape("rightLinear", 4, 10), namespace=namespace)
    crossed = with_shapes(read(text), "x", t0=FallingRamp(5, 9), t1=RisingRamp(1, 6))
    saved = written(crossed)
    assert saved.startswith('<?fmltool shapes="jfml"?>')
    assert read(saved) == crossed
    assert written(replace(read(text), source=read(saved).source)) == text


@pytest.mark.parametrize(("attribute", "switch"), [("", "last"), (' biasLast="true"', None)])
def test_a_constant_that_stood_last_stays_last(attribute, switch):
    values = "<tskValue>2</tskValue><tskValue>1</tskValue>"
    term = f'<tskTerm name="line" order="1"{attribute}>{values}</tskTerm>'
    text = with_terms(shape("singleton", 1), more=f'<tskVariable name="y">{term}</tskVariable>')
    system = read(text, tsk_constant=switch)
    y = system.outputs[0]
    tuned = system.with_variables(replace(y, terms=(replace(y.terms[0], values=(7.0, 2.0)),)))
    assert written(tuned).endswith(edited(text, ">1<", ">7<"))
    assert read(written(tuned)) == tuned
