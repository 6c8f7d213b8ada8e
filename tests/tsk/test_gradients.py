import numpy as np
import pytest

from fmltool.common.gaussian_layer import powers_of
from fmltool.formats.trained.gaussian_tsk import grid_numbers
from fmltool.learning.gaussian_process import GaussianProcess, Kernel, synthetic_dataset
from fmltool.learning.numerics import Adam, k_means
from fmltool.learning.task import Dataset
from fmltool.learning.tsk.gradients import (
    BellPacking,
    Packing,
    gradient,
    gradient_with_kept_memberships,
    predictions,
)
from fmltool.learning.tsk.mbgd_rda import AdaBound, Descent, fuzzy_c_means


def finite_differences(function, numbers, step=1e-6):
    nudges = step * np.eye(len(numbers))
    return np.array([function(numbers + n) - function(numbers - n) for n in nudges]) / (2 * step)


@pytest.mark.parametrize("dropped", ["nothing", "rules", "memberships"])
@pytest.mark.parametrize("terms", [grid_numbers(3, 2), np.tile(np.arange(8)[:, None], 3)])
def test_gradients_match_finite_differences(terms, dropped, random):
    packing = Packing.of(terms, output_count=2)
    numbers = random.normal(size=2 * packing.term_count + 2 * 8 * 4)
    numbers[packing.sigmas] = random.uniform(0.7, 2, packing.term_count)
    rows, targets = random.normal(size=(20, 3)), random.normal(size=(20, 2))
    rules = random.random((8, 20)) < (0.6 if dropped == "rules" else 1)
    memberships = random.random((8, 3, 20)) < (0.6 if dropped == "memberships" else 1)

    def loss(vector):
        model = packing.unpack(vector)
        degrees = np.exp(
            -(((rows.T - model.centers[..., None]) / model.sigmas[..., None]) ** 2) / 2
        )
        strengths = np.where(memberships, degrees, 1).prod(axis=1) * rules
        proposals = model.coefficients[..., :1] + model.coefficients[..., 1:] @ rows.T
        outputs = (strengths * proposals).sum(axis=1) / strengths.sum(axis=0)
        return ((outputs - targets.T) ** 2).sum() / 2

    batch = packing.unpack(numbers), powers_of(rows), targets
    if dropped == "memberships":
        slopes = gradient_with_kept_memberships(*batch, memberships)
    else:
        slopes = gradient(*batch, rules if dropped == "rules" else None)
    np.testing.assert_allclose(
        packing.pack_gradient(slopes), finite_differences(loss, numbers), atol=1e-6
    )


def test_the_gradient_of_bells_and_gaussians_matches_finite_differences(random):
    is_bell = np.array([True, True, False, True, False, False])
    packing = BellPacking(Packing.of(grid_numbers(3, 2), 2).terms, 2, is_bell)
    numbers = random.normal(size=2 * 6 + 2 * 8 * 4 + 3)
    numbers[packing.sigmas] = random.uniform(0.7, 2, 6)
    rows, targets = random.normal(size=(20, 3)), random.normal(size=(20, 2))

    def loss(vector):
        model = packing.unpack(vector)
        distances = np.abs(rows.T - model.centers[..., None]) / model.sigmas[..., None]
        bells = 1 / (1 + distances ** (2 * model.exponents[..., None]))
        degrees = np.where(is_bell[packing.terms, None], bells, np.exp(-(distances**2) / 2))
        lines = model.coefficients[..., :1] + model.coefficients[..., 1:] @ rows.T
        outputs = (degrees.prod(axis=1) * lines).sum(axis=1) / degrees.prod(axis=1).sum(axis=0)
        return ((outputs - targets.T) ** 2).sum() / 2

    found = packing.gradient(numbers, powers_of(rows), targets)
    np.testing.assert_allclose(found, finite_differences(loss, numbers), atol=1e-6)


def test_a_dropped_rule_gets_no_gradient(scatter, random):
    kept = np.ones((5, 10), dtype=bool)
    kept[2] = False
    slopes = gradient(scatter, powers_of(random.normal(size=(10, 3))), np.ones((10, 2)), kept)
    assert np.abs(slopes.centers[2]).max() < 1e-100 < np.abs(slopes.centers[1]).min()


