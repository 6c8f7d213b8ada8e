"""Seeded output variables, in systems whose inputs are the heights of their terms."""

import numpy as np

from fmltool import System, model
from fmltool.model import Clause, FuzzyVariable, Rule, RuleBase, Term


def _trapezoid(random):
    corners = np.sort(random.uniform(-1, 11, 4))
    corners[1] = corners[0] if random.random() < 0.2 else corners[1]
    return model.Trapezoid(*corners)


def _points(random, method="linear"):
    xs = np.linspace(0, 10, 5) + random.uniform(-1, 1, 5)
    return model.PointSet(tuple(zip(xs, random.uniform(0, 1, 5), strict=True)), method)


SHAPES = {
    "trapezoid": _trapezoid,
    "triangle": lambda random: model.Triangle(*np.sort(random.uniform(-1, 11, 3))),
    "points": _points,
    "spline": lambda random: _points(random, "spline"),
    "gaussian": lambda random: model.Gaussian(
        random.uniform(-1, 11), 10 ** random.uniform(-1, 0.6)
    ),
    "bell": lambda random: model.Bell(random.uniform(0, 10), *random.uniform(0.6, 2, 2)),
    "sigmoid": lambda random: model.Sigmoid(random.uniform(0, 10), random.uniform(-2, 2)),
    "pi": lambda random: model.PiCurve(*np.sort(random.uniform(0, 10, 2))),
    "z": lambda random: model.ZCurve(*np.sort(random.uniform(0, 10, 2))),
}


def random_output(random, shapes, **options):
    terms = tuple(
        Term(f"t{k}", SHAPES[random.choice(shapes)](random)) for k in range(random.integers(1, 7))
    )
    return FuzzyVariable("y", terms, (0, 10), default=np.nan, is_output=True, **options)


def driven(output, activation="MIN", modifier=None):
    """A system in which input k is the strength of the rule that concludes term k."""
    same = (Term("same", model.RisingRamp(0, 1)),)
    inputs = tuple(FuzzyVariable(f"x{k}", same, (0, 1)) for k in range(len(output.terms)))
    rules = tuple(
        Rule((Clause(variable.name, "same"),), (Clause("y", term.name, modifier),))
        for variable, term in zip(inputs, output.terms, strict=True)
    )
    return System((*inputs, output), (RuleBase(rules, activation=activation),))


def round_output(random, **options):
    """Whole-number corners, as people write them, so that terms touch, tie and coincide."""

    def shape():
        a, b, c, d = np.sort(random.integers(0, 11, 4)).tolist()
        d = max(d, a + 1)
        return [
            model.Trapezoid(a, b, c, d),
            model.Triangle(a, b, d),
            model.Rectangle(a, d),
            model.RisingRamp(a, d),
            model.PiCurve(a, max(b, a + 1)),
            model.SCurve(a, d),
            model.ZCurve(a, d),
            model.Gaussian(b, 2),
        ][random.integers(kinds)]

    kinds = random.choice([2, 4, 7, 8])
    terms = tuple(Term(f"t{k}", shape()) for k in range(random.integers(2, 6)))
    return FuzzyVariable("y", terms, (0, 10), default=np.nan, is_output=True, **options)
