"""Seeded systems with terms of every kind, and a table for each."""

import numpy as np

from fmltool import model
from fmltool.learning.genetic.fitness import Criteria, penalty_for
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.refinement import Refiner, keep_needed_rules
from fmltool.learning.genetic.selection import Population
from fmltool.learning.genetic.start import prepare
from fmltool.learning.genetic.tuning import Breeder
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset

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


def drifted(system, data, seed, rounds=3, steps=250):
    """The repaired start, and candidates that the operators make of it when nothing is selected."""
    options = GeneticOptions(tune=("terms", "rules", "weights"), crossover_rate=1, mutation_rate=1)
    start, random = prepare(system, data, options), np.random.default_rng(seed)
    genome = Genome(start, data)
    objective = Criteria(genome, penalty_for(genome), np.ones(1), data.inputs[:0], 1).on(data)
    keep_needed_rules(genome, objective)
    breeder, refiner = Breeder(genome, objective, options, random), Refiner(objective, random)
    operators = [
        breeder.mutate,
        lambda genes: breeder.mate(Population(genes, [], []), random.integers(3, size=(3, 2))),
        lambda genes: np.array([refiner.improve(genes[0]), *genes[1:]]),
    ]
    genes, candidates = np.tile(genome.start, (3, 1)), []
    for _ in range(rounds):
        for choice in random.choice(3, size=steps, p=[0.795, 0.2, 0.005]):
            genes = operators[choice](genes)
        candidates += map(genome.system_of, genes)
    return start.system, candidates