def test_the_fast_predictions_are_the_textbook_ones(scatter, arrays, by_hand, random):
    rows = random.normal(size=(30, 3))
    right = by_hand(**arrays, rows=rows)
    np.testing.assert_allclose(scatter.predict(rows)[:, 0], right)
    np.testing.assert_allclose(predictions(scatter, powers_of(rows))[:, 0], right)


def test_the_process_gradient_matches_finite_differences(random):
    features, target, logs = (random.normal(size=size) for size in ((25, 4), 25, 7))

    def negative_log_likelihood(vector):
        kernel = Kernel.from_logs(vector)
        covariances = kernel(features, features) + kernel.noise * np.eye(25)
        return (
            target @ np.linalg.solve(covariances, target) + np.linalg.slogdet(covariances)[1]
        ) / 2

    slopes = Kernel.from_logs(logs).gradient(features, target)
    np.testing.assert_allclose(slopes, finite_differences(negative_log_likelihood, logs), atol=1e-5)


@pytest.mark.parametrize("count", [200, 1700])
def test_the_process_finds_the_noise_and_the_input_that_matters(count, random):
    rows = random.normal(size=(count, 2))
    clean = np.sin(2 * rows[:, 0])
    process = GaussianProcess(rows, clean + 0.3 * random.normal(size=count), random)
    assert process.noise == pytest.approx(0.09, rel=0.35)
    assert process.relevance[0] > 5 * process.relevance[1]
    assert np.std(process.predict(rows) - clean) < 0.12


def test_synthetic_rows_are_labelled_well_and_count_less_in_a_gap(random):
    x = np.concatenate([random.uniform(0, 30, 60), random.uniform(70, 100, 60)])
    inputs = np.column_stack([x, random.integers(3, size=120), np.ones(120)])
    target = 500 + 100 * np.sin(x / 8) + random.normal(0, 10, 120)
    data = Dataset(("x", "count", "constant"), ("y",), inputs, target[:, None])
    synthetic, factors = synthetic_dataset(data, 300, random)
    assert set(synthetic.inputs[:, 1]) == {0, 1, 2}
    assert np.std(synthetic.targets[:, 0] - 100 * np.sin(synthetic.inputs[:, 0] / 8)) < 6
    assert ((factors > 0.5) & (factors <= 1)).all()
    process = GaussianProcess(x[:, None] / 30, (target - 500) / 70, random)
    among_rows, in_gap = process.variance(np.array([[15], [50]]) / 30)
    assert in_gap > 5 * among_rows > 0


def test_adabound_keeps_its_rates_between_the_published_bounds():
    optimizer, slopes = AdaBound(0.01), np.array([1e-6, 1.0, 1e6])
    rates = [optimizer.step(slopes) / slopes for _ in range(500)]
    np.testing.assert_allclose(rates[0], [10.01, 0.01, 1e-5], rtol=1e-2)
    np.testing.assert_allclose(rates[-1], [0.03, 0.01, 0.01 / 3], rtol=1e-6)


def test_adam_steps_by_its_rate_whatever_the_gradient():
    np.testing.assert_allclose(Adam(0.01).step(np.array([-5.0, 1e6])), [-0.01, 0.01])


@pytest.mark.parametrize(
    ("losses", "rate"), [((5, 4, 3, 2, 1), 1.1), ((1, 2, 1, 2, 1), 0.9), ((5, 4, 3, 2, 3), 1)]
)
def test_plain_descent_adapts_its_rate(losses, rate):
    optimizer = Descent(1.0)
    for loss in losses:
        optimizer.note_loss(loss)
    assert optimizer.rate == rate


def test_clustering_finds_separate_clouds(random):
    middles = np.array([[0.0, 0], [10, 0], [20, 10]])
    points = np.repeat(middles, 40, axis=0) + 0.2 * random.normal(size=(120, 2))
    for centers, _ in (k_means(points, 3, random), fuzzy_c_means(points, 3, random)):
        np.testing.assert_allclose(centers[centers[:, 0].argsort()], middles, atol=0.15)


def test_k_means_makes_no_empty_cluster(random):
    centers, members = k_means(np.array([[1.0], [1], [2], [2]]), 3, random)
    assert len(centers) == 2
    assert centers[members].ravel().tolist() == [1, 1, 2, 2]
