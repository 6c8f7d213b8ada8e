"""The differences between two systems, as data and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from fmltool.common.text import abridged, counted, finite_or_none, number, percent, printable
from fmltool.views import phrases
from fmltool.views.terminal import aligned

Part = Literal["variable", "term", "rule"]

_MOST_LISTED = 40


@dataclass(frozen=True)
class Change:
    """A part that changed. It came if `before` is None, and went if `after` is None."""

    part: Part
    name: str
    before: str | None
    after: str | None
    moved: float | None = None
    """For a term, the largest step of a corner, centre or width, with its sign."""
    share: float | None = None
    """That step's size as a share of the variable's range."""
    degree: float | None = None
    """For a term, the largest change of its degree."""


@dataclass(frozen=True)
class OutputGap:
    """The inputs at which an output was found to differ most."""

    output: str
    at: dict[str, float]
    before: float | str | None
    after: float | str | None
    largest: float
    mean: float
    """Over evenly spread inputs. Two different classes count as a gap of 1."""
    share: float | None
    """The largest gap as a share of the output's range; None for a class."""


@dataclass(frozen=True, repr=False)
class Difference:
    """What `fmltool diff` prints. The notes are about things that leave the meaning alone."""

    same: bool
    changes: tuple[Change, ...]
    gaps: tuple[OutputGap, ...]
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda pairs: {k: finite_or_none(v) for k, v in pairs})

    def as_text(self, most: int | None = _MOST_LISTED) -> str:
        reworded = ", although their formats put these parts differently" if self.changes else ""
        blocks = [[f"The systems mean the same{reworded}."]] if self.same else []
        for part in ("variable", "term", "rule"):
            if changes := [change for change in self.changes if change.part == part]:
                blocks.append(_change_lines(part, changes, most))
        if self.gaps:
            blocks.append(["Outputs", *(line for gap in self.gaps for line in _gap_lines(gap))])
        if self.notes:
            blocks.append(["Notes", *(f"  {note}" for note in self.notes)])
        return "\n\n".join("\n".join(map(printable, block)) for block in blocks)

    def __repr__(self) -> str:
        return self.as_text()


def _change_lines(part: str, changes: Sequence[Change], most: int | None) -> list[str]:
    ranked = sorted(changes, key=lambda change: -(change.share or 0))[:most]
    rows = [row for change in ranked for row in _change_rows(change)]
    lines = [f"{part.title()}s: {counted(len(changes), 'change')}", *aligned(rows, indent="  ")]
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
    place = abridged([f"{name}={number(value)}" for name, value in gap.at.items()], 12, " ")
    yield f"    {phrases.value_text(gap.before)} → {phrases.value_text(gap.after)} at {place}"
