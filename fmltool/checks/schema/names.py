"""What the IEEE schema asks of names: each is an XML id, is unique, and is there if referred to.

These are nearly all the violations in real files. Validators make poor work of them: lxml does
not check references, and xmlschema does not say where they are.
"""

import re
from collections.abc import Iterator
from typing import Any, cast

from fmltool.checks.schema import wording
from fmltool.checks.schema.wording import Violation
from fmltool.formats.fml.document import Kinds
from fmltool.formats.fml.parsing import Element

BLANKS = " \t\r\n"

# The productions NameStartChar and NameChar of XML 1.0, without the colon.
_START = (
    r"A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u200c\u200d\u2070-\u218f"
    r"\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd"
)
_MISFIT = re.compile(rf"^[^{_START}]|[^{_START}\-.0-9\xb7\u0300-\u036f\u203f\u2040]|^$")


def name_violations(root: Element) -> Iterator[Violation]:
    kinds = Kinds(root)

    def is_fml(element: Element) -> bool:
        return all(kinds[each.tag] for each in (element, *element.iterancestors()))

    owners: dict[str, Element] = {}
    for attribute in cast(list[Any], root.xpath("//@name")):
        name, element = attribute.strip(BLANKS), attribute.getparent()
        if kinds[element.tag] == "customShape" or not is_fml(element):
            continue
        first = owners.setdefault(name, element)
        if misfit := _MISFIT.search(name):
            yield wording.invalid_name(element, name, misfit.start())
        elif first is not element:
            yield wording.reused_name(element, name, first)
    # A reference to an invalid name has been reported at that name.
    for element in root.iter("{*}variable", "{*}term", "{*}dataCloudName"):
        if element.text not in owners or len(element):
            name = "".join(map(str, element.itertext())).strip(BLANKS)
            if name not in owners and is_fml(element):
                yield wording.dangling_reference(element, name)
