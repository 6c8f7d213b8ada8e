"""How two systems differ in meaning: in their terms, their rules and their outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, counted, finite_or_none, number, percent, printable
from fmltool.engine import Engine
from fmltool.errors import ModelError
from fmltool.formats.registry import format_of
from fmltool.model import AxisVariable, FuzzySystem, Output
from fmltool.model.encoding import spelled
from fmltool.model.sampling import sample_inputs
from fmltool.views.curves import HUGE, input_ranges, visible_range
from fmltool.views.difference.changes import Change, Matching
from fmltool.views.formatting import aligned, rule_matrices, rule_text, unused_names, value_text

_MOST_LISTED = 40
_EVEN_POINTS, _AIMED_POINTS, _CORNER_POINTS = 3000, 500, 1000
_NEARBY_POINTS = 200
_NEARBY_RADII = (0.1, 0.03, 0.01, 0.003)  # as shares of each input's range
_TOLERANCE = 1e-5  # of the range: what the defuzzifiers may be off by


@dataclass(frozen=True)
class OutputGap:
    """The inputs at which an output was found to differ most."""

    output: str
    at: dict[str, float | str]
    before: float | str | None
    after: float | str | None
    largest: float
    mean: float
    """Over evenly spread inputs. Two different classes count as a gap of 1."""
    share: float | None
    """The largest gap as a share of the output's range; None for a class."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `fmltool diff` prints. The notes are about things that leave the meaning alone."""

    same: bool
    changes: tuple[Change, ...]
    gaps: tuple[OutputGap, ...]
    notes: tuple[str, ...]
    _matrices: tuple[str, ...] = field(default=(), compare=False)
    _in_matrices: frozenset[str | None] = field(default=frozenset(), compare=False)

    def as_dict(self) -> dict[str, Any]:
        def public(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: finite_or_none(value) for key, value in pairs if not key.startswith("_")}

        return asdict(self, dict_factory=public)

    def as_text(self, most: int | None = _MOST_LISTED) -> str:
        reworded = ", although their formats put these parts differently" if self.changes else ""
        blocks = [[f"The systems mean the same{reworded}."]] if self.same else []
        for part in ("variable", "term", "rule"):
            if changes := [change for change in self.changes if change.part == part]:
                lines = [f"{part.title()}s: {counted(len(changes), 'change')}"]
                if part == "rule" and self._matrices:
                    lines += self._matrices
                    shown = self._in_matrices if most else frozenset()
                    changes = [each for each in changes if not {each.before, each.after} <= shown]
                blocks.append(lines + _change_lines(changes, most))
        if self.gaps:
            blocks.append(["Outputs", *(line for gap in self.gaps for line in _gap_lines(gap))])
        if self.notes:
            blocks.append(["Notes", *(f"  {note}" for note in self.notes)])
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks)

    def __repr__(self) -> str:
        return self.as_text()


def _changed_matrices(matching: Matching) -> tuple[tuple[str, ...], frozenset[str | None]]:
    """The lines of the matrices whose cells changed, and the texts of the rules that they hold."""
    a, b = matching.a, matching.b
    lines: list[str] = []
    texts: set[str | None] = {None}
    if len(a.rule_bases) == len(b.rule_bases) == 1:
        ours = {(m.output, m.title): m for m in rule_matrices(a, *a.rule_bases)}
        theirs = rule_matrices(b, b.rule_bases[0], rename=matching.clause_in_a)
        for after in theirs if ours.keys() == {(m.output, m.title) for m in theirs} else ():
            before = ours[after.output, after.title]
            downs, acrosses = (a.by_name[name].term_index for name in (after.down, after.across))
            if not all(down in downs and across in acrosses for down, across in after.entries):
                return (), frozenset()
            if before.entries != after.entries:
                lines.append(f"  Matrix of {after.output}  {after.title}")
                lines += aligned(before.changed_to(after).rows(a), indent="    ")
                texts.update(rule_text(a.rules[place]) for place in before.places.values())
                texts.update(rule_text(b.rules[place]) for place in after.places.values())
    return tuple(lines), frozenset(texts)


