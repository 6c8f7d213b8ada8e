"""What to tell the user about each kind of schema violation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lxml import etree

from fmltool.common.text import listed, quoted
from fmltool.errors import did_you_mean
from fmltool.formats.fml.dialects import MISPRINTS, local_name
from fmltool.formats.fml.document import show
from fmltool.formats.fml.parsing import Element, line_of
from fmltool.model.diagnostics import Diagnostic, warning

_CONVERT = "`fmltool convert IN OUT --strict` writes a valid copy"
_MOST_CHOICES = 8


@dataclass(frozen=True)
class Violation:
    """A departure from a schema, as a warning, with the element that it is about."""

    element: Element
    diagnostic: Diagnostic


def pre_standard(root: Element) -> Violation:
    message = f"{show(root)} is the dialect from before IEEE 1855"
    return _violation("pre-standard", message, root, _CONVERT)


def wrong_root(root: Element, expected: str) -> Violation:
    message = f"the root element is {show(root)}"
    hint = f"put it inside <{expected}>, or {_CONVERT}"
    return _violation("wrong-root", message, root, hint)


def wrong_namespace(element: Element, expected: str) -> Violation:
    found = etree.QName(element).namespace
    place = f"the namespace {found!r}" if found else "no namespace"
    hint = f'write xmlns="{expected}"' if expected else "remove the namespace"
    if expected and not found:
        # Only adding the namespace could turn the left and right shapes round.
        hint = f"{_CONVERT}, with the same meaning"
    message = f"{show(element)} is in {place}"
    return _violation("wrong-namespace", message, element, hint)


def letter_case(element: Element, written: str, expected: str) -> Violation:
    message = f"{written!r} is in the wrong letter case"
    hint = f"write {expected!r}"
    return _violation("letter-case", message, element, hint)


def unknown_element(element: Element, parent: Element, allowed: Collection[str]) -> Violation:
    message = f"{show(element)} does not belong in {show(parent)}"
    hint = did_you_mean(local_name(element.tag), allowed) or (
        f"remove it, or use {_any_of(allowed)}" if allowed else "remove it"
    )
    return _violation("unknown-element", message, element, hint)


def misplaced_element(element: Element, parent: Element, expected: Sequence[str]) -> Violation:
    if expected:
        message = f"{show(element)} is out of place in {show(parent)}"
        hint = f"the schema wants {_any_of(expected)} here"
    else:
        message = f"{show(element)} comes after {show(parent)} is complete"
        hint = "remove it, or move it to its place"
    return _violation("misplaced-element", message, element, hint)


def missing_element(parent: Element, expected: Sequence[str]) -> Violation:
    message = f"{show(parent)} is incomplete"
    hint = f"add {_any_of(expected)}"
    return _violation("missing-element", message, parent, hint)


def stray_text(element: Element, text: str) -> Violation:
    held = f"the text {text.strip()[:40]!r}" if text.strip() else "white space"
    message = f"{show(element)} cannot hold {held}"
    hint = "remove it, or put it in a <!-- comment -->"
    return _violation("stray-text", message, element, hint)


def unknown_attribute(element: Element, name: str, allowed: Collection[str]) -> Violation:
    name = local_name(name)
    message = f"{name!r} is not an attribute of {show(element)}"
    hint = did_you_mean(name, set(allowed) - set(element.keys())) or "remove it"
    return _violation("unknown-attribute", message, element, hint)


def missing_attribute(element: Element, name: str) -> Violation:
    message = f"{show(element)} lacks the attribute {name!r}"
    hint = f'add {name}="…"'
    return _violation("missing-attribute", message, element, hint)


def invalid_value(element: Element, attribute: str | None, value: str, wanted: str) -> Violation:
    message = (
        f"{value[:80]!r} is no valid value of {repr(attribute) if attribute else show(element)}"
    )
    hint = f"it must be {wanted}"
    return _violation("invalid-value", message, element, hint)


def invalid_keyword(element: Element, attribute: str, value: str, words: list[str]) -> Violation:
    for word in words:
        if word.casefold() == value.casefold():
            return letter_case(element, value, word)
    misprint = MISPRINTS.get(value.upper())
    if misprint in words and "MIN" in words:
        wanted = f"{misprint!r}, as the schema misprints it, though JFML then computes MIN"
    else:
        wanted = quoted(words, last="or")
    return invalid_value(element, attribute, value, wanted)


def invalid_name(element: Element, name: str, place: int) -> Violation:
    """A name that is no XML id, because of the character at this place."""
    sign = "a blank" if name[place : place + 1] == " " else repr(name[place : place + 1])
    cause = "is empty" if not name else f"holds {sign}" if place else f"starts with {sign}"
    hint = f"use letters, digits, '_', '-' and '.', starting with a letter; {_CONVERT}"
    message = f"the name {name!r} {cause}"
    return _violation("invalid-name", message, element, hint)


def reused_name(element: Element, name: str, first: Element) -> Violation:
    message = f"the name {name!r} is also that of {show(first)} at line {line_of(first)}"
    hint = f"the schema wants each name once in the whole file; {_CONVERT}"
    return _violation("reused-name", message, element, hint)


def dangling_reference(element: Element, name: str) -> Violation:
    message = f"nothing in the file is named exactly {name!r}"
    hint = "spell the reference as its name is spelled"
    return _violation("dangling-reference", message, element, hint)


def too_many(element: Element, count: int) -> Violation:
    message = f"checking against the schema stopped here, after {count:,} violations"
    return _violation("too-many-faults", message, element, "correct those first")


def _violation(code: str, message: str, element: Element, hint: str) -> Violation:
    return Violation(element, warning(code, message, line_of(element), hint))


def _any_of(tags: Collection[str]) -> str:
    return listed([f"<{tag}>" for tag in tags], _MOST_CHOICES, last="or")
