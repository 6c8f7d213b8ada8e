"""Each edit changes what it names, in the system and in its file, and nothing else."""

import difflib
from dataclasses import replace

import numpy as np
import pytest
from places import SAMPLES

import fmltool as f
from fmltool import FmlError, Input, Linear, Output, TskOutput, rule_table
from fmltool.engine import memberships
from fmltool.model import (
    SHAPES,
    Circular,
    Classes,
    Component,
    Encoding,
    FuzzyVariable,
    Junction,
    Part,
    Projection,
    Term,
    TermName,
)

TABLE = """
        N  Z  P
    N   N  N  Z
    Z   N  Z  P
    P   Z  P  -
"""
VARIABLES = [
    *(Input(x, (-1, 1), list("NZP")) for x in ("e", "de")),
    Output("u", (-1, 1), list("NZP")),
]
PD = f.build(VARIABLES, rule_table("e", "de", "u", TABLE))
FAN, TIPPER = (f.load(SAMPLES / f"{name}.fml") for name in ("fan", "tipper"))
BRACKETS = "if e is Z and (de is N or de is P) then u is Z"


@pytest.fixture
def saved(tmp_path):
    def save(system, **options):
        system.save(tmp_path / "saved.fml", **options)
        return f.load(tmp_path / "saved.fml")

    return save


def changed_lines(old, new):
    lines = (each.source.data.decode().splitlines() for each in (old, new))
    found = list(difflib.ndiff(*lines))
    return [[line[1:].strip() for line in found if line[0] == sign] for sign in "-+"]


@pytest.mark.parametrize(
    "table",
    [
        [list("NZP"), list("NNNZ"), list("ZNZP"), ["P", "Z", "P", None]],
        [[None, *"NZP"], list("NNNZ"), list("ZNZP"), list("PZP-")],
        "| e \\ de | N | Z | P |\n|---|---|---|---|\n| N | N | N | Z |\n|Z|N|Z|P|\n| P | Z | P | |",
        "# from a sheet\n\tN\tZ\tP\nN\tN\tN\tZ\nZ\tN\tZ\tP\nP\tZ\tP\t",
        ",N,Z,P\nN,N,N,Z\nZ,N,Z,P\nP,Z,P,",
        "\tN Z P\n\tN\tN N Z\n\tZ\tN Z P\n\tP\tZ P -",
    ],
)
def test_the_forms_of_a_rule_table(table):
    assert rule_table("e", "de", "u", table) == list(map(str, PD.rules))
    assert str(PD.rules[2]) == "if e is N and de is P then u is Z"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("N Z\nN N\nZ N", "row 'N' of the rule table has 1 cell for 2 columns"),
        ("N Z\nN N Z\nZ N Z P", "row 'Z' of the rule table has 3 cells"),
        ("N N\nN N Z", "names the term 'N' twice for 'de'"),
        ("N Z\nN N Q", "'u' has no term 'Q', in the rule 'if e is N and de is Z"),
        ("", "no cells"),
        (["N Z", "N N Z"], "a list of lists"),
        (5, "a list of lists"),
    ],
)
def test_a_faulty_rule_table(table, message):
    with pytest.raises(FmlError, match=message):
        PD.with_rules(rule_table("e", "de", "u", table))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: PD.without_rules(9), "no rule 9; give a name, or a number from 1 to 8"),
        (lambda: PD.without_rules(0), "no rule 0"),
        (lambda: FAN.without_rules("rul3"), "did you mean 'rule3'"),
        (lambda: PD.with_rules("if e is Q then u is Z"), "'e' has no term 'Q'"),
        (lambda: PD.with_rules("if e is Z then de is Z"), "which is an input"),
        (lambda: PD.with_rules("if e is Z then u is Z with 2"), "the weight 2"),
        (lambda: PD.with_rules("if u is Z then u is Z"), "cycle"),
        (lambda: PD.with_rules("", replacing=1), "use without_rules"),
        (lambda: PD.with_term("u", "Z", (1, 0, 2)), "out of order"),
        (lambda: PD.with_term("uu", "Z", 0), "did you mean 'u'"),
        (lambda: FAN.with_term("speed", "idle", f.Gaussian(0, 1)), "must be a number"),
        (lambda: PD.without_term("e", "P"), "used by rule 7 and rule 8; pass prune=True"),
        (lambda: PD.without_term("e", ""), "has no term ''"),
        (
            lambda: FAN.without_rules(1, 2, 3, 4).without_variables("humidity"),
            "slope of speed.idle",
        ),
        (lambda: PD.with_new_variables(VARIABLES[0]), "already has a variable 'e'"),
        (lambda: PD.with_domain("e", (1, 1), stretch=True), "runs from 1 to 1"),
        (lambda: PD.with_methods(and_method="MAX"), "and_method must be one of"),
        (lambda: FAN.with_methods(defuzzifier="MOM"), "no output has a defuzzifier"),
        (lambda: PD.with_methods(and_method="PROD", output="u"), "no and_method of its own"),
        (lambda: PD.renamed({"e": "de"}), "'de' is taken"),
        (lambda: PD.renamed({"e.N": "Z"}), "defined again"),
        (lambda: PD.renamed({"e.Q": "x"}), "no variable or term 'e.Q'"),
        (lambda: PD.renamed({"e": " "}), "a name must be"),
    ],
)
def test_a_bad_edit_is_an_error_at_once(edit, message):
    with pytest.raises(FmlError, match=message):
        edit()