def _change_lines(changes: Sequence[Change], most: int | None) -> list[str]:
    ranked = sorted(changes, key=lambda change: -(change.share or 0))[:most]
    rows = [row for change in ranked for row in _change_rows(change)]
    lines = aligned(rows, indent="  ")
    if rest := len(changes) - len(ranked):
        lines.append(f"  … {rest:,} more (--all shows them)")
    return lines


def _change_rows(change: Change) -> Iterator[tuple[str, str, str]]:
    if change.before is None or change.after is None:
        yield "+" if change.after else "-", change.name, change.after or change.before or ""
    elif change.part == "variable":
        yield "~", change.name, f"{change.before} → {change.after}"
    else:
        yield "~", change.name, f"  {change.before}"
        yield "", "", f"→ {change.after}"
    sizes = []
    if change.moved is not None and change.share is not None:
        sizes.append(f"moved by {change.moved:+.4g} ({percent(change.share)} of the range)")
    if change.degree is not None:
        sizes.append(f"degrees differ by up to {number(change.degree, 3)}")
    if sizes:
        yield "", "", f"  {'; '.join(sizes)}"


def _gap_lines(gap: OutputGap) -> Iterator[str]:
    if gap.share is None:
        yield f"  {gap.output} is another class on {percent(gap.mean)} of the inputs tried"
    else:
        largest = f"{number(gap.largest, 4)} ({percent(gap.share)} of its range)"
        yield f"  {gap.output} differs by up to {largest}, on average by {number(gap.mean, 4)}"
    place = abridged([f"{name}={value_text(value)}" for name, value in gap.at.items()], 12, " ")
    yield f"    {value_text(gap.before)} → {value_text(gap.after)} at {place}"


def compare(a: FuzzySystem, b: FuzzySystem) -> Comparison:
    """What changes from `a` to `b`. Order, spelling and a mere change of name do not count.

    The result prints as `fmltool diff` does. `same` is the verdict, `changes` lists the variables,
    terms and rules that differ, and `gaps` the inputs at which each output differs most.

        difference = fmltool.diff(fmltool.load("tipper.fml"), fmltool.load("tuned.fml"))
        print(difference.same, [change.name for change in difference.changes])
    """
    parts = attrgetter("variables", "rule_bases", "projection", "clipped_names")
    if parts(a) == parts(b):
        return Comparison(True, (), (), ())
    matching = Matching(a, b)
    changes, notes = tuple(matching.changes()), tuple(matching.notes())
    matrices = _changed_matrices(matching)
    try:
        gaps = _GapSearch(matching).gaps()
    except ModelError as error:
        notes += (f"outputs not compared: {error}",)
        return Comparison(not changes, changes, (), notes, *matrices)
    # Between two formats the outputs alone decide: one must often rebuild the other's shapes.
    same_outputs = set(a.output_names) == set(map(matching.name_in_a, b.output_names))
    converted = same_outputs and format_of(a.file or "") != format_of(b.file or "")
    if changes and not gaps:
        notes += ("none of the inputs tried gives different outputs",)
    return Comparison(not gaps and (converted or not changes), changes, gaps, notes, *matrices)


