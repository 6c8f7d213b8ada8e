"""Everything that is wrong with a file, in one run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from dataclasses import replace
from itertools import islice

from fmltool.checks import schema
from fmltool.checks.logic import check_logic
from fmltool.common.files import PathLike
from fmltool.common.garbage_collection import collection_paused
from fmltool.engine import quick_start
from fmltool.errors import FmlError
from fmltool.formats import fml
from fmltool.formats.fml.dialects import local_name
from fmltool.formats.fml.document import show
from fmltool.formats.fml.parsing import Element, codec_of, line_of
from fmltool.formats.fml.portability import find_unportable
from fmltool.formats.loading import read_file
from fmltool.formats.registry import FML, Format, format_of
from fmltool.model import FuzzySystem
from fmltool.model.diagnostics import Diagnostic, Severity, error, note
from fmltool.model.faults import find_faults

_READER_CODES = {
    "dangling-reference": {"undefined-term", "undefined-variable"},
    "invalid-name": {"missing-name"},
    "invalid-value": {"bad-number", "bad-weight", "missing-attribute", "tsk-order"}
    | {"unknown-keyword", "bad-point-set"},
    "misplaced-element": {"repeated-element", "unknown-element"},
    "missing-attribute": {"missing-attribute", "missing-name", "unknown-attribute"},
    "missing-element": {"missing-element", "missing-shape", "no-terms", "empty-rule", "empty-tree"}
    | {"bad-data-cloud", "bad-point-set", "tsk-coefficients"}
    | {"undefined-term", "undefined-variable"},
    "reused-name": {"duplicate-term", "duplicate-variable"},
    "unknown-attribute": {"unknown-attribute"},
    "unknown-element": {"unknown-element", "ignored-element", "not-monotonic"},
}
"""For each kind of schema violation, the codes under which the reader reports the same fault."""

_WIDEST_EXCERPT = 200
_FARTHEST = 10_000  # a file may be one long line, too long to search for each diagnostic
_NAMED = re.compile(r"'([^']{0,200})'|\"([^\"]{1,200})\"|<([\w.-]+)>")
_SURROUNDINGS = ('""', "''", "><", "< ", "<>", "</", " =", "  ")


@collection_paused()
def validate(
    path: PathLike,
    *,
    strict: bool = False,
    portability: bool = False,
    shapes: str | None = None,
    tsk_constant: str | None = None,
) -> list[Diagnostic]:
    """Check a system's syntax, meaning and logic. The diagnostics come in the order of their lines.

    There is an error exactly if the file cannot be loaded or, with `strict`, if it is FML but not
    valid IEEE 1855. `portability` adds warnings on what JFML computes differently. `shapes` and
    `tsk_constant` settle an ambiguous file, as they do for `load`.

        for diagnostic in fmltool.validate("tipper.fml", strict=True):
            print(diagnostic.line, diagnostic.code, diagnostic.message)
    """
    file, file_format = str(path), format_of(path)
    try:
        data = read_file(path)
    except FmlError as fault:
        return [replace(_unreadable(fault), file=file, hint=fault.hint or "check the path")]
    if file_format is FML:
        reading = fml.examine(data, shapes=shapes, tsk_constant=tsk_constant)
    else:
        reading = _examine_other(file_format, data)
    found = reading.findings
    if reading.root is not None:
        found = _merged(found, find_violations(reading.root), strict)
    if reading.system:
        # In a context of its own, each file may run uncompiled for the whole time allowed.
        found = found + Context().run(_logic, reading.system, reading.findings)
        if portability:
            found += find_unportable(reading.system, reading.root)
    found = sorted(found, key=lambda each: (each.line or 0, each.severity != Severity.ERROR))
    return list(_with_sources(found, file, data, reading))


def find_violations(root: Element) -> list[schema.Violation]:
    """Every way in which a document is not valid IEEE 1855, in plain words.

    The pre-standard dialect is one violation, followed by the departures from its own schema.
    """
    if local_name(root.tag).casefold() == "fuzzycontroller":
        message = f"{show(root)} is the dialect from before IEEE 1855"
        xsd = schema.PRE_STANDARD
        found = [schema.violation("pre-standard", message, root, schema.CONVERT_HINT)]
    else:
        xsd, found = schema.IEEE_1855, list(schema.name_violations(root))
    if not schema.first_pass_accepts(xsd, root):
        # Importing xmlschema takes longer than checking most files.
        from fmltool.checks.structure import structure_violations

        found += structure_violations(xsd, root)
    return found


def _logic(system: FuzzySystem, findings: list[Diagnostic]) -> list[Diagnostic]:
    with quick_start():
        return list(check_logic(system, [f for f in findings if f.severity == Severity.ERROR]))


def _unreadable(fault: FmlError) -> Diagnostic:
    return error("unreadable", fault.message, fault.line, fault.hint)


def _examine_other(file_format: Format, data: bytes) -> fml.Reading:
    try:
        imported = file_format.read(data)
    except FmlError as fault:
        return fml.Reading(None, [_unreadable(fault)])
    notes = [note("import-note", text, None) for text in imported.notes]
    return fml.Reading(imported.system, [*notes, *find_faults(imported.system)])


def _merged(
    findings: list[Diagnostic], violations: list[schema.Violation], strict: bool
) -> list[Diagnostic]:
    """The reader's findings and the schema's, each fault once.

    The reader decides what is an error. Whatever it accepts is a warning, unless `strict`.
    """
    severity = Severity.ERROR if strict else Severity.WARNING
    told = {(each.code, each.line): each for each in findings}
    untold, raised = [], set()
    for violation in violations:
        duplicate = _duplicate_of(violation, told) if told else None
        if duplicate is None:
            untold.append(replace(violation.diagnostic, severity=severity))
        elif strict:
            raised.add(duplicate)
    return [replace(f, severity=severity) if f in raised else f for f in findings] + untold


def _duplicate_of(
    violation: schema.Violation, told: dict[tuple[str, int | None], Diagnostic]
) -> Diagnostic | None:
    """The reader may place a fault at the term or the rule around the faulty element."""
    around = [violation.element, *islice(violation.element.iterancestors(), 2)]
    codes = sorted(_READER_CODES.get(violation.diagnostic.code, ()))
    places = ((code, line) for line in map(line_of, around) for code in codes)
    return next((told[place] for place in places if place in told), None)


def _with_sources(
    found: list[Diagnostic], file: str, data: bytes, reading: fml.Reading
) -> Iterator[Diagnostic]:
    lines: list[str] = []
    if any(each.line for each in found):
        with suppress(LookupError):  # libxml2 knows some encodings that Python does not
            lines = data.decode(codec_of(data, reading.root), "replace").split("\n")
    for each in found:
        line = lines[each.line - 1] if each.line and each.line <= len(lines) else None
        yield replace(
            each, file=file, source=line and _excerpt(line, each.message).strip("\r\ufeff")
        )


def subject_in(line: str, message: str) -> tuple[int, int] | None:
    """Where the line holds a quoted text or an <element> of the message: the first that it does."""
    line = line[:_FARTHEST]
    for match in _NAMED.finditer(message):
        text = match[1] or match[2] or match[3]
        for around in _SURROUNDINGS if text and text in line else ():
            start = line.find(text.join(around)) + 1
            if start:
                return start, start + len(text)
    return None


def _excerpt(line: str, message: str) -> str:
    """The line or, if it is very long, the part around the message's subject."""
    if len(line) <= _WIDEST_EXCERPT:
        return line
    subject, _ = subject_in(line, message) or (0, 0)
    start = max(subject - _WIDEST_EXCERPT // 3, 0)
    end = start + _WIDEST_EXCERPT
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
