"""What each format's constructs mean, against values worked out by hand."""

import math
import random
import re
import runpy
import warnings

import numpy as np
import pytest
from places import REFERENCE, needs_reference

import fmltool
from fmltool.engine import memberships
from fmltool.errors import FmlError
from fmltool.formats import fcl, fis, fll
from fmltool.model import Bell, Sigmoid

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

FIS = """% a comment
[System]
Name='two ways'
Type='sugeno'
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
OrMethod='max'
ImpMethod='prod'
AggMethod='max'
DefuzzMethod='wtsum'

[Input1]
Name='a'
Range=[0 1]
NumMFs=1
MF1='on':'trimf',[0 1 2 0]

[Input2]
Name = 'b b'
Range = [0, 1]
NumMFs = 1
MF1 = 'on' : 'linsmf', [0 1]

[Output1]
Name='y'
Range=[0 30]
NumMFs=2
MF1='one':'constant',[1]
MF2='line':'linear',[10 100 1000]

[Rules]
1 1, 1 (1) : 1
1 0, 1 (0) : 1
"""

FLL = """Engine: ways
InputVariable: a
  range: 0 1  # a comment
  term: on Ramp 0 1
InputVariable: b
  range: 0 1
  lock-range: false
  term: on Ramp 0 1
OutputVariable: y
  enabled: true
  range: 0 1
  aggregation: none
  defuzzifier: WeightedAverage Automatic
  default: nan
  lock-previous: false
  term: zero Constant 0
  term: one Constant 1
RuleBlock:
  conjunction: Minimum
  disjunction: Maximum
  implication: none
  activation: General
  rule: if a is on then y is zero
  rule: if b is on then y is zero
  rule: if a is on then y is one
"""

