"""From the bytes of a document in any dialect to a system and its diagnostics."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fmltool.common.decoding import decode, find_encoding
from fmltool.common.garbage_collection import collection_paused
from fmltool.common.text import single_spaced
from fmltool.errors import Diagnostic, FormatError, note
from fmltool.formats.fml import dialects
from fmltool.formats.fml.dialects import NAMESPACE, Convention, Dialect, local_name
from fmltool.formats.fml.document import Document, Element, UnreadableError, line_of, parse, show
from fmltool.formats.fml.elements import (
    UNREADABLE,
    VariableReader,
    check_anya_clauses,
    read_rule_base,
)
from fmltool.formats.fml.extensions import read_extensions, stated_convention
from fmltool.model import FuzzySystem, Source, Variable
from fmltool.model.faults import find_faults

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([^"']*)""")
_FAULTY_CHILD = {
    "undefined-term": ("clause", "term"),
    "undefined-variable": ("clause", "variable"),
    "input-in-consequent": ("clause", "variable"),
    "wrong-variable-kind": ("clause", "variable"),
    **dict.fromkeys(
        ("parameter-order", "zero-width", "bad-parameter", "negative-width", "step-curve"),
        ("fuzzyTerm", None),
    ),
}
"""The model knows the lines of clauses and terms. These faults lie in a child of one."""


@dataclass(frozen=True)
class ReadResult:
    """All that a file holds. With errors, the system is a best effort or None."""

    system: FuzzySystem | None
    findings: list[Diagnostic]
    root: Element | None = None
    dialect: Dialect | None = None
    convention: Convention = field(default_factory=Convention)
    under_ids: FuzzySystem | None = None
    """The system with the document's ids in place of the exact names that they stand for."""
    checks: tuple[str, ...] = ()
    """As in `Imported`."""


@collection_paused()
def examine(
    data: bytes,
    *,
    shapes: str | None = None,
    tsk_constant: str | None = None,
    encoding: str | None = None,
) -> ReadResult:
    """Read a document and find its faults. Only a wrong option raises an error."""
    for name, value, allowed in (
        ("shapes", shapes, (dialects.JFML, dialects.CLASSIC)),
        ("tsk_constant", tsk_constant, (dialects.FIRST, dialects.LAST)),
    ):
        if value not in (None, *allowed):
            raise FormatError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")
    data, guesses = _with_known_encoding(data, encoding)
    reading = read_document(data, shapes, tsk_constant)
    if reading.system is None or reading.root is None:
        return reading
    faults = [each for each in find_faults(reading.system) if UNREADABLE.name not in each.message]
    findings = guesses + reading.findings + list(_with_exact_lines(faults, Document(reading.root)))
    return replace(reading, findings=sorted(findings, key=lambda finding: finding.line or 0))


def _with_known_encoding(data: bytes, encoding: str | None) -> tuple[bytes, list[Diagnostic]]:
    """A document in a code page that it does not declare, as UTF-8; and a note on a guess.

    An editor can change the code page and leave `encoding="UTF-8"`, so a given one overrides that.
    """
    declared = _DECLARED_ENCODING.match(data)
    if data.isascii() or (declared and not (encoding and declared[1].upper() == b"UTF-8")):
        return data, []
    with suppress(FormatError):  # the parser will name the line
        if find_encoding(data)[1]:
            decoded = decode(data, encoding)
            notes = [note("import-note", decoded.note, None)] if decoded.note else []
            return decoded.text.encode(), notes
    return data, []


def read_document(data: bytes, shapes: str | None, tsk_constant: str | None) -> ReadResult:
    """Read a document, without looking for faults of meaning."""
    document = None
    try:
        document = Document(parse(data))
        return _read(document, data, shapes, tsk_constant)
    except UnreadableError as refusal:
        return ReadResult(None, [*(document.findings if document else ()), refusal.finding])


