"""Seeded systems of any size and kind, for timing."""

from dataclasses import replace
from itertools import product

import numpy as np

from fmltool import System, model
from fmltool.model import Clause, FuzzyVariable, Rule, RuleBase, Term

# Each makes a term from its centre and the distance to its neighbours.
SHAPES = {
    "trapezoid": lambda c, d: model.Trapezoid(c - 0.9 * d, c - 0.15 * d, c + 0.15 * d, c + 0.9 * d),
    "triangle": lambda c, d: model.Triangle(c - d, c, c + d),
    "gaussian": lambda c, d: model.Gaussian(c, 0.45 * d),
    "bell": lambda c, d: model.Bell(c, d / 2, 2.0),
    "pi": lambda c, d: model.PiCurve(c - d, c),
    "singleton": lambda c, d: model.Singleton(min(max(c, 0.0), 10.0)),
    "ramp": lambda c, d: model.RisingRamp(c - d, c + d),
}


def _terms(shape, count, random):
    distance = 10 / (count - 1)
    centres = np.linspace(0, 10, count) + random.uniform(-0.04, 0.04, count) * distance
    return tuple(Term(f"t{k}", SHAPES[shape](float(c), distance)) for k, c in enumerate(centres))


def make(
    inputs=4,
    terms=3,
    *,
    shape="trapezoid",
    output_shape=None,
    output_terms=5,
    outputs=1,
    kind="mamdani",
    rules=None,
    conditions=None,
    modifier=None,
    and_method="MIN",
    activation="MIN",
    **output_options,
):
    """A full grid with random conclusions, or `rules` random rules on `conditions` inputs each."""
    random = np.random.default_rng(0)
    variables = [
        FuzzyVariable(f"x{i}", _terms(shape, terms, random), (0, 10)) for i in range(inputs)
    ]
    if rules is None:
        cells = [dict(enumerate(cell)) for cell in product(range(terms), repeat=inputs)]
    else:
        used = [sorted(random.permutation(inputs)[:conditions]) for _ in range(rules)]
        cells = [{i: random.integers(terms) for i in some} for some in used]
    for name in (f"y{j}" for j in range(outputs)):
        if kind == "tsk":
            rows = random.normal(size=(len(cells), inputs + 1)).tolist()
            linear = tuple(model.TskTerm(f"t{k}", tuple(row)) for k, row in enumerate(rows))
            variables.append(model.TskVariable(name, linear))
        elif kind == "tsukamoto":
            ramps = _terms("ramp", output_terms, random)
            variables.append(model.TsukamotoVariable(name, ramps, (0, 10)))
        else:
            sets = _terms(output_shape or shape, output_terms, random)
            variables.append(FuzzyVariable(name, sets, (0, 10), is_output=True, **output_options))
    written = tuple(
        Rule(
            tuple(Clause(f"x{i}", f"t{k}", modifier) for i, k in cell.items()),
            tuple(
                Clause(f"y{j}", f"t{number if kind == 'tsk' else random.integers(output_terms)}")
                for j in range(outputs)
            ),
        )
        for number, cell in enumerate(cells)
    )
    base = RuleBase(written, kind, and_method=and_method, activation=activation)
    return System(tuple(variables), (base,))


def chained():
    """Two stages of 81 rules: the first one's output is an input of the second."""
    first = make(output_terms=3)
    (base,) = first.rule_bases
    second = tuple(
        Rule(
            (replace(rule.conditions[0], variable="y0"), *rule.conditions[1:]),
            (replace(rule.conclusions[0], variable="y1"),),
        )
        for rule in base.rules
    )
    last = replace(first.outputs[0], name="y1")
    return System((*first.variables, last), (base, RuleBase(second)))


def anya(clouds=5, samples=20):
    data = np.random.default_rng(0).uniform(0, 10, (clouds, samples)).tolist()
    inputs = tuple(model.DataCloud(f"x{i}", tuple(row)) for i, row in enumerate(data))
    rules = tuple(Rule((Clause(f"x{i}"),), (Clause("y0", f"t{i}"),)) for i in range(clouds))
    return System((*inputs, *make(output_terms=clouds).outputs), (RuleBase(rules, "anya"),))
