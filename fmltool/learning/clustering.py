"""Seeded clustering, which gives rules and terms their first places."""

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


def fuzzy_c_means(
    points: Floats, count: int, random: np.random.Generator, *, rounds: int = 100
) -> tuple[Floats, Floats]:
    """The centres, and each point's degrees (points × clusters), with the exponent 2."""
    degrees = random.dirichlet(np.ones(count), size=len(points))
    last_cost = np.inf
    for _ in range(rounds):
        weights = degrees**2
        centers = weights.T @ points / weights.sum(axis=0)[:, None]
        distances = np.maximum(squared_distances(points, centers), 1e-12)
        degrees = 1 / distances
        degrees /= degrees.sum(axis=1, keepdims=True)
        cost = float(np.vdot(weights, distances))
        if abs(last_cost - cost) < 1e-3:
            break
        last_cost = cost
    return centers, degrees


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
