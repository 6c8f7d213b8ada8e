"""The numerical methods that several learners share: seeded k-means, and Adam."""

import numpy as np

from fmltool.common.arrays import Floats, Ints


def k_means(
    points: Floats, count: int, random: np.random.Generator, *, rounds: int = 25
) -> tuple[Floats, Ints]:
    """The centres (clusters × columns), and each point's cluster.

    No cluster is empty, so there are fewer than `count` if the points are too few or too alike.
    """
    middle = points.mean(axis=0)
    points = points - middle  # distances come from products, which a large offset would swamp
    centers = _spread_seeds(points, count, random)
    members = np.full(len(points), -1)
    for _ in range(rounds):
        nearest = squared_distances(points, centers).argmin(axis=1)
        if np.array_equal(nearest, members):
            break
        _, members, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        sums = [np.bincount(members, weights=column) for column in points.T]
        centers = np.transpose(sums) / sizes[:, None]
    return centers + middle, members


def _spread_seeds(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means++: draw each seed in proportion to its squared distance from those before it."""
    seeds = [points[random.integers(len(points))]]
    distances = np.full(len(points), np.inf)
    while len(seeds) < count:
        distances = np.minimum(distances, ((points - seeds[-1]) ** 2).sum(axis=1))
        if not distances.any():
            break
        seeds.append(points[random.choice(len(points), p=distances / distances.sum())])
    return np.array(seeds)


def squared_distances(points: Floats, centers: Floats) -> Floats:
    """points × centres. Rounding can leave one slightly below 0."""
    distances: Floats = points @ (-2 * centers.T)
    distances += (centers**2).sum(axis=1)
    distances += (points**2).sum(axis=1, keepdims=True)
    return distances


class Adam:
    """Kingma and Ba (2015): the running mean of the gradient over its running root mean square."""

    def __init__(self, rate: float | Floats, memory: float = 0.999) -> None:
        self.rate = rate
        self.memory = memory
        self.steps = 0
        self._mean: Floats | float = 0.0
        self._mean_square: Floats | float = 0.0

    def step(self, gradient: Floats) -> Floats:
        """What to subtract from the parameters."""
        self.steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._mean_square += (1 - self.memory) * (gradient**2 - self._mean_square)
        size = np.sqrt(self._mean_square * (1 / (1 - self.memory**self.steps)))
        return self._limited(self.rate / (size + 1e-8)) * (self._mean * (1 / (1 - 0.9**self.steps)))

    def _limited(self, rates: Floats) -> Floats:
        return rates
