"""An untrusted XML document: parsing it safely, and taking checked values from its elements."""

import codecs
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias, cast

from lxml import etree

from fmltool.common.decoding import ENCODING_HINT
from fmltool.common.text import single_spaced
from fmltool.errors import Diagnostic, Severity, did_you_mean, error, warning
from fmltool.formats.fml.dialects import ATTRIBUTES, KINDS, NAMESPACE, kind_of, local_name
from fmltool.model.operators import CUSTOM_PREFIX

Element: TypeAlias = etree._Element
MOST_BYTES = 128 * 2**20
MOST_MARKUP = 5_000_000
"""Tags and attributes together. They, and not the bytes, decide how much memory a tree takes."""
_DOCTYPE = re.compile(rb"(?:[^<]++|<\?.*?\?>|<!--.*?-->)*+(?=<!DOCTYPE)", re.DOTALL | re.IGNORECASE)
_FALSE_UTF16 = re.compile(rb"<\?xml[^>]*utf-16", re.IGNORECASE)
_LAST_COUNTED_LINE = 65535
_SYNTAX_HINTS = {
    "ERR_DOCUMENT_EMPTY": "FML is XML with no text outside <fuzzySystem>; "
    "a file in another format needs that format's suffix",
    "ERR_INVALID_ENCODING": ENCODING_HINT,
    "ERR_UNSUPPORTED_ENCODING": "save the file as UTF-8, and say so in the <?xml ?> line",
    "ERR_RESERVED_XML_NAME": "remove everything before <?xml, even blank lines",
    "ERR_TAG_NAME_MISMATCH": "close each element with its own name, in the same case",
    "ERR_TAG_NOT_FINISHED": "the file may have been cut short",
    "ERR_NAME_REQUIRED": "in names and text, write & as &amp; and < as &lt;",
    "ERR_ENTITYREF_SEMICOL_MISSING": "write & as &amp;",
    "ERR_UNDECLARED_ENTITY": "write the character itself",
    "ERR_LT_IN_ATTRIBUTE": "close the quotes, or write < as &lt;",
    "ERR_ATTRIBUTE_NOT_STARTED": 'put the value in straight quotes (")',
    "ERR_ATTRIBUTE_WITHOUT_VALUE": 'write attributes as name="value", and names without blanks',
    "ERR_DOCUMENT_END": "remove what follows the root element",
}


class UnreadableError(Exception):
    """A fault past which a document cannot be read."""

    def __init__(self, code: str, message: str, line: int | None, hint: str) -> None:
        self.finding = error(code, message, line, hint)


def check_size(length: int, markup: int) -> None:
    if length > MOST_BYTES or markup > MOST_MARKUP:
        raise _too_large(f"{MOST_BYTES >> 20} MB, or {MOST_MARKUP:,} tags and attributes", None)


def parse(data: bytes, *, comments: bool = False) -> Element:
    """The root of a document. Nothing that the document names is opened or expanded."""
    check_size(len(data), data.count(b"<") + data.count(b"="))
    # Without its zero bytes, the markup of UTF-16 reads as ASCII.
    prolog = _DOCTYPE.match(data.replace(b"\0", b""))
    if prolog:
        raise _doctype_refusal(prolog[0].count(b"\n") + 1)
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=not comments, collect_ids=False
    )
    try:
        root = etree.fromstring(data or b" ", parser)
    except etree.XMLSyntaxError as fault:
        raise _syntax_refusal(fault, parser, data) from None
    if root.getroottree().docinfo.internalDTD is not None:
        raise _doctype_refusal(1)
    return root


def _too_large(limit: str, element: Element | None) -> UnreadableError:
    line = None if element is None else line_of(element)
    message = f"the document is past the limit of {limit}"
    return UnreadableError("too-large", message, line, "split it, or remove what is not FML")


def _doctype_refusal(line: int) -> UnreadableError:
    message = "a document type can define entities and name other files, so it is refused"
    return UnreadableError("doctype", message, line, "remove <!DOCTYPE …>; FML needs none")


def _syntax_refusal(
    fault: etree.XMLSyntaxError, parser: etree.XMLParser, data: bytes
) -> UnreadableError:
    first = next(iter(parser.error_log.filter_from_errors()), None)
    cause, line = (first.message, first.line) if first else (str(fault), fault.lineno)
    if "Excessive depth" in cause:
        return UnreadableError("too-deep", "elements are nested too deeply", line, "nest less")
    hint = _SYNTAX_HINTS.get(
        first.type_name if first else "", "correct the XML at or before this line"
    )
    if _FALSE_UTF16.match(data):
        hint = 'the file is not in UTF-16, as it claims: write encoding="UTF-8"'
    elif data.startswith(b"<") and (line or 0) > data.count(b"\n") and not data.endswith(b">"):
        hint = _SYNTAX_HINTS["ERR_TAG_NOT_FINISHED"]
    message = f"this is not well-formed XML: {' '.join(cause.split())}"
    return UnreadableError("not-well-formed", message, line or None, hint)