FCL = """(* a comment,
   on two lines *)
Function_Block ways
VAR_INPUT a, b : REAL; END_VAR
VAR_OUTPUT
  y : REAL; // another
END_VAR
FUZZIFY a
  TERM on := (0, 0) (1, 1);
END_FUZZIFY
FUZZIFY b TERM on := (0, 0), (1, 1); END_FUZZIFY
DEFUZZIFY y
  TERM zero := 0;
  TERM one := 1;
  METHOD : COGS;
  DEFAULT := 7;
END_DEFUZZIFY
RULEBLOCK first
  AND : PROD;
  ACCU : MAX;
  RULE 1 : IF a IS on THEN y IS zero;
  RULE 2 : IF b IS on
           THEN y IS zero;
  RULE 3 : IF A IS ON THEN y IS one;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""
TEXTS = {".fis": FIS, ".fll": FLL, ".fcl": FCL}
SUFFIXES = {text: suffix for suffix, text in TEXTS.items()}


@pytest.fixture
def load(tmp_path):
    def load(text, *changes, encoding="utf-8", **options):
        path = tmp_path / f"system{SUFFIXES[text]}"
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        path.write_bytes(text.encode(encoding))
        return fmltool.load(path, **options)

    return load


def sigmoid(slope, center, x):
    return 1 / (1 + math.exp(-slope * (x - center)))


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("1 1, 1 (0.5) : 1", 0.2),
        ("0 1, 1 (1) : 2", 0.5),
        ("-1 1, 1 (1) : 2", 0.5),
        ("-1.2 0, 1 (1) : 1", 0.36),
        ("1.40 0 1 (1) : 1", 0.8**4),
        ("0 0, 1 (0.25) : 1", 0.25),
        ("1 0, -1 (0.5) : 1", 0.6),
        ("0 1, 2 (1) : 1", 0.5 * 1058),
        ("1. If (a is on) or (b b is not on) then (y is one) (0.5)", 0.4),
    ],
)
def test_fis_rules(load, rule, value):
    system = load(FIS, "1 1, 1 (1) : 1", rule)
    assert system({"a": 0.8, "b b": 0.5})["y"] == pytest.approx(value)


def test_fis_gives_the_middle_of_the_range_where_no_rule_fires(load):
    assert load(FIS)({"a": 0, "b b": 0}) == {"y": 15}


def test_a_negative_mamdani_output_is_the_complement(load):
    system = load(
        FIS,
        *("sugeno", "mamdani", "wtsum", "centroid", "1 1, 1", "1 0, -1"),
        *("'constant',[1]", "'trimf',[0 0 30]", "'linear',[10 100 1000]", "'trimf',[0 1 2]"),
    )
    assert system({"a": 0.25})["y"] == pytest.approx(20)
    assert not any(clause.modifier for rule in system.rules for clause in rule.conclusions)


def test_fis_names_that_stand_twice_are_told_apart(load):
    with pytest.warns(fmltool.FmlWarning, match="'one' is renamed 'one_2'"):
        system = load(FIS, "'line'", "'one'", "1 1, 1", "1 1, 2", "'b b'", "'a'")
    assert system(a=1, a_2=1) == {"y": 1110}


SHAPES = [  # in each format, and the degree at 0.3
    ("'gaussmf',[0.2 0.5]", "Gaussian 0.5 0.2", "gauss 0.5 0.2", math.exp(-0.5)),
    ("'gbellmf',[0.1 2 0.5]", "Bell 0.5 0.1 2", "GBELL 0.1 2 0.5", 1 / 17),
    ("'sigmf',[4 0.5]", "Sigmoid 0.5 4", "SIGM 4 0.5", sigmoid(4, 0.5, 0.3)),
    ("'gauss2mf',[.1 .4 .2 .1]", "GaussianProduct .4 .1 .1 .2", "GAUSS2 .4 .1 .1 .2", 1 / math.e),
    (
        "'dsigmf',[5 .6 9 .2]",
        "SigmoidDifference .6 5 9 .2",
        "DSIGM 9 .2 5 .6",
        sigmoid(9, 0.2, 0.3) - sigmoid(5, 0.6, 0.3),
    ),
    (
        "'psigmf',[5 .2 -9 .6]",
        "SigmoidProduct .2 5 -9 .6",
        "SigmoidProduct .2 5 -9 .6",
        sigmoid(5, 0.2, 0.3) * sigmoid(-9, 0.6, 0.3),
    ),
    ("'pimf',[0 .4 .5 1]", "PiShape 0 .4 .5 1", "PiShape 0 .4 .5 1", 0.875),
    ("'linzmf',[0 1]", "Ramp 1 0", "(0, 1) (1, 0)", 0.7),
    ("'trapmf',[-Inf -Inf 0 1]", "Triangle -inf 0 1", "TRAPE - 2 -1 0 1", 0.7),
    ("'discretemf',[.5 .4 1 0]", "Discrete .5 .8 1 0 0.5", "(0.5, 0.4) (1, 0)", 0.4),
    ("'binarymf',[.3 inf]", "Binary .3 -inf", "0.3", 1),
    ("'cosinemf',[.4 .6]", "Cosine .4 .6", "Cosine .3 .4", 0.75),
    ("'spikemf',[.4 1]", "Spike .4 1", "Spike .4 1", 1 / math.e),
    ("'concavemf',[.4 .5]", "Concave .2 .1", "Concave .4 .5", 1 / 3),
    ("'trimf',[0 .5 1]", "Arc .2 .7", "SemiEllipse .2 1.2", 0.6),
    ("'trimf',[0 .6 1]", "Gaussian .3 1 0.5", "Trapezoid 0 .1 .5 1 0.5", 0.5),
]


@pytest.mark.parametrize(("in_fis", "in_fll", "in_fcl", "degree"), SHAPES)
def test_shapes(load, in_fis, in_fll, in_fcl, degree):
    for system in (
        load(FIS, "'trimf',[0 1 2 0]", in_fis),
        load(FLL, "Ramp 0 1", in_fll),
        load(FCL, "(0, 0) (1, 1)", in_fcl),
    ):
        sampled = re.match("Cosine|Spike|Concave|Arc", in_fll)
        found = memberships(system.inputs[0], np.array([0.3]))[0, 0]
        assert found == pytest.approx(degree, abs=1e-4 if sampled else 1e-12)


def test_bells_and_sigmoids_reach_fml_exactly(load, tmp_path):
    changes = "'trimf',[0 1 2 0]", "'gbellmf',[0.1 2 0.5]", "'linsmf', [0 1]", "'sigmf',[4 0.5]"
    load(FIS, *changes).save(tmp_path / "anfis.fml")
    shapes = [each.terms[0].shape for each in fmltool.load(tmp_path / "anfis.fml").inputs]
    assert shapes == [Bell(0.5, 0.1, 2), Sigmoid(0.5, 4)]


@pytest.mark.parametrize(
    ("text", "changes", "value"),
    [
        (FLL, (), 1 / 3),
        (FLL, ("aggregation: none", "aggregation: Maximum"), 1 / 2),
        (FLL, ("aggregation: none", "accumulation: UnboundedSum"), 1 / 3),
        (FLL, ("y is one", "y is not one with 0.5"), 0.75 / 1.75),
        (FLL, ("y is one", "y is very one and y is one"), 0.5 / 1.5),
        (FLL, ("Constant 1", "Linear 2 4"), 1),
        (FLL, ("Constant 0", "Ramp 1 0", "Constant 1", "Ramp 0 4"), 1),
        (FLL, ("Constant 1", "Constant 3", "aggregation: none", "aggregation: Maximum"), 1.5),
        (FCL, (), 1 / 2),
        (FCL, ("ACCU : MAX", "ACCU : SUM", "IF b", "IF a IS on OR b"), 0.5 / 1.75),
        (FLL, ("Constant 1", "Function 2*a + b/0.25"), 1),
        (FLL, ("Constant 1", "Linear 2 4", "aggregation: none", "aggregation: Maximum"), 1.5),
        (FCL, ("y IS one", "y IS one WITH 0.5, y IS zero"), 0.25 / 0.75),
        (FCL, ("A IS ON", "NOT (a IS on AND b IS on)"), 0.75 / 1.25),
        (FCL, ("ACCU : MAX;", "", "(* a", "(* generated with fuzzylite"), 1 / 3),
    ],
    ids=lambda value: SUFFIXES.get(value),
)
def test_weighted_outputs(load, text, changes, value):
    assert load(text, *changes)(a=0.5, b=0.5)["y"] == pytest.approx(value)


def test_fcl_takes_ranges_from_points_and_holds_their_ends(load):
    system = load(FCL)
    assert system.inputs[0].domain == (0, 1)
    assert system(a=5, b=-5) == {"y": 0.5}
    assert system(a=-5, b=-5) == {"y": 7}


def test_fis_terms_count_by_their_place(load):
    with pytest.warns(fmltool.FmlWarning, match="MF1 is term 2 of 'y'"):
        system = load(FIS, "MF2='line'", "MF1='line'", "1 1, 1", "1 1, 2")
    assert system({"a": 1, "b b": 1}) == {"y": 1110}


def test_a_mat_file_is_named_as_such():
    with pytest.raises(FmlError, match="is a MAT-file"):
        fis.read(b"MATLAB 5.0 MAT-file, Platform: PCWIN64\x00\x01IM\x81\x9d")


def test_a_range_that_jfuzzylogic_ignores_is_reported(load):
    with pytest.warns(fmltool.FmlWarning, match="jFuzzyLogic 3.3 ignores it"):
        system = load(FCL, "y : REAL;", "y : REAL; RANGE := (-1 .. 2);", dialect="jfuzzylogic")
    assert system.outputs[0].span == (-1, 2)


def test_the_name_of_a_block_may_have_blanks(load):
    system = load(FCL, "Block ways", "Block two ways of sin(x)/x ", "first", "all the rules")
    assert (system.name, len(system.rules)) == ("two ways of sin(x)/x", 3)


@pytest.mark.parametrize("shape", ["'gauss2mf',[0.1 0.4 0.1 0.6]", "'pimf',[0.3 0.4 0.6 0.7]"])
def test_the_sides_of_a_combined_shape_cover_no_term(load, shape):
    terms = f"NumMFs=2\nMF1='on':{shape}\nMF2='off':'trimf',[0.8 0.9 1]"
    system = load(FIS, "NumMFs=1\nMF1='on':'trimf',[0 1 2 0]", terms)
    assert "covered-term" not in [each.code for each in fmltool.validate(system)]


SECOND_BLOCK = "RULEBLOCK second ACCU : BSUM; RULE 1 : IF a IS on THEN y IS one; END_RULEBLOCK"


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "message"),
    [
        (FIS, "Type=", "TypeReductionMethod='karnikmendel'\nType=", 4, "type-2"),
        (FIS, "1 1, 1 (1) : 1\n1 0, 1 (0) : 1", "", 7, "NumRules is 2, but the file has 0"),
        (FIS, " : 1\n1 0, 1 (0) : 1", " :", 34, "is incomplete; is the file cut short"),
        (FIS, "'prod'", "prod'", 8, "a quote is missing"),
        (FIS, "'on':'trimf'", "'on:'trimf'", 18, "a quote is missing"),
        (FIS, "MF1='on'", "MF1U='on'", 18, "type-2"),
        (FIS, "1 1, 1", "1 3, 1", 34, "no term 3"),
        (FIS, "1 1, 1", "1, 1 1", 34, "needs 2 indexes"),
        (FIS, "1 1, 1", "1.7 1, 1", 34, "no known hedge"),
        (FIS, "[0 1 2 0]", "[0 1]", 18, "trimf takes 3 numbers"),
        (FIS, "trimf", "mymf", 18, "'mymf' is not supported"),
        (FIS, "[10 100 1000]", "[10 100]", 31, "linear takes 3 numbers"),
        (FIS, "wtsum", "centroid", 12, "does not suit"),
        (FLL, "Constant 1", "Function a*b", 17, "linear in the inputs"),
        (FLL, "General", "Highest 2", 22, "'Highest 2' selects"),
        (FLL, "enabled: true", "enabled: false", 10, "not enabled"),
        (FLL, "if b is on", "if y is one", 24, "chain"),
        (FLL, "Ramp 0 1", "Ramp 0,5 1", 4, "decimals with a point"),
        (FLL, "Ramp 0 1", "Ramp 0 1 2", 4, "height 2"),
        (FLL, "  term: one Constant 1", "  term: one Constant 2\n lock-range: true", 18, "clips"),
        (FLL, "term: one", "term: zero", 17, "declared twice"),
        (FCL, "y IS one", "y IS one WITH b", 24, "weight must be a number"),
        (FCL, "END_FUNCTION_BLOCK", f"{SECOND_BLOCK} END_FUNCTION_BLOCK", 26, "two methods"),
        (FCL, "END_FUNCTION_BLOCK", "END_FUNCTION_BLOCK\nFUNCTION_BLOCK b", 27, "second"),
        (FCL, "END_FUNCTION_BLOCK", "", 3, "no END_FUNCTION_BLOCK"),
        (FCL, "one := 1", "one := FUNCTION 2 * SIN(a)", 14, "linear in the inputs"),
        (FCL, "one := 1", "one := FUNCTION 1 / a", 14, "linear in the inputs"),
        (FCL, "AND : PROD;\n", "AND : PROD", 19, "';' is missing"),
        (FCL, "one := 1", "one := TRIAN 0 1 2", 14, "COGS takes singletons"),
        (FCL, "(1, 1);", "(1, 100);", 9, "outside 0 to 1"),
    ],
    ids=lambda value: SUFFIXES.get(value),
)
def test_refusals_name_the_construct_and_its_line(load, text, old, new, line, message):
    with pytest.raises(FmlError, match=message) as raised:
        load(text, old, new)
    assert raised.value.line == line
    assert raised.value.file.endswith(SUFFIXES[text])


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (FLL, "lock-previous: false", "lock-previous: true", "FML has no memory"),
        (FLL, "Ramp 0 1", "Cosine 0.5 1", r"\d+ points; its degree is off by \d.\de-05"),
        (FLL, "range: 0 1", "range: -inf inf", "infinite range of 'a'.* 0 to 1"),
        (FCL, "DEFAULT := 7", "DEFAULT := NC", "FML has no memory"),
        (FIS, "NumRules=2", "NumRules=3", "it may be cut short"),
        (FIS, "[0 1 2 0]", "[0 1 2 3]", "the rest are ignored"),
        (FCL, "(0, 0) (1, 1)", "TRIAN 0 1 2 3", "the rest are ignored"),
        (FCL, "AND : PROD;", "AND : PROD", "lacks its ';'"),
        (FCL, "a, b : REAL", "a : REAL", "'b' is not declared"),
        (FIS, "Type=", "Colour='red'\nType=", "unknown setting 'colour'"),
    ],
    ids=lambda value: SUFFIXES.get(value),
)
def test_nothing_is_dropped_silently(load, text, old, new, message):
    with pytest.warns(fmltool.FmlWarning, match=message):
        load(text, old, new)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    assert load(FIS, "b b", "Größe (°C)", encoding=encoding).input_names == ("a", "Größe (°C)")


@pytest.mark.parametrize("text", TEXTS.values(), ids=list(TEXTS))
def test_a_guessed_encoding_is_said_only_if_it_reaches_a_name(load, text):
    with pytest.warns(fmltool.FmlWarning, match="read as cp1251, e.g. 'скорость'.*--encoding"):
        load(text, "ways", "скорость", encoding="cp1251")
    with warnings.catch_warnings(action="error"):
        load(text, "a comment", "скорость", encoding="cp1251")


def test_a_given_encoding_is_followed():
    for reader, text in ((fis, FIS), (fcl, FCL), (fll, FLL)):
        imported = reader.read(text.replace("ways", "ёж").encode("cp866"), encoding="cp866")
        assert imported.system.name.endswith("ёж") and not imported.notes


def test_a_few_chinese_letters_stay_utf_8(load):
    assert load(FLL, "ways", "盾涣痕 渐揣脚尽").name == "盾涣痕 渐揣脚尽"


def mutated(text, chance):
    lines, words = text.splitlines(keepends=True), re.split(r"([\w.]+)", text)
    match chance.randrange(4):
        case 0:
            return text[: chance.randrange(len(text))]
        case 1:
            del lines[chance.randrange(len(lines))]
            return "".join(lines)
        case 2:
            a, b = chance.sample(range(len(words)), 2)
            words[a], words[b] = words[b], words[a]
        case _:
            odd = ["nan", "inf", "-1", "0", "1e308", "1e-320", "(", "'", "", "\0", "any", "not"]
            words[chance.randrange(len(words))] = chance.choice(odd)
    return "".join(words)


@pytest.mark.parametrize(("reader", "text"), [(fis, FIS), (fcl, FCL), (fll, FLL)], ids=list(TEXTS))
def test_mutations_give_a_system_or_an_error_with_a_line(reader, text):
    chance = random.Random(0)
    lines = []
    for _ in range(500):
        try:
            reader.read(mutated(text, chance).encode())
        except FmlError as error:
            lines.append(error.line)
    assert len(lines) > 100
    assert all(lines)


def reference_files():
    folder = REFERENCE / "exchange" if REFERENCE else None
    return sorted(path for path in folder.rglob("*.f??")) if folder else []


@needs_reference
@pytest.mark.parametrize("path", reference_files(), ids=lambda path: path.name)
def test_files_of_other_tools(path, tmp_path):
    table = path.with_suffix(".fis.csv" if path.suffix == ".fis" else ".csv")
    try:
        system = fmltool.load(path)
    except FmlError as error:
        assert not table.exists()
        assert error.line and re.search("function|chain", error.message)
        return
    system.save(tmp_path / "converted.fml")
    if not table.exists():
        return
    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    inputs, right = np.hsplit(rows, [len(system.inputs)])
    for each in (system, fmltool.load(tmp_path / "converted.fml")):
        with warnings.catch_warnings(action="ignore"):
            found = each.predict(inputs)
        for output, values in zip(each.outputs, right.T, strict=True):
            width = np.ptp(getattr(output, "domain", values))
            assert found[output.name] == pytest.approx(values, abs=1e-4 * width)


CUBED = FIS.replace("1 1, 1 (1)", "1.3 0, 1 (1)")


@pytest.mark.parametrize(
    ("text", "dialect", "degree"),
    [
        (CUBED, "octave", 0.4**3),
        (CUBED, "fuzzylite", 2 * 0.4**2),
        (CUBED.replace("a comment", "for GNU Octave"), None, 0.4**3),
        (CUBED.replace("a comment", "for GNU Octave"), "fuzzylite", 2 * 0.4**2),
        (CUBED.replace("AndMethod='prod'", "AndMethod='algebraic_product'"), None, 0.4**3),
        (CUBED.replace("% a comment", "#Code generated with fuzzylite 6.0"), None, 2 * 0.4**2),
        (CUBED.replace("linsmf", "rampmf"), None, 2 * 0.4**2),
    ],
)
def test_the_index_fraction_3_follows_the_tool(text, dialect, degree, tmp_path):
    (tmp_path / "a.fis").write_text(text)
    system = fmltool.load(tmp_path / "a.fis", dialect=dialect)
    assert system({"a": 0.4, "b b": 0})["y"] == pytest.approx(degree)


@pytest.mark.parametrize("comment", ["a comment", "for Octave and fuzzylite"])
def test_the_index_fraction_3_is_refused_where_the_tool_does_not_show(comment):
    with pytest.raises(FmlError, match="--dialect octave or fuzzylite"):
        fis.read(CUBED.replace("a comment", comment).encode())


LOCKED = """Engine: locked
InputVariable: x
  range: 0 1
  lock-range: true
  term: low Gaussian 0 0.5
  term: high Gaussian 1 0.5
