"""A system as a vector of numbers, for outside optimisers."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from places import SAMPLES
from scipy.optimize import minimize

import fmltool as f
from fmltool import FmlError, Input, Linear, Output, TskOutput, TsukamotoOutput
from fmltool.model import Classes

pytestmark = pytest.mark.filterwarnings("ignore::fmltool.FmlWarning")

SHAPES = {
    "a": (0, 2, 5),
    "b": (1, 3, 6, 8),
    "c": f.Gaussian(5, -2),
    "d": f.Bell(7, 2, 2),
    "e": f.Sigmoid(4, -1),
    "f": f.PiCurve(2, 5),
    "g": f.SCurve(8, 3),
    "h": f.Rectangle(2, 7),
    "i": f.PointSet([(9, 0), (1, 0), (4, 1), (4, 0.5), (6, 0.2)]),
    "j": f.FallingRamp(0, 12),
}
MONOTONIC = {
    "a": f.RisingRamp(0, 9),
    "b": f.ZCurve(1, 8),
    "c": f.RisingGaussian(8, 2),
    "d": f.PointSet([(0, 0), (3, 0.7), (9, 1)]),
}
OUTPUTS = {
    "triangles": Output("y", (0, 10), list("abc")),
    "bisector": Output("y", (0, 10), list("abc"), defuzzifier="COA"),
    "all shapes": Output("y", (0, 10), SHAPES),
    "singletons": Output("y", (0, 10), {"a": 1, "b": 5, "c": 9}, defuzzifier="LM"),
    "far wider": Output("y", (0, 1e5), {"a": (0, 1, 2), "b": (1, 2, 3)}),
    "spline": Output("y", (0, 10), {"a": f.PointSet([(0, 0), (4, 1), (9, 0)], "spline")}),
    "tsk": TskOutput("y", {"a": 3, "b": Linear(1, x=2)}),
    "tsukamoto": TsukamotoOutput("y", (0, 10), MONOTONIC),
}


def system_with(output, hedge=""):
    terms = list(output.terms)
    rules = [
        f"if x is {hedge} {a} then y is {terms[at % len(terms)]}" for at, a in enumerate(SHAPES)
    ]
    return f.build(
        [Input("x", (0, 10), SHAPES), Input("unused", (0, 1), list("ab")), output], rules
    )


def vectors(system, count):
    """Within the bounds, and often on them."""
    low, high = system.parameter_bounds().T
    shares = np.random.default_rng(0).uniform(-0.3, 1.3, (count, len(low))).clip(0, 1)
    return [low, high, *(low + shares * (high - low))]


@pytest.mark.parametrize("hedge", ["", "norm"])
@pytest.mark.parametrize("output", OUTPUTS)
def test_any_vector_within_the_bounds_gives_a_system(output, hedge, tmp_path, count=3):
    system = system_with(OUTPUTS[output], hedge)
    start, (low, high) = system.parameters(), system.parameter_bounds().T
    assert system.with_parameters(start) == system
    assert ((low <= start) & (start <= high) & (low < high)).all()
    assert len(set(system.parameter_names())) == len(start)
    rows = np.random.default_rng(1).uniform(0, (10, 1), (8, 2))
    for vector in vectors(system, count):
        tuned = system.with_parameters(vector)
        tuned.save(tmp_path / "tuned.fml")
        expected = f.load(tmp_path / "tuned.fml").predict(rows)["y"]
        assert np.isfinite(expected).all()
        assert tuned.predict(rows)["y"] == pytest.approx(expected, rel=1e-9)
        assert tuned(x=rows[0, 0], unused=rows[0, 1])["y"] == pytest.approx(expected[0], rel=1e-9)


def test_a_copy_is_a_system_of_its_own():
    fan = f.load(SAMPLES / "fan.fml")
    inputs = {"temperature": 30, "humidity": 40}
    before, vector = fan(inputs), fan.parameters()
    vector[fan.parameter_names().index("speed.brisk.humidity")] = 1
    tuned = fan.with_parameters(vector)
    assert tuned.by_name["speed"].term("brisk").values == (-10, 1.4, 1)
    assert tuned.parameters().tolist() == vector.tolist()
    assert fan(inputs) == before != tuned(inputs) == pickle.loads(pickle.dumps(tuned))(inputs)
    assert tuned.with_parameters(fan.parameters())(inputs) == before
    assert str(tuned.explain(inputs)) == str(replace(tuned).explain(inputs))


def test_the_bounds_keep_the_ends_of_an_input_covered():
    system = f.build([Input("x", (0, 1), list("ab")), OUTPUTS["tsk"]], "always y is a")
    low, high = system.parameter_bounds().T
    for shares in np.random.default_rng(0).uniform(size=(20, len(low))):
        first, last = system.with_parameters(low + shares * (high - low)).inputs[0].terms
        assert first.shape(0) > 0 and last.shape(1) > 0


def test_the_positions_of_classes_are_no_parameters():
    system = system_with(OUTPUTS["singletons"])
    system = system.with_variables(replace(system.outputs[0], classes=Classes(("p", "q", "r"))))
    assert not any(name.startswith("y.") for name in system.parameter_names())
    assert system.with_parameters(system.parameters() * 0.9)(x=2)["y"] in "pqr"


@pytest.mark.parametrize(
    ("vector", "message"),
    [([1, 2], "not an array of shape"), ("abc", "each of them a number"), (None, "shape")],
)
def test_a_wrong_vector_is_refused(vector, message):
    fan = f.load(SAMPLES / "fan.fml")
    with pytest.raises(FmlError, match=message):
        fan.with_parameters(vector)
    with pytest.raises(FmlError, match=r"temperature\.cool\.center is not finite"):
        fan.with_parameters(fan.parameters() * np.nan)


def test_scipy_fits_a_system():
    fan = f.load(SAMPLES / "fan.fml")
    rows = np.random.default_rng(0).uniform((10, 0), (40, 100), (50, 2))

    def loss(vector):
        return np.mean((fan.with_parameters(vector).predict(rows)["speed"] - 2 * rows[:, 0]) ** 2)

    result = minimize(
        loss, fan.parameters(), bounds=fan.parameter_bounds(), options={"maxiter": 20}
    )
    assert result.fun < loss(fan.parameters()) / 10