def codec_of(data: bytes, root: Element | None) -> str:
    """The codec of a document. It reads a byte-order mark as a character, and so keeps it."""
    for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if data.startswith(("\ufeff".encode(codec), "<".encode(codec))):
            return codec
    declared = None if root is None else root.getroottree().docinfo.encoding
    return "utf-8" if data.startswith(codecs.BOM_UTF8) or not declared else declared


def line_of(element: Element) -> int:
    """The line on which an element's start tag ends."""
    line = cast(int, element.sourceline)
    if line < _LAST_COUNTED_LINE:
        return line
    # Past 16 bits, libxml2 gives the line on which the next run of text ends.
    inner = element
    while inner.text is None and len(inner):
        inner = inner[0]
    return line - (inner.text or inner.tail or "").count("\n")


Attributes = dict[str, str]
"""An element's attributes that are not blank, by their names in lower case."""

MOST_ATTRIBUTES = 100
MOST_FINDINGS = 1000


def text_of(element: Element) -> str:
    """An element's own text, even where other markup interrupts it."""
    if len(element):
        return single_spaced((element.text or "") + "".join(child.tail or "" for child in element))
    return single_spaced(element.text or "")


def show(element: Element) -> str:
    return f"<{local_name(element.tag)}>"


def keywords(known: Iterable[str], **synonyms: str) -> dict[str, str]:
    """A table for `keyword`."""
    return {word.lower(): word for word in known} | {k.lower(): v for k, v in synonyms.items()}


def keyword(text: str, table: Mapping[str, str]) -> str:
    """A keyword in its own case. An unknown one is kept, for `find_faults` to judge."""
    word = text.strip()
    if word.lower().startswith(CUSTOM_PREFIX):
        word = CUSTOM_PREFIX + word[len(CUSTOM_PREFIX) :]
    return table.get(word.lower(), word)


class Kinds(dict[object, str | None]):
    """The kind of each tag met in a document; None for foreign elements and for comments."""

    def __init__(self, root: Element) -> None:
        self._namespaces = {None, NAMESPACE, etree.QName(root).namespace}

    def __missing__(self, tag: object) -> str | None:
        own = isinstance(tag, str) and etree.QName(tag).namespace in self._namespaces
        self[tag] = kind_of(str(tag)) if own else None
        return self[tag]


