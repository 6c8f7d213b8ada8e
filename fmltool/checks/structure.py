"""A document's schema violations in its elements, attributes and values, found in one pass.

A validator gives up on an element that it does not expect, and checks each of 30,000 like rules
afresh. This pass carries on past a wrong namespace or letter case, and asks xmlschema once about
each distinct value and each distinct list of children.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree

import xmlschema
from lxml import etree
from xmlschema.validators import XMLSchemaChildrenValidationError, XsdElement

from fmltool.checks.schema import BLANKS, CONVERT_HINT, Violation, violation, without_ids
from fmltool.common.text import listed, quoted
from fmltool.errors import did_you_mean
from fmltool.formats.fml.dialects import MISPRINTS, local_name
from fmltool.formats.fml.document import Element, show

MOST_VIOLATIONS = 50_000

_XSI = "{http://www.w3.org/2001/XMLSchema-instance}"
_SCHEMA_HINTS = {f"{_XSI}schemaLocation", f"{_XSI}noNamespaceSchemaLocation"}
_FOREIGN = "{urn:any-other-namespace}element"
"""Stands for any element of another namespace in a list of children."""
_LONGEST_RUN = 3
"""No schema counts beyond two, so a longer run of one tag has the verdict of its first three."""
_MOST_CHOICES = 8

Violations = Iterator[Violation]


def structure_violations(schema: Path, root: Element) -> list[Violation]:
    (declaration,) = _load(schema).elements.values()
    found = list(islice(_Visitor(root).visit_root(_ElementType(declaration)), MOST_VIOLATIONS + 1))
    if len(found) > MOST_VIOLATIONS:
        message = f"checking against the schema stopped here, after {MOST_VIOLATIONS:,} violations"
        found[-1] = violation("too-many-faults", message, found[-1].element, "correct those first")
    return found


@cache
def _load(schema: Path) -> xmlschema.XMLSchema10:
    return xmlschema.XMLSchema10(without_ids(schema))


class _ValueType:
    """The text that an attribute or a leaf element may hold."""

    def __init__(self, xsd_type: Any) -> None:
        self._type = xsd_type
        self._accepts = cache(xsd_type.is_valid)

    def check(self, element: Element, attribute: str | None, text: str) -> Violations:
        if self._accepts(text):
            return
        # The annotation completes "it must be …". A list of keywords has none.
        if not (wanted := str(self._type.annotation or "")):
            words = re.sub(r"\\S\*", "…", "|".join(self._type.patterns.regexps)).split("|")
            if word := _in_any_case(text, words):
                yield _letter_case(element, text, word)
                return
            wanted = quoted(words, last="or")
            if (misprint := MISPRINTS.get(text.upper())) in words and "MIN" in words:
                wanted = f"{misprint!r}, as the schema misprints it, though JFML then computes MIN"
        owner = repr(attribute) if attribute else show(element)
        message = f"{text[:80]!r} is no valid value of {owner}"
        yield violation("invalid-value", message, element, f"it must be {wanted}")


class _ElementType:
    """The attributes, text and children that the schema allows in one kind of element."""

    def __init__(self, declaration: Any) -> None:
        self._declaration = declaration
        self._misfit = cache(self._find_misfit)
        self.tag: str = declaration.name
        self.name: str = declaration.local_name
        self.namespace: str = declaration.target_namespace
        attributes = declaration.attributes.items()
        self.attributes = {name: _ValueType(attribute.type) for name, attribute in attributes}
        self.required = [name for name, attribute in attributes if attribute.use == "required"]
        kind = declaration.type
        content = kind if kind.is_simple() else kind.content
        self.text = _ValueType(content) if kind.is_simple() or kind.has_simple_content() else None
        self._particles = [] if self.text else list(content.iter_elements())
        self.takes_foreign = any(not isinstance(part, XsdElement) for part in self._particles)

    @cached_property
    def children(self) -> dict[str, "_ElementType"]:
        """The types of the children, by their names in lower case."""
        declared = [part for part in self._particles if isinstance(part, XsdElement)]
        return {part.local_name.casefold(): _ElementType(part) for part in declared}

    def check_attributes(self, element: Element) -> Violations:
        present = set()
        for written, value in cast(list[tuple[str, str]], element.items()):
            name = written if written in self.attributes else _in_any_case(written, self.attributes)
            if name:
                present.add(name)
                if name != written:
                    yield _letter_case(element, written, name)
                yield from self.attributes[name].check(element, written, value)
            elif written not in _SCHEMA_HINTS:
                message = f"{local_name(written)!r} is not an attribute of {show(element)}"
                hint = did_you_mean(local_name(written), set(self.attributes) - set(element.keys()))
                yield violation("unknown-attribute", message, element, hint or "remove it")
        for name in (name for name in self.required if name not in present):
            message = f"{show(element)} lacks the attribute {name!r}"
            yield violation("missing-attribute", message, element, f'add {name}="…"')

    def check_order(self, parent: Element, children: list[Element], *tags: str) -> Violations:
        if (place := self._misfit(*tags)) is None:
            return
        before, after = tags[:place], tags[place:]
        fitting = [c for c in self.children.values() if self._misfit(*before, c.tag) != place]
        missing = [c for c in fitting if not after or self._misfit(*before, c.tag, *after) is None]
        wanted = _any_of([child.name for child in missing or fitting])
        if missing:
            message = f"{show(parent)} is incomplete"
            yield violation("missing-element", message, parent, f"add {wanted}")
            return
        fault, hint = f"is out of place in {show(parent)}", f"the schema wants {wanted} here"
        if not fitting:
            fault = f"comes after {show(parent)} is complete"
            hint = "remove it, or move it to its place"
        child = children[place]
        yield violation("misplaced-element", f"{show(child)} {fault}", child, hint)

    def _find_misfit(self, *tags: str) -> int | None:
        """The place at which a list of children stops fitting; its length if it ends too early."""
        skeleton = ElementTree.Element(self.tag)
        skeleton.extend([ElementTree.Element(tag) for tag in tags])
        errors = self._declaration.iter_errors(skeleton, max_depth=1)
        places = (e.index for e in errors if isinstance(e, XMLSchemaChildrenValidationError))
        return next(places, None)


class _Visitor:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.namespace = etree.QName(root).namespace or ""
        self.valid_clauses: set[tuple[_ElementType, bytes]] = set()

    def visit_root(self, top: _ElementType) -> Violations:
        name = local_name(self.root.tag).casefold()
        kind = top if name == top.name.casefold() else top.children.get(name)
        if kind is not top:
            hint = f"put it inside <{top.name}>, or {CONVERT_HINT}"
            yield violation("wrong-root", f"the root element is {show(self.root)}", self.root, hint)
        if kind:
            if self.namespace != kind.namespace:
                yield _wrong_namespace(self.root, kind.namespace)
            yield from self.visit(self.root, kind)

    def visit(self, element: Element, kind: _ElementType) -> Violations:
        if element.tag != kind.tag:
            tag = etree.QName(element)
            if (tag.namespace or "") not in (self.namespace, kind.namespace):
                yield _wrong_namespace(element, kind.namespace)
            if tag.localname != kind.name:
                yield _letter_case(element, tag.localname, kind.name)
        if element.keys() or kind.required:
            yield from kind.check_attributes(element)
        text = element.text or ""
        if len(element) or not kind.text:
            text += "".join([child.tail or "" for child in element])
            yield from self.visit_children(element, kind)
        if kind.text:
            yield from kind.text.check(element, None, text)
        elif text.strip(BLANKS) if kind.children else text:
            held = f"the text {text.strip()[:40]!r}" if text.strip() else "white space"
            hint = "remove it, or put it in a <!-- comment -->"
            yield violation("stray-text", f"{show(element)} cannot hold {held}", element, hint)

    def visit_clause(self, element: Element, kind: _ElementType) -> Violations:
        """Most of a large file is a few clauses, over and over."""
        key = kind, etree.tostring(element, with_tail=False)
        if key not in self.valid_clauses:
            yield from (found := list(self.visit(element, kind)))
            if not found:
                self.valid_clauses.add(key)

    def visit_children(self, parent: Element, kind: _ElementType) -> Violations:
        children: list[Element] = []
        tags: list[str] = []
        all_known = True
        for child in parent.iterchildren("*"):
            namespace, _, name = child.tag.rpartition("}")
            is_own = namespace[1:] in ("", self.namespace, kind.namespace)
            child_kind = kind.children.get(name.casefold()) if is_own else None
            if child_kind:
                is_clause = "variable" in child_kind.children
                yield from (self.visit_clause if is_clause else self.visit)(child, child_kind)
            elif is_own or not kind.takes_foreign:
                allowed = [each.name for each in kind.children.values()]
                hint = f"remove it, or use {_any_of(allowed)}" if allowed else "remove it"
                hint = did_you_mean(name, allowed) or hint
                message = f"{show(child)} does not belong in {show(parent)}"
                yield violation("unknown-element", message, child, hint)
                all_known = False
            tag = child_kind.tag if child_kind else _FOREIGN
            if tags[-_LONGEST_RUN:] != [tag] * _LONGEST_RUN:
                children.append(child)
                tags.append(tag)
        # An unknown child is often the missing one, mistyped.
        if all_known and kind.children:
            yield from kind.check_order(parent, children, *tags)


def _wrong_namespace(element: Element, expected: str) -> Violation:
    found = etree.QName(element).namespace
    place = f"the namespace {found!r}" if found else "no namespace"
    hint = f'write xmlns="{expected}"' if expected else "remove the namespace"
    if expected and not found:
        # Only adding the namespace could turn the left and right shapes round.
        hint = f"{CONVERT_HINT}, with the same meaning"
    return violation("wrong-namespace", f"{show(element)} is in {place}", element, hint)


def _letter_case(element: Element, written: str, expected: str) -> Violation:
    message = f"{written!r} is in the wrong letter case"
    return violation("letter-case", message, element, f"write {expected!r}")


def _in_any_case(written: str, names: Collection[str]) -> str | None:
    return next((name for name in names if name.casefold() == written.casefold()), None)


def _any_of(tags: Collection[str]) -> str:
    return listed([f"<{tag}>" for tag in tags], _MOST_CHOICES, last="or")
