"""Shifting and scaling the columns of an array."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fmltool.common.arrays import Bools, Floats


@dataclass(frozen=True)
class Scaling:
    """An affine map of each column: (value − offset) / scale."""

    offset: Floats
    scale: Floats

    @classmethod
    def none(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def standard(cls, rows: Floats, ddof: int = 0) -> Self:
        """To mean 0 and variance 1. A constant column is only shifted."""
        sizes = np.abs(rows).max(axis=0)
        sizes[sizes == 0] = 1  # dividing by these keeps the squares from overflowing
        spreads = (rows / sizes).std(axis=0, ddof=ddof) * sizes
        return cls((rows / sizes).mean(axis=0) * sizes, np.where(varies(rows), spreads, 1.0))

    def apply(self, rows: Floats) -> Floats:
        return (rows - self.offset) / self.scale

    def undo(self, rows: Floats) -> Floats:
        return rows * self.scale + self.offset

    def inverse(self) -> Self:
        return type(self)(-self.offset / self.scale, 1 / self.scale)


def varies(rows: Floats) -> Bools:
    """Whether each column changes by more than rounding."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    changes: Bools = high - low > 1e-14 * np.maximum(-low, high)
    return changes
