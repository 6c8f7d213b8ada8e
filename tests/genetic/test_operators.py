"""Each step of evolution does its own part."""

import numba
import numpy as np
import pytest
from random_systems import random_task

from fmltool.engine.jit import Compiled
from fmltool.learning.genetic.fitness import Criteria, penalty_for
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.selection import Population, spin_roulette, survivors, uniform
from fmltool.learning.genetic.start import prepare
from fmltool.learning.genetic.tuning import Breeder, _prepare_kernels
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Progress


@pytest.fixture
def breeding():
    system, data = random_task(0)
    genome = Genome(prepare(system, data, GeneticOptions()), data)
    objective = Criteria(genome, penalty_for(genome), np.ones(1), data.inputs[:0], 1).on(data)
    return genome, Breeder(genome, objective, GeneticOptions(), np.random.default_rng(0))


def population(costs, errors=None):
    costs = np.array(costs, dtype=float)
    return Population(costs[:, np.newaxis], costs if errors is None else np.array(errors), costs)


def test_the_roulette_favours_low_costs_by_rank():
    couples = spin_roulette(population([1, 2, 3, 1000]), 20_000, np.random.default_rng(0))
    shares = np.bincount(couples.ravel()) / couples.size
    assert shares == pytest.approx([0.4, 0.3, 0.2, 0.1], abs=0.01)


def test_the_best_of_parents_and_children_survive_without_twins():
    kept = survivors(population([2, 4, 6]), population([np.nan, 4, 3, 1]), size=4)
    assert kept.candidates.ravel().tolist() == [1, 2, 3, 4]


def test_the_lowest_error_survives_a_high_penalty():
    kept = survivors(population([1, 2], [5, 5]), population([3, 9], [5, 1]), size=2)
    assert kept.costs.tolist() == [1, 9]


def test_crossover_mixes_both_parents_at_its_rate(breeding):
    genome, breeder = breeding
    parents = np.tile(genome.start, (2, 1))
    for _ in range(300):
        breeder.mutate(parents[1:])
    children = breeder.mate(Population(parents, [], []), np.tile([0, 1], (400, 1)))
    is_new = (children[:, np.newaxis] != parents).any(axis=2).all(axis=1)
    assert is_new.mean() == pytest.approx(0.75, abs=0.07)
    consequents = genome.rules.consequents[~genome.rules.is_open].ravel()
    contested = consequents[parents[0, consequents] != parents[1, consequents]]
    from_partner = children[is_new][:, contested] == parents[1, contested]
    assert from_partner.mean() == pytest.approx(0.5, abs=0.1)


def test_mutation_changes_terms_and_rules_at_its_rate(breeding):
    genome, breeder = breeding
    changed = breeder.mutate(np.tile(genome.start, (400, 1))) != genome.start
    assert changed.any(axis=1).mean() == pytest.approx(0.9, abs=0.07)
    assert changed[:, genome.terms.steps > 0].any(axis=1).mean() > 0.2
    assert changed[:, genome.rules.consequents.ravel()].any(axis=1).mean() > 0.1


def test_the_random_stream_is_uniform_and_does_not_repeat():
    stream = np.array([12345])
    numbers = np.array([uniform(stream) for _ in range(5000)])
    assert len(set(numbers)) == 5000
    assert np.histogram(numbers, 5, (0, 1))[0] == pytest.approx([1000] * 5, rel=0.1)


@pytest.mark.parametrize("operator", ["crossover", "mutation"])
def test_either_operator_alone_improves_on_the_first_generation(tune, tipper, tips, operator):
    rates = {"crossover_rate": 0, "mutation_rate": 0, f"{operator}_rate": 1}
    history = tune(tips, system=tipper, refine=False, **rates).history
    assert history[-1].best < 0.85 * history[0].best


def test_kernels_are_prepared_for_the_types_that_tuning_uses(breeding, monkeypatch):
    genome, breeder = breeding
    breeder.run(24, 1, Progress())
    prepared = []
    monkeypatch.setattr(Compiled, "prepare", lambda *call: prepared.append(call))
    _prepare_kernels(genome)
    used = [(kernel.function, example) for kernel, *example in prepared if kernel.function]
    assert len(used) >= 3
    for function, example in used:
        assert function.signatures == [tuple(map(numba.typeof, example))]