OutputVariable: y
  range: 0 9
  defuzzifier: WeightedAverage
  term: flat Constant 0
  term: steep Linear 2 1
RuleBlock: rules
  rule: if x is low then y is flat
  rule: if x is high then y is steep
"""


@pytest.mark.parametrize("suffix", [".fml", ".fll"])
def test_a_locked_range_clips_curves_and_slopes_and_is_saved(suffix, tmp_path):
    (tmp_path / "locked.fll").write_text(LOCKED)
    fmltool.load(tmp_path / "locked.fll").save(tmp_path / f"copy{suffix}")
    system, at_the_end = fmltool.load(tmp_path / f"copy{suffix}"), 3 / (1 + math.exp(-2))
    assert system(x=3)["y"] == pytest.approx(at_the_end)
    assert system.predict({"x": [1, 3]})["y"] == pytest.approx([at_the_end] * 2)
    assert system.degrees({"x": [3]})["x"]["high"] == [1]
    assert system.predict({"x": [3]}, outside="extend")["y"] == pytest.approx(7, abs=0.01)
    system.save(tmp_path / "code.py")
    code = runpy.run_path(str(tmp_path / "code.py"))
    assert code["evaluate"]({"x": 3})["y"] == pytest.approx(at_the_end, rel=1e-5)


FREE = "InputVariable: z\n  range: 0 1\n  term: low Gaussian 0 0.5\nOutputVariable"
PARTLY_LOCKED = (
    LOCKED.replace("OutputVariable", FREE)
    .replace("Linear 2 1", "Linear 2 10 1")
    .replace("x is low then", "z is low then")
)


@pytest.mark.parametrize("suffix", [".fml", ".fll"])
def test_a_range_can_be_locked_on_only_some_inputs(suffix, tmp_path):
    (tmp_path / "locked.fll").write_text(PARTLY_LOCKED)
    with warnings.catch_warnings(action="error"):
        fmltool.load(tmp_path / "locked.fll").save(tmp_path / f"copy{suffix}")
    system = fmltool.load(tmp_path / f"copy{suffix}")
    row = {"x": [3], "z": [-0.5]}  # x counts as 1, and z as itself
    with pytest.warns(fmltool.FmlWarning, match="outside"):
        assert system.predict(row)["y"] == pytest.approx((2 - 5 + 1) / (1 + math.exp(-0.5)))
    extended = (6 - 5 + 1) / (1 + math.exp(7.5))
    assert system.predict(row, outside="extend")["y"] == pytest.approx(extended)
    assert "the file does not say to clip 'x'" in system.save(tmp_path / "copy.fis")
