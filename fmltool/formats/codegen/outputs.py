"""Lowering each kind of output: where its rules' strengths go, and how they become a value.

The statements sum a `mass` and a `moment` wherever the value is a mean.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import chain, combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from fmltool import model
from fmltool.common.text import listed
from fmltool.engine.mamdani import LOWEST_CLIP
from fmltool.formats.codegen.conditions import TINY, Conditions, Points, polyline
from fmltool.formats.codegen.program import ONE, Port, block, nested, refuse, refuse_fixed
from fmltool.model import Clause, Defuzzifier, SNorm, Term, TNorm, TskVariable, formulas, shapes
from fmltool.model.operators import SYNONYMS
from fmltool.model.sampling import span_of

FEWEST_SAMPLES = 4
_MOST_CORNERS = 500  # for a closed form, whose tables take cubic time to work out
_MEAN = "centroid(moment, mass)"
_TITLES = {
    Defuzzifier.COG: "the centroid",
    Defuzzifier.COA: "the bisector",
    Defuzzifier.LM: "the leftmost maximum",
    Defuzzifier.RM: "the rightmost maximum",
    Defuzzifier.MOM: "the mean of the maxima",
}

Ending = tuple[str, str, str]
"""Statements, then the expressions for whether a rule fired and for the value."""


class Firing(NamedTuple):
    """One conclusion of the rule with this number."""

    number: int
    base: model.RuleBase
    rule: model.Rule
    clause: Clause
    otherwise: bool
    weight: float

    @property
    def comment(self) -> str:
        return repr(f"{self.rule.name or self.number + 1}{', else' * self.otherwise}: {self.rule}")

    def terms(self, variables: Sequence[model.AxisVariable]) -> tuple[int, ...]:
        """The place of the rule's term in each of these variables."""
        terms = {clause.variable: clause.term for clause in self.rule.conditions}
        return tuple(variable.term_index[terms[variable.name]] for variable in variables)


class OutputWriter:
    """`start` stands before the rules. Each firing goes to its slot, such as a term's height.

    With `logarithmic`, the strengths are divided by exp(shortfall).
    """

    def __init__(
        self,
        variable: model.Output,
        firings: list[Firing],
        conditions: Conditions,
        logarithmic: bool,
    ) -> None:
        self.firings, self.conditions, self.logarithmic = firings, conditions, logarithmic
        self.program, span = conditions.program, getattr(variable, "span", None)
        self.port = Port(variable.name, span, variable.scale, default=variable.default)
        self.slots: list[int] = []
        self.start, self.pools, self.origin = "", True, 0.0
        self.gain = 1.0  # for all the weights
        self.zero = self.program.zero
        self.sums = f"mass: int32 = {self.zero}\nmoment: int32 = {self.zero}"
        is_single = self.program.precision == "single"
        self.tie, self.rounding = (1e-6, 3e-7) if is_single else (1e-9, 1e-15)
        self.halvings = 30 if is_single else 55

    def fire(self, strength: str, slot: str, weight: str = "") -> str:
        raise NotImplementedError

    def finish(self) -> Ending:
        raise NotImplementedError

    @property
    def unit(self) -> float:
        """The offset that 1 is on the output's axis."""
        span = self.port.span
        return 2 * ONE / (span[1] - span[0]) if span and self.program.fixed else 1.0

    def offset(self, y: float) -> float:
        """Moments are taken about the origin or, in fixed point, about the left end."""
        span = self.port.span
        origin = span[0] if span and self.program.fixed else self.origin
        return self.program.number((y - origin) * self.unit)

    def mean(self, steps: str) -> Ending:
        origin = f"{self.origin} + " if self.origin and not self.program.fixed else ""
        return steps, f"mass > {self.zero}", origin + _MEAN

    def add_directly(self) -> None:
        """Each firing goes straight to the sums. In fixed point, small weights are scaled up."""
        self.start, self.pools = self.sums, False
        if self.program.fixed and not any(firing.otherwise for firing in self.firings):
            self.gain = 1 / (max((firing.weight for firing in self.firings), default=0) or 1)

    def add(self, degree: str, offset: str, weight: str = "") -> str:
        """Add a degree at an offset. Fixed point weights it here, and has room for a sum of 250."""
        if not self.program.fixed:
            return f"mass += {degree}\nmoment += {degree} * {offset}"
        weighted = f"int32(widened(uint16({degree}), uint16({weight})) >> 7)"
        return f"""
            part: int32 = {weighted if weight else f"int32({degree}) * 256"}
            mass += part >> 1
            moment += scaled(part, within({offset}))"""