def _read(document: Document, data: bytes, shapes: str | None, constant: str | None) -> ReadResult:
    root, dialect = document.root, _dialect_of(document)
    if document.kinds[root.tag] == "knowledgeBase":
        parts, name = [("knowledgeBase", root)], ""
    else:
        parts = list(document.children(root, "knowledgeBase", "ruleBase"))
        name = single_spaced(document.attributes(root, "name").get("name", ""))
    reader = VariableReader(document)
    knowledge_base = _knowledge_base(document, parts)
    written = () if knowledge_base is None else reader.read(knowledge_base)
    bias_last = frozenset(reader.bias_last)
    convention = _convention(document, dialect, written, bias_last, shapes, constant)
    system = FuzzySystem(
        tuple(map(convention.convert, written)),
        tuple(read_rule_base(document, part) for kind, part in parts if kind == "ruleBase"),
        name,
        source=Source(data, convention.shapes, convention.tsk_constant),
        line=line_of(root),
    )
    for _, part in parts:
        if local_name(part.tag).lower() == "anyarulebase":
            check_anya_clauses(document, part, system)
    under_ids, system = read_extensions(document, system)
    return ReadResult(system, document.findings, root, dialect, convention, under_ids)


def _dialect_of(document: Document) -> Dialect:
    root = document.root
    if document.kinds[root.tag] not in ("fuzzySystem", "knowledgeBase"):
        message = f"this is not FML: its root is {show(root)}"
        raise UnreadableError("not-fml", message, line_of(root), "the root of FML is <fuzzySystem>")
    if local_name(root.tag).lower() == "fuzzycontroller":
        return Dialect.PRE_STANDARD
    return Dialect.IEEE if root.tag.startswith(f"{{{NAMESPACE}}}") else Dialect.NO_NAMESPACE


def _knowledge_base(document: Document, parts: list[tuple[str, Element]]) -> Element | None:
    found = [part for kind, part in parts if kind == "knowledgeBase"]
    if not found:
        message = "the system has no <knowledgeBase>"
        document.report("missing-element", message, document.root, "put the variables in one")
    for extra in found[1:]:
        message = f"the system has a second {show(extra)}"
        document.report("repeated-element", message, extra, "put all variables in one")
    return found[0] if found else None


def _convention(
    document: Document,
    dialect: Dialect,
    written: tuple[Variable, ...],
    bias_last: frozenset[tuple[str, str]],
    shapes: str | None,
    constant: str | None,
) -> Convention:
    """The user's switches count first, then what the document states, then what it shows."""
    root, stated = document.root, stated_convention(document.root)
    if not shapes and "shapes" in stated:
        shapes = document.choice(root, stated, "shapes", dialects.JFML, dialects.CLASSIC)
    if not constant and "tskConstant" in stated:
        places = (dialects.FIRST, dialects.LAST, dialects.MARKED)
        constant = document.choice(root, stated, "tskConstant", *places)
    remarks: list[Diagnostic | None] = [None, None]
    if not shapes:
        shapes, remarks[0] = dialects.detect_shapes(dialect, written)
    if not constant:
        constant, remarks[1] = dialects.detect_constant(dialect, written, bias_last)
    document.findings.extend(filter(None, remarks))
    return Convention(shapes, constant, bias_last)


def _with_exact_lines(faults: list[Diagnostic], document: Document) -> Iterator[Diagnostic]:
    """The faults, each at the line of the very element that causes it."""
    on_line: dict[tuple[str | None, int | None], list[Element]] = defaultdict(list)
    if any(fault.code in _FAULTY_CHILD for fault in faults):
        for element in document.root.iter():
            if (kind := document.kinds[element.tag]) in ("clause", "fuzzyTerm"):
                on_line[kind, line_of(element)].append(element)
    for fault in faults:
        parent_kind, child_kind = _FAULTY_CHILD.get(fault.code, (None, None))
        parents = on_line[parent_kind, fault.line]
        children = [
            child
            for child in (parents[0] if len(parents) == 1 else ())
            if (kind := document.kinds[child.tag]) and child_kind in (None, kind)
        ]
        yield replace(fault, line=line_of(children[0])) if children else fault
