"""Every system survives the round trip through a format, or is refused by name."""

import re

import numpy as np
import pytest
from places import EVALUATING_PROBES, WORKLOADS, corpus, needs_reference, right_values

import fmltool
from fmltool import Input, Linear, Output, TskOutput, build
from fmltool.engine import Engine
from fmltool.errors import ConversionError
from fmltool.formats import fcl, fis, fll
from fmltool.formats.exchange.sampling import without_custom_shapes
from fmltool.formats.verify import largest_difference
from fmltool.model import Bell, Gaussian, PointSet, Rectangle, Sigmoid, Trapezoid, Triangle
from fmltool.system import System

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

WAYS = {
    "fis": (fis, {}),
    "fll": (fll, {}),
    "fcl": (fcl, {}),
    "iec": (fcl, {"dialect": "iec"}),
    "jfuzzylogic": (fcl, {"dialect": "jfuzzylogic"}),
}
NEVER = "anya_|chain_"
RARE_NORMS = "a.*_(DR.|[EH]PROD|[EH]SUM|NILM..)|or_(DRS|[EH]SUM|NILMAX)"
REFUSED = {  # the probes that each format cannot hold
    "fll": f"{NEVER}|singletons_COA|tsukamoto_(.*Gaussian|points_(cubic|linear)|zero)",
    "fcl": f"{NEVER}|singletons_COA|else_with_weight|tsukamoto",
    "iec": f"{NEVER}|{RARE_NORMS}|aggregated_(mamdani|shifts)|else_with_weight|tsukamoto"
    "|gaussian_|tsk_",
    "jfuzzylogic": f"{NEVER}|accumulation_(DRS|[EH]SUM|NILMAX)|activation_(?!MIN|PROD|MAX|PROBOR)"
    "|aggregated_(EPROD|mamdani|nested)|and_[EH]PROD|or_[EH]SUM|else_with_weight|singletons_COA"
    "|tsk_custom|tsukamoto",
    "fis": f"{NEVER}|{RARE_NORMS}|.*_(BDIF|BSUM)|aggregated_nested|circular|complement|else_with"
    "|hedge_(?!any|not|somewhat|very)|shape_points_(?!vertical)|singletons_COA|tsukamoto|two_bases",
}


def round_trip(system, way):
    module, options = WAYS[way]
    exported = module.write(system, **options)
    return System.of(module.read(exported.data).system), exported


def assert_survives(path, way):
    system, columns = fmltool.load(path), right_values(path)
    copy, exported = round_trip(system, way)
    lows, highs = np.array([variable.span for variable in system.inputs]).T
    rows = np.array([columns[name] for name in system.input_names]).T.clip(lows, highs)
    right, found = Engine(system).evaluate(rows), Engine(copy).evaluate(rows)
    for output, wanted, values in zip(system.outputs, right.values, found.values, strict=True):
        fired = right.flags == 0
        width = np.ptp(getattr(output, "span", wanted[fired])) or 1
        allowed = (exported.tolerance + 1e-5) * width
        assert values[fired] == pytest.approx(wanted[fired], abs=allowed), path


@pytest.mark.parametrize("way", WAYS)
def test_probes(way):
    for path in EVALUATING_PROBES:
        if re.match(REFUSED[way], path.stem):
            with pytest.raises(ConversionError, match="cannot hold") as raised:
                round_trip(fmltool.load(path), way)
            assert raised.value.line, path
        else:
            assert_survives(path, way)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["mamdani-3", "mamdani-81", "gaussian-125"])
def test_workloads(name, way):
    assert_survives(WORKLOADS / f"{name}.fml", way)


@needs_reference
@pytest.mark.parametrize("way", ["fis", "fll", "fcl"])
def test_corpus(way):
    for path in corpus():
        try:
            if path.with_suffix(".csv").exists():
                assert_survives(path, way)
        except ConversionError as error:
            assert "cannot hold" in error.message and error.line, path


def test_a_tsk_workload_goes_to_matlab_and_fuzzylite():
    for way in ("fis", "fll", "fcl"):
        assert_survives(WORKLOADS / "tsk-32.fml", way)


