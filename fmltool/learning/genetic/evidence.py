"""How much a table can be trusted to say.

In a log of games or of machine runs, each row nearly repeats the one before. Thousands of such
rows hold the evidence of a few dozen, and a system that trusts them all learns the runs by heart.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.metrics import least_squares
from fmltool.learning.task import Dataset

_LEAST = 100
_MOST = 3_000  # more rows buy no more complexity, so the result stays readable
_SERIAL = 0.8
_EXPLAINED = 0.5
_FAR_IN_THE_TABLE = 0.05
_COMPARED_ROWS = 300


def evidence_of(rows: int, independence: float) -> float:
    """The number of rows that share a candidate's charges."""
    return min(max(rows * independence, _LEAST), rows, _MOST)


def stride_for(rows: int, independence: float) -> int:
    """How far apart rows can be taken while hardly any evidence is lost."""
    return (
        max(int(rows / np.clip(4 * rows * independence, 3 * _LEAST, 1000)), 1)
        if independence < 1
        else 1
    )


def independence_of(data: Dataset) -> float:
    """What one row is worth, from 0 to 1, judging by what a straight line leaves unexplained."""
    if data.labels or len(data) <= _LEAST:
        return 1.0
    target = data.targets[:, 0]
    misses = target - least_squares(data.inputs, target, data.inputs)
    serial = _correlation(misses[1:], misses[:-1])
    if serial < _SERIAL:
        return 1.0
    # A sorted table or a grid is serial too, but there rows with like inputs agree anywhere.
    some = np.linspace(0, len(data) - 1, _COMPARED_ROWS).astype(np.int64)
    spread = data.inputs.std(axis=0)
    rows = data.inputs / np.where(spread, spread, 1)
    peers = [_nearest_elsewhere(rows, row) for row in some]
    if _correlation(misses[some], misses[peers]) > _EXPLAINED:
        return 1.0
    return (1 - serial) / (1 + serial)


def _nearest_elsewhere(rows: Floats, row: int) -> int:
    distances, reach = np.square(rows - rows[row]).sum(axis=1), int(_FAR_IN_THE_TABLE * len(rows))
    distances[max(row - reach, 0) : row + reach + 1] = np.inf
    return int(distances.argmin())


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.nan_to_num(np.corrcoef(one, other)[0, 1]))
