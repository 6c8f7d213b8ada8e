"""The rows that the rules learn from: the table's own, and made-up ones that teachers label."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.clustering import squared_distances
from fmltool.learning.tsk.gradients import powers_of
from fmltool.learning.tsk.teacher import Ranks, Teacher

BATCH_ROWS = 256
_MADE_UP_ROWS = 8000
_PARENT_ROWS = 2000
_NEIGHBOURS = 16


@dataclass(frozen=True)
class Lessons:
    """Standardised rows with their targets. Each pass over them has a new order."""

    rows: Floats
    targets: Floats

    @classmethod
    def mixed(
        cls, table: Self, teachers: list[Teacher], own_share: float, random: np.random.Generator
    ) -> Self:
        """Rows of which `own_share` carry the table's own targets."""
        if own_share == 1:
            return table
        rows = np.vstack([table.rows, _made_up(table.rows, random)])
        targets = np.column_stack([teacher.predict(rows) for teacher in teachers])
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


def _made_up(known: Floats, random: np.random.Generator) -> Floats:
    """Rows where new ones are likely to come: each a blend of two neighbours, then shaken."""
    count = min(len(known), _PARENT_ROWS)
    parents = known[random.choice(len(known), count, replace=False, p=_chances(known))]
    ranks = Ranks(parents)(parents)
    near = min(_NEIGHBOURS, count)
    neighbours = np.argpartition(squared_distances(ranks, ranks), near - 1, axis=1)
    first = random.choice(count, _MADE_UP_ROWS, p=_chances(parents))
    second = neighbours[first, random.integers(near, size=_MADE_UP_ROWS)]
    rows = parents[first]
    rows += random.uniform(-0.5, 1, rows.shape) * (parents[second] - rows)
    # Most stay close. A quarter stray, so that the rules also behave in the gaps between the rows.
    reach = random.choice([0.05, 0.4], size=(_MADE_UP_ROWS, 1), p=[0.75, 0.25])
    rows += reach * np.maximum(1, np.abs(rows) / 2) * random.standard_normal(rows.shape)
    made_up: Floats = rows.clip(known.min(axis=0), known.max(axis=0))
    return made_up


def _chances(rows: Floats) -> Floats:
    """A row far out in some column's tail has few others near it, and so needs more offspring."""
    weights: Floats = 1 + 2 * (np.abs(rows).max(axis=1) - 3).clip(0, 10)
    return weights / float(weights.sum())
