import subprocess
import sys

import pytest
from places import SAMPLES

import fmltool
from fmltool import model
from fmltool.checks.coverage import exempt_variables, find_covered, find_gaps
from fmltool.model import Gaussian, PointSet, Rectangle, Singleton, Trapezoid, Triangle


def axis(*shapes, domain=(0, 10)):
    terms = (
        shape if isinstance(shape, model.Term) else model.Term(name, shape)
        for name, shape in zip("abcdef", shapes, strict=False)
    )
    return model.FuzzyVariable("x", tuple(terms), domain)


NOT_MIDDLE = model.Term("other", Trapezoid(3, 4, 6, 7), complement=True)


@pytest.mark.parametrize(
    ("shapes", "gaps"),
    [
        ([Triangle(0, 0, 6), Triangle(4, 10, 10)], []),
        ([Triangle(0, 0, 4), Triangle(6, 10, 10)], [(4, 6)]),
        ([Triangle(0, 0, 5), Triangle(5, 10, 10)], [(5, 5)]),
        ([Triangle(0, 5, 10)], [(0, 0), (10, 10)]),
        ([Triangle(1, 5, 12)], [(0, 1)]),
        ([Triangle(20, 21, 22)], [(0, 10)]),
        ([Rectangle(0, 5), Rectangle(5, 10)], []),
        ([Trapezoid(0, 0, 5, 5), Triangle(5, 10, 10)], []),
        ([Triangle(0, 0, 5), Singleton(5), Triangle(5, 10, 10)], []),
        ([Singleton(1), Singleton(2)], []),
        ([model.FallingRamp(1, 2), model.SCurve(3, 4)], [(2, 3)]),
        ([PointSet(((0, 1), (2, 0), (7, 0), (8, 0.5)))], [(2, 7)]),
        ([NOT_MIDDLE], [(4, 6)]),
        ([Gaussian(0, 2), Gaussian(10, 2)], []),
        ([Gaussian(0, 1), Gaussian(10, 1)], [pytest.approx((3.0349, 6.9651), abs=1e-4)]),
        ([model.Sigmoid(5, 2)], [pytest.approx((0, 2.7024), abs=1e-4)]),
        ([Triangle(0, 0, 1), model.CustomShape("unknown")], []),
    ],
)
def test_gaps_are_exact(shapes, gaps):
    assert find_gaps(axis(*shapes)) == gaps


def test_an_axis_without_a_domain_has_no_ends_to_reach():
    assert find_gaps(axis(Triangle(0, 2, 5), Triangle(6, 7, 9), domain=None)) == [(5, 6)]


@pytest.mark.parametrize(
    ("shapes", "covered"),
    [
        ([Triangle(4, 5, 6), Trapezoid(2, 4, 6, 8)], [("a", "b")]),
        ([Triangle(4, 6, 8), Triangle(0, 5, 10)], []),
        ([Triangle(2, 5, 8), Triangle(2, 5, 8)], [("a", "b")]),
        ([Gaussian(5, 2), Gaussian(5, 1)], [("b", "a")]),
        ([Triangle(-9, 0, 3), Triangle(0, 0, 5)], [("a", "b")]),
        ([PointSet(((4, 0), (6, 0.5), (8, 0))), Triangle(0, 5, 10)], [("a", "b")]),
        ([Triangle(4, 5, 6), Rectangle(0, 10)], []),
        ([Triangle(0, 1, 2), NOT_MIDDLE], []),
        ([Singleton(5), Triangle(4, 5, 6)], []),
    ],
)
def test_covered_terms_leave_out_what_the_author_meant(shapes, covered):
    assert find_covered(axis(*shapes)) == covered


def test_only_terms_that_belong_to_one_rule_each_are_exempt():
    inputs = [
        fmltool.Input(name, (0, 10), {"one": Gaussian(1, 0.1), "two": Gaussian(9, 0.1)})
        for name in "xy"
    ]
    rules = [f"if x is {term} and y is {term} then z is {term}" for term in ("one", "two")]
    small = fmltool.build([*inputs, fmltool.TskOutput("z", {"one": 1, "two": 2})], rules)
    assert exempt_variables(small) == {"x", "y"}
    assert not exempt_variables(fmltool.load(SAMPLES / "fan.fml"))
    assert not exempt_variables(fmltool.load(SAMPLES / "tipper.fml"))


def test_the_checks_do_not_load_numba():
    script = "import sys, fmltool.checks.coverage; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
