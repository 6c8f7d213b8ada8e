"""What a schema allows in each kind of element. xmlschema decides; each answer is remembered."""

import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import xmlschema
from xmlschema.validators import XMLSchemaChildrenValidationError, XsdElement

from fmltool.checks.schema.files import without_ids

FOREIGN = "{urn:any-other-namespace}element"
"""Stands for any element of another namespace in a list of children."""


class ValueType:
    """The text that an attribute or a leaf element may hold."""

    def __init__(self, xsd_type: Any) -> None:
        self._type = xsd_type
        self._verdicts: dict[str, bool] = {}

    def accepts(self, text: str) -> bool:
        if text not in self._verdicts:
            self._verdicts[text] = self._type.is_valid(text)
        return self._verdicts[text]

    @cached_property
    def description(self) -> str | None:
        """The end of the sentence "it must be …". A list of keywords has none."""
        annotation = self._type.annotation
        return str(annotation) if annotation else None

    @cached_property
    def keywords(self) -> list[str]:
        patterns = "|".join(self._type.patterns.regexps)
        return [re.sub(r"\\S\*", "…", word) for word in patterns.split("|")]


class Form:
    """The attributes, text and children of one kind of element."""

    def __init__(self, declaration: Any) -> None:
        self._declaration = declaration
        self._misfits: dict[tuple[str, ...], int | None] = {}
        self.tag: str = declaration.name
        self.name: str = declaration.local_name
        self.namespace: str = declaration.target_namespace
        attributes = declaration.attributes.items()
        self.attributes = {name: ValueType(attribute.type) for name, attribute in attributes}
        self.required = [name for name, attribute in attributes if attribute.use == "required"]
        kind = declaration.type
        content = kind if kind.is_simple() else kind.content
        self.text = ValueType(content) if kind.is_simple() or kind.has_simple_content() else None
        self._particles = [] if self.text else list(content.iter_elements())
        self.takes_foreign = any(not isinstance(part, XsdElement) for part in self._particles)

    @cached_property
    def children(self) -> dict[str, "Form"]:
        """The forms of the children, by their names in lower case."""
        declared = [part for part in self._particles if isinstance(part, XsdElement)]
        return {part.local_name.casefold(): Form(part) for part in declared}

    def misfit(self, tags: tuple[str, ...]) -> int | None:
        """The place at which a list of children stops fitting; its length if it ends too early."""
        if tags not in self._misfits:
            outline = ElementTree.Element(self.tag)
            outline.extend([ElementTree.Element(tag) for tag in tags])
            errors = self._declaration.iter_errors(outline, max_depth=1)
            places = (e.index for e in errors if isinstance(e, XMLSchemaChildrenValidationError))
            self._misfits[tags] = next(places, None)
        return self._misfits[tags]

    def successors(self, tags: tuple[str, ...]) -> list["Form"]:
        """The children that may come after these."""
        return [c for c in self.children.values() if self.misfit((*tags, c.tag)) != len(tags)]


def root_form(schema: Path) -> Form:
    (declaration,) = _load(schema).elements.values()
    return Form(declaration)


@cache
def _load(schema: Path) -> xmlschema.XMLSchema10:
    return xmlschema.XMLSchema10(without_ids(schema))
