"""Dialects, quirks and contested readings."""

import pytest
from fml.documents import (
    HEATER,
    NAMESPACE,
    PRE_STANDARD,
    codes,
    edited,
    findings,
    read,
    shape,
    with_terms,
)

from fmltool import FmlError, FmlWarning, formats
from fmltool.formats import fml
from fmltool.formats.fml import document
from fmltool.model import (
    Bell,
    Clause,
    FallingGaussian,
    FallingRamp,
    PiCurve,
    PointSet,
    RisingGaussian,
    RisingRamp,
    Trapezoid,
)

OUTWARD = (shape("leftLinear", 0, 6), shape("rightGaussian", 10, 2))
INWARD = (shape("rightLinear", 0, 6), shape("leftGaussian", 10, 2))


def shapes_of(system):
    return [term.shape for term in system.variables[0].terms]


def tsk(attribute="", namespace=NAMESPACE):
    values = "<tskValue>1</tskValue><tskValue>10</tskValue>"
    term = f'<tskTerm name="line" order="1"{attribute}>{values}</tskTerm>'
    more = f'<tskVariable name="y" type="output">{term}</tskVariable>'
    return with_terms(shape("singleton", 1), namespace=namespace, more=more)


def test_reads_variables_rules_and_lines():
    system = read(HEATER)
    air, power = system.variables
    assert (air.name, air.scale, air.domain, air.is_output) == ("air", "°C", (0, 30), False)
    assert air.terms[0].shape == Trapezoid(0, 0, 5, 20)
    assert (power.is_output, power.defuzzifier, power.accumulation) == (True, "COG", "MAX")
    heat = system.rules[0]
    assert (heat.conditions, heat.otherwise) == ((Clause("air", "cold"),), ())
    assert (heat.connector, heat.and_method, heat.or_method) == ("and", "MIN", None)
    assert (air.line, heat.line, heat.conditions[0].line) == (5, 27, 29)


def test_reads_the_pre_standard_dialect():
    reading = fml.examine(PRE_STANDARD.encode())
    level, flow, cost = reading.system.variables
    assert (reading.dialect, reading.findings) == (fml.Dialect.PRE_STANDARD, [])
    assert shapes_of(reading.system) == [FallingRamp(0, 6), PiCurve(1, 5), RisingRamp(4, 10)]
    assert (level.domain, level.scale) == ((0, 10), "")
    assert (flow.accumulation, flow.terms[0].shape) == ("custom_SUM", PointSet(((0, 1), (4, 0))))
    assert cost.terms[0].values == (1, 2)
    assert [base.kind for base in reading.system.rule_bases] == ["mamdani", "tsk"]
    assert (reading.system.rules[0].or_method, reading.system.rules[0].weight) == ("PROBOR", 0.5)


def test_an_operator_that_does_not_fit_its_connector_is_unused():
    text = edited(PRE_STANDARD, '"PROBOR"', '"PROD"')
    base = read(text).rule_bases[0]
    assert (codes(text), base.method_of(base.rules[0])) == (["unfit-operator"], "MAX")


@pytest.mark.parametrize(
    "data",
    [
        HEATER.replace("\n", "\r\n").encode(),
        HEATER.encode("utf-8-sig"),
        HEATER.replace("UTF-8", "UTF-16").encode("utf-16"),
        HEATER.encode("utf-16"),
        HEATER.replace("UTF-8", "windows-1252").encode("cp1252"),
        HEATER.replace("fuzzyTerm", "FUZZYTERM").replace("param", "Param").encode(),
        HEATER.replace('"MIN"', '" min "').replace('"false"', '"FALSE"').encode(),
        HEATER.replace(NAMESPACE, "").encode(),
        HEATER.replace(">cold<", ">\n  co<!-- ! -->ld\n<").encode(),
        HEATER.replace(">cold<", "><![CDATA[cold]]><").encode(),
        HEATER.replace('"Input"', '"input" accumulation="?" defaultValue="3"').encode(),
        HEATER.replace("<clause>", '<clause modifier="">').encode(),
        HEATER.replace('connector="AND"', 'orMethod="MIN"').encode(),
        HEATER.replace('"20.0"', '" 2E1 "').encode(),
    ],
    ids=range(14),
)
def test_spellings_of_one_system_read_alike(data):
    assert read(data) == read(HEATER)


