"""What fmltool adds to FML: exact variable names, class labels and a projection of the inputs.

They stand in one element of our own namespace, at the end of the system, where the IEEE schema
allows it. Files of version 1 must open in every later release.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from fmltool.common.text import single_spaced
from fmltool.formats.fml.document import Document, show, text_of
from fmltool.formats.fml.nodes import NOT_IN_XML, Node, node, number
from fmltool.formats.fml.parsing import Element, line_of
from fmltool.model import Classes, Component, FuzzySystem, FuzzyVariable, Projection

NAMESPACE = "urn:fmltool:extensions"
VERSION = "1"
INSTRUCTION = "fmltool"
"""The target of the processing instruction that records how contested parts are meant."""

_OWN = f"{{{NAMESPACE}}}"
TAG, QUALIFIED_TAG = "fmltool:extensions", f"{_OWN}extensions"
_NEEDS_ESCAPE = rf"\\(?=u)|[{NOT_IN_XML}]"
_ESCAPED = r"\\u([0-9a-fA-F]{4})"


def _encoded(text: str) -> str:
    return re.sub(_NEEDS_ESCAPE, lambda found: f"\\u{ord(found[0]):04x}", text)


def _decoded(element: Element, attribute: str) -> str:
    return re.sub(_ESCAPED, lambda found: chr(int(found[1], 16)), element.get(attribute, ""))


def stated_convention(root: Element) -> dict[str, str]:
    """The settings of `<?fmltool shapes="…" tskConstant="…"?>`, which stands before the root."""
    for sibling in root.itersiblings(preceding=True):
        if getattr(sibling, "target", None) == INSTRUCTION:
            return {str(name): str(value) for name, value in sibling.attrib.items()}
    return {}


def instruction(settings: Mapping[str, str], newline: str) -> str:
    """The line that states these settings; nothing if there are none."""
    stated = "".join(f' {name}="{value}"' for name, value in settings.items())
    return stated and f"<?{INSTRUCTION}{stated}?>{newline}"


def read_extensions(document: Document, system: FuzzySystem) -> tuple[FuzzySystem, dict[str, str]]:
    """The system with its extensions, and the exact name of each variable that has one."""
    exact_names: dict[str, str] = {}
    classified: list[FuzzyVariable] = []
    projection = None
    for extensions in document.root.iterchildren(QUALIFIED_TAG):
        if extensions.get("version") != VERSION:
            message = f"these extensions are of version {extensions.get('version')}, not {VERSION}"
            document.report("bad-extension", message, extensions, "upgrade fmltool")
            continue
        for element in extensions.iterchildren(f"{_OWN}*"):
            if element.tag == f"{_OWN}exactName":
                exact_names[single_spaced(element.get("of", ""))] = _decoded(element, "is")
            elif element.tag == f"{_OWN}classes":
                classified.extend(_classified(document, element, system))
            elif element.tag == f"{_OWN}projection":
                projection = _read_projection(document, element)
            else:
                message = f"{show(element)} is no extension of version {VERSION}"
                document.report("bad-extension", message, element, "remove it")
    if classified:
        system = system.with_variables(*classified)
    return replace(system, projection=projection), exact_names


def _classified(
    document: Document, element: Element, system: FuzzySystem
) -> Iterator[FuzzyVariable]:
    name = single_spaced(element.get("of", ""))
    output = system.by_name.get(name)
    labels = {
        single_spaced(child.get("term", "")): _decoded(child, "label")
        for child in element.iterchildren(f"{_OWN}class")
    }
    if not isinstance(output, FuzzyVariable) or labels.keys() != output.term_index.keys():
        message = f"the classes do not match the terms of a fuzzy variable {name!r}"
        document.report("bad-extension", message, element, "give each of its terms one class")
        return
    threshold = document.number(element, element.get("threshold", "0"), "threshold")
    classes = Classes(tuple(labels[term.name] for term in output.terms), threshold)
    yield replace(output, classes=classes)


def _read_projection(document: Document, element: Element) -> Projection:
    columns = [_decoded(child, "name") for child in element.iterchildren(f"{_OWN}column")]
    components = [
        Component(
            single_spaced(child.get("of", "")),
            document.number(child, child.get("offset", "0"), "offset"),
            tuple(document.number(child, word, "a weight") for word in text_of(child).split()),
        )
        for child in element.iterchildren(f"{_OWN}component")
    ]
    return Projection(tuple(columns), tuple(components), line=line_of(element))


def extension_nodes(system: FuzzySystem, exact_names: Mapping[str, str]) -> Iterator[Node]:
    """The one element that holds a system's extensions, if it needs any."""
    children = [
        node("fmltool:exactName", of=name, **{"is": _encoded(exact_names[name])})
        for name in system.by_name
        if name in exact_names
    ]
    for output in system.outputs:
        if isinstance(output, FuzzyVariable) and output.classes:
            children.append(_classes_node(output, output.classes))
    if system.projection:
        children.append(_projection_node(system.projection))
    if children:
        yield node(TAG, children, **{"xmlns:fmltool": NAMESPACE}, version=VERSION)


def _classes_node(output: FuzzyVariable, classes: Classes) -> Node:
    pairs = zip(output.terms, classes.labels, strict=True)
    labels = [node("fmltool:class", term=term.name, label=_encoded(label)) for term, label in pairs]
    return node("fmltool:classes", labels, of=output.name, threshold=number(classes.threshold))


def _projection_node(projection: Projection) -> Node:
    columns = [node("fmltool:column", name=_encoded(name)) for name in projection.columns]
    components = [
        Node(
            "fmltool:component",
            (("of", component.variable), ("offset", number(component.offset))),
            text=" ".join(map(number, component.weights)),
        )
        for component in projection.components
    ]
    return node("fmltool:projection", columns + components)
