"""The rows that the rules learn from: the table's own, and made-up ones that processes label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.gaussian_process import GaussianProcess, synthetic_rows
from fmltool.learning.tsk.gradients import powers_of

BATCH_ROWS = 256
_MADE_UP_ROWS = 8000


@dataclass(frozen=True)
class Lessons:
    """Standardised rows with their targets. Each pass over them has a new order."""

    rows: Floats
    targets: Floats

    @classmethod
    def mixed(
        cls,
        table: Self,
        processes: list[GaussianProcess],
        own_share: float,
        random: np.random.Generator,
    ) -> Self:
        """Rows of which `own_share` carry the table's own targets."""
        if own_share == 1:
            return table
        rows = np.vstack([table.rows, synthetic_rows(table.rows, _MADE_UP_ROWS, random)])
        targets = np.column_stack([process.predict(rows) for process in processes])
        count = round(len(rows) * own_share / (1 - own_share))
        own = np.resize(random.permutation(len(table.rows)), count)
        return cls(np.vstack([rows, table.rows[own]]), np.vstack([targets, table.targets[own]]))

    def batches(self, random: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """Powers and targets without end, in single precision, which is twice as fast."""
        # In any order but by rows, `take` would copy the whole array for each batch.
        powers = powers_of(self.rows.astype(np.float32, order="C"))
        targets: Floats = self.targets.astype(powers.dtype, order="C")
        while True:
            order = random.permutation(len(powers))
            for batch in np.array_split(order, max(1, len(order) // BATCH_ROWS)):
                yield powers.take(batch, axis=0), targets.take(batch, axis=0)
