"""Gaussian process regression, and the synthetic rows that it labels for distillation.

A rule base has hundreds of parameters, and would fit the noise of a small table. A Gaussian process
estimates the noise and each input's relevance from the marginal likelihood, with no rows held out.
It can then label as many synthetic rows as the rules need.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling
from fmltool.learning.numerics import Adam, squared_distances
from fmltool.learning.task import Dataset

_BASIS_ROWS = 1500
"""Up to this many rows, the process is exact. Beyond, it is spanned by so many of them."""
_MOST_ROWS = 20_000
_BLOCK_ROWS = 300
_ROUND_STEPS, _MOST_ROUNDS = 15, 5
_RATE = 0.25
_CONVERGED = 1.5  # the change of a hyperparameter's log in one round
_PRIOR_PRECISION = 0.3
_LEAST_NOISE = 1e-8
_CHUNK_ROWS = 128  # their covariances stay in the processor's cache
_PARENT_ROWS, _NEIGHBOURS = 2000, 16


class Ranks:
    """Maps each column to its ranks, with variance 1, so that a skewed one is spread evenly."""

    def __init__(self, rows: Floats) -> None:
        self._curves = []
        for column in rows.T:
            values, counts = np.unique(column, return_counts=True)
            middles = (counts.cumsum() - counts / 2) / len(rows)
            self._curves.append((values, (middles - 0.5) * np.sqrt(12)))

    def __call__(self, rows: Floats) -> Floats:
        pairs = zip(rows.T, self._curves, strict=True)
        return np.column_stack([np.interp(column, *curve) for column, curve in pairs])


@dataclass(frozen=True)
class Kernel:
    """Matérn's covariance of smoothness 3/2 over the columns and their ranks, plus a linear one."""

    inverse_lengths: Floats  # one for each column, then one for each column's ranks
    signal: float
    trend: float
    noise: float

    @classmethod
    def from_logs(cls, logs: Floats) -> Self:
        *inverse_lengths, signal, trend, noise = np.exp(logs)
        return cls(np.array(inverse_lengths), signal, trend, noise + _LEAST_NOISE)

    def __call__(self, these: Floats, those: Floats) -> Floats:
        distances = self._distances(these, those)
        covariances: Floats = np.exp(np.log(self.signal) - distances)
        distances += 1
        covariances *= distances
        covariances += self._linear(these, those)
        return covariances

    def gradient(self, features: Floats, target: Floats) -> Floats:
        """Of the negative log-likelihood, by the logs of the fields: ½ tr((K⁻¹ − α αᵀ) ∂K)."""
        distances = self._distances(features, features)
        decay = self.signal * np.exp(-distances)
        smooth, linear = decay * (1 + distances), self._linear(features, features)
        inverse = np.linalg.inv(smooth + linear + self.noise * np.eye(len(target)))
        weights = inverse @ target
        by_entry = inverse - np.outer(weights, weights)
        by_square, scaled = by_entry * decay, features * self.inverse_lengths
        by_length = (scaled * (by_square @ scaled)).sum(axis=0)
        by_length -= by_square.sum(axis=0) @ scaled**2
        by_size = (
            np.vdot(by_entry, smooth),
            np.vdot(by_entry, linear),
            np.trace(by_entry) * self.noise,
        )
        return np.concatenate([by_length, np.array(by_size) / 2])

    def _distances(self, these: Floats, those: Floats) -> Floats:
        squares = squared_distances(these * self.inverse_lengths, those * self.inverse_lengths)
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def _linear(self, these: Floats, those: Floats) -> Floats:
        columns = len(self.inverse_lengths) // 2
        return (these[:, :columns] * (self.trend / columns)) @ those[:, :columns].T


