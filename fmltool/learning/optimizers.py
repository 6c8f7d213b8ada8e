"""Ways to turn gradients into steps. Each step is to be subtracted from the parameters."""

import math
from itertools import pairwise

import numpy as np

from fmltool.common.arrays import Floats


class Adam:
    """Kingma and Ba (2015): the running mean of the gradient over its running root mean square."""

    def __init__(self, rate: float | Floats, memory: float = 0.999) -> None:
        self.rate = rate
        self.memory = memory
        self.steps = 0
        self._mean: Floats | float = 0.0
        self._mean_square: Floats | float = 0.0

    def step(self, gradient: Floats) -> Floats:
        self.steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._mean_square += (1 - self.memory) * (gradient**2 - self._mean_square)
        size = np.sqrt(self._mean_square * (1 / (1 - self.memory**self.steps)))
        return self._limited(self.rate / (size + 1e-8)) * (self._mean * (1 / (1 - 0.9**self.steps)))

    def _limited(self, rates: Floats) -> Floats:
        return rates


class AdaBound(Adam):
    """Luo, Xiong, Liu and Sun (2019): Adam between bounds that close on the rate itself."""

    def _limited(self, rates: Floats) -> Floats:
        time = (1 - self.memory) * self.steps
        return rates.clip(self.rate * (1 - 1 / (time + 1)), self.rate * (1 + 1 / time))


class Descent:
    """Plain descent with Jang's rule for the rate, which follows the last five losses."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._losses: list[float] = []

    def step(self, gradient: Floats) -> Floats:
        return self.rate * gradient

    def note_loss(self, loss: float) -> None:
        self._losses = [*self._losses[-4:], loss]
        falls = [after < before for before, after in pairwise(self._losses)]
        if falls == [True] * 4:
            self.rate *= 1.1
        elif falls == [False, True] * 2:
            self.rate *= 0.9


def cosine_schedule(step: int, steps: int) -> float:
    """A share of the rate that rises quickly from 0, then falls back to it along a cosine."""
    return min(1, 50 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2
