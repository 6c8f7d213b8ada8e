"""Selection: of parents by roulette wheel, of survivors, and of random choices in kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats, Ints
from fmltool.engine.jit import kernel
from fmltool.learning.genetic.settings import FINEST_STEP

_MODULUS, _MULTIPLIER = 2**31 - 1, 48_271  # Park and Miller's minimal standard generator


@dataclass(frozen=True)
class Population:
    """Candidates with their errors and costs. `survivors` sorts them from the lowest cost."""

    candidates: NDArray[Any]
    errors: Floats
    costs: Floats


def spin_roulette(population: Population, couples: int, random: np.random.Generator) -> Ints:
    """Draw parents. A slice's width follows the rank, so the scale of the costs does not matter."""
    wheel = np.arange(len(population.costs), 0.0, -1).cumsum()
    stops: Floats = random.random((couples, 2)) * wheel[-1]
    return wheel.searchsorted(stops, side="right")


def survivors(parents: Population, children: Population, size: int) -> Population:
    """The lowest costs of both, without twins. The lowest error stays too, so it never rises."""
    costs = np.fmin(np.concatenate([parents.costs, children.costs]), np.inf)  # NaN is the worst
    errors = np.fmin(np.concatenate([parents.errors, children.errors]), np.inf)
    chosen = np.unique(costs, return_index=True)[1][:size]
    if errors[chosen].min() > errors.min():
        chosen = np.append(chosen[: size - 1], errors.argmin())
    kept, count = parents.candidates.take(chosen, axis=0, mode="clip"), len(parents.costs)
    kept[chosen >= count] = children.candidates[chosen[chosen >= count] - count]
    return Population(kept, errors[chosen], costs[chosen])


def random_stream(random: np.random.Generator, shape: tuple[int, ...] = (1,)) -> Ints:
    """The state of a generator for kernels, which cannot call NumPy's."""
    return random.integers(1, _MODULUS, size=shape)


@kernel
def uniform(stream: Ints) -> float:
    """A number between 0 and 1."""
    stream[0] = stream[0] * _MULTIPLIER % _MODULUS
    return float(stream[0] / _MODULUS)


@kernel
def pick(stream: Ints, count: int) -> int:
    return int(uniform(stream) * count)


@kernel
def spin(stream: Ints, wheel: Floats) -> int:
    """The slice at which a roulette wheel stops, given the running total of its slices."""
    stop = uniform(stream) * wheel[-1]
    low, high = 0, len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        if wheel[middle] <= stop:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def step_share(stream: Ints) -> float:
    """A share of a step, up or down. It is log-uniform, so no schedule has to shrink it."""
    size = float(FINEST_STEP ** uniform(stream))
    return size if uniform(stream) < 0.5 else -size