class Average(OutputWriter):
    """A TSK or Tsukamoto output: the weighted average of what the rules give."""

    def __init__(self, variable: TskVariable | model.TsukamotoVariable, *arguments: Any) -> None:
        super().__init__(variable, *arguments)
        if variable.combination not in list(model.Combination):
            refuse(f"the combination {variable.combination!r}")
        self._divided = variable.combination == model.Combination.WA
        self.port.method = "the weighted " + ("average" if self._divided else "sum")
        if self.program.fixed and not (self._divided and isinstance(variable, TskVariable)):
            refuse_fixed(f"the Tsukamoto output or weighted sum {variable.name!r}")
        self.slots = [variable.term_index[firing.clause.term] for firing in self.firings]
        self.add_directly()
        if isinstance(variable, TskVariable):
            self._level = self._linear(variable)
        else:
            self._level = self._inverse(variable)

    def fire(self, strength: str, slot: str, weight: str = "") -> str:
        body = self._level.replace("[slot]", f"[{slot}]").replace("(slot,", f"({slot},")
        test = f"strength = {strength}\nif strength > {self.zero}:"
        return nested(test, body, self.add("strength", "level", weight))

    def finish(self) -> Ending:
        total = "moment * exp(shortfall)" if self.logarithmic else "moment"
        return self.mean("") if self._divided else ("", "mass > 0.0", total)

    def _linear(self, variable: TskVariable) -> str:
        program, inputs = self.program, self.conditions.system.inputs
        rows = np.zeros((len(variable.terms), 1 + len(inputs)))
        for row, term in zip(rows, variable.terms, strict=True):
            row[: len(term.coefficients)] = term.coefficients
        used = np.flatnonzero(rows[:, 1:].any(axis=0))
        xs = [self.conditions.values[inputs[k].name] for k in used]
        if program.fixed:
            lefts, rights = np.array([span_of(each) for each in inputs]).T
            starts, rises = rows[:, 0] + rows[:, 1:] @ lefts, rows[:, 1:] * (rights - lefts)
            low = float((starts + rises.clip(max=0).sum(axis=1)).min())
            high = float((starts + rises.clip(min=0).sum(axis=1)).max())
            self.port.span = (low, high) if low < high else (low - 1, high + 1)
            slopes = rises * self.unit * 65536 / (2 * ONE)
            rows = np.column_stack([[*map(self.offset, starts)], slopes]).round().astype(int)
            xs = [f"uint16(int32({x}) + {ONE})" for x in xs]
        comment = f"The terms of {variable.name}: the constant"
        comment += f", then the slope for {listed(inputs[k].name for k in used)}" * bool(xs)
        kept = rows[:, [0, *used + 1]].tolist()
        table = program.table(variable.name, "terms", kept, comment, variable.term_index)
        steps = (f"level += scaled({table}[slot][{k}], {x})" for k, x in enumerate(xs, 1))
        return block(f"level: int32 = {table}[slot][0]", *steps)

    def _inverse(self, variable: model.TsukamotoVariable) -> str:
        plain = [term.shape for term in variable.terms if not term.complement]
        scaled = self.logarithmic and any(isinstance(shape, shapes.Normal) for shape in plain)
        extra, cases = ", shortfall" * scaled, []
        for k, term in enumerate(variable.terms):
            inverse = self._inverse_of(variable, term, scaled)
            cases += [repr(term.name), nested(f"if term == {k}:", inverse)]
        name = self.program.name(variable.name, "inverse")
        header = f"def {name}(term: int, degree: float{extra and extra + ': float'}) -> float:"
        comment = repr(f"Where a term of {variable.name} has this degree.")
        self.program.define(nested(header, comment, *cases, "return 0.0"))
        return f"level = {name}(slot, strength{extra})"

    def _inverse_of(self, variable: model.TsukamotoVariable, term: Term, scaled: bool) -> str:
        shape, degree = term.shape, "1.0 - degree" if term.complement else "degree"
        if isinstance(shape, model.Parametric) and shape.inverse:
            end = ""
            if isinstance(shape, shapes.Normal):
                degree = f"log({degree})" + " + shortfall" * (scaled and not term.complement)
                tail = float(variable.span[shape.open_left])
                end = f"{tail} if degree >= 1.0 else " if term.complement else ""
            inverse = self.program.call(shape.inverse, degree, *map(float, shape.parameters))
            return f"return {end}{inverse}"
        if not isinstance(shape, model.PointSet):
            refuse(f"the custom shape of the term {term.name!r} of {variable.name!r}")
        ends = sorted((y, float(x)) for x, y in (shape.sorted_points[0], shape.sorted_points[-1]))
        (_, short), (_, reached) = ends[::-1] if term.complement else ends
        curve = self.conditions.curves(variable, "middle").of(Clause(variable.name, term.name))
        return f"""
            below = {short}
            above = {reached}
            middle = above
            level = min(degree, {curve}) * {1 - self.rounding}
            for k in range({self.halvings}):
                middle = 0.5 * (below + above)
                if {curve} < level:
                    below = middle
                else:
                    above = middle
            return above"""


