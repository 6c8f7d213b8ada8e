"""Finding all of a document's schema violations, other than in names, in one pass.

A validator gives up on an element that it does not expect, and checks each of 30,000 like rules
afresh. This walk carries on past a wrong namespace or letter case, and asks xmlschema once about
each distinct value and each distinct list of children.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import cast

from lxml import etree

from fmltool.checks.schema import wording
from fmltool.checks.schema.forms import FOREIGN, Form, ValueType, root_form
from fmltool.checks.schema.names import BLANKS
from fmltool.checks.schema.wording import Violation
from fmltool.formats.fml.parsing import Element

MOST_VIOLATIONS = 50_000

_XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_SCHEMA_HINTS = {f"{_XSI}schemaLocation", f"{_XSI}noNamespaceSchemaLocation"}
_LONGEST_RUN = 3
"""No schema counts beyond two, so a longer run of one tag has the verdict of its first three."""

Violations = Iterator[Violation]


def walk(schema: Path, root: Element) -> list[Violation]:
    found = list(islice(_Walk(root).through(root_form(schema)), MOST_VIOLATIONS + 1))
    if len(found) > MOST_VIOLATIONS:
        found[-1] = wording.too_many(found[-1].element, MOST_VIOLATIONS)
    return found


class _Walk:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.namespace = etree.QName(root).namespace or ""
        self.sound_clauses: set[tuple[Form, bytes]] = set()

    def through(self, top: Form) -> Violations:
        name = etree.QName(self.root).localname.casefold()
        form = top if name == top.name.casefold() else top.children.get(name)
        if form is not top:
            yield wording.wrong_root(self.root, top.name)
        if form:
            if self.namespace != form.namespace:
                yield wording.wrong_namespace(self.root, form.namespace)
            yield from self.visit(self.root, form)

    def visit(self, element: Element, form: Form) -> Violations:
        if element.tag != form.tag:
            yield from self.check_tag(element, form)
        attributes = cast(list[tuple[str, str]], element.items())
        if attributes or form.required:
            yield from self.check_attributes(element, form, attributes)
        text = element.text or ""
        if len(element) or not form.text:
            text += "".join([child.tail or "" for child in element])
            yield from self.check_children(element, form)
        if form.text:
            yield from self.check_value(element, None, text, form.text)
        elif text.strip(BLANKS) if form.children else text:
            yield wording.stray_text(element, text)

    def visit_clause(self, element: Element, form: Form) -> Violations:
        """Most of a large file is a few clauses, over and over."""
        key = form, etree.tostring(element, with_tail=False)
        if key not in self.sound_clauses:
            self.sound_clauses.add(key)
            for violation in self.visit(element, form):
                self.sound_clauses.discard(key)
                yield violation

    def check_tag(self, element: Element, form: Form) -> Violations:
        tag = etree.QName(element)
        if (tag.namespace or "") not in (self.namespace, form.namespace):
            yield wording.wrong_namespace(element, form.namespace)
        if tag.localname != form.name:
            yield wording.letter_case(element, tag.localname, form.name)

    def check_attributes(
        self, element: Element, form: Form, given: list[tuple[str, str]]
    ) -> Violations:
        present = set()
        for written, value in given:
            name = written
            if name not in form.attributes:
                name = next((n for n in form.attributes if n.casefold() == written.casefold()), "")
                if name:
                    yield wording.letter_case(element, written, name)
            if name:
                present.add(name)
                yield from self.check_value(element, written, value, form.attributes[name])
            elif written not in _SCHEMA_HINTS:
                yield wording.unknown_attribute(element, written, form.attributes)
        missing = [name for name in form.required if name not in present]
        yield from (wording.missing_attribute(element, name) for name in missing)

    def check_value(
        self, element: Element, attribute: str | None, text: str, kind: ValueType
    ) -> Violations:
        if kind.accepts(text):
            return
        if kind.description:
            yield wording.invalid_value(element, attribute, text, kind.description)
        else:
            yield wording.invalid_keyword(element, str(attribute), text, kind.keywords)

    def check_children(self, parent: Element, form: Form) -> Violations:
        outline: list[Element] = []
        tags: list[str] = []
        all_known = True
        for child in parent.iterchildren("*"):
            namespace, _, name = child.tag.rpartition("}")
            is_own = namespace[1:] in ("", self.namespace, form.namespace)
            child_form = form.children.get(name.casefold()) if is_own else None
            if child_form and "variable" in child_form.children:
                yield from self.visit_clause(child, child_form)
            elif child_form:
                yield from self.visit(child, child_form)
            elif is_own or not form.takes_foreign:
                allowed = [each.name for each in form.children.values()]
                yield wording.unknown_element(child, parent, allowed)
                all_known = False
                continue
            tag = child_form.tag if child_form else FOREIGN
            if tags[-_LONGEST_RUN:] != [tag] * _LONGEST_RUN:
                outline.append(child)
                tags.append(tag)
        # An unknown child is often the missing one, mistyped.
        if all_known and form.children:
            yield from self.check_order(parent, form, outline, tuple(tags))

    def check_order(
        self, parent: Element, form: Form, children: list[Element], tags: tuple[str, ...]
    ) -> Violations:
        place = form.misfit(tags)
        if place is None:
            return
        before, after = tags[:place], tags[place:]
        fitting = form.successors(before)
        mending = [c for c in fitting if not after or form.misfit((*before, c.tag, *after)) is None]
        names = [child.name for child in mending or fitting]
        if mending:
            yield wording.missing_element(parent, names)
        else:
            yield wording.misplaced_element(children[place], parent, names)