@pytest.mark.parametrize("way", ["fis", "fll", "fcl"])
@pytest.mark.parametrize("defuzzifier", ["COG", "MOM", "LM", "RM"])
def test_singletons_that_rules_share_keep_their_outputs(defuzzifier, way):
    inputs = [Input(name, (0, 1), ["s", "t"]) for name in "ab"]
    output = Output("y", (1, 4), {"p": 1, "q": 2, "r": 4}, defuzzifier=defuzzifier)
    pairs = ("a is s", "p"), ("b is s", "p"), ("a is t", "q"), ("a is t and b is t", "r")
    system = build([*inputs, output], [f"if {when} then y is {term}" for when, term in pairs])
    copy, exported = round_trip(system, way)
    rows = np.random.default_rng(0).random((30, 2))
    assert copy.predict(rows)["y"] == pytest.approx(system.predict(rows)["y"], abs=1e-5)
    assert b"trimf',[1 1 1]" not in exported.data and b"Triangle 1 1 1" not in exported.data


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("point", [lambda x: x, lambda x: Triangle(x, x, x)])
def test_singletons_at_the_ends_of_an_input_stay_apart(point, way):
    kind = Input("kind", (0, 2), {"p": point(0), "q": point(1), "r": point(2)})
    output = TskOutput("y", {"p": 10, "q": 20, "r": 40}, default=0)
    system = build([kind, output], [f"if kind is {term} then y is {term}" for term in "pqr"])
    copy, _ = round_trip(system, way)
    found = copy.predict({"kind": [-1, 0, 0.5, 1, 1.5, 2, 3]})["y"]
    assert found.tolist() == [10, 10, 0, 20, 0, 40, 40]


def test_fuzzylite_gets_a_vertical_edge_as_a_step():
    assert b"TERM t := Binary 5 inf;" in fcl.write(trained(Rectangle(5, 10))).data


def test_points_along_a_side_do_not_keep_a_triangle_from_matlab():
    shape = PointSet(((0, 0), (1, 0), (1.3, 0.1), (4, 1), (6, 0.5), (8, 0)))
    assert b"'trimf',[1 4 8]" in fis.write(trained(shape)).data
    with pytest.raises(ConversionError, match=r"'t' of 'a', which is linear through \(0, 0\)"):
        fis.write(trained(PointSet(((0, 0), (1, 0.5), (4, 1)))))


def test_a_negative_width_is_written_as_its_magnitude():
    assert b"GAUSS 3 2;" in fcl.write(trained(Gaussian(3, -2)), dialect="jfuzzylogic").data


def test_names_that_fuzzylite_6_misreads_are_reported():
    assert "outside ASCII" in fll.write(trained().renamed({"a": "größe"})).notes[-1]


def test_the_check_sees_a_rule_that_fires_only_in_the_copy():
    narrow, wide = trained(Rectangle(2, 3)), trained(Rectangle(2, 9))
    assert largest_difference(narrow, wide).exceeds(0)


def test_a_refusal_names_the_sampling_that_causes_it(tmp_path):
    gaussians = Input("a", (0, 1), {"s": Gaussian(0, 0.03), "t": Gaussian(1, 0.03)})
    rules = ["if a is s then y is s", "if a is t then y is t"]
    system = build([gaussians, TskOutput("y", {"s": 0, "t": 1})], rules)
    with pytest.raises(ConversionError, match="other outputs with points in place of its curves"):
        system.save(tmp_path / "tails.fcl", dialect="iec")


def test_a_hedge_on_a_whole_condition_goes_into_fuzzylites_conclusion():
    variables = [Input(name, (0, 1), ["s", "t"]) for name in "ab"]
    output = TskOutput("y", {"one": 1}, combination="WTSUM")
    text = fll.write(build([*variables, output], "if a is t and b is t then y is one")).data
    text = text.replace(b"Minimum", b"EinsteinProduct").replace(b"is one", b"is very seldom one")
    assert fll.write(fll.read(text).system).data == text


@pytest.mark.parametrize("way", WAYS)
def test_a_system_without_an_output_is_refused(way):
    with pytest.raises(ConversionError, match="without an output"):
        round_trip(build([Input("a", (0, 1), ["s", "t"])], []), way)


def trained(shape=None):
    inputs = [Input(name, (0, 10), {"t": shape or Gaussian(3, 2)}) for name in "ab"]
    output = TskOutput("y", {"t": Linear(1, a=10, b=100)}, default=4)
    return build([*inputs, output], "if a is t and b is very t then y is t", and_method="PROD")


def test_matlab_gets_its_own_order_of_parameters():
    text = fis.write(trained()).data.decode()
    assert "MF1='t':'gaussmf',[2 3]" in text
    assert "MF1='t':'linear',[10 100 1]" in text
    assert "'very_t':'gaussmf',[1.414213562373095 3]" in text
    assert round_trip(trained(), "fis")[0].outputs[0].default == 4


def test_a_lost_default_is_reported():
    variables = [Input("a", (0, 1), ["s", "t"]), Output("y", (0, 8), ["s", "t"], default=1)]
    notes = fis.write(build(variables, "if a is t then y is t")).notes
    assert any(re.search("default 1 of 'y' is lost.* gives 4", note) for note in notes)


