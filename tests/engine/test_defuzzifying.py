import math
from dataclasses import replace

import numpy as np
import pytest
from brute_force import defuzzify
from random_outputs import SHAPES, driven, random_output, round_output

from fmltool.engine.kernels.elementary import exp, log, mills_ratio
from fmltool.engine.mamdani import MamdaniOutput
from fmltool.engine.program import Method
from fmltool.model import (
    Bell,
    FallingGaussian,
    FuzzyVariable,
    Gaussian,
    PiCurve,
    PointSet,
    Rectangle,
    RisingGaussian,
    SCurve,
    Singleton,
    Term,
    Trapezoid,
    Triangle,
    ZCurve,
)

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")
STRAIGHT = ["trapezoid", "triangle", "points"]


def check(seed, shapes, activation="MIN", tiny=False, **options):
    random = np.random.default_rng(seed)
    output = random_output(random, shapes, **options)
    heights = random.uniform(0, 1, (2, len(output.terms)))
    heights[1] *= random.random(len(output.terms)) < 0.7
    heights[1] *= 10.0 ** -random.integers(20) if tiny else 1
    right = [defuzzify(output, activation, row) for row in heights]
    # The grid itself is only good to a cell where the set jumps, or where a maximum is read.
    rough = output.defuzzifier not in ("COG", "COA") or "NIL" in activation + output.accumulation
    found = driven(output, activation).predict(heights)["y"]
    assert found == pytest.approx(right, abs=2e-4 if rough else 5e-6, nan_ok=True)


def check_against(method, output, activation, heights, monkeypatch, tolerance=1e-5):
    quickest = driven(output, activation).predict(heights)["y"]
    with monkeypatch.context() as patched:
        patched.setattr(MamdaniOutput, "_choose_method", lambda *_: method)
        general = driven(output, activation).predict(heights)["y"]
    assert quickest == pytest.approx(general, abs=tolerance, nan_ok=True), output


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("shapes", [STRAIGHT, ["gaussian"]], ids=["straight", "gaussian"])
def test_the_closed_form_agrees_with_brute_force(shapes, seed):
    check(seed, shapes, tiny=True)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("activation", ["MIN", "PROD"])
@pytest.mark.parametrize("defuzzifier", ["COG", "COA", "LM", "RM", "MOM"])
def test_the_envelope_agrees_with_brute_force(defuzzifier, activation, seed):
    check(seed, list(SHAPES), activation, tiny=True, defuzzifier=defuzzifier)


@pytest.mark.parametrize("activation", ["MIN", "PROD"])
@pytest.mark.parametrize("shapes", [STRAIGHT, ["gaussian"]], ids=["straight", "gaussian"])
@pytest.mark.parametrize(
    "options",
    [{"defuzzifier": name} for name in ("COG", "COA", "LM", "RM", "MOM")]
    + [{"accumulation": name} for name in ("custom_SUM", "BSUM", "PROBOR")],
    ids=str,
)
def test_pieces_and_sums_agree_with_quadrature(options, shapes, activation, monkeypatch):
    for seed in range(30):
        random = np.random.default_rng(seed)
        output = random_output(random, shapes, **options)
        shapes_twice = enumerate(term.shape for term in output.terms * 2)
        output = replace(output, terms=tuple(Term(f"t{k}", shape) for k, shape in shapes_twice))
        heights = random.random((12, len(output.terms))) ** random.integers(1, 6, (12, 1))
        heights *= random.random(heights.shape) < 0.7
        heights[9:] *= 10.0 ** -random.integers(20)
        check_against(Method.QUADRATURE, output, activation, heights, monkeypatch)


def nearly_level(random):
    degrees = random.choice([0.5, 0.5, 1e-9], 4) + random.normal(size=4) * 10.0 ** -random.integers(
        10, 17, 4
    )
    return PointSet(
        tuple(zip(np.sort(random.uniform(0, 10, 4)).tolist(), degrees.tolist(), strict=True))
    )


