"""Random choices for compiled operators, which are handed their random numbers in advance."""

from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel

_ROLLS = 61
_FINEST_STEP = 0.01


class Mistakes(NamedTuple):
    """The learning rows, and how the best candidate so far gets them wrong."""

    rows: Floats  # rows × (inputs, then targets)
    misses: Floats  # rows × targets: the right value minus the answer
    wheel: Floats  # rows: the running total of their errors


NO_MISTAKES = Mistakes(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))


def throw_dice(random: np.random.Generator, children: int) -> Floats:
    """For each child, a count of the rolls used so far and then the rolls."""
    dice = random.random((children, 1 + _ROLLS))
    dice[:, 0] = 0
    return dice


@kernel
def roll(dice: Floats) -> float:
    """A number from 0 up to 1."""
    dice[0] += 1
    return float(dice[1 + int(dice[0]) % _ROLLS])


@kernel
def pick(dice: Floats, count: int) -> int:
    return int(roll(dice) * count)


@kernel
def spin(dice: Floats, wheel: Floats) -> int:
    """The slice at which a roulette wheel stops, given the running total of its slices."""
    stop = roll(dice) * wheel[-1]
    low, high = 0, len(wheel) - 1
    while low < high:
        middle = (low + high) // 2
        if wheel[middle] <= stop:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def stride(dice: Floats) -> float:
    """A share of a step. Every order of size is as likely, so no schedule has to shrink it."""
    return float(_FINEST_STEP ** roll(dice))


@kernel
def signed_stride(dice: Floats) -> float:
    return stride(dice) if roll(dice) < 0.5 else -stride(dice)
