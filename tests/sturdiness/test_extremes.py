"""Systems at the edges: vast domains, hundreds of terms, faint strengths and undefined values."""

import math
from dataclasses import replace

import pytest

from fmltool import FmlError, Gaussian, Input, Output, Triangle, build
from fmltool.engine import Engine

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

X = Input("x", (0, 10), {"mid": (0, 5, 10)})


def changed(system, name, **changes):
    variables = (replace(v, **changes) if v.name == name else v for v in system.variables)
    return replace(system, variables=tuple(variables))


@pytest.fixture(autouse=True, params=["compiled", "interpreted"])
def both_ways(request, interpret):
    if request.param == "interpreted":
        interpret()


def infer(system, x):
    return Engine(system).predict_row({"x": x})


def two_terms(domain, first, second, **changes):
    output = Output("y", domain, {"a": first, "b": second})
    system = build([X, output], "if x is mid then y is a\nif x is mid then y is b")
    return changed(system, "y", **changes)


@pytest.mark.parametrize("domain", [(-1e6, 1e6), (-1e12, 1e12), (0, 3.4e38), (0, 1.7e308)])
@pytest.mark.parametrize(
    ("first", "second", "changes", "right"),
    [
        (Gaussian(4, 0.5), Gaussian(14, 1), {"accumulation": "PROBOR"}, 32 / 3),
        ((0, 3, 5, 8), (10, 14, 15), {"defuzzifier": "MOM"}, (3.2 * 4 + 1 * 13.7) / 4.2),
        ((0, 1, 2), (10, 11, 12), {"defuzzifier": "COA"}, 6),
    ],
)
def test_small_terms_are_not_lost_on_a_vast_domain(domain, first, second, changes, right):
    system = two_terms(domain, first, second, **changes)
    assert infer(system, 4)["y"] == pytest.approx(right, abs=1e-5)


@pytest.mark.parametrize("width", [1e-160, 1e160])
def test_an_output_whose_moments_do_not_fit_a_float_is_refused(width):
    shape = Triangle(0, width / 5, width)
    with pytest.raises(FmlError, match="another unit"):
        infer(two_terms((0, width), shape, shape), 4)


@pytest.mark.parametrize("both_ways", ["compiled"], indirect=True)  # too large to interpret
def test_a_thousand_output_terms_take_little_memory():
    terms = {f"t{n}": (n, n + 1, n + 2) for n in range(1000)}
    rules = "\n".join(f"if x is mid then y is {name}" for name in terms)
    system = build([X, Output("y", (0, 1001), terms)], rules)
    assert Engine(system).predict_row({"x": 4})["y"] == pytest.approx(500.5)


@pytest.mark.parametrize("hedge", ["intensify", "seldom", "slightly", "norm", "very"])
def test_a_hedged_gaussian_still_fires_far_from_its_centre(hedge):
    x = Input("x", (0, 1), {"low": Gaussian(0, 1), "high": Gaussian(1, 1)})
    rules = f"if x is {hedge} low then y is a\nif x is {hedge} high then y is b"
    system = build([x, Output("y", (0, 10), {"a": 1, "b": 8})], rules)
    assert [infer(system, far)["y"] for far in (-100, 100)] == pytest.approx([1, 8])


def test_an_undefined_output_leaves_those_that_read_it_undefined():
    y, z, w = (Output(name, (0, 10), {"a": (0, 2, 4), "b": (4, 6, 8)}) for name in "yzw")
    rules = "if x is mid then y is a\nif y is not b then z is b\nif x is not mid then w is a"
    system = changed(build([X, y, z, w], rules), "y", default=math.nan)
    assert infer(system, 4) == pytest.approx({"y": 2, "z": 6, "w": 2})
    assert infer(system, 0) == pytest.approx({"y": math.nan, "z": math.nan, "w": 2}, nan_ok=True)