def test_standard_fcl_has_only_the_standards_constructs():
    exported = fcl.write(fmltool.load(WORKLOADS / "gaussian-125.fml"), dialect="iec")
    text = exported.data.decode()
    assert "Gaussian" not in text
    assert text.index("ACCU") > text.index("RULEBLOCK")
    assert re.search(r"RULE 1 : IF .* THEN .*;", text)
    assert re.search(r"by \d+ points; its degree is off by \d.\de-04", exported.notes[0])
    with pytest.raises(ConversionError, match="first-order TSK term 't'"):
        fcl.write(trained(), dialect="iec")


def test_a_point_set_that_is_a_trapezoid_goes_to_matlab():
    shoulder = PointSet(((0, 1), (2, 1), (5, 0), (10, 0)))
    variables = [Input("a", (0, 10), {"t": shoulder}), Output("y", (0, 8), ["s", "t"])]
    assert b"'trapmf',[-110 -100 2 5]" in fis.write(build(variables, "if a is t then y is t")).data


@pytest.mark.parametrize("way", WAYS)
def test_no_name_breaks_out(way):
    names = ["it's", "a b", "a_b", "A_B", "x;END_VAR", "(* #", "if", "very", "max", "1st", "温度"]
    inputs = [Input(name, (0, 1), names) for name in names]
    rules = [f'if "{name}" is "{name}" then y is "{name}"' for name in names]
    system = build(
        [*inputs, Output("y", (0, 1), names, default=0.5)], rules, name="a'\n[Rules]\nrule: b"
    )
    copy, exported = round_trip(system, way)
    assert copy.input_names == tuple(exported.renamed.get(name, name) for name in names)
    assert "a_b" not in exported.renamed
    assert all(any(repr(name) in note for note in exported.notes) for name in exported.renamed)
    rows = np.random.default_rng(0).random((20, len(names)))
    assert copy.predict(rows)["y"] == pytest.approx(system.predict(rows)["y"])


@pytest.mark.parametrize("shape", [Bell(3, 2, 2), Sigmoid(3, -2)])
def test_bells_and_sigmoids_are_sampled_on_request(shape):
    plain, notes = without_custom_shapes(trained(shape))
    assert all(isinstance(each.terms[0].shape, PointSet) for each in plain.inputs)
    assert len(notes) == 2 and "its degree is off by" in notes[0]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "outer",
    [
        (Triangle(0, 0, 6), Triangle(4, 10, 10)),
        (Trapezoid(0, 0, 2, 6), Rectangle(4, 10)),
        (Triangle(-6, 0, 6), Trapezoid(4, 8, 10.01, 10.02)),
        (Triangle(0, 0, 15), Triangle(-5, 10, 10)),
        (Gaussian(0, 3), Triangle(4, 10, 10)),
    ],
    ids=str,
)
def test_a_controller_does_not_fall_to_zero_outside_its_range(outer, way):
    variables = [
        Input("a", (0, 10), dict(zip("st", outer, strict=True))),
        TskOutput("y", {"s": 1, "t": 2}),
    ]
    system = build(variables, ["if a is s then y is s", "if a is t then y is t"])
    copy, exported = round_trip(system, way)
    rows = np.array([[-0.05], [10.05]])
    outside = "hold" if b"lock-range: true" in exported.data else "extend"
    assert copy.predict(rows, outside=outside)["y"] == pytest.approx(
        system.predict(rows)["y"], abs=0.01
    )


def test_probor_is_split_where_rules_add_up_and_named_otherwise():
    variables = [
        *(Input(name, (0, 1), ["s", "t"]) for name in "abc"),
        TskOutput("y", {"s": 1, "t": 2}),
    ]
    rules = [
        "if a is s or b is not t or c is t then y is s with 0.5",
        "if a is t and b is t then y is t",
    ]
    system = build(variables, rules, and_method="PROD", or_method="PROBOR")
    copy, exported = round_trip(system, "fis")
    rows = np.random.default_rng(0).random((20, 3))
    assert b"probor" not in exported.data
    assert copy.predict(rows)["y"] == pytest.approx(system.predict(rows)["y"])
    assert b"OrMethod='probor'" in fis.write(system, "matlab").data
    assert b"OrMethod='algebraic_sum'" in fis.write(system, "octave").data
    notes = fis.write(build(variables, rules, or_method="PROBOR")).notes
    assert any("--dialect octave" in note for note in notes)


def test_only_matlabs_dialect_keeps_blanks():
    system = build(
        [Input("a b", (0, 1), ["very low", "t"]), Output("y", (0, 1), ["s", "t"])],
        "if a b is very low then y is s",
    )
    assert re.search(rb"'a_b'.*'very_low'", fis.write(system).data, re.DOTALL)
    assert re.search(rb"'a b'.*'very low'", fis.write(system, "matlab").data, re.DOTALL)
