"""Finding all of a document's schema violations, other than in names, in one pass.

A validator gives up on an element that it does not expect, and checks each of 30,000 like rules
afresh. This walk carries on past a wrong namespace or letter case, and asks xmlschema once about
each distinct value and each distinct list of children.
"""

from pathlib import Path
from typing import cast

from lxml import etree

from fmltool.checks.schema import wording
from fmltool.checks.schema.forms import FOREIGN, Form, ValueType, root_form
from fmltool.checks.schema.names import BLANKS
from fmltool.checks.schema.wording import Violation
from fmltool.formats.fml.document import Element

_XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_SCHEMA_HINTS = {f"{_XSI}schemaLocation", f"{_XSI}noNamespaceSchemaLocation"}
_LONGEST_RUN = 3
"""No schema counts beyond two, so a longer run of one tag has the verdict of its first three."""


def walk(schema: Path, root: Element) -> list[Violation]:
    return _Walk(root).through(root_form(schema))


class _Walk:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.namespace = etree.QName(root).namespace or ""
        self.found: list[Violation] = []
        self.sound_clauses: set[tuple[Form, bytes]] = set()

    def through(self, top: Form) -> list[Violation]:
        name = etree.QName(self.root).localname.casefold()
        form = top if name == top.name.casefold() else top.children.get(name)
        if form is not top:
            self.found.append(wording.wrong_root(self.root, top.name))
        if form:
            if self.namespace != form.namespace:
                self.found.append(wording.wrong_namespace(self.root, form.namespace))
            self.visit(self.root, form)
        return self.found

    def visit(self, element: Element, form: Form) -> None:
        if element.tag != form.tag:
            self.check_tag(element, form)
        attributes = cast(list[tuple[str, str]], element.items())
        if attributes or form.required:
            self.check_attributes(element, form, attributes)
        text = element.text or ""
        if len(element) or not form.text:
            text += "".join([child.tail or "" for child in element])
            self.check_children(element, form)
        if form.text:
            self.check_value(element, None, text, form.text)
        elif text.strip(BLANKS) if form.children else text:
            self.found.append(wording.stray_text(element, text))

    def visit_clause(self, element: Element, form: Form) -> None:
        """Most of a large file is a few clauses, over and over."""
        key, known = (form, etree.tostring(element, with_tail=False)), len(self.found)
        if key not in self.sound_clauses:
            self.visit(element, form)
            if len(self.found) == known:
                self.sound_clauses.add(key)

    def check_tag(self, element: Element, form: Form) -> None:
        tag = etree.QName(element)
        if (tag.namespace or "") not in (self.namespace, form.namespace):
            self.found.append(wording.wrong_namespace(element, form.namespace))
        if tag.localname != form.name:
            self.found.append(wording.letter_case(element, tag.localname, form.name))

    def check_attributes(self, element: Element, form: Form, given: list[tuple[str, str]]) -> None:
        present = set()
        for written, value in given:
            name = written
            if name not in form.attributes:
                name = next((n for n in form.attributes if n.casefold() == written.casefold()), "")
                if name:
                    self.found.append(wording.letter_case(element, written, name))
            if name:
                present.add(name)
                self.check_value(element, written, value, form.attributes[name])
            elif written not in _SCHEMA_HINTS:
                self.found.append(wording.unknown_attribute(element, written, form.attributes))
        missing = [name for name in form.required if name not in present]
        self.found += [wording.missing_attribute(element, name) for name in missing]

    def check_value(
        self, element: Element, attribute: str | None, text: str, kind: ValueType
    ) -> None:
        if kind.accepts(text):
            return
        if kind.description:
            self.found.append(wording.invalid_value(element, attribute, text, kind.description))
        else:
            self.found.append(wording.invalid_keyword(element, str(attribute), text, kind.keywords))

    def check_children(self, parent: Element, form: Form) -> None:
        outline: list[Element] = []
        tags: list[str] = []
        all_known = True
        for child in parent.iterchildren("*"):
            namespace, _, name = child.tag.rpartition("}")
            is_own = namespace[1:] in ("", self.namespace, form.namespace)
            child_form = form.children.get(name.casefold()) if is_own else None
            if child_form and "variable" in child_form.children:
                self.visit_clause(child, child_form)
            elif child_form:
                self.visit(child, child_form)
            elif is_own or not form.takes_foreign:
                allowed = [each.name for each in form.children.values()]
                self.found.append(wording.unknown_element(child, parent, allowed))
                all_known = False
                continue
            tag = child_form.tag if child_form else FOREIGN
            if tags[-_LONGEST_RUN:] != [tag] * _LONGEST_RUN:
                outline.append(child)
                tags.append(tag)
        # An unknown child is often the missing one, mistyped.
        if all_known and form.children:
            self.check_order(parent, form, outline, tuple(tags))

    def check_order(
        self, parent: Element, form: Form, children: list[Element], tags: tuple[str, ...]
    ) -> None:
        place = form.misfit(tags)
        if place is None:
            return
        before, after = tags[:place], tags[place:]
        fitting = form.successors(before)
        mending = [c for c in fitting if not after or form.misfit((*before, c.tag, *after)) is None]
        names = [child.name for child in mending or fitting]
        if mending:
            self.found.append(wording.missing_element(parent, names))
        else:
            self.found.append(wording.misplaced_element(children[place], parent, names))
