"""Searching a grid of cells for holes: blocks of cells that lie in none of some boxes.

Sets of boxes are the bits of a number. Choosing a cell on one axis after another strikes out the
boxes that miss it; a branch ends in a hole when no box is left, and is covered as soon as one
box that is left restricts none of the remaining axes.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, groupby
from operator import and_, or_

import numpy as np

from fmltool.checks.supports import Box, as_bits

Hole = dict[str, range]
"""For each axis that it restricts, its cells."""

_SPARE_STEPS = 150_000
_LEAST_STEPS = 2_000  # for a search that comes after the allowance has run out
_STEPS_PER_BOX = 10  # A complete grid of rules takes about two.


class OutOfStepsError(Exception):
    """The search has used up its allowance."""


class HoleSearch:
    """Finds the holes between any subset of the boxes, within one allowance of steps."""

    def __init__(self, boxes: Sequence[Box], cell_counts: Mapping[str, int]) -> None:
        self._names = list(cell_counts)
        self._layers = [_boxes_by_cell(boxes, name, count) for name, count in cell_counts.items()]
        self._minimal_cells = [_minimal_cells(layer) for layer in self._layers]
        self._spanning = [reduce(and_, layer) for layer in self._layers]
        self._spanning_rest = [*accumulate(reversed(self._spanning), and_, initial=-1)][::-1]
        self._steps_left = _SPARE_STEPS + _STEPS_PER_BOX * len(boxes)

    def holes(self, chosen: int) -> Iterator[Hole]:
        """Holes as large as they can grow, at least one in each separate uncovered region."""
        self._steps_left = max(self._steps_left, _LEAST_STEPS)
        found: list[dict[int, range]] = []
        for corner in self._uncovered_cells(chosen):
            if not any(_contains(hole, corner) for hole in found):
                found.append(self._grow(chosen, corner))
                yield {self._names[axis]: cells for axis, cells in found[-1].items()}

    def _uncovered_cells(self, chosen: int) -> Iterator[dict[int, int]]:
        # A path is a linked list of choices, (axis, cell, earlier choices), so that none is copied.
        waiting: list[tuple[int, int, _Path]] = [(0, chosen, None)]
        while waiting:
            axis, boxes, path = waiting.pop()
            if not boxes:
                corner = _choices(path)
                self._spend(len(corner))
                yield corner
            elif not boxes & self._spanning_rest[axis]:
                while boxes & self._spanning[axis] == boxes:
                    axis += 1
                layer, cells = self._layers[axis], self._minimal_cells[axis]
                self._spend(len(cells))
                waiting += [(axis + 1, boxes & layer[c], (axis, c, path)) for c in cells[::-1]]

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise OutOfStepsError

    def _grow(self, chosen: int, corner: dict[int, int]) -> dict[int, range]:
        """Extend a hole along each axis in turn, until it would touch a box."""
        at_corner = [self._layers[axis][cell] for axis, cell in corner.items()]
        on_later_axes = [*accumulate(reversed(at_corner), and_, initial=-1)][-2::-1]
        hole = {}
        for (axis, cell), later in zip(corner.items(), on_later_axes, strict=True):
            layer, near = self._layers[axis], chosen & later
            first = last = cell
            while first > 0 and not layer[first - 1] & near:
                first -= 1
            while last + 1 < len(layer) and not layer[last + 1] & near:
                last += 1
            chosen &= reduce(or_, layer[first : last + 1])
            if last + 1 - first < len(layer):
                hole[axis] = range(first, last + 1)
        return hole


_Path = tuple[int, int, "_Path"] | None


def _choices(path: _Path) -> dict[int, int]:
    cells = {}
    while path:
        axis, cells[axis], path = path
    return cells


def _contains(hole: dict[int, range], corner: dict[int, int]) -> bool:
    return all(corner.get(axis, -1) in cells for axis, cells in hole.items())


def _boxes_by_cell(boxes: Sequence[Box], name: str, count: int) -> list[int]:
    """For each cell of an axis, the boxes that include it."""
    everywhere = (1 << count) - 1
    kinds: dict[int, int] = {everywhere: 0}
    kind_of_box = np.array(
        [kinds.setdefault(box.get(name, everywhere), len(kinds)) for box in boxes], dtype=int
    )
    packed = [np.frombuffer(cells.to_bytes(count // 8 + 1, "little"), np.uint8) for cells in kinds]
    includes = np.unpackbits(packed, axis=1, count=count, bitorder="little").astype(bool)
    return [as_bits(kinds_here[kind_of_box]) for kinds_here in includes.T]


def _minimal_cells(layer: list[int]) -> list[int]:
    """The cells worth trying: skip a cell if a neighbour lies in a strict subset of its boxes."""
    runs = [(boxes, next(cells)) for boxes, cells in groupby(range(len(layer)), layer.__getitem__)]
    return [
        cell
        for place, (boxes, cell) in enumerate(runs)
        if all(other == boxes or other & ~boxes for other, _ in runs[max(place - 1, 0) : place + 2])
    ]