class _GapSearch:
    """Tries seeded points all over the inputs' ranges, then ever closer around the worst."""

    def __init__(self, matching: Matching) -> None:
        a, b = matching.a, matching.b
        self._sides = (Engine(a), str), (Engine(b), matching.name_in_a)
        common = set(map(matching.name_in_a, b.output_names))
        self._outputs = [output for output in a.outputs if output.name in common]
        ranges = input_ranges(a)
        for name, ends in input_ranges(b).items():
            ranges.setdefault(matching.name_in_a(name), ends)
        self._places = {name: place for place, name in enumerate(ranges)}
        self._lows, self._highs = np.array(list(ranges.values())).T
        self._categories = {n: e for n, e in (b.encodings | a.encodings).items() if e.labels}
        self._hidden = {*unused_names(a)} & {*unused_names(b)}
        self._random = np.random.default_rng(0)

    def gaps(self) -> tuple[OutputGap, ...]:
        """One for each common output that differs."""
        if not self._outputs:
            raise ModelError("the systems have no output in common")
        parts = [self._random.uniform(self._lows, self._highs, (_EVEN_POINTS, len(self._places)))]
        for engine, rename in self._sides:
            count = max(_AIMED_POINTS, 2 * len(engine.system.rules))  # every other one is aimed
            aimed = sample_inputs(engine.system, count, self._random)
            corners = sample_inputs(engine.system, _CORNER_POINTS, self._random, on_corners=1)
            parts.append(np.resize(parts[0], (count + _CORNER_POINTS, len(self._places))))
            parts[-1][:, [self._places[rename(n)] for n in engine.inputs]] = [*aimed, *corners]
        points = np.vstack(parts).clip(self._lows, self._highs)
        ours, theirs = self._evaluate(points)
        gaps = (self._gap_of(o, points, ours[o.name], theirs[o.name]) for o in self._outputs)
        return tuple(filter(None, gaps))

    def _gap_of(
        self, output: Output, points: Floats, before: NDArray[Any], after: NDArray[Any]
    ) -> OutputGap | None:
        gaps, classes = _gaps(before, after), object in (before.dtype, after.dtype)
        mean, scale = float(gaps[:_EVEN_POINTS].mean()), 1.0
        if not classes:
            ends = visible_range(output) if isinstance(output, AxisVariable) else _finite(before)
            scale = float(np.ptp(ends)) or 1.0
        if gaps.max() <= _TOLERANCE * scale:
            return None
        for radius in _NEARBY_RADII:
            steps = self._random.uniform(-radius, radius, (_NEARBY_POINTS, len(self._lows)))
            steps[0] = 0  # the worst point so far stays in the running
            nearby = points[gaps.argmax()] + steps * (self._highs - self._lows)
            points = nearby.clip(self._lows, self._highs)
            before, after = (values[output.name] for values in self._evaluate(points))
            gaps = _gaps(before, after)
        worst, largest = int(gaps.argmax()), float(gaps.max())
        old, new = before.item(worst), after.item(worst)
        at = {
            name: spelled(round(x), self._categories[name]) if name in self._categories else x
            for name, x in zip(self._places, points[worst].tolist(), strict=True)
            if name not in self._hidden
        }
        share = None if classes else largest / scale
        return OutputGap(output.name, at, old, new, largest, mean, share)

    def _evaluate(self, points: Floats) -> Iterator[dict[str, NDArray[Any]]]:
        """Both systems' outputs, under their names in the first."""
        for engine, rename in self._sides:
            rows = points.take([self._places[rename(name)] for name in engine.inputs], axis=1)
            for column, name in zip(rows.T, engine.inputs, strict=True):
                if common := self._categories.get(rename(name)):
                    column[:], own = column.round(), engine.system.encodings.get(name)
                    if own and own.labels and own != common:  # it numbers the labels otherwise
                        codes = [own.fill, *(own.numbers.get(x, own.fill) for x in common.labels)]
                        column[:] = np.take(codes, column.astype(int), mode="clip")
            yield {rename(name): y for name, y in engine.named(engine.evaluate(rows)).items()}


def _gaps(before: NDArray[Any], after: NDArray[Any]) -> Floats:
    if object in (before.dtype, after.dtype):
        return np.asarray(before != after, dtype=float)
    # Where only one system has an answer, that counts as a gap of the answer's size, at least 1.
    lone = np.isnan(before) != np.isnan(after)
    return np.asarray(np.maximum(np.abs(_finite(before) - _finite(after)), lone))


def _finite(values: Floats) -> Floats:
    return np.nan_to_num(values).clip(-HUGE, HUGE)