@pytest.mark.parametrize("key", [3, "3", "#3", "rule3", np.int64(3)])
def test_a_rule_is_named_as_show_prints_it(key):
    for system in (PD, FAN):
        assert system.without_rules(key).rules == system.rules[:2] + system.rules[3:]


def test_rules_come_singly_or_in_lists():
    assert PD.without_rules([1, 2], PD.rules[2]) == PD.without_rules(1, 2, 3)
    assert PD.without_rules(range(1, 9)).with_rules([PD.rules[:3], PD.rules[3:]]) == PD


def test_new_rules_take_the_methods_of_the_others():
    own = tuple(replace(rule, and_method="PROD") for rule in PD.rules)
    by_rule = replace(PD, rule_bases=(replace(PD.rule_bases[0], rules=own),))
    empty = f.build(VARIABLES, [], and_method="PROD")
    for system in (by_rule, empty, PD.with_methods(and_method="prod").without_rules(*range(1, 9))):
        (base,) = system.with_rules("if e is P and de is P then u is P").rule_bases
        assert base.method_of(base.rules[-1]) == "PROD"


def test_a_rule_is_changed_in_place(saved):
    text = "if temperature is cool and humidity is humid then speed is full"
    removed, added = changed_lines(FAN, saved(FAN.with_rules(text, replacing="rule2")))
    assert [line.replace("steady", "full") for line in removed] == added != []


def test_brackets_come_and_go_with_their_rules():
    rules = [*map(str, PD.rules), BRACKETS, "if e is not very Z then u is P"]
    grown = PD.with_rules(rules[-2]).with_rules(rules[-1])
    assert grown == f.build(VARIABLES, rules)
    methods = {"and_method": "PROD", "or_method": "PROBOR", "activation": "PROD"}
    assert grown.with_methods(**methods) == f.build(VARIABLES, rules, **methods)
    assert grown.without_rules(9, 10) == PD
    assert len(grown.without_term("de", "P", prune=True).rules) == 7
    assert grown.renamed({"de": "rate"})(e=0.2, rate=0.5) == grown(e=0.2, de=0.5)


def test_slopes_follow_their_inputs(saved):
    wind = Input("wind", (0, 9), ["calm", "gale"])
    grown = FAN.with_new_variables(wind, TskOutput("noise", {"hum": Linear(1, wind=2)}))
    grown = saved(grown.with_rules("always noise is hum"))
    inputs = {"temperature": 30, "humidity": 40}
    assert grown(inputs, wind=3) == {**FAN(inputs), "noise": 7}
    rest = grown.without_variables("temperature", prune=True)
    assert rest.by_name["speed"].term("full").values == (0, 0.45, 0)
    assert saved(rest).without_variables("speed")(humidity=0, wind=3) == {"noise": 7}
    assert grown.without_variables("wind", "noise", prune=True).rules == FAN.rules


def test_classes_encodings_and_projections_are_kept(saved):
    kind = replace(
        Output("kind", (0, 3), {"a": 1, "b": 2}, defuzzifier="LM").declare(()),
        classes=Classes(("a", "B")),
    )
    system = f.build(
        [*VARIABLES[:2], kind], ["if e is N then kind is a", "if e is P then kind is b"]
    )
    blank = Encoding(("filled", "blank"), column="e", part=Part.ENTRY)
    system = system.with_encodings({"e": Encoding(fill=1), "de": blank})
    edited = system.renamed({"e": "x", "kind.a": "c", "kind.b": "d"}).with_term("kind", "new", 3)
    edited = saved(edited.with_variables(Input("x", (-2, 2), list("NP"))))
    assert (edited.input_names, edited(x=None)) == (("x",), {"kind": "B"})
    assert edited.without_term("kind", "d", prune=True).outputs[0].classes.labels == ("c", "new")
    components = (Component("e", 0, (1, 1)), Component("de", 0, (1, -1)))
    projected = replace(PD, projection=Projection(("p", "q"), components))
    assert projected.renamed({"e": "sum", "p": "r"})(r=0.3, q=0.1) == projected(p=0.3, q=0.1)
    assert projected.without_variables("de", prune=True).projection.components == components[:1]


