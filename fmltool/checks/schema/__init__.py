"""Checking a document against the XSD of its dialect."""

from lxml import etree

from fmltool.checks.schema.files import IEEE_1855, PRE_STANDARD, first_pass_accepts
from fmltool.checks.schema.names import name_violations
from fmltool.checks.schema.wording import Violation, pre_standard

__all__ = ["Violation", "find_violations"]


def find_violations(root: etree._Element) -> list[Violation]:
    """Every way in which a document is not valid IEEE 1855, in plain words.

    The pre-standard dialect is one violation, followed by the departures from its own schema.
    """
    is_old = etree.QName(root).localname.casefold() == "fuzzycontroller"
    found = [pre_standard(root)] if is_old else list(name_violations(root))
    schema = PRE_STANDARD if is_old else IEEE_1855
    if not first_pass_accepts(schema, root):
        # Importing xmlschema takes longer than checking most files.
        from fmltool.checks.schema.walk import walk

        found += walk(schema, root)
    return found
