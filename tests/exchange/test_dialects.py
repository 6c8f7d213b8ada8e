"""Files as their own tools read them. The FCL values are those that jFuzzyLogic 3.3 prints."""

import pytest
from click.testing import CliRunner
from places import ROOT

import fmltool
from fmltool.cli.convert import convert
from fmltool.errors import FormatError
from fmltool.formats import fcl
from fmltool.system import System

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

DATA = ROOT / "tests/data/exchange"
ABC, XZ = {"a": 0.9, "b": 0.4, "c": 0.2}, {"x": 2, "z": 1}


def read(name, *changes, dialect=None):
    text = (DATA / name).read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return System.of(fcl.read(text.encode(), dialect).system)


@pytest.mark.parametrize(
    ("name", "dialect", "inputs", "value"),
    [
        ("no-accu.fcl", None, ABC, 3.0854),
        ("no-accu.fcl", "iec", ABC, 3.6),
        ("or-and.fcl", "jfuzzylogic", ABC, 4.16),
        ("or-and.fcl", "iec", ABC, 5.6442),
        ("nsum.fcl", "jfuzzylogic", XZ, 16.111),
        ("nsum.fcl", "iec", XZ, 16.579),
        ("cosine.fcl", None, XZ, 15.082),
        ("linear-function.fcl", None, ABC, 3.12727),
        ("no-semicolon.fcl", None, ABC, 3.6),
        ("stale-numrules.fis", None, {"x": 0.25}, 2.5),
        ("extra-parameter.fis", None, {"x": 0.25}, 1.428571),
        ("cp1251.fis", None, {"скорость": 0.25}, 2.5),
    ],
)
def test_values(name, dialect, inputs, value):
    [found] = fmltool.load(DATA / name, dialect=dialect)(inputs).values()
    assert found == pytest.approx(value, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("or-and.fcl", 29, "from left to right.*--dialect jfuzzylogic or iec"),
        ("nsum.fcl", 8, "NSUM.*--dialect jfuzzylogic or iec"),
        ("unclosed-quote.fis", 11, "a quote is missing"),
        ("type2.t2fis", 13, "type-2"),
    ],
)
def test_stops(name, line, message):
    with pytest.raises(FormatError, match=message) as raised:
        fmltool.load(DATA / name)
    assert raised.value.line == line


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        ("(0,0) (2,1) (4,0)", "trian 0 2 4", 4.16),
        ("ACCU : MAX;", "", 4.16),
        ("ACCU : MAX;", "ACCU : PROBOR;", 4.16),
        ("FUNCTION_BLOCK", "// FCL in jFuzzyLogic's dialect\nFUNCTION_BLOCK", 4.16),
        ("FUNCTION_BLOCK", "(* FCL in the dialect of IEC 61131-7 *) FUNCTION_BLOCK", 5.6442),
        ("FUNCTION_BLOCK", "// generated with fuzzylite\nFUNCTION_BLOCK", 5.6442),
        ("a IS high OR b IS high", "(a IS high OR b IS high)", 4.16),
    ],
)
def test_what_a_file_shows_settles_its_dialect(old, new, value):
    assert read("or-and.fcl", old, new)(ABC)["y"] == pytest.approx(value, abs=1e-3)


def test_readings_that_agree_need_no_dialect():
    assert read("nsum.fcl", "RULE 3 : IF z IS a THEN y IS big;", "")(XZ)["y"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("methods", "pair"),
    [
        ("AND : PROD; OR : MAX;", ("MIN", "MAX")),
        ("OR : MAX; AND : PROD;", ("PROD", "PROBOR")),
        ("AND : HAMACHER;", ("HPROD", "ESUM")),
        ("OR : EINSTEIN;", ("HPROD", "ESUM")),
    ],
)
def test_in_jfuzzylogic_the_last_method_sets_both(methods, pair):
    [base] = read("no-accu.fcl", "AND : MIN;", methods).rule_bases
    assert (base.and_method, base.or_method) == pair


def test_methods_that_are_no_pair_need_a_dialect():
    with pytest.raises(FormatError, match="sets both methods"):
        read("nsum.fcl", "NSUM", "MAX", "AND : MIN;", "AND : PROD; OR : MAX;")


@pytest.mark.parametrize(
    ("changes", "value"),
    [
        (("RULE 2", "RULE 3 : IF b IS high THEN y IS big; RULE 2"), (0.9 * 2.8 + 0.4 * 4.6) / 1.3),
        (
            ("RULE 2", "RULE 3 : IF b IS high THEN y IS big WITH 0.75; RULE 2"),
            (0.9 * 2.8 + 0.3 * 4.6) / 1.2,
        ),
        (("FUNCTION (a * 2) + 1", "FUNCTION -(a - 1) / 0.5 * 2"), (0.9 * 0.4 + 0.2 * 4.6) / 1.1),
        (("FUNCTION (a * 2) + 1", "b"), (0.9 * 0.4 + 0.2 * 4.6) / 1.1),
        (("(0,0) (1,1)", "(0.9,0) (0.9,1)"), 4.6),
        (("(0,0) (1,1)", "DSIGM 1 5 1 0"), 4.6),
    ],
)
def test_functions_and_shapes_of_jfuzzylogic(changes, value):
    assert read("linear-function.fcl", *changes)(ABC)["y"] == pytest.approx(value)


def test_singletons_count_outside_the_range():
    system = read("nsum.fcl", "(0 .. 30)", "(0 .. 10)", dialect="jfuzzylogic")
    assert system(XZ)["y"] == pytest.approx(16.111, abs=1e-3)


@pytest.mark.parametrize("dialect", ["iec", "fuzzylite", "jfuzzylogic"])
def test_what_we_write_names_its_dialect(dialect):
    data = fcl.write(fmltool.load(DATA / "tsk0.fml"), dialect).data
    assert System.of(fcl.read(data).system)(XZ)["y"] == pytest.approx(7.105, abs=1e-3)


def test_unsigned_standard_fcl_of_the_first_release_opens():
    assert read("tsk0-unsigned.fcl")(XZ)["y"] == pytest.approx(7.105, abs=1e-3)


@pytest.mark.parametrize(
    ("out", "options", "value"),
    [
        ("out.fml", "--dialect jfuzzylogic", 16.111),
        ("out.fis", "--from-dialect iec --dialect octave", 16.579),
        ("out.fcl", "--from-dialect iec --dialect jfuzzylogic --encoding cp1251", 16.579),
    ],
)
def test_convert_takes_a_dialect_for_each_side(out, options, value, tmp_path):
    arguments = [str(DATA / "nsum.fcl"), str(tmp_path / out), *options.split()]
    CliRunner().invoke(convert, arguments, catch_exceptions=False)
    assert fmltool.load(tmp_path / out)(XZ)["y"] == pytest.approx(value, abs=1e-3)