class GaussianProcess:
    """Predicts one standardised target from standardised rows."""

    def __init__(self, rows: Floats, target: Floats, random: np.random.Generator) -> None:
        chosen = random.permutation(len(rows))[:_MOST_ROWS]
        self._ranks = Ranks(rows[chosen])
        self._known, self._target = self._features(rows[chosen]), target[chosen]
        self._basis = self._known[:_BASIS_ROWS]
        self._kernel = _likeliest_kernel(self._known, self._target, random)

    @property
    def noise(self) -> float:
        """The share of the target's variance that the inputs do not explain."""
        return self._kernel.noise

    @property
    def relevance(self) -> Floats:
        """How quickly the target changes along each column."""
        return np.hypot(*np.split(self._kernel.inverse_lengths, 2))

    def predict(self, rows: Floats) -> Floats:
        chunks = np.array_split(self._features(rows), -(-len(rows) // _CHUNK_ROWS))
        return np.concatenate([self._kernel(part, self._basis) @ self._weights for part in chunks])

    def variance(self, rows: Floats) -> Floats:
        """The posterior variance of the noiseless target, given the basis rows."""
        kernel, features = self._kernel, self._features(rows)
        covariances = kernel(self._basis, features)
        weights = _solve(kernel(self._basis, self._basis), kernel.noise, covariances)
        prior = kernel.signal + kernel.trend * (rows**2).mean(axis=1)
        variances: Floats = np.maximum(prior - (covariances * weights).sum(axis=0), 0)
        return variances

    def _features(self, rows: Floats) -> Floats:
        return np.hstack([rows, self._ranks(rows)])

    @cached_property
    def _weights(self) -> Floats:
        features, target = self._known, self._target
        among_basis = self._kernel(self._basis, self._basis)
        if len(features) == len(self._basis):
            return _solve(among_basis, self._kernel.noise, target)
        # The subset of regressors: (Kᵀ K + noise × K among the basis) weights = Kᵀ target.
        normal, projected = self._kernel.noise * among_basis, np.zeros(len(among_basis))
        for start in range(0, len(features), _BASIS_ROWS):
            part = slice(start, start + _BASIS_ROWS)
            covariances = self._kernel(features[part], self._basis)
            normal += covariances.T @ covariances
            projected += target[part] @ covariances
        return _solve(normal, 1e-14 * normal.diagonal().max(), projected)  # rows may repeat


def synthetic_rows(known: Floats, count: int, random: np.random.Generator) -> Floats:
    """Rows like these standardised ones: each a blend of two neighbours, with noise added."""
    size = min(len(known), _PARENT_ROWS)
    parents = known[random.choice(len(known), size, replace=False, p=_parent_chances(known))]
    ranks = Ranks(parents)(parents)
    near = min(_NEIGHBOURS, size)
    neighbours = np.argpartition(squared_distances(ranks, ranks), near - 1, axis=1)
    first = random.choice(size, count, p=_parent_chances(parents))
    second = neighbours[first, random.integers(near, size=count)]
    rows = parents[first]
    rows += random.uniform(-0.5, 1, rows.shape) * (parents[second] - rows)
    # A quarter get more noise, so that the gaps between the known rows are covered too.
    noise_scale = random.choice([0.05, 0.4], size=(count, 1), p=[0.75, 0.25])
    rows += noise_scale * np.maximum(1, np.abs(rows) / 2) * random.standard_normal(rows.shape)
    clipped: Floats = rows.clip(known.min(axis=0), known.max(axis=0))
    return clipped


def synthetic_dataset(
    data: Dataset, count: int, random: np.random.Generator
) -> tuple[Dataset, Floats]:
    """Labelled synthetic rows in the table's units, and a factor for each one's residual.

    The factor falls from 1 towards 0 where the posterior variance outweighs the table's noise.
    """
    inputs, targets = Scaling.standard(data.inputs), Scaling.standard(data.targets)
    known = inputs.apply(data.inputs)
    rows = inputs.undo(synthetic_rows(known, count, random))
    # Only values that occur are used, so that counts and categories stay whole.
    for column, values in zip(rows.T, map(np.unique, data.inputs.T), strict=True):
        column[:] = values[np.searchsorted((values[:-1] + values[1:]) / 2, column)]
    scaled = inputs.apply(rows)
    processes = [GaussianProcess(known, target, random) for target in targets.apply(data.targets).T]
    labels = targets.undo(np.column_stack([process.predict(scaled) for process in processes]))
    labels = labels.clip(data.targets.min(axis=0), data.targets.max(axis=0))
    shares = [process.noise / (process.noise + process.variance(scaled)) for process in processes]
    return replace(data, inputs=rows, targets=labels), np.sqrt(np.mean(shares, axis=0))


def _parent_chances(rows: Floats) -> Floats:
    """A row far out in some column's tail has few others near it, so it is drawn more often."""
    weights: Floats = 1 + 2 * (np.abs(rows).max(axis=1) - 3).clip(0, 10)
    return weights / float(weights.sum())


def _solve(matrix: Floats, ridge: float, right: Floats) -> Floats:
    matrix[np.diag_indices_from(matrix)] += ridge
    return np.linalg.solve(matrix, right).astype(np.float64)


def _likeliest_kernel(features: Floats, target: Floats, random: np.random.Generator) -> Kernel:
    """Maximise the marginal likelihood of random blocks of rows, under a weak prior."""
    count = features.shape[1]
    prior = np.log([*[count**-0.5] * count, 1, 0.1, 0.1])
    logs, optimizer = prior.copy(), Adam(_RATE, memory=0.9)

    def step(share_of_rate: float) -> None:
        block = random.choice(len(target), min(len(target), _BLOCK_ROWS), replace=False)
        gradient = Kernel.from_logs(logs).gradient(features[block], target[block])
        logs[:] -= share_of_rate * optimizer.step(gradient + _PRIOR_PRECISION * (logs - prior))

    # A target that wiggles quickly looks like noise at first, and takes more rounds to be seen.
    for _ in range(_MOST_ROUNDS):
        before = logs.copy()
        for _ in range(_ROUND_STEPS):
            step(1)
        sharpening = max((logs - before)[:count].max(), before[-1] - logs[-1])
        if sharpening < _CONVERGED:
            break
    for share in np.linspace(1, 0, _ROUND_STEPS, endpoint=False):
        step(share)
    return Kernel.from_logs(logs)