class Document:
    """A parsed document. A value that is at fault is reported, and a placeholder is returned."""

    def __init__(self, root: Element) -> None:
        self.root = root
        self.kinds = Kinds(root)
        self.findings: list[Diagnostic] = []
        self._counts: Counter[Severity] = Counter()
        self._suggestions: dict[tuple[str, tuple[str, ...]], str | None] = {}
        self._names: dict[tuple[str, ...], list[str]] = {}

    def report(self, code: str, message: str, element: Element, hint: str | None = None) -> None:
        self.add(error(code, message, line_of(element), hint))

    def add(self, finding: Diagnostic) -> None:
        """Keep a finding. Too many errors end the reading; further warnings are dropped."""
        self._counts[finding.severity] += 1
        if self._counts[finding.severity] <= MOST_FINDINGS:
            self.findings.append(finding)
        elif finding.severity == Severity.ERROR:
            message = f"reading stopped here, after {MOST_FINDINGS} errors"
            raise UnreadableError("too-many-faults", message, finding.line, "correct those first")

    def has_errors(self, since: int) -> bool:
        """Whether an error was reported after the first `since` findings."""
        return len(self.findings) > since and any(
            finding.severity == Severity.ERROR for finding in self.findings[since:]
        )

    def children(self, parent: Element, *wanted: str) -> Iterator[tuple[str, Element]]:
        """The children of these kinds, each with its kind. Any other FML child is reported."""
        kinds = self.kinds
        for child in parent:
            kind = kinds[child.tag]
            if kind in wanted:
                yield kind, child
            elif kind is not None:
                self._report_stray(child, parent, wanted)

    def parts(self, parent: Element, *wanted: str) -> dict[str, Element]:
        """The children of kinds that can stand only once."""
        found: dict[str, Element] = {}
        for kind, child in self.children(parent, *wanted):
            if found.setdefault(kind, child) is not child:
                message = f"{show(parent)} has a second {show(child)}"
                self.report("repeated-element", message, child, "keep one")
        return found

    def _report_stray(self, child: Element, parent: Element, wanted: tuple[str, ...]) -> None:
        # Skipping a mistyped or misplaced element would change the results silently.
        message = f"{show(child)} does not belong in {show(parent)}"
        meant = self._nearest(str(self.kinds[child.tag]), wanted, child)
        if meant or any(str(self.kinds[each.tag]).lower() in KINDS for each in child.iter()):
            expected = f"expected {' or '.join(f'<{kind}>' for kind in wanted)}"
            self.report("unknown-element", message, child, meant or expected)
        else:
            hint = "give it a namespace of its own"
            self.add(warning("ignored-element", f"{message}; it is ignored", line_of(child), hint))

    def _nearest(self, name: str, known: tuple[str, ...], element: Element) -> str | None:
        """A suggestion, only if `name` is so near that it must be a typing error."""
        from difflib import get_close_matches

        if (name, known) not in self._suggestions:
            if len(self._suggestions) >= MOST_FINDINGS:
                raise _too_large(f"{MOST_FINDINGS} names that FML does not know", element)
            near = get_close_matches(name.lower()[:80], [word.lower() for word in known], 1, 0.72)
            self._suggestions[name, known] = did_you_mean(name, known) if near else None
        return self._suggestions[name, known]

    def attributes(self, element: Element, *known: str) -> Attributes:
        """An element's attributes. One that looks like a mistyped `known` one is reported."""
        signature = (element.tag, *cast(list[str], element.keys()))
        names = self._names.get(signature) or self._checked_names(element, signature, known)
        pairs = zip(names, cast(list[str], element.values()), strict=True)
        return {name: value for name, value in pairs if value and not value.isspace()}

    def _checked_names(
        self, element: Element, signature: tuple[str, ...], known: tuple[str, ...]
    ) -> list[str]:
        """The names of the attributes in lower case. Valid ones are cached."""
        if len(signature) > MOST_ATTRIBUTES + 1:
            raise _too_large(f"{MOST_ATTRIBUTES} attributes on one element", element)
        written = [name.removeprefix(f"{{{NAMESPACE}}}") for name in signature[1:]]
        names, reported = [name.lower() for name in written], len(self.findings)
        absent = tuple(name for name in known if name.lower() not in names)
        for name in written:
            unknown = name.lower() not in ATTRIBUTES and not name.startswith("{")
            if unknown and (meant := self._nearest(name, absent, element)):
                message = f"{show(element)} has no attribute {name!r}"
                self.report("unknown-attribute", message, element, meant)
        if len(set(names)) < len(names):
            message = f"{show(element)} has one attribute in two spellings"
            self.report("unknown-attribute", message, element, "keep one")
        if len(self.findings) == reported:
            self._names[signature] = names
        return names

    def required(self, element: Element, attributes: Attributes, name: str) -> str | None:
        value = attributes.get(name)
        if value is None:
            message = f"{show(element)} has no {name}"
            self.report("missing-attribute", message, element, f'add {name}="…"')
        return value

    def number(
        self, element: Element, text: str | None, what: str, placeholder: float = math.nan
    ) -> float:
        """A number; the placeholder if it is at fault, or if its absence has been reported."""
        if text is None:
            return placeholder
        try:
            value = float(text.replace("_", "?"))  # only Python reads 1_0 as 10
        except ValueError:
            hint = "write a decimal point, not a comma" if "," in text else "write it like -1.5e3"
            self.report("bad-number", f"{what} is {text[:40]!r}, not a number", element, hint)
            return placeholder
        # Systems with the one NaN object compare equal.
        return value if value == value else math.nan

    def numbers(self, element: Element, attributes: Attributes, *names: str) -> list[float]:
        """The values of required attributes."""
        return [self.number(element, self.required(element, attributes, n), n) for n in names]

    def choice(self, element: Element, attributes: Attributes, name: str, *words: str) -> str:
        """An attribute that is one of a few words in any case. The first is the default."""
        text = attributes.get(name, words[0])
        word = text.strip().lower()
        if word in words:
            return word
        hint = did_you_mean(word, words) or f"write {' or '.join(words)}"
        self.report("unknown-keyword", f"{text!r} is no value of {name}", element, hint)
        return words[0]

    def flag(self, element: Element, attributes: Attributes, name: str) -> bool:
        if attributes.get(name, "0") in ("0", "1"):
            return attributes.get(name) == "1"
        return self.choice(element, attributes, name, "false", "true") == "true"
