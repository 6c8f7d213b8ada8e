"""Everything that is wrong with a file or a system, in one run."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from fmltool.checks import schema
from fmltool.checks.logic import check_logic
from fmltool.common.decoding import find_encoding
from fmltool.common.files import PathLike
from fmltool.common.garbage_collection import collection_paused
from fmltool.errors import Diagnostic, FmlError, Severity, error
from fmltool.formats import examine, read_file
from fmltool.formats.fml import ReadResult
from fmltool.formats.fml.dialects import local_name
from fmltool.formats.fml.document import Element, codec_of, line_of, show
from fmltool.formats.fml.portability import find_unportable
from fmltool.model import FuzzySystem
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
    path: PathLike | FuzzySystem,
    *,
    strict: bool = False,
    portability: bool = False,
    encoding: str | None = None,
    dialect: str | None = None,
    shapes: str | None = None,
    tsk_constant: str | None = None,
) -> list[Diagnostic]:
    """Check a system's syntax, meaning and logic. The diagnostics come in the order of their lines.

    There is an error exactly if the file cannot be loaded or, with `strict`, if it is FML but not
    valid IEEE 1855. `portability` adds warnings on what JFML computes differently. The other
    options settle an ambiguous file, as they do for `load`. In place of a path it takes a system,
    which has no syntax to check.

        for diagnostic in fmltool.validate("tipper.fml", strict=True):
            print(diagnostic.line, diagnostic.code, diagnostic.message)
    """
    if isinstance(path, FuzzySystem):
        faults = list(find_faults(path))
        faults += check_logic(path, faults)
        faults += find_unportable(path, None) if portability else ()
        return [replace(fault, file=path.file) for fault in sorted(faults, key=_place)]
    data = None
    switches = {"dialect": dialect, "shapes": shapes, "tsk_constant": tsk_constant}
    try:
        result = examine(path, data := read_file(path), encoding=encoding, **switches)
    except FmlError as fault:
        hint = fault.hint or ("check the path" if data is None else None)
        result = ReadResult(None, [error("unreadable", fault.message, fault.line, hint)])
    found = result.findings
    if result.root is not None:
        found = _merged(found, find_violations(result.root), strict)
    if result.system:
        found = [*found, *check_logic(result.system, result.findings)]
        if portability:
            found += find_unportable(result.system, result.root)
    found = sorted(found, key=_place)
    lines = _lines(data, result.root, encoding) if data and any(f.line for f in found) else {}
    return [
        replace(f, file=str(path), source=_excerpt(lines.get(f.line), f.message)) for f in found
    ]


def _place(diagnostic: Diagnostic) -> tuple[int, bool]:
    return diagnostic.line or 0, diagnostic.severity != Severity.ERROR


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


def _lines(data: bytes, root: Element | None, encoding: str | None) -> dict[int | None, str]:
    """The file's lines by number, decoded as the reader decoded them."""
    with suppress(LookupError, FmlError):  # libxml2 knows some encodings that Python does not
        if (codec := codec_of(data, root)).lower() == "utf-8":
            codec, _ = find_encoding(data, encoding)
        text = data.decode(codec, "replace")
        return {number: line.strip("\r\ufeff") for number, line in enumerate(text.split("\n"), 1)}
    return {}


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


def _excerpt(line: str | None, message: str) -> str | None:
    """The line or, if it is very long, the part around the message's subject."""
    if line is None or len(line) <= _WIDEST_EXCERPT:
        return line
    subject, _ = subject_in(line, message) or (0, 0)
    start = max(subject - _WIDEST_EXCERPT // 3, 0)
    end = start + _WIDEST_EXCERPT
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
