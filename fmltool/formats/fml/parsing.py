"""Parsing untrusted XML, and finding the way back from an element to its line."""

import codecs
import re
from typing import TypeAlias, cast

from lxml import etree

from fmltool.common.decoding import ENCODING_HINT
from fmltool.model.diagnostics import error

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


def parse(data: bytes, *, comments: bool = False) -> Element:
    """The root of a document. Nothing that the document names is opened or expanded."""
    if len(data) > MOST_BYTES or data.count(b"<") + data.count(b"=") > MOST_MARKUP:
        raise too_large(f"{MOST_BYTES >> 20} MB, or {MOST_MARKUP:,} tags and attributes", None)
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


def too_large(limit: str, element: Element | None) -> UnreadableError:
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