def test_names_are_opaque_but_for_blanks():
    text = HEATER.replace('"cold"', '" NOT(冷)  01 "').replace(">cold<", ">NOT(冷)\t01<")
    term = read(text).variables[0].terms[0]
    assert (term.name, term.complement) == ("NOT(冷) 01", False)


@pytest.mark.parametrize("ends", [("1.4E-45", "3.4028235E38"), ("-INF", "INF")])
def test_a_placeholder_is_no_domain(ends):
    domain = 'domainleft="{}" domainright="{}"'.format(*ends)
    air = read(edited(HEATER, 'domainleft="0.0" domainright="30.0"', domain)).variables[0]
    assert (air.domain, air.span) == (None, (0, 30))


def test_the_schemas_misprints_are_t_norms():
    assert read(edited(HEATER, '"MIN"', '"BSUM"')).rules[0].and_method == "BDIF"


def test_reads_a_bell():
    values = "".join(f'<parameter value="{value}"/>' for value in (5, 2, 3))
    text = with_terms(f'<customShape name="custom_bell">{values}</customShape>')
    assert shapes_of(read(text)) == [Bell(center=5, width=2, slope=3)]


def test_the_namespace_means_the_jfml_reading():
    assert shapes_of(read(with_terms(*OUTWARD))) == [FallingRamp(0, 6), RisingGaussian(10, 2)]
    mixed = with_terms(INWARD[0], OUTWARD[1])
    assert shapes_of(read(mixed)) == [RisingRamp(0, 6), RisingGaussian(10, 2)]


def test_shapes_that_all_face_inward_need_the_switch():
    text = with_terms(*INWARD)
    with pytest.raises(FmlError, match="--shapes"):
        read(text)
    assert shapes_of(read(text, shapes="jfml")) == [RisingRamp(0, 6), FallingGaussian(10, 2)]
    assert shapes_of(read(text, shapes="classic")) == [FallingRamp(0, 6), RisingGaussian(10, 2)]


@pytest.mark.parametrize("shapes", [OUTWARD, INWARD])
def test_without_a_namespace_shapes_face_outward(shapes):
    text = with_terms(*shapes, namespace="")
    assert shapes_of(read(text)) == [FallingRamp(0, 6), RisingGaussian(10, 2)]
    assert codes(text) == ["shapes-told"]


@pytest.mark.parametrize("shapes", [(INWARD[0], OUTWARD[1]), OUTWARD[:1], (shape("pi", 2, 5),)])
def test_without_a_namespace_mixed_or_no_evidence_needs_the_switch(shapes):
    assert codes(with_terms(*shapes, namespace="")) == ["ambiguous-shapes"]


@pytest.mark.parametrize(
    ("text", "switch", "values"),
    [
        (tsk(), None, (1, 10)),
        (tsk(), "last", (10, 1)),
        (tsk(' biasLast="true"'), None, (10, 1)),
        (tsk(' biasLast="true"'), "first", (1, 10)),
        (tsk(' biasLast="true"', namespace=""), None, (10, 1)),
        (tsk(namespace=""), "first", (1, 10)),
    ],
    ids=range(6),
)
def test_the_place_of_the_tsk_constant(text, switch, values):
    assert read(text, tsk_constant=switch).variables[1].terms[0].values == values


