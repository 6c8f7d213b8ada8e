"""Schema violations in plain words, and how they combine with the reader's findings."""

import pytest
from checks.documents import CLEAN, line_with

from fmltool.checks import structure

TRIANGLE = '<triangularShape param1="0" param2="2" param3="5"/>'
THEN_END = "small</term></clause></then>"
CLAUSE = "<variable>x</variable><term>low</term>"


@pytest.mark.parametrize("strict", [False, True])
def test_a_clean_file_has_no_diagnostics(check, strict):
    assert check(CLEAN, strict=strict, portability=True) == []


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ("low", "very low", "invalid-name", "the name 'very low' holds a blank"),
        ("low", "NOT(low)", "invalid-name", "holds '('"),
        ('"r1"', '"01"', "invalid-name", "starts with '0'"),
        ('"rules"', '""', "invalid-name", "is empty"),
        ('"r2"', '"x"  ', "reused-name", "also that of <fuzzyVariable> at line 3"),
        ('"r1"', '"r1" andMethod="min"', "letter-case", "write 'MIN'"),
        ('"r1"', '"r1" Weight="1"', "letter-case", "write 'weight'"),
        (TRIANGLE, TRIANGLE.replace("tri", "Tri"), "letter-case", "write 'triangularShape'"),
        ('"r1"', '"r1" andMethod="BDIF"', "invalid-value", "'BSUM', as the schema misprints it"),
        ('"r1"', '"r1" networkAddress=""', "invalid-value", "or a host name"),
        ('"low"', '"low" complement="0"', "invalid-value", "'true', 'True'"),
        ('"r1"', '"r1" remark="new"', "unknown-attribute", "not an attribute of <rule>"),
        (' name="system"', " ", "missing-attribute", "lacks the attribute 'name'"),
        (CLAUSE, "<term>low</term><variable>x</variable>", "misplaced-element", "<variable> here"),
        (THEN_END, f"{THEN_END}<else/>", "missing-element", "add <clause>"),
        (TRIANGLE, f"{TRIANGLE}oops", "stray-text", "the text 'oops'"),
        (' xmlns="http://www.ieee1855.org"', " ", "wrong-namespace", "is in no namespace"),
    ],
)
def test_what_the_reader_accepts_is_a_warning_unless_strict(check, old, new, code, said):
    text = CLEAN.replace(old, new)
    for strict, severity in ((False, "warning"), (True, "error")):
        (found,) = check(text, strict=strict)
        assert (found.severity, found.code, found.line) == (severity, code, line_with(text, new))
        assert said in f"{found.message} {found.hint}"
        assert found.source.strip("…") in text.splitlines()[found.line - 1]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("<term>low<", "<term>Low<", "undefined-term"),
        ('"r1"', '"r1" weight="2"', "bad-weight"),
        ('"r1"', '"r1" wieght="0.5"', "unknown-attribute"),
        ('"r1"', '"r1" andMethod="MINI"', "unknown-keyword"),
        ('param3="5"', 'param3="5,5"', "bad-number"),
        (TRIANGLE, '<triangularShape param1="0" param2="2"/>', "missing-attribute"),
        (TRIANGLE, TRIANGLE.replace("triangular", "triangle"), "unknown-element"),
        (TRIANGLE, TRIANGLE * 2, "repeated-element"),
        (TRIANGLE, "<!---->", "missing-shape"),
        ("</knowledgeBase>", "</knowledgebase>", "not-well-formed"),
    ],
)
@pytest.mark.parametrize("strict", [False, True])
def test_a_fault_that_the_reader_and_the_schema_see_is_told_once(check, old, new, code, strict):
    text = CLEAN.replace(old, new)
    found = [each for each in check(text, strict=strict) if each.code != "unused-term"]
    assert [(f.severity, f.code, f.line) for f in found] == [("error", code, line_with(text, new))]


def test_an_ignored_element_is_an_error_only_if_strict(check):
    text = CLEAN.replace("<knowledgeBase>", "<knowledgeBase><remark/>")
    assert [each.severity for each in check(text) + check(text, strict=True)] == [
        "warning",
        "error",
    ]


def test_checking_goes_on_past_a_missing_namespace(check):
    text = CLEAN.replace(' xmlns="http://www.ieee1855.org"', "").replace('"r2"', '"2"')
    assert [each.code for each in check(text)] == ["wrong-namespace", "invalid-name"]


def test_a_reference_that_only_the_reader_resolves(check):
    text = CLEAN.replace('"low"', '"a b"').replace(">low<", ">a  b<")
    assert [each.code for each in check(text)] == ["invalid-name", "dangling-reference"]


def test_a_bare_knowledge_base(check):
    inner = CLEAN[CLEAN.index("<knowledgeBase>") : CLEAN.index("<mamdaniRuleBase")]
    assert {each.code for each in check(inner)} == {"wrong-root", "wrong-namespace", "no-rules"}


def test_the_old_dialect_is_held_to_its_own_schema(check):
    text = """<FuzzyController name="any name"><KnowledgeBase>
        <FuzzyVariable name="x" domainLeft="0" domainright="1" type="input">
          <FuzzyTerm name="all over"><RectangularShape Param1="0" Param2="1"/></FuzzyTerm>
        </FuzzyVariable></KnowledgeBase><RuleBase name="r" type="mamdani"/></FuzzyController>"""
    found = [
        (each.code, each.line) for each in check(text, strict=True) if each.severity == "error"
    ]
    assert found == [("pre-standard", 1), ("letter-case", 2)]


def test_foreign_elements_and_schema_hints_are_valid(check):
    hint = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:schemaLocation="a b"'
    text = CLEAN.replace('name="system"', f'{hint} name="a system"')
    text = text.replace("</knowledgeBase>", '<extra xmlns="urn:other"/></knowledgeBase>')
    assert [each.code for each in check(text)] == ["invalid-name"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_the_source_line_in_any_encoding(check, encoding):
    declaration = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n'
    text = declaration + CLEAN.replace('"rules"', '"règles 1"').replace("\n", "\r\n")
    (found,) = check(text.encode(encoding))
    assert found.source == '<mamdaniRuleBase name="règles 1">'


def test_the_source_line_in_a_given_code_page(check):
    data = CLEAN.replace('"rules"', '"правила 1"').encode("koi8-r")
    (found,) = check(data, "invalid-name", encoding="koi8-r")
    assert found.source == '<mamdaniRuleBase name="правила 1">'


def test_checking_stops_after_too_many_violations(check, monkeypatch):
    monkeypatch.setattr(structure, "MOST_VIOLATIONS", 2)
    found = check(CLEAN.replace("<clause>", '<clause remark="">'))
    assert [each.code for each in found] == [*["unknown-attribute"] * 2, "too-many-faults"]


def test_lines_past_65535(check):
    text = CLEAN.replace('"r2"', '"2"').replace(
        "<knowledgeBase>", "<knowledgeBase>" + "\n" * 70_000
    )
    assert [each.line for each in check(text)] == [line_with(text, '<rule name="2"')]


def test_a_file_on_one_line_gives_a_short_excerpt(check):
    (found,) = check(CLEAN.replace("\n", "").replace('"r2"', '"rule two"'))
    assert 'name="rule two"' in found.source
    assert len(found.source) < 210
