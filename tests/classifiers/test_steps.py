"""The learners' single steps, against their formulas."""

from dataclasses import replace

import numpy as np
import pytest

from fmltool.learning.nefclass.classic import LEARNING_RATE, Triangles, learn_row
from fmltool.learning.nefclass.classifier import NO_TERM, LabelledRows, RuleArray, select_rules
from fmltool.learning.nefclass.gaussian import from_clusters
from fmltool.learning.nefclass.network import StandardisedRows, cost_and_gradient, with_shared_terms


@pytest.mark.parametrize("objective", ["cross-entropy", "squared-error"])
def test_gradient_matches_finite_differences(objective):
    random = np.random.default_rng(0)
    rows = StandardisedRows.of(LabelledRows(random.normal(size=(40, 3)), np.arange(40) % 3))
    network = with_shared_terms(from_clusters(rows, 6, random), 3)
    network.rules.antecedents[0, 1] = NO_TERM
    names = cost_and_gradient(network, rows, objective)[1]
    numbers = {n: random.normal(0, 0.3, getattr(network, n).shape) for n in names}
    network = replace(network, **numbers)
    for name, slopes in cost_and_gradient(network, rows, objective)[1].items():
        step = 1e-6 * random.normal(size=slopes.shape)
        ahead, behind = (
            cost_and_gradient(replace(network, **{name: numbers[name] + way}), rows, objective)[0]
            for way in (step, -step)
        )
        assert (ahead - behind) / 2 == pytest.approx(np.vdot(slopes, step), rel=1e-5), name


@pytest.mark.parametrize(
    ("selection", "terms", "classes"),
    [("simple", [2, 0], [0, 0]), ("best", [0, 1], [0, 0]), ("best-per-class", [0, 3], [0, 1])],
)
def test_selections(selection, terms, classes):
    proposals = np.array([2, 0, 0, 0, 0, 1, 1, 1, 3, 3, 3, 3])[:, None]
    samples = LabelledRows(proposals * 1.0, np.array([0] * 9 + [1] * 3))
    rules = select_rules(
        samples, proposals, lambda antecedents: 1.0 * (antecedents == proposals.T), selection, 2
    )
    assert (rules.antecedents[:, 0].tolist(), rules.classes.tolist()) == (terms, classes)


@pytest.mark.parametrize(("target", "miss"), [(0, 1 - 0.75), (1, 0 - 0.75)])
def test_a_row_moves_only_the_triangle_that_limits_the_rule(target, miss):
    triangles = Triangles.even(
        LabelledRows(np.array([[0.0, 0.0], [8.0, 8.0]]), np.array([0, 1])), 3
    )
    expected = triangles.corners.copy()
    assert expected[1, 1].tolist() == [2, 4, 6]
    learn_row(triangles, RuleArray(np.array([[1, 1]]), np.array([0])), np.array([4.2, 4.5]), target)
    step = LEARNING_RATE * 0.75 * (1 - 0.75) * miss * (6 - 2)
    expected[1, 1] += (0, step, 2 * step)
    np.testing.assert_allclose(triangles.corners, expected)
