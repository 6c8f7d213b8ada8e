"""New documents, our extensions, strict conversion and the pre-standard dialect."""

import math
from dataclasses import replace

import pytest
from fml.documents import HEATER, PRE_STANDARD, assert_valid, codes, edited, read, written
from places import EVALUATING_PROBES

from fmltool import FmlError, formats
from fmltool.formats import fml, registry
from fmltool.formats.verify import largest_difference
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    Bell,
    Classes,
    Clause,
    Component,
    FallingRamp,
    FuzzySystem,
    FuzzyVariable,
    Junction,
    Projection,
    RisingRamp,
    Rule,
    RuleBase,
    Sigmoid,
    Singleton,
    Term,
    Triangle,
)

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

AWKWARD = (
    "EBWR(t)",
    " two  blanks ",
    "1",
    "a\nb\x00",
    '<&">',
    "\\u0041",
    "溫度 °C",
    "😀",
    "a?>b<!--",
    "]]>\x85\u2028",
)
LOW_HIGH = (Term("low", Triangle(0, 0, 1)), Term("high", Triangle(0, 1, 1)))


def classifier(name="x", labels=("no", "yes"), terms=LOW_HIGH):
    places = (Term("first", Singleton(1)), Term("second", Singleton(2)))
    output = FuzzyVariable(
        "y", places, (0, 3), is_output=True, defuzzifier="LM", classes=Classes(labels, 0.6)
    )
    rules = [
        Rule((Clause(name, term.name),), (Clause("y", place.name),), name=f"r{place.name}")
        for term, place in zip(terms, places, strict=True)
    ]
    variables = (FuzzyVariable(name, terms, (0, 1)), output)
    return FuzzySystem(variables, (RuleBase(tuple(rules), name="rules"),), "classifier")


def plain(system):
    return system.with_variables(replace(system.outputs[0], classes=None))


@pytest.mark.parametrize("text", AWKWARD)
def test_variable_names_labels_and_columns_come_back_exactly(text):
    projection = Projection((text, "other"), (Component(text, 0.1, (1 / 3, -2e-300)),))
    system = replace(classifier(text, (text, "")), projection=projection)
    saved = written(system)
    assert_valid(saved)
    assert read(saved) == system
    retuned = read(saved).with_variables(replace(system.outputs[0], classes=Classes(("a", "b"))))
    assert read(written(retuned)) == retuned


def test_version_1_of_the_extensions_keeps_its_meaning():
    extensions = r"""
      <x:extensions xmlns:x="urn:fmltool:extensions" version="1">
        <x:exactName of="x" is="x (mm)"/>
        <x:classes of="y" threshold="0.6">
          <x:class term="second" label="b\u0001"/><x:class term="first" label="a"/>
        </x:classes>
        <x:projection>
          <x:column name="p"/><x:column name="q"/>
          <x:component of="x" offset="0.5">1 -2</x:component>
        </x:projection>
      </x:extensions></fuzzySystem>"""
    text = edited(written(plain(classifier())), "</fuzzySystem>", extensions)
    projection = Projection(("p", "q"), (Component("x (mm)", 0.5, (1, -2)),))
    assert read(text) == replace(classifier("x (mm)", ("a", "b\x01")), projection=projection)
    assert "extensions" not in written(read(text))
    assert read(written(read(text))) == read(text)
    assert codes(edited(text, 'version="1"', 'version="2"')) == ["bad-extension"]
    assert codes(edited(text, 'term="first"', 'term="third"')) == ["bad-extension"]


def test_a_rule_base_can_take_the_place_of_the_extensions():
    system = plain(read(written(classifier())))
    second = RuleBase((replace(system.rules[0], name="again"),), name="more")
    changed = replace(system, rule_bases=(*system.rule_bases, second))
    assert read(written(changed)) == changed


def test_a_plain_system_has_nothing_of_ours():
    assert "fmltool" not in written(plain(classifier()))


def test_bells_and_sigmoids_are_kept_or_sampled(tmp_path):
    terms = (Term("low", Bell(0, 0.3, 2)), Term("high", Sigmoid(0.5, 9)))
    system, path = plain(classifier(terms=terms)), tmp_path / "a.fml"
    (note,) = formats.save(system, path)
    assert "JFML throws an exception" in note
    assert "--sample-shapes" in note
    assert_valid(path.read_bytes())
    assert read(path.read_bytes()) == system
    assert "largest difference" in formats.save(system, path, sample_shapes=True)[-1]
    assert "custom" not in path.read_text()


def test_a_default_of_nan_and_no_domain_come_back():
    system = classifier()
    x, y = system.variables
    system = system.with_variables(replace(x, domain=None), replace(y, default=math.nan))
    assert_valid(written(system))
    assert read(written(system)) == system


def test_new_shapes_that_face_inward_can_be_read():
    system = classifier(terms=(Term("a", RisingRamp(0, 0.4)), Term("b", FallingRamp(0.6, 1))))
    assert_valid(written(system))
    assert read(written(system)) == system


