"""Lowering the centroid of straight terms in closed form."""

import math
from collections import defaultdict
from functools import partial
from itertools import chain, combinations, pairwise
from typing import NamedTuple

import numpy as np

from fmltool.formats.codegen.conditions import Points
from fmltool.formats.codegen.outputs import OutputWriter
from fmltool.formats.codegen.program import ONE, block, nested
from fmltool.model import SNorm, TNorm, formulas

_MOST_CORNERS = 500  # the tables take cubic time to work out


class StraightCentroid:
    """Writes the sums of one output, whose layers have their heights in the array `heights`."""

    def __init__(self, output: OutputWriter, heights: str, accumulation: str) -> None:
        self._output, self._heights, self._accumulation = output, heights, accumulation

    def steps(self, lines: list[Points], names: list[str], activations: set[str]) -> str | None:
        """The statements, or None where there is no closed form."""
        has_area = any(_area_and_centroid(points)[0] for points in lines)
        if sum(map(len, lines)) > _MOST_CORNERS or not has_area:
            return None
        if activations == {TNorm.MIN}:
            return self._clipped(lines, names)
        if activations != {TNorm.PROD}:
            return None
        if self._accumulation == SNorm.SUM:
            return self._summed(lines, names)
        return None if self._output.program.fixed else self._scaled(lines, names)

    def _clipped(self, lines: list[Points], names: list[str]) -> str:
        """Green's theorem: the area and moment of a set are sums over the edges of its outline.

        An edge is part of the outline up to the height of its term, and above the heights of the
        terms that cover it.
        """
        program, heights, degree = self._output.program, self._heights, self._output.program.degree
        pieces = _outline(lines, overlapping=self._accumulation == SNorm.MAX)
        pieces = [piece for piece in pieces if degree(piece.low) < degree(piece.high)]
        if program.fixed:  # an edge along the left end has no area or moment
            pieces = [piece for piece in pieces if any(self._line(piece))]
        table = partial(
            program.table, self._output.port.name, names=[names[p.layer] for p in pieces]
        )
        rows = np.searchsorted([piece.layer for piece in pieces], range(len(lines) + 1)).tolist()
        starts = table("starts", rows, f"The first edge of each term of {self._output.port.name}")
        rows = [(degree(piece.low), degree(piece.high)) for piece in pieces]
        levels = table("levels", rows, "Each edge's lowest and highest degree") + "[edge]"
        comment = "Its offset at the start, half its run for a degree, and that over sqrt(3)"
        slants = [*map(self._line, pieces)]
        edges = table("edges", slants, comment) + "[edge]"
        ends = np.cumsum([0, *(len(piece.covers) for piece in pieces)])
        rows = [(int(p.rising), *pair) for p, pair in zip(pieces, pairwise(ends), strict=True)]
        links = table("links", rows, "Whether it rises, and the range of its covers") + "[edge]"
        covering = ""
        by_cap = (sorted(piece.covers.items(), key=lambda cover: -cover[1]) for piece in pieces)
        if covers := [*chain(*by_cap)]:
            layers = table("covers", [layer for layer, _ in covers], "The terms that cover edges")
            caps = table("caps", [degree(cap) for _, cap in covers], "Up to which degrees they do")
            covering = f"""
                for j in range({links}[1], {links}[2]):
                    cap = {caps}[j]
                    if rank(cap) <= rank(low):
                        break
                    low = maximum(low, minimum({heights}[{layers}[j]], cap))
                    if rank(low) >= rank(high):
                        break"""
        loop = f"""
            "Sum over the outline: each term's edges up to its height, where none covers them."
            for k in range({len(lines)}):
                if rank({heights}[k]) > rank({self._output.zero}):
                    for edge in range({starts}[k], {starts}[k + 1]):"""
        bounds = f"low = {levels}[0]\nhigh = minimum({heights}[k], {levels}[1])"
        strip = f"""
            depth = high - low if {links}[0] == 0 else low - high
            middle = {edges}[0] + {edges}[1] * (low + high)
            spread = {edges}[2] * depth
            part = depth * middle
            mass += part
            moment += part * middle + depth * spread * spread"""
        if program.fixed:
            times = "fraction" if max(run for _, run, _ in slants) < 65536 else "stretched"
            # Between the edges of a narrow term, the low half of the square counts too.
            areas = (_area_and_centroid(points)[0] for points in lines)
            shift = 1 if self._accumulation == SNorm.MAX else 1 + len(lines).bit_length()
            narrow = bool(min(filter(None, areas)) * self._output.unit < 2 * ONE / 40)
            strip = f"""
                depth: uint16 = uint16(high - low)
                height: uint16 = uint16(uint16(low - {levels}[0]) * 2 + depth)
                run: uint16 = {times}({edges}[1], height)
                spread: uint16 = {times}({edges}[2], depth)
                rising: int = {links}[0]
                middle: uint16 = uint16({edges}[0])
                middle = uint16(middle + run if rising == 1 else middle - run)
                square: uint32 = widened(middle, middle) + widened(spread, spread)
                part: int32 = int32(widened(depth, middle) >> {shift})
                torque: int32 = int32(widened(depth, uint16(square >> 16)) >> {shift})
                {f"torque += int32(fraction(depth, uint16(square))) >> {shift}" * narrow}
                if rising == 1:
                    mass -= part
                    moment -= torque
                else:
                    mass += part
                    moment += torque"""
        body = nested(loop, bounds, covering, nested("if rank(low) < rank(high):", strip))
        return block(self._output.sums, body, "moment *= 0.5" * (not program.fixed))  # it summed x²

    def _line(self, edge: "_Edge") -> tuple[float, float, float]:
        """Fixed point starts at the edge's low end, and rounds so as never to pass its high end."""
        if not self._output.program.fixed:
            return self._output.offset(edge.foot), edge.run / 2 + 0.0, abs(edge.run) / math.sqrt(12)
        start, end = (self._output.offset(edge.foot + edge.run * y) for y in (edge.low, edge.high))
        depth = self._output.program.degree(edge.high) - self._output.program.degree(edge.low)
        run = abs(end - start) * 32768 // depth
        return start, run, round(run / math.sqrt(3))

    def _summed(self, lines: list[Points], names: list[str]) -> str:
        """Scaled terms that add up count as their centroids, weighted by their areas."""
        program, moments = self._output.program, [*map(_area_and_centroid, lines)]
        table = partial(program.table, self._output.port.name, names=names)
        largest = max(area for area, _ in moments)
        rows = [(program.degree(area / largest), self._output.offset(y)) for area, y in moments]
        at = table("areas", rows, "Each term's area, relative to the largest, and its centroid")
        height, area = f"{self._heights}[k]", f"{at}[k][0]"
        part = self._output.add(
            height if program.fixed else f"{height} * {area}", f"{at}[k][1]", area
        )
        return block(self._output.sums, nested(f"for k in range({len(lines)}):", part))

    def _scaled(self, lines: list[Points], names: list[str]) -> str:
        """Between two corners each scaled term is a line, which counts where it is the highest."""
        program, name, heights = self._output.program, self._output.port.name, self._heights
        rows: list[tuple[float, ...]] = []
        ranges: list[tuple[int, ...]] = []
        for left, right in pairwise(sorted({x for points in lines for x, _ in points})):
            cell = [
                (layer, formulas.line(left, *a, *b), formulas.line(right, *a, *b))
                for layer, points in enumerate(lines)
                for a, b in pairwise(points)
                if a[0] <= left and right <= b[0] and a[1] + b[1] > 0
            ]
            ranges += [(layer, len(rows), len(rows) + len(cell)) for layer, _, _ in cell]
            rows += [
                (self._output.offset(left), right - left, first, last) for _, first, last in cell
            ]
        table = partial(program.table, name, names=[names[layer] for layer, _, _ in ranges])
        at = table("lines", rows, f"Lines of {name}: offset, length, first and last degree")
        links = table("links", ranges, "Each line's term, and the range of its rivals")
        loop = f"""
            for k in range({len(rows)}):
                height = {heights}[{links}[k][0]]
                if height > 0.0:"""
        ends = f"first = height * {at}[k][2]\nlast = height * {at}[k][3]\nlow = 0.0\nhigh = 1.0"
        rivals = f"""
            for j in range({links}[k][1], {links}[k][2]):
                before = {heights}[{links}[j][0]] * {at}[j][2]
                after = {heights}[{links}[j][0]] * {at}[j][3]
                if first > before and last < after:
                    high = min(high, (first - before) / (first - before + (after - last)))
                elif first < before and last > after:
                    low = max(low, (before - first) / (before - first + (last - after)))
                elif first < before or last < after:
                    high = 0.0
                elif j < k and first == before and last == after:
                    high = 0.0"""
        moment = program.call(formulas.parabola_moment, "first, last, length")
        strip = f"""
            if low < high:
                length = (high - low) * {at}[k][1]
                middle = 0.5 * (low + high)
                part = length * (first + (last - first) * middle)
                mass += part
                moment += part * ({at}[k][0] + middle * {at}[k][1]) + (high - low) * {moment}"""
        return block(self._output.sums, nested(loop, ends, rivals, strip))