def test_without_a_namespace_a_first_order_term_needs_the_switch():
    with pytest.raises(FmlError, match="--tsk-constant"):
        read(tsk(namespace=""))


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "doctype",
    [
        "<!DOCTYPE fuzzySystem>",
        '<!DOCTYPE fuzzySystem SYSTEM "other.dtd">',
        '<!DOCTYPE fuzzySystem [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;&a;">]>',
    ],
)
def test_a_document_type_is_refused(doctype, codec):
    text = edited(HEATER, "<fuzzySystem", f"{doctype}\n<fuzzySystem", "UTF-8", codec)
    assert [(each.code, each.line) for each in findings(text.encode(codec))] == [("doctype", 3)]


def test_a_comment_may_mention_a_document_type():
    assert codes(edited(HEATER, "greenhouse", "<!DOCTYPE x>")) == []


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "not-well-formed"),
        (b"a,b\n1,2\n", "not-well-formed"),
        (HEATER.encode("cp1252"), "not-well-formed"),
        (HEATER.replace("cold", "&nbsp;").encode(), "not-well-formed"),
        (b"<html/>", "not-fml"),
        (b"<and>" * 300 + b"</and>" * 300, "too-deep"),
        (b"<fuzzySystem>" + b"<rule/>" * 2000 + b"</fuzzySystem>", "too-many-faults"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_has_no_system(data, code):
    reading = fml.examine(data)
    assert (reading.system, reading.findings[-1].code) == (None, code)


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"\n" + HEATER.encode(), "everything before"),
        (HEATER.encode("cp1252"), "--encoding"),
        (HEATER.replace("UTF-8", "utf-16").encode(), "not in UTF-16"),
        (HEATER.replace("air", "a&b").encode(), "&amp;"),
        (HEATER.replace('"air"', "“air”").encode(), "straight quotes"),
        (HEATER[:900].encode(), "cut short"),
    ],
    ids=range(6),
)
def test_a_slip_in_saving_or_typing_is_named(data, hint):
    assert hint in findings(data)[0].hint


def test_too_much_markup_is_refused(monkeypatch):
    monkeypatch.setattr(document, "MOST_MARKUP", 50)
    assert codes(HEATER) == ["too-large"]


def test_any_number_of_remarks_is_ignored():
    assert read(edited(HEATER, "<else/>", "<remark/>" * 3000)) == read(HEATER)


@pytest.mark.parametrize(
    "markup",
    [
        "".join(f"<x{n}/>" for n in range(2000)),
        "<clause " + " ".join(f'a{n}=""' for n in range(200)) + "/>",
    ],
    ids=["elements", "attributes"],
)
def test_a_flood_of_unknown_names_is_refused(markup):
    assert codes(edited(HEATER, "<antecedent>", f"<antecedent>{markup}"))[-1] == "too-large"


def test_lines_stay_right_past_65535():
    text = edited(HEATER, "<knowledgeBase>", "<knowledgeBase>" + "\n" * 70_000, ">cold<", ">col<")
    assert [finding.line for finding in findings(text)] == [70_031]


def test_load_names_the_file_in_errors_and_warnings(tmp_path):
    path = tmp_path / "heater.txt"
    with pytest.raises(FmlError, match=r"heater\.txt: cannot be read"):
        formats.load(path)
    path.write_text(edited(HEATER, ">cold<", ">Cold<"), encoding="utf-8")
    with pytest.raises(FmlError, match=r"heater\.txt:31: .*did you mean 'cold'"):
        formats.load(path)
    path.write_text(with_terms(shape("gaussian", 5, -1)))
    with pytest.warns(FmlWarning, match=r"heater\.txt:2: .*negative width"):
        assert formats.load(path).file == str(path)


@pytest.mark.parametrize("options", [{"shapes": "mirrored"}, {"shape": "jfml"}])
def test_load_refuses_a_wrong_option(tmp_path, options):
    (tmp_path / "a.fml").write_text(HEATER, encoding="utf-8")
    with pytest.raises(FmlError, match="shapes"):
        formats.load(tmp_path / "a.fml", **options)