def test_strict_lists_what_it_renames_and_keeps_the_rest():
    text = HEATER.replace("low", "cold").replace("warm", "quite warm").replace('"rest"', '"2"')
    exported = fml.write(read(text), strict=True)
    assert_valid(exported.data)
    assert exported.notes[:3] == (
        "ids for the terms of 'air': 'cold' → 'air_cold', 'quite warm' → 'quite_warm'",
        "ids for the terms of 'power': 'cold' → 'power_cold'",
        "ids for rules: '2' → 'rule2'",
    )
    saved = exported.data.decode()
    assert saved.index("greenhouse") < saved.index("<fuzzySystem")
    assert saved.index("in May") < saved.index('"air_cold"') < saved.index("against frost")
    assert (saved.count("10.0.0.7"), saved.count("<editor:window")) == (3, 1)


def test_strict_moves_comments_out_of_elements_that_must_be_empty():
    text = edited(
        HEATER, '30.0" />', '30.0"><!-- one --></triangularShape>', "d</", "d<!-- two --></"
    )
    saved = written(read(text), strict=True)
    assert_valid(saved)
    assert saved.count("<!--") == text.count("<!--")


def test_strict_says_what_the_schema_has_no_place_for():
    note = '<n:note xmlns:n="urn:example:notes"/>'
    text = edited(HEATER, "<else/>", note, "<knowledgeBase>", f"{note}<knowledgeBase>")
    exported = fml.write(
        read(edited(text, "10.0.0.7", "my host", "scale=", "colour=")), strict=True
    )
    assert_valid(exported.data)
    assert exported.data.count(b"<n:note") == 1
    assert exported.notes[0] == (
        "the schema has no place for the network address 'my host', "
        "the attribute 'colour', the element <note>"
    )


def test_only_strict_writes_the_schemas_misprints():
    system = replace(read(HEATER.replace('"MIN"', '"BDIF"')), source=None)
    assert 'andMethod="BDIF"' in written(system)
    exported = fml.write(system, strict=True)
    assert b'andMethod="BSUM"' in exported.data
    assert "JFML does not know 'BSUM'" in exported.notes[0]


@pytest.mark.parametrize("width", [1, 3, 300])
def test_any_tree_is_made_binary(width):
    system = read(HEATER)
    cold, warm = Clause("air", "cold"), Clause("air", "warm", "very")
    both = Junction("and", "PROD", (cold, warm, warm))
    tree = Junction("or", "ESUM", (cold, both, both) * (width // 3) or (cold,))
    rule = Rule((Clause("mix", "odd"),), (Clause("power", "high"),), weight=0.7)
    system = replace(
        system,
        variables=(*system.variables, AggregatedVariable("mix", (AggregatedTerm("odd", tree),))),
        rule_bases=(RuleBase((rule, system.rules[1])),),
    )
    saved = written(system, strict=True)
    assert_valid(saved)
    assert largest_difference(system, read(saved), points=10).share < 1e-12


@pytest.mark.parametrize("path", EVALUATING_PROBES, ids=lambda path: path.stem)
def test_each_probe_is_written_anew_or_refused_by_name(path):
    system = formats.load(path)
    strict = written(system, strict=True)
    assert_valid(strict)
    copies = [read(strict)]
    try:
        old_style = written(system, dialect="pre-standard")
    except FmlError as refusal:
        assert "cannot hold" in str(refusal)
    else:
        assert_valid(old_style, "pre-standard.xsd")
        names = fml.write(system, dialect="pre-standard").renamed
        assert largest_difference(system, read(old_style), renamed=names, points=4).share < 1e-12
    for copy in copies:
        assert copy == system or largest_difference(system, copy, points=10).share < 1e-12


def test_the_dialects_mirror_each_others_shapes():
    system = read(PRE_STANDARD)
    standard = written(system, dialect="ieee1855")
    assert '<leftLinearShape param1="0" param2="6"/>' in standard
    assert '<piShape param1="1" param2="5"/>' in standard
    assert read(written(read(standard), dialect="pre-standard")).variables == system.variables


def test_the_pre_standard_dialect_renames_or_refuses():
    exported = fml.write(plain(classifier("1 é")).with_variables(
        replace(plain(classifier()).outputs[0], defuzzifier="MOM")
    ), dialect="pre-standard")  # fmt: skip
    assert (exported.renamed, read(exported.data).input_names) == ({"1 é": "v1e"}, ("v1e",))
    with pytest.raises(FmlError, match="the class labels of 'y', the defuzzifier LM"):
        written(classifier(), dialect="pre-standard")


def test_a_file_that_would_mean_something_else_is_not_written(tmp_path, monkeypatch):
    other = registry.Exported(edited(HEATER, '"8.0"', '"8.1"').encode())
    monkeypatch.setattr(fml, "write", lambda system: other)
    path = tmp_path / "a.fml"
    path.write_text("precious")
    with pytest.raises(FmlError, match=r"nothing was written.*'power'"):
        formats.save(read(HEATER), path)
    assert path.read_text() == "precious"


def test_a_faulty_system_is_not_written(tmp_path):
    with pytest.raises(FmlError, match="no variable 'x'"):
        formats.save(replace(classifier(), variables=classifier().outputs), tmp_path / "a.fml")
    assert not list(tmp_path.iterdir())