def _area_and_centroid(points: Points) -> tuple[float, float]:
    area = moment = 0.0
    for (a, first), (b, last) in pairwise(points):
        part = (b - a) * (first + last) / 2
        area += part
        moment += part * (a + b) / 2 + formulas.parabola_moment(first, last, b - a)
    return area, moment / area if area else points[0][0]


class _Edge(NamedTuple):
    """A line x = foot + run × degree, and up to which degree each other layer covers it."""

    layer: int
    low: float
    high: float
    foot: float
    run: float
    rising: bool
    covers: dict[int, float]


def _outline(layers: list[Points], overlapping: bool) -> list[_Edge]:
    """The edges of all layers, cut so that whatever covers a piece does so from its low end."""
    edges = []
    for layer, points in enumerate(layers):
        for (a, first), (b, last) in pairwise([(points[0][0], 0.0), *points, (points[-1][0], 0.0)]):
            low, high = sorted((round(first, 13), round(last, 13)))
            if low < high:
                run = (b - a) / (last - first)
                foot = a - run * first if first < last else b - run * last
                edges.append(_Edge(layer, low, high, foot, run, first < last, {}))
    if not overlapping:
        return edges
    levels = {level for edge in edges for level in (edge.low, edge.high)}
    for one, other in combinations(edges, 2):
        if not math.isclose(one.run, other.run):
            level = round((other.foot - one.foot) / (one.run - other.run), 13)
            if max(one.low, other.low) < level < min(one.high, other.high):
                levels.add(level)
    pieces: dict[int, list[_Edge]] = defaultdict(list)
    for low, high in pairwise(sorted(levels)):
        inside: set[int] = set()  # the layers that the walk from left to right is in
        met = (k for k, edge in enumerate(edges) if edge.low <= low < edge.high)
        for _, k in sorted((edges[k].foot + edges[k].run * (low + high) / 2, k) for k in met):
            edge, own = edges[k], pieces[k]
            covers = dict.fromkeys(sorted(inside - {edge.layer}), high)
            if own and all(own[-1].covers.get(layer) == low for layer in covers):
                own[-1] = own[-1]._replace(high=high, covers=own[-1].covers | covers)
            else:
                own.append(edge._replace(low=low, high=high, covers=covers))
            inside ^= {edge.layer}
    return [piece for k in sorted(pieces) for piece in pieces[k]]
