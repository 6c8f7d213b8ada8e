"""Lowering a Mamdani output: its heights, and the value of singletons or of a sampled set."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from fmltool import model
from fmltool.engine.mamdani import LOWEST_CLIP
from fmltool.formats.codegen.centroid import StraightCentroid
from fmltool.formats.codegen.conditions import TINY, polyline
from fmltool.formats.codegen.outputs import MEAN, Ending, OutputWriter
from fmltool.formats.codegen.program import ONE, block, nested, refuse, refuse_fixed
from fmltool.model import Clause, Defuzzifier, SNorm, Term, TNorm, formulas, shapes
from fmltool.model.operators import MAXIMA, METHOD_TITLES, SYNONYMS

FEWEST_SAMPLES = 4


class Mamdani(OutputWriter):
    """Each slot holds the height of a singleton, or the strength that activates a curve."""

    def __init__(self, variable: model.FuzzyVariable, *arguments: Any, samples: int) -> None:
        super().__init__(variable, *arguments)
        self._variable, self._samples = variable, samples
        if self.firings:
            self._prepare()

    def _prepare(self) -> None:
        program, variable, firings = self.program, self._variable, self.firings
        self._defuzzifier = SYNONYMS.get(variable.defuzzifier, variable.defuzzifier)
        self._accumulation = SYNONYMS.get(variable.accumulation, variable.accumulation)
        self._pooling = self._accumulation  # the norm for the firings that share a slot
        if self._defuzzifier not in list(Defuzzifier) or self._accumulation not in formulas.NORMS:
            refuse(f"the defuzzifier or accumulation of {variable.name!r}")
        if program.fixed and self._defuzzifier != Defuzzifier.COG:
            refuse_fixed(f"the defuzzifier {self._defuzzifier} of {variable.name!r}")
        self.port.method = f"the {METHOD_TITLES[self._defuzzifier]}"
        if program.fixed and variable.classes:
            refuse_fixed(f"the classes of {variable.name!r}")
        places = [_place(variable.term(f.clause.term), f.clause.modifier) for f in firings]
        self._positions: list[float] = []
        if None not in places:
            count = self._prepare_singletons(places)
        elif set(places) != {None} and self._defuzzifier not in MAXIMA:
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
        closed = self._defuzzifier == Defuzzifier.COG and self._accumulation in (
            SNorm.MAX,
            SNorm.SUM,
        )
        if straight and closed and not self._samples:
            lines = [polyline(term, variable.span, negated=bool(hedge)) for term, hedge in terms]
            names = [f"{slot}: {clause}" for slot, clause in enumerate(curves)]
            centroid = StraightCentroid(self, self._heights, self._accumulation)
            if steps := centroid.steps(lines, names, self._activations):
                return self.mean(steps)
        return self._sampled()

    def _singletons(self) -> Ending:
        table, count = self._positions_table, len(self._positions)
        loop, height = f"for k in range({count}):", f"{self._heights}[k]"
        scoring, accepted = self._scores(loop) if self._variable.classes else ("", "")
        if self._pooling != self._accumulation:
            height = f"min(1.0, {height})"
        if self._defuzzifier == Defuzzifier.COG:
            sums = nested(loop, self.add(height, f"{table}[k]"))
            steps, fired, value = self.mean(block(self.sums, sums))
        elif self._defuzzifier == Defuzzifier.COA:
            tie = max(self.rounding, 1e-12)
            steps, fired, value = self._bisector(loop, f"part = {height}", f"{table}[k]", tie)
        else:
            start, step, value = {
                "LM": ("first = 0.0", f"first = {table}[k]\nbreak", "first"),
                "RM": ("last = 0.0", f"last = {table}[k]", "last"),
                "MOM": ("mass = 0.0\nmoment = 0.0", f"mass += 1.0\nmoment += {table}[k]", MEAN),
            }[self._defuzzifier]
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

    def _sampled(self) -> Ending:
        """Sample the set equally often between each two corners of its terms."""
        program, variable, port = self.program, self._variable, self.port
        samples = self._samples or FEWEST_SAMPLES
        corners = sorted({program.position(variable.span, x) for x in variable.knots})
        table = program.table(port.name, "corners", corners, f"The corners of {port.name}'s terms")
        port.sampled = True
        port.method += f", from {samples * (len(corners) - 1)} samples"
        degree = self._set_function()
        by_maxima = self._defuzzifier in MAXIMA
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
        if self._defuzzifier == Defuzzifier.COG:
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
        return steps, "top > 0.0", {"LM": "first", "RM": "last"}.get(self._defuzzifier, mean)


def _place(term: Term, modifier: str | None) -> float | None:
    """The position of a term that is 1 at one point and 0 elsewhere."""
    shape = term.shape
    if modifier or term.complement or not isinstance(shape, shapes.Singleton | shapes.Triangle):
        return None
    return float(shape.extent[0]) if shape.extent[0] == shape.extent[1] else None
