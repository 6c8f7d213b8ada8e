"""A Gaussian process that teaches a TSK model.

Thirty-two rules have hundreds of parameters, and would learn the noise of a small table. A
Gaussian process finds the noise level and the inputs that matter from the rows' likelihood, with
no rows held out. It can then label as many made-up rows as the rules need.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.clustering import squared_distances
from fmltool.learning.tsk.optimizers import Adam

_BASIS_ROWS = 1500
"""Up to this many rows, the process is exact. Beyond, it is spanned by so many of them."""
_MOST_ROWS = 20_000
_BLOCK_ROWS = 300
_ROUND_STEPS, _MOST_ROUNDS = 15, 5
_RATE = 0.25
_SETTLED = 1.5  # no stretch has grown in a round, nor the noise fallen, by this much in its log
_PRIOR = 0.3
_LEAST_NOISE = 1e-8
_CHUNK_ROWS = 128  # their covariances stay in the processor's cache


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

    stretches: Floats  # one for each column, then one for each column's ranks
    signal: float
    trend: float
    noise: float

    @classmethod
    def from_logs(cls, logs: Floats) -> Self:
        *stretches, signal, trend, noise = np.exp(logs)
        return cls(np.array(stretches), signal, trend, noise + _LEAST_NOISE)

    def __call__(self, these: Floats, those: Floats) -> Floats:
        distances = self._distances(these, those)
        covariances: Floats = np.exp(np.log(self.signal) - distances)
        distances += 1
        covariances *= distances
        covariances += self._linear(these, those)
        return covariances

    def unlikelihood_slopes(self, features: Floats, target: Floats) -> Floats:
        """The gradient of −ln p(target) by the logs of the fields: ½ tr((K⁻¹ − α αᵀ) ∂K)."""
        distances = self._distances(features, features)
        decay = self.signal * np.exp(-distances)
        smooth, linear = decay * (1 + distances), self._linear(features, features)
        inverse = np.linalg.inv(smooth + linear + self.noise * np.eye(len(target)))
        weights = inverse @ target
        misfit = inverse - np.outer(weights, weights)
        pulls, stretched = misfit * decay, features * self.stretches
        by_stretch = (stretched * (pulls @ stretched)).sum(axis=0)
        by_stretch -= pulls.sum(axis=0) @ stretched**2
        by_size = np.vdot(misfit, smooth), np.vdot(misfit, linear), np.trace(misfit) * self.noise
        return np.concatenate([by_stretch, np.array(by_size) / 2])

    def _distances(self, these: Floats, those: Floats) -> Floats:
        squares = squared_distances(these * self.stretches, those * self.stretches)
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def _linear(self, these: Floats, those: Floats) -> Floats:
        columns = len(self.stretches) // 2
        return (these[:, :columns] * (self.trend / columns)) @ those[:, :columns].T


class Teacher:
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
        return np.hypot(*np.split(self._kernel.stretches, 2))

    def predict(self, rows: Floats) -> Floats:
        chunks = np.array_split(self._features(rows), -(-len(rows) // _CHUNK_ROWS))
        return np.concatenate([self._kernel(part, self._basis) @ self._weights for part in chunks])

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


def _solve(matrix: Floats, ridge: float, right: Floats) -> Floats:
    matrix[np.diag_indices_from(matrix)] += ridge
    return np.linalg.solve(matrix, right).astype(np.float64)


def _likeliest_kernel(features: Floats, target: Floats, random: np.random.Generator) -> Kernel:
    """Climb the likelihood of random blocks of rows, held near a bland kernel by a weak prior."""
    count = features.shape[1]
    bland = np.log([*[count**-0.5] * count, 1, 0.1, 0.1])
    logs, optimizer = bland.copy(), Adam(_RATE, memory=0.9)

    def climb(share_of_rate: float) -> None:
        block = random.choice(len(target), min(len(target), _BLOCK_ROWS), replace=False)
        slopes = Kernel.from_logs(logs).unlikelihood_slopes(features[block], target[block])
        logs[:] -= share_of_rate * optimizer.step(slopes + _PRIOR * (logs - bland))

    # A target that wiggles quickly looks like noise at first, and takes more rounds to be seen.
    for _ in range(_MOST_ROUNDS):
        before = logs.copy()
        for _ in range(_ROUND_STEPS):
            climb(1)
        sharpening = max((logs - before)[:count].max(), before[-1] - logs[-1])
        if sharpening < _SETTLED:
            break
    for share in np.linspace(1, 0, _ROUND_STEPS, endpoint=False):
        climb(share)
    return Kernel.from_logs(logs)
