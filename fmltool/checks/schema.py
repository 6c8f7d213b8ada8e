"""The XSD files, the fast check that a valid document passes, and the rules on names."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from lxml import etree

from fmltool.errors import Diagnostic, warning
from fmltool.formats.fml.document import Element, Kinds, line_of, show

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the schemas inside the package; a checkout, beside it.
_FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"

IEEE_1855 = _FOLDER / "ieee-1855.xsd"
PRE_STANDARD = _FOLDER / "pre-standard.xsd"
CONVERT_HINT = "`fmltool convert IN OUT --strict` writes a valid copy"
BLANKS = " \t\r\n"

# The productions NameStartChar and NameChar of XML 1.0, without the colon.
_START = (
    r"A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f"
    r"\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd"
)
_ILLEGAL = re.compile(rf"^[^{_START}]|[^{_START}\-.0-9\xb7\u0300-\u036f\u203f\u2040]|^$")


class Violation(NamedTuple):
    """A departure from a schema, as a warning, with the element that it is about."""

    element: Element
    diagnostic: Diagnostic


def violation(code: str, message: str, element: Element, hint: str) -> Violation:
    return Violation(element, warning(code, message, line_of(element), hint))


def without_ids(schema: Path) -> str:
    """A schema's text, with names and references as text. See `name_violations`."""
    return re.sub('"xs:ID(REF)?"', '"xs:string"', schema.read_text(encoding="utf-8"))


def first_pass_accepts(schema: Path, root: etree._Element) -> bool:
    """Whether a document is surely valid, names aside. If not, xmlschema has the last word."""
    # Validating the tree itself would take quadratic time, as lxml finds the path of each error.
    try:
        etree.fromstring(etree.tostring(root), etree.XMLParser(schema=_validator(schema)))
    except etree.XMLSyntaxError:
        return False
    return True


@cache
def _validator(schema: Path) -> etree.XMLSchema:
    return etree.XMLSchema(etree.fromstring(without_ids(schema).encode()))


def name_violations(root: Element) -> Iterator[Violation]:
    """Each name must be an XML id and unique, and each reference must match one.

    These are nearly all the violations in real files. They are checked here because lxml does
    not check references, and xmlschema does not say where they are.
    """
    kinds = Kinds(root)

    def is_fml(element: Element) -> bool:
        return all(kinds[each.tag] for each in (element, *element.iterancestors()))

    owners: dict[str, Element] = {}
    for attribute in cast(list[Any], root.xpath("//@name")):
        name, element = attribute.strip(BLANKS), attribute.getparent()
        if kinds[element.tag] == "customShape" or not is_fml(element):
            continue
        first = owners.setdefault(name, element)
        if illegal := _ILLEGAL.search(name):
            sign = "a blank" if illegal[0] == " " else repr(illegal[0])
            cause = f"holds {sign}" if illegal.start() else f"starts with {sign}"
            message = f"the name {name!r} {cause if name else 'is empty'}"
            hint = f"use letters, digits, '_', '-' and '.', starting with a letter; {CONVERT_HINT}"
            yield violation("invalid-name", message, element, hint)
        elif first is not element:
            message = f"the name {name!r} is also that of {show(first)} at line {line_of(first)}"
            hint = f"the schema wants each name once in the whole file; {CONVERT_HINT}"
            yield violation("reused-name", message, element, hint)
    # A reference to an invalid name has been reported at that name.
    for element in root.iter("{*}variable", "{*}term", "{*}dataCloudName"):
        if element.text not in owners or len(element):
            name = "".join(map(str, element.itertext())).strip(BLANKS)
            if name not in owners and is_fml(element):
                message = f"nothing in the file is named exactly {name!r}"
                hint = "spell the reference as its name is spelled"
                yield violation("dangling-reference", message, element, hint)
