"""Random systems under random operators, judged by the engine's own membership degrees."""

import warnings
from itertools import pairwise, permutations

import numpy as np
import pytest

import fmltool
from fmltool import model
from fmltool.checks.coverage import find_covered, find_gaps
from fmltool.engine import memberships
from fmltool.learning.genetic.charges import charges_for
from fmltool.learning.genetic.evolution import Breeder, Population
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Setting, objective_for
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.preparing import prepare
from fmltool.learning.genetic.refinement import Refiner
from fmltool.learning.task import Dataset
from fmltool.model.faults import find_faults

STRAIGHT = [
    lambda c, w: model.Triangle(c - w, c, c + w),
    lambda c, w: model.Trapezoid(c - w, c - w / 4, c + w / 5, c + w),
]
ANY_PLACE = [
    *STRAIGHT,
    lambda c, w: model.Rectangle(c - w / 3, c + w / 3),
    lambda c, w: model.Gaussian(c, w / 3),
    lambda c, w: model.Bell(c, w / 2, 2),
    lambda c, w: model.PiCurve(c - w, c),
    lambda c, w: model.PointSet(((c - w, 0), (c - w / 2, 0.7), (c, 1), (c + w, 0))),
    lambda c, w: model.PointSet(((c + w, 0), (c, 0.6), (c - w, 0))),
]
LEFT = [
    lambda c, w: model.FallingRamp(c, c + w),
    lambda c, w: model.ZCurve(c, c + w),
    lambda c, w: model.FallingGaussian(c, w / 3),
    lambda c, w: model.Sigmoid(c + w / 2, -9 / w),
]
RIGHT = [
    lambda c, w: model.RisingRamp(c - w, c),
    lambda c, w: model.SCurve(c - w, c),
    lambda c, w: model.RisingGaussian(c, w / 3),
    lambda c, w: model.Sigmoid(c - w / 2, 9 / w),
]


def random_variable(random, name, is_output):
    count, scale = random.integers(2, 6), 10.0 ** random.integers(-3, 4)
    left, room = random.uniform(-20, 20) * scale, 10 * scale / count
    terms = []
    for place in range(count):
        ends = LEFT if place == 0 else RIGHT if place == count - 1 else []
        makers = STRAIGHT if is_output else ANY_PLACE + ends
        center = left + room * (place + random.uniform(0.3, 0.7))
        shape = makers[random.integers(len(makers))](center, room * random.uniform(0.3, 1.3))
        terms.append(model.Term(f"{name}{place}", shape))
    return model.FuzzyVariable(name, tuple(terms), (left, left + 10 * scale), is_output=is_output)


def random_task(seed):
    random = np.random.default_rng(seed)
    x, y, z = (random_variable(random, name, name == "z") for name in "xyz")
    rules = tuple(
        model.Rule(
            (model.Clause("x", a.name), model.Clause("y", b.name)),
            (model.Clause("z", z.terms[random.integers(len(z.terms))].name),),
            name=a.name + b.name,
        )
        for a in x.terms
        for b in y.terms
    )
    shares = random.random((120, 2))
    shares = np.column_stack([shares, np.sin(3 * shares[:, 0]) * shares[:, 1] ** 2])
    lows, highs = np.array([x.domain, y.domain, z.domain]).T
    table = lows + shares * (highs - lows)
    system = model.FuzzySystem((x, y, z), (model.RuleBase(rules, name="rules"),), name="random")
    return system, Dataset(("x", "y"), ("z",), table[:, :2], table[:, 2:])


def survey(variable):
    """Whether some term holds everywhere, which terms are hidden, and where the tops lie."""
    xs = np.linspace(*variable.domain, 2001)
    degrees = memberships(variable, xs)
    pairs = permutations(range(len(degrees)), 2)
    hidden = {(a, b) for a, b in pairs if (degrees[a] <= degrees[b]).all()}
    tops = [xs[row >= row.max() - 1e-12].mean() for row in degrees]
    return degrees.max(axis=0).min() > 0, hidden, tops


def assert_meets_constraints(system, start):
    assert not [fault for fault in find_faults(system) if fault.severity == "error"]
    for new, old in zip(system.variables, start.variables, strict=True):
        assert [type(t.shape) for t in new.terms] == [type(t.shape) for t in old.terms]
        assert all(term.shape.extent[0] < term.shape.extent[1] for term in new.terms)
        (is_whole, hidden, tops), (was_whole, was_hidden, _) = survey(new), survey(old)
        assert is_whole or (new.is_output and not was_whole)
        assert len(find_gaps(new)) <= (len(find_gaps(old)) if new.is_output else 0)
        assert hidden <= was_hidden
        assert set(find_covered(new)) <= set(find_covered(old))
        assert all(lower < upper for lower, upper in pairwise(tops))
    conditions = [rule.conditions for rule in system.rules]
    assert conditions and all(conditions) and len(set(conditions)) == len(conditions)


@pytest.mark.parametrize("seed", range(20))
def test_every_candidate_meets_the_constraints(seed):
    system, data = random_task(seed)
    options = GeneticOptions(tune=("terms", "rules", "weights"), crossover_rate=1, mutation_rate=1)
    start, random = prepare(system, data, options), np.random.default_rng(seed)
    genome = Genome(start.system, start.scope, data, start.most_rules)
    setting = Setting(genome, charges_for(genome), np.ones(1), data.inputs[:0], 1)
    objective = objective_for(setting, data)
    breeder, refiner = Breeder(genome, objective, options, random), Refiner(objective, random)
    operators = [
        breeder.mutate,
        lambda genes: breeder.mate(Population(genes, [], []), random.integers(3, size=(3, 2))),
        lambda genes: np.array([refiner.improve(genes[0]), *genes[1:]]),
    ]
    genes = np.tile(genome.start, (3, 1))
    for _ in range(3):
        # Nothing is selected, so the candidates drift as far as the constraints let them.
        for choice in random.choice(3, size=250, p=[0.795, 0.2, 0.005]):
            genes = operators[choice](genes)
        for candidate in genes:
            assert_meets_constraints(genome.system_of(candidate), start.system)
    assert genome.system_of(genes[0]).variables != start.system.variables


@pytest.mark.parametrize("seed", range(20, 28))
def test_the_saved_result_has_no_new_fault(seed, tmp_path):
    system, data = random_task(seed)
    table = dict(zip("xyz", [*data.inputs.T, *data.targets.T], strict=True))
    with warnings.catch_warnings(action="ignore"):
        result = fmltool.learn(table, system=system, generations=40, population=16, seed=seed)
        result.system.save(tmp_path / "tuned.fml")
    start = prepare(system, data, GeneticOptions()).system
    assert_meets_constraints(result.system, start)
    findings = fmltool.validate(tmp_path / "tuned.fml")
    assert not [each for each in findings if each.severity == "error" or "gap" in each.code]
    covers = sum("covered-term" in each.code for each in findings)
    assert covers <= sum(len(find_covered(variable)) for variable in system.variables)
    scores = result.scores["train"]
    assert scores["after"]["z"].rmse < scores.get("repaired", scores["before"])["z"].rmse