class Mamdani(OutputWriter):
    """Each slot holds the height of a singleton, or the strength that activates a curve."""

    def __init__(self, variable: model.FuzzyVariable, *arguments: Any, samples: int) -> None:
        super().__init__(variable, *arguments)
        self._variable, self._samples = variable, samples
        if self.firings:
            self._prepare()

    def _prepare(self) -> None:
        program, variable, firings = self.program, self._variable, self.firings
        self._reading = SYNONYMS.get(variable.defuzzifier, variable.defuzzifier)
        self._accumulation = SYNONYMS.get(variable.accumulation, variable.accumulation)
        self._pooling = self._accumulation  # the norm for the firings that share a slot
        if self._reading not in _TITLES or self._accumulation not in formulas.NORMS:
            refuse(f"the defuzzifier or accumulation of {variable.name!r}")
        if program.fixed and self._reading != Defuzzifier.COG:
            refuse_fixed(f"the defuzzifier {self._reading} of {variable.name!r}")
        self.port.method = _TITLES[Defuzzifier(self._reading)]
        if program.fixed and variable.classes:
            refuse_fixed(f"the classes of {variable.name!r}")
        places = [_place(variable.term(f.clause.term), f.clause.modifier) for f in firings]
        self._positions: list[float] = []
        if None not in places:
            count = self._prepare_singletons(places)
        elif set(places) != {None} and self._reading in (Defuzzifier.COG, Defuzzifier.COA):
            refuse(f"{variable.name!r}, whose rules conclude both singletons and wider terms")
        else:
            count = self._prepare_curves()
        self._count, self._heights = count, program.name(variable.name, "heights")
        self.start = f"{self._heights}: float[{count}]"
        loads = np.bincount(self.slots, [1 if f.otherwise else f.weight for f in firings], 1)
        unbounded = self._pooling == SNorm.SUM or (self._pooling == SNorm.BSUM and max(loads) <= 1)
        if program.fixed and unbounded and count == len(self._positions):
            self.add_directly()  # a height has no room for a sum above 1, nor for small weights

    @cached_property
    def _positions_table(self) -> str:
        name, offsets = self.port.name, [*map(self.offset, self._positions)]
        return self.program.table(name, "positions", offsets, f"The singletons of {name}")

    def _prepare_singletons(self, places: list[float | None]) -> int:
        variable, (left, right) = self._variable, self._variable.span
        terms = [(_place(term, None), k) for k, term in enumerate(variable.terms)]
        inside = sorted((y, k) for y, k in terms if y is not None and left <= y <= right)
        self._positions = sorted({y for y, _ in inside})
        count = len(self._positions)  # those outside the domain go to a slot that is not read
        self.slots = [self._positions.index(y) if y in self._positions else count for y in places]
        if not count:
            refuse(f"{variable.name!r}, whose singletons all lie outside its domain")
        if variable.classes:
            self.port.labels = {variable.classes.labels[k]: y for y, k in inside}
            if self._pooling not in (SNorm.MAX, SNorm.SUM, SNorm.BSUM) or count < len(terms):
                refuse(f"the classes of {variable.name!r}, with their places and accumulation")
            self._pooling = SNorm.MAX if self._pooling == SNorm.MAX else SNorm.SUM
        return max([count - 1, *self.slots]) + 1

    def _prepare_curves(self) -> int:
        """Firings share a slot where they can be accumulated before their curve is activated."""
        keys = [(firing.clause, firing.base.activation) for firing in self.firings]
        self._activations = {activation for _, activation in keys}
        if unknown := self._activations - formulas.NORMS.keys():
            refuse(f"the activation {min(unknown)!r}")
        adding = self._activations == {TNorm.PROD} and self._pooling in (SNorm.SUM, SNorm.BSUM)
        shared = self._pooling == SNorm.MAX or (adding and not self.program.fixed)
        self._pooling = SNorm.SUM if shared and adding else SNorm.MAX
        self._layers: dict[tuple[Clause, str], range] = {}
        count, places = 0, self._variable.term_index
        for key in sorted(dict.fromkeys(keys), key=lambda key: places[key[0].term]):
            self._layers[key] = range(count, count := count + (1 if shared else keys.count(key)))
        free = {key: iter(slots) for key, slots in self._layers.items()}
        self.slots = [self._layers[key][0] if shared else next(free[key]) for key in keys]
        return count

    def fire(self, strength: str, slot: str, weight: str = "") -> str:
        if not self.pools:
            return self.add(strength, f"{self._positions_table}[{slot}]", weight)
        height = f"{self._heights}[{slot}]"
        return f"{height} = {self.program.call(formulas.NORMS[self._pooling], height, strength)}"

    def finish(self) -> Ending:
        if self._positions:
            return self._singletons() if self.pools else self.mean("")
        variable = self._variable
        self.origin, self.port.has_area = float(sum(variable.span) / 2), True
        curves = [clause for (clause, _), slots in self._layers.items() for _ in slots]
        terms = [(variable.term(curve.term), curve.modifier) for curve in curves]
        straight = all(
            term.straight and hedge in (None, model.Modifier.NOT) for term, hedge in terms
        )
        closed = self._reading == Defuzzifier.COG and self._accumulation in (SNorm.MAX, SNorm.SUM)
        if straight and closed and not self._samples:
            lines = [polyline(term, variable.span, negated=bool(hedge)) for term, hedge in terms]
            names = [f"{slot}: {clause}" for slot, clause in enumerate(curves)]
            few = sum(map(len, lines)) <= _MOST_CORNERS
            few &= any(_area_and_centroid(points)[0] for points in lines)
            if few and self._activations == {TNorm.MIN}:
                return self.mean(self._clipped(lines, names))
            if few and self._activations == {TNorm.PROD}:
                if self._accumulation == SNorm.SUM:
                    return self.mean(self._summed(lines, names))
                if not self.program.fixed:
                    return self.mean(self._scaled(lines, names))
        return self._sampled()

    def _singletons(self) -> Ending:
        table, count = self._positions_table, len(self._positions)
        loop, height = f"for k in range({count}):", f"{self._heights}[k]"
        scoring, accepted = self._scores(loop) if self._variable.classes else ("", "")
        if self._pooling != self._accumulation:
            height = f"min(1.0, {height})"
        if self._reading == Defuzzifier.COG:
            sums = nested(loop, self.add(height, f"{table}[k]"))
            steps, fired, value = self.mean(block(self.sums, sums))
        elif self._reading == Defuzzifier.COA:
            tie = max(self.rounding, 1e-12)
            steps, fired, value = self._bisector(loop, f"part = {height}", f"{table}[k]", tie)
        else:
            start, step, value = {
                "LM": ("first = 0.0", f"first = {table}[k]\nbreak", "first"),
                "RM": ("last = 0.0", f"last = {table}[k]", "last"),
                "MOM": ("mass = 0.0\nmoment = 0.0", f"mass += 1.0\nmoment += {table}[k]", _MEAN),
            }[self._reading]
            search = nested(loop, nested(f"if {height} >= top * {1 - self.tie}:", step))
            top = f"top = 0.0\n{loop} top = max(top, {height})"
            steps, fired = block(top, start, search), "top > 0.0"
        return block(scoring, steps), fired + accepted, value

    def _scores(self, loop: str) -> tuple[str, str]:
        """Statements for the scores of the classes, and the test of the threshold."""
        classes, details = self._variable.classes, self.program.details
        assert classes
        score, height = f"details[{len(details)} + k]".replace("[0 + ", "["), f"{self._heights}[k]"
        details += [("scores", self.port.name, label) for label in self.port.labels]
        share = f"{score} / total if total > 0.0 else 0.0"
        top = ""
        if classes.gain:
            rest = 1.0 - len(classes.labels) * classes.floor
            share = f"{float(classes.floor)} + {rest} * {score} / total"
            top = f"top = 0.0\n{loop} top = max(top, {height})"
            height = f"exp({float(classes.gain)} * ({height} - top))"
        steps = f"""
            total = 0.0
            {loop}
                {score} = {height}
                total += {score}
            best = 0.0
            {loop}
                {score} = {share}
                best = max(best, {score})"""
        accepted = f" and best >= {float(classes.threshold)}" if classes.threshold else ""
        return block(top, steps), accepted

    def _bisector(self, loop: str, part: str, place: str, tie: float) -> Ending:
        """`place` says where in a part the `share` of it is reached. A gap gives its middle."""
        halves = [
            f"""
            if passed < {half} <= passed + part:
                share = ({half} - passed) / part
                {end} = {place}"""
            for end, half in (("first", f"{0.5 - tie} * mass"), ("last", f"{0.5 + tie} * mass"))
        ]
        start = block(*(f"{name} = 0.0" for name in ("mass", "passed", "first", "last")))
        weighing = nested(loop, part, "mass += part")
        steps = block(start, weighing, nested(loop, part, *halves, "passed += part"))
        return steps, "mass > 0.0", "0.5 * (first + last)"

    def _clipped(self, lines: list[Points], names: list[str]) -> str:
        """Green's theorem: the area and moment of a set are sums over the edges of its outline.

        An edge is part of the outline up to the height of its term, and above the heights of the
        terms that cover it.
        """
        program, heights, degree = self.program, self._heights, self.program.degree
        pieces = _outline(lines, overlapping=self._accumulation == SNorm.MAX)
        pieces = [piece for piece in pieces if degree(piece.low) < degree(piece.high)]
        if program.fixed:  # an edge along the left end has no area or moment
            pieces = [piece for piece in pieces if any(self._line(piece))]
        table = partial(program.table, self.port.name, names=[names[p.layer] for p in pieces])
        rows = np.searchsorted([piece.layer for piece in pieces], range(len(lines) + 1)).tolist()
        starts = table("starts", rows, f"The first edge of each term of {self.port.name}")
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
                if rank({heights}[k]) > rank({self.zero}):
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
            narrow = bool(min(filter(None, areas)) * self.unit < 2 * ONE / 40)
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
        return block(self.sums, body, "moment *= 0.5" * (not program.fixed))  # it summed x²

    def _line(self, edge: "_Edge") -> tuple[float, float, float]:
        """Fixed point starts at the edge's low end, and rounds so as never to pass its high end."""
        if not self.program.fixed:
            return self.offset(edge.foot), edge.run / 2 + 0.0, abs(edge.run) / math.sqrt(12)
        start, end = (self.offset(edge.foot + edge.run * y) for y in (edge.low, edge.high))
        depth = self.program.degree(edge.high) - self.program.degree(edge.low)
        run = abs(end - start) * 32768 // depth
        return start, run, round(run / math.sqrt(3))

    def _summed(self, lines: list[Points], names: list[str]) -> str:
        """Scaled terms that add up count as their centroids, weighted by their areas."""
        program, moments = self.program, [*map(_area_and_centroid, lines)]
        table = partial(program.table, self.port.name, names=names)
        largest = max(area for area, _ in moments)
        rows = [(program.degree(area / largest), self.offset(y)) for area, y in moments]
        at = table("areas", rows, "Each term's area, relative to the largest, and its centroid")
        height, area = f"{self._heights}[k]", f"{at}[k][0]"
        part = self.add(height if program.fixed else f"{height} * {area}", f"{at}[k][1]", area)
        return block(self.sums, nested(f"for k in range({len(lines)}):", part))

    def _scaled(self, lines: list[Points], names: list[str]) -> str:
        """Between two corners each scaled term is a line, which counts where it is the highest."""
        program, name, heights = self.program, self.port.name, self._heights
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
            rows += [(self.offset(left), right - left, first, last) for _, first, last in cell]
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
        return block(self.sums, nested(loop, ends, rivals, strip))

    def _sampled(self) -> Ending:
        """Sample the set equally often between each two corners of its terms."""
        program, variable, port = self.program, self._variable, self.port
        samples, (left, right) = self._samples or FEWEST_SAMPLES, variable.span
        found = {x for shape in variable.plain_shapes for x in (*shape.positions, *shape.extent)}
        inside = (x for x in (left, right, *found) if left <= x <= right)
        corners = sorted({program.position(variable.span, x) for x in inside})
        table = program.table(port.name, "corners", corners, f"The corners of {port.name}'s terms")
        port.sampled = True
        port.method += f", from {samples * (len(corners) - 1)} samples"
        degree = self._set_function()
        by_maxima = self._reading not in (Defuzzifier.COG, Defuzzifier.COA)
        loop = f"""
            for cell in range({len(corners) - 1}):
                start = {table}[cell]
                length: int32 = int32({table}[cell + 1]) - start
                for k in range({samples + by_maxima}):"""
        if by_maxima:
            place = f"y = start * (1.0 - share) + {table}[cell + 1] * share"
            return self._maxima(loop, block(f"share = real(k) / {samples}.0", place), degree)
        if program.fixed:
            place = f"y = int16(start + scaled(length, uint16(2 * k + 1) * {32768 // samples}))"
            part = f"part: int32 = length * {degree.format('y')} // {2 * samples}"
            moment = f"moment += scaled(part, uint16(int32(y) + {ONE})) * 2"
        else:
            place = f"y = start + length * (real(k) + 0.5) / {samples}.0"
            part, moment = f"part = length * {degree.format('y')}", "moment += part * y"
            self.origin = 0.0
        if self._reading == Defuzzifier.COG:
            return self.mean(block(self.sums, nested(loop, place, part, "mass += part", moment)))
        within = f"start + length * (real(k) + share) / {samples}.0"
        return self._bisector(loop, block(place, part), within, max(self.tie, 2e-7))

    def _set_function(self) -> str:
        """Define the accumulated set as a function. Return its call, with {} for the position."""
        program, variable = self.program, self._variable
        curves = self.conditions.curves(variable, "y")
        body, extra = [], ""
        for (clause, activation), slots in self._layers.items():
            if self.logarithmic and activation == TNorm.MIN and variable.term(clause.term).endless:
                # A curve is clipped at the true strength, so it is scaled up like the strength.
                lowest, extra = math.log(LOWEST_CLIP) - TINY, ", shortfall"
                curve = f"exp(min(0.0, {curves.of(clause, True)} - max(shortfall, {lowest:.1f})))"
            else:
                curve = curves.of(clause)
            height = f"heights[{'k' if len(slots) > 1 else slots[0]}]"
            layer = program.call(formulas.NORMS[activation], height, curve)
            total = program.call(formulas.NORMS[self._accumulation], "degree", layer)
            step = f"if {height} > {self.zero}:\n    degree = {total}"
            loop = f"for k in range({slots.start}, {slots.stop}):"
            body += [repr(str(clause)), nested(loop, step) if len(slots) > 1 else step]
        name = program.name(variable.name, "set")
        given = f"y: float{extra and extra + ': float'}, heights: Given[{self._count}]"
        header = f"def {name}({given}) -> float:"
        comment = repr(f"The degree at y of the set that the rules make of {variable.name}.")
        program.define(nested(header, comment, f"degree = {self.zero}", *body, "return degree"))
        return f"{name}({{}}{extra}, {self._heights})"

    def _maxima(self, loop: str, place: str, degree: str) -> Ending:
        """Find the samples at the top, and the ends of their stretches by bisection."""
        left, right = map(float, self._variable.span)
        names = ("top", "first", "last", "count", "total", "mass", "moment")
        stretch = f"""
            now: int = 1 if {degree.format("y")} >= top * {1 - self.tie} else 0
            inner = y if now == 1 else previous
            outer = previous if now == 1 else y
            for j in range({self.halvings} if now != was else 0):
                middle = 0.5 * (inner + outer)
                if {degree.format("middle")} >= top * {1 - self.tie}:
                    inner = middle
                else:
                    outer = middle
            if now > was:
                first = inner if count == 0.0 else first
                last = inner
                count += 1.0
                total += y
            if now + was > 0:
                reach = y if now == 1 else inner
                mass += reach - last
                moment += (reach - last) * 0.5 * (reach + last)
                last = reach
            was = now
            previous = y"""
        steps = block(
            *(f"{name} = 0.0" for name in names),
            nested(loop, place, f"top = max(top, {degree.format('y')})"),
            f"previous = {left}\nwas: int = 0",
            nested(loop, place, stretch),
        )
        mean = f"moment / mass if mass > {(right - left) * self.tie * 10:.3g} else total / count"
        return steps, "top > 0.0", {"LM": "first", "RM": "last"}.get(self._reading, mean)


def _place(term: Term, modifier: str | None) -> float | None:
    """The position of a term that is 1 at one point and 0 elsewhere."""
    shape = term.shape
    if modifier or term.complement or not isinstance(shape, shapes.Singleton | shapes.Triangle):
        return None
    return float(shape.extent[0]) if shape.extent[0] == shape.extent[1] else None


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
