"""Compiling a Mamdani output: its curves, its layers, and the quickest exact way to defuzzify."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from fmltool.engine.axis import axis_of
from fmltool.engine.curves import knot_addresses, place
from fmltool.engine.degrees import Degrees
from fmltool.engine.firing import Aim, Heights
from fmltool.engine.kernels import centroid, envelope, quadrature, tables
from fmltool.engine.kernels.panels import NODE_COUNT
from fmltool.engine.premises import Conclusion
from fmltool.engine.program import FAINT, OUTPUT, Firing, Method, Op, Pair, Reading
from fmltool.engine.tape import Numbers, Room, Tape, keyword, pair_of
from fmltool.model import (
    Defuzzifier,
    FuzzyVariable,
    Gaussian,
    Modifier,
    Parametric,
    PointSet,
    Shape,
    Singleton,
    Term,
)
from fmltool.model.operators import SYNONYMS

_MOST_TABLE_ROWS = 3_000_000  # the envelope's tables grow with the cube of the terms
_LOWEST_CLIP = 1e-260  # where a term is clipped shapes its set, so raise as little as floats allow


@dataclass
class Axes:
    """What the Mamdani outputs of one program have put together."""

    room: Room = field(default_factory=Room)
    records: list[tuple[int, ...]] = field(default_factory=list)
    curve_steps: list[tuple[int, ...]] = field(default_factory=list)


@dataclass(frozen=True)
class _Curve:
    term: Term
    modifier: str
    activation: Pair

    @property
    def plain(self) -> bool:
        return not (self.modifier or self.term.complement)

    @property
    def straight(self) -> bool:
        return (
            self.term.straight
            and not _is_spike(self.term.shape)
            and self.modifier in ("", Modifier.NOT, Modifier.ANY)
        )


class MamdaniOutput:
    """With `every_term`, terms that no rule names get curves too, so that rules can choose them."""

    scale_free = True

    def __init__(
        self,
        tape: Tape,
        variable: FuzzyVariable,
        conclusions: list[Conclusion],
        axes: Axes,
        every_term: bool,
    ) -> None:
        self.tape, self._variable = tape, variable
        defuzzifier = keyword(Defuzzifier, variable.defuzzifier, variable.line)
        self._reading = Reading[SYNONYMS.get(defuzzifier, defuzzifier)]
        self._accumulation = pair_of(variable.accumulation, False, variable.line)
        self._curves: list[_Curve] = []
        aims = self._aim(conclusions, every_term)
        self._method = self._choose_method(len(aims))
        floor = FAINT if self._method == Method.POINTS else _LOWEST_CLIP
        if self._can_merge():
            self.heights = Heights(aims, len(self._curves), self._accumulation != Pair.MAX, floor)
            layers = [(index, Numbers.ZERO, c.activation) for index, c in enumerate(self._curves)]
        else:
            own = [Aim(aim.conclusion, index, Numbers.ZERO) for index, aim in enumerate(aims)]
            self.heights = Heights(own, len(own), False, floor)
            layers = [(aim.base, aim.choice, aim.conclusion.activation) for aim in aims]
        self._layers = layers
        self._index = len(axes.records)
        axes.records.append(self._record(layers, axes))

    def defuzzify(self, heights: int) -> tuple[int, int]:
        mass = self.tape.slots()
        return self.tape.add(Op.DEFUZZIFY, first=heights, second=mass, address=self._index), mass

    def scores(self, heights: int) -> list[int]:
        """Slots with each term's greatest strength under MAX, and otherwise their sum."""
        tape, count = self.tape, len(self._variable.terms)
        scores = tape.filled(Numbers.ZERO, count)
        kind = Firing.ADD * (self._accumulation != Pair.MAX)
        for slot, (curve, choice, _) in enumerate(self._layers, heights):
            term = scores + curve % count
            tape.add(
                Op.FIRE,
                term,
                kind=kind,
                first=slot,
                second=slot,
                address=Numbers.ONE,
                choice=choice,
            )
        return list(range(scores, scores + count))

    def _aim(self, conclusions: list[Conclusion], every_term: bool) -> list[Aim]:
        """List the curves, in a bank for each way to modify and activate, and aim at them."""
        numbers, terms = self.tape.numbers, self._variable.terms
        singletons = all(isinstance(t.shape, Singleton) and not t.complement for t in terms)
        banks: dict[tuple[str, Pair], list[Conclusion]] = defaultdict(list)
        for conclusion in conclusions:
            modifier = conclusion.clause.modifier or ""
            # Every t-norm makes the same of a singleton.
            plain = singletons and not modifier
            banks[modifier, Pair.MIN if plain else conclusion.activation].append(conclusion)
        aims: dict[int, Aim] = {}
        for (modifier, activation), members in banks.items():
            named = {member.clause.term for member in members}
            bank = [term for term in terms if every_term or term.name in named]
            index = {term.name: place for place, term in enumerate(bank)}
            for member in members:
                choice = numbers.add(index[member.clause.term])
                numbers.choices[member.premise.number, member.place] = choice
                aims[id(member)] = Aim(member, len(self._curves), choice)
            self._curves += [_Curve(term, modifier, activation) for term in bank]
        return [aims[id(conclusion)] for conclusion in conclusions]

    def _can_merge(self) -> bool:
        """Whether the firings of one curve can be pooled before the curve is activated."""
        if self._method == Method.POINTS or all(c.activation == Pair.PROD for c in self._curves):
            return self._accumulation in (Pair.MAX, Pair.SUM, Pair.BSUM)
        return self._accumulation == Pair.MAX

    def _choose_method(self, firings: int) -> Method:
        curves = self._curves
        if all(isinstance(curve.term.shape, Singleton) and curve.plain for curve in curves):
            return Method.POINTS
        activations = {curve.activation for curve in curves}
        merging = self._accumulation == Pair.MAX
        adding = self._accumulation == Pair.SUM and self._reading == Reading.COG
        if activations not in ({Pair.MIN}, {Pair.PROD}) or not (merging or adding):
            return Method.QUADRATURE
        clipped_centroid = merging and activations == {Pair.MIN} and self._reading == Reading.COG
        if clipped_centroid and len(curves) <= centroid.MOST_TERMS:
            if all(curve.straight for curve in curves):
                return Method.STRAIGHT_CENTROID
            if all(isinstance(curve.term.shape, Gaussian) and curve.plain for curve in curves):
                return Method.GAUSSIAN_CENTROID
        shapes = (term.shape for term in self._variable.terms)
        knots = sum(len(s.positions) for s in shapes if isinstance(s, Parametric | PointSet))
        layers = firings if adding and activations == {Pair.MIN} else 0
        rows = max(2 * len(curves), layers) * self._table_cells(knots + 2)
        return Method.QUADRATURE if self._spiky or rows > _MOST_TABLE_ROWS else Method.ENVELOPE

    @property
    def _spiky(self) -> bool:
        """Whether the set can be high at isolated points."""
        spikes = any(_is_spike(term.shape) for term in self._variable.terms)
        return spikes or any(curve.activation == Pair.DRP for curve in self._curves)

    @property
    def _splits(self) -> int:
        """A curved layer can peep over another, or past 1, between the nodes of a wide panel."""
        switching = self._accumulation in (Pair.MAX, Pair.BSUM, Pair.NILMAX)
        return 8 if switching and not all(curve.straight for curve in self._curves) else 1

    def _record(self, layers: list[tuple[int, int, Pair]], axes: Axes) -> tuple[int, ...]:
        tape, variable, curves = self.tape, self._variable, self._curves
        sampler = Tape(tape.numbers, tape.links, axes.curve_steps, slot_count=1)
        degrees = Degrees(sampler, {variable.name: variable}, {variable.name: 0}, hold=False)
        first_step = len(sampler.steps)
        slots = [degrees.of((variable.name, curve.term.name, curve.modifier)) for curve in curves]
        placed = [t for t in variable.terms if (variable.name, t.name) in tape.numbers.terms]
        addresses = {term.name: place(tape.numbers, variable, term).address for term in placed}
        knots = [knot for term in placed for knot in knot_addresses(tape.numbers, variable, term)]
        threshold = variable.classes.threshold if variable.classes else 0.0
        sampled = zip(slots, curves, strict=True)
        record = {
            "method": self._method,
            "reading": self._reading,
            "accumulation": self._accumulation,
            "address": tape.numbers.add(*self._axis(), threshold),
            "layer_count": len(layers),
            "layers": tape.link(link for layer in layers for link in layer),
            "curve_count": len(curves),
            "curves": tape.link(x for s, c in sampled for x in (s, addresses.get(c.term.name, 0))),
            "knot_count": len(knots),
            "knots": tape.link(knots),
            "spiky": self._spiky,
            "jumps": self._accumulation == Pair.NILMAX
            or any(curve.activation == Pair.NILMIN for curve in curves),
            "scaled": all(curve.activation == Pair.PROD for curve in curves),
            "most_cells": self._most_cells(len(knots) + 2),
            "splits": self._splits,
            "first_step": first_step,
            "last_step": len(sampler.steps),
            "spare_samples": sampler.slot_count,
            "spare_slots": tape.slots(
                3 + 2 * len(curves) * (self._method == Method.GAUSSIAN_CENTROID)
            ),
            "plan": axes.room.plan_rows,
        }
        self._reserve(axes.room, len(knots) + 2, sampler.slot_count, len(layers))
        return tuple(record[name] for name in OUTPUT.names or ())

    def _axis(self) -> tuple[float, float]:
        if self._method == Method.POINTS:
            return self._variable.span
        return axis_of(self._variable, [(curve.term, curve.modifier) for curve in self._curves])

    def _most_cells(self, knots: int) -> int:
        if self._method == Method.QUADRATURE:  # only rounding noise needs this many panels
            return 2 * knots * self._splits + min(8192 + 256 * len(self._layers), 300_000)
        return self._table_cells(knots)

    def _table_cells(self, knots: int) -> int:
        """A bound on the parts that the axis has when it is cut wherever curves bend or cross."""
        curves = len(self._curves)
        if all(curve.straight for curve in self._curves):
            return (curves + 1) * (knots + curves) + 4
        return 2 * knots + curves * curves + tables.MOST_CELLS

    def _reserve(self, room: Room, knots: int, sample_slots: int, layers: int) -> None:
        curves, lanes, plan_rows = len(self._curves), 2 * knots + 1, knots * self._splits + layers
        room.reserve_spare(knots + curves + layers)
        if self._method == Method.QUADRATURE:
            sample_slots, lanes = sample_slots + 2 + 3 * layers, quadrature.BATCH * NODE_COUNT + 1
            panels = self._most_cells(knots) + 2
            room.reserve_spare(max(panels * NODE_COUNT, 2 * sample_slots), quadrature.SPARE_ROWS)
        elif self._method == Method.ENVELOPE:
            plan_rows = 2 * curves * self._most_cells(knots)
            pieces = 2 * self._most_cells(knots) * max(2 * curves, layers)
            room.reserve_spare(pieces, envelope.SPARE_ROWS)
        elif self._method != Method.POINTS:
            plan_rows = 3 * curves * (knots + curves)
        room.sample_slots = max(room.sample_slots, sample_slots)
        room.sample_lanes = max(room.sample_lanes, lanes)
        room.plan_rows += plan_rows + 3


def _is_spike(shape: Shape) -> bool:
    """Whether a shape is higher at some point than on either side of it."""
    if isinstance(shape, PointSet):
        columns = [[y for _, y in same] for _, same in groupby(shape.sorted_points, itemgetter(0))]
        return any(max(ys) > max(ys[0], ys[-1]) for ys in columns)
    return isinstance(shape, Parametric) and shape.support[0] == shape.support[1]
