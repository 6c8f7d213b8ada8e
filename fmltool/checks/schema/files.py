"""Where the schemas are, and the quick pass that lets a valid document through."""

import re
from functools import cache
from pathlib import Path

from lxml import etree

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the schemas inside the package; a checkout, beside it.
_FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"

IEEE_1855 = _FOLDER / "ieee-1855.xsd"
PRE_STANDARD = _FOLDER / "pre-standard.xsd"


def without_ids(schema: Path) -> str:
    """A schema's text, with names and references as plain text. `names` checks those."""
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