AWKWARD = {
    "nearly level lines": nearly_level,
    "any sigma": lambda random: Gaussian(random.uniform(-3, 13), 10 ** random.uniform(-2.9, 2.9)),
    "round Gaussians": lambda random: Gaussian(random.integers(11), random.choice([0.5, 1, 2])),
    "twins but for rounding": lambda random: Gaussian(
        5 + random.integers(-2, 3) * 1e-15, 1 + random.integers(-2, 3) * 2e-16
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_integrating_over_the_degree_agrees_with_going_along_the_axis(kind, monkeypatch):
    for seed in range(40):
        random = np.random.default_rng(seed)
        terms = tuple(Term(f"t{k}", AWKWARD[kind](random)) for k in range(random.integers(1, 9)))
        heights = random.random((24, len(terms))) ** random.integers(1, 9, (24, 1))
        heights *= random.random(heights.shape) < 0.7
        heights[12:18] *= 10.0 ** -random.integers(70)
        heights[18:] = random.choice([0, 0.5, 1], heights[18:].shape)
        output = FuzzyVariable("y", terms, (0, 10), is_output=True)
        check_against(Method.PIECES, output, "MIN", heights, monkeypatch, tolerance=1e-9)


@pytest.mark.parametrize(
    "kinds", [(SCurve, ZCurve, PiCurve), (RisingGaussian, FallingGaussian, Gaussian)], ids=str
)
def test_open_and_parabolic_sides_agree_with_quadrature(kinds, monkeypatch):
    for seed in range(60):
        random = np.random.default_rng(seed)
        count = random.integers(1, 7)
        firsts, widths = random.uniform(-2, 11, count), random.uniform(0.5, 5, count)
        if seed % 2:  # so that they touch and coincide
            firsts, widths = firsts.round(), np.ceil(widths)
        seconds = widths if Gaussian in kinds else firsts + widths
        shapes = [random.choice(kinds)(*pair) for pair in zip(firsts, seconds, strict=True)]
        terms = tuple(Term(f"t{k}", shape) for k, shape in enumerate(shapes))
        heights = random.random((12, count)) * (random.random((12, count)) < 0.7)
        heights[6:9] *= 10.0 ** -random.integers(70)
        heights[9:] = random.choice([0, 0.5, 1], (3, count))
        output = FuzzyVariable("y", terms, (0, 10), default=np.nan, is_output=True)
        check_against(Method.QUADRATURE, output, "MIN", heights, monkeypatch, tolerance=2e-6)


def test_a_sum_is_exact_on_the_tail_of_a_term_outside_the_domain(monkeypatch):
    terms = Term("a", Gaussian(-0.67, 0.12)), Term("b", Gaussian(10.9, 2.4))
    output = FuzzyVariable("y", terms, (0, 10), is_output=True, accumulation="BSUM")
    check_against(Method.QUADRATURE, output, "PROD", [[4e-3, 5e-12]], monkeypatch)


def test_hundreds_of_gaussian_terms_agree_with_brute_force():
    random = np.random.default_rng(0)
    terms = tuple(Term(f"t{k}", SHAPES["gaussian"](random)) for k in range(200))
    output = FuzzyVariable("y", terms, (0, 10), is_output=True)
    heights = random.random(200) ** 20
    right = defuzzify(output, "MIN", heights, cells=20_000)
    assert driven(output).predict([heights])["y"] == pytest.approx([right], abs=5e-6)


@pytest.mark.parametrize("activation", ["MIN", "PROD", "BDIF", "EPROD", "HPROD", "NILMIN"])
@pytest.mark.parametrize(
    "accumulation", ["MAX", "PROBOR", "BSUM", "ESUM", "HSUM", "NILMAX", "custom_SUM"]
)
def test_every_pair_of_norms_agrees_with_brute_force(accumulation, activation):
    seed = sum((accumulation + activation).encode())
    check(
        seed,
        list(SHAPES),
        activation,
        accumulation=accumulation,
        defuzzifier=["COG", "COA"][seed % 2],
    )


@pytest.mark.parametrize("activation", ["MIN", "PROD"])
@pytest.mark.parametrize("defuzzifier", ["COG", "COA", "LM", "RM", "MOM"])
def test_the_methods_agree_where_terms_touch_and_heights_tie(defuzzifier, activation, monkeypatch):
    random = np.random.default_rng(0)
    for _ in range(60):
        output = round_output(random, defuzzifier=defuzzifier)
        heights = random.choice([0, 0.25, 0.5, 0.5, 1, 1], (20, len(output.terms)))
        check_against(Method.QUADRATURE, output, activation, heights, monkeypatch)


EDGE = PointSet(((1 - 1e-15, 0), (1, 1), (1.5, 1), (1.5 + 1e-15, 0)))
PARABOLA = PointSet(((0, 1), (2, 0.25), (4, 0)), "lagrange")


@pytest.mark.parametrize(
    ("shapes", "heights", "options", "right"),
    [
        ([Triangle(0, 3, 7), Trapezoid(4, 7, 8, 10)], [0.8, 0.7], {}, 5.0985551),
        ([Triangle(0, 3, 7), Trapezoid(4, 7, 8, 10)], [1, 1], {"defuzzifier": "LM"}, 3),
        ([Triangle(0, 3, 7), Trapezoid(4, 7, 8, 10)], [1, 1], {"defuzzifier": "MOM"}, 7.5),
        ([Triangle(0, 1, 2), Triangle(6, 9, 10)], [1, 1], {"defuzzifier": "MOM"}, 5),
        ([Triangle(0, 1, 2), Triangle(6, 7, 8)], [0.5, 0.5], {"defuzzifier": "COA"}, 4),
        ([Triangle(0, 1, 4)], [1e-200], {}, 2),
        ([Triangle(0.1, 1, 3.9), PiCurve(6.3, 7)], [1e-60, 0], {"defuzzifier": "COA"}, 2),
        ([Triangle(0.1, 1, 3.9), PiCurve(6.3, 7)], [1e-60, 3.8e-60 / 1.4], {}, 4.5),
        ([Triangle(0, 1, 4)], [1e-13], {"defuzzifier": "RM"}, 4),
        ([Gaussian(3, 1e-6), Gaussian(8, 3e-6)], [1, 1], {}, 6.75),
        ([Gaussian(3, 1e-4), Bell(8, 1, 2)], [1, 0], {"defuzzifier": "COA"}, 3),
        ([Rectangle(1, 3), Rectangle(1, 3)], [0.2, 0.2], {}, 2),
        ([EDGE], [0.7], {"defuzzifier": "MOM"}, 1.25),
        ([EDGE], [0.7], {"defuzzifier": "MOM", "accumulation": "PROBOR"}, 1.25),
        ([PARABOLA], [1], {}, 1),
        ([ZCurve(2, 8), PiCurve(0, 4)], [1, 0.5], {}, 2.8671875),
        (
            [Triangle(1, 2, 3), Triangle(5, 6, 7)],
            [1, 1],
            {"defuzzifier": "COA", "accumulation": "PROBOR"},
            4,
        ),
        ([PiCurve(0, 5.6), Trapezoid(0, 0, 5.7, 9)], [1, 1], {"defuzzifier": "MOM"}, 2.85),
        ([Trapezoid(1, 4, 6, 10), PiCurve(6, 8)], [1, 1], {"defuzzifier": "COA"}, 5.6226375),
        ([Gaussian(2, 0.3), Gaussian(8, 0.3)], [0.6, 0.6], {"defuzzifier": "COA"}, 5),
        ([Singleton(2), Singleton(2), Singleton(8)], [0.5, 0.3, 0.5], {}, 5),
        ([Gaussian(-0.1, 1), Gaussian(6, 1)], [1, 0.5], {"defuzzifier": "MOM"}, 0),
        (
            [Gaussian(2, 0.5), Gaussian(2, 2), Gaussian(7, 1)],
            [1, 1, 1],
            {"defuzzifier": "MOM"},
            4.5,
        ),
        ([Gaussian(3, 1e-6), Gaussian(8, 3e-6)], [1, 1], {"accumulation": "PROBOR"}, 6.75),
        ([Triangle(0, 1, 4)], [1e-15], {"accumulation": "BSUM"}, 2),
        ([Singleton(2), Singleton(11)], [0.5, 1], {}, 2),
        ([Singleton(2), Triangle(6, 7, 8)], [1, 0.5], {"defuzzifier": "LM"}, 2),
        ([Singleton(2), Triangle(6, 7, 8)], [1, 0], {}, 2),
    ],
)
def test_cases_worked_by_hand(shapes, heights, options, right):
    terms = tuple(Term(f"t{k}", shape) for k, shape in enumerate(shapes))
    system = driven(FuzzyVariable("y", terms, (0, 10), is_output=True, **options))
    assert system.predict([heights])["y"] == pytest.approx([right], abs=1e-6)


@pytest.mark.parametrize("defuzzifier", ["LM", "RM", "MOM"])
@pytest.mark.parametrize(
    ("shape", "modifier"),
    [
        (Trapezoid(-0.2, 1.2, 3, 4.1), "slightly"),
        (PointSet(((0.2, 0.121), (1.13, 0.475), (1.34, 0.65), (7.94, 0.265)), "lagrange"), None),
    ],
)
def test_quadrature_finds_the_same_maxima_as_the_envelope(shape, modifier, defuzzifier):
    output = FuzzyVariable(
        "y", (Term("t", shape),), (0, 10), is_output=True, defuzzifier=defuzzifier
    )
    envelope = driven(output, "PROD", modifier)(x0=1)
    assert driven(output, "BDIF", modifier)(x0=1) == pytest.approx(envelope, abs=1e-4)


@pytest.mark.parametrize("activation", ["MIN", "PROD", "BDIF"])
@pytest.mark.parametrize("accumulation", ["MAX", "custom_SUM", "BSUM"])
@pytest.mark.parametrize("defuzzifier", ["COG", "COA", "MOM"])
@pytest.mark.parametrize("shape", [Triangle(1, 2, 3), Gaussian(2, 1), Singleton(2)])
def test_an_empty_set_gives_the_default_without_numba(
    shape, defuzzifier, accumulation, activation, interpret
):
    interpret()
    options = {"defuzzifier": defuzzifier, "accumulation": accumulation, "default": 7}
    output = FuzzyVariable("y", (Term("t", shape),), (0, 10), is_output=True, **options)
    assert driven(output, activation).predict([[0]])["y"] == [7]


def test_elementary_functions_match_the_library():
    for x in np.linspace(-700, 700, 281):
        assert exp(x) == pytest.approx(math.exp(x), rel=1e-15, abs=0)
        assert log(math.exp(x)) == pytest.approx(x, rel=1e-15)
    for r in np.linspace(0, 25, 51):
        tail = math.sqrt(math.pi / 2) * math.erfc(r / math.sqrt(2))
        assert mills_ratio(r) * math.exp(-r * r / 2) == pytest.approx(tail, rel=1e-12, abs=0)
    assert (exp(0.0), exp(-np.inf), log(1.0), log(0.0)) == (1, 0, 0, -np.inf)
