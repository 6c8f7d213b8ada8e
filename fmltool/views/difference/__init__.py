"""How two systems differ in meaning: in their terms, their rules and their outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fmltool.common.text import abridged, counted, finite_or_none, number, percent, printable
from fmltool.errors import ModelError
from fmltool.formats.registry import format_of
from fmltool.model import FuzzySystem
from fmltool.views.difference.changes import Change, remarks, rule_changes, variable_changes
from fmltool.views.difference.matching import Matching
from fmltool.views.difference.outputs import OutputGap, output_gaps
from fmltool.views.formatting import aligned, rule_text, value_text
from fmltool.views.matrix import rule_matrices

_MOST_LISTED = 40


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
    if (a.variables, a.rule_bases, a.projection) == (b.variables, b.rule_bases, b.projection):
        return Comparison(True, (), (), ())
    matching = Matching(a, b)
    changes = (*variable_changes(matching), *rule_changes(matching))
    notes = tuple(remarks(matching))
    matrices = _changed_matrices(matching)
    try:
        gaps = output_gaps(matching)
    except ModelError as error:
        notes += (f"outputs not compared: {error}",)
        return Comparison(not changes, changes, (), notes, *matrices)
    # Between two formats the outputs alone decide: one must often rebuild the other's shapes.
    same_outputs = set(a.output_names) == set(map(matching.name_in_a, b.output_names))
    converted = same_outputs and format_of(a.file or "") != format_of(b.file or "")
    if changes and not gaps:
        notes += ("none of the inputs tried gives different outputs",)
    return Comparison(not gaps and (converted or not changes), changes, gaps, notes, *matrices)