def test_a_term_that_is_built_on_others():
    e = PD.by_name["e"]
    either = Term("off", Circular(Junction("or", "MAX", (TermName("N"), TermName("P")))))
    system = PD.with_variables(replace(e, terms=(*e.terms, either)))
    system = system.with_rules("if e is off then u is P")
    assert system.renamed({"e.N": "P", "e.P": "N"})(e=-0.4, de=0) == system(e=-0.4, de=0)
    assert list(system.without_term("e", "N", prune=True).by_name["e"].term_index) == ["Z", "P"]


def test_a_stretched_domain_is_a_gain():
    wider = TIPPER.with_domain("service", (100, 200), stretch=True)
    assert wider(food=8, service=130) == pytest.approx(TIPPER(food=8, service=3))
    assert PD.with_domain("u", (-5, 5)).by_name["u"].terms == PD.by_name["u"].terms
    fan = FAN.with_domain("humidity", (0, 1), stretch=True)
    assert fan(temperature=30, humidity=0.4) == pytest.approx(FAN(temperature=30, humidity=40))


@pytest.mark.parametrize("dialect", [None, "pre-standard"])
@pytest.mark.parametrize("system", [PD, FAN, TIPPER], ids=lambda system: system.name)
def test_a_file_changes_only_where_it_must(system, dialect, saved):
    system = saved(system, dialect=dialect)
    first, second = system.inputs
    for key in (first.name, f"{first.name}.{first.terms[0].name}"):
        removed, added = changed_lines(system, saved(system.renamed({key: "Other"})))
        assert len(removed) == len(added) > 1
        assert all("Other" in line or "<?fmltool" in line for line in added)
    shared = system.renamed({f"{first.name}.{first.terms[0].name}": "x"})
    shared = saved(saved(shared).renamed({f"{second.name}.{second.terms[0].name}": "x"}))
    assert b'name="x"' in shared.source.data
    removed, added = changed_lines(system, saved(system.without_rules(2)))
    assert (added, sum("</rule>" in x.lower() or "</tskRule>" in x for x in removed)) == ([], 1)
    conditions = " or ".join(map(str, system.rules[0].conditions))
    grown = saved(system.with_rules(f"if {conditions} then {system.rules[0].conclusions[0]}"))
    removed, added = changed_lines(system, grown)
    assert (removed, grown.rules[-1].connector) == ([], "or")
    assert any("operator=" in line for line in added) == bool(dialect)


def test_rule_text_reads_back():
    names = ["Ideal", "Premium", "Ideal or Premium", "neither Fair nor Good", "a, b or c", "any"]
    rules = [f"if cut is {name} or cut is {name} then u is Z" for name in names]
    rules += ["always u is P with 0.5"]
    system = f.build([VARIABLES[2], Input("cut", (0, 5), names)], rules)
    assert [rule.conditions[1].term for rule in system.rules[:-1]] == names
    assert list(map(str, system.rules)) == rules


def test_shapes_are_callable():
    xs = np.array([[0, 1, 2, 2.5], [3, 4.5, 7, np.nan]])
    shapes = [shape(*range(2, 2 + len(shape.roles))) for shape in SHAPES]
    shapes += [f.PointSet(((3, 1), (1, 0.2), (3, 0.5), (5, -1)))]
    for shape in shapes:
        expected = memberships(FuzzyVariable("x", (Term("t", shape),)), xs.ravel()[:-1])[0]
        assert shape(xs).shape == xs.shape and getattr(f, type(shape).__name__)
        assert shape(xs).ravel() == pytest.approx([*expected, np.nan], nan_ok=True)
        assert type(shape(2)) is float


def test_parts_print_readably():
    assert str(PD.by_name["e"]).splitlines()[:2] == ["e  -1 to 1", "  N: triangle(-1, -1, 0)"]
    assert repr(PD) == "<System 'system': e, de -> u; 8 rules>"
