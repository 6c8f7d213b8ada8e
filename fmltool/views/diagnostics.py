"""Diagnostics as a compiler prints them: the place, the source line, the hint; repeats folded."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from fmltool.checks.validation import subject_in
from fmltool.common.text import abridged, counted, printable
from fmltool.errors import Diagnostic, Severity
from fmltool.views.formatting import display_width

_COLORS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "cyan"}
_MOST_SHOWN = {Severity.ERROR: 20, Severity.WARNING: 3, Severity.NOTE: 3}
_REPETITIVE = {"invalid-name", "reused-name", "letter-case"}
"""Codes that come from a tool's way of writing, so that one example tells all."""
_MOST_LINES_LISTED = 12


def report(file: str, diagnostics: Sequence[Diagnostic], *, fold: bool = True) -> str:
    """The text for one file, in color: `click.echo` takes that out except on a terminal."""
    entries = _folded(diagnostics) if fold else [(each, []) for each in diagnostics]
    # Errors come last, where they stay in sight.
    entries.sort(key=lambda entry: entry[0].severity == Severity.ERROR)
    blocks = ["\n".join(_block(shown, repeats)) for shown, repeats in entries]
    counts = Counter(each.severity for each in diagnostics)
    found = ", ".join(counted(counts[each], each) for each in Severity if counts[each])
    return "\n\n".join([*blocks, f"{printable(file)}: {found or 'no problems found'}"])


def _folded(diagnostics: Sequence[Diagnostic]) -> list[tuple[Diagnostic, list[Diagnostic]]]:
    """The diagnostics to show in full, each with those that it stands for."""
    entries: list[tuple[Diagnostic, list[Diagnostic]]] = []
    kinds: dict[tuple[Severity, str], dict[str, list[Diagnostic]]] = {}
    for each in diagnostics:
        by_message = kinds.setdefault((each.severity, each.code), {})
        if each.message in by_message:
            by_message[each.message].append(each)
        elif len(by_message) < (1 if each.code in _REPETITIVE else _MOST_SHOWN[each.severity]):
            entries.append((each, by_message.setdefault(each.message, [])))
        else:
            next(reversed(by_message.values())).append(each)
    return entries


def _block(diagnostic: Diagnostic, repeats: list[Diagnostic]) -> Iterator[str]:
    color = _COLORS[diagnostic.severity]
    place = ":".join(str(part) for part in (diagnostic.file, diagnostic.line) if part)
    label = click.style(f"{diagnostic.severity}[{diagnostic.code}]:", fg=color, bold=True)
    heading = click.style(f"{printable(place)}:", bold=True)
    yield f"{heading} {label} {printable(diagnostic.message)}"
    margin = " " * (len(str(diagnostic.line or "")) + 2)
    if diagnostic.source:
        source = printable(diagnostic.source.replace("\t", " ").strip())
        yield f"  {diagnostic.line} | {source}"
        if subject := subject_in(source, diagnostic.message):
            start, end = subject
            carets = click.style("^" * display_width(source[start:end]), fg=color, bold=True)
            yield f"{margin} | {' ' * display_width(source[:start])}{carets}"
    if diagnostic.hint:
        yield f"{margin} = {click.style('hint:', bold=True)} {printable(diagnostic.hint)}"
    if repeats:
        lines = list(dict.fromkeys(str(each.line) for each in repeats if each.line))
        noun = "lines" if len(lines) > 1 else "line"
        at = f", at {noun} {abridged(lines, _MOST_LINES_LISTED)}" if lines else ""
        yield f"{margin} = {len(repeats):,} more like this{at} (--all shows each)"
