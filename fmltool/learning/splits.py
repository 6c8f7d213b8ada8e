"""Setting rows aside to judge a model on."""

import numpy as np

from fmltool.common.arrays import Bools
from fmltool.learning.task import Dataset


def validation_rows(data: Dataset, share: float, seed: int | np.random.Generator) -> Bools:
    """Mark about `share` of the rows at random: of each class alike, and never all of one."""
    classes = data.targets[:, 0].astype(np.int64) if data.labels else np.zeros(len(data), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(data))
    marked = np.zeros(len(data), dtype=np.bool_)
    for label in np.unique(classes):
        members = shuffled[classes[shuffled] == label]
        marked[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return marked


def validation_split(
    data: Dataset, share: float, seed: int | np.random.Generator
) -> tuple[Dataset, Dataset]:
    """The rows to train on and the rows to judge on. With very few rows the second is empty."""
    marked = validation_rows(data, share, seed)
    return data.take(~marked), data.take(marked)
