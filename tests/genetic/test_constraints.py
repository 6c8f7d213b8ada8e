"""Random systems under random operators, judged by the engine's own membership degrees."""

import warnings
from itertools import pairwise, permutations

import numpy as np
import pytest
from random_systems import drifted, random_task

import fmltool
from fmltool.checks.coverage import find_covered, find_gaps
from fmltool.engine import memberships
from fmltool.learning.genetic.start import prepare
from fmltool.learning.methods import GeneticOptions
from fmltool.model.faults import find_faults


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


@pytest.mark.parametrize("seed", [*range(16), 58, 87, 129, 147, 180, 198, 200, 210])
def test_every_candidate_meets_the_constraints(seed):
    start, candidates = drifted(*random_task(seed), seed)
    for candidate in candidates:
        assert_meets_constraints(candidate, start)
    assert candidates[-1].variables != start.variables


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
