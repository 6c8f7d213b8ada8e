"""Where the schemas are, and the quick pass that lets a valid document through."""

from pathlib import Path

from lxml import etree

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the schemas inside the package; a checkout, beside it.
_FOLDER = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"

IEEE_1855 = _FOLDER / "ieee-1855.xsd"
PRE_STANDARD = _FOLDER / "pre-standard.xsd"


def first_pass_accepts(schema: Path, root: etree._Element) -> bool:
    """Whether a document is surely valid. If not, xmlschema has the last word."""
    # The stream validator, unlike the tree validator, spends no time on locating its errors.
    parser = etree.XMLParser(schema=etree.XMLSchema(file=str(schema)), resolve_entities=False)
    try:
        etree.fromstring(etree.tostring(root), parser)
    except etree.XMLSyntaxError:
        return False
    return schema == PRE_STANDARD or _names_agree(root)


def _names_agree(root: etree._Element) -> bool:
    """Check what lxml leaves out: that ids are unique and that references resolve."""
    own = f"{{{etree.QName(root).namespace}}}"
    references = {e.text for e in root.iter(f"{own}variable", f"{own}term", f"{own}dataCloudName")}
    names = [name.strip() for e in root.iter(f"{own}*") if (name := e.get("name"))]
    return len(set(names)) == len(names) and references.issubset(names)
